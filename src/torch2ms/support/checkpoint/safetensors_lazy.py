"""`safe_open`. The file is mapped, so threads and forked workers may read it at once."""

from __future__ import annotations

import math
import mmap
import os
import sys
from typing import Any

import numpy as np

from .errors import checkpoint_errors
from .safetensors_format import read_safetensors_file
from .stored import STORED_TYPES, CheckpointError, StoredTensor
from .tensors import tensor_from_stored


def _safetensors_error(message: str) -> Exception:
    """A program that has imported the library's own error can catch this one by it."""
    theirs = getattr(sys.modules.get("safetensors"), "SafetensorError", Exception)
    return type("SafetensorError", (CheckpointError, theirs), {})(message)


def _start_of(stored: Any) -> int:
    return stored.identity[0].start


class SafetensorsSlice:
    """A tensor in a file. Indexing reads a part of it, also after the file was closed."""

    def __init__(self, memory: mmap.mmap, stored: StoredTensor, as_array: bool) -> None:
        self._dtype, self._as_array = stored.dtype, as_array
        values = np.frombuffer(memory, STORED_TYPES[stored.dtype].numpy, math.prod(stored.shape), _start_of(stored))
        self._values = values.reshape(stored.shape)

    def get_shape(self) -> list[int]:
        return list(self._values.shape)

    def get_dtype(self) -> str | None:
        return STORED_TYPES[self._dtype].safetensors

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if not all(part is None or part is ... or type(part) in (int, slice) for part in parts):
            return self[...][index]
        values = np.array(self._values[index], order="C")
        tensor = tensor_from_stored(StoredTensor(self._dtype, values.shape, lambda: values))
        return tensor.asnumpy() if self._as_array else tensor


class SafetensorsFile:
    """What `safe_open(filename, "pt")` gives: a file whose tensors are read one at a time."""

    def __init__(
        self, filename: str | os.PathLike[str], framework: str = "pt", device: Any = "cpu", *, backend: str = "mmap"
    ) -> None:
        self._filename, self._as_arrays = filename, framework in ("np", "numpy")
        with open(filename, "rb") as file:
            try:
                with checkpoint_errors(filename):
                    self._tensors, self._metadata = read_safetensors_file(file)
            except CheckpointError as error:
                raise _safetensors_error(str(error)) from None
            self._memory: mmap.mmap | None = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def __enter__(self) -> SafetensorsFile:  # noqa: PYI034
        return self

    def __exit__(self, *error: object) -> None:
        self._memory = None

    def keys(self) -> list[str]:
        return sorted(self._tensors)

    def offset_keys(self) -> list[str]:
        return sorted(self._tensors, key=lambda name: (_start_of(self._tensors[name]), self._tensors[name].nbytes))

    def metadata(self) -> dict[str, str] | None:
        return self._metadata or None

    def get_slice(self, name: str) -> SafetensorsSlice:
        if self._memory is None:
            raise _safetensors_error(f"{self._filename}: File is closed")
        if name not in self._tensors:
            raise _safetensors_error(f"{self._filename}: File does not contain tensor {name}")
        return SafetensorsSlice(self._memory, self._tensors[name], self._as_arrays)

    def get_tensor(self, name: str) -> Any:
        return self.get_slice(name)[...]

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self.offset_keys()}
