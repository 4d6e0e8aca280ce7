"""The recording of a PyTorch run: a zip file of one JSON index and raw arrays. It holds no pickle.

An array is stored once, under a key made from its content. The index names arrays by key, and has these members:

    layers   one record for each module; `tensors` maps the names of its own parameters and buffers to numbers
    tensors  one record for each parameter and buffer
    states   snapshots of all tensors, each a map from number to key
    steps    what happened between two updates of the weights: calls, losses, gradients, optimizer steps
    epochs   the batches of each pass over a data loader
"""

from __future__ import annotations

import hashlib
import json
import math
import struct
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ..diagnostics import Torch2msError

FORMAT, VERSION = "torch2ms-recording", 1
_INDEX = "recording.json"
_MEMBERS = ("layers", "tensors", "states", "steps", "epochs", "arrays", "sources", "run")
_LARGEST_INDEX = 2**29
_ZIP_HEADER = struct.Struct("<26xHH")

#: One member of the index, as JSON gives it.
Record = dict[str, Any]


class Full(Exception):
    """The next array would take the recording past its cap."""


def key_of(array: np.ndarray) -> str:
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    digest.update(_bytes_of(array))
    return digest.hexdigest()[:24]


def _bytes_of(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


class Writer:
    def __init__(self, path: str, cap: int) -> None:
        self.cap, self.size = cap, 0
        self._zip = zipfile.ZipFile(path, "w")
        self._arrays: dict[str, Record] = {}

    def add(self, array: np.ndarray, precision: str = "") -> str:
        """Store an array. `precision` names the tensor's dtype where NumPy has none like it."""
        key = key_of(array)
        if key not in self._arrays:
            if self.size + array.nbytes > self.cap:
                raise Full
            with self._zip.open(f"arrays/{key}", "w", force_zip64=True) as member:
                member.write(_bytes_of(array))
            self._arrays[key] = {"dtype": array.dtype.str, "shape": array.shape, "precision": precision}
            self.size += array.nbytes
        return key

    def close(self, index: Record) -> None:
        text = json.dumps({"format": FORMAT, "version": VERSION, **index, "arrays": self._arrays})
        self._zip.writestr(_INDEX, text, zipfile.ZIP_DEFLATED)
        self._zip.close()


class Recording:
    """A recording on disk. Arrays are read when they are asked for."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.getinfo(_INDEX).file_size > _LARGEST_INDEX:
                    raise ValueError("the index is too large")
                index = json.loads(archive.read(_INDEX))
                self._members = {member.filename: member for member in archive.infolist()}
            if index["format"] != FORMAT:
                raise ValueError("another format")
            if index["version"] != VERSION:
                raise Torch2msError(f"{path}: a recording of version {index['version']} needs a newer torch2ms")
            self.index: Record = {name: index[name] for name in _MEMBERS}
        except (zipfile.BadZipFile, KeyError, TypeError, ValueError, RecursionError) as error:
            raise Torch2msError(f"{path}: not a recording made by `torch2ms record`, or a truncated one") from error
        self.layers: list[Record] = index["layers"]
        self.tensors: list[Record] = index["tensors"]
        self.states: list[dict[str, str]] = index["states"]
        self.steps: list[Record] = index["steps"]
        self.epochs: list[Record] = index["epochs"]
        self.run: Record = index["run"]

    def check(self) -> None:
        """Read everything once, to refuse a file that was damaged on its way."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                is_whole = archive.testzip() is None and all(map(self._is_plain, self.index["arrays"]))
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError):
            is_whole = False
        if not is_whole:
            raise Torch2msError(f"{self.path}: the recording is damaged, or was packed again by another tool")

    def _is_plain(self, key: str) -> bool:
        member, dtype = self._members[f"arrays/{key}"], self.dtype(key)
        is_stored = member.compress_type == zipfile.ZIP_STORED
        return is_stored and dtype.kind in "biufc" and member.file_size == dtype.itemsize * self.size(key)

    def shape(self, key: str) -> tuple[int, ...]:
        return tuple(self.index["arrays"][key]["shape"])

    def size(self, key: str) -> int:
        return math.prod(self.shape(key))

    def dtype(self, key: str) -> np.dtype:
        return np.dtype(self.index["arrays"][key]["dtype"])

    def precision(self, key: str) -> str:
        return str(self.index["arrays"][key]["precision"] or self.dtype(key).name)

    def array(self, key: str) -> np.ndarray:
        with open(self.path, "rb") as file:
            file.seek(self._members[f"arrays/{key}"].header_offset)
            file.seek(sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))), 1)
            return np.fromfile(file, self.dtype(key), self.size(key)).reshape(self.shape(key))
