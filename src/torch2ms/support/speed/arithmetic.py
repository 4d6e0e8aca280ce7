"""The CPU kernels for division, squares and broadcasting take one element at a time. Others do the same work faster."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import ops

from ..mends.kernels import _patch_all
from .sizes import _suits

_real_div = ops.RealDiv()


def _spread_over(large: Any, small: Any) -> Any:
    """`small`, repeated to the shape of `large` if it broadcasts to that."""
    if not (_suits(large) and isinstance(small, ms.Tensor) and 1 < small.size < large.size):
        return small
    shape = (1,) * (large.ndim - small.ndim) + small.shape
    fits = len(shape) == large.ndim <= 4 and all(length in (1, full) for length, full in zip(shape, large.shape))
    if not fits or small.dtype is not ms.float32:
        return small
    return ops.tile(small, tuple(full // length for length, full in zip(shape, large.shape)))


def _of_one_shape(native: Callable, input: Any, other: Any) -> Any:
    return native(_spread_over(other, input), _spread_over(input, other))


def _quotient(native: Callable, input: Any, other: Any) -> Any:
    if _suits(input) and (type(other) in (int, float) or getattr(other, "dtype", None) is ms.float32):
        divisor = other if isinstance(other, ms.Tensor) else ms.Tensor(float(other), ms.float32)
        spread = _spread_over(input, divisor)
        if spread.shape in ((), input.shape):
            return _real_div(input, spread)
    return native(input, other)


def _square(native: Callable, input: Any, *args: Any, **kwargs: Any) -> Any:
    is_square = len(args) == 1 and type(args[0]) in (int, float) and args[0] == 2
    return input * input if is_square and _suits(input, 1) else native(input, *args, **kwargs)


def speed_up_arithmetic() -> None:
    """Division, squares and broadcasting of large tensors take a third of the time. The exact GELU divides."""
    _patch_all("__add__ __sub__ __mul__", _of_one_shape)
    _patch_all("__truediv__ Div", _quotient)
    _patch_all("__pow__ pow", _square)


speed_up_arithmetic()
