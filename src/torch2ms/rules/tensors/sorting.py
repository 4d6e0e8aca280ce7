"""Sorting, ranks, searching and counting."""

from __future__ import annotations

from ...analysis.values import INDICES, MASK, Value, tuple_of
from ...quirks import order
from ..model import RUNTIME, SAME, Call, Rule
from .builders import both, function, is_written_as, like_input, supported, values_and_indices

_TIES = "(x(2, 4) * 0 + torch.tensor([[1.0, 1, 0, 1], [2, 0, 2, 0]]))"
_NOTHING = "x(4)[torch.zeros(4, dtype=torch.bool)]"
_INT32_TRAP = "The indices are int32, and the result is a plain tuple."


def _sort(call: Call) -> str:
    if call.meets(order.INDICES):
        return RUNTIME
    if call.rule.api.startswith("Tensor.") and is_written_as(call):
        return SAME
    return "ops.sort({input}, axis={dim?}, descending={descending?})"


def _argsort(call: Call) -> str:
    if call["stable"].constant is True:
        return "ops.argsort({input}, axis={dim?}, descending={descending?}).long()"
    return RUNTIME


def _topk(call: Call) -> str:
    if call.meets(order.INDICES) or call["largest"].constant is not True or call["k"].constant == 0:
        return RUNTIME
    if call.rule.api.startswith("Tensor.") and is_written_as(call, "k dim largest") and not call["sorted"].given:
        return SAME
    return "ops.topk({input}, {k}, dim={dim?}, largest={largest?})"


def _unique_result(call: Call) -> Value:
    extras = [INDICES for name in ("return_inverse", "return_counts") if call[name].constant is not False]
    return tuple_of(like_input(call), *extras) if extras else like_input(call)


_SEARCH = "*, out_int32=False, right=False"

RULES = [
    *both(
        "sort",
        "dim=-1, descending=False, stable=False",
        _sort,
        "x(2, 4)",
        "x(2, 3, 4); 1, True; [0]",
        f"{_TIES}; dim=-1, descending=True, stable=True",
        "mask(5); stable=True",
        _NOTHING,
        runtime="sort",
        ignores=("stable",),
        returns=values_and_indices,
        trap=_INT32_TRAP,
    ),
    *both(
        "argsort",
        "dim=-1, descending=False, stable=False",
        _argsort,
        "x(2, 4)",
        f"{_TIES}; dim=1, descending=True, stable=True",
        "mask(5); stable=True",
        runtime="argsort",
        ignores=("stable",),
        returns=INDICES,
        trap="The indices are int32.",
    ),
    *both("msort", "", "ops.sort({input}, 0)[0]", "x(4, 2)", returns=like_input),
    *both(
        "topk",
        "k, dim=-1, largest=True, sorted=True",
        _topk,
        "x(2, 5); 2",
        "x(4, 3); 2, 0, False, True",
        "x(2, 5, 2); k=3, dim=1; .values",
        "torch.tensor([3, 0, 1]).byte(); 2, largest=False",
        "x(3); 0",
        runtime="topk",
        ignores=("sorted",),
        returns=values_and_indices,
        trap=_INT32_TRAP,
    ),
    *supported(
        "kthvalue",
        "k, dim=-1, keepdim=False",
        "kthvalue",
        "x(2, 5); 2",
        "x(4, 3); 3, dim=0, keepdim=True",
        returns=values_and_indices,
    ),
    *supported(
        "median",
        "dim=None, keepdim=False",
        "median",
        "x(2, 3)",
        _TIES,
        "x(2, 4); 1",
        "x(3, 2); dim=0, keepdim=True; .values",
        returns=lambda call: values_and_indices(call) if call["dim"].given else like_input(call),
        trap="Without an axis MindSpore takes the last one.",
    ),
    *supported(
        "mode",
        "dim=-1, keepdim=False",
        "most_common",
        _TIES + "; ; .values.detach()",
        "ints(3, 5, 2); 0, True; [0]",
        returns=values_and_indices,
    ),
    *supported(
        "quantile",
        "q, dim=None, keepdim=False, *, interpolation='linear'",
        "quantile",
        "x(2, 5); 0.3",
        "x(2, 5, 3); torch.tensor([0.1, 1.0]), dim=1, keepdim=True",
        *(f"x(6, 2); 0.35, 0, interpolation='{way}'" for way in ("lower", "higher", "nearest", "midpoint")),
    ),
    *supported(
        "unique",
        "sorted=True, return_inverse=False, return_counts=False, dim=None",
        "unique",
        "ints(4, 3, 3)",
        "ints(4, 3, 3); return_inverse=True, return_counts=True",
        "ints(2, 6, 2); True, False, True, dim=0",
        returns=_unique_result,
        trap="`ops.unique` does not sort, and always gives a pair.",
    ),
    *supported(
        "unique_consecutive",
        "return_inverse=False, return_counts=False, dim=None",
        "unique_consecutive",
        "ints(2, 3, 3)",
        "ints(2, 6, 2); return_inverse=True, return_counts=True, dim=0",
        returns=_unique_result,
    ),
    Rule(
        "torch.searchsorted",
        f"sorted_sequence, input, {_SEARCH}, side=None, sorter=None",
        RUNTIME,
        runtime="searchsorted",
        returns=INDICES,
        samples=(
            "torch.searchsorted(x(2, 5).sort().values, x(2, 3))",
            "torch.searchsorted(torch.arange(5), ints(5, 2, 3), right=True, out_int32=True)",
            "y = x(5)\ntorch.searchsorted(y, 0.1, side='right', sorter=y.argsort())",
        ),
    ),
    function(
        "bucketize",
        f"boundaries, {_SEARCH}",
        "ms_support.searchsorted({boundaries}, {input}, out_int32={out_int32?}, right={right?})",
        "x(2, 3); torch.linspace(-1, 1, 4)",
        "ints(4, 5); boundaries=torch.tensor([1.0, 2]), right=True",
        returns=INDICES,
    ),
    *supported(
        "bincount",
        "weights=None, minlength=0",
        "bincount",
        "ints(4, 9)",
        "ints(4, 5); pos(5).detach(), minlength=6",
        returns=INDICES,
        trap="`ops.bincount` gives float32.",
    ),
    *supported(
        "histc", "bins=100, min=0, max=0", "histc", "x(20).detach(); 5", "ints(9, 20).float(); bins=4, min=1, max=5"
    ),
    Rule(
        "torch.isin",
        "elements, test_elements, *, assume_unique=False, invert=False",
        RUNTIME,
        runtime="isin",
        returns=MASK,
        samples=("torch.isin(ints(5, 2, 3), ints(5, 2))", "torch.isin(ints(3, 4), 1, invert=True)"),
    ),
]
