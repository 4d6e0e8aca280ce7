"""A tensor's memory. On CPU, MindSpore's views share it, but none of its operations can write through one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from .features import _used_by_helpers
from .hardware import _on_cpu
from .internals import _finish_operations, _is_traced, _storage_of, _unrecorded

#: Each is told of a tensor whose memory may be about to change.
_watchers: set[Callable[[ms.Tensor], None]] = set()


class _Window:
    """Shows NumPy the memory of a tensor on CPU, and keeps that memory alive."""

    def __init__(self, tensor: ms.Tensor, typestr: str) -> None:
        self.storage, width = _storage_of(tensor), tensor.itemsize
        self.__array_interface__ = {
            "data": (self.storage.data_ptr() + tensor.storage_offset() * width, False),
            "shape": tensor.shape,
            "strides": tuple(stride * width for stride in tensor.stride()),
            "typestr": typestr,
            "version": 3,
        }


def _memory_of(tensor: ms.Tensor, typestr: str = "") -> np.ndarray:
    """An array over the tensor's own elements. By default they are raw bits, which serves every dtype."""
    if tensor.has_init:
        tensor.init_data()
    _finish_operations()
    return np.asarray(_Window(tensor, typestr or ("<c16" if tensor.itemsize == 16 else f"<u{tensor.itemsize}")))


def _memory_to_write(tensor: ms.Tensor, typestr: str = "") -> np.ndarray:
    memory = _memory_of(tensor, typestr)
    for watcher in _watchers:
        watcher(tensor)
    return memory


def _fitted_to(value: Any, dtype: Any, shape: tuple) -> ms.Tensor:
    """The value as PyTorch would write it to a place of this dtype and shape."""
    if not isinstance(value, ms.Tensor):
        is_number = isinstance(value, (int, float))
        value = ms.Tensor(value, dtype) if is_number else ms.Tensor(np.asarray(value))
    if value.dtype != dtype:
        value = value.to(dtype)
    if value.ndim > len(shape):  # leading axes of length 1 are dropped
        value = value.reshape(value.shape[value.ndim - len(shape) :])
    return value if value.shape == shape or 0 in shape else ops.broadcast_to(value, shape)


def _copy_into(tensor: ms.Tensor, value: ms.Tensor) -> None:
    """Change the tensor's elements, for every name and view of it, to those of a value of its dtype and shape."""
    if tensor.size and _on_cpu() and not _is_traced():
        memory = _memory_to_write(tensor) if _used_by_helpers("_watch_saved_tensors") else _memory_of(tensor)
        memory[...] = _memory_of(value)
    elif tensor.size:
        with _unrecorded():
            tensor.data.copy_(value)


def _store(tensor: ms.Tensor, value: Any) -> ms.Tensor:
    """Write any value that PyTorch could write to the tensor, and leave gradients out of it."""
    if tensor.size:
        with _unrecorded():
            _copy_into(tensor, _fitted_to(value, tensor.dtype, tensor.shape))
    return tensor


def owns_memory(tensor: ms.Tensor) -> bool:
    """It is no view of a part of another tensor."""
    return tensor.is_contiguous() and _storage_of(tensor).nbytes() == tensor.nbytes


def snapshot(tensor: ms.Tensor) -> ms.Tensor:
    """A copy through which gradients flow."""
    if not tensor.size:
        return tensor
    return ops.logical_and(tensor, tensor) if tensor.dtype == ms.bool_ else tensor * 1
