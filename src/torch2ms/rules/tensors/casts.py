"""Casts: `to`, `type`, `type_as`, `float` and their kin."""

from __future__ import annotations

import ast

from ...analysis.binding import Argument
from ...analysis.values import STR, VIEW, Kind, Trait, Value, is_device
from ..model import NO_EFFECT, RUNTIME, SAME, Call, Rule
from .builders import (
    DTYPES,
    WHOLE,
    dtype_traits,
    is_dtype,
    is_written_as,
    kept,
    method,
)
from .dtypes import native_dtype

_BY_CLASS = {fields[2]: name for name, fields in DTYPES.items() if fields[2]}


def _cast_to(call: Call, dtype: str) -> str:
    _, name, _, traits = DTYPES[dtype]
    source = "ops.stop_gradient({input})" if call.is_compiled and traits & WHOLE else "{input}"
    if name in ("char", "cfloat", "cdouble"):
        return f"{source}.to({native_dtype(dtype)})"
    return SAME if source == "{input}" and call.rule.name == name and is_written_as(call) else f"{source}.{name}()"


def _cast_result(call: Call, traits: int) -> Value:
    """A cast gives its input back if the dtype is right already."""
    return VIEW.adding(traits | call["input"].value.traits & (Trait.EMPTY | Trait.SCALAR))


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
    if call.is_compiled and dtype_traits(target) & WHOLE:
        return f"ops.stop_gradient({{input}}).to({{{name}}})"
    is_alone = isinstance(call.node, ast.Call) and len(call.node.args) + len(call.node.keywords) == 1
    return SAME if is_alone and name != "other" else f"{{input}}.to({{{name}}})"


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
    if not is_dtype(dtype) or (call.is_compiled and dtype_traits(dtype) & WHOLE):
        return RUNTIME
    return SAME if is_written_as(call, "dtype") else "{input}.type({dtype})"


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
        kept("{input}.type_as({other})"),
        "ints(5, 3); x(2)",
        "(x(3) * 4); other=ints(5, 2); * x(3)",
        returns=lambda call: _cast_result(call, dtype_traits(call["other"])),
    ),
]
