"""Code that looks at names and classes gets the answers that it got from PyTorch."""

from __future__ import annotations

import ast
import re

from ... import rules
from ...analysis.binding import literal
from ...analysis.member_names import SHARED_NAMES
from ...analysis.npu import DEVICE_MODULE, PACKAGE
from ...analysis.values import Kind, Trait, may_be_a_tensor
from ...bundle import runtime_forms
from ...diagnostics.conversion import PATCH, REFLECTION
from ...rules import is_layer, is_torch, tensor_member
from ...rules.model import SAME
from ...rules.templates.compiling import support
from ...rules.templates.rendering import Text
from ...support.layer_names import CELL_METHODS
from ..context import Context
from . import indirect
from .arguments import call_text
from .attributes import differs_somewhere, is_reserved
from .names import TESTED_FOR, as_value

_HELPERS = {
    "builtins.getattr": "get_torch_attribute",
    "builtins.setattr": "set_torch_attribute",
    "builtins.hasattr": "has_torch_attribute",
    "builtins.delattr": "delete_torch_attribute",
}
_LOADERS = ("importlib.import_module", "builtins.__import__", "builtins.eval", "builtins.exec")


def _instance_of(context: Context, node: ast.expr) -> ast.expr | None:
    """The `m` of `m.__class__` or `type(m)`."""
    if isinstance(node, ast.Attribute) and node.attr == "__class__":
        return node.value
    is_type = isinstance(node, ast.Call) and context.value(node.func).api == "builtins.type" and len(node.args) == 1
    return node.args[0] if isinstance(node, ast.Call) and is_type else None


def _may_have_layers(context: Context) -> bool:
    return context.program.is_open or context.program.uses("torch.nn.")


def rewrite_class_name(context: Context, node: ast.Attribute) -> None:
    """`m.__class__.__name__`, which is "Dense" where the code looks for "Linear"."""
    instance = _instance_of(context, node.value)
    if instance is None or not _may_have_layers(context) or any(isinstance(n, ast.Raise) for n in context.path):
        return
    value = context.value(instance)
    if value.may_be(Kind.MODULE | Kind.UNKNOWN) and not value.project_class:
        helper = "class_module" if node.attr == "__module__" else "class_name"
        context.replace(node, context.make(f"ms_support.{helper}({{cls}})", cls=node.value))


def rewrite_class_comparison(context: Context, node: ast.Compare) -> bool:
    """`type(m) == nn.Linear`. A layer may be of the native class or of a subclass, so the names are compared."""
    other = node.comparators[0]
    if len(node.ops) > 1 or _instance_of(context, node.left) is None:
        return False
    classes = other.elts if isinstance(other, (ast.Tuple, ast.List, ast.Set)) else [other]
    found = [
        rules.find(value.api or "") if value.has(Trait.IMPORTED) else None for value in map(context.value, classes)
    ]
    if not any(rule and rule.name in ("Tensor", "Parameter") for rule in found) and not any(
        rule and is_layer(rule.api) for rule in found
    ):
        return False
    names = [
        context.string(rule.name) if rule else f"{support('class_name')}({context.text(class_).code})"
        for rule, class_ in zip(found, classes)
    ]
    is_negated = isinstance(node.ops[0], (ast.NotEq, ast.IsNot, ast.NotIn))
    if other is classes[0]:
        test = f"{'!=' if is_negated else '=='} {names[0]}"
    else:
        test = f"{'not in' if is_negated else 'in'} [{', '.join(names)}]"
    context.replace(node, Text(f"{support('class_name')}({context.text(node.left).code}) {test}", is_atom=False))
    return True


