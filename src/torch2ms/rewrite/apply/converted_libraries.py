"""What is written otherwise in a converted library, and in a class that derives from one of its classes."""

from __future__ import annotations

import ast
import re

from ... import rules
from ...analysis import facts
from ...analysis.apis import Receiver, Target, is_initialiser
from ...analysis.calls import is_super
from ...analysis.values import LOADED, Kind
from ...bundle import runtime_forms
from ...rules.templates.compiling import support
from ...rules.templates.rendering import Text
from ...support.layer_names import CELL_METHODS
from ..context import Context
from .arguments import call_text

_INIT = "torch.nn.init"
_TRACING = ("torch.jit.is_tracing", "torch.onnx.is_in_onnx_export")
#: They make floats of the default dtype.
_MAKERS = {
    f"torch.{name}"
    for name in ("empty", "zeros", "ones", "full", "eye", "rand", "randn", "linspace", "logspace", "tensor", "Tensor")
}
_LITERAL = Kind.NUMBER | Kind.SEQUENCE
#: A plain Cell has these too. For the other methods of PyTorch's modules, it raises.
_DIFFER_IN_SILENCE = {
    "apply",
    "buffers",
    "get_buffer",
    "load_state_dict",
    "named_buffers",
    "register_buffer",
    "state_dict",
}
#: The functions by which a library asks what is installed.
_QUESTION = re.compile(
    r"importlib\.util\.find_spec|importlib\.import_module|builtins\.__import__"
    r"|importlib[._]metadata\.(version|metadata|distribution)"
)


def rewrite_call(context: Context, node: ast.Call, target: Target) -> bool:
    """Whether the call is dealt with."""
    if not context.program.is_open or target.rule is None:
        return False
    api, owner = target.rule.api, context.scope.owner
    if target.receiver is not Receiver.NONE and isinstance(node.func, ast.Attribute):
        return _rewrite_method(context, node, node.func, api)
    if api in _TRACING and context.program.is_library:  # it then avoids what `export` could not follow
        context.replace(node, Text(f"{support('is_traced')}()"))
    elif api == "torch.nn.Module" and context.program.is_library:
        context.replace(node, call_text(context, node, support("LibraryCell")))
    elif is_initialiser(api) and api.endswith("_") and (context.program.is_library or (owner and owner.is_of_library)):
        context.replace(node, call_text(context, node, f"{_initialisers(context)}.{target.rule.name}"))
    else:
        return False
    context.apis[api] += 1
    return True


def _rewrite_method(context: Context, node: ast.Call, function: ast.Attribute, api: str) -> bool:
    """A library's module has PyTorch's methods, so a call of one stays as it is."""
    receiver, owner = context.value(function.value), context.scope.owner
    if api == "Tensor.numel" and context.program.is_library and receiver.may_be(Kind.UNKNOWN | Kind.SEQUENCE):
        context.replace(node, call_text(context, node, support("count_elements"), context.text(function.value)))
        return True
    if receiver == LOADED:
        return function.attr in CELL_METHODS - _DIFFER_IN_SILENCE
    class_ = owner if is_super(function.value) else receiver.project_class
    return bool(class_ and class_.is_of_library) and api.startswith("Module.") and function.attr in CELL_METHODS


def follow_default_dtype(context: Context, node: ast.Call, target: Target) -> None:
    """After a call is rewritten. A library may change the default dtype while its modules are built or run."""
    owner, rule = context.scope.owner, target.rule
    if rule and rule.api in _MAKERS and (context.program.is_library or (owner and owner.is_of_library)):
        is_chosen = any(word.arg in ("dtype", "out", "requires_grad", None) for word in node.keywords)
        is_data = rule.name == "tensor" and not (node.args and context.value(node.args[0]).is_a(_LITERAL))
        if not (is_chosen or is_data):
            context.replace(node, context.make("ms_support.in_default_float({made})", made=node))


def _initialisers(context: Context) -> str:
    """A library may replace these while it builds a model, so that weights which it has loaded stay as they are."""
    members = (
        name.rpartition(".")[2] for name, rule in rules.by_name().items() if name.startswith(_INIT) and rule.form
    )
    context.support.update([f"{_INIT}:", *(f"{_INIT}:{member}" for member in members)])
    return support(runtime_forms.namespace_name(_INIT))


def value_of(context: Context, api: str, role: str) -> Text | None:
    """What stands for this name of PyTorch's in a library, if that is not what stands for it in a project."""
    owner, _, member = api.rpartition(".")
    rule, holder = rules.find(api), rules.find(owner)
    if api == _INIT:
        return Text(_initialisers(context))
    if owner == _INIT and rule and rule.form:
        return Text(f"{_initialisers(context)}.{member}")
    if holder and holder.api == "torch.nn.Module" and role != "patch" and member in (*CELL_METHODS, "__init__"):
        return Text(f"{support('LibraryCell')}.{member}")
    return None


def rewrite_question(context: Context, node: ast.Call, function: str) -> None:
    """To a library, PyTorch is installed, and what needs it and was not converted is not."""
    if context.program.is_library and _QUESTION.fullmatch(function) and node.args:
        context.replace(node, call_text(context, node, support("ask_installed"), context.text(node.func)))


def rewrite_loaded_modules(context: Context, node: ast.Attribute) -> bool:
    """`sys.modules`, in a file that may look PyTorch up in it."""
    if not context.program.is_library or context.value(node).api != "sys.modules" or type(node.ctx) is not ast.Load:
        return False
    names = facts.strings(context.program) & {"torch", _INIT}
    if names:
        more = f"init={_initialisers(context)}" if _INIT in names else ""
        context.replace(node, Text(f"{support('loaded_modules')}({more})"))
    return bool(names)
