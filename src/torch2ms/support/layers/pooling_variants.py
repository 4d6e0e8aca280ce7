"""Adaptive pooling, power-average pooling and unpooling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from mindspore import Tensor, nn, ops

from ..widening import _rounded_once
from .base import Layer, per_axis
from .linear import mix_axis
from .pooling import _avg_pool, as_volume, from_volume, picked


def _wanted(input: Tensor, rank: int, size: Any) -> tuple[int, ...]:
    """The output's size on three axes. None keeps an axis as it is."""
    if isinstance(size, (tuple, list)) and len(size) == rank:
        size = [had if want is None else want for had, want in zip(input.shape[-rank:], size)]
    return (1,) * (3 - rank) + per_axis(size, rank)


def _adaptive_avg_pool(input: Tensor, rank: int, size: Any, fused: bool) -> Tensor:
    volume, size = as_volume(input, rank), _wanted(input, rank, size)
    if not fused:
        for i in range(-rank, 0):
            input = mix_axis(input, i, _adaptive_avg_pool(ops.eye(input.shape[i]), 1, size[i], True).T)
        return input
    if rank == 3:
        return from_volume(ops.adaptive_avg_pool3d(volume, size), input, rank)
    return from_volume(ops.adaptive_avg_pool2d(volume.squeeze(2), size[1:]), input, rank)


def _adaptive_max_pool(input: Tensor, rank: int, size: Any, with_indices: bool, fused: bool) -> Any:
    volume, size = as_volume(input, rank), _wanted(input, rank, size)
    if rank == 3:
        output, indices = ops.adaptive_max_pool3d(volume, size, True)
    else:
        output, indices = ops.adaptive_max_pool2d(volume.squeeze(2), size[1:], True)
    indices = from_volume(indices.long(), input, rank)
    output = from_volume(output, input, rank) if fused else picked(input, indices, rank)
    return (output, indices) if with_indices else output


def _lp_pool(input: Tensor, rank: int, power: float, kernel: Any, stride: Any, ceil: bool) -> Tensor:
    ones = (1,) * (3 - rank)
    kernel, stride = ones + per_axis(kernel, rank), ones + per_axis(stride or kernel, rank)
    total = _avg_pool(as_volume(input, rank) ** power, 3, (kernel, stride, 0), ceil, True, None, True)
    total = total * math.prod(kernel)
    is_zero = total == 0
    return from_volume((total.masked_fill(is_zero, 1.0) ** (1 / power)).masked_fill(is_zero, 0.0), input, rank)


@_rounded_once("loss")
def _max_unpool(
    input: Tensor, rank: int, indices: Tensor, kernel: Any, stride: Any, padding: Any, size: Sequence[int] | None
) -> Tensor:
    if size is None:
        axes = zip(
            input.shape[-rank:], per_axis(kernel, rank), per_axis(stride or kernel, rank), per_axis(padding, rank)
        )
        size = [(length - 1) * step + width - 2 * margin for length, width, step, margin in axes]
    size = per_axis(size[-rank:], rank)
    values = input.reshape(math.prod(input.shape[:-rank]), -1)
    blank = ops.zeros((values.shape[0], math.prod(size)), input.dtype)
    filled = ops.tensor_scatter_elements(blank, indices.reshape(values.shape), values, 1)
    return filled.reshape(input.shape[:-rank] + size)


def adaptive_avg_pool1d(input: Tensor, output_size: Any, *, fused: bool = True) -> Tensor:
    return _adaptive_avg_pool(input, 1, output_size, fused)


def adaptive_avg_pool2d(input: Tensor, output_size: Any, *, fused: bool = True) -> Tensor:
    return _adaptive_avg_pool(input, 2, output_size, fused)


@_rounded_once("loss")
def adaptive_avg_pool3d(input: Tensor, output_size: Any, *, fused: bool = True) -> Tensor:
    return _adaptive_avg_pool(input, 3, output_size, fused)


def adaptive_max_pool1d(input: Tensor, output_size: Any, return_indices: bool = False, *, fused: bool = True) -> Any:
    return _adaptive_max_pool(input, 1, output_size, return_indices, fused)


