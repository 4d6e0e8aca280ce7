"""`detach()` and `Variable(...)`, where `ops.stop_gradient` would have nothing to cut."""

from __future__ import annotations

import ast
import re

from ...analysis.apis import Receiver, Target
from ...analysis.binding import literal
from ...analysis.syntax import callee_name
from ...analysis.values import Kind, Trait
from ..context import Context
from .variables import all_values

#: The key in `Program.known` of the calls of `Variable` that the training pass has proved to change nothing.
BARE_BATCHES = "bare batches"
_DETACHING = ("Tensor.detach", "torch.detach", "torch.autograd.Variable")
#: These make a new tensor. It has no history unless an argument is a tensor with one.
_MAKERS = re.compile(
    r"torch\.((cuda\.)?\w*Tensor|tensor|from_numpy|zeros|ones|empty|full|eye|arange|linspace|rand(n|int|perm)?|cat|stack)"
)
#: These compute with their arguments alone, and give one tensor: a new one, a view, or their receiver.
_KEEPERS = (
    "to", "cuda", "cpu", "type", "float", "double", "half", "long", "int", "bool", "byte", "contiguous", "clone",
    "view", "reshape", "flatten", "squeeze", "unsqueeze", "t", "transpose", "permute", "expand", "repeat", "fill_",
    "zero_", "normal_", "uniform_", "random_", "abs", "sum", "mean", "sqrt", "exp", "log", "clamp",
)  # fmt: skip
_PLAIN = Kind.NUMBER | Kind.STR | Kind.NONE | Kind.NUMPY | Kind.NAME
_READS_VALUES = ("item", "numpy", "tolist")


def is_detaching(target: Target | None) -> bool:
    return target is not None and target.rule is not None and target.rule.api in _DETACHING


def drop_needless(context: Context, node: ast.Call, target: Target) -> bool:
    """Write the call without `ops.stop_gradient`, if that is proved to change nothing."""
    if not is_detaching(target) or target.receiver is Receiver.UNSURE or (operand := _operand(node, target)) is None:
        return False
    flag = _requires_grad(node)
    if flag is not False and (flag is not True or node in context.compiled):
        return False
    is_bare = node in context.program.known.get(BARE_BATCHES, ()) or _is_new_without_history(context, operand)
    if not (is_bare or (not flag and _only_values_are_read(context, operand))):
        return False
    if flag and _may_be_a_view(context, operand):
        return False
    assert target.rule is not None
    context.apis[target.rule.api] += 1
    context.replace(node, context.make("ms_support.requires_grad_({x})" if flag else "{x}", x=operand))
    return True


def _operand(node: ast.Call, target: Target) -> ast.expr | None:
    if target.receiver is not Receiver.NONE:
        return None if node.args or node.keywords else getattr(node.func, "value", None)
    return node.args[0] if node.args and not isinstance(node.args[0], ast.Starred) else None


def _requires_grad(node: ast.Call) -> object:
    """The constant that `Variable` is given for it. None if there is more to the call. `volatile` has no effect."""
    given = [*node.args[1:], *(keyword.value for keyword in node.keywords if keyword.arg == "requires_grad")]
    if len(given) > 1 or any(keyword.arg not in ("requires_grad", "volatile") for keyword in node.keywords):
        return None
    return literal(given[0]) if given else False


def _may_be_a_view(context: Context, node: ast.expr) -> bool:
    """Only the result of a constructor is sure to be able to become a leaf."""
    return not (isinstance(node, ast.Call) and _is_constructor(context, node))


def _only_values_are_read(context: Context, operand: ast.expr) -> bool:
    """As in `x.detach().cpu().numpy()`. MindSpore reads the values of a tensor with a history too."""
    path, targets = context.path, context.module.targets
    for depth in range(len(path) - 2, 0, -2):
        member, call = path[depth], path[depth - 1]
        if not (isinstance(member, ast.Attribute) and isinstance(call, ast.Call) and call.func is member):
            return False
        if member.attr in _READS_VALUES:
            return not (call.args or call.keywords) and call not in context.compiled
        if member.attr != "cpu" or call not in targets:
            return False
    return False


def _is_new_without_history(context: Context, node: ast.expr) -> bool:
    """No variable holds the tensor yet, and in the port it has no history."""
    if node in context.cuts:
        return True
    if isinstance(node, ast.BinOp):
        parts = node.left, node.right
        is_new = [_is_new_without_history(context, part) for part in parts]
        return any(is_new) and all(new or _is_plain(context, part) for new, part in zip(is_new, parts))
    if not isinstance(node, ast.Call):
        return False
    target = context.module.targets.get(node)
    if target is not None and is_detaching(target) and target.receiver is not Receiver.UNSURE:
        return _requires_grad(node) is False
    if any(keyword.arg in ("requires_grad", "out", None) for keyword in node.keywords):
        return False
    if _is_constructor(context, node):
        takes_sizes = callee_name(node) in ("from_numpy", "zeros", "ones", "empty", "eye", "rand", "randn", "randperm")
        return (takes_sizes and target is not None) or all(_brings_no_history(context, part) for part in _given(node))
    if isinstance(node.func, ast.Attribute) and node.func.attr in _KEEPERS and target is not None:
        takes_no_values = node.func.attr in ("to", "cuda", "type", "view", "reshape", "expand", "repeat")
        is_plain = takes_no_values or all(_brings_no_history(context, part) for part in _given(node))
        return is_plain and _is_new_without_history(context, node.func.value)
    return False


def _given(node: ast.Call) -> list[ast.expr]:
    return [*node.args, *(keyword.value for keyword in node.keywords if keyword.arg not in ("device", "dtype"))]


def _is_constructor(context: Context, node: ast.Call) -> bool:
    """Also through a variable, as after `Tensor = torch.cuda.FloatTensor if cuda else torch.FloatTensor`."""
    if target := context.module.targets.get(node):
        return target.receiver is Receiver.NONE and target.rule is not None and bool(_MAKERS.fullmatch(target.api))
    classes = [context.value(value) for value in all_values(context, node.func)]
    return bool(classes) and all(
        each.has(Trait.IMPORTED) and re.fullmatch(r"torch\.(cuda\.)?\w*Tensor", each.api or "") for each in classes
    )


def _is_plain(context: Context, node: ast.expr) -> bool:
    value = context.value(node)
    while value.is_a(Kind.SEQUENCE) and value.item is not None:
        value = value.item
    return value.is_a(_PLAIN)


def _brings_no_history(context: Context, node: ast.expr) -> bool:
    if isinstance(node, (ast.List, ast.Tuple)):
        return all(_brings_no_history(context, member) for member in node.elts)
    is_numpys = isinstance(node, ast.Call) and (context.value(node.func).api or "").startswith("numpy.random.")
    return is_numpys or _is_plain(context, node) or _is_new_without_history(context, node)