def rewrite_lookup(context: Context, node: ast.Call, function: str) -> bool:
    """`getattr(nn, "ReLU")` and `hasattr(torch, "compile")`, before their arguments are rewritten."""
    if function not in ("builtins.getattr", "builtins.hasattr") or len(node.args) < 2:
        return False
    owner, name = context.value(node.args[0]), literal(node.args[1])
    if not (owner.has(Trait.IMPORTED) and owner.api and is_torch(owner.api) and isinstance(name, str)):
        return False
    api = context.program.own_name(f"{owner.api}.{name}")
    if (owner.api, name) == ("torch", "npu") and PACKAGE not in context.program.libraries:
        api = "torch.npu"  # PyTorch alone has no such module
    rule = rules.find(api)
    if function == "builtins.hasattr":
        # Code that asks has a fallback, and takes it if the port lacks the name.
        is_there = bool(rule and rule.form is not None) or any(known.startswith(f"{api}.") for known in rules.by_name())
        context.replace(node, Text(str(is_there)))
    elif len(node.args) > 2 and api != DEVICE_MODULE and not (rule and rule.form is not None):
        if context.program.is_library and not rules.is_package(api) and isinstance(node.args[2], ast.Constant):
            context.replace(node, context.text(node.args[2]))
            return True
        return False
    else:
        context.replace(node, as_value(context, node, api))
    return True


def rewrite_builtin(context: Context, node: ast.Call, function: str) -> None:
    """A call of one of Python's own functions that looks into a module or copies one."""
    if not node.args:
        return
    owner, program = context.value(node.args[0]), context.program
    if function == "builtins.getattr" and indirect.rewrite_any_method(context, node):
        return
    if function in ("builtins.getattr", "builtins.hasattr") and owner.may_be(Kind.TENSOR | Kind.UNKNOWN):
        if _rewrite_tensor_lookup(context, node, function):
            return
        if function == "builtins.getattr" and indirect.rewrite_getattr(context, node):
            return
    if function == "builtins.setattr" and _is_package_of_torch(context, node.args[0]):
        failure = context.failure(node, PATCH, f"the port cannot assign to a name of {owner.api}")
        context.replace(node, call_text(context, node, failure.code))
    elif function == "builtins.setattr" and len(node.args) == 3 and literal(node.args[1]) == "grad":
        context.replace(node, context.make("ms_support.set_grad({owner}, {new})", owner=node.args[0], new=node.args[2]))
    elif function in _HELPERS and len(node.args) > 1 and owner.may_be(Kind.MODULE | Kind.UNKNOWN):
        if _may_differ(context, node, function):
            context.replace(node, call_text(context, node, support(_HELPERS[function])))
    elif (
        function == "copy.deepcopy" and (program.apis or program.is_open) and _may_share_storage(context, node.args[0])
    ):
        context.replace(node, call_text(context, node, support("deep_copy")))
    elif function == "builtins.isinstance" and len(node.args) == 2 and _may_hold_layer_class(context, node.args[1]):
        context.replace(node, call_text(context, node, support("is_instance")))
    elif function == "builtins.issubclass" and program.is_open and _names_a_class_value(context, node.args[-1]):
        context.replace(node, call_text(context, node, support("is_subclass")))
    elif function == "numpy.array":
        for keyword in node.keywords:
            if keyword.arg == "copy" and literal(keyword.value) is None:  # MindSpore needs NumPy 1, which says False
                context.editor.replace(keyword.value, "False")
    elif function in _LOADERS and not (program.is_library and "import" in function):
        _rewrite_loader(context, node, function)


def _is_package_of_torch(context: Context, node: ast.expr) -> bool:
    """Converted calls do not go through it, but for those of a library's initialisers."""
    value = context.value(node)
    is_followed = context.program.is_library and value.api == "torch.nn.init"
    return value.has(Trait.IMPORTED) and rules.is_package(value.api or "") and not is_followed


def _names_a_class_value(context: Context, node: ast.expr) -> bool:
    """Passed around, such a class is a stand-in, which does not derive from MindSpore's."""
    return any(getattr(rules.find(context.value(part).api or ""), "api", "") in TESTED_FOR for part in ast.walk(node))


def _may_hold_layer_class(context: Context, node: ast.expr) -> bool:
    """The class came through a variable, so it is the support class, of which a native layer is no instance."""
    if isinstance(node, ast.Tuple):
        return any(_may_hold_layer_class(context, member) for member in node.elts)
    value = context.value(node)
    held = value.item or value
    if value.has(Trait.IMPORTED) and not context.program.in_library(value.api):
        return False
    if context.program.outside and context.program.in_library(value.api):
        return not context.program.outside.declared(value.api or "").is_class
    if held.may_be(Kind.NAME) and held.api:
        return is_layer(held.api)
    return _may_have_layers(context) and held.may_be(Kind.NAME | Kind.UNKNOWN)


