"""Making tensors, with PyTorch's choice of dtype."""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..errors import unsupported
from .dtypes import as_dtype, as_number, cast, is_integral, scalar_dtype


def as_shape(*size: Any) -> tuple:
    """Plain ints, from `2, 3` or from `(2, 3)`."""
    if len(size) == 1 and isinstance(size[0], (tuple, list)):
        size = tuple(size[0])
    return tuple([int(length) for length in size])


def _plain(data: Any) -> Any:
    """Nested data as NumPy takes it, with Python's floats as float32 so that they widen nothing."""
    if isinstance(data, ms.Tensor):
        return data.asnumpy().reshape(()) if data.size == 1 else data.asnumpy()
    if isinstance(data, (np.ndarray, np.generic, str)):
        return data
    if isinstance(data, (float, complex)):
        return np.float32(data) if isinstance(data, float) else np.complex64(data)
    return [_plain(item) for item in data] if hasattr(data, "__len__") else data


def _has_float64(data: Any) -> bool:
    if isinstance(data, list):
        return any(map(_has_float64, data))
    return getattr(data, "dtype", None) in ("float64", "complex128")


def _exact(data: Any) -> Any:
    """Nested data as NumPy takes it, with every digit kept."""
    if isinstance(data, ms.Tensor):
        return data.item() if data.size == 1 else data.asnumpy()
    return [_exact(item) for item in data] if isinstance(data, (list, tuple, range)) else data


def make_tensor(data: Any, dtype: Any = None, device: Any = None) -> ms.Tensor:
    """`torch.tensor`: a copy of the data, with no gradient."""
    if isinstance(data, ms.Tensor):
        return cast(ops.deepcopy(ops.stop_gradient(data)), dtype)
    if isinstance(data, (int, float)):
        return ms.Tensor(data, as_dtype(dtype))
    array = np.array(_exact(data))
    if array.dtype.kind not in "biufc":
        raise TypeError(f"cannot make a tensor of {array.dtype} data")
    if dtype is None and array.dtype in ("float64", "complex128") and not _has_float64(_plain(data)):
        dtype = ms.float32 if array.dtype.kind == "f" else ms.complex64
    elif dtype is None and array.dtype == "int64":
        array = np.array(_plain(data))
    return ms.Tensor(array, as_dtype(dtype))


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> ms.Tensor:
    """A tensor as it is, an array with its memory shared, anything else copied."""
    if isinstance(data, ms.Tensor):
        return cast(data, dtype)
    if isinstance(data, (int, float)) or not isinstance(data, np.ndarray):
        return make_tensor(data, dtype)
    return cast(ms.from_numpy(data), dtype)


def full(size: Any, fill_value: Any, *, dtype: Any = None, device: Any = None) -> ms.Tensor:
    return ops.full(as_shape(size), as_number(fill_value), dtype=as_dtype(dtype) or scalar_dtype(fill_value))


class _Size(tuple):
    """The shape of a tensor, which MindSpore gives as a plain tuple."""


def size_or_data(owner: Any) -> Any:
    """`owner.shape` for an old constructor, which takes a tensor's for a size and any other for data."""
    return _Size(owner.shape) if isinstance(owner, ms.Tensor) else list(owner.shape)


def _legacy_tensor(dtype: Any, *args: Any, size: Any = None, device: Any = None) -> ms.Tensor:
    """The old constructors take either sizes or data."""
    if size is not None:
        return full(size, 0, dtype=dtype)
    if len(args) != 1 or isinstance(args[0], (int, np.integer)):
        return full(args or (0,), 0, dtype=dtype)
    (data,) = args
    if isinstance(data, _Size):
        return full(tuple(data), 0, dtype=dtype)
    if isinstance(data, tuple) and 0 < len(data) <= 8 and all(type(item) is int and item >= 0 for item in data):
        unsupported("TM103", f"{data} may be a shape or data: pass a list for data, or call ops.zeros(shape)")
    if isinstance(data, ms.Tensor) and not data.ndim and data.dtype == ms.int64 != dtype:
        return full(args, 0, dtype=dtype)
    return as_tensor(data, dtype)


def float_tensor(*args: Any, **options: Any) -> ms.Tensor:
    """`torch.Tensor(...)`: float32 zeros of the given sizes, or the given data as float32."""
    if len(args) == 1 and isinstance(args[0], ms.Tensor) and args[0].ndim:
        return args[0]
    return _legacy_tensor(ms.float32, *args, **options)


