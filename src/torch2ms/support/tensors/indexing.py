"""Reading and writing elements by index or by mask.

None of this uses `ops.scatter`: on CPU it keeps the strides of an earlier call, and then writes to the wrong places.
Nor does it add with `ops.tensor_scatter_elements`, whose threads lose some of the values that go to one place.
"""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..hardware import _on_cpu
from ..memory import snapshot
from ..subscripts import TorchIndexing
from .creation import as_tensor
from .dtypes import cast, is_integral
from .shapes import broadcast_tensors


class strided:
    """`strided(x)[:, ::2]` is `x[:, ::2]`. MindSpore has no gradient for a step along an inner axis."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getitem__(self, index: Any) -> Any:
        result, parts = self.value, list(index) if isinstance(index, tuple) else [index]
        if not isinstance(result, ms.Tensor):
            return result[index]
        taken = [self._axes_taken(part) for part in parts]
        axis = 0
        for place, part in enumerate(parts):
            if isinstance(part, slice) and part.step not in (None, 1):
                result = result.index_select(axis, ms.Tensor(np.arange(*part.indices(result.shape[axis]))))
                parts[place] = slice(None)
            axis += result.ndim - sum(taken) if part is Ellipsis else taken[place]
        return result[tuple(parts)]

    @staticmethod
    def _axes_taken(part: Any) -> int:
        if part is None or part is Ellipsis or isinstance(part, bool):
            return 0
        return part.ndim if getattr(part, "dtype", None) in (ms.bool_, bool) else 1


def select(input: ms.Tensor, dim: int, index: Any) -> ms.Tensor:
    """`Tensor.select` has no working gradient on CPU."""
    return input[(slice(None),) * (dim % input.ndim) + (int(index),)]


def index_select(input: ms.Tensor, dim: int, index: ms.Tensor) -> ms.Tensor:
    """Takes a 0-d index too, and an empty one, for which MindSpore has no gradient."""
    if not input.ndim:
        return ops.deepcopy(input)
    return (input if index.size else ops.stop_gradient(input)).index_select(dim, index.reshape(-1))


def nonzero(input: ms.Tensor, *, as_tuple: bool = False) -> Any:
    if not _on_cpu() and input.ndim and input.size:
        found = ops.nonzero(input)
        return tuple(found[:, axis] for axis in range(input.ndim)) if as_tuple else found
    if not as_tuple:
        return ms.Tensor(np.argwhere(input.asnumpy()))
    return tuple(map(ms.Tensor, np.nonzero(np.atleast_1d(input.asnumpy()))))


def where(condition: ms.Tensor, input: Any = None, other: Any = None) -> Any:
    if input is None:
        return nonzero(condition, as_tuple=True)
    return ops.where(cast(condition, ms.bool_), input, other)


def masked_fill(input: ms.Tensor, mask: ms.Tensor, value: Any) -> ms.Tensor:
    """Takes any number or 0-d tensor as the value, and keeps all digits of a float64."""
    return input.masked_fill(mask, as_tensor(value, input.dtype))


def masked_scatter(input: ms.Tensor, mask: ms.Tensor, source: ms.Tensor) -> ms.Tensor:
    """MindSpore's does not broadcast the input to the mask."""
    input, mask = broadcast_tensors(input, mask)
    return input.masked_scatter(mask, source)


def _source_for(input: ms.Tensor, index: ms.Tensor, src: Any) -> ms.Tensor:
    """One value for each index: a number is repeated, and a larger tensor is cut."""
    src = as_tensor(src, input.dtype)
    if not src.ndim:
        return src.broadcast_to(index.shape)
    return src if src.shape == index.shape else src[tuple(slice(length) for length in index.shape)]


