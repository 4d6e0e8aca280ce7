"""The three containers that `torch.save` has used: zip, a row of pickles, and tar."""

from __future__ import annotations

import io
import re
import struct
import tarfile
import zipfile
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from .errors import _LEGACY_MAGIC, _LEGACY_VERSION, checkpoint_format
from .inert import read_pickle
from .stored import STORED_TYPES, CheckpointError, StoredBytes, stored_view

#: A zip member that PyTorch ignores: the saved object as the port sees it. The name carries the format's version.
PORT_PICKLE = "ms_support_v1.pkl"


@dataclass(eq=False)
class PickledStorage:
    """The elements of `data` from `offset` on."""

    data: StoredBytes
    dtype: str
    offset: int = 0


def read_torch_file(file: IO[bytes], encoding: str = "utf-8", as_port: bool = False) -> Any:
    """What `torch.save` wrote, as inert records. The file must stay open while tensors are read."""
    kind = checkpoint_format(file)
    if kind == "zip":
        return _read_zip(file, encoding, as_port)
    if kind == "legacy":
        return _read_legacy(file, encoding)
    if kind == "tar":
        return _read_tar(file, encoding)
    raise CheckpointError("the file is truncated, or was not written by torch.save")


def _storage_dtype(storage_class: Any, kind: str = "storage") -> str:
    if kind != "storage":
        raise CheckpointError(f"the file is damaged, or refers to a {kind} outside it")
    for dtype, names in STORED_TYPES.items():
        if names.storage == storage_class.name:
            return dtype
    if not re.fullmatch(r"(?:_?Untyped|QU?Int[\dx]+)Storage", storage_class.name):
        raise CheckpointError(f"the file is damaged: {storage_class.name} is no type of storage")
    return "uint8"  # untyped, or quantized: the tensor says what it holds


def _read_zip(file: IO[bytes], encoding: str, as_port: bool) -> Any:
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise CheckpointError("the file is truncated: its zip directory is missing") from None
    members = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
    if "constants.pkl" in members:
        raise CheckpointError("this is a TorchScript archive; in PyTorch, save `torch.jit.load(...).state_dict()`")
    if "data.pkl" not in members:
        raise CheckpointError("this zip archive was not written by torch.save")

    def locate(name: str) -> StoredBytes:
        entry = members[name]
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise CheckpointError("the file is damaged, or was packed in a way that PyTorch does not read")
        if not 0 <= entry.header_offset <= archive.start_dir - entry.compress_size:
            raise CheckpointError("the file is damaged: a part lies outside it")
        if entry.compress_type != zipfile.ZIP_STORED:
            return StoredBytes(archive.open(entry), 0, entry.file_size, entry.CRC)
        file.seek(entry.header_offset + 26)
        start = entry.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
        return StoredBytes(file, start, entry.file_size, entry.CRC)

    def content(name: str) -> bytes:
        return locate(name).read(0, members[name].file_size).tobytes()

    big_endian = "byteorder" in members and content("byteorder") == b"big"
    storages: dict[str, StoredBytes] = {}

    def storage(saved: tuple[Any, ...]) -> PickledStorage:
        kind, storage_class, key, _, count = saved
        if key not in storages:
            storages[key] = locate(f"data/{key}")
            storages[key].big_endian = big_endian
        dtype = _storage_dtype(storage_class, kind)
        if storages[key].size != count * np.dtype(STORED_TYPES[dtype].numpy).itemsize and storage_class.name[0] != "Q":
            raise CheckpointError("the file is damaged: a storage has the wrong size")
        return PickledStorage(storages[key], dtype)

    name = PORT_PICKLE if as_port and PORT_PICKLE in members else "data.pkl"
    return read_pickle(io.BytesIO(content(name)), storage, encoding)


def _skip_storage(file: IO[bytes], storage: PickledStorage) -> int:
    """Note where the storage at the file's position lies, and move past it. Gives the number of its elements."""
    (count,) = struct.unpack("<q", file.read(8))
    storage.data.start = file.tell()
    storage.data.size = count * np.dtype(STORED_TYPES[storage.dtype].numpy).itemsize
    file.seek(0, io.SEEK_END)
    if not 0 <= storage.data.size <= file.tell() - storage.data.start:
        raise CheckpointError("the file is truncated")
    file.seek(storage.data.start + storage.data.size)
    return count


def _read_legacy(file: IO[bytes], encoding: str) -> Any:
    storages: dict[str, PickledStorage] = {}
    counts: dict[str, int] = {}

    def storage(saved: tuple[Any, ...]) -> Any:
        if saved[0] == "module":
            return saved[1]
        kind, storage_class, key, _, count, view = saved
        counts[key] = count
        whole = storages.setdefault(key, PickledStorage(StoredBytes(file, 0, 0), _storage_dtype(storage_class, kind)))
        return PickledStorage(whole.data, whole.dtype, view[1]) if view else whole

    if (read_pickle(file), read_pickle(file)) != (_LEGACY_MAGIC, _LEGACY_VERSION):
        raise CheckpointError("the file is damaged: its first bytes are wrong")
    read_pickle(file)  # facts about the machine
    root = read_pickle(file, storage, encoding)
    for key in read_pickle(file):
        if _skip_storage(file, storages[key]) != counts[key]:
            raise CheckpointError("the file is damaged: a storage has the wrong size")
    return root


def _read_tar(file: IO[bytes], encoding: str) -> Any:
    """The format of PyTorch 0.1, in which some of torchvision's published weights still come."""
    with tarfile.open(fileobj=file, mode="r:") as archive:
        starts = {member.name: member.offset_data for member in archive}
    if not starts.keys() >= {"storages", "tensors", "pickle"}:
        raise CheckpointError("this tar archive is truncated, or was not written by torch.save")
    objects: dict[int, Any] = {}
    file.seek(starts["storages"])
    for _ in range(read_pickle(file)):
        key, _, storage_class = read_pickle(file)
        objects[key] = PickledStorage(StoredBytes(file, 0, 0), _storage_dtype(storage_class))
        _skip_storage(file, objects[key])
    for key, whole, offset, _ in read_pickle(file):
        objects[key] = PickledStorage(objects[whole].data, objects[whole].dtype, offset)
    file.seek(starts["tensors"])
    for _ in range(read_pickle(file)):
        key, storage_key, _ = read_pickle(file)
        (rank,) = struct.unpack("<i4x", file.read(8))
        *numbers, offset = struct.unpack(f"<{2 * rank + 1}q", file.read(16 * rank + 8))
        storage, shape, strides = objects[storage_key], tuple(numbers[:rank]), tuple(numbers[rank:])
        objects[key] = stored_view(storage.data, storage.dtype, shape, storage.offset + offset, strides)
    file.seek(starts["pickle"])
    return read_pickle(file, lambda saved: saved[0] if isinstance(saved, tuple) else objects[int(saved)], encoding)
