"""Move values between MindSpore tensors and NumPy."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..values import Tensors
from .private import is_differentiating, no_grad


def to_array(tensor: Any) -> np.ndarray:
    """On CPU this shares the tensor's memory."""
    if isinstance(tensor, np.ndarray):
        return tensor
    return np.asarray((tensor.astype(ms.float32) if tensor.dtype == ms.bfloat16 else tensor).asnumpy())


def precision(tensor: Any) -> str:
    return str(tensor.dtype).lower()


def like(tensor: Any, values: np.ndarray) -> Any:
    """A new tensor or array of the same type and dtype."""
    if isinstance(tensor, np.ndarray):
        return values.astype(tensor.dtype)
    made = ms.Tensor(np.array(values, to_array(tensor).dtype, order="C"))
    return made.astype(tensor.dtype) if tensor.dtype == ms.bfloat16 else made


def overwrite(tensor: Any, values: np.ndarray) -> Any:
    """The tensor with other values and the same gradient: itself, unless its memory is out of reach."""
    array = to_array(tensor)
    if array.flags.writeable and np.may_share_memory(array, to_array(tensor)):
        array[...] = values
        return tensor
    if np.array_equal(array, values) or not np.isfinite(values).all():
        return tensor
    if isinstance(tensor, ms.Parameter):
        with no_grad():  # `set_data` would cut it off from its optimizer
            tensor.copy_(like(tensor, values))
        return tensor
    if array.dtype.kind != "f":
        return like(tensor, values)
    return like(tensor, values) + (tensor - ops.stop_gradient(tensor))


def substitute(tensor: Any, values: np.ndarray) -> Any:
    """A result with other values. The backward pass may need the old ones, as that of `amax` does."""
    return overwrite(tensor * 1 if is_differentiating() and tensor.is_floating_point() else tensor, values)


def _read(tensor: Any) -> np.ndarray | None:
    try:
        return None if tensor.has_init else to_array(tensor)
    except (RuntimeError, TypeError, ValueError):  # a dtype that NumPy lacks, or a shape with no values
        return None


TENSORS = Tensors(ms.Tensor, ms.Parameter, _read)
