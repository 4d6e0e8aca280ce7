"""Pooling over windows, for one to three axes, with or without a batch axis."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, nn, ops

from .base import Layer, per_axis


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


def _max_pool(
    input: Tensor, rank: int, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil: bool, with_indices: bool
) -> Any:
    kernel, stride = _three(kernel, rank, 1), _three(stride or kernel, rank, 1)
    native = ops.MaxPool3DWithArgmax(kernel, stride, _three(padding, rank, 0), _three(dilation, rank, 1), bool(ceil))
    output, indices = native(as_volume(input, rank))
    output = from_volume(output, input, rank)
    return (output, from_volume(indices, input, rank)) if with_indices else output


def _avg_pool(
    input: Tensor, rank: int, kernel: Any, stride: Any, padding: Any, ceil: bool, count_pad: bool, divisor: int | None
) -> Tensor:
    kernel, stride = _three(kernel, rank, 1), _three(stride or kernel, rank, 1)
    sides = tuple([size for size in _three(padding, rank, 0) for _ in range(2)])
    output = ops.avg_pool3d(as_volume(input, rank), kernel, stride, sides, bool(ceil), bool(count_pad), divisor or 0)
    return from_volume(output, input, rank)


def max_pool1d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    return _max_pool(input, 1, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool2d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    return _max_pool(input, 2, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool3d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    return _max_pool(input, 3, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def avg_pool1d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    return _avg_pool(input, 1, kernel_size, stride, padding, ceil_mode, count_include_pad, None)


def avg_pool2d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    return _avg_pool(input, 2, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)


def avg_pool3d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    return _avg_pool(input, 3, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)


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
        return _max_pool(input, self._rank, *window, self.ceil_mode, self.return_indices)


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
        return _avg_pool(input, self._rank, *window, self.ceil_mode, self.count_include_pad, self.divisor_override)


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
