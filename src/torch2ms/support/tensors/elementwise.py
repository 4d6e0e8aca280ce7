"""Elementwise functions whose MindSpore forms differ for some dtypes or values."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import ops

from .dtypes import as_float, as_number, finfo, is_integral, result_type


def _operands(input: Any, other: Any) -> list:
    """Both as tensors of the result's dtype."""
    dtype = result_type(input, other)
    return [x.astype(dtype) if isinstance(x, ms.Tensor) else ms.Tensor(as_number(x), dtype) for x in (input, other)]


def exactly(function: Any, input: Any, other: Any) -> ms.Tensor:
    """`function` with PyTorch's promotion. MindSpore rounds a number to float32 even beside float64."""
    return function(*_operands(input, other))


def absolute(input: ms.Tensor) -> ms.Tensor:
    """MindSpore keeps the magnitude of a complex number complex."""
    return input.abs().real() if input.is_complex() else input.abs()


def logit(input: ms.Tensor, eps: float | None = None) -> ms.Tensor:
    share = as_float(input) if eps is None else as_float(input).clamp(eps, 1 - eps)
    return ops.log(share / (1 - share))


def real_part(input: ms.Tensor) -> ms.Tensor:
    return input.real() if input.is_complex() else input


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


def divide(input: Any, other: Any, *, rounding_mode: str | None = None) -> ms.Tensor:
    """MindSpore truncates a quotient of integers in float32, which loses digits."""
    if rounding_mode != "trunc" or not is_integral(result_type(input, other)):
        return ops.div(*_operands(input, other), rounding_mode=rounding_mode)
    input, other = _operands(input, other)
    return ops.div(input.abs(), other.abs(), rounding_mode="floor") * input.sign() * other.sign()


def fmod(input: ms.Tensor, other: Any) -> ms.Tensor:
    if is_integral(result_type(input, other)):
        return input - divide(input, other, rounding_mode="trunc") * other
    return ops.fmod(input, other)


def rounded(function: Any, input: ms.Tensor) -> ms.Tensor:
    """`ops.floor` or `ops.ceil` of a tensor that may hold integers, which they refuse."""
    return ops.deepcopy(input) if is_integral(input.dtype) else function(input)


def round_decimals(input: ms.Tensor, *, decimals: int = 0) -> ms.Tensor:
    scale = 10.0 ** abs(decimals)
    if decimals == 0:
        return input.round()
    return (input * scale).round() / scale if decimals > 0 else (input / scale).round() * scale


def atan2(input: ms.Tensor, other: ms.Tensor) -> ms.Tensor:
    """At the origin the gradient is 0, where MindSpore's is NaN."""
    y, x = map(as_float, _operands(input, other))
    origin = (x == 0).logical_and(y == 0)
    at_origin = ops.atan2(ops.stop_gradient(y), ops.stop_gradient(x))
    return ops.where(origin, at_origin, ops.atan2(y, ops.where(origin, ops.ones_like(x), x)))


def xlogy(input: Any, other: Any) -> ms.Tensor:
    """x * log(y), and 0 where x is 0."""
    x, y = map(as_float, _operands(input, other))
    return x * ops.where((x == 0).logical_and((y <= 0).logical_or(y.isinf())), ops.ones_like(y), y).log()


def logaddexp(input: ms.Tensor, other: ms.Tensor) -> ms.Tensor:
    """Infinite operands give an infinite result, where MindSpore's is NaN."""
    shift = ops.stop_gradient(ops.maximum(input, other))
    shift = shift.masked_fill(shift.isinf(), 0)
    return ((input - shift).exp() + (other - shift).exp()).log() + shift


def nan_to_num(input: ms.Tensor, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> ms.Tensor:
    if is_integral(input.dtype):
        return ops.deepcopy(input)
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


def tensors_equal(input: ms.Tensor, other: ms.Tensor) -> bool:
    """`torch.equal`. MindSpore's `equal` compares element by element."""
    return input.shape == other.shape and bool((input.asnumpy() == other.asnumpy()).all())


def lerp(input: ms.Tensor, end: ms.Tensor, weight: Any) -> ms.Tensor:
    return input + (end - input) * weight
