"""CPU kernels that lose digits which PyTorch's keep."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..tensors.dtypes import _operands, is_integral
from .kernels import _holds_floats, _patch_all


def _recomputed(function: Callable, native: Callable, input: Any) -> ms.Tensor:
    """Rounded once from float64, so that a whole result is exact."""
    result = native(input)
    if _holds_floats(result):
        with np.errstate(all="ignore"):
            function(input.asnumpy(), out=result.asnumpy(), dtype=np.float64)
    return result


def mend_logarithms() -> None:
    for name in ("log", "log2", "log10", "log1p", "expm1"):
        _patch_all(f"{name} {name.capitalize()}", _recomputed, getattr(np, name))


def mend_tanh() -> None:
    _patch_all("tanh Tanh", _recomputed, np.tanh)


def mend_special_functions() -> None:
    from scipy import special  # MindSpore requires it

    _patch_all("Erfinv", _recomputed, special.erfinv)
    _patch_all("Digamma", _recomputed, special.digamma)


def _divided(function: Callable, native: Callable, input: Any, other: Any) -> ms.Tensor:
    result = native(input, other)
    if result.size and result.dtype is not ms.bfloat16:
        values = result.asnumpy()
        with np.errstate(all="ignore"):
            function(np.asarray(input), np.asarray(other), out=values, dtype=values.dtype, casting="unsafe")
    return result


def mend_division() -> None:
    _patch_all("FloorDiv", _divided, np.floor_divide)
    _patch_all("__mod__ remainder", _divided, np.remainder)
    _patch_all("__rmod__", lambda native, input, other: operator.mod(*_operands(other, input)))


def _power(native: Callable, input: Any, exponent: Any) -> ms.Tensor:
    result = native(input, exponent)
    if not result.size or result.dtype.is_complex or ms.bfloat16 in (result.dtype, getattr(exponent, "dtype", None)):
        return result
    exponents = np.asarray(exponent)
    if is_integral(result.dtype):
        base, values = np.asarray(input), result.asnumpy()
        np.power(base, np.where(exponents < 0, exponents % 2, exponents), values, dtype=values.dtype, casting="unsafe")
        values *= (exponents >= 0) | (abs(base) == 1)
    elif _holds_floats(input) and not exponents.all():  # The gradient of 0 ** 0 is 0, where the kernel's is NaN.
        return native(ops.where((input == 0) & (exponent == 0), ops.ones_like(input), input), exponent)
    return result


def mend_power() -> None:
    _patch_all("__pow__ pow Pow", _power)


def _total(function: Callable, native: Callable, input: Any, *args: Any, **kwargs: Any) -> ms.Tensor:
    """The kernels add int64 in float64, and float32 one by one."""
    result = native(input, *args, **kwargs)
    dtype = result.dtype
    is_long = dtype is ms.float32 and input.size > result.size << 14
    if (is_long or dtype is ms.int64) and input.dtype is dtype and input.size > 1:
        axes = args[0] if args else kwargs.get("dim", kwargs.get("axis"))
        axes = None if axes is None else tuple(np.ravel(axes)) or None
        with np.errstate(all="ignore"):
            total = function(input.asnumpy(), axes, np.float64 if is_long else np.int64)
            result.asnumpy()[...] = total.reshape(result.shape)
    return result


def mend_sums() -> None:
    _patch_all("sum SumExt", _total, np.sum)
    _patch_all("mean ReduceMean", _total, np.mean)


def _below_one(native: Callable, shape: Any) -> ms.Tensor:
    result = native(shape)
    values = result.asnumpy()
    np.minimum(values, np.float32(1 - 2**-24), out=values)
    return result


def mend_rand() -> None:
    _patch_all("UniformReal", _below_one)


def _in_float32(native: Callable, input: ms.Tensor, *args: Any, **kwargs: Any) -> ms.Tensor:
    if input.dtype is ms.float16:
        return native(input.float(), *args, **kwargs).half()
    return native(input, *args, **kwargs)


def mend_float16() -> None:
    _patch_all("var sinc Sinc", _in_float32)


def mend_float16_activations() -> None:
    _patch_all("sigmoid Sigmoid Softmax LogSoftmax", _in_float32)
