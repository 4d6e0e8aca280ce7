"""Transposed convolutions. MindSpore's own fill the output padding with zeros."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mindspore import Tensor, nn, ops

from ..errors import unsupported
from ..widening import _rounded_once
from .base import each_repeated, per_axis, reverse_repeat
from .convolution import ConvNd, _refuse_integers
from .padding import pad


def _spread_depth(weight: Tensor, step: int) -> Tensor:
    """The kernel with zeros between its planes, because MindSpore cannot dilate the depth."""
    first, second, depth, height, width = weight.shape
    spread = ops.pad(weight.reshape(first * second, depth, 1, height * width), (0, 0, 0, step - 1))
    return spread.reshape(first, second, depth * step, height, width)[:, :, : (depth - 1) * step + 1]


def _transpose(
    input: Tensor, weight: Tensor, stride: tuple, padding: tuple, extra: tuple, groups: int, dilation: tuple
) -> Tensor:
    """For a batch with two or three spatial axes, and an output padding below the stride."""
    if weight.ndim == 5 and (dilation[0] * (weight.shape[2] - 1) + 1) * weight.shape[3] * weight.shape[4] > 343:
        unsupported("TM103", "MindSpore's transposed 3-D convolution takes no kernel of more than 343 elements")
    if weight.ndim == 5 and dilation[0] > 1:
        weight, dilation = _spread_depth(weight, dilation[0]), (1,) + dilation[1:]
    inputs, outputs, kernel = weight.shape[0], weight.shape[1] * groups, weight.shape[2:]
    sides = each_repeated(padding, 2)
    if weight.ndim == 5:
        return ops.Conv3DTranspose(inputs, outputs, kernel, 1, "pad", sides, stride, dilation, groups, extra)(
            input, weight
        )
    sizes = [
        (input.shape[2 + i] - 1) * stride[i] - 2 * padding[i] + dilation[i] * (kernel[i] - 1) + extra[i] + 1
        for i in range(2)
    ]
    native = ops.Conv2DTranspose(inputs, kernel, "pad", sides, stride=stride, dilation=dilation, group=groups)
    return native(input, weight, (input.shape[0], outputs, sizes[0], sizes[1]))


@_rounded_once("product")
def conv_transpose(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Tensor:
    """A transposed convolution over as many axes as the kernel has."""
    _refuse_integers(input)
    rank = weight.ndim - 2
    is_unbatched = input.ndim == rank + 1
    if is_unbatched:
        input = input.unsqueeze(0)
    stride, padding = per_axis(stride, rank), per_axis(padding, rank)
    extra, dilation = per_axis(output_padding, rank), per_axis(dilation, rank)
    if rank == 1:
        input, weight = input.unsqueeze(2), weight.unsqueeze(2)
        stride, padding, extra, dilation = (1,) + stride, (0,) + padding, (0,) + extra, (1,) + dilation
    axes = range(len(stride))
    if max([extra[i] - stride[i] for i in axes]) < 0:
        output = _transpose(input, weight, stride, padding, extra, int(groups), dilation)
    else:
        none = (0,) * len(stride)
        whole = _transpose(input, weight, stride, none, none, int(groups), dilation)
        sides, more = reverse_repeat(padding, 2), reverse_repeat(extra, 2)
        output = pad(whole, [more[i] * (i % 2) - sides[i] for i in range(len(sides))])
    if bias is not None:
        output = ops.bias_add(output, bias)
    if rank == 1:
        output = output.squeeze(2)
    return output.squeeze(0) if is_unbatched else output


class ConvTransposeNd(ConvNd):
    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> tuple[int, ...]:
        """The output padding that gives `output_size`, or else the layer's own."""
        if output_size is None:
            return self.output_padding
        dilation = dilation or (1,) * num_spatial_dims
        extra = []
        for i in range(-num_spatial_dims, 0):
            least = (input.shape[i] - 1) * stride[i] - 2 * padding[i] + dilation[i] * (kernel_size[i] - 1) + 1
            if not least <= output_size[i] < least + stride[i]:
                raise ValueError(f"an output size of {output_size} cannot come from an input of shape {input.shape}")
            extra.append(output_size[i] - least)
        return tuple(extra)


class _Transposed(ConvTransposeNd):
    _rank: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Any = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if padding_mode != "zeros":
            raise ValueError('a transposed convolution takes only the padding_mode "zeros"')
        rank = self._rank
        window = per_axis(kernel_size, rank), per_axis(stride, rank), per_axis(padding, rank), per_axis(dilation, rank)
        extra = per_axis(output_padding, rank)
        super().__init__(in_channels, out_channels, *window, True, extra, groups, bias, padding_mode, dtype=dtype)

    def construct(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        stride, padding, dilation = self.stride, self.padding, self.dilation
        extra = self._output_padding(input, output_size, stride, padding, self.kernel_size, self._rank, dilation)
        return conv_transpose(input, self.weight, self.bias, stride, padding, extra, self.groups, dilation)


class ConvTranspose1d(_Transposed, nn.Conv1dTranspose):
    """Its weight has three axes, where the native layer's has four."""

    _rank = 1


class ConvTranspose2d(_Transposed, nn.Conv2dTranspose):
    _rank = 2


class ConvTranspose3d(_Transposed, nn.Conv3dTranspose):
    _rank = 3
