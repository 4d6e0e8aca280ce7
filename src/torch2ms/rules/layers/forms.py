"""What the forms of this package ask about arguments.

MindSpore's layers check types strictly: no list for a tuple, no NumPy integer for an int, no int for a float. Each
function here gives the template of an argument that the native layer accepts, or raises `NotNative`.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import wraps
from typing import Any

from ...analysis import facts, layer_facts
from ...analysis.binding import Argument
from ...analysis.values import Kind, Trait
from ..model import RUNTIME, Call, Rule

NN = "torch.nn."
F = "torch.nn.functional."
FACTORY = "device=None, dtype=None"
RANKS = (1, 2, 3)

BOXED = Kind.NUMPY | Kind.TENSOR


class NotNative(Exception):
    """The call needs the support package."""


def native_or_runtime(form: Callable[[Call], str]) -> Callable[[Call], str]:
    @wraps(form)
    def choose(call: Call) -> str:
        try:
            return form(call)
        except NotNative:
            return RUNTIME

    return choose


def require(condition: object) -> None:
    if not condition:
        raise NotNative


def require_defaults(call: Call, **defaults: object) -> None:
    require(all(not call[name].given or call[name].constant == value for name, value in defaults.items()))


def invoke(callee: str, *arguments: str | bool | None) -> str:
    """The template of a call, without the arguments that are empty."""
    return f"{callee}({', '.join(argument for argument in arguments if isinstance(argument, str) and argument)})"


def as_written(call: Call, name: str, template: str, keyword: str | None = None) -> str:
    """A leading argument, with a keyword if the user gave it one."""
    is_named = isinstance(call.node, ast.Call) and any(word.arg == name for word in call.node.keywords)
    return f"{keyword or name}={template}" if is_named else template


def optional(call: Call, name: str, spell: Callable[[Call, str], str], keyword: str | None = None) -> str:
    """A keyword argument whose default is the same in both frameworks."""
    return f"{keyword or name}={spell(call, name)}" if call[name].given else ""


def _is_boxed(call: Call, argument: Argument) -> bool:
    """It may be an array or a tensor. The converter itself unwraps a NumPy scalar that is given to a class."""
    if argument.may_be(Kind.NUMPY) and argument.has(Trait.SCALAR) and call.rule.name[0].isupper():
        return False
    return argument.may_be(BOXED)


def is_from_a_library(call: Call, name: str) -> bool:
    """The count may be a NumPy integer that a library gave."""
    return call[name].may_be(Kind.FOREIGN | Kind.UNKNOWN) and facts.counts_with_numpy(call.program).is_shown


def whole(call: Call, name: str) -> str:
    require(not call[name].may_be(Kind.SEQUENCE | Kind.STR))
    return f"int({{{name}}})" if _is_boxed(call, call[name]) or is_from_a_library(call, name) else f"{{{name}}}"


def real(call: Call, name: str) -> str:
    argument = call[name]
    if isinstance(argument.constant, int):
        return repr(float(argument.constant))
    return f"float({{{name}}})" if argument.may_be(Kind.INT | Kind.BOOL | BOXED) else f"{{{name}}}"


def flag(call: Call, name: str) -> str:
    argument = call[name]
    if argument.is_constant:
        return repr(bool(argument.constant))
    return f"bool({{{name}}})" if argument.may_be(~(Kind.BOOL | Kind.UNKNOWN | Kind.FOREIGN)) else f"{{{name}}}"


def dtype_argument(call: Call) -> str:
    """MindSpore's layers take no None for the default dtype, and a variable usually holds that."""
    dtype = call["dtype"]
    if not dtype.given or dtype.constant is None:
        return ""
    require(not dtype.may_be(Kind.NONE | Kind.UNKNOWN))
    return "dtype={dtype}"


def members(call: Call, name: str, count: int) -> list[str]:
    """The templates of the `count` integers in a tuple or list display."""
    found = call[name].members or []
    require(len(found) == count)
    require(not any(isinstance(one.node, ast.Starred) or one.may_be(BOXED | Kind.SEQUENCE) for one in found))
    return [f"{{{name}[{index}]}}" for index in range(count)]