def _rewrite_tensor_lookup(context: Context, node: ast.Call, function: str) -> bool:
    """`hasattr(p, "grad")` and `getattr(x, "is_cuda", False)`: members that MindSpore's tensor lacks."""
    name = literal(node.args[1]) if len(node.args) > 1 else None
    rule = tensor_member(name)[0] if isinstance(name, str) else None
    if rule is None or rule.form in (SAME, None) or (name in SHARED_NAMES and name != "detach"):
        return False
    if name in ("full_tensor", "device_mesh", "placements"):  # a DTensor has them, and a plain tensor has not
        return False
    if function == "builtins.hasattr":
        text = context.make("ms_support.tensor_or_has({owner}, {name})", owner=node.args[0], name=node.args[1])
    elif rule.signature is None:
        reader = Text(support(runtime_forms.reader_name(str(name))))
        text = call_text(context, node, support("tensor_or_get"), reader)
    else:
        return False
    context.replace(node, text)
    return True


def _may_differ(context: Context, node: ast.Call, function: str) -> bool:
    program, owner, name = context.program, context.value(node.args[0]), literal(node.args[1])
    is_own = bool(owner.project_class) and not owner.api
    if isinstance(name, str):
        is_store = function in ("builtins.setattr", "builtins.delattr")
        is_buffer = is_store and (name in program.buffers or (owner.may_be(Kind.MODULE) and not is_own))
        is_special = name in ("forward", "reset_parameters", "grad", "requires_grad") and not is_own
        is_special |= program.is_open and name in CELL_METHODS and not is_own
        return (
            is_buffer
            or is_special
            or is_reserved(program, name)
            or (not is_own and differs_somewhere(program, name, is_store))
        )
    if is_own:
        has_reserved = program.is_open or any(is_reserved(program, each) for each in program.module_attributes)
        return has_reserved or (function == "builtins.setattr" and program.uses("Module.register_buffer"))
    return _may_have_layers(context) and (owner.may_be(Kind.MODULE) or not owner.may_be(Kind.FOREIGN))


def _may_share_storage(context: Context, node: ast.expr) -> bool:
    """MindSpore's deep copy of a tensor, and so of a buffer, shares its memory."""
    value = context.value(node)
    while value.item is not None and value.is_a(Kind.SEQUENCE | Kind.DICT):
        value = value.item
    return may_be_a_tensor(value) or value.may_be(Kind.MODULE | Kind.OBJECT | Kind.UNKNOWN | Kind.DICT)


def _rewrite_loader(context: Context, node: ast.Call, function: str) -> None:
    """PyTorch named in a string that is imported or evaluated."""
    texts = [n.value for n in ast.walk(node.args[0]) if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    if function == "importlib.import_module" and not texts:  # a variable, which may hold any of the file's strings
        strings = (str(node.value) for node in context.module.nodes[ast.Constant])
        texts = [text for text in strings if re.fullmatch(r"torch(vision)?\.[a-z_.]+", text)]
        if set(texts) == {"torch.utils.tensorboard"} and len(node.args) == 1:
            writer = as_value(context, node, "torch.utils.tensorboard.SummaryWriter")
            template = "ms_support.import_unless_torch({name}, SummaryWriter={writer})"
            context.replace(node, context.make(template, name=node.args[0], writer=writer))
            return
        if texts:
            context.replace(node, call_text(context, node, support("import_unless_torch")))
            context.report(node, REFLECTION, f"this may import {texts[0]}", "Import it with an `import` statement.")
            return
    packages = {
        (alias.asname or alias.name).partition(".")[0]
        for alias, value in context.module.imports.items()
        if value.api and is_torch(value.api)
    }
    prefixes = ("torch",) if "import" in function else tuple(f"{name}." for name in packages)
    if any(text.lstrip().startswith(prefixes) for text in texts):
        failure = context.failure(
            node, REFLECTION, "this text names a part of PyTorch", "Use `getattr` or a dict of the classes."
        )
        context.replace(node, call_text(context, node, failure.code))
