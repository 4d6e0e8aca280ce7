"""MindSpore's `.ckpt`: a protobuf message, read and written a record at a time.

    Checkpoint { repeated Value value = 1; }
    Value      { string tag = 1; Tensor tensor = 2; }
    Tensor     { repeated int64 dims = 1; string type = 2; bytes content = 3; }

We add three fields to `Checkpoint`, which MindSpore skips: the metadata, values that it must not load, and last of all
the CRC-32 of what comes before.
"""

from __future__ import annotations

import io
import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO

import numpy as np

from ..support.checkpoint.stored import STORED_TYPES, CheckpointError, StoredBytes, StoredTensor

_VALUE, _METADATA, _HIDDEN, _SEAL = 1, 2001, 2002, 2003
_SLICE = 512 << 20  # a larger tensor takes several records with the same tag
_CHECKSUM = b"crc_num"  # with ten more bytes, the end of a file saved with `crc_check`
_TYPE_NAMES = {dtype: names.mindspore or dtype for dtype, names in STORED_TYPES.items()}


@dataclass
class Ckpt:
    tensors: dict[str, StoredTensor] = field(default_factory=dict)
    hidden: dict[str, StoredTensor] = field(default_factory=dict)
    metadata: bytes | None = None
    #: The tags of what is no tensor: strings and hash tables.
    others: list[str] = field(default_factory=list)
    #: The file ends in our checksum.
    is_sealed: bool = False
    #: It came from a safetensors file.
    is_safetensors: bool = False


def is_loadable(tensor: StoredTensor) -> bool:
    """`ms.load_checkpoint` can read the tensor. It takes the shape (0,) for a scalar."""
    return not tensor.dtype.startswith(("complex", "float8")) and tensor.shape != (0,)


def write_ckpt(file: IO[bytes], ckpt: Ckpt) -> None:
    crc = 0
    for piece in _pieces(ckpt):
        file.write(piece)
        crc = zlib.crc32(piece, crc)
        del piece  # or it would stay in memory beside the next tensor
    file.write(_header(_SEAL, 4) + crc.to_bytes(4, "big"))


def _pieces(ckpt: Ckpt) -> Iterator[bytes | memoryview]:
    if ckpt.metadata is not None:  # first, so that a reader knows what a truncated file lacks
        yield _header(_METADATA, len(ckpt.metadata)) + ckpt.metadata
    for number, tensors in ((_HIDDEN, ckpt.hidden), (_VALUE, ckpt.tensors)):
        for tag, tensor in tensors.items():
            yield from _value_pieces(number, tag, tensor)


def _value_pieces(number: int, tag: str, tensor: StoredTensor) -> Iterator[bytes | memoryview]:
    data, name, dtype = tensor.raw(), tag.encode(), _TYPE_NAMES[tensor.dtype].encode()
    description = b"".join(b"\x08" + _varint(size) for size in tensor.shape) + _header(2, len(dtype)) + dtype
    for start in range(0, len(data) or 1, _SLICE):
        content = data[start : start + _SLICE]
        inner = description + _header(3, len(content))
        outer = _header(1, len(name)) + name + _header(2, len(inner) + len(content)) + inner
        yield _header(number, len(outer) + len(content)) + outer
        yield content


def _header(number: int, size: int) -> bytes:
    return _varint(number << 3 | 2) + _varint(size)


