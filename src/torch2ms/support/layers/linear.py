"""Fully connected layers."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, nn, ops
from mindspore.common.initializer import Uniform

from ..widening import _rounded_once
from .base import Layer, blank_parameter, refill

_times_transposed = ops.MatMul(transpose_b=True)


@_rounded_once("product")
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`ops.dense` with a bias that broadcasts, and with a second derivative that is right."""
    rows = input if input.ndim == 2 else input.reshape(-1, input.shape[-1])
    output = _times_transposed(rows, weight if weight.ndim == 2 else weight.unsqueeze(0))
    if bias is not None and bias.shape == output.shape[1:]:
        output, bias = ops.bias_add(output, bias), None
    if input.ndim != 2 or weight.ndim != 2:
        output = output.reshape(input.shape[:-1] + weight.shape[:-1])
    return output if bias is None else output + bias


@_rounded_once("norm")
def mix_axis(input: Tensor, axis: int, shares: Tensor) -> Tensor:
    """Apply a matrix of shape (new length, old length) along one axis."""
    return linear(input.swapaxes(axis, -1), shares.to(input.dtype)).swapaxes(axis, -1)


@_rounded_once()
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    features, _, second = weight.shape
    half = linear(input1, weight.swapaxes(1, 2).reshape(features * second, -1))
    output = (half.reshape(input1.shape[:-1] + (features, second)) * input2.unsqueeze(-2)).sum(-1)
    return output if bias is None else output + bias


class Linear(Layer, nn.Dense):
    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(in_features=in_features, out_features=out_features)
        self.in_channels, self.out_channels, self.has_bias = in_features, out_features, bool(bias)
        self.weight = blank_parameter((out_features, in_features), dtype)
        self.bias = blank_parameter((out_features,), dtype) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = max(self.weight.shape[1], 1) ** -0.5
        refill(self.weight, Uniform(bound))
        refill(self.bias, Uniform(bound))

    def construct(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Bilinear(Layer):
    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(in1_features=in1_features, in2_features=in2_features, out_features=out_features)
        self.weight = blank_parameter((out_features, in1_features, in2_features), dtype)
        self.bias = blank_parameter((out_features,), dtype) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = self.weight.shape[1] ** -0.5
        refill(self.weight, Uniform(bound))
        refill(self.bias, Uniform(bound))

    def construct(self, input1: Tensor, input2: Tensor) -> Tensor:
        return bilinear(input1, input2, self.weight, self.bias)
