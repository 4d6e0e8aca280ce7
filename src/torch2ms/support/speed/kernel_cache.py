"""MindSpore builds some operators anew for each shape, or even each value, of their input, and keeps them all."""

from __future__ import annotations

import ctypes
import itertools
import platform
from typing import Any

import mindspore as ms
from mindspore import ops

from ..internals import _executor, _has_history, _is_recording, _is_traced
from ..mends.kernels import _patch_all

#: The shapes for which each operator has a kernel of its own, about 100 kB each. Others share a slower one.
_shapes: dict[str, set] = {}
_MOST_SHAPES = 64
_other_shapes = itertools.count(1)


def _unlike_a_constant(value: Any) -> Any:
    """The backward pass takes a tensor that no operator made for a constant, and prints all of it into a cache key."""
    if type(value) is not ms.Tensor or not value.size:
        return value
    return (value if _has_history(value) else ops.stop_gradient(value)).contiguous()


def _reusing(native: Any, *args: Any, **kwargs: Any) -> Any:
    if _is_traced():
        return native(*args, **kwargs)
    if _is_recording():  # Later operands may be statistics, which the kernel writes to.
        args = (*map(_unlike_a_constant, args[:3]), *args[3:])
    known = _shapes.setdefault(native.args[0].name, set())
    shapes = tuple(getattr(each[0] if type(each) in (list, tuple) and each else each, "shape", ()) for each in args[:2])
    if shapes in known or len(known) < _MOST_SHAPES:
        known.add(shapes)
        return native(*args, **kwargs)
    if next(_other_shapes) % 256 == 0 and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)  # buffers of changing sizes leave holes in the heap
    _executor.set_cell_use_dynamic_shape_process(True)
    try:
        return native(*args, **kwargs)
    finally:
        _executor.set_cell_use_dynamic_shape_process(False)


def reuse_kernels() -> None:
    """Keeps memory from growing with each new batch, and saves up to half of a training step."""
    layers = "BiasAdd Conv2D Conv3D Conv2DTranspose LayerNorm BatchNorm LSTM MaxPool AdaptiveMaxPool2D"
    _patch_all(f"{layers} Flatten Gather TensorScatterElements Stack RealDiv ReduceMean", _reusing)


reuse_kernels()
