"""Sampling at a grid, and the rearrangement of pixels and channels."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops

from ..widening import _rounded_once
from .base import Layer, per_axis
from .interpolation import cubic_weight


def _reflected(pixels: Tensor, lengths: Tensor, align_corners: bool) -> Tensor:
    """Places folded back into the image, as between two mirrors."""
    margin = 0.0 if align_corners else 0.5
    span = (lengths - 1 + 2 * margin).clamp(min=1e-6)
    return span - ((pixels + margin) % (2 * span) - span).abs() - margin


@_rounded_once("loss")
def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool | None = None
) -> Tensor:
    """`ops.grid_sample` with the bicubic mode, and with halves rounded to even for the nearest pixel.

    It reflects by itself, because the kernel crashes when it reflects along an axis of length 1.
    """
    align_corners = bool(align_corners)
    if mode == "bilinear" and (padding_mode != "reflection" or min(input.shape[2:]) > 1):
        return ops.grid_sample(input, grid, mode, padding_mode, align_corners)
    lengths = Tensor(input.shape[:1:-1], grid.dtype)
    pixels = (grid + 1) / 2 * (lengths - 1) if align_corners else ((grid + 1) * lengths - 1) / 2

    def sample(places: Tensor, how: str) -> Tensor:
        if padding_mode == "reflection":
            places = _reflected(places, lengths, align_corners)
        if how == "nearest":
            places = ops.round(ops.stop_gradient(places))
        outside = "zeros" if padding_mode == "zeros" else "border"
        return ops.grid_sample(input, (2 * places + 1) / lengths - 1, how, outside, False)

    if mode != "bicubic":
        return sample(pixels, mode)
    corner = ops.stop_gradient(pixels.floor())
    weights = [cubic_weight(pixels - corner + 1)[1], cubic_weight(pixels - corner)[0]]
    weights += [cubic_weight(corner + 1 - pixels)[0], cubic_weight(corner + 2 - pixels)[1]]
    output = 0
    for row in range(4):
        for column in range(4):
            weight = (weights[column][..., 0] * weights[row][..., 1]).unsqueeze(1)
            output = output + weight * sample(corner + Tensor([column - 1, row - 1], grid.dtype), "nearest")
    return output


def affine_grid(theta: Tensor, size: Any, align_corners: bool | None = None) -> Tensor:
    return ops.affine_grid(theta, per_axis(size, 1), bool(align_corners))


def unfold(input: Tensor, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> Tensor:
    window = [per_axis(value, 2) for value in (kernel_size, dilation, padding, stride)]
    if input.dtype == ms.bool_:
        return unfold(input.int(), *window).bool()
    if not input.size:
        return input.reshape((0,) + ops.unfold(ops.ones((1,) + input.shape[1:]), *window).shape[1:])
    return ops.unfold(input.unsqueeze(0), *window).squeeze(0) if input.ndim == 3 else ops.unfold(input, *window)


def fold(
    input: Tensor, output_size: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    window = [per_axis(value, 2) for value in (kernel_size, dilation, padding, stride)]
    size = Tensor(per_axis(output_size, 2))
    return ops.fold(input.unsqueeze(0), size, *window).squeeze(0) if input.ndim == 2 else ops.fold(input, size, *window)


def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    return input.reshape(input.shape[0], groups, input.shape[1] // groups, -1).swapaxes(1, 2).reshape(input.shape)


class Unfold(Layer):
    def __init__(self, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> None:
        super().__init__(kernel_size=kernel_size, dilation=dilation, padding=padding, stride=stride)

    def construct(self, input: Tensor) -> Tensor:
        return unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(Layer):
    def __init__(
        self, output_size: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
    ) -> None:
        super().__init__(
            output_size=output_size, kernel_size=kernel_size, dilation=dilation, padding=padding, stride=stride
        )

    def construct(self, input: Tensor) -> Tensor:
        return fold(input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)


class ChannelShuffle(Layer, nn.ChannelShuffle):
    def __init__(self, groups: int) -> None:
        super().__init__(groups=groups)

    def construct(self, input: Tensor) -> Tensor:
        return channel_shuffle(input, self.groups)
