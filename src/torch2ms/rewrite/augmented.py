"""`x += y` and its kin, which MindSpore takes for `x = x + y`."""

from __future__ import annotations

import ast

from ..analysis.liveness import is_read_after
from ..analysis.values import Kind, Trait
from . import views
from .attributes import may_be_buffer, store_template
from .context import Context
from .rendering import is_pure
from .views import is_data
from .writes import is_private, widens

SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>",
}  # fmt: skip


def rewrite_augmented(context: Context, node: ast.AugAssign) -> None:
    target, before, symbol = node.target, context.value(node.target), SYMBOLS[type(node.op)]
    parts: dict[str, ast.expr | str] = {"target": target, "symbol": context.string(f"{symbol}="), "value": node.value}
    update = "ms_support.update({target}, {symbol}, {value})"
    if before.api == "torch.nn.ModuleList" and not isinstance(node.value, (ast.List, ast.ListComp)):
        context.replace(node.value, context.make("list({layers})", layers=node.value))
    elif isinstance(target, ast.Subscript):
        is_member = not context.value(target.value).may_be(Kind.TENSOR) and before.may_be(Kind.TENSOR)
        is_counter = before.may_be(Kind.NUMBER) and not context.value(node.value).may_be(Kind.TENSOR)
        if is_member and not is_counter and is_pure(target):
            context.replace_statement(node, context.make(f"{{target}} = {update}", **parts))
        else:
            views.rewrite_item_store(context, target)
    elif isinstance(target, ast.Name):
        if _must_write(context, node, target):
            context.replace_statement(node, context.make(f"{{target}} = {update}", **parts))
    elif isinstance(target, ast.Attribute):
        is_tensor = (
            before.acts_as_tensor
            and not before.may_be(Kind.NUMBER)
            or may_be_buffer(context.program, context.value(target.value), target.attr)
        )
        if is_data(target) and context.value(target.value).has(Trait.PARAMETER) and is_pure(target):
            context.replace_statement(node, context.make(f"{{target}}.copy_({{target}} {symbol} {{value}})", **parts))
            return
        if (
            is_tensor
            or is_data(target)
            and context.value(node.value).may_be(Kind.TENSOR)
            or target.attr == "grad"
            and context.editor.is_edited(target)
        ):
            context.replace_statement(node, context.make(update, **parts))
        elif context.editor.text(target).endswith(")") or context.editor.text(target).endswith("]"):
            value = context.make(f"{{old}} {symbol} {{value}}", old=target, value=node.value)
            template = store_template(context, target) or f"{{self}}.{target.attr} = {{value}}"
            context.replace_statement(node, context.make(template, self=target.value, value=value))


def _must_write(context: Context, node: ast.AugAssign, target: ast.Name) -> bool:
    before, operand = context.value(target), context.value(node.value)
    if not before.may_be(Kind.TENSOR):
        # With a tensor on the right, or if the variable is never read again, the write is the point.
        is_unknown = (
            before.may_be(Kind.UNKNOWN)
            and before.has(Trait.SHARED)
            and not before.may_be(Kind.NUMBER | Kind.STR | Kind.SEQUENCE)
        )
        return is_unknown and (operand.may_be(Kind.TENSOR) or not is_read_after(context.scope, target.id, node))
    if before.may_be(Kind.NUMBER) and not before.has(Trait.SHARED):
        return False
    return not is_private(context, target) or widens(context, [node.value]) and not before.has(Trait.DOUBLE)
