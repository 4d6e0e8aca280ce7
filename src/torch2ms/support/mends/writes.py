"""Writes in place that reach the tensor's memory, so that every name and view of it sees them, as on Ascend."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..internals import _executor, _has_history, _is_leaf, _is_recording, _is_traced, _Operation
from ..memory import _fitted_to, _memory_of, snapshot
from ..subscripts import _for_device, _shape_at, _split_index, _take
from .augmented import _OPERATORS, _as_operand
from .indexing import _holds_numpy, mend_indexing
from .patching import _on_cpu, _patch
from .saved_tensors import _move_saved_tensors, _watch_saved_tensors
from .sharing import _share_as_pytorch_does
from .view_gradients import _ViewGradients

_native_set_item, _native_copy = ms.Tensor.__base__.__setitem__, ms.Tensor.__base__.copy_


def _write(tensor: ms.Tensor, value: Any, parts: tuple = (), picks: tuple = ()) -> ms.Tensor:
    """Write to the tensor, or to the elements of a split index, with the gradients that PyTorch gives."""
    shape = _shape_at(tensor.shape, parts, picks) if parts else tensor.shape
    value = _fitted_to(value, tensor.dtype, shape)
    if not _on_cpu() or _is_traced():
        return _write_natively(tensor, value, parts, picks) if 0 not in shape else tensor
    is_leaf = isinstance(tensor, ms.Parameter) or (_has_history(tensor) and _is_leaf(tensor))
    is_linked = (_has_history(tensor) or _has_history(value)) and (tensor.is_floating_point() or tensor.is_complex())
    is_recorded = is_linked and not is_leaf and tensor.size and _is_recording()
    if tensor.size:
        _move_saved_tensors(tensor, is_recorded)
    if is_recorded:
        _patch(type(_executor), "grad", _differentiate)
        _RecordedWrite.apply(tensor, value, (parts, picks))
    else:
        _put(tensor, value, parts, picks)
    return tensor


def _write_natively(tensor: ms.Tensor, value: ms.Tensor, parts: tuple, picks: tuple) -> ms.Tensor:
    if picks:
        view = tensor[parts] if any(part != slice(None) for part in parts) else tensor
        _native_set_item(view, tuple(ms.Tensor(pick) if type(pick) is np.ndarray else pick for pick in picks), value)
    elif parts or (_on_cpu() and tensor.parent_tensor_ is not None):
        _native_set_item(tensor, parts or slice(None), value)
    else:
        _native_copy(tensor, value)
    return tensor


def _put(tensor: ms.Tensor, value: ms.Tensor, parts: tuple, picks: tuple) -> None:
    if tensor.size and value.size:
        _memory_of(tensor)[(*parts, ...)][(*picks, ...)] = _memory_of(value)


class _RecordedWrite(_Operation):
    @staticmethod
    def forward(ctx: Any, tensor: ms.Tensor, value: ms.Tensor, index: tuple) -> ms.Tensor:
        _put(tensor, value, *index)
        ctx.index, ctx.shape = index, value.shape
        ctx.mark_dirty(tensor)
        return tensor

    @staticmethod
    def backward(ctx: Any, gradient: ms.Tensor) -> tuple:
        if not ctx.index[0]:
            return ops.zeros(gradient.shape, gradient.dtype), gradient, None
        taken = _take(ms.Tensor.__base__.__getitem__, gradient, *ctx.index)
        taken = snapshot(taken) if taken.size else ops.zeros(ctx.shape, gradient.dtype)
        return _write(snapshot(gradient), 0, *ctx.index), taken, None


def _differentiate(native: Callable, *args: Any) -> Any:
    with _ViewGradients():
        return native(*args)


def _set_item(native: Callable, tensor: ms.Tensor, index: Any, value: Any) -> None:
    if _is_traced() or not (_on_cpu() or _holds_numpy(index)):
        native(tensor, index, _as_operand(value))
    elif not _on_cpu():
        native(tensor, _for_device(index), _as_operand(value))
    else:
        _write(tensor, value, *_split_index(index, tensor.ndim))


#: The new value of each in-place method that MindSpore has. Ports keep these calls as they are.
_METHODS: dict[str, Callable] = {
    "copy_": lambda x, src, non_blocking=False: src,
    "fill_": lambda x, value: value,
    "zero_": lambda x: 0,
    "add_": lambda x, other, *, alpha=1: x + (other if alpha == 1 else other * alpha),
    "sub_": lambda x, other, *, alpha=1: x - (other if alpha == 1 else other * alpha),
    "mul_": lambda x, other: x * other,
    "div_": lambda x, other: x / other,
    "clamp_": lambda x, min=None, max=None: x.clamp(min, max),
    "masked_fill_": lambda x, mask, value: ops.where(mask, _fitted_to(value, x.dtype, ()), x),
}


def mend_writes() -> None:
    mend_indexing()
    _share_as_pytorch_does()
    _watch_saved_tensors()
    _patch(ms.Tensor, "__setitem__", _set_item, cpu_only=False, spares_mindspore=True)
    for name, compute in (_OPERATORS | _METHODS).items():

        def write(native: Any, tensor: ms.Tensor, *args: Any, compute: Callable = compute, **kwargs: Any) -> ms.Tensor:
            value = compute(tensor, *map(_as_operand, args), **kwargs)
            is_nothing = not tensor.size and getattr(value, "shape", None) == tensor.shape
            return value.to(tensor.dtype) if is_nothing else _write(tensor, value)  # the value has the history

        _patch(ms.Tensor, name, write, spares_mindspore=True)
        getattr(ms.Tensor, name).writes = True


_WITH_TWINS = "addmm_ erfinv_ exp_ floor_ floor_divide_ log_ masked_scatter_ remainder_ sigmoid_ sign_ tanh_"
_WITHOUT_TWINS = (
    "bernoulli_ exponential_ fill_diagonal_ index_add_ index_copy_ index_fill_ index_put_ normal_ put_ random_ "
    "scatter_ scatter_add_ uniform_"
)


def mend_writes_by_name() -> None:
    mend_writes()
    for name in f"{_WITH_TWINS} {_WITHOUT_TWINS}".split():

        def write(native: Any, tensor: ms.Tensor, *args: Any, name: str = name, **kwargs: Any) -> ms.Tensor:
            compute = getattr(ms.Tensor, name[:-1]) if name in _WITH_TWINS.split() else native
            return _write(tensor, compute(snapshot(tensor), *args, **kwargs))

        _patch(ms.Tensor, name, write, spares_mindspore=True)
