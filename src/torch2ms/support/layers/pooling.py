"""Pooling over windows, for one to three axes, with or without a batch axis."""

from __future__ import annotations

import math
from typing import Any

from mindspore import Tensor, nn, ops

from ..widening import _rounded_once
from .base import Layer, each_repeated, per_axis
from .linear import mix_axis


def as_volume(input: Tensor, rank: int) -> Tensor:
    """A batch with three spatial axes, from a batch or a sample with `rank` of them."""
    if input.ndim not in (rank + 1, rank + 2):
        raise ValueError(f"expected an input with {rank + 1} or {rank + 2} axes, but its shape is {input.shape}")
    return input.reshape((1,) * (rank + 2 - input.ndim) + input.shape[:-rank] + (1,) * (3 - rank) + input.shape[-rank:])


def from_volume(output: Tensor, input: Tensor, rank: int) -> Tensor:
    """Give what was computed from `as_volume(input, rank)` the axes of `input`."""
    return output.reshape(input.shape[:-rank] + output.shape[-rank:])


def _three(value: Any, rank: int, fill: int) -> tuple[int, ...]:
    return (fill,) * (3 - rank) + per_axis(value, rank)


def picked(input: Tensor, indices: Tensor, rank: int) -> Tensor:
    """The elements at a max pool's indices. Unlike the pool, this has a second derivative."""
    planes = math.prod(input.shape[:-rank])
    starts = (ops.arange(planes) * (input.size // planes)).reshape(input.shape[:-rank] + (1,) * rank)
    return ops.gather(input.reshape(-1), indices + starts, 0)


def _max_pool(input: Tensor, rank: int, window: tuple, ceil: bool, with_indices: bool, fused: bool) -> Any:
    kernel, stride, padding, dilation = window
    kernel, stride = _three(kernel, rank, 1), _three(stride or kernel, rank, 1)
    native = ops.MaxPool3DWithArgmax(kernel, stride, _three(padding, rank, 0), _three(dilation, rank, 1), bool(ceil))
    output, indices = native(as_volume(input, rank))
    output = from_volume(output, input, rank) if fused else picked(input, from_volume(indices, input, rank), rank)
    return (output, from_volume(indices, input, rank)) if with_indices else output


def _avg_pool(
    input: Tensor, rank: int, window: tuple, ceil: bool, count_pad: bool, divisor: int | None, fused: bool
) -> Tensor:
    kernel, stride, padding = (
        _three(window[0], rank, 1),
        _three(window[1] or window[0], rank, 1),
        _three(window[2], rank, 0),
    )
    # With a divisor the kernel's gradient is wrong.
    if (fused and not divisor) or not input.size or not ops.is_floating_point(input):
        options = each_repeated(padding, 2), bool(ceil), bool(count_pad)
        return from_volume(ops.avg_pool3d(as_volume(input, rank), kernel, stride, *options), input, rank)
    for i in range(-rank, 0):  # pooling the identity gives the matrix of one axis
        shares = _avg_pool(ops.eye(input.shape[i]), 1, (kernel[i], stride[i], padding[i]), ceil, count_pad, None, True)
        input = mix_axis(input, i, (shares > 0).T if divisor else shares.T)
    return input / divisor if divisor else input


def max_pool1d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    fused: bool = True,
) -> Any:
    return _max_pool(input, 1, (kernel_size, stride, padding, dilation), ceil_mode, return_indices, fused)


def max_pool2d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    fused: bool = True,
) -> Any:
    return _max_pool(input, 2, (kernel_size, stride, padding, dilation), ceil_mode, return_indices, fused)


@_rounded_once("loss")
def max_pool3d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    fused: bool = True,
) -> Any:
    return _max_pool(input, 3, (kernel_size, stride, padding, dilation), ceil_mode, return_indices, fused)


def avg_pool1d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    *,
    fused: bool = True,
) -> Tensor:
    return _avg_pool(input, 1, (kernel_size, stride, padding), ceil_mode, count_include_pad, None, fused)


def avg_pool2d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    fused: bool = True,
) -> Tensor:
    return _avg_pool(input, 2, (kernel_size, stride, padding), ceil_mode, count_include_pad, divisor_override, fused)


@_rounded_once("loss")
def avg_pool3d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    fused: bool = True,
) -> Tensor:
    return _avg_pool(input, 3, (kernel_size, stride, padding), ceil_mode, count_include_pad, divisor_override, fused)


class _MaxPool(Layer):
    _rank: int

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        stride = kernel_size if stride is None else stride
        super().__init__(kernel_size=kernel_size, stride=stride, padding=padding, dilation=dilation)
        self.return_indices, self.ceil_mode = return_indices, ceil_mode

    def construct(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return _max_pool(input, self._rank, window, self.ceil_mode, self.return_indices, self.fused)


class _AvgPool(Layer):
    _rank: int

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size=kernel_size, stride=kernel_size if stride is None else stride, padding=padding)
        self.ceil_mode, self.count_include_pad, self.divisor_override = ceil_mode, count_include_pad, divisor_override

    def construct(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        options = self.ceil_mode, self.count_include_pad, self.divisor_override
        return _avg_pool(input, self._rank, window, *options, self.fused)


class MaxPool1d(_MaxPool, nn.MaxPool1d):
    _rank = 1


class MaxPool2d(_MaxPool, nn.MaxPool2d):
    _rank = 2


class MaxPool3d(_MaxPool, nn.MaxPool3d):
    _rank = 3


class AvgPool1d(_AvgPool, nn.AvgPool1d):
    _rank = 1


class AvgPool2d(_AvgPool, nn.AvgPool2d):
    _rank = 2


class AvgPool3d(_AvgPool, nn.AvgPool3d):
    _rank = 3
