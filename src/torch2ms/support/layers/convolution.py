"""Convolutions that take a padding for each axis, any padding mode, and input without a batch axis."""

from __future__ import annotations

import math
from typing import Any

from mindspore import Tensor, nn, ops
from mindspore.common.initializer import Uniform

from ..errors import unsupported
from ..widening import _rounded_once
from .base import Layer, blank_parameter, per_axis, refill, reverse_repeat
from .padding import pad


def _refuse_integers(input: Tensor) -> None:
    if not ops.is_floating_point(input):
        unsupported("TM103", "MindSpore convolves only floating-point numbers")


@_rounded_once("product")
def convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """A convolution over as many axes as the kernel has."""
    _refuse_integers(input)
    rank = weight.ndim - 2
    is_unbatched = input.ndim == rank + 1
    if is_unbatched:
        input = input.unsqueeze(0)
    mode, padding = (padding, 0) if isinstance(padding, str) else ("pad", padding)
    stride, padding, dilation = per_axis(stride, rank), per_axis(padding, rank), per_axis(dilation, rank)
    if rank == 1:  # the gradient of ops.conv1d's bias fails for an output of length 1
        input, weight = input.unsqueeze(2), weight.unsqueeze(2)
        stride, padding, dilation = (1,) + stride, (0,) + padding, (1,) + dilation
    native = ops.conv3d if rank == 3 else ops.conv2d
    output = native(input, weight, bias, stride, mode, padding, dilation, int(groups))
    if rank == 1:
        output = output.squeeze(2)
    return output.squeeze(0) if is_unbatched else output


class ConvNd(Layer):
    """The parameters and attributes of a convolution, plain or transposed."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: tuple[int, ...],
        stride: tuple[int, ...],
        padding: Any,
        dilation: tuple[int, ...],
        transposed: bool,
        output_padding: tuple[int, ...],
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if in_channels % groups or out_channels % groups:
            raise ValueError("in_channels and out_channels must be divisible by groups")
        if padding_mode not in ("zeros", "reflect", "replicate", "circular"):
            raise ValueError(f"unknown padding_mode {padding_mode!r}")
        super().__init__(
            in_channels=in_channels, out_channels=out_channels, kernel_size=kernel_size, stride=stride, padding=padding
        )
        self.dilation, self.transposed, self.output_padding = dilation, transposed, output_padding
        self.groups, self.group, self.has_bias, self.padding_mode = groups, groups, bool(bias), padding_mode
        if isinstance(padding, str):
            totals = [step * (size - 1) * (padding == "same") for step, size in zip(dilation, kernel_size)]
            sides = [side for total in totals[::-1] for side in (total // 2, total - total // 2)]
            self._reversed_padding_repeated_twice = tuple(sides)
        else:
            self._reversed_padding_repeated_twice = reverse_repeat(padding, 2)
        channels = (in_channels, out_channels // groups) if transposed else (out_channels, in_channels // groups)
        self.weight = blank_parameter((*channels, *kernel_size), dtype)
        self.bias = blank_parameter((out_channels,), dtype) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = max(math.prod(self.weight.shape[1:]), 1) ** -0.5
        refill(self.weight, Uniform(bound))
        refill(self.bias, Uniform(bound))


class _Convolution(ConvNd):
    _rank: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        rank = self._rank
        padding = padding if isinstance(padding, str) else per_axis(padding, rank)
        window = per_axis(kernel_size, rank), per_axis(stride, rank), padding, per_axis(dilation, rank)
        super().__init__(
            in_channels, out_channels, *window, False, (0,) * rank, groups, bias, padding_mode, dtype=dtype
        )

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self.padding_mode == "zeros":
            return convolve(input, weight, bias, self.stride, self.padding, self.dilation, self.groups)
        padded = pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
        return convolve(padded, weight, bias, self.stride, 0, self.dilation, self.groups)

    def construct(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Convolution, nn.Conv1d):
    """Its weight has three axes, where the native layer's has four."""

    _rank = 1


class Conv2d(_Convolution, nn.Conv2d):
    _rank = 2


class Conv3d(_Convolution, nn.Conv3d):
    _rank = 3


class Conv1dAnyBatch(nn.Conv1d):
    """The native layer, which here also takes one sample without a batch axis."""

    torch_class_name = "Conv1d"

    def construct(self, input: Tensor) -> Tensor:
        if input.ndim == 2:
            return super().construct(input.unsqueeze(0)).squeeze(0)
        return super().construct(input)
