"""Operators and text formats that treat a tensor differently in MindSpore."""

from __future__ import annotations

import ast
import re
import string
import struct

from ...analysis import facts
from ...analysis.binding import literal
from ...analysis.libraries import is_dataset
from ...analysis.values import UNKNOWN, Kind, Trait, Value
from ...rules.templates.compiling import support
from ..context import Context
from ..text.arguments import call_text

SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>",
}  # fmt: skip
_COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}


def _is_exact_in_float32(node: ast.expr) -> bool:
    number = literal(node)
    return (
        isinstance(number, float) and abs(number) < 1e38 and struct.unpack("f", struct.pack("f", number))[0] == number
    )


def _needs_care(tensor: Value, other: Value, other_node: ast.expr, is_comparison: bool) -> bool:
    if not tensor.may_be(Kind.TENSOR):
        return False
    if other.may_be(Kind.NUMPY) and not other.may_be(Kind.TENSOR):
        return is_comparison or not other.has(Trait.SCALAR) or tensor.has(Trait.DOUBLE)
    if tensor.has(Trait.DOUBLE) and other.may_be(Kind.FLOAT) and not _is_exact_in_float32(other_node):
        return True  # MindSpore rounds the number to float32 first
    # A tensor without axes never widens one that has them.
    return other.may_be(Kind.TENSOR) and other.has(Trait.DOUBLE) and not tensor.has(Trait.DOUBLE) and not is_comparison


def rewrite_operator(context: Context, node: ast.BinOp | ast.Compare) -> None:
    if isinstance(node, ast.Compare):
        if len(node.ops) > 1 or type(node.ops[0]) not in _COMPARISONS:
            return
        other, symbol = node.comparators[0], _COMPARISONS[type(node.ops[0])]
    else:
        other, symbol = node.right, SYMBOLS[type(node.op)]
    left, right = context.value(node.left), context.value(other)
    if symbol == "+" and is_dataset(left):
        context.replace(node, context.make("ms_support.join_datasets({left}, {right})", left=node.left, right=other))
        return
    if not (left.kinds | right.kinds) & Kind.TENSOR or left.is_a(Kind.STR | Kind.SEQUENCE):
        return
    is_comparison = isinstance(node, ast.Compare)
    if symbol == "@" and facts.differentiates_twice(context.program).is_shown:
        context.replace(node, context.make("ms_support.plain_matmul({left}, {right})", left=node.left, right=other))
    elif symbol == "*" and (left.traits | right.traits) & Trait.COMPLEX:
        context.replace(node, context.make("ms_support.multiply({left}, {right})", left=node.left, right=other))
    elif (
        symbol in ("<<", ">>")
        or _needs_care(left, right, other, is_comparison)
        or _needs_care(right, left, node.left, is_comparison)
    ):
        template = "ms_support.operate({left}, {symbol}, {right})"
        context.replace(node, context.make(template, left=node.left, symbol=context.string(symbol), right=other))
    elif left.may_be(Kind.NUMPY) and left.has(Trait.SCALAR) and right.may_be(Kind.TENSOR):
        # NumPy's own operator would answer first, with an array.
        cast = (
            ("int" if left.has(Trait.INTEGER) else "ms_support.plain")
            if left.kinds == Kind.NUMPY
            else "ms_support.plain"
        )
        context.replace(node.left, context.make(f"{cast}({{x}})", x=node.left))


def rewrite_inversion(context: Context, node: ast.UnaryOp) -> None:
    value = context.value(node.operand)
    if isinstance(node.op, ast.Invert) and value.may_be(Kind.TENSOR) and value.has(Trait.INTEGER):
        context.replace(node, context.make("ms_support.invert_bits({x})", x=node.operand))


def _as_number(context: Context, node: ast.expr, spec: str) -> None:
    """A tensor without axes formats as a number in PyTorch, and not at all in MindSpore."""
    value = context.value(node)
    if not value.may_be(Kind.TENSOR) or (not spec and not value.has(Trait.SCALAR)):
        return
    if value.kinds == Kind.TENSOR and spec:
        template = "{x}.item()"
    else:
        template = "float({x})" if re.search("[eEfFgG%]$", spec) and value.is_a(~Kind.STR) else "ms_support.plain({x})"
    context.editor.replace(node, context.make(template, x=node).code)


def rewrite_formatted(context: Context, node: ast.FormattedValue) -> None:
    if node.conversion == -1:
        parts = node.format_spec.values if isinstance(node.format_spec, ast.JoinedStr) else []
        _as_number(
            context,
            node.value,
            "".join(str(getattr(part, "value", "")) if isinstance(part, ast.Constant) else "0" for part in parts),
        )


def rewrite_format_call(context: Context, node: ast.Call) -> None:
    """`"{:.3f}".format(loss)`."""
    assert isinstance(node.func, ast.Attribute)
    pattern = literal(node.func.value)
    spread = [argument.value for argument in node.args if isinstance(argument, ast.Starred)]
    spread += [keyword.value for keyword in node.keywords if keyword.arg is None]
    may_hold_tensor = any((context.value(each).item or UNKNOWN).may_be(Kind.TENSOR | Kind.UNKNOWN) for each in spread)
    if not isinstance(pattern, str):  # the specifications are out of sight
        given = [*node.args, *(keyword.value for keyword in node.keywords)]
        may_hold_tensor |= any(context.value(each).may_be(Kind.TENSOR) for each in given)
    else:  # a field such as `{meter.average:.3f}` looks inside its argument
        may_hold_tensor |= bool(re.search(r"\{\w*[.[][^{}:]*:[^}]", pattern))
    if may_hold_tensor and context.program.uses("torch.") and not (isinstance(pattern, str) and ":" not in pattern):
        context.replace(node, call_text(context, node, support("format_text"), context.text(node.func.value)))
        return
    try:
        fields = (
            [field for field in string.Formatter().parse(pattern) if field[1] is not None]
            if isinstance(pattern, str)
            else []
        )
    except ValueError:
        return
    arguments: dict[str | None, ast.expr] = {keyword.arg: keyword.value for keyword in node.keywords}
    for index, argument in enumerate(node.args):
        if isinstance(argument, ast.Starred):
            break
        arguments[str(index)] = argument
    automatic = iter(range(len(fields)))
    for _, name, spec, conversion in fields:
        if (found := arguments.pop(name or str(next(automatic)), None)) and not conversion:
            _as_number(context, found, spec or "")