def scatter(
    input: ms.Tensor, dim: int, index: ms.Tensor, src: Any = None, *, value: Any = None, reduce: Any = None
) -> Any:
    if not index.size:
        return ops.deepcopy(input)
    if not input.ndim:
        return scatter(input.reshape(1), 0, index.reshape(1), src, value=value, reduce=reduce).reshape(())
    src = _source_for(input, index, value if src is None else src)
    if reduce == "multiply":
        return scatter_reduce(input, dim, index, src, "prod")
    if reduce is None:
        return ops.tensor_scatter_elements(input, index, src, int(dim))
    coordinates = _coordinates(index, int(dim))
    places = coordinates[0]
    for axis in range(1, index.ndim):
        places = places * input.shape[axis] + coordinates[axis]
    return _add_rows(input.reshape(-1), places, src.reshape(-1)).reshape(input.shape)


def _add_rows(input: ms.Tensor, places: ms.Tensor, rows: ms.Tensor) -> ms.Tensor:
    if input.dtype == ms.bool_:
        return ops.logical_or(input, ops.unsorted_segment_sum(rows.int(), places, input.shape[0]) > 0)
    return input + ops.unsorted_segment_sum(rows, places, input.shape[0])


def _coordinates(index: ms.Tensor, dim: int) -> list[ms.Tensor]:
    """For each axis, where the elements of `index` point: to their value along `dim`, and else to their own place."""
    columns = [
        index.long() if axis == dim % index.ndim else _along(axis, ops.arange(index.shape[axis]), index.shape)
        for axis in range(index.ndim)
    ]
    return [column.reshape(-1) for column in columns]


def gather(input: ms.Tensor, dim: int, index: ms.Tensor, *, sparse_grad: bool = False) -> ms.Tensor:
    """By indexing, since `Tensor.gather` has no second derivative."""
    if not index.size or not index.ndim:
        return input.gather(dim, index)
    return input[tuple(_coordinates(index, int(dim)))].reshape(index.shape)


def scatter_add(input: ms.Tensor, dim: int, index: ms.Tensor, src: ms.Tensor) -> ms.Tensor:
    return scatter(input, dim, index, src, reduce="add")


def _places(input: ms.Tensor) -> ms.Tensor:
    """Where each element lies in the flattened tensor."""
    return ms.Tensor(np.arange(input.size).reshape(input.shape))


def _hits(places: ms.Tensor, length: int) -> ms.Tensor:
    """How often each of `length` places is named."""
    if not places.size:
        return ops.zeros(length, ms.int32)
    return ops.unsorted_segment_sum(ops.ones(places.shape, ms.int32), places, length)


def scatter_reduce(
    input: ms.Tensor, dim: int, index: ms.Tensor, src: ms.Tensor, reduce: str, *, include_self: bool = True
) -> ms.Tensor:
    if not index.size:
        return ops.deepcopy(input)
    if input.dtype == ms.bool_:
        return scatter_reduce(input.int(), dim, index, src.int(), reduce, include_self=include_self).bool()
    places, values = _places(input).gather(dim, index).flatten(), _source_for(input, index, src).flatten()
    if include_self:
        places, values = ops.cat([_places(input).flatten(), places]), ops.cat([input.flatten(), values])
    by_segment = {
        "sum": ops.unsorted_segment_sum,
        "mean": ops.unsorted_segment_sum,
        "prod": ops.unsorted_segment_prod,
        "amax": ops.unsorted_segment_max,
        "amin": ops.unsorted_segment_min,
    }
    result = by_segment[reduce](values, places, input.size)
    if reduce in ("amax", "amin") and not is_integral(input.dtype):  # the kernels pass over NaN
        result = result.masked_fill(ops.unsorted_segment_sum(values.isnan().int(), places, input.size) > 0, np.nan)
    counts = _hits(places, input.size)
    if reduce == "mean":
        divisors = counts.clamp(min=1).to(input.dtype)
        result = result // divisors if is_integral(input.dtype) else result / divisors
    return ops.where(counts > 0, result, input.flatten()).reshape(input.shape)


def _along(dim: int, index: ms.Tensor, shape: tuple) -> ms.Tensor:
    """Indices along `dim`, repeated over the other axes of `shape`."""
    return index.reshape([-1 if axis == dim % len(shape) else 1 for axis in range(len(shape))]).broadcast_to(shape)


