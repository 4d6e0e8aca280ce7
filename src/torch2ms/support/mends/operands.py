"""How operands meet: numbers, NumPy's values and tensors of other dtypes. All devices share MindSpore's code for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..release import _RELEASE
from ..tensors.dtypes import _operands, as_number, is_integral, result_type
from .kernels import _patch_all


def _agree(input: Any, other: Any) -> bool:
    """MindSpore takes the pair as PyTorch does. Nearly every pair in a model is such a one."""
    if not isinstance(input, ms.Tensor):
        return not isinstance(other, ms.Tensor) or _agree(other, input)
    dtype, kind = input.dtype, type(other)
    if kind is float or kind is int:
        return dtype is ms.float32 or (kind is int and dtype is ms.int64)
    if isinstance(other, ms.Tensor):
        return other.dtype is dtype or dtype.is_complex or other.dtype.is_complex
    return not isinstance(other, (int, np.ndarray, np.number, np.bool_))


def _promoted(symbol: str, native: Callable, *args: Any, **kwargs: Any) -> Any:
    if len(args) < 2 or _agree(args[0], args[1]):
        return native(*args, **kwargs)
    input, other = (as_number(x) if isinstance(x, np.generic) else x for x in args[:2])
    input, other = (ms.Tensor(x) if isinstance(x, np.ndarray) else x for x in (input, other))
    dtype = result_type(input, other)
    if symbol == "/" and is_integral(dtype):
        dtype = ms.float32
    if symbol and dtype.is_floating_point and dtype.itemsize == 2:  # A factor may lie outside the range of float16.
        return native(*_operands(input, other, ms.float32), *args[2:], **kwargs).to(dtype)
    return native(*_operands(input, other, dtype), *args[2:], **kwargs)


def mend_operands() -> None:
    _patch_all("__mul__ mul Mul __floordiv__ FloorDiv", _promoted, "*", cpu_only=False)
    _patch_all("__truediv__ div true_divide Div", _promoted, "/", cpu_only=False)
    others = (
        "__add__ __sub__ __rsub__ __rfloordiv__ __mod__ __pow__ __rpow__ __and__ __or__ __xor__ "
        "__eq__ __ne__ __lt__ __le__ __gt__ __ge__ add sub remainder pow maximum minimum eq ne lt le gt ge "
        "Add Sub Pow Maximum Minimum Equal NotEqual LessEqual Greater GreaterEqual BitwiseAnd BitwiseOr "
        "BitwiseXor"
    )
    _patch_all(others, _promoted, "", cpu_only=False)
    for name in ("and", "or", "xor"):
        _patch_all(f"__r{name}__", _reflected, f"__{name}__", cpu_only=False)
    ms.Tensor.__array_priority__ = 1000  # NumPy's operators then leave the work to the tensor's.


def _reflected(name: str, native: None, input: ms.Tensor, other: Any) -> ms.Tensor:
    return getattr(input, name)(other)


def _where(native: Callable, condition: Any, input: Any, other: Any) -> ms.Tensor:
    if all(isinstance(x, ms.Tensor) and x.dtype is ms.bool_ for x in (input, other)):  # no kernel takes them
        return (condition & input) | (~condition & other)

    def select(input: Any, other: Any) -> ms.Tensor:
        if getattr(input, "dtype", None) in (ms.uint8, ms.int8, ms.int16):  # nor these
            return native(condition, input.int(), other.int()).to(input.dtype)
        return native(condition, input, other)

    return _promoted("", select, input, other)


def _masked_fill(native: Callable, input: ms.Tensor, mask: Any, value: Any) -> ms.Tensor:
    if _RELEASE < (2, 9):  # its kernel refuses an int for a float, and its gradient lets NaN through the mask
        value = value.to(input.dtype) if isinstance(value, ms.Tensor) else ms.Tensor(value, input.dtype)
        return ops.where(mask, value, input)
    if not isinstance(value, ms.Tensor) and input.dtype is not ms.float32:
        value = ms.Tensor(value, input.dtype)
    return native(input, mask, value)


def mend_fill_values() -> None:
    _patch_all("Select", _where, cpu_only=False)
    _patch_all("masked_fill", _masked_fill, cpu_only=False)


def _invert(native: Callable, input: ms.Tensor) -> ms.Tensor:
    return native(input) if input.dtype is ms.bool_ else input ^ (255 if input.dtype is ms.uint8 else -1)


def mend_inversion() -> None:
    _patch_all("__invert__", _invert, cpu_only=False)


def _cast_without_gradient(native: Callable, input: ms.Tensor, *args: Any, **kwargs: Any) -> ms.Tensor:
    result = native(input, *args, **kwargs)
    return ops.stop_gradient(result) if is_integral(result.dtype) and not is_integral(input.dtype) else result


def mend_casts() -> None:
    _patch_all("to type_as", _cast_without_gradient, cpu_only=False)
