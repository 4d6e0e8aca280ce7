"""Indices that MindSpore refuses, or reads otherwise than PyTorch."""

from __future__ import annotations

import ast

from ...analysis.binding import literal
from ...analysis.libraries import is_dataset
from ...analysis.values import UNRELATED, Kind, Trait
from ..context import Context


def is_awkward(context: Context, node: ast.Subscript) -> bool:
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    pattern = "".join(_letter(context, part) for part in parts)
    if "!" in pattern:
        return True
    # A step has no gradient, but along the first or the last axis.
    if "s" in pattern[1:] and not (pattern.rstrip("n").endswith("s") and pattern.count("s") == 1 and "e" in pattern):
        return True
    # A mask of several axes is misread unless it comes last, and one that selects nothing loses the later axes.
    if "m" in pattern[:-1] or (len(pattern) > 1 and "M" in pattern):
        return True
    # An integer set apart from an index array moves that array's axis to the front, as in NumPy.
    first, last = len(pattern) - len(pattern.lstrip(":sen")), len(pattern.rstrip(":sen"))
    inner = pattern[first:last]
    return "i" in inner and bool(set(inner) & set("amM")) and bool(set(inner) & set(":sen"))


def _letter(context: Context, part: ast.expr) -> str:
    """`:` slice, `s` with a step, `e` ellipsis, `n` None, `i` integer, `a` array, `M` mask, `m` either; `!` refused."""
    if isinstance(part, ast.Slice):
        if any(end and context.value(end).may_be(Kind.NUMPY) for end in (part.lower, part.upper, part.step)):
            return "!"
        return ":" if part.step is None or literal(part.step) == 1 else "s"
    if isinstance(part, ast.Constant):
        return "e" if part.value is ... else "n" if part.value is None else "i"
    value = context.value(part)
    may_be_empty = value.has(Trait.EMPTY) and value.has(Trait.INTEGER)  # its gradient would raise
    holds_numpy = (value.item or value).may_be(Kind.NUMPY) or value.may_be(Kind.NUMPY) or value.api == UNRELATED.api
    if holds_numpy or value.api == "builtins.range" or may_be_empty:
        return "!"
    if value.may_be(Kind.TENSOR):
        return "M" if value.has(Trait.MASK) else "a" if value.has(Trait.INTEGER) or not value.acts_as_tensor else "m"
    return "a" if value.may_be(Kind.SEQUENCE) else "i"


def _may_be_a_tensor(context: Context, node: ast.Subscript) -> bool:
    """Of unknown values, only those that are cut with NumPy's integers in a program with torchvision's transforms."""
    whole = context.value(node.value)
    if whole.may_be(Kind.TENSOR):
        return True
    if not (whole.may_be(Kind.UNKNOWN) and context.program.uses("torchvision.transforms.")):
        return False
    return any(isinstance(part, ast.Slice) and _letter(context, part) == "!" for part in ast.walk(node.slice))


def _asks_a_dataset_for_numpy_index(context: Context, node: ast.Subscript) -> bool:
    """`pairs[order[0]]`, or `self.dataset[self.indices[item]]`. The dataset may hand the index to a tensor."""
    whole, index = context.value(node.value), context.value(node.slice)
    is_wrapped = context.scope.name == "__getitem__" and isinstance(node.slice, ast.Subscript)
    if not (is_dataset(whole) or (is_wrapped and whole.may_be(Kind.UNKNOWN))):
        return False
    return index.may_be(Kind.NUMPY | Kind.FOREIGN) or (is_wrapped and index.may_be(Kind.UNKNOWN))


def rewrite_subscript(context: Context, node: ast.Subscript) -> None:
    whole = context.value(node.value)
    if whole.kinds == Kind.MODULE and whole.api in ("torch.nn.Sequential", "torch.nn.ModuleList"):
        if context.value(node.slice).may_be(Kind.NUMPY | Kind.TENSOR):
            context.replace(node.slice, context.make("int({index})", index=node.slice))
    elif type(node.ctx) is ast.Load and _may_be_a_tensor(context, node) and is_awkward(context, node):
        context.replace(node.value, context.make("ms_support.indexed({tensor})", tensor=node.value))
    elif type(node.ctx) is ast.Load and _asks_a_dataset_for_numpy_index(context, node):
        context.replace(node.slice, context.make("ms_support.plain_index({index})", index=node.slice))
