"""Elementwise functions whose MindSpore forms differ for some dtypes or values."""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from .dtypes import _operands, _widened, as_float, finfo, is_integral, result_type


def _float_operands(input: Any, other: Any) -> list:
    return _operands(input, other, ms.float32 if is_integral(result_type(input, other)) else None)


def exactly(function: Any, input: Any, other: Any) -> ms.Tensor:
    """`function` with PyTorch's promotion. MindSpore rounds a number to float32 even beside float64."""
    return function(*_operands(input, other))


def float_power(input: Any, exponent: Any) -> ms.Tensor:
    return ops.pow(*_operands(input, exponent, ms.float64))


def absolute(input: ms.Tensor) -> ms.Tensor:
    """MindSpore keeps the magnitude of a complex number complex."""
    return real_part(input.abs())


def logit(input: ms.Tensor, eps: float | None = None) -> ms.Tensor:
    share = as_float(input) if eps is None else as_float(input).clamp(eps, 1 - eps)
    return ops.log(share / (1 - share))


def real_part(input: ms.Tensor) -> ms.Tensor:
    return input.real() if input.is_complex() else input


def conjugate(input: ms.Tensor) -> ms.Tensor:
    return input.conj() if input.is_complex() else input


def angle(input: ms.Tensor) -> ms.Tensor:
    return atan2(input.imag(), input.real()) if input.is_complex() else atan2(ops.zeros_like(input), input + 0.0)


def multiply(input: Any, other: Any) -> Any:
    """A product that may be complex. MindSpore has no gradient for that, and cannot mix real and complex tensors."""
    if not (isinstance(input, ms.Tensor) and isinstance(other, ms.Tensor)):
        is_real = isinstance(input, ms.Tensor) and not input.is_complex() and isinstance(other, float)
        return exactly(ops.mul, input, other) if is_real else input * other
    if other.is_complex():
        input, other = other, input
    if not input.is_complex():
        return input * other
    a, b = input.real(), input.imag()
    if not other.is_complex():
        return ops.Complex()(a * other, b * other)
    c, d = other.real(), other.imag()
    return ops.Complex()(a * c - b * d, a * d + b * c)


def _signs(input: ms.Tensor) -> ms.Tensor:
    """-1 for negative elements, and else 1."""
    return 1 - 2 * (input < 0).to(input.dtype)


def divide(input: Any, other: Any, *, rounding_mode: str | None = None) -> ms.Tensor:
    """MindSpore truncates a quotient of integers in float32, which loses digits."""
    if rounding_mode is None:
        return ops.div(input, other)
    input, other = _operands(input, other)
    if rounding_mode == "floor":
        return input // other
    if not is_integral(input.dtype):
        return ops.div(input, other, rounding_mode=rounding_mode)
    return (input - fmod(input, other)) // other


def fmod(input: ms.Tensor, other: Any) -> ms.Tensor:
    """`ops.fmod` subtracts a rounded product, which loses digits."""
    input, other = _operands(input, other)
    signs = _signs(input)
    return (input * signs) % (other * _signs(other)) * signs


def rounded(function: Any, input: ms.Tensor) -> ms.Tensor:
    """`ops.floor` or `ops.ceil` of a tensor that may hold integers, which they refuse."""
    return ops.deepcopy(input) if is_integral(input.dtype) else function(input)


def round_decimals(input: ms.Tensor, *, decimals: int = 0) -> ms.Tensor:
    scale = 10.0 ** abs(decimals)
    if decimals == 0:
        return input.round()
    wide = _widened(input)
    return ((wide * scale).round() / scale if decimals > 0 else (wide / scale).round() * scale).to(input.dtype)


def atan2(input: ms.Tensor, other: ms.Tensor) -> ms.Tensor:
    """At the origin the gradient is 0, where MindSpore's is NaN."""
    y, x = _float_operands(input, other)
    origin = (x == 0).logical_and(y == 0)
    at_origin = ops.atan2(ops.stop_gradient(y), ops.stop_gradient(x))
    return ops.where(origin, at_origin, ops.atan2(y, ops.where(origin, ops.ones_like(x), x)))


def xlogy(input: Any, other: Any) -> ms.Tensor:
    """x * log(y), and 0 where x is 0."""
    x, y = _float_operands(input, other)
    return x * ops.where((x == 0).logical_and((y <= 0).logical_or(y.isinf())), ops.ones_like(y), y).log()


def logaddexp(input: ms.Tensor, other: ms.Tensor) -> ms.Tensor:
    """Keeps the digits of a small term. Infinite operands give an infinite result, where MindSpore's is NaN."""
    is_first = input >= other
    high, low = ops.where(is_first, input, other), ops.where(is_first, other, input)
    return high + (low - high).masked_fill(high.isinf() & (low == high), 0.0).exp().log1p()


def xlog1py(input: Any, other: Any) -> ms.Tensor:
    x, y = _float_operands(input, other)
    return x * ops.where((x == 0) & ((y <= -1) | y.isinf()), ops.zeros_like(y), y).log1p()


def normal_quantile(input: ms.Tensor) -> ms.Tensor:
    """`torch.special.ndtri`, with a first derivative. By way of `erfinv`, small probabilities would be lost."""
    from scipy import special  # MindSpore requires it

    input = as_float(input)
    values = np.asarray(special.ndtri(input.asnumpy()))
    slopes = np.fmin(math.sqrt(2 * math.pi) * np.exp(values**2 / 2), finfo(input.dtype).max)
    return ms.Tensor(values, input.dtype) + (input - ops.stop_gradient(input)) * ms.Tensor(slopes, input.dtype)


def nan_to_num(input: ms.Tensor, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> ms.Tensor:
    if is_integral(input.dtype):
        return ops.deepcopy(input)
    if input.dtype != ms.float64:  # which has no kernel
        return ops.nan_to_num(input, nan, posinf, neginf)
    largest = finfo(input.dtype).max
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    result = input
    for mask, value in ((input.isnan(), nan or 0.0), (input.isposinf(), high), (input.isneginf(), low)):
        result = ops.where(mask, ms.Tensor(value, input.dtype), result)
    return result


def bitwise_not(input: ms.Tensor) -> ms.Tensor:
    """MindSpore's `~` is the logical not for integers too."""
    if input.dtype == ms.bool_:
        return input.logical_not()
    return (255 if input.dtype == ms.uint8 else -1) - input


def shift_bits(input: Any, other: Any, to_the_left: bool) -> ms.Tensor:
    """MindSpore takes the distance modulo the width of the dtype."""
    input, other = _operands(input, other)
    shifted = (ops.bitwise_left_shift if to_the_left else ops.bitwise_right_shift)(input, other)
    emptied = ops.zeros_like(input) if to_the_left else 0 - (input < 0).to(input.dtype)
    return ops.where(other < 8 * input.itemsize, shifted, emptied)


def tensors_equal(input: ms.Tensor, other: ms.Tensor) -> bool:
    """`torch.equal`. MindSpore's `equal` compares element by element."""
    return input.shape == other.shape and bool((input.asnumpy() == other.asnumpy()).all())


def lerp(input: ms.Tensor, end: ms.Tensor, weight: Any) -> ms.Tensor:
    return input + (end - input) * weight
