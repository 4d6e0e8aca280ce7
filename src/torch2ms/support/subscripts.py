"""PyTorch's indexing, for the forms that MindSpore refuses or reads differently."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from .tensors.indexing import strided, tied_to_nothing


class indexed:
    """`indexed(x)[index]` is PyTorch's `x[index]`: with NumPy values, ranges, masks and integers in any place."""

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
        parts = _plain_parts(index, tensor.ndim)
        if not any(isinstance(part, np.ndarray) for part in parts):
            return strided(tensor)[parts]
        # Integers and slices apply first; unlike in NumPy, an integer does not count among the index arrays.
        tensor = strided(tensor)[tuple(slice(None) if isinstance(part, np.ndarray) else part for part in parts)]
        picks = tuple(part if isinstance(part, np.ndarray) else slice(None) for part in parts if type(part) is not int)
        shape = np.broadcast_to(0, tensor.shape)[picks].shape if any(_is_empty(part) for part in picks) else None
        if shape is not None:  # a mask that selects nothing still gives gradients, of zero
            return tensor.reshape(-1)[ops.zeros(tensor.size, ms.bool_)].reshape(shape)
        result = tensor[tuple(ms.Tensor(part) if isinstance(part, np.ndarray) else part for part in picks)]
        result.parent_tensor_ = None
        return result


def splittable(value: Any) -> Any:
    """For a function of scikit-learn that picks rows with NumPy's indices."""
    if isinstance(value, ms.dataset.dataloader.Dataset):
        return [value[index] for index in range(len(value))]
    return indexed(value) if isinstance(value, ms.Tensor) else value


class fitted:
    """`fitted(x)[index] = value` drops the value's leading axes of length 1, and takes an `x` of no elements."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getitem__(self, index: Any) -> Any:
        return indexed(self.value)[index] if self._is_empty() else self.value[index]

    def _is_empty(self) -> bool:
        return isinstance(self.value, ms.Tensor) and not self.value.size

    def __setitem__(self, index: Any, value: Any) -> None:
        if self._is_empty():
            return
        if isinstance(self.value, ms.Tensor) and isinstance(value, np.generic):
            value = value.item()
        while isinstance(self.value, ms.Tensor) and isinstance(value, ms.Tensor) and value.shape[:1] == (1,):
            value = value.reshape(value.shape[1:])
        self.value[index] = value


def _is_empty(part: Any) -> bool:
    return isinstance(part, np.ndarray) and part.size == 0


def _plain_parts(index: Any, axes: int) -> tuple:
    """The index as integers, slices, None and arrays of integers."""
    is_several = isinstance(index, list) and any(isinstance(part, (slice, list, ms.Tensor)) for part in index[:32])
    parts: list = []
    for part in index if isinstance(index, tuple) or is_several else (index,):
        if isinstance(part, slice):
            parts.append(slice(*(None if end is None else int(end) for end in (part.start, part.stop, part.step))))
        elif part is None or part is Ellipsis or isinstance(part, bool):
            parts.append(None if part is True else part)
        else:
            array = part.asnumpy() if isinstance(part, ms.Tensor) else np.asarray(part)
            if array.ndim and array.dtype in (np.bool_, np.uint8):
                parts += array.nonzero()
            else:
                parts.append(array.astype(np.int64) if array.ndim else int(array))
    missing = axes - sum(part is not None and part is not Ellipsis for part in parts)
    return tuple(each for part in parts for each in ([slice(None)] * missing if part is Ellipsis else [part]))


def positions_of(shape: tuple, index: Any) -> np.ndarray:
    """The places, in a flattened tensor of this shape, of the elements that the index selects."""
    parts = _plain_parts(index, len(shape))
    places = np.arange(int(np.prod(shape))).reshape(shape)
    places = places[tuple(slice(None) if isinstance(part, np.ndarray) else part for part in parts)]
    picks = tuple(part if isinstance(part, np.ndarray) else slice(None) for part in parts if type(part) is not int)
    return np.asarray(places[picks])


def with_elements(tensor: ms.Tensor, positions: np.ndarray, value: Any) -> ms.Tensor:
    """A copy of the tensor that has `value` at these places."""
    if not positions.size:
        is_recorded = isinstance(value, ms.Tensor) and value._requires_grad and not value.size and tensor.size
        return tied_to_nothing(tensor, value) if is_recorded else tensor
    value = value.astype(tensor.dtype) if isinstance(value, ms.Tensor) else ms.Tensor(np.asarray(value), tensor.dtype)
    if value.ndim > positions.ndim:  # PyTorch drops leading axes of length 1
        value = value.reshape(value.shape[value.ndim - positions.ndim :])
    value = value if value.shape == positions.shape else ops.broadcast_to(value, positions.shape)
    places = ms.Tensor(positions.reshape(-1, 1))
    return ops.tensor_scatter_update(tensor.reshape(-1), places, value.reshape(-1)).reshape(tensor.shape)
