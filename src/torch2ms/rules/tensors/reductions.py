"""Sums, means and running totals."""

from __future__ import annotations

from collections.abc import Callable

from ...analysis.values import INDICES, Trait, Value
from ..model import RUNTIME, SAME, Call
from .builders import (
    WHOLE,
    both,
    dtype_traits,
    is_written_as,
    like_input,
    method,
    supported,
    tensor_with,
)
from .elementwise import floats

AXES = ("x(2, 3)", "x(2, 3, 4); 1", "x(2, 3, 4); (0, -1), True", "x(2, 3, 4); dim=[1, 2], keepdim=True")
_NUMPY_STYLE = "x(2, 3); axis=-1, keepdims=True"
_NOTHING = "x(4)[torch.zeros(4, dtype=torch.bool)]"
TIES = "(x(2, 3) * 0 + torch.tensor([[1.0, 1, 0], [2, 0, 2]]))"


def reduced(call: Call, traits: int) -> Value:
    """Over all axes the result is one number, even of nothing."""
    dtype = call.arguments.get("dtype")
    traits = dtype_traits(dtype) if dtype and dtype.given else traits
    dim = call.arguments.get("dim")
    return tensor_with(traits | (call["input"].value.traits & Trait.EMPTY if dim and dim.given else Trait.SCALAR))


def _total(call: Call) -> Value:
    traits = call["input"].value.traits
    return reduced(call, traits & (Trait.DOUBLE | Trait.COMPLEX) | Trait.INTEGER * bool(traits & WHOLE))


def statistic(call: Call) -> Value:
    return reduced(call, call["input"].value.traits & Trait.DOUBLE)


def axis_text(call: Call, dim: str = "dim", keepdim: str = "keepdim") -> str:
    """The templates of `dim` and `keepdim` under MindSpore's keywords. A `dim` given by position stays so."""
    is_named = any(keyword.arg in ("dim", "axis") for keyword in getattr(call.node, "keywords", ()))
    return f"{f'{dim}=' * is_named}{{dim?}}, {keepdim}={{keepdim?}}"


def _sum_like(name: str, dim: str, keepdim: str) -> Callable[[Call], str]:
    def form(call: Call) -> str:
        if (call.is_compiled and call["input"].has(Trait.EMPTY)) or (name == "prod" and call["dtype"].given):
            return RUNTIME
        if call.rule.api.startswith("torch.") and (name == "sum" or not call["dtype"].given):
            return f"ops.{name}({{input}}, {axis_text(call, dim, keepdim)}{', dtype={dtype?}' * (name == 'sum')})"
        is_numpy_style = name == "sum" and not call["dtype"].given and not getattr(call.node, "args", ())
        if call.rule.api.startswith("Tensor.") and (
            is_written_as(call, "dim keepdim dtype")
            or is_written_as(call, "axis keepdims" if is_numpy_style else "axis" * (name != "prod"))
        ):
            return SAME
        return f"{{input}}.{name}({axis_text(call)}, dtype={{dtype?}})"

    return form


def _trace(call: Call) -> Value:
    return like_input(call).adding(Trait.SCALAR)


def _truth(name: str) -> Callable[[Call], str]:
    def form(call: Call) -> str:
        if call.rule.api.startswith("torch."):
            return f"ops.{name}({{input}}, {axis_text(call, 'axis', 'keep_dims')})"
        return SAME if is_written_as(call) else f"{{input}}.{name}({{dim?}}, keep_dims={{keepdim?}})"

    return form


RULES = [
    *(
        rule
        for name, keywords, returns, samples in (
            ("sum", ("dim", "keepdim"), _total, ("mask(2, 3)", _NUMPY_STYLE, *AXES)),
            ("mean", ("axis", "keep_dims"), statistic, (*AXES, _NUMPY_STYLE)),
            ("prod", ("axis", "keep_dims"), _total, (f"{TIES}; dim=1, keepdim=True", "ints(5, 3)", *AXES[:2])),
        )
        for rule in both(
            name,
            "dim=None, keepdim=False, *, dtype=None",
            _sum_like(name, *keywords),
            *samples,
            "ints(5, 2, 3); 1, dtype=torch.float32",
            _NOTHING,
            runtime=f"reduce_{name}",
            returns=returns,
        )
    ),
    *(
        rule
        for name in ("any", "all")
        for rule in both(
            name,
            "dim=None, keepdim=False",
            _truth(name),
            "mask(2, 3)",
            "mask(2, 3, 2); dim=(0, 2), keepdim=True",
            "torch.tensor([[0.0, -1], [0.5, 2], [0, 0]]); 1",
            "ints(2, 2, 3).byte(); dim=-1",
            f"({_NOTHING} > 0)",
            runtime=f"reduce_{name}",
            returns=lambda call: reduced(call, Trait.MASK),
        )
    ),
    *supported(
        "logsumexp",
        "dim, keepdim=False",
        "logsumexp",
        *AXES[1:],
        "torch.tensor([[0, -math.inf], [-math.inf, -math.inf], [math.inf, 1]]); 1",
        "ints(5, 2, 3); 0",
        aliases="special.logsumexp",
        returns=floats,
        trap="A row of -inf gives NaN.",
    ),
    *(
        rule
        for name in ("nansum", "nanmean")
        for rule in supported(
            name,
            "dim=None, keepdim=False, *, dtype=None",
            name,
            "(x(2, 3) + torch.tensor([0, math.nan, 0]))",
            "(x(2, 3) + torch.tensor([0, math.nan, 0])); dim=1, keepdim=True",
            returns=statistic,
        )
    ),
    *supported("count_nonzero", "dim=None", "count_nonzero", TIES, "mask(2, 3); dim=1", returns=INDICES),
    *supported(
        "cumsum",
        "dim, *, dtype=None",
        "cumsum",
        "x(2, 3); 1",
        "x(2, 3); dim=-2, dtype=torch.float64",
        "mask(2, 3); 1",
        "(ints(99, 9) + 99).byte(); 0",
        f"{_NOTHING}; 0",
        returns=_total,
        trap="Booleans and small integers add up in int32 or in their own dtype, and in int64 in PyTorch.",
    ),
    *supported(
        "cumprod",
        "dim, *, dtype=None",
        "cumprod",
        "x(2, 7); 1",
        f"{TIES}; dim=-1, dtype=torch.float64",
        "ints(4, 5); 0",
        returns=_total,
        trap="The gradient is NaN where the input has a zero.",
    ),
    *supported("logcumsumexp", "dim", "logcumsumexp", "x(2, 5); 1", "x(2, 3); dim=-2", returns=floats),
    *supported(
        "diff",
        "n=1, dim=-1, prepend=None, append=None",
        "differences",
        "x(2, 5); 2",
        "mask(5)",
        "x(2, 4)",
        "x(3, 2); dim=0, prepend=x(1, 2), append=x(2, 2)",
        returns=like_input,
    ),
    method("sum_to_size", "*size", "{input}.sum_to_size(ms_support.as_shape({*size}))", "x(2, 3); 1, 3", "x(3); [1]"),
    *both("trace", "", "{input}.diagonal().sum()", "x(3, 4)", "(ints(99, 4, 4) + 99).byte()", returns=_trace),
]
