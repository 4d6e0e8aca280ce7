"""Writes in place that MindSpore has no method for."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn, ops

from .hardware import _on_cpu
from .internals import _has_history
from .memory import _store, snapshot
from .mends.writes import _write, mend_writes
from .subscripts import indexed

mend_writes()


def assign(tensor: Any, value: Any, record: bool = False) -> Any:
    """`tensor.copy_(value)`. With `record`, gradients flow to `value` where PyTorch lets them."""
    if not isinstance(tensor, ms.Tensor):
        return tensor.copy_(value)
    return _write(tensor, value) if record else _store(tensor, value)


def _before_a_write(tensor: ms.Tensor) -> ms.Tensor:
    """What to compute the new value from. Only on CPU is a tensor that was saved for a gradient moved aside."""
    return tensor if _on_cpu() or not _has_history(tensor) else snapshot(tensor)


def overwrite(tensor: ms.Tensor, compute: Callable[[ms.Tensor], ms.Tensor], inplace: bool = True) -> ms.Tensor:
    """An in-place operation: the tensor becomes `compute` of what it was."""
    if not inplace:
        return compute(tensor)
    return _write(tensor, compute(_before_a_write(tensor))) if tensor.size else tensor


def reshape_in_place(tensor: ms.Tensor, compute: Callable[[ms.Tensor], ms.Tensor]) -> ms.Tensor:
    """`unsqueeze_`, `resize_` and the like."""
    tensor.assign_value(compute(ms.Tensor(tensor)))
    return tensor


_AUGMENTED = {
    "+=": operator.iadd, "-=": operator.isub, "*=": operator.imul, "/=": operator.itruediv, "//=": operator.ifloordiv,
    "%=": operator.imod, "**=": operator.ipow, "@=": operator.imatmul, "&=": operator.iand, "|=": operator.ior,
    "^=": operator.ixor, "<<=": operator.ilshift, ">>=": operator.irshift,
}  # fmt: skip


def update(target: Any, symbol: str, value: Any) -> Any:
    """`target += value` and the like, for a target that cannot be assigned to."""
    return _AUGMENTED[symbol](target, value)


def view_of(base: Any, take: Callable[[Any], Any]) -> Any:
    """`take(base)`. Only edited ports of earlier releases call this."""
    return take(base)


def write_out(out: Any, value: Any) -> Any:
    """The `out=` argument, which takes the result's shape if it has another."""
    if out is None:
        return value
    if isinstance(out, tuple):
        parts = [write_out(*pair) for pair in zip(out, value, strict=True)]
        return getattr(value, "_make", tuple)(parts)
    if out.shape == value.shape:
        return assign(out, value)
    return reshape_in_place(out, lambda _: snapshot(value).to(out.dtype))


class writable(indexed):
    """`writable(x)[index] = value` is `x[index] = value`. Only edited ports of earlier releases use this."""

    def __setitem__(self, index: Any, value: Any) -> None:
        self.value[index] = value


fitted = writable


def in_place(layer: Any, inplace: bool = True) -> Any:
    """A layer with `inplace=True`, or a function that makes one, whose input may be used again afterwards."""
    if not isinstance(layer, nn.Cell):
        return lambda *args, **kwargs: in_place(layer(*args, **kwargs), inplace)
    is_the_projects = not type(layer).__module__.startswith(("mindspore.", __package__ or "ms_support"))
    is_a_block = isinstance(layer, nn.SequentialCell)  # its activations write only to what it has made
    if inplace and getattr(layer, "inplace", True) and not (is_the_projects or is_a_block):
        layer.register_forward_pre_hook(_work_on_a_copy)
        layer.register_forward_hook(_write_back)
    return layer


def _work_on_a_copy(layer: nn.Cell, inputs: tuple) -> tuple:
    vars(layer)["_written"] = inputs[0]
    return (_before_a_write(inputs[0]),)


def _write_back(layer: nn.Cell, inputs: tuple, output: ms.Tensor) -> ms.Tensor:
    original = vars(layer).pop("_written")
    return original if output is inputs[0] else _write(original, output)


def resized(tensor: ms.Tensor, *shape: Any) -> ms.Tensor:
    """The value after `resize_`: the first elements stay, and new ones are zero."""
    shape = tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], (tuple, list)) else shape
    shape = tuple(map(int, shape))
    count = int(np.prod(shape))
    if count > tensor.size:
        zeros = ops.zeros(count - tensor.size, tensor.dtype)
        return (ops.cat([tensor.reshape(-1), zeros]) if tensor.size else zeros).reshape(shape)
    return tensor.reshape(-1)[:count].reshape(shape)
