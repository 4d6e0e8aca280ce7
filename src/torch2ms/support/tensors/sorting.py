"""Sorting, ranks and counts. Values and their int64 indices come as a plain pair, as MindSpore's own do."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..hardware import _on_cpu
from ..internals import _is_traced
from .creation import as_tensor
from .dtypes import is_integral, promote
from .ties import _has_ties, _places_of_sort, _places_of_topk, _sort_may_be_unstable


def _rows_of(input: ms.Tensor, dim: int) -> np.ndarray:
    return np.moveaxis((input.float() if input.dtype == ms.bfloat16 else input).asnumpy(), dim, -1)


def _chosen_again(input: ms.Tensor, dim: int, indices: ms.Tensor, is_tied: np.ndarray, places_of: Callable) -> Any:
    """The indices, with new ones for the rows that have equal values. None if no row has."""
    if not is_tied.any():
        return None
    places = _rows_of(indices, dim).copy()
    places[is_tied] = [places_of(row) for row in _rows_of(input, dim)[is_tied]]
    return ms.Tensor(np.ascontiguousarray(np.moveaxis(places, -1, dim)))


def _in_eager_mode_on_cpu(function: Callable) -> Callable:
    """For a function that reads tensors' values. In a graph, in an export and on other devices, a call gives None."""
    in_a_graph: Any = ms.constexpr(lambda *args: None, get_instance=False, name=function.__name__, check=False)

    class Eager(in_a_graph):
        def __call__(self, *args: Any) -> Any:
            return function(*args) if _on_cpu() and not _is_traced() else None

    return Eager()


@_in_eager_mode_on_cpu
def _sort_ties(input: Any, values: Any, indices: Any, dim: int, descending: bool) -> Any:
    if input.size <= 1:
        return None
    if not _sort_may_be_unstable(input.shape, dim, is_integral(input.dtype) and input.dtype != ms.bool_, descending):
        return None
    is_tied = _has_ties(_rows_of(values, dim))
    return _chosen_again(input, dim, indices, is_tied, lambda row: _places_of_sort(row, descending))


@_in_eager_mode_on_cpu
def _topk_ties(input: Any, values: Any, indices: Any, dim: int, largest: bool, is_sorted: bool) -> Any:
    if input.size <= 1 or not values.size:
        return None
    rows, chosen = _rows_of(input, dim), _rows_of(values, dim)
    k, last = chosen.shape[-1], chosen[..., -1:]
    has_rival = ((rows == last) | ((rows != rows) & (last != last))).sum(-1) > 1  # noqa: PLR0124
    is_tied = _has_ties(chosen) | has_rival | (not is_sorted)
    return _chosen_again(input, dim, indices, is_tied, lambda row: _places_of_topk(row, k, largest, is_sorted))


