"""Dtypes, their limits, promotion and casts."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..errors import unsupported

_TYPE_NAMES = {
    "FloatTensor": ms.float32,
    "DoubleTensor": ms.float64,
    "HalfTensor": ms.float16,
    "BFloat16Tensor": ms.bfloat16,
    "LongTensor": ms.int64,
    "IntTensor": ms.int32,
    "ShortTensor": ms.int16,
    "CharTensor": ms.int8,
    "ByteTensor": ms.uint8,
    "BoolTensor": ms.bool_,
    "ComplexFloatTensor": ms.complex64,
    "ComplexDoubleTensor": ms.complex128,
}


_NEITHER_HOLDS_THE_OTHER = (
    (ms.uint8, ms.int8, ms.int16),
    (ms.float16, ms.bfloat16, ms.float32),
    (ms.float64, ms.complex64, ms.complex128),
)


def as_dtype(dtype: Any) -> Any:
    """MindSpore's dtype for a dtype, a Python type, a class such as FloatTensor, or the name of that class."""
    if isinstance(dtype, str):
        return _TYPE_NAMES[dtype.rpartition(".")[2]]
    if getattr(dtype, "__name__", "") == "float_tensor":  # what `torch.Tensor` is as a value
        return ms.float32
    if isinstance(dtype, type):
        python_types = {float: ms.float64, int: ms.int64, bool: ms.bool_, complex: ms.complex128, ms.Tensor: ms.float32}
        return python_types[dtype] if dtype in python_types else vars(dtype)["dtype"]
    return dtype


def is_integral(dtype: Any) -> bool:
    """An integer dtype, or bool."""
    return not (dtype.is_floating_point or dtype.is_complex)


def as_float(input: ms.Tensor) -> ms.Tensor:
    """Integers and booleans as float32, which is what functions such as exp need."""
    return input.float() if is_integral(input.dtype) else input


def cast(input: ms.Tensor, dtype: Any) -> ms.Tensor:
    """The tensor in another dtype. No gradient passes through integers, as it would with MindSpore's `to`."""
    dtype = as_dtype(dtype)
    if dtype is None or dtype == input.dtype:
        return input
    return (ops.stop_gradient(input) if is_integral(dtype) else input).to(dtype)


def tensor_to(input: ms.Tensor, *targets: Any, dtype: Any = None, copy: bool = False, **options: Any) -> ms.Tensor:
    """`Tensor.to`: takes the dtype of a dtype or tensor among the arguments, and ignores devices."""
    for target in list(targets) + list(options.values()):
        if isinstance(target, ms.Tensor):
            dtype = target.dtype
        elif not (target is None or isinstance(target, (str, int))):
            dtype = target
    return cast(ops.deepcopy(input) if copy else input, dtype)


def tensor_type(input: ms.Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """`Tensor.type`: casts, or without a dtype gives a name such as "torch.FloatTensor"."""
    if dtype is None:
        return next(f"torch.{name}" for name, named in _TYPE_NAMES.items() if named == input.dtype)
    return cast(input, dtype)


def typename(value: Any) -> str:
    if isinstance(value, ms.Tensor):
        return tensor_type(value)
    named = value if hasattr(value, "__qualname__") else type(value)
    return named.__qualname__ if named.__module__ == "builtins" else f"{named.__module__}.{named.__qualname__}"


def _category(dtype: Any) -> int:
    return 3 if dtype.is_complex else 2 if dtype.is_floating_point else int(dtype != ms.bool_)


def promote_types(type1: Any, type2: Any) -> Any:
    if type1 == type2:
        return type1
    for first, second, wider in _NEITHER_HOLDS_THE_OTHER:
        if (type1 == first and type2 == second) or (type1 == second and type2 == first):
            return wider
    if _category(type1) != _category(type2):
        return type1 if _category(type1) > _category(type2) else type2
    return type1 if type1.itemsize > type2.itemsize else type2


def as_number(value: Any) -> Any:
    """A Python number for a NumPy scalar or a tensor of one element."""
    return value.item() if hasattr(value, "item") else value


def scalar_dtype(value: Any) -> Any:
    """The dtype of a tensor made from this number."""
    value = as_number(value)
    if isinstance(value, int):
        return ms.bool_ if isinstance(value, bool) else ms.int64
    return ms.float32 if isinstance(value, float) else ms.complex64


def _ranked(value: Any) -> tuple:
    return (2 if value.ndim else 1, value.dtype) if isinstance(value, ms.Tensor) else (0, scalar_dtype(value))


def result_type(tensor: Any, other: Any) -> Any:
    """Tensors with axes decide, then 0-d tensors, then numbers; a weaker operand counts only if of a higher kind."""
    first, second = _ranked(tensor), _ranked(other)
    (low, weak), (high, strong) = (first, second) if first[0] <= second[0] else (second, first)
    return promote_types(weak, strong) if low == high or _category(weak) > _category(strong) else strong


def _operands(input: Any, other: Any, dtype: Any = None) -> list:
    """Both as tensors of one dtype, by default the result's."""
    dtype = dtype or result_type(input, other)
    return [x.to(dtype) if isinstance(x, ms.Tensor) else ms.Tensor(as_number(x), dtype) for x in (input, other)]


def _widened(input: ms.Tensor) -> ms.Tensor:
    """Floats of 16 bits as float32, in which PyTorch computes what lies between an input and its result."""
    return input.float() if input.dtype in (ms.float16, ms.bfloat16) else input


def promote(tensors: Sequence[ms.Tensor]) -> list:
    """The tensors in their common dtype."""
    dtype = tensors[0].dtype
    for tensor in tensors:
        dtype = promote_types(dtype, tensor.dtype)
    return [tensor.to(dtype) for tensor in tensors]


def finfo(type: Any = ms.float32) -> SimpleNamespace:
    dtype = as_dtype(type)
    if dtype == ms.bfloat16:
        eps, largest, tiny, resolution = 2.0**-7, (2 - 2.0**-7) * 2.0**127, 2.0**-126, 0.01
    elif is_integral(dtype):
        raise TypeError(f"finfo() needs a floating-point dtype, not {dtype}")
    else:
        dtype = dtype.to_real()
        info = np.finfo(f"float{8 * dtype.itemsize}")
        eps, largest, tiny, resolution = float(info.eps), float(info.max), float(info.tiny), 10.0**-info.precision
    return SimpleNamespace(
        bits=8 * dtype.itemsize,
        dtype=str(dtype).lower(),
        eps=eps,
        max=largest,
        min=-largest,
        tiny=tiny,
        smallest_normal=tiny,
        resolution=resolution,
    )


def iinfo(type: Any) -> np.iinfo:
    return np.iinfo(str(as_dtype(type)).lower())


def set_default_dtype(d: Any) -> None:
    if as_dtype(d) != ms.float32:
        unsupported("TM103", "MindSpore's default dtype is always float32: pass dtype= where tensors are made")
