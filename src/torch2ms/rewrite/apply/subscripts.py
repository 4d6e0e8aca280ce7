"""Indices that MindSpore refuses, or reads otherwise than PyTorch."""

from __future__ import annotations

import ast

from ...analysis.binding import NOT_CONSTANT, literal
from ...analysis.libraries import is_dataset
from ...analysis.values import Kind, may_be_a_tensor
from ...quirks.writes import INDEX_ORDER, REFUSED_INDICES, WRITES_TO_VIEWS
from ..context import Context
from . import quirks


def _is_basic(context: Context, part: ast.expr) -> bool:
    if not isinstance(part, ast.Slice):
        return context.value(part).is_a(Kind.INT | Kind.NONE)
    ends = (context.value(end) for end in (part.lower, part.upper) if end)
    return part.step is None and all(end.is_a(Kind.INT | Kind.NONE) for end in ends)


def indexes_a_tensor(context: Context, node: ast.Subscript) -> bool:
    """Nothing proves that it is a list, a dict or a type."""
    whole = context.value(node.value)
    return may_be_a_tensor(whole) and not context.value(node.slice).is_a(Kind.STR | Kind.NAME | Kind.DEFINITION)


def _meet_quirks(context: Context, node: ast.Subscript) -> None:
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if type(node.ctx) is ast.Store:
        context.mends.add(WRITES_TO_VIEWS.mend)
    if len(parts) > 1 and not all(isinstance(part, ast.Slice) or _is_basic(context, part) for part in parts):
        quirks.meet(context, node, INDEX_ORDER)
    elif not all(_is_basic(context, part) for part in parts) or any(map(_is_open_ended, parts)):
        quirks.meet(context, node, REFUSED_INDICES)


def _is_open_ended(part: ast.expr) -> bool:
    """A slice that may turn out empty."""
    return isinstance(part, ast.Slice) and any(literal(end) is NOT_CONSTANT for end in (part.lower, part.upper) if end)


def _asks_a_dataset_for_numpy_index(context: Context, node: ast.Subscript) -> bool:
    """`pairs[order[0]]`, or `self.dataset[self.indices[item]]`. The dataset may hand the index to a tensor."""
    whole, index = context.value(node.value), context.value(node.slice)
    is_wrapped = context.scope.name == "__getitem__" and isinstance(node.slice, ast.Subscript)
    if not (is_dataset(whole) or (is_wrapped and whole.may_be(Kind.UNKNOWN))):
        return False
    return index.may_be(Kind.NUMPY | Kind.FOREIGN) or (is_wrapped and index.may_be(Kind.UNKNOWN))


def rewrite_subscript(context: Context, node: ast.Subscript) -> None:
    whole = context.value(node.value)
    if whole.may_be(Kind.MODULE) and whole.all_classes & {"torch.nn.Sequential", "torch.nn.ModuleList"}:
        if context.value(node.slice).may_be(Kind.NUMPY | Kind.TENSOR):
            context.replace(node.slice, context.make("int({index})", index=node.slice))
    elif type(node.ctx) is ast.Load and _asks_a_dataset_for_numpy_index(context, node):
        context.replace(node.slice, context.make("ms_support.plain_index({index})", index=node.slice))
    if indexes_a_tensor(context, node):
        _meet_quirks(context, node)
