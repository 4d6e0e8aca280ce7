"""`x += y` and the like, and `x[i] = y`. They stay as they are, and a mend makes MindSpore write."""

from __future__ import annotations

import ast

from ...analysis.libraries import is_dataset
from ...analysis.ownership import owns
from ...analysis.values import Kind, may_be_a_tensor
from ...quirks.writes import WIDENING, WRITES_ARE_LOST
from ..apply import quirks
from ..apply.attributes import may_be_buffer, store_template
from ..apply.operators import SYMBOLS
from ..context import Context

_METHODS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.Pow: "pow", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "mul", ast.RShift: "floordiv",
}  # fmt: skip


def rewrite_augmented(context: Context, node: ast.AugAssign) -> None:
    target, before, symbol = node.target, context.value(node.target), SYMBOLS[type(node.op)]
    if before.api == "torch.nn.ModuleList" and not isinstance(node.value, (ast.List, ast.ListComp)):
        context.replace(node.value, context.make("list({layers})", layers=node.value))
    elif symbol == "+" and is_dataset(before):
        template = "{target} = ms_support.join_datasets({target}, {value})"
        context.replace_statement(node, context.make(template, target=target, value=node.value))
    elif isinstance(target, ast.Attribute):
        _rewrite_attribute(context, node, target)
    if may_write(context, node):
        if not {WIDENING.mend, WRITES_ARE_LOST.mend} <= context.mends:  # else the proof would change nothing
            is_owned = isinstance(target, ast.Name) and owns(context.program, context.scope, target)
            context.mends.add((WIDENING if is_owned else WRITES_ARE_LOST).mend)
        quirks.at_use(context, node, f"Tensor.__{_METHODS[type(node.op)]}__", "input, other", [target, node.value])


def may_write(context: Context, node: ast.AugAssign) -> bool:
    operand = context.value(node.value)
    is_text = operand.is_a(Kind.STR | Kind.SEQUENCE | Kind.DICT) or isinstance(getattr(node.value, "value", 0), bytes)
    return type(node.op) in _METHODS and may_be_a_tensor(context.value(node.target)) and not is_text


def _rewrite_attribute(context: Context, node: ast.AugAssign, target: ast.Attribute) -> None:
    """A Cell refuses assignment to a buffer, and an attribute that a helper reads cannot be assigned to."""
    symbol, before = SYMBOLS[type(node.op)], context.value(target)
    is_read_by_a_call = context.editor.text(target).endswith((")", "]"))
    is_tensor = target.attr == "grad" or (before.acts_as_tensor and not before.may_be(Kind.NUMBER))
    if may_be_buffer(context.program, context.value(target.value), target.attr) or (is_read_by_a_call and is_tensor):
        parts: dict[str, ast.expr | str] = {"target": target, "symbol": context.string(f"{symbol}=")}
        template = "ms_support.augmented_assign({target}, {symbol}, {value})"
        context.replace_statement(node, context.make(template, value=node.value, **parts))
    elif is_read_by_a_call:
        value = context.make(f"{{old}} {symbol} {{value}}", old=target, value=node.value)
        template = store_template(context, target) or f"{{self}}.{target.attr} = {{value}}"
        context.replace_statement(node, context.make(template, self=target.value, value=value))
