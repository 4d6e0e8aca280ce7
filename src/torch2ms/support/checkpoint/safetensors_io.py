"""`safetensors.torch`, for MindSpore's tensors."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from typing import IO, Any

import mindspore as ms

from .errors import checkpoint_errors
from .safetensors_format import read_safetensors_file, write_safetensors_file
from .tensors import stored_from_tensor, tensor_from_stored
from .writing import replacing_file


def _read(file: IO[bytes], name: object) -> dict[str, ms.Tensor]:
    with checkpoint_errors(name):
        return {key: tensor_from_stored(stored) for key, stored in read_safetensors_file(file)[0].items()}


def load_safetensors(
    filename: str | os.PathLike[str], device: Any = "cpu", *, backend: str = "mmap"
) -> dict[str, ms.Tensor]:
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