def tied_to_nothing(input: ms.Tensor, empty: ms.Tensor) -> ms.Tensor:
    """A copy of `input`, through which what made the `empty` tensor gets gradients of zero."""
    return ops.cat([input.reshape(-1), empty.to(input.dtype).reshape(0)]).reshape(input.shape)


def index_add(input: ms.Tensor, dim: int, index: ms.Tensor, source: ms.Tensor, *, alpha: Any = 1) -> ms.Tensor:
    source = source if alpha == 1 else (source * alpha).to(source.dtype)
    if not source.size:
        return tied_to_nothing(input, source)
    if not input.ndim:
        return (input + source.sum()).to(input.dtype)
    if dim % input.ndim == 0:
        return _add_rows(input, index.reshape(-1), source)
    return snapshot(_add_rows(input.swapaxes(0, dim), index.reshape(-1), source.swapaxes(0, dim)).swapaxes(0, dim))


def index_copy(input: ms.Tensor, dim: int, index: ms.Tensor, source: ms.Tensor) -> ms.Tensor:
    return scatter(input, dim, _along(dim, index, source.shape) if input.ndim else index, source)


def index_fill(input: ms.Tensor, dim: int, index: ms.Tensor, value: Any) -> ms.Tensor:
    length = input.shape[dim] if input.ndim else 1
    places = ms.Tensor(np.arange(length))[index.reshape(-1)] if index.size else index  # it may count from the end
    chosen = _hits(places, length) > 0
    return masked_fill(input, _along(dim, chosen, input.shape), value)


def index_put(input: ms.Tensor, indices: Any, values: ms.Tensor, accumulate: bool = False) -> ms.Tensor:
    places = TorchIndexing(_places(input))[tuple(indices)]
    return put(input, places, values.broadcast_to(places.shape) if places.ndim else values.reshape(-1), accumulate)


def put(input: ms.Tensor, index: ms.Tensor, source: ms.Tensor, accumulate: bool = False) -> ms.Tensor:
    if not index.size:
        return ops.deepcopy(input)
    places = index.flatten() % input.size
    return scatter(input.flatten(), 0, places, source.flatten(), reduce="add" if accumulate else None).reshape(
        input.shape
    )


def slice_scatter(
    input: ms.Tensor, src: ms.Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> ms.Tensor:
    places = np.arange(input.size).reshape(input.shape)[
        (slice(None),) * (dim % input.ndim) + (slice(start, end, step),)
    ]
    return put(input, ms.Tensor(places.flatten()), src)


def diagonal_scatter(input: ms.Tensor, src: ms.Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> ms.Tensor:
    return put(input, ms.Tensor(np.arange(input.size).reshape(input.shape).diagonal(offset, dim1, dim2).flatten()), src)


def take_along_dim(input: ms.Tensor, indices: ms.Tensor, dim: int | None = None) -> ms.Tensor:
    if dim is None:
        return input.flatten().gather(0, indices.flatten())
    shape = [max(lengths) for lengths in zip(input.shape, indices.shape)]
    shape[dim] = -1
    return input.broadcast_to(shape).gather(dim, indices.broadcast_to(shape))


def filled_diagonal(input: ms.Tensor, fill_value: Any, wrap: bool = False) -> ms.Tensor:
    """What `Tensor.fill_diagonal_` leaves."""
    diagonal = np.zeros(input.shape, bool)
    np.fill_diagonal(diagonal, True, wrap)
    return masked_fill(input, ms.Tensor(diagonal), fill_value)


def unravel_index(indices: ms.Tensor, shape: Any) -> tuple:
    sizes = np.ravel(shape).tolist()
    places = np.unravel_index(indices.asnumpy().astype(np.int64) % int(np.prod(sizes)), sizes)
    return tuple(ms.Tensor(np.array(place, np.int64)) for place in places)
