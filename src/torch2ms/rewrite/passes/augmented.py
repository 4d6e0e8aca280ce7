"""`x += y` and its kin, which MindSpore takes for `x = x + y`."""

from __future__ import annotations

import ast

from ...analysis.libraries import is_dataset
from ...analysis.liveness import is_read_after
from ...analysis.values import Kind, Trait
from ...rules import is_torch
from ...rules.templates.rendering import is_pure
from ..apply.attributes import may_be_buffer, store_template
from ..context import Context
from . import views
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
    elif symbol == "+" and is_dataset(before):
        context.replace_statement(node, context.make("{target} = ms_support.join_datasets({target}, {value})", **parts))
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
        is_tensor = (before.acts_as_tensor and not before.may_be(Kind.NUMBER)) or may_be_buffer(
            context.program, context.value(target.value), target.attr
        )
        if is_data(target) and context.value(target.value).has(Trait.PARAMETER) and is_pure(target):
            context.replace_statement(node, context.make(f"{{target}}.copy_({{target}} {symbol} {{value}})", **parts))
            return
        if is_data(target) and context.value(target.value).acts_as_tensor and is_pure(target):
            value = context.make(f"{{target}} {symbol} {{value}}", target=target, value=node.value)
            owner = views.followed(context, target.value)
            context.replace_statement(node, context.make("ms_support.assign({owner}, {new})", owner=owner, new=value))
            return
        if (
            is_tensor
            or (is_data(target) and context.value(node.value).may_be(Kind.TENSOR))
            or (target.attr == "grad" and context.editor.is_edited(target))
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
        return is_unknown and (
            operand.may_be(Kind.TENSOR)
            or not is_read_after(context.scope, target.id, node)
            or _may_be_a_kept_tensor(context, node, target)
        )
    if before.may_be(Kind.NUMBER) and not before.has(Trait.SHARED):
        return False
    return not is_private(context, target) or (widens(context, [node.value]) and not before.has(Trait.DOUBLE))


def _may_be_a_kept_tensor(context: Context, statement: ast.AugAssign, target: ast.Name) -> bool:
    """The variable was taken out of a container or an object, as `average = state["average"]`, and is no counter."""
    imports_torch = any(is_torch(value.api or "") for value in context.module.imports.values())
    operand = context.value(statement.value)
    is_count = operand.is_a(Kind.INT) and not isinstance(statement.op, (ast.Mult, ast.Div))
    if not imports_torch or is_count or operand.is_a(Kind.STR | Kind.SEQUENCE):
        return False
    for node in ast.walk(context.scope.node):
        if isinstance(node, ast.For):
            bound = [node.target]
        elif isinstance(node, ast.Assign) and _is_taken_out(node.value):
            bound = node.targets
        else:
            continue
        if any(isinstance(leaf, ast.Name) and leaf.id == target.id for each in bound for leaf in ast.walk(each)):
            return True
    return False


def _is_taken_out(node: ast.expr) -> bool:
    if isinstance(node, ast.Tuple):
        return any(map(_is_taken_out, node.elts))
    if isinstance(node, ast.Call):
        return getattr(node.func, "attr", getattr(node.func, "id", "")) in ("get", "setdefault", "getattr")
    return isinstance(node, (ast.Subscript, ast.Attribute))
