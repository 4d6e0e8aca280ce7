"""MindSpore builds some operators anew for each shape, or even each value, of their input, and keeps them all."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import ops

from ..internals import _for_any_shape, _has_history, _is_recording, _is_traced
from ..mends.kernels import _patch_all


def _as_variable(value: Any) -> Any:
    """The backward pass takes a tensor that no operator made for a constant, and prints all of it into a cache key."""
    if type(value) is not ms.Tensor or not value.size:
        return value
    return (value if _has_history(value) else ops.stop_gradient(value)).contiguous()


def _reusing(native: Callable, *args: Any, **kwargs: Any) -> Any:
    if _is_traced():
        return native(*args, **kwargs)
    if _is_recording():  # Later operands may be statistics, which the kernel writes to.
        args = (*map(_as_variable, args[:3]), *args[3:])
    _for_any_shape(True)
    try:
        return native(*args, **kwargs)
    finally:
        _for_any_shape(False)


def reuse_kernels() -> None:
    """Keeps memory from growing with each new batch, and saves up to half of a training step."""
    layers = "BiasAdd Conv2D Conv3D Conv2DTranspose LayerNorm BatchNorm LSTM MaxPool AdaptiveMaxPool2D"
    _patch_all(f"{layers} Flatten Gather TensorScatterElements Stack RealDiv ReduceMean", _reusing)


reuse_kernels()
