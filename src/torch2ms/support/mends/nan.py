"""MindSpore's CPU kernels lose NaN where PyTorch's pass it on. Looking for one costs far less than the kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..tensors.dtypes import _operands
from .kernels import _has_nan, _holds_floats, _patch_all


def _relu(native: Callable, input: Any) -> ms.Tensor:
    result = native(input)
    return ops.where(input.isnan(), input, result) if _has_nan(input) else result


def mend_relu() -> None:
    _patch_all("ReLU", _relu)


def _softmax(is_log: bool, native: Any, input: ms.Tensor, *given: Any) -> ms.Tensor:
    if not input.ndim:
        return _softmax(is_log, native, input.reshape(1), *given).reshape(())
    axes = tuple(np.ravel(given[0] if given else native.args[0].axis).tolist())
    if not is_log and all(input.shape[axis] == 1 for axis in axes):  # Later gradients would leave out their sum.
        return input * 0 + 1
    if is_log and input.dtype is ms.float64:  # The kernel and its gradient compute in float32.
        shifted = input - ops.stop_gradient(input).amax(axes, True)
        return shifted - shifted.exp().sum(axes, True).log()
    result = native(input, *given)
    values = input.asnumpy() if _holds_floats(input) else np.zeros(1)
    if not (np.isfinite(values).all() or np.isfinite(values.max(axes)).all()):
        with np.errstate(all="ignore"):
            gaps = values - values.max(axes, keepdims=True).astype(np.float64)
            logarithm = gaps - np.log(np.exp(gaps).sum(axes, keepdims=True))
            result.asnumpy()[...] = logarithm if is_log else np.exp(logarithm)
    return result


def mend_softmax() -> None:
    _patch_all("Softmax", _softmax, False)
    _patch_all("LogSoftmax", _softmax, True)


def _parts(result: Any) -> tuple:
    return result if isinstance(result, tuple) else (result,)


def _extreme(winner: float, native: Callable, *args: Any, **kwargs: Any) -> Any:
    """With NaN as the only value that is `winner`, the kernel finds its place."""
    result = native(*args, **kwargs)
    if any(map(_has_nan, args)):
        keys = [ms.Tensor(np.array(np.nan_to_num(x.asnumpy(), nan=winner))) if _holds_floats(x) else x for x in args]
        for part, found in zip(_parts(result), _parts(native(*keys, **kwargs))):
            if not part.is_floating_point():
                part.asnumpy()[...] = found.asnumpy()
            else:
                part.asnumpy()[found.asnumpy() == winner] = np.nan
    return result


def mend_extremes() -> None:
    _patch_all("max argmax maximum ReduceMax Argmax Maximum", _extreme, np.inf)
    _patch_all("min minimum ReduceMin Argmin Minimum", _extreme, -np.inf)


def _clamp(native: Callable, input: ms.Tensor, min: Any = None, max: Any = None) -> ms.Tensor:
    """The kernel also rounds its bounds to float32, and does not broadcast the input to them."""
    numbers = (int, float) if input.is_floating_point() else (int,)
    is_plain = all(bound is None or type(bound) in numbers for bound in (min, max))
    if is_plain and input.dtype is not ms.float64 and input.dtype is not ms.bool_ and not _has_nan(input):
        return native(input, min, max)
    for bound, is_within in ((min, ops.ge), (max, ops.le)):
        if bound is not None:
            input, bound = _operands(input, bound)
            others = ops.where(input.isnan(), ops.stop_gradient(input), bound)
            input = ops.where(is_within(input, bound), input, others)
    return input


def mend_clamp() -> None:
    _patch_all("clamp clip ClampScalar ClampTensor", _clamp)


def _places_in_order(values: np.ndarray, axis: int, descending: bool) -> np.ndarray:
    """NaN is the largest value, and equal values keep their order."""
    if not descending:
        return values.argsort(axis, "stable")
    return values.shape[axis] - 1 - np.flip(np.flip(values, axis).argsort(axis, "stable"), axis)


def _sort(native: Any, input: ms.Tensor) -> tuple:
    """The kernel takes float64 for float32. Its gradient sorts again, and puts equal values in another order."""
    axis, descending = native.args[0].axis, native.args[0].descending
    values, indices = native(input)
    if not _holds_floats(input):
        return values, indices
    if input.dtype is ms.float32 and not _has_nan(input):
        ordered = np.moveaxis(values.asnumpy(), axis, 0)
        if (ordered[1:] != ordered[:-1]).all():
            return values, indices
    indices.asnumpy()[...] = _places_in_order(input.asnumpy(), axis, descending)
    return ops.gather_elements(input, axis, ops.stop_gradient(indices)), indices


def _topk(native: Callable, input: ms.Tensor, k: Any) -> tuple:
    values, indices = native(input, k)
    if _has_nan(input):
        indices.asnumpy()[...] = places = _places_in_order(input.asnumpy(), -1, True)[..., : indices.shape[-1]]
        values.asnumpy()[...] = np.take_along_axis(input.asnumpy(), places, -1)
    return values, indices


def mend_sort() -> None:
    _patch_all("Sort", _sort)


def mend_topk() -> None:
    _patch_all("TopK", _topk)


def _divide(native: Callable, *args: Any, **kwargs: Any) -> Any:
    """For a divisor of zero, the kernel looks only at whether the dividend is above, below or at zero."""
    result = native(*args, **kwargs)
    operands = [*args, *(value for value in kwargs.values() if value is not None)]
    if len(operands) != 2 or ms.bfloat16 is getattr(operands[1], "dtype", None) or not _holds_floats(result):
        return result
    divisor = operands[1].asnumpy() if isinstance(operands[1], ms.Tensor) else operands[1]
    if not np.all(divisor):
        dividend = operands[0].to(ms.float64).asnumpy() if isinstance(operands[0], ms.Tensor) else operands[0]
        with np.errstate(all="ignore"):
            np.divide(dividend, divisor, out=result.asnumpy(), where=np.equal(divisor, 0))
    return result


def mend_division_by_zero() -> None:
    _patch_all("__truediv__ div true_divide Div", _divide)
