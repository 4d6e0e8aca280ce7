"""Reads a state dict into memory, from each of the formats that `torch.load` takes."""

from __future__ import annotations

import io
import os
import struct
import tarfile
import zipfile
from contextlib import nullcontext
from typing import IO, Any

import numpy as np
import safetensors

from .errors import _LEGACY_MAGIC, _LEGACY_VERSION, checkpoint_errors, checkpoint_format
from .stored import STORED_TYPES, CheckpointError
from .weights_pickle import _DTYPES, _flat, _unpickle, _View


def _size(dtype: str, count: int) -> int:
    return int(count) * np.dtype(STORED_TYPES[_flat(dtype)].numpy).itemsize


def _counted_bytes(file: IO[bytes], dtype: str, count: int | None = None) -> bytes:
    (found,) = struct.unpack("<Q", file.read(8))
    if count not in (None, found) or len(data := file.read(_size(dtype, found))) < _size(dtype, found):
        raise CheckpointError("the file is truncated, or a storage has the wrong size")
    return data


def _zip_state(file: IO[bytes], data: dict) -> Any:
    archive = zipfile.ZipFile(file)
    members: dict = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
    if "constants.pkl" in members or "data.pkl" not in members:
        raise CheckpointError("this is a TorchScript archive, or was not written by torch.save")

    def read(name: str, size: int | None = None) -> bytes:
        entry = members[name]
        if size not in (None, entry.file_size) or entry.header_offset < 0 or entry.compress_type not in (0, 8):
            raise CheckpointError(f"the file is damaged at {name}")
        entry.CRC = entry.CRC or None  # PyTorch can be told to write none
        return archive.read(entry)

    def storage(saved: tuple) -> tuple:
        dtype, key, _, count = map(_flat, saved[1:] if saved[0] == "storage" else ())
        data[key] = data.get(key) or read(f"data/{key}", _size(dtype, count))
        return key, dtype, 0

    data[None] = ">" if "byteorder" in members and read("byteorder") == b"big" else "<"
    return _unpickle(io.BytesIO(read("data.pkl")), storage)


def _legacy_state(file: IO[bytes], data: dict) -> Any:
    def storage(saved: tuple) -> tuple:
        dtype, key, _, count, view = saved[1:] if saved[0] == "storage" else ()
        sizes.setdefault(_flat(key), (dtype, count))
        return key, sizes[key][0], int(view[1]) if view else 0

    sizes: dict = {}
    if [_unpickle(file) for _ in range(3)][:2] != [_LEGACY_MAGIC, _LEGACY_VERSION]:
        raise CheckpointError("the file is damaged: its first bytes are wrong")
    state = _unpickle(file, storage)
    data.update((key, _counted_bytes(file, *sizes[_flat(key)])) for key in _unpickle(file))
    return state


def _tar_state(file: IO[bytes], data: dict) -> Any:
    """The format of PyTorch 0.1, in which some of torchvision's published weights still come."""
    starts = {member.name: member.offset_data for member in tarfile.TarFile(fileobj=file)}
    objects: dict = {}
    file.seek(starts["storages"])
    for _ in range(_unpickle(file)):
        key, _, dtype = map(_flat, _unpickle(file))
        objects[key], data[key] = (key, dtype, 0), _counted_bytes(file, dtype)
    objects.update((_flat(key), (*objects[_flat(whole)][:2], int(at))) for key, whole, at, _ in _unpickle(file))
    file.seek(starts["tensors"])
    for _ in range(_unpickle(file)):
        (key, whole), (rank,) = map(_flat, _unpickle(file)[:2]), struct.unpack("<i4x", file.read(8))
        *numbers, offset = struct.unpack(f"<{2 * rank + 1}q", file.read(16 * rank + 8))
        objects[key] = _View(objects[whole], offset, tuple(numbers[:rank]), tuple(numbers[rank:]))
    file.seek(starts["pickle"])
    return _unpickle(file, lambda saved: objects[int(saved)])


def _safetensors_state(file: IO[bytes], data: dict) -> Any:
    try:
        entries = safetensors.deserialize(file.read())
    except safetensors.SafetensorError as error:
        raise ValueError(error) from None
    data.update((key, entry["data"]) for key, entry in entries)
    return {key: _View((key, _DTYPES[entry["dtype"]], 0), 0, entry["shape"], None) for key, entry in entries}


def load_weights(f: str | os.PathLike[str] | IO[bytes]) -> dict[str, Any]:
    """MindSpore cannot read PyTorch's files: this reads a state dict from one, and runs no code that it names."""
    readers = {"zip": _zip_state, "legacy": _legacy_state, "tar": _tar_state, "safetensors": _safetensors_state}
    data: dict = {None: "<"}  # the bytes of each storage, and their order
    opened: Any = open(f, "rb") if isinstance(f, (str, os.PathLike)) else nullcontext(f)  # noqa: SIM115
    with opened as file, checkpoint_errors(getattr(file, "name", "the checkpoint")):
        if (kind := checkpoint_format(file)) is None or type(state := readers[kind](file, data)) is not dict:
            raise CheckpointError("the file is truncated, or holds no state dict that torch.save wrote")
        return {key: v.tensor(data[v.key], data[None]) if type(v) is _View else v for key, v in state.items()}
