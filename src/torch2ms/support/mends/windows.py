"""The operators of layers, for input that they refuse or get wrong."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..errors import unsupported
from ..internals import _has_history
from ..memory import _copy_into
from ..tensors.reductions import _with_history
from .kernels import _holds_floats, _patch_all


def _max_pool(native: Callable, input: ms.Tensor, *given: Any) -> Any:
    if not input.dtype.is_floating_point:  # the kernel would start from 0
        found = native(input.to(ms.float64), *given)
        return (found[0].to(input.dtype), found[1]) if isinstance(found, tuple) else found.to(input.dtype)
    result = native(input, *given)
    if _holds_floats(input) and not (values := input.asnumpy()).min() > -np.inf:
        marks = native(ms.Tensor(np.isnan(values) * 2 + (values > -np.inf), input.dtype), *given)
        (pooled, *places), (mark, *marked) = (each if isinstance(each, tuple) else (each,) for each in (result, marks))
        is_odd = mark.asnumpy() != 1
        pooled.asnumpy()[is_odd] = np.where(mark.asnumpy()[is_odd], np.nan, -np.inf)
        for indices, found in zip(places, marked):
            indices.asnumpy()[is_odd] = found.asnumpy()[is_odd]
    return result


def mend_max_pooling() -> None:
    _patch_all("MaxPool MaxPool3D MaxPool3DWithArgmax AdaptiveMaxPool2D AdaptiveMaxPool3D", _max_pool)


def _max_of_one(native: Callable, input: ms.Tensor) -> ms.Tensor:
    return native(input.unsqueeze(0)).squeeze(0) if input.ndim == 3 else native(input)


def _mean_of_one(native: Callable, input: ms.Tensor) -> ms.Tensor:
    """`ops.avg_pool2d` has put an axis of length 1 at position 2, and takes it out afterwards."""
    if not input.dtype.is_floating_point:
        unsupported("TM103", "MindSpore has no average pooling of integers")
    return native(input.swapaxes(1, 2).unsqueeze(0)).squeeze(0).swapaxes(1, 2) if input.ndim == 4 else native(input)


def mend_unbatched_pooling() -> None:
    _patch_all("MaxPool", _max_of_one, cpu_only=False)
    _patch_all("AvgPool3D", _mean_of_one, cpu_only=False)


def _no_rows(native: Callable, input: ms.Tensor, *given: Any) -> Any:
    """One row shows the shapes. Only constant padding can make elements out of none."""
    if input.size:
        return native(input, *given)

    def emptied(like: ms.Tensor) -> ms.Tensor:
        shape = tuple(length - (not had) for length, had in zip(like.shape, input.shape))
        if all(shape):
            full = ops.full(shape, given[-1], dtype=like.dtype)
            return _with_history(full) if _has_history(input) else full
        return input.to(like.dtype).reshape(shape)

    found = native(ops.ones([length or 1 for length in input.shape], input.dtype), *given)
    return tuple(map(emptied, found)) if isinstance(found, tuple) else emptied(found)


def mend_empty_batches() -> None:
    pools = "MaxPool MaxPool3D AvgPool3D AdaptiveAvgPool2D AdaptiveAvgPool3D AdaptiveMaxPool3D"
    _patch_all(f"{pools} PadV3 MirrorPad LayerNorm PReLU", _no_rows)


def _batch_norm(native: Any, input: ms.Tensor, *state: ms.Tensor) -> tuple:
    if input.size and input.dtype is ms.float32 and state[0].dtype is ms.float32:
        return native(input, *state)
    scale, shift, *statistics = (tensor.to(ms.float32) for tensor in state[:4])
    moved = [ms.Parameter(ops.stop_gradient(tensor) * 1, requires_grad=False) for tensor in statistics]
    output, *rest = native(input.to(ms.float32), scale, shift, *moved, *state[4:])
    for kept, new in zip(state[2:4], moved) if input.size and native.args[0].is_training else ():
        _copy_into(kept, new.to(kept.dtype))
    return (output.to(input.dtype), *rest)


def mend_batch_norm() -> None:
    _patch_all("BatchNorm", _batch_norm)


def _dense(native: Callable, input: ms.Tensor, weight: ms.Tensor, bias: Any = None) -> ms.Tensor:
    is_plain = bias is None or bias.shape == weight.shape[:-1]
    return native(input, weight, bias) if is_plain else native(input, weight, None) + bias


def mend_dense_bias() -> None:
    _patch_all("Dense", _dense, cpu_only=False)


def _in_float32(native: Callable, *args: Any) -> ms.Tensor:
    if args[0].dtype is not ms.float64:
        return native(*args)
    return native(*(each.to(ms.float32) if isinstance(each, ms.Tensor) else each for each in args)).double()


def mend_float64_layers() -> None:
    convolutions = "Conv2D Conv3D Conv2DTranspose Conv2DBackpropInput Conv3DTranspose"
    _patch_all(f"{convolutions} AvgPool3D PReLU HShrink SoftShrink", _in_float32)
