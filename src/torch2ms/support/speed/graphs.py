"""Faster equals of some operators, which graph mode reads in their place while it compiles for a CPU."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import mindspore as ms
from mindspore import nn, ops

from ..hardware import _on_cpu

_usual_gelu, _usual_pool, _usual_construct = ops.gelu, ops.MaxPool, nn.MaxPool2d.construct


def _gelu(input: ms.Tensor, approximate: str = "none") -> ms.Tensor:
    if input.dtype == ms.float32 and approximate == "none":
        return input * 0.5 * (ops.erf(input * 0.7071067811865476) + 1.0)
    if input.dtype == ms.float32 and approximate == "tanh":
        return input * ops.sigmoid(input * (input * input * 0.07135481627260025 + 1.5957691216057308))
    return _usual_gelu(input, approximate)


def _tiles(input: ms.Tensor, size: Any, stride: Any) -> bool:
    """The windows lie side by side and cover the image, as those of an adaptive pool do."""
    if not (isinstance(size, int) and isinstance(stride, int) and input.ndim == 4 and input.dtype == ms.float32):
        return False
    return size == stride and input.size > 0 and input.shape[2] % size == 0 and input.shape[3] % size == 0


def _adaptive(input: ms.Tensor, size: int) -> ms.Tensor:
    return ops.adaptive_max_pool2d(input, (input.shape[2] // size, input.shape[3] // size))


def _max_pool(kernel_size: Any = 1, strides: Any = 1, pad_mode: str = "valid", data_format: str = "NCHW") -> Callable:
    def pool(input: ms.Tensor) -> ms.Tensor:
        if data_format == "NCHW" and _tiles(input, kernel_size, strides):
            return _adaptive(input, kernel_size)
        return _usual_pool(kernel_size, strides, pad_mode, data_format)(input)

    return pool


def _max_pool_layer(self: Any, x: ms.Tensor) -> Any:
    if not self.use_pad and self.format == "NCHW" and _tiles(x, self.kernel_size, self.stride):
        return _adaptive(x, self.kernel_size)
    return _usual_construct(self, x)


@contextlib.contextmanager
def _faster_operators() -> Iterator[None]:
    if not _on_cpu():
        yield
        return
    layer = mock.patch.object(nn.MaxPool2d, "construct", _max_pool_layer)
    with mock.patch.multiple(ops, gelu=_gelu, MaxPool=_max_pool), layer:
        yield
