"""Casts: `to`, `type`, `type_as`, `float` and their kin."""

from __future__ import annotations

import ast
import re

from ...analysis.binding import Argument
from ...analysis.values import STR, VIEW, Kind, Trait, Value, is_device
from ..model import NO_EFFECT, RUNTIME, SAME, Call, Rule
from .builders import (
    DTYPE,
    DTYPES,
    WHOLE,
    callee_name,
    dtype_traits,
    is_dtype,
    is_whole,
    is_written_as,
    method,
    tensor_with,
)
from .dtypes import native_dtype

_METHODS = {fields[1] for fields in DTYPES.values()}
_BY_CLASS = {fields[2]: name for name, fields in DTYPES.items() if fields[2]}
#: Calls whose results have no gradient, or one of zero.
_WITHOUT_GRADIENT = re.compile(
    r"floor_?|ceil_?|round_?|trunc|sign|detach|arange|linspace|eye|from_numpy|tensor|[A-Za-z]*Tensor|new|"
    r"(new_)?(zeros|ones|full|empty|rand|randn)(_like)?|zero_|fill_|bernoulli_?"
)
#: Calls that take an integer argument only as labels or indices.
_TAKE_INDICES = re.compile(r"cross_entropy|nll_loss|one_hot|embedding|gather|index_select|scatter_?|masked_fill_?")
_GRADIENT_TRAP = "A cast to integers or booleans lets the gradient through in MindSpore, and stops it in PyTorch."


def _may_leak_gradient(call: Call) -> bool:
    """A cast to whole numbers may stand between a tensor with a gradient and the loss."""
    source, parent = call["input"].node, call.parent
    if is_whole(call) or _WITHOUT_GRADIENT.fullmatch(callee_name(source)):
        return False
    if isinstance(source, ast.Attribute) and source.attr == "data":
        return False
    if isinstance(parent, ast.Attribute) and parent.attr in ("item", "tolist", "numpy", "detach"):
        return False
    is_index = isinstance(parent, ast.Subscript) and parent.slice is call.node
    return not (is_index or isinstance(parent, ast.Compare) or _TAKE_INDICES.fullmatch(callee_name(parent)))


def _source(call: Call, traits: int) -> str:
    return "ops.stop_gradient({input})" if traits & WHOLE and _may_leak_gradient(call) else "{input}"


def _cast_to(call: Call, dtype: str) -> str:
    _, name, _, traits = DTYPES[dtype]
    source = _source(call, traits)
    if name in ("char", "cfloat", "cdouble"):
        return f"{source}.to({native_dtype(dtype)})"
    return SAME if source == "{input}" and call.rule.name == name and is_written_as(call) else f"{source}.{name}()"


def _cast_result(call: Call, traits: int) -> Value:
    """A cast gives its input back if the dtype is right already."""
    given = call["input"].value.traits
    casts = {callee_name(call["input"].node), call.rule.name} & _METHODS
    converts = given & DTYPE not in (0, traits) or len(casts) == 2
    return (tensor_with(traits) if converts else VIEW.adding(traits)).adding(given & (Trait.EMPTY | Trait.SCALAR))


def _cast_rule(dtype: str) -> Rule:
    _, name, _, traits = DTYPES[dtype]
    samples = {
        "bfloat16": ["x(2, 3).detach(); ; .float()"],
        "cfloat": ["x(3).detach()"],
        "cdouble": ["x(3).detach()"],
    }.get(name, ["ints(5, 2, 3)", "(pos(2, 3) * 5); ; * x(2, 3)"])
    return method(
        name,
        "memory_format=None",
        lambda call: _cast_to(call, dtype),
        *samples,
        returns=lambda call: _cast_result(call, traits),
        trap=_GRADIENT_TRAP if traits & WHOLE else "",
    )


def _is_device(argument: Argument) -> bool:
    return is_device(argument.value)


