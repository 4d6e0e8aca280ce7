"""From `nn.Module` to `nn.Cell`: method names, the starting mode, and parameter names."""

from __future__ import annotations

import ast
import re

from ... import rules
from ...analysis.program import ClassInfo
from ...bundle import runtime_forms
from ...diagnostics.conversion import RENAMED
from ...rules import is_layer
from ...rules.templates.compiling import support
from ..apply.arguments import call_text
from ..apply.attributes import is_reserved
from ..context import Context

_METHODS = {"forward": "construct", "train": "set_train", "extra_repr": "extend_repr"}


def _new_name(context: Context, node: ast.stmt, name: str) -> str:
    if is_reserved(context.program, name):
        context.report(node, RENAMED, f"`{name}` is called `{name}_` in the port")
        return f"{name}_"
    scope = context.program.scopes.get(node)
    return name if name == "train" and scope and not scope.switches_mode else _METHODS.get(name, name)


def rewrite_class(context: Context, node: ast.ClassDef) -> None:
    class_ = context.program.classes.get(node)
    if class_ is None:
        return
    if not class_.becomes_cell:
        may_be_mixed_in = class_.has_unknown_base or context.program.is_library
        if may_be_mixed_in and (forward := class_.methods.get("forward")) and forward.binds == "instance":
            context.editor.insert_after(node.body[-1], "construct = forward")  # the base may well be a Cell
        return
    for statement in _members(node.body):
        if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef)):
            if (name := _new_name(context, statement, statement.name)) != statement.name:
                match = re.compile(r"def[\s\\]+").search(context.editor.source, context.editor.start(statement))
                assert match is not None
                context.editor.replace_range(match.end(), match.end() + len(statement.name), name)
        elif isinstance(statement, (ast.Assign, ast.AnnAssign)):
            for inner in ast.walk(statement):
                if isinstance(inner, ast.Name) and (inner.id in class_.methods or isinstance(inner.ctx, ast.Store)):
                    context.editor.replace(inner, _new_name(context, statement, inner.id))
    if class_.is_module and class_.is_of_library:
        _derive_from_library_cell(context, class_)
    elif class_.is_module:
        _rewrite_constructor(context, class_)


def _derive_from_library_cell(context: Context, class_: ClassInfo) -> None:
    """Libraries reach a module's methods by name, through mixins and `super()`, so it must have PyTorch's."""
    program, bases = context.program, class_.node.bases
    names = [context.value(base).api or "" for base in bases]
    has_it = any(base.is_module and base.is_of_library for base in class_.bases) or any(
        program.outside and program.in_library(name) and program.outside.declared(name).is_module for name in names
    )
    plain = [base for base, name in zip(bases, names) if (rule := rules.find(name)) and rule.api == "torch.nn.Module"]
    if plain:
        context.editor.replace(plain[0], support("LibraryCell"))
    elif not has_it:
        last = [base for base, name in zip(bases, names) if name != "builtins.object"][-1]
        context.editor.replace(last, f"{context.editor.text(last)}, {support('LibraryCell')}")


def _members(body: list[ast.stmt]) -> list[ast.stmt]:
    nested = [_members(statement.body + statement.orelse) for statement in body if isinstance(statement, ast.If)]
    return body + [member for members in nested for member in members]


def _base_constructor(statement: ast.stmt) -> bool:
    call = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "__init__"


def _rewrite_constructor(context: Context, class_: ClassInfo) -> None:
    editor, constructor = context.editor, class_.methods.get("__init__")
    needs_mode = _needs_mode(context, class_)
    if constructor is None or not constructor.positional or not isinstance(constructor.node, ast.FunctionDef):
        if needs_mode:
            _add_constructor(context, class_)
        return
    body, self_ = constructor.node.body, constructor.positional[0]
    if needs_mode and (start := next(filter(_base_constructor, _members(body)), None)):
        editor.insert_after(start, f"{self_}.set_train()")
    if constructor.fills_containers and not isinstance(body[-1], (ast.Return, ast.Raise)):
        # Layers added to a container that is already assigned get no prefix, and `ms.load_param_into_net` needs it.
        editor.insert_after(body[-1], f"{self_}.update_parameters_name()")


def _needs_mode(context: Context, class_: ClassInfo) -> bool:
    """A new module is in training mode and a new Cell is not. Only code that reads `training` can tell."""
    if not context.program.reads("training") or any(base.is_module for base in class_.bases):
        return False
    family = (*class_.ancestors(), *class_.descendants())
    return context.program.reads_mode_outside or any(relative.reads_mode for relative in family)


def _add_constructor(context: Context, class_: ClassInfo) -> None:
    editor, body = context.editor, class_.node.body
    first = next((statement for statement in body if isinstance(statement, ast.FunctionDef)), None)
    outer = editor.indentation(body[0])
    inner = outer + outer[len(editor.indentation(class_.node)) :]
    arguments = "*args, **kwargs" if class_.api or class_.bases else ""
    head = f"def __init__(self{', ' * bool(arguments)}{arguments}):"
    constructor = f"{head}\n{inner}super().__init__({arguments})\n{inner}self.set_train()"
    if not editor.starts_line(body[0]):  # `class Net(Base): pass`
        editor.insert_after(body[-1], "training = True")
    elif first is not None:
        editor.insert_before(first, f"{constructor}\n")
    elif isinstance(body[-1], ast.Pass) and editor.starts_line(body[-1]):
        editor.replace(body[-1], constructor)
    else:
        editor.insert_after(body[-1], constructor)


def calls_overridden_method(context: Context, node: ast.Call, function: str) -> bool:
    """`nn.Linear.train(self, mode)` inside `train`. The usual helper would call the override again."""
    layer, _, method = function.rpartition(".")
    scope = context.scope
    is_own = bool(node.args) and scope.owner is not None and [getattr(node.args[0], "id", "")] == scope.positional[:1]
    return (
        is_own
        and method == scope.name
        and method in ("train", "reset_parameters")
        and is_layer(layer)
        and bool(rules.find(layer))
    )


def rewrite_overridden_call(context: Context, node: ast.Call, function: str) -> None:
    layer, _, method = function.rpartition(".")
    rule = rules.find(layer)
    assert rule is not None
    callee = support("set_train_below") if method == "train" else f"{runtime_forms.value_text(rule)}.{method}"
    context.replace(node, call_text(context, node, callee))
