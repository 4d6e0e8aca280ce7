"""`x[index]` as MindSpore documents it, and with the NumPy values that PyTorch takes too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np

from ..internals import _has_history, _is_traced
from ..memory import _memory_to_write
from ..subscripts import _for_device, _split_index, _take
from .patching import _on_cpu, _patch
from .saved_tensors import _watch_saved_tensors


def _is_basic(part: Any) -> bool:
    if type(part) is slice:
        return part.step is None and all(end is None or type(end) is int for end in (part.start, part.stop))
    return type(part) is int or part is None or part is Ellipsis


def _holds_numpy(index: Any) -> bool:
    if isinstance(index, slice):
        index = index.start, index.stop, index.step
    if isinstance(index, (tuple, list)):
        return any(map(_holds_numpy, index))
    return not isinstance(index, (int, ms.Tensor, type(None), type(Ellipsis)))


def _get_item(native: Callable, tensor: ms.Tensor, index: Any) -> ms.Tensor:
    if (_is_traced() or not _on_cpu()) and not _holds_numpy(index):
        return native(tensor, index)
    if not _on_cpu():
        return native(tensor, _for_device(index))
    if _has_history(tensor) and not (tensor.is_floating_point() or tensor.is_complex()):
        tensor = tensor.data  # a comparison's result is on the tape, and its slices have no kernel for a gradient
    is_rows = isinstance(index, ms.Tensor) and index.dtype == ms.int64 and index.ndim and index.size
    is_native = tensor.size and (is_rows or all(map(_is_basic, index if type(index) is tuple else (index,))))
    if is_native and (result := native(tensor, index)).size:
        return result
    return _take(native, tensor, *_split_index(index, tensor.ndim))


def mend_indexing() -> None:
    _patch(ms.Tensor, "__getitem__", _get_item, cpu_only=False, spares_mindspore=True)


def _numpy(native: Callable, tensor: ms.Tensor) -> np.ndarray:
    if not tensor.size or tensor.dtype == ms.bfloat16:
        return native(tensor)
    return _memory_to_write(tensor, np.dtype(str(tensor.dtype).lower()).str)


def mend_numpy_views() -> None:
    _watch_saved_tensors()
    _patch(ms.Tensor, "numpy", _numpy, spares_mindspore=True)


def _from_numpy(native: Callable, array: Any) -> ms.Tensor:
    """A strided array becomes a view of all the memory from its first element to its last."""
    if not isinstance(array, np.ndarray) or array.flags.c_contiguous or not array.flags.writeable or _is_traced():
        return native(array)
    if any(stride < 0 or stride % array.itemsize for stride in array.strides):  # PyTorch refuses these
        return native(array)
    steps = tuple(stride // array.itemsize for stride in array.strides)
    span = 1 + sum(step * (length - 1) for step, length in zip(steps, array.shape))
    memory = native(np.lib.stride_tricks.as_strided(array, (span,), (array.itemsize,)))
    return ms.ops.auto_generate.AsStrided()(memory, array.shape, steps, 0)


def mend_strided_arrays() -> None:
    _patch(ms.Tensor, "from_numpy", _from_numpy)