def sizes(call: Call, name: str, rank: int) -> str:
    """An int, or a tuple with one for each axis. Layers with one axis take only the int."""
    argument = call[name]
    if argument.members is None:
        if rank > 1 and argument.value.api == "torch.Size":
            return f"{{{name}}}"
        require(not _is_boxed(call, argument) and not argument.may_be(Kind.SEQUENCE | Kind.STR))
        return f"{{{name}}}"
    parts = members(call, name, rank)
    if rank == 1:
        return parts[0]
    return f"{{{name}}}" if isinstance(argument.node, ast.Tuple) else f"({', '.join(parts)})"


def both_sides(call: Call, name: str, rank: int) -> str:
    """A padding as MindSpore takes it: an int, or the amounts before and after on each axis."""
    argument = call[name]
    if argument.members is None or rank == 1:
        require(argument.value.api != "torch.Size")
        return sizes(call, name, rank)
    parts = members(call, name, rank)
    if argument.is_constant and len(set(argument.constant)) == 1:
        return parts[0]
    return f"({', '.join(part for part in parts for _ in range(2))})"


def is_zero(argument: Argument) -> bool:
    return argument.constant in (0, (0,), (0, 0), (0, 0, 0))


def is_single_precision(*arguments: Argument) -> bool:
    return not any(argument.has(Trait.DOUBLE) for argument in arguments)


def is_always_called(call: Call) -> bool:
    """No direct call of `forward` is in sight, which would go round a mend of the native layer."""
    return not layer_facts.calls_forward_directly(call.program).is_shown


def is_outside_autocast(call: Call) -> bool:
    """Under `autocast` PyTorch gives this function float32, and only its support form does the same."""
    return not layer_facts.autocasts_on_cpu(call.program).is_shown


def has_no_narrow_floats(call: Call) -> bool:
    """On float16 or bfloat16 MindSpore's function would round after each of its steps."""
    return not layer_facts.narrows_on_cpu(call.program).is_shown


def casts_as_pytorch(call: Call) -> bool:
    """A native layer gets PyTorch's casts from a mend, which a direct call of `forward` goes round."""
    return has_no_narrow_floats(call) or is_always_called(call)


def differentiates_twice(call: Call) -> bool:
    """The program may take a second derivative, which most of MindSpore's fused kernels lack. A miss raises."""
    return facts.differentiates_twice(call.program).is_shown


def squashes_samples(call: Call) -> bool:
    """The call is a `tanh` in a program that may take the logarithm of its slope, as a bounded policy does."""
    signs = ("torch.distributions.Normal", "torch.atanh", "Tensor.atanh")
    return call.rule.name == "tanh" and call.node is not None and any(map(call.program.uses, signs))


def fused_unless_needed(form: Callable[[Call], str] | None = None) -> Callable[[Call], str]:
    """The form of an API whose support definition can also compute with elementary operations."""

    def choose(call: Call) -> str:
        if not differentiates_twice(call):
            return native_or_runtime(form)(call) if form else RUNTIME
        callee = f"ms_support.{call.rule.runtime}"
        if call.rule.name[0].isupper():
            return f"{callee}(...).unfused()"
        first, *others = (name for name, argument in call.arguments.items() if argument.given)
        return invoke(callee, f"{{{first}}}", *(f"{name}={{{name}}}" for name in others), "fused=False")

    return choose


def layer_rule(name: str, signature: str, form: Any = RUNTIME, native: str | None = None, **fields: Any) -> Rule:
    """A class of `torch.nn` that has a support class of the same name.

    `native` is the class in `mindspore.nn` that the support class derives from, if there is one.
    """
    ignores = ("inplace",) if "inplace" in signature else ()
    native = f"nn.{native}" if native else f"ms_support.{name}"
    return Rule(NN + name, signature, form, runtime=name, native=native, ignores=ignores, **fields)


def function_rule(name: str, signature: str, form: Any = RUNTIME, **fields: Any) -> Rule:
    """A function of `torch.nn.functional` that has a support function, by default of the same name."""
    return Rule(F + name, signature, form, **{"runtime": name, **fields})


def spatial(rank: int, *lengths: int) -> str:
    """The last `rank` of three sizes, for the text of a sample."""
    return ", ".join(str(length) for length in (lengths or (4, 5, 7))[-rank:])
