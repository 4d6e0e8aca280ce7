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

mend_writes()


def copy_into(tensor: Any, value: Any, record: bool = False) -> Any:
    """MindSpore's `copy_` misses views on CPU, so this writes `value` to the tensor's memory.

    With `record`, gradients flow to `value` where PyTorch lets them.
    """
    if not isinstance(tensor, ms.Tensor):
        return tensor.copy_(value)
    return _write(tensor, value) if record else _store(tensor, value)


def _before_a_write(tensor: ms.Tensor) -> ms.Tensor:
    """What to compute the new value from. Only on CPU is a tensor that was saved for a gradient moved aside."""
    return tensor if _on_cpu() or not _has_history(tensor) else snapshot(tensor)


def apply_in_place(
    tensor: ms.Tensor, function: Callable[..., ms.Tensor], /, *args: Any, only_if: bool = True, **kwargs: Any
) -> ms.Tensor:
    """MindSpore has no working in-place form of `function`, so this writes its result back to the tensor.

    The result is `function(tensor, *args, **kwargs)`. If `only_if` is false, it is returned and not written.
    """
    if not only_if:
        return function(tensor, *args, **kwargs)
    return _write(tensor, function(_before_a_write(tensor), *args, **kwargs)) if tensor.size else tensor


def reshape_in_place(tensor: ms.Tensor, function: Callable[..., ms.Tensor], /, *args: Any, **kwargs: Any) -> ms.Tensor:
    """MindSpore has no `unsqueeze_`, `resize_` and the like, so this gives the tensor the result of `function`."""
    tensor.assign_value(function(ms.Tensor(tensor), *args, **kwargs))
    return tensor


_AUGMENTED = {
    "+=": operator.iadd, "-=": operator.isub, "*=": operator.imul, "/=": operator.itruediv, "//=": operator.ifloordiv,
    "%=": operator.imod, "**=": operator.ipow, "@=": operator.imatmul, "&=": operator.iand, "|=": operator.ior,
    "^=": operator.ixor, "<<=": operator.ilshift, ">>=": operator.irshift,
}  # fmt: skip


def augmented_assign(target: Any, symbol: str, value: Any) -> Any:
    """`target += value` would assign to a buffer or to the result of a call, which is not allowed."""
    return _AUGMENTED[symbol](target, value)


def _assign_item(target: Any, index: Any, value: Any) -> None:
    """Importing this corrects MindSpore's writes, which the assignment relies on."""
    target[index] = value


def write_out(out: Any, value: Any) -> Any:
    """The `out=` argument, which takes the result's shape if it has another."""
    if out is None:
        return value
    if isinstance(out, tuple):
        parts = [write_out(*pair) for pair in zip(out, value, strict=True)]
        return getattr(value, "_make", tuple)(parts)
    if out.shape == value.shape:
        return copy_into(out, value)
    return reshape_in_place(out, lambda _: snapshot(value).to(out.dtype))


def make_in_place(layer: Any, inplace: bool = True) -> Any:
    """MindSpore's layers have no `inplace=True`, and this layer's input may be read again after the layer ran.

    `layer` may also be a function that makes a layer.
    """
    if not isinstance(layer, nn.Cell):
        return lambda *args, **kwargs: make_in_place(layer(*args, **kwargs), inplace)
    is_the_projects = not type(layer).__module__.startswith(("mindspore.", __package__ or "ms_support"))
    is_a_block = isinstance(layer, nn.SequentialCell)  # its activations write only to what it has made
    if inplace and getattr(layer, "inplace", True) and not (is_the_projects or is_a_block):
        layer.register_forward_pre_hook(_work_on_a_copy)
        layer.register_forward_hook(_write_back)
    return layer


def build_in_place(build: Callable[..., nn.Cell], /, *args: Any, **kwargs: Any) -> nn.Cell:
    """MindSpore's layers have no `inplace=True`, so this builds the layer and makes it write to its input."""
    return make_in_place(build(*args, **kwargs))


def _work_on_a_copy(layer: nn.Cell, inputs: tuple) -> tuple:
    vars(layer)["_written"] = inputs[0]
    return (_before_a_write(inputs[0]),)


def _write_back(layer: nn.Cell, inputs: tuple, output: ms.Tensor) -> ms.Tensor:
    original = vars(layer).pop("_written")
    return original if output is inputs[0] else _write(original, output)


def resized_copy(tensor: ms.Tensor, *shape: Any) -> ms.Tensor:
    """MindSpore has no `resize_`, so this gives its result: the first elements stay, and new ones are zero."""
    shape = tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], (tuple, list)) else shape
    shape = tuple(map(int, shape))
    count = int(np.prod(shape))
    if count > tensor.size:
        zeros = ops.zeros(count - tensor.size, tensor.dtype)
        return (ops.cat([tensor.reshape(-1), zeros]) if tensor.size else zeros).reshape(shape)
    return tensor.reshape(-1)[:count].reshape(shape)