def new_like(input: ms.Tensor, *args: Any, **options: Any) -> ms.Tensor:
    """`Tensor.new(...)`: zeros of the given sizes, or the given data, in the dtype of `input`."""
    return _legacy_tensor(input.dtype, *args, **options)


class _TensorType(type):
    """Classes such as FloatTensor make plain tensors, and count each tensor of their dtype as an instance."""

    dtype: Any
    is_cuda = False

    def __call__(cls, *args: Any, **options: Any) -> ms.Tensor:
        return _legacy_tensor(cls.dtype, *args, **options)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, ms.Tensor) and value.dtype == cls.dtype


class FloatTensor(metaclass=_TensorType):
    dtype = ms.float32


class DoubleTensor(metaclass=_TensorType):
    dtype = ms.float64


class HalfTensor(metaclass=_TensorType):
    dtype = ms.float16


class BFloat16Tensor(metaclass=_TensorType):
    dtype = ms.bfloat16


class LongTensor(metaclass=_TensorType):
    dtype = ms.int64


class IntTensor(metaclass=_TensorType):
    dtype = ms.int32


class ShortTensor(metaclass=_TensorType):
    dtype = ms.int16


class CharTensor(metaclass=_TensorType):
    dtype = ms.int8


class ByteTensor(metaclass=_TensorType):
    dtype = ms.uint8


class BoolTensor(metaclass=_TensorType):
    dtype = ms.bool_


def arange(start: Any = 0, end: Any = None, step: Any = 1, *, dtype: Any = None, device: Any = None) -> ms.Tensor:
    """Counts the steps in float64. `ops.arange` does it in float32, and may give one element fewer."""
    start, end, step = map(as_number, (0, start, step) if end is None else (start, end, step))
    dtype = as_dtype(dtype) or (ms.int64 if isinstance(start + end + step, int) else ms.float32)
    if dtype == ms.int64:  # PyTorch cuts the bounds first.
        return ops.arange(int(start), int(end), int(step))
    counts = np.arange(math.ceil((end - start) / step))
    return ms.Tensor(int(start) + int(step) * counts if is_integral(dtype) else start + step * counts, dtype)


def closed_range(start: Any, end: Any, step: Any = 1, *, dtype: Any = None, device: Any = None) -> ms.Tensor:
    """`torch.range`, which includes its end."""
    start, end, step = map(as_number, (start, end, step))
    return ms.Tensor(start + step * np.arange(int((end - start) / step + 1)), as_dtype(dtype) or ms.float32)


def linspace(start: Any, end: Any, steps: Any, *, dtype: Any = None, device: Any = None) -> ms.Tensor:
    """Each half is counted from its own end, as in PyTorch, so that the values also agree when cut to integers."""
    dtype, steps = as_dtype(dtype) or ms.float32, int(steps)
    precision: Any = np.float32 if dtype == ms.float32 else np.float64 if dtype.is_floating_point else int
    first, last = precision(as_number(start)), precision(as_number(end))
    step = float(last - first) / max(steps - 1, 1)
    step = float(np.float32(step)) if dtype == ms.float32 else step
    index = np.arange(steps, dtype=np.float64)
    values = np.where(index < max(steps // 2, 1), first + step * index, last - step * (steps - 1 - index))
    return ms.Tensor(values, dtype)


def logspace(start: Any, end: Any, steps: Any, base: float = 10.0, *, dtype: Any = None, device: Any = None) -> Any:
    dtype = as_dtype(dtype) or ms.float32
    first, last = map(int if is_integral(dtype) else float, (start, end))
    return ms.Tensor(np.logspace(first, last, int(steps), base=base), dtype)


def signal_window(shape: Any, length: int, periodic: bool = True, dtype: Any = None) -> ms.Tensor:
    """The window that a NumPy function such as `np.hanning` gives. A periodic one lacks the repeated last point."""
    return ms.Tensor(shape(length + (periodic and length > 1))[:length], dtype or ms.float32)


def raised_cosine(alpha: float, beta: float) -> Any:
    """A shape for `signal_window`: Hamming's, with other coefficients."""
    return lambda n: alpha - beta * np.cos(np.linspace(0, 2 * np.pi, n)) if n > 1 else np.ones(n)
