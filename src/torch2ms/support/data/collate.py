"""Samples into batches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..internals import _collating, _has_history


def is_recorded(tensor: ms.Tensor) -> bool:
    """A gradient may flow through the tensor, so it must not take a short cut through NumPy."""
    return isinstance(tensor, ms.Tensor) and _has_history(tensor)


def _stack_tensors(batch: list[ms.Tensor], **_: Any) -> ms.Tensor:
    shapes = {tensor.shape for tensor in batch}
    if len(shapes) > 1:
        raise RuntimeError(f"stack expects each tensor to be equal size, but got {sorted(shapes)}")
    if batch[0].dtype == ms.bfloat16 or any(map(is_recorded, batch)):
        return ops.stack(batch)
    arrays = [tensor.asnumpy() for tensor in batch]
    floats = {array.dtype for array in arrays if array.dtype.kind in "fc"}  # integers never widen a float
    return ms.from_numpy(np.stack(arrays, dtype=np.result_type(*floats) if floats else None))


def _stack_arrays(batch: list[Any], **_: Any) -> ms.Tensor:
    if batch[0].dtype.kind in "SUO":
        raise TypeError(
            f"default_collate: batch must contain tensors, arrays, numbers, dicts or lists; found {batch[0].dtype}"
        )
    if len({np.shape(array) for array in batch}) > 1:
        raise RuntimeError(f"stack expects each tensor to be equal size, but got {sorted(set(map(np.shape, batch)))}")
    return ms.from_numpy(np.ascontiguousarray(np.stack(batch)))


_COLLATORS = {
    **_collating.default_collate_fn_map,
    ms.Tensor: _stack_tensors,
    np.ndarray: _stack_arrays,
    (np.bool_, np.number, np.object_): _stack_arrays,
}


def default_collate(batch: Any) -> Any:
    """MindSpore's `default_collate`, but NumPy scalars keep their dtype and tensors their gradient."""
    return _collating.collate(batch, collate_fn_map=_COLLATORS)


class ForWorkers:
    """Collates in a worker. A tensor of no elements would reach the main process with another shape."""

    def __init__(self, collate_fn: Callable[[Any], Any]) -> None:
        self.collate_fn = collate_fn

    def __call__(self, samples: Any) -> Any:
        return _packed(self.collate_fn(samples))


class _EmptyTensor:
    """Unpickles as the tensor."""

    def __init__(self, tensor: ms.Tensor) -> None:
        self.array = tensor.asnumpy()

    def __reduce__(self) -> tuple:
        return ms.Tensor, (self.array,)


def _packed(batch: Any) -> Any:
    if type(batch) in (tuple, list):
        return type(batch)(map(_packed, batch))
    if type(batch) is dict:
        return {key: _packed(member) for key, member in batch.items()}
    return _EmptyTensor(batch) if isinstance(batch, ms.Tensor) and not batch.size else batch