def sort(input: ms.Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> tuple:
    """In eager mode on the CPU, equal values come in PyTorch's order."""
    dim, descending = int(dim), bool(descending)
    values, indices = _stable_sort(input, dim, descending)
    others = None if stable else _sort_ties(input, values, indices, dim, descending)
    return (values, indices) if others is None else (input.gather(dim, others), others)


def argsort(input: ms.Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> ms.Tensor:
    return sort(ops.stop_gradient(input), dim, descending, stable)[1]


def _stable_sort(input: ms.Tensor, dim: int = -1, descending: bool = False) -> tuple:
    if input.size <= 1:
        return ops.deepcopy(input), ops.full(input.shape, 0, dtype=ms.int64)
    values, indices = ops.sort(input.int() if input.dtype == ms.bool_ else input, int(dim), bool(descending))
    return values.to(input.dtype), ops.stop_gradient(indices).long()


def topk(input: ms.Tensor, k: Any, dim: Any = -1, largest: bool = True, sorted: bool = True) -> tuple:
    """In eager mode on the CPU, equal values are chosen and ordered as in PyTorch."""
    k, dim = int(k), -1 if dim is None else int(dim)
    values, indices = _any_topk(input, k, dim, largest)
    others = _topk_ties(input, values, indices, dim, largest, sorted)
    return (values, indices) if others is None else (input.gather(dim, others), others)


def _any_topk(input: ms.Tensor, k: int, dim: int, largest: bool) -> tuple:
    if not input.ndim:
        return _stable_sort(input)
    if k == 0 or not input.size:
        shape = list(input.shape)
        shape[dim] = k
        return input.new_zeros(shape), ops.zeros(shape, ms.int64)
    if largest:
        values, indices = ops.topk(input, k, dim)
        return values, ops.stop_gradient(indices).long()
    # For the smallest values MindSpore negates the input, which unsigned integers cannot take, and NaN would win.
    keys = -1 - input.long() if is_integral(input.dtype) else -input.masked_fill(input.isnan(), math.inf)
    indices = _any_topk(ops.stop_gradient(keys), k, dim, True)[1]
    return input.gather(dim, indices), indices


def kthvalue(input: ms.Tensor, k: Any, dim: int = -1, keepdim: bool = False) -> tuple:
    if not input.ndim:
        return _stable_sort(input)
    return _picked(input, dim, _stable_sort(ops.stop_gradient(input), dim)[1].narrow(dim, int(k) - 1, 1), keepdim)


def _picked(input: ms.Tensor, dim: int, indices: ms.Tensor, keepdim: bool) -> tuple:
    values = input.gather(dim, indices)
    return (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))


def median(input: ms.Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The lower of the two middle values, or NaN if there is one. Without `dim`, of the whole tensor."""
    if dim is None:
        if not input.size:
            return ms.Tensor(math.nan, input.dtype)
        middle = median(input.flatten(), 0)[0]
        return input.masked_select((input == middle) | input.isnan()).max()  # Equal values share the gradient.
    if not input.ndim:
        return _stable_sort(input)
    indices = kthvalue(input, (input.shape[dim] + 1) // 2, dim, True)[1]
    has_nan, first = input.isnan().int().max(dim=int(dim), keepdim=True)
    indices = ops.where(has_nan > 0, ops.stop_gradient(first), indices)
    return _picked(input, dim, indices, keepdim)


def most_common(input: ms.Tensor, dim: int = -1, keepdim: bool = False) -> tuple:
    """`torch.mode`: the smallest of the commonest values, and its last place."""

    def place(row: np.ndarray) -> int:
        _, places, counts = np.unique(row[::-1], return_index=True, return_counts=True, equal_nan=False)
        return len(row) - 1 - places[counts.argmax()]

    if not input.ndim:
        return _stable_sort(input)
    indices = ms.Tensor(np.expand_dims(np.apply_along_axis(place, dim, input.asnumpy()), dim))
    return _picked(input, dim, indices, keepdim)


def quantile(input: ms.Tensor, q: Any, dim: Any = None, keepdim: bool = False, *, interpolation: str = "linear") -> Any:
    ordered = _stable_sort(input.flatten() if dim is None or not input.ndim else input.movedim(dim, 0), 0)[0]
    levels = as_tensor(q, input.dtype)
    ranks = levels.reshape(-1) * (len(ordered) - 1)
    if interpolation in ("lower", "higher", "nearest"):
        ranks = {"lower": ops.floor, "higher": ops.ceil, "nearest": ops.round}[interpolation](ranks)
    below, above = (ordered.index_select(0, ops.stop_gradient(rank).long()) for rank in (ranks.floor(), ranks.ceil()))
    weight = (ranks - ranks.floor()).reshape((-1,) + (1,) * (ordered.ndim - 1))
    result = below + (above - below) * (0.5 if interpolation == "midpoint" else weight)
    result = result.masked_fill(ordered[-1].isnan(), math.nan)
    kept = [1 if dim is None or axis == dim % input.ndim else size for axis, size in enumerate(input.shape)]
    return result.reshape((*levels.shape, *(kept if keepdim else ordered.shape[1:])))


def _unique_result(values: Any, inverse: Any, counts: Any, return_inverse: bool, return_counts: bool) -> Any:
    parts = [values] + [inverse] * bool(return_inverse) + [counts] * bool(return_counts)
    return tuple(map(ms.Tensor, parts)) if len(parts) > 1 else ms.Tensor(values)


def unique(
    input: ms.Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False, dim: Any = None
) -> Any:
    """Sorted, and of any shape. `ops.unique` keeps the order of a vector and always gives a pair."""
    values, inverse, counts = np.unique(
        input.asnumpy(), return_inverse=True, return_counts=True, axis=dim, equal_nan=False
    )
    inverse = inverse.reshape(input.shape if dim is None else -1)
    return _unique_result(values, inverse, counts, return_inverse, return_counts)


def unique_consecutive(
    input: ms.Tensor, return_inverse: bool = False, return_counts: bool = False, dim: Any = None
) -> Any:
    rows = input.asnumpy().ravel() if dim is None else np.moveaxis(input.asnumpy(), dim, 0)
    starts = np.ones(len(rows), bool)
    starts[1:] = (rows[1:] != rows[:-1]).any(axis=tuple(range(1, rows.ndim)))
    runs = starts.cumsum() - 1
    inverse = runs.reshape(input.shape if dim is None else -1)
    return _unique_result(
        np.moveaxis(rows[starts], 0, dim or 0), inverse, np.bincount(runs), return_inverse, return_counts
    )


def searchsorted(
    sorted_sequence: ms.Tensor,
    input: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: ms.Tensor | None = None,
) -> ms.Tensor:
    values = as_tensor(input)
    sequence = sorted_sequence if sorter is None else sorted_sequence.gather(-1, sorter)
    sequence, needles = promote([sequence, values.reshape(-1) if sequence.ndim == 1 else values])
    if not (sequence.size and needles.size):
        return ops.full(values.shape, 0, dtype=ms.int32 if out_int32 else ms.int64)
    right = bool(right) or side == "right"
    if not _on_cpu():
        return ops.searchsorted(sequence, needles, out_int32=bool(out_int32), right=right).reshape(values.shape)
    # The CPU's kernel raises after an earlier call with another index dtype.
    rows = zip(*(tensor.asnumpy().reshape(-1, tensor.shape[-1]) for tensor in (sequence, needles)))
    places = [np.searchsorted(row, wanted, "right" if right else "left") for row, wanted in rows]
    return ms.Tensor(np.array(places, np.int32 if out_int32 else np.int64).reshape(values.shape))


def bincount(input: ms.Tensor, weights: ms.Tensor | None = None, minlength: int = 0) -> ms.Tensor:
    if weights is None:
        return ms.Tensor(np.bincount(input.asnumpy(), minlength=int(minlength)))
    totals = np.bincount(input.asnumpy(), weights.asnumpy(), int(minlength))
    return ms.Tensor(totals, ms.float32 if weights.dtype == ms.float32 else ms.float64)


def histc(input: ms.Tensor, bins: int = 100, min: float = 0, max: float = 0) -> ms.Tensor:
    values = input.asnumpy().ravel()
    low, high = (values.min(), values.max()) if min == max and values.size else (min, max)
    low, high = (low - 1, high + 1) if low == high else (low, high)
    values = values[(values >= low) & (values <= high)]
    places = ((values - low) * bins / (high - low)).astype(np.int64).clip(max=bins - 1)
    return ms.Tensor(np.bincount(places, minlength=bins), input.dtype)


def isin(elements: Any, test_elements: Any, *, assume_unique: bool = False, invert: bool = False) -> ms.Tensor:
    return ms.Tensor(np.isin(np.asarray(elements), np.asarray(test_elements), invert=invert))
