"""Operators and text formats that treat a tensor differently in MindSpore."""

from __future__ import annotations

import ast
import re
import string

from ...analysis import facts
from ...analysis.binding import literal
from ...analysis.libraries import is_dataset
from ...analysis.values import UNKNOWN, Kind, Trait, may_be_a_tensor
from ...quirks.protocols import FORMAT
from ...rules.templates.compiling import support
from ..context import Context
from ..text.editor import Located
from . import quirks
from .arguments import call_text

SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>",
}  # fmt: skip
_METHODS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.Eq: "eq",
    ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Invert: "invert",
}  # fmt: skip
_NO_OPERAND = Kind.STR | Kind.SEQUENCE | Kind.DICT | Kind.NONE


def _meet_quirks(context: Context, node: Located, operator: ast.AST, *operands: ast.expr) -> None:
    """Tell the register of an operator, unless its operands are certainly not for a tensor's."""
    if type(operator) not in _METHODS:
        return
    values = list(map(context.value, operands))
    if any(map(may_be_a_tensor, values)) and not any(value.is_a(_NO_OPERAND) for value in values):
        signature = "input, other" if len(operands) == 2 else "input"
        quirks.at_use(context, node, f"Tensor.__{_METHODS[type(operator)]}__", signature, list(operands))


def rewrite_operator(context: Context, node: ast.BinOp | ast.Compare) -> None:
    if isinstance(node, ast.Compare):
        for operator, *operands in zip(node.ops, [node.left, *node.comparators], node.comparators):
            _meet_quirks(context, node, operator, *operands)
        return
    _meet_quirks(context, node, node.op, node.left, node.right)
    left, right, symbol = context.value(node.left), context.value(node.right), SYMBOLS[type(node.op)]
    if symbol == "+" and is_dataset(left):
        template = "ms_support.join_datasets({left}, {right})"
    elif not (left.kinds | right.kinds) & Kind.TENSOR or left.is_a(Kind.STR | Kind.SEQUENCE):
        return
    elif symbol == "@" and facts.differentiates_twice(context.program).is_shown:
        template = "ms_support.twice_differentiable_matmul({left}, {right})"
    elif symbol == "*" and (left.traits | right.traits) & Trait.COMPLEX:
        template = "ms_support.multiply({left}, {right})"
    elif symbol in ("<<", ">>"):
        template = f"ms_support.apply_operator({{left}}, {context.string(symbol)}, {{right}})"
    else:
        return
    context.replace(node, context.make(template, left=node.left, right=node.right))


def meet_function(context: Context, node: ast.Call, function: str) -> None:
    """`pow(a, b)` and `operator.mul(a, b)` are operators too."""
    module, _, name = function.partition(".")
    if len(node.args) == 2 and (module == "operator" or function == "builtins.pow"):
        for operator in (operator for operator, method in _METHODS.items() if method == name.strip("_")):
            _meet_quirks(context, node, operator(), *node.args)


def rewrite_inversion(context: Context, node: ast.UnaryOp) -> None:
    _meet_quirks(context, node, node.op, node.operand)


def _as_number(context: Context, node: ast.expr, spec: str) -> None:
    """A tensor without axes formats as a number in PyTorch, and not at all in MindSpore."""
    value = context.value(node)
    if spec and not value.may_be(Kind.TENSOR) and may_be_a_tensor(value):
        quirks.meet(context, node, FORMAT)
    if not value.may_be(Kind.TENSOR) or (not spec and not value.has(Trait.SCALAR)):
        return
    if value.kinds == Kind.TENSOR and spec:
        template = "{x}.item()"
    else:
        template = (
            "float({x})"
            if re.search("[eEfFgG%]$", spec) and value.is_a(~Kind.STR)
            else "ms_support.to_python_number({x})"
        )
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
