"""The safetensors format: the length of a JSON header, the header, and the tensors' bytes."""

from __future__ import annotations

import io
import json
import struct
from collections.abc import Mapping
from typing import IO

import numpy as np

from .errors import checkpoint_format
from .stored import STORED_TYPES, CheckpointError, StoredBytes, StoredTensor, stored_view

_LARGEST_HEADER = 100_000_000  # the format's own limit


def read_safetensors_file(file: IO[bytes]) -> tuple[dict[str, StoredTensor], dict[str, str]]:
    """The tensors and the metadata. The file must stay open while tensors are read."""
    if checkpoint_format(file) != "safetensors":
        raise CheckpointError("the file is truncated, or is not a safetensors file")
    (length,) = struct.unpack("<Q", file.read(8))
    if length > _LARGEST_HEADER:
        raise CheckpointError("the file is damaged: its header is too long")
    text = file.read(length)
    if len(text) < length:
        raise CheckpointError("the file is truncated")
    header, start = json.loads(text), file.tell()
    file.seek(0, io.SEEK_END)
    metadata = header.pop("__metadata__", None) or {}
    dtypes = {names.safetensors: dtype for dtype, names in STORED_TYPES.items()}
    if not all(isinstance(value, str) for value in metadata.values()):
        raise CheckpointError("the file is damaged: its metadata is not text")
    tensors, size = {}, file.tell() - start
    for name, entry in header.items():
        first, last = entry["data_offsets"]
        if last > size:
            raise CheckpointError("the file is truncated")
        if entry["dtype"] not in dtypes:
            raise CheckpointError(f"{name} is of type {entry['dtype']}, which cannot be read; save it as float32")
        data = StoredBytes(file, start + first, last - first)
        tensors[name] = stored_view(data, dtypes[entry["dtype"]], tuple(entry["shape"]))
        if tensors[name].nbytes != data.size:
            raise CheckpointError(f"the file is damaged: the size of {name} does not fit its shape")
    spans = sorted(entry["data_offsets"] for entry in header.values())
    if [0, *(last for _, last in spans)] != [*(first for first, _ in spans), size]:
        raise CheckpointError("the file is damaged: its tensors overlap or leave gaps")
    return tensors, metadata


def write_safetensors_file(
    file: IO[bytes], tensors: Mapping[str, StoredTensor], metadata: Mapping[str, str] | None = None
) -> None:
    header: dict[str, object] = {"__metadata__": dict(metadata)} if metadata else {}
    # The widest types come first, which keeps every tensor aligned.
    names = sorted(tensors, key=lambda name: -np.dtype(STORED_TYPES[tensors[name].dtype].numpy).itemsize)
    end = 0
    for name in names:
        tensor = tensors[name]
        dtype = STORED_TYPES[tensor.dtype].safetensors
        if dtype is None:
            raise CheckpointError(f"safetensors cannot hold {name}, which is of type {tensor.dtype}")
        header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": (end, end + tensor.nbytes)}
        end += tensor.nbytes
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(struct.pack("<Q", len(text)) + text)
    for name in names:
        file.write(tensors[name].raw())
