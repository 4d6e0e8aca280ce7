"""Activations whose MindSpore kernel has other values or gradients, or takes fewer arguments."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops

from ..layer_names import _native_names
from ..tensors.dtypes import as_dtype, as_float
from ..widening import _rounded_once
from .base import Layer, blank_parameter, refill


@_rounded_once()
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """At exactly 0 the gradient is the negative slope. `ops.leaky_relu` gives the mean of both slopes."""
    slope = float(negative_slope)
    return ops.select(input > 0, input, input * slope)


@_rounded_once()
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    is_positive = input > 0
    return ops.select(is_positive, input, ops.expm1(input.masked_fill(is_positive, 0.0)) * float(alpha))


@_rounded_once()
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """The gradient of `ops.selu` is wrong below 0."""
    return elu(input, 1.6732632423543772) * 1.0507009873554805


@_rounded_once()
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`ops.mish` overflows to NaN. This is `x * tanh(softplus(x))` in terms of the sigmoid."""
    gate = ops.sigmoid(input)
    top = gate * (2 - gate)
    return input * top / (2 - top)


def exact_tanh(input: Tensor) -> Tensor:
    """`ops.tanh` is up to 1e-4 off near 1, which `log(1 - tanh(x) ** 2)` magnifies."""
    input = as_float(input)
    sign = ops.sign(ops.stop_gradient(input))
    return ops.select(input * sign > 1, sign * (1 - 2 * ops.sigmoid(-2 * sign * input)), ops.tanh(input))


@_rounded_once()
def gelu(input: Tensor, approximate: str = "none", *, fused: bool = True) -> Tensor:
    if fused or approximate != "tanh":
        return ops.gelu(input, approximate)
    return input * 0.5 * (1 + ops.tanh((input + input * input * input * 0.044715) * 0.7978845608028654))


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """The gradient is 0 at both bounds."""
    return input.masked_fill(input <= min_val, float(min_val)).masked_fill(input >= max_val, float(max_val))


@_rounded_once()
def logsigmoid(input: Tensor) -> Tensor:
    return -ops.softplus(-input)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`ops.threshold` replaces NaN too."""
    return input.masked_fill(input <= threshold, value)


def rrelu(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False
) -> Tensor:
    if not training:
        return leaky_relu(input, (lower + upper) / 2)
    return ops.select(input > 0, input, input * (ops.rand(input.shape, dtype=input.dtype) * (upper - lower) + lower))


def _softmax_axis(input: Tensor, dim: int | None) -> int:
    if dim is None:
        return 0 if input.ndim in (0, 1, 3) else 1
    return int(dim)


@_rounded_once()
def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None, *, fused: bool = True
) -> Tensor:
    input = input if dtype is None else input.to(as_dtype(dtype))
    return _log_softmax(input, _softmax_axis(input, dim), fused)


def _log_softmax(input: Tensor, axis: int, fused: bool) -> Tensor:
    if input.ndim == 0 or input.size == 0:
        return input * 0
    if fused and input.dtype != ms.float64:
        return ops.log_softmax(input, axis)
    shifted = input - ops.stop_gradient(ops.amax(input, axis, True))
    return shifted - ops.log(ops.exp(shifted).sum(axis, keepdims=True))


@_rounded_once()
def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None, *, fused: bool = True
) -> Tensor:
    """After a row that is all -inf, `ops.softmax` leaves the other rows unwritten."""
    return ops.exp(log_softmax(input, dim, dtype=dtype, fused=fused))


def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Tensor:
    return softmax(-input, dim, dtype=dtype)


def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1) -> Tensor:
    exponential = -ops.log1p(-ops.rand(logits.shape, dtype=logits.dtype))
    soft = softmax((logits - ops.log(exponential.clamp(min=1e-20))) / tau, dim)
    if not hard:
        return soft
    chosen = ops.one_hot(soft.argmax(dim), soft.shape[dim], axis=dim % soft.ndim).to(soft.dtype)
    return chosen - ops.stop_gradient(soft) + soft


class LeakyReLU(Layer, nn.LeakyReLU):
    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(negative_slope=negative_slope, inplace=inplace)

    def construct(self, input: Tensor) -> Tensor:
        return leaky_relu(input, self.negative_slope)


class ELU(Layer, nn.ELU):
    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(alpha=alpha, inplace=inplace)

    def construct(self, input: Tensor) -> Tensor:
        return elu(input, self.alpha)


class SELU(Layer, nn.SeLU):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__(inplace=inplace)

    def construct(self, input: Tensor) -> Tensor:
        return selu(input)


class Mish(Layer, nn.Mish):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__(inplace=inplace)

    def construct(self, input: Tensor) -> Tensor:
        return mish(input)


class GELU(Layer, nn.GELU):
    def __init__(self, approximate: str = "none") -> None:
        super().__init__(approximate=approximate)

    def construct(self, input: Tensor) -> Tensor:
        return gelu(input, self.approximate, fused=self.fused)


class Hardtanh(Layer, nn.Hardtanh):
    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(min_val=min_val, max_val=max_val, inplace=inplace)

    def construct(self, input: Tensor) -> Tensor:
        return hardtanh(input, self.min_val, self.max_val)


class Threshold(Layer, nn.Threshold):
    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__(threshold=threshold, value=value, inplace=inplace)

    def construct(self, input: Tensor) -> Tensor:
        return threshold(input, self.threshold, self.value)


class LogSigmoid(Layer, nn.LogSigmoid):
    def construct(self, input: Tensor) -> Tensor:
        return logsigmoid(input)


class Softplus(Layer):
    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__(beta=beta, threshold=threshold)

    def construct(self, input: Tensor) -> Tensor:
        return ops.softplus(input, self.beta, self.threshold)


class RReLU(Layer, nn.RReLU):
    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, inplace: bool = False) -> None:
        super().__init__(lower=lower, upper=upper, inplace=inplace)

    def construct(self, input: Tensor) -> Tensor:
        return rrelu(input, self.lower, self.upper, self.training)


@_rounded_once("product")
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Unlike `ops.prelu`, it has a second derivative, and its gradient has the same last digits in each run."""
    slopes = weight.reshape((-1,) + (1,) * (input.ndim - 2) if input.ndim else ())
    return ops.select(input > 0, input, input * slopes)


class PReLU(Layer, nn.PReLU):
    native_names = _native_names("PReLU")

    def __init__(self, num_parameters: int = 1, init: float = 0.25, device: Any = None, dtype: Any = None) -> None:
        super().__init__(num_parameters=num_parameters, init=init)
        self.weight = blank_parameter((num_parameters,), dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        refill(self.weight, float(self.init))

    def construct(self, input: Tensor) -> Tensor:
        if self.fused and input.dtype == ms.float32 and input.ndim:
            return ops.prelu(input, self.weight.to(input.dtype))
        return prelu(input, self.weight)


class _OverAxis(Layer):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__(dim=dim)


class Softmax(_OverAxis, nn.Softmax):
    def construct(self, input: Tensor) -> Tensor:
        return softmax(input, self.dim, fused=self.fused)


class LogSoftmax(_OverAxis, nn.LogSoftmax):
    def construct(self, input: Tensor) -> Tensor:
        return log_softmax(input, self.dim, fused=self.fused)


class Softmin(_OverAxis, nn.Softmin):
    def construct(self, input: Tensor) -> Tensor:
        return softmin(input, self.dim)
