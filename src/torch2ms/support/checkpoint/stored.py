"""Tensors that lie in a file and are read on demand."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np

_BLOCK = 32 << 20  # bytes read at a time for a strided tensor
_MOST_AXES = 32
_MOST_REPEATED = 1 << 30  # bytes by which an expanded tensor may exceed its storage


class CheckpointError(RuntimeError):
    """A checkpoint cannot be read or written."""


class StoredType(NamedTuple):
    """One element type under its names. `numpy` holds the bits of a type that NumPy lacks."""

    numpy: str
    storage: str | None
    safetensors: str | None
    mindspore: str | None


#: By PyTorch's name of the dtype.
STORED_TYPES = {
    "float32": StoredType("<f4", "FloatStorage", "F32", "Float32"),
    "float64": StoredType("<f8", "DoubleStorage", "F64", "Float64"),
    "float16": StoredType("<f2", "HalfStorage", "F16", "Float16"),
    "bfloat16": StoredType("<u2", "BFloat16Storage", "BF16", "BFloat16"),
    "int64": StoredType("<i8", "LongStorage", "I64", "Int64"),
    "int32": StoredType("<i4", "IntStorage", "I32", "Int32"),
    "int16": StoredType("<i2", "ShortStorage", "I16", "Int16"),
    "int8": StoredType("i1", "CharStorage", "I8", "Int8"),
    "uint8": StoredType("u1", "ByteStorage", "U8", "UInt8"),
    "uint16": StoredType("<u2", None, "U16", "UInt16"),
    "uint32": StoredType("<u4", None, "U32", "UInt32"),
    "uint64": StoredType("<u8", None, "U64", "UInt64"),
    "bool": StoredType("?", "BoolStorage", "BOOL", "Bool"),
    "complex64": StoredType("<c8", "ComplexFloatStorage", "C64", "Complex64"),
    "complex128": StoredType("<c16", "ComplexDoubleStorage", None, "Complex128"),
    "float8_e4m3fn": StoredType("u1", None, "F8_E4M3", None),
    "float8_e5m2": StoredType("u1", None, "F8_E5M2", None),
}


@dataclass(eq=False)
class StoredBytes:
    """A run of bytes in an open file."""

    file: IO[bytes]
    start: int
    size: int
    crc: int = 0  # checked at the first read, and 0 if there is none to check
    big_endian: bool = False

    def read(self, offset: int, size: int) -> np.ndarray:
        if offset < 0 or offset + size > self.size:
            raise CheckpointError("the file is damaged: a tensor lies outside its storage")
        data = np.empty(size, np.uint8)
        for done, block in zip(range(0, size, _BLOCK), self._blocks(offset, size)):
            data[done : done + len(block)] = np.frombuffer(block, np.uint8)
        if self.crc:
            self.check(self.crc, data.data if size == self.size else None)
            self.crc = 0
        return data

    def check(self, crc: int, content: memoryview | None = None) -> None:
        """Refuse a run whose CRC-32 is not `crc`. It is read for that, unless the caller has its `content`."""
        found = 0
        for block in self._blocks(0, self.size) if content is None else [content]:
            found = zlib.crc32(block, found)
        if found != crc:
            raise CheckpointError("the file is damaged: a checksum does not match")

    def _blocks(self, offset: int, size: int) -> Iterator[bytes | memoryview]:
        self.file.seek(self.start + offset)
        for done in range(0, size, _BLOCK):
            wanted = min(_BLOCK, size - done)
            if len(block := self.file.read(wanted)) < wanted:
                raise CheckpointError("the file is truncated")
            yield block


@dataclass(eq=False)
class StoredTensor:
    """A tensor whose values `read` fetches. Tied tensors have the same `identity`."""

    dtype: str
    shape: tuple[int, ...]
    read: Callable[[], np.ndarray]
    identity: object = None
    requires_grad: bool = False
    is_parameter: bool = False

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(STORED_TYPES[self.dtype].numpy).itemsize

    def raw(self) -> memoryview:
        """The bytes in row-major order."""
        return np.ascontiguousarray(self.read()).reshape(-1).view(np.uint8).data


def contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape)))


def _checked_strides(shape: tuple, offset: int, strides: tuple | None, width: int, available: int) -> tuple[int, ...]:
    are_counts = all(type(n) is int and 0 <= n < 2**63 for n in (offset, *shape, *(strides or ())))
    if not are_counts or len(shape) > _MOST_AXES or (strides is not None and len(strides) != len(shape)):
        raise CheckpointError("the file is damaged: a tensor has an impossible shape")
    steps = contiguous_strides(shape) if strides is None else strides
    last = offset + sum((size - 1) * step for size, step in zip(shape, steps))
    if 0 not in shape and (last + 1) * width > available:
        raise CheckpointError("the file is damaged: a tensor lies outside its storage")
    if math.prod(shape) * width > available + _MOST_REPEATED:
        raise CheckpointError(f"a tensor of shape {shape} is expanded by more than 1 GB; save it before `expand`")
    return steps


def stored_view(
    source: StoredBytes, dtype: str, shape: tuple[int, ...], offset: int = 0, strides: tuple[int, ...] | None = None
) -> StoredTensor:
    """The tensor that starts `offset` elements into `source`."""
    element = np.dtype(STORED_TYPES[dtype].numpy)
    steps = _checked_strides(shape, offset, strides, element.itemsize, source.size)

    def read() -> np.ndarray:
        if 0 in shape:
            return np.empty(shape, element)
        if all(size == 1 or a == b for size, a, b in zip(shape, steps, contiguous_strides(shape))):
            data = source.read(offset * element.itemsize, math.prod(shape) * element.itemsize)
            array = data.view(element).reshape(shape)
        else:
            array = np.empty(shape, element)
            _gather(source, array, offset, steps)
        return array.byteswap(inplace=True) if source.big_endian else array

    return StoredTensor(dtype, shape, read, identity=(source, dtype, offset, shape, steps))


def _gather(source: StoredBytes, target: np.ndarray, offset: int, strides: tuple[int, ...]) -> None:
    """Fill `target` from a strided view, a block at a time: its storage may be far larger than it is."""
    reaches = [(size - 1) * stride for size, stride in zip(target.shape, strides)]
    span = (sum(reaches) + 1) * target.itemsize
    if span <= _BLOCK:
        block = source.read(offset * target.itemsize, span).view(target.dtype)
        target[...] = np.lib.stride_tricks.as_strided(block, target.shape, [n * target.itemsize for n in strides])
        return
    axis = max(range(target.ndim), key=lambda axis: strides[axis] if reaches[axis] else 0)
    half = target.shape[axis] // 2
    first, second = np.split(target, [half], axis)
    _gather(source, first, offset, strides)
    _gather(source, second, offset + half * strides[axis], strides)
