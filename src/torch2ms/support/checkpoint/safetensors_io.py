"""`safetensors.torch` and `safe_open`, for MindSpore's tensors."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from typing import IO, Any

import mindspore as ms

from .reading import checkpoint_errors
from .safetensors_format import read_safetensors_file, write_safetensors_file
from .tensors import stored_from_tensor, tensor_from_stored
from .writing import replacing_file


def _read(file: IO[bytes], name: object) -> dict[str, ms.Tensor]:
    with checkpoint_errors(name):
        return {key: tensor_from_stored(stored) for key, stored in read_safetensors_file(file)[0].items()}


def load_safetensors(filename: str | os.PathLike[str], device: Any = "cpu") -> dict[str, ms.Tensor]:
    with open(filename, "rb") as file:
        return _read(file, filename)


def safetensors_from_bytes(data: bytes) -> dict[str, ms.Tensor]:
    return _read(io.BytesIO(data), "the safetensors data")


def save_safetensors(
    tensors: Mapping[str, ms.Tensor], filename: str | os.PathLike[str], metadata: Mapping[str, str] | None = None
) -> None:
    with replacing_file(filename) as file:
        write_safetensors_file(file, {key: stored_from_tensor(value) for key, value in tensors.items()}, metadata)


def safetensors_to_bytes(tensors: Mapping[str, ms.Tensor], metadata: Mapping[str, str] | None = None) -> bytes:
    file = io.BytesIO()
    write_safetensors_file(file, {key: stored_from_tensor(value) for key, value in tensors.items()}, metadata)
    return file.getvalue()


class SafetensorsFile:
    """What `safe_open(filename, "pt")` gives: a file whose tensors are read one at a time."""

    def __init__(self, filename: str | os.PathLike[str], framework: str = "pt", device: Any = "cpu") -> None:
        self._filename, self._as_arrays = filename, framework in ("np", "numpy")
        self._file = open(filename, "rb")  # noqa: SIM115
        with checkpoint_errors(filename):
            self._tensors, self._metadata = read_safetensors_file(self._file)

    def __enter__(self) -> SafetensorsFile:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def keys(self) -> list[str]:
        return sorted(self._tensors)

    def metadata(self) -> dict[str, str] | None:
        return self._metadata or None

    def get_tensor(self, name: str) -> Any:
        stored = self._tensors[name]
        with checkpoint_errors(self._filename):
            tensor = tensor_from_stored(stored)
        return tensor.asnumpy() if self._as_arrays else tensor
