"""MindSpore's CPU kernels lose NaN where PyTorch's pass it on. Looking for one costs far less than the kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from .patching import _patch


def _lowest(input: Any) -> float:
    """NaN if there is one."""
    is_plain = isinstance(input, ms.Tensor) and input.dtype in (ms.float32, ms.float16, ms.float64) and input.size
    return input.asnumpy().min() if is_plain else 0.0


def _relu(native: Callable, primitive: Any, input: Any) -> ms.Tensor:
    result = native(primitive, input)
    return ops.where(input.isnan(), input, result) if np.isnan(_lowest(input)) else result


def mend_relu() -> None:
    _patch(ops.ReLU, "__call__", _relu)


def _softmax(native: Callable, primitive: Any, input: Any, *given: Any) -> ms.Tensor:
    if _lowest(input) > -np.inf:
        return native(primitive, input, *given)
    is_masked = (input == -np.inf).all(given[0] if given else primitive.axis, True)
    result = native(primitive, input.masked_fill(is_masked, 0), *given)
    return result + ops.where(is_masked, np.nan, 0.0).to(input.dtype)


def mend_softmax() -> None:
    for owner in (ops.Softmax, type(ops.auto_generate.pyboost_inner_prim.softmax_impl)):
        _patch(owner, "__call__", _softmax)
