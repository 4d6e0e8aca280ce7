"""A tensor's methods and operators where no call shows them: named in a string, or taken as a value."""

from __future__ import annotations

import ast

from ...analysis import facts
from ...analysis.binding import literal
from ...analysis.values import Kind, may_be_a_tensor
from ...bundle import runtime_forms
from ...bundle.runtime_forms import TENSOR_METHODS
from ...quirks.writes import WRITES_ARE_LOST, WRITES_BY_NAME
from ...rules import tensor_member
from ...rules.templates.compiling import support
from ...rules.templates.rendering import Text
from ..context import Context
from . import quirks
from .arguments import call_text

_LOOKUPS = ("builtins.getattr", "operator.methodcaller", "operator.attrgetter")


def meet_quirks(context: Context) -> None:
    """Bring the mends that direct calls of these methods would bring."""
    module = context.module
    is_named = any(api.startswith(("operator.", "builtins.exec")) for api in module.apis)
    for node in (*module.nodes[ast.Name], *module.nodes[ast.Attribute]) if is_named else ():
        api = module.value(node).api or ""
        if api.startswith("operator."):
            _meet(context, node, f"__{api.removeprefix('operator.').strip('_')}__")
        elif api == "builtins.exec":
            context.mends.add(WRITES_ARE_LOST.mend)
    called = {call.func for call in module.targets}
    for node in module.nodes[ast.Attribute]:
        if node.attr.endswith("_") and node not in called and may_be_a_tensor(module.value(node.value)):
            _meet(context, node, node.attr)
    for node in () if module.apis.isdisjoint(_LOOKUPS) else module.nodes[ast.Call]:
        if (function := module.value(node.func).api) in _LOOKUPS and len(node.args) > (function == _LOOKUPS[0]):
            if function != _LOOKUPS[0] or may_be_a_tensor(module.value(node.args[0])):
                for name in _names(context, node.args[function == _LOOKUPS[0]]):
                    _meet(context, node, name)


def _names(context: Context, node: ast.expr) -> list[str]:
    """A name that is computed may be any of the program's strings."""
    name = literal(node)
    return [name] if isinstance(name, str) else sorted(filter(str.isidentifier, facts.strings(context.program)))


def _meet(context: Context, node: ast.expr, name: str) -> None:
    rule, writes = tensor_member(name)
    if facts.is_writing_operator(name):
        context.mends.add(WRITES_ARE_LOST.mend)
    elif writes:
        context.mends.add(WRITES_BY_NAME.mend)
    if rule or name.startswith("__"):
        quirks.mend_for(context, rule.api if rule else f"Tensor.{name}")


def rewrite_any_method(context: Context, node: ast.Call) -> bool:
    """`getattr(x, name)(...)` in a library, where the name may come from any file, and an annotation may be wrong."""
    is_called = isinstance(context.parent, ast.Call) and context.parent.func is node
    is_spelled = len(node.args) < 2 or isinstance(node.args[1], (ast.Constant, ast.JoinedStr))
    if not (context.program.is_library and is_called) or is_spelled:
        return False
    if getattr(node.args[0], "id", "") == "self" or context.value(node.args[0]).is_a(Kind.NAME):
        return False
    context.replace(node, call_text(context, node, support("get_torch_method"), Text(support(TENSOR_METHODS))))
    return True


def rewrite_getattr(context: Context, node: ast.Call) -> bool:
    """`getattr(loss, reduction)`, where a method of one of the possible names takes other arguments in MindSpore."""
    if len(node.args) < 2 or not context.value(node.args[0]).may_be(Kind.TENSOR):
        return False
    differing = list(filter(runtime_forms.differs, _names(context, node.args[1])))
    if differing:
        forms = ", ".join(
            f"{context.string(name)}: {support(runtime_forms.dispatcher_name(name))}" for name in differing
        )
        context.replace(node, call_text(context, node, support("tensor_method"), Text(f"{{{forms}}}")))
    return bool(differing)
