"""Normalisation of each sample by itself: over its last axes, groups of channels, or neighbouring channels."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

from ..layer_names import _native_names
from ..widening import _rounded_once
from .base import Layer, blank_parameter, per_axis, refill
from .pooling import avg_pool2d, avg_pool3d


def _wide(input: Tensor) -> Tensor:
    return input if input.dtype == ms.float64 else input.float()


def scale_and_shift(input: Tensor, weight: Tensor | None, bias: Tensor | None, shape: tuple[int, ...]) -> Tensor:
    if weight is not None:
        input = input * weight.reshape(shape)
    return input if bias is None else input + bias.reshape(shape)


@_rounded_once()
def standardize(input: Tensor, axes: Any, eps: float) -> Tensor:
    centred = input - input.mean(axes, True)
    return centred / ops.sqrt((centred * centred).mean(axes, True) + eps)


@_rounded_once("norm")
def layer_norm(
    input: Tensor,
    normalized_shape: Any,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    fused: bool = True,
) -> Tensor:
    shape = per_axis(normalized_shape, 1)
    first = input.ndim - len(shape)
    if not fused or input.dtype == ms.float64:
        return scale_and_shift(standardize(input, tuple(range(first, input.ndim)), eps), weight, bias, shape)
    weight = ops.ones(shape, input.dtype) if weight is None else weight.to(input.dtype)
    bias = ops.zeros(shape, input.dtype) if bias is None else bias.to(input.dtype)
    return ops.LayerNorm(first, first, float(eps))(input, weight, bias)[0]


@_rounded_once("norm")
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    fused: bool = True,
) -> Tensor:
    if fused:
        weight = None if weight is None else weight.to(input.dtype)
        bias = None if bias is None else bias.to(input.dtype)
        return ops.group_norm(input, int(num_groups), weight, bias, float(eps))
    output = standardize(input.reshape(input.shape[0], int(num_groups), -1), 2, eps).reshape(input.shape)
    return scale_and_shift(output, weight, bias, (-1,) + (1,) * (input.ndim - 2))


@_rounded_once("norm")
def rms_norm(input: Tensor, normalized_shape: Any, weight: Tensor | None = None, eps: float | None = None) -> Tensor:
    axes = tuple(range(-len(per_axis(normalized_shape, 1)), 0))
    wide = _wide(input)
    if eps is None:
        eps = float(np.finfo(np.float64 if input.dtype == ms.float64 else np.float32).eps)
    output = (wide / ops.sqrt((wide * wide).mean(axes, True) + eps)).to(input.dtype)
    return output if weight is None else output * weight


def local_response_norm(input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    if not input.size:
        return input
    squares = ops.pad(
        (input * input).reshape(input.shape[0], 1, input.shape[1], -1), (0, 0, size // 2, (size - 1) // 2)
    )
    mean = avg_pool2d(squares, (size, 1), 1) if input.ndim == 3 else avg_pool3d(squares[None], (1, size, 1), 1)
    return input / (mean.reshape(input.shape) * alpha + k) ** beta


class ScaledLayer(Layer):
    """A layer whose `weight` and `bias` are kept under MindSpore's names. Either may be None."""

    native_names = _native_names("LayerNorm")

    def _set_scale(self, shape: tuple[int, ...], affine: bool, bias: bool, dtype: Any) -> None:
        self.weight = blank_parameter(shape, dtype, 1) if affine else None
        self.bias = blank_parameter(shape, dtype) if affine and bias else None

    def reset_parameters(self) -> None:
        refill(self.weight, "ones")
        refill(self.bias, "zeros")


class LayerNorm(ScaledLayer, nn.LayerNorm):
    def __init__(
        self,
        normalized_shape: Any,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(normalized_shape=per_axis(normalized_shape, 1), eps=eps, elementwise_affine=elementwise_affine)
        self._set_scale(self.normalized_shape, elementwise_affine, bias, dtype)
        self.reset_parameters()

    def construct(self, input: Tensor) -> Tensor:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps, fused=self.fused)


class GroupNorm(ScaledLayer, nn.GroupNorm):
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_channels % num_groups:
            raise ValueError("num_channels must be divisible by num_groups")
        super().__init__(num_groups=num_groups, num_channels=num_channels, eps=eps, affine=affine)
        self._set_scale((num_channels,), affine, bias, dtype)
        self.reset_parameters()

    def construct(self, input: Tensor) -> Tensor:
        return group_norm(input, self.num_groups, self.weight, self.bias, self.eps, fused=self.fused)


class RMSNorm(Layer):
    def __init__(
        self,
        normalized_shape: Any,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(normalized_shape=per_axis(normalized_shape, 1), eps=eps, elementwise_affine=elementwise_affine)
        self.weight = blank_parameter(self.normalized_shape, dtype) if elementwise_affine else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        refill(self.weight, "ones")

    def construct(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)


class LocalResponseNorm(Layer):
    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__(size=size, alpha=alpha, beta=beta, k=k)

    def construct(self, input: Tensor) -> Tensor:
        return local_response_norm(input, self.size, self.alpha, self.beta, self.k)
