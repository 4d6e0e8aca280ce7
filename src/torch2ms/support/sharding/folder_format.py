"""The files of `torch.distributed.checkpoint`: `.metadata` says where in the `.distcp` files each piece lies."""

from __future__ import annotations

import itertools
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mindspore as ms
from mindspore import ops

from ..checkpoint.errors import checkpoint_errors
from ..checkpoint.inert import read_pickle
from ..checkpoint.stored import CheckpointError
from ..checkpoint.tensors import stored_from_tensor
from ..checkpoint.writing import CheckpointPickler, PickledName, replacing_file
from .named_state import _as_bytes, _from_bytes

_METADATA = "torch.distributed.checkpoint.metadata"


@dataclass
class _Entry:
    """One value of a checkpoint. `shape` is None unless it is a tensor."""

    path: tuple
    shape: tuple | None = None
    dtype: str = ""
    #: For each piece: where it starts in the tensor, its file, and its offset and length there.
    pieces: list[tuple[tuple, str, int, int]] = field(default_factory=list)


class _Record:
    """Pickles as an instance of one of PyTorch's classes."""

    def __init__(self, name: str, *args: Any, module: str = _METADATA, state: Any = None, **fields: Any) -> None:
        self.reduced = PickledName(module, name), args, state or fields or None

    def __reduce__(self) -> tuple:
        return self.reduced


def _write_values(folder: Path, name: str, values: dict[str, tuple[tuple, Any]]) -> dict[str, _Entry]:
    entries, offset = {}, 0
    with replacing_file(folder / name) as file:
        for key, (path, value) in values.items():
            entry = entries[key] = _Entry(path)
            if isinstance(value, ms.Tensor):
                value = value.data if isinstance(value, ms.Parameter) else ops.stop_gradient(value)
                entry.shape, entry.dtype = tuple(value.shape), stored_from_tensor(value).dtype
            data = _as_bytes(value)
            file.write(data)
            entry.pieces.append(((0,) * len(entry.shape or ()), name, offset, len(data)))
            offset += len(data)
    return entries


def _size(lengths: tuple) -> _Record:
    return _Record("Size", lengths, module="torch")


def _write_index(folder: Path, entries: dict[str, _Entry]) -> None:
    described, places = {}, {}
    for key, entry in entries.items():
        start, name, offset, length = entry.pieces[0]
        if entry.shape is None:
            described[key], index = _Record("BytesStorageMetadata"), _Record("MetadataIndex", key)
        else:
            layout = _Record("_get_layout", "torch.strided", module="torch.serialization")
            state = PickledName("torch", entry.dtype), layout, False, _Record("_MEM_FORMAT_ENCODING", 0), False
            chunk = _Record("ChunkStorageMetadata", _size(start), _size(entry.shape))
            properties = _Record("TensorProperties", state=state)
            described[key] = _Record("TensorStorageMetadata", properties, _size(entry.shape), [chunk])
            index = _Record("MetadataIndex", key, _size(start), 0)
        places[index] = _Record("_StorageInfo", name, offset, length, module="torch.distributed.checkpoint.filesystem")
    paths = {key: entry.path for key, entry in entries.items()}
    with replacing_file(folder / ".metadata") as file:
        file.write(CheckpointPickler({}).dumps(_Record("Metadata", described, paths, places)))


def _fields(record: Any, *names: str) -> list:
    """PyTorch pickles these as attributes, and a port as arguments."""
    given = {**dict(zip(names, record.args)), **(record.state or {})}
    return [given.get(name) for name in names]


def _read_index(folder: Path) -> dict[str, _Entry]:
    with open(folder / ".metadata", "rb") as file, checkpoint_errors(file.name):
        described, paths, places = _fields(read_pickle(file), "state_dict_metadata", "planner_data", "storage_data")
        entries = {}
        for key, record in described.items():
            size = _fields(record, "properties", "size")[1]
            entries[key] = _Entry(tuple((paths or {}).get(key, (key,))), size and tuple(size.args[0]))
        for index, place in places.items():
            key, start = _fields(index, "fqn", "offset")
            name, offset, length = _fields(place, "relative_path", "offset", "length")
            if name != os.path.basename(name):
                raise CheckpointError(f"it names {name}, which is outside its folder")
            entries[key].pieces.append((tuple(start.args[0]) if start else (), name, int(offset), int(length)))
    return entries


def _joined(pieces: list[tuple[tuple, ms.Tensor]], axis: int = 0) -> ms.Tensor:
    if len(pieces) == 1 or axis == len(pieces[0][0]):
        return pieces[0][1]
    rows = itertools.groupby(pieces, key=lambda piece: piece[0][axis])
    return ops.cat([_joined(list(row), axis + 1) for _, row in rows], axis)


def _read_value(folder: Path, key: str, entry: _Entry) -> Any:
    pieces = []
    for start, name, offset, length in sorted(entry.pieces):
        with open(folder / name, "rb") as file:
            if not 0 <= offset <= offset + length <= os.fstat(file.fileno()).st_size:
                raise CheckpointError(f"{file.name} is cut short, and lacks {key}")
            file.seek(offset)
            pieces.append((start, _from_bytes(file.read(length))))
    if entry.shape is None:
        return pieces[0][1]
    value = _joined([piece for piece in pieces if piece[1].size] or pieces)
    if tuple(value.shape) != entry.shape:
        raise CheckpointError(f"the pieces of {key} in {folder} do not make up its shape, {entry.shape}")
    return value
