"""PyTorch's indexing, for the forms that MindSpore refuses or reads differently."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from .hardware import _on_cpu
from .memory import _fitted_to

_ALL = slice(None)


def _parts_of(index: Any) -> tuple:
    """A list that holds slices, lists or tensors is read as a tuple."""
    is_several = isinstance(index, list) and any(isinstance(part, (slice, list, ms.Tensor)) for part in index[:32])
    return tuple(index) if isinstance(index, tuple) or is_several else (index,)


def _for_device(index: Any) -> tuple:
    """The index with tensors and plain numbers for NumPy's values. The tensors in it are not read."""

    def converted(part: Any) -> Any:
        if isinstance(part, slice):
            ends: tuple = part.start, part.stop, part.step
            return slice(*[end.item() if isinstance(end, (np.generic, np.ndarray)) else end for end in ends])
        if part is None or part is Ellipsis or isinstance(part, (int, ms.Tensor)):
            return part
        array = np.asarray(part)
        array = array.astype(np.bool_ if array.dtype in (np.bool_, np.uint8) else np.int64)
        return ms.Tensor(array) if array.ndim else array.item()

    return tuple(map(converted, _parts_of(index)))


def _split_index(index: Any, axes: int) -> tuple[tuple, tuple]:
    """Integers, slices and None, which give a view; then arrays that pick from that view, if there are any.

    Unlike in NumPy, an integer does not count among the arrays.
    """
    pairs: list = []
    for part in _parts_of(index):
        if isinstance(part, slice):
            ends = (None if end is None else int(end) for end in (part.start, part.stop, part.step))
            pairs.append((slice(*ends), _ALL))
        elif part is None or part is Ellipsis or type(part) is int:
            pairs.append((part, _ALL))
        elif (array := np.asarray(part)).dtype not in (np.bool_, np.uint8):
            pairs.append((_ALL, array.astype(np.int64)) if array.ndim else (int(array), _ALL))
        elif array.ndim:
            pairs += [(_ALL, places) for places in array.nonzero()]
        else:
            pairs.append((None, np.zeros(int(bool(array)), np.int64)))
    missing = axes - sum(part is not None and part is not Ellipsis for part, _ in pairs)
    pairs = [each for pair in pairs for each in ([(_ALL, _ALL)] * missing if pair[0] is Ellipsis else [pair])]
    picks = tuple(pick for part, pick in pairs if type(part) is not int)
    return tuple(part for part, _ in pairs), picks if any(pick is not _ALL for pick in picks) else ()


def _shape_at(shape: tuple, parts: tuple, picks: tuple) -> tuple:
    return np.broadcast_to(np.int8(0), shape)[(*parts, ...)][(*picks, ...)].shape


def _take(native: Callable, tensor: ms.Tensor, parts: tuple, picks: tuple) -> ms.Tensor:
    if 0 in (shape := _shape_at(tensor.shape, parts, picks)):  # the gradient is zero, where MindSpore's raises
        nothing = native(tensor.reshape(-1), ops.zeros(tensor.size, ms.bool_)) if tensor.size else tensor
        return nothing.reshape(shape)
    plain, axis = list(parts), 0
    for place, part in enumerate(parts):
        if isinstance(part, slice) and part.step not in (None, 1):  # a step has a gradient only along the first axis
            tensor, plain[place] = native(tensor.swapaxes(0, axis), part).swapaxes(0, axis), _ALL
        axis += part is not None
    if any(part != _ALL for part in plain):
        tensor = native(tensor, tuple(plain))
    return native(tensor, tuple(pick if pick is _ALL else ms.Tensor(pick) for pick in picks)) if picks else tensor


class TorchIndexing:
    """MindSpore refuses or misreads some of PyTorch's indices: NumPy values, ranges, and masks beside integers.

    `TorchIndexing(x)[index]` is PyTorch's `x[index]`.
    """

    def __init__(self, value: Any) -> None:
        self.value = value

    @property
    def shape(self) -> tuple:
        return self.value.shape

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, index: Any) -> Any:
        tensor = self.value
        if not isinstance(tensor, ms.Tensor):
            return tensor[index]
        if not _on_cpu():
            return tensor[_for_device(index)]
        return _take(ms.Tensor.__getitem__, tensor, *_split_index(index, tensor.ndim))


def indexable_by_numpy(value: Any) -> Any:
    """scikit-learn picks rows with NumPy's indices, which MindSpore's tensors and datasets refuse."""
    if isinstance(value, ms.dataset.dataloader.Dataset):
        return [value[index] for index in range(len(value))]
    return TorchIndexing(value) if isinstance(value, ms.Tensor) else value


def positions_of(shape: tuple, index: Any) -> np.ndarray:
    """The places, in a flattened tensor of this shape, of the elements that the index selects."""
    parts, picks = _split_index(index, len(shape))
    return np.arange(int(np.prod(shape))).reshape(shape)[(*parts, ...)][(*picks, ...)]


def with_elements(tensor: ms.Tensor, positions: np.ndarray, value: Any) -> ms.Tensor:
    """A copy of the tensor that has `value` at these places."""
    if not positions.size:
        return tensor
    value = _fitted_to(value, tensor.dtype, positions.shape).reshape(-1)
    return ops.tensor_scatter_update(tensor.reshape(-1), ms.Tensor(positions.reshape(-1, 1)), value).reshape(
        tensor.shape
    )