def _targets(call: Call) -> dict[str, Argument]:
    """The arguments of `to` that may give a dtype, by parameter."""
    found = {name: call[name] for name in ("target", "second", "other") if not _is_device(call[name])}
    return {"dtype": call["dtype"]} if call["dtype"].given else found


def _to(call: Call) -> str:
    targets = _targets(call)
    if call["copy"].constant is not False or len(targets) > 1:
        return RUNTIME
    call.consume("target", "second", "other")
    if not targets:
        return NO_EFFECT if call.is_statement else "{input}"
    ((name, target),) = targets.items()
    if (target.value.api or "").startswith("builtins.") or not (
        name == "dtype" or is_dtype(target) or target.value.acts_as_tensor
    ):
        return RUNTIME
    source = _source(call, dtype_traits(target))
    is_alone = isinstance(call.node, ast.Call) and len(call.node.args) + len(call.node.keywords) == 1
    return SAME if is_alone and source == "{input}" and name != "other" else f"{source}.to({{{name}}})"


def _to_result(call: Call) -> Value:
    targets = list(_targets(call).values())
    if targets and (is_dtype(targets[-1]) or targets[-1].may_be(Kind.TENSOR | Kind.NAME)):
        return _cast_result(call, dtype_traits(targets[-1]))
    return VIEW.adding(call["input"].value.traits & (WHOLE | Trait.CONTAGIOUS | Trait.SCALAR | Trait.PARAMETER))


def _type(call: Call) -> str:
    dtype = call["dtype"]
    name = dtype.constant if dtype.is_constant else dtype.value.api if dtype.is_a(Kind.NAME) else None
    if isinstance(name, str) and (known := _BY_CLASS.get(name.rpartition(".")[2])):
        call.consume("dtype")
        return _cast_to(call, known)
    if not is_dtype(dtype):
        return RUNTIME
    source = _source(call, dtype_traits(dtype))
    return SAME if source == "{input}" and is_written_as(call, "dtype") else f"{source}.type({{dtype}})"


def _type_as(call: Call) -> str:
    source = _source(call, dtype_traits(call["other"]))
    return SAME if source == "{input}" and is_written_as(call) else f"{source}.type_as({{other}})"


RULES = [
    *map(_cast_rule, DTYPES),
    method(
        "to",
        "target=None, second=None, non_blocking=False, copy=False, *, device=None, dtype=None, other=None",
        _to,
        "x(2, 3); 'cpu'",
        "x(2, 3); torch.float64",
        "x(2, 3); 'cpu', torch.float16, non_blocking=True",
        "x(2, 3); device='cpu', dtype=torch.float64",
        "(x(2, 3) * 4); torch.long; * x(3)",
        "ints(5, 3); x(2)",
        "ints(5, 3); float",
        "x(3); opaque(torch.float64)",
        "x(3); opaque('cpu'), copy=True",
        runtime="tensor_to",
        returns=_to_result,
    ),
    method(
        "type",
        "dtype=None, non_blocking=False",
        _type,
        "ints(5, 3); torch.FloatTensor",
        "(x(3) * 4); torch.LongTensor; * x(3)",
        "x(3); 'torch.DoubleTensor'",
        "x(3); dtype=torch.float64",
        "ints(5, 3); x(2).type()",
        "x(3); opaque(torch.ByteTensor); .dtype == torch.uint8",
        "ints(5, 3)",
        runtime="tensor_type",
        returns=lambda call: _cast_result(call, dtype_traits(call["dtype"])) if call["dtype"].given else STR,
        trap="`type()` gives MindSpore's name of the dtype, and `type(...)` takes no tensor class.",
    ),
    method(
        "type_as",
        "other",
        _type_as,
        "ints(5, 3); x(2)",
        "(x(3) * 4); other=ints(5, 2); * x(3)",
        returns=lambda call: _cast_result(call, dtype_traits(call["other"])),
    ),
]
