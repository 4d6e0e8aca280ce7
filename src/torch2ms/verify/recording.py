"""The recording of a PyTorch run: a zip file of one JSON index and raw arrays. It holds no pickle.

An array is stored once, under a key made from its content. The index names arrays by key, and has these members:

    layers   one record for each module; `tensors` maps the names of its own parameters and buffers to numbers
    tensors  one record for each parameter and buffer
    states   snapshots of all tensors, each a map from number to key
    steps    what happened between two updates of the weights: calls, losses, gradients, optimizer steps
    epochs   the batches of each pass over a data loader
    outputs  what the program printed, logged and saved

A second JSON member, added after the run, says how far each value moves under rounding. Version 1 lacks it and
`outputs`, keeps only its first steps and evaluations, and has no values of statements.
"""

from __future__ import annotations

import hashlib
import json
import math
import struct
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ..diagnostics import Torch2msError

FORMAT, VERSION = "torch2ms-recording", 2
_INDEX, _STABILITY = "recording.json", "stability.json"
_TEXT_OR_NONE = (str, type(None))
#: What every version's index has. A list stands for any number of its member, and `str` as a key for any key.
_OUTLINE: dict[str, Any] = {
    "layers": [{"path": str, "label": str, "model": int, "kind": str, "tensors": {str: int}}],
    "tensors": [{"name": str, "shape": [int]}],
    "states": [{str: str}],
    "steps": [{"detailed": bool, "calls": [dict], "losses": [dict], "updates": [dict], "gradients": dict}],
    "epochs": [{"batches": dict}],
    "arrays": {str: {"dtype": str, "shape": [int], "precision": str}},
    "sources": {str: str},
    "run": {"script": [str], "cwd": str, "model": _TEXT_OR_NONE, "notes": [str]},
}
_OUTLINE_2: dict[str, Any] = {
    "steps": [{"followed": bool, "events": [list]}],
    "run": {"precision": str, "lost": [int], "initialisers": list},
}
_WHERE = {"path": str, "line": int, "moment": int, "step": int}
_OUTPUTS = {
    "messages": [{**_WHERE, "text": str}],
    "files": [{**_WHERE, "name": str, "entries": [{"name": str, "weights": [int], "is_picture": bool}]}],
}
#: What a recording of version 2 may lack.
_OPTIONAL: dict[str, Any] = {
    "outputs": _OUTPUTS,
    "stability": {"moved": {str: list}, "forks": [int], "outputs": [_OUTPUTS]},
}
#: What `zipfile`, `json` and NumPy raise for damaged input. A seek to before the file's start is an OSError.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    KeyError,
    TypeError,
    ValueError,
    SyntaxError,
)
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


def _fits(value: Any, outline: Any) -> bool:
    if isinstance(outline, list):
        return isinstance(value, list) and all(_fits(member, outline[0]) for member in value)
    if not isinstance(outline, dict):
        return isinstance(value, outline)
    if isinstance(value, dict) and str in outline:
        return all(_fits(member, outline[str]) for member in value.values())
    return isinstance(value, dict) and all(key in value and _fits(value[key], outline[key]) for key in outline)


def _read_json(archive: zipfile.ZipFile, name: str) -> Any:
    entry = archive.getinfo(name)
    if entry.file_size > _LARGEST_INDEX or entry.compress_type > zipfile.ZIP_DEFLATED:
        raise ValueError("the index may unpack to too much")
    with archive.open(entry) as member:
        return json.loads(member.read(entry.file_size))


def _upgrade(index: Record) -> None:
    """Say in the terms of version 2 what an index of version 1 holds."""
    run, stored = index["run"], index["arrays"].values()
    names = {array["precision"] or {"<f2": "float16"}.get(array["dtype"]) for array in stored}
    precision = next((name for name in ("bfloat16", "float16") if name in names), "float32")
    run.update(precision=precision, autocast=precision != "float32" and run.get("device") != "cpu")
    run.update(stop=None, lines=None, lost=[], initialisers=[])
    for step in index["steps"]:
        step.update(followed=step["detailed"], guides=None, events=[])
    index["outputs"] = None


def add_stability(path: Path, stability: Record) -> None:
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(_STABILITY, json.dumps(stability), zipfile.ZIP_DEFLATED)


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
        with open(path, "rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    index = _read_json(archive, _INDEX)
                    stability = _read_json(archive, _STABILITY) if _STABILITY in archive.namelist() else None
                    self._members = {member.filename: member for member in archive.infolist()}
                if index["format"] != FORMAT:
                    raise ValueError("another format")
                if index["version"] not in (1, VERSION):
                    raise Torch2msError(f"{path}: a recording of version {index['version']} needs a newer torch2ms")
            except _DAMAGE as error:
                raise Torch2msError(f"{path}: not a recording made by `torch2ms record`, or a truncated one") from error
        self._require(index, _OUTLINE)
        if index["version"] == 1:
            _upgrade(index)
        index["stability"] = stability
        self._require(
            index, _OUTLINE_2 | {name: part for name, part in _OPTIONAL.items() if index.get(name) is not None}
        )
        self.version: int = index["version"]
        self.index: Record = {name: index[name] for name in _OUTLINE}
        self.outputs: Record | None = index.get("outputs")
        self.stability: Record | None = stability
        self.layers: list[Record] = index["layers"]
        self.tensors: list[Record] = index["tensors"]
        self.states: list[dict[str, str]] = index["states"]
        self.steps: list[Record] = index["steps"]
        self.epochs: list[Record] = index["epochs"]
        self.run: Record = index["run"]
        #: The modules of libraries that the program imported. Older recordings do not say.
        self.modules: list[str] = self.run.get("modules", [])
        self._require({"modules": self.modules}, {"modules": [str]})

    def _require(self, index: Record, outlines: dict[str, Any]) -> None:
        if faults := [name for name, outline in outlines.items() if not _fits(index.get(name), outline)]:
            raise Torch2msError(f"{self.path}: the recording is damaged in its `{faults[0]}`")

    def check(self) -> None:
        """Read everything once, to refuse a file that was damaged on its way."""
        arrays = self.index["arrays"]
        try:
            with zipfile.ZipFile(self.path) as archive:
                is_whole = all(self._is_whole(archive, key) for key in arrays)
        except _DAMAGE:
            is_whole = False
        if not (is_whole and all(key in arrays for state in self.states for key in state.values())):
            raise Torch2msError(f"{self.path}: the recording is damaged, or was packed again by another tool")

    def _is_whole(self, archive: zipfile.ZipFile, key: str) -> bool:
        """The member holds plain numbers, as many as its shape asks for, and they have their checksum."""
        member, dtype = self._members[f"arrays/{key}"], self.dtype(key)
        if member.compress_type != zipfile.ZIP_STORED or dtype.kind not in "biufc":
            return False
        np.broadcast_to(0, self.shape(key))  # refuses an impossible shape
        with archive.open(member) as file:
            size = sum(map(len, iter(lambda: file.read(2**20), b"")))
        return size == dtype.itemsize * self.size(key)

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
