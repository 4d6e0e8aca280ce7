"""Activations whose CPU kernels lose NaN or small results, or have another gradient at a kink."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from .kernels import _has_nan, _holds_floats, _patch_all


def _relu6(native: Callable, input: ms.Tensor) -> ms.Tensor:
    if input.dtype is ms.float32 and not (_has_nan(input) or (input.asnumpy() == 6).any()):
        return native(input)
    return input.masked_fill(input <= 0, 0.0).masked_fill(input >= 6, 6.0)


def mend_relu6() -> None:
    _patch_all("ReLU6", _relu6)


def _hardswish(native: Callable, input: ms.Tensor) -> ms.Tensor:
    if not _holds_floats(input) or not np.isin(input.asnumpy(), (-np.inf, -3, 3)).any():
        return native(input)
    return ops.where(input.abs() >= 3, input * (ops.stop_gradient(input) > 0), native(input))


def mend_hardswish() -> None:
    _patch_all("HSwish", _hardswish)


def _below_zero(function: Callable, native: Callable, input: ms.Tensor) -> ms.Tensor:
    """There, and for NaN, the result is `function(input)`."""
    result = native(input)
    if _holds_floats(input):
        values = input.asnumpy()
        with np.errstate(all="ignore"):
            exact = function(values if input.dtype is ms.float64 else values.astype(np.float32, copy=False))
        np.copyto(result.asnumpy(), exact, where=~(values > 0))
    return result


def mend_softplus() -> None:
    _patch_all("Softplus", _below_zero, lambda values: np.log1p(np.exp(values)))


def mend_elu() -> None:
    _patch_all("Elu", _below_zero, np.expm1)


def _shrink(native: Callable, input: ms.Tensor, *given: Any) -> ms.Tensor:
    result = native(input, *given)
    return ops.where(input.isnan(), input, result) if _has_nan(input) else result


def mend_shrinks() -> None:
    _patch_all("HShrink SoftShrink", _shrink)