def adaptive_max_pool2d(input: Tensor, output_size: Any, return_indices: bool = False, *, fused: bool = True) -> Any:
    return _adaptive_max_pool(input, 2, output_size, return_indices, fused)


@_rounded_once("loss")
def adaptive_max_pool3d(input: Tensor, output_size: Any, return_indices: bool = False, *, fused: bool = True) -> Any:
    return _adaptive_max_pool(input, 3, output_size, return_indices, fused)


def lp_pool1d(input: Tensor, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False) -> Tensor:
    return _lp_pool(input, 1, norm_type, kernel_size, stride, ceil_mode)


def lp_pool2d(input: Tensor, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False) -> Tensor:
    return _lp_pool(input, 2, norm_type, kernel_size, stride, ceil_mode)


@_rounded_once("loss")
def lp_pool3d(input: Tensor, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False) -> Tensor:
    return _lp_pool(input, 3, norm_type, kernel_size, stride, ceil_mode)


def max_unpool1d(
    input: Tensor, indices: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, output_size: Any = None
) -> Tensor:
    return _max_unpool(input, 1, indices, kernel_size, stride, padding, output_size)


def max_unpool2d(
    input: Tensor, indices: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, output_size: Any = None
) -> Tensor:
    return _max_unpool(input, 2, indices, kernel_size, stride, padding, output_size)


def max_unpool3d(
    input: Tensor, indices: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, output_size: Any = None
) -> Tensor:
    return _max_unpool(input, 3, indices, kernel_size, stride, padding, output_size)


class _AdaptiveAvgPool(Layer):
    _rank: int

    def __init__(self, output_size: Any) -> None:
        super().__init__(output_size=output_size)

    def construct(self, input: Tensor) -> Tensor:
        return _adaptive_avg_pool(input, self._rank, self.output_size, self.fused)


class _AdaptiveMaxPool(Layer):
    _rank: int

    def __init__(self, output_size: Any, return_indices: bool = False) -> None:
        super().__init__(output_size=output_size, return_indices=return_indices)

    def construct(self, input: Tensor) -> Any:
        return _adaptive_max_pool(input, self._rank, self.output_size, self.return_indices, self.fused)


class _LPPool(Layer):
    _rank: int

    def __init__(self, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False) -> None:
        super().__init__(norm_type=norm_type, kernel_size=kernel_size, stride=stride, ceil_mode=ceil_mode)

    def construct(self, input: Tensor) -> Tensor:
        return _lp_pool(input, self._rank, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class _MaxUnpool(Layer):
    _rank: int

    def __init__(self, kernel_size: Any, stride: Any = None, padding: Any = 0) -> None:
        kernel_size, stride = per_axis(kernel_size, self._rank), per_axis(stride or kernel_size, self._rank)
        super().__init__(kernel_size=kernel_size, stride=stride, padding=per_axis(padding, self._rank))

    def construct(self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        return _max_unpool(input, self._rank, indices, self.kernel_size, self.stride, self.padding, output_size)


class AdaptiveAvgPool1d(_AdaptiveAvgPool, nn.AdaptiveAvgPool1d):
    _rank = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPool, nn.AdaptiveAvgPool2d):
    _rank = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPool, nn.AdaptiveAvgPool3d):
    _rank = 3


class AdaptiveMaxPool1d(_AdaptiveMaxPool, nn.AdaptiveMaxPool1d):
    _rank = 1


class AdaptiveMaxPool2d(_AdaptiveMaxPool, nn.AdaptiveMaxPool2d):
    _rank = 2


class AdaptiveMaxPool3d(_AdaptiveMaxPool, nn.AdaptiveMaxPool3d):
    def construct(self, input: Tensor) -> Any:
        return adaptive_max_pool3d(input, self.output_size, self.return_indices, fused=self.fused)


class LPPool1d(_LPPool):
    _rank = 1


class LPPool2d(_LPPool):
    _rank = 2


class LPPool3d(_LPPool):
    def construct(self, input: Tensor) -> Tensor:
        return lp_pool3d(input, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class MaxUnpool1d(_MaxUnpool):
    _rank = 1


class MaxUnpool2d(_MaxUnpool):
    _rank = 2


class MaxUnpool3d(_MaxUnpool):
    _rank = 3