def _varint(value: int) -> bytes:
    groups = [value >> shift & 0x7F for shift in range(0, value.bit_length() or 1, 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def is_ckpt(head: bytes) -> bool:
    """The first bytes of a file could be those of a `.ckpt`."""
    return head.startswith((_varint(_VALUE << 3 | 2), _varint(_METADATA << 3 | 2)))


def is_our_ckpt(file: IO[bytes]) -> bool:
    """`weights` wrote the file. Only its two ends are read."""
    start, seal = _varint(_METADATA << 3 | 2), _header(_SEAL, 4)
    file.seek(0)
    head = file.read(len(start))
    file.seek(max(file.seek(0, io.SEEK_END) - len(seal) - 4, 0))
    return head == start or file.read(len(seal)) == seal


def read_ckpt(file: IO[bytes]) -> Ckpt:
    """The file must stay open while tensors are read."""
    end = file.seek(0, io.SEEK_END)
    file.seek(max(end - 17, 0))
    if (trailer := file.read()).startswith(_CHECKSUM):
        end -= len(trailer)
        StoredBytes(file, 0, end).check(int.from_bytes(trailer[len(_CHECKSUM) :], "big"))
    ckpt = Ckpt()
    records: dict[tuple[int, str], tuple[str, tuple[int, ...], list[StoredBytes]]] = {}
    for number, value in _fields(StoredBytes(file, 0, end), (_VALUE, _METADATA, _HIDDEN, _SEAL)):
        if number == _METADATA:
            ckpt.metadata = _content(value)
        elif number == _SEAL:
            StoredBytes(file, 0, end - len(_header(_SEAL, 4)) - 4).check(int.from_bytes(_content(value), "big"))
            ckpt.is_sealed = True
        else:
            members = dict(_fields(value))
            tag = _content(members[1]).decode()
            parts = list(_fields(members[2])) if 2 in members else []
            dtype = _content(dict(parts)[2]).decode() if parts else "str"
            if dtype == "str":
                ckpt.others.append(tag)
                continue
            dims = tuple(size for kind, size in parts if kind == 1)
            records.setdefault((number, tag), (dtype, dims, []))[2].append(dict(parts)[3])  # type: ignore[arg-type]
    for (number, tag), record in records.items():
        (ckpt.tensors if number == _VALUE else ckpt.hidden)[tag] = _tensor(tag, *record)
    return ckpt


def _tensor(tag: str, type_name: str, dims: tuple[int, ...], slices: list[StoredBytes]) -> StoredTensor:
    dtypes: Mapping[str, str] = {name: dtype for dtype, name in _TYPE_NAMES.items()}
    if type_name not in dtypes:
        raise CheckpointError(f"{tag} is of type {type_name}, which PyTorch lacks")
    element, size = np.dtype(STORED_TYPES[dtypes[type_name]].numpy), sum(part.size for part in slices)
    shape = () if dims == (0,) and size else dims
    if math.prod(shape) * element.itemsize != size:
        raise CheckpointError(f"the file is truncated or damaged: the size of {tag} does not fit its shape")

    def read() -> np.ndarray:
        if len(slices) == 1:
            return slices[0].read(0, size).view(element).reshape(shape)
        data, done = np.empty(size, np.uint8), 0
        for part in slices:
            data[done : done + part.size] = part.read(0, part.size)
            done += part.size
        return data.view(element).reshape(shape)

    return StoredTensor(dtypes[type_name], shape, read)


def _content(value: StoredBytes | int) -> bytes:
    if isinstance(value, int):
        raise CheckpointError("the file is damaged")
    return value.read(0, value.size).tobytes()


def _fields(message: StoredBytes | int, known: tuple[int, ...] = (1, 2, 3)) -> Iterator[tuple[int, StoredBytes | int]]:
    """The fields of a message: a number, or where the bytes lie."""
    if isinstance(message, int):
        raise CheckpointError("the file is damaged")
    file, position, end = message.file, message.start, message.start + message.size
    while position < end:
        file.seek(position)
        number, wire_type = divmod(_read_varint(file), 8)
        if wire_type not in (0, 2) or number not in known:
            raise CheckpointError("the file is damaged or encrypted")
        value, start = _read_varint(file), file.tell()
        position = start + (value if wire_type else 0)
        if position > end:
            raise CheckpointError("the file is truncated")
        yield number, StoredBytes(file, start, value) if wire_type else value


def _read_varint(file: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)
        if not byte:
            raise CheckpointError("the file is truncated")
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise CheckpointError("the file is damaged")
