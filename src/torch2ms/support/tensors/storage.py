"""Where a tensor's memory lies, which programs compare to find tied weights."""

from __future__ import annotations

import zlib
from typing import Any, NoReturn

import mindspore as ms

from ..errors import unsupported
from ..internals import _count_of_writes, _finish_operations, _storage_of
from ..memory import _memory_of


class TensorStorage:
    """The address and the size of the memory that a tensor and its views share. Its bytes are out of reach."""

    def __init__(self, tensor: ms.Tensor, width: int = 1) -> None:
        if tensor.has_init:
            tensor.init_data()
        _finish_operations()
        self._storage, self._width = _storage_of(tensor), width

    def data_ptr(self) -> int:
        return self._storage.data_ptr() if self.nbytes() else 0

    def nbytes(self) -> int:
        return self._storage.nbytes()

    def size(self) -> int:
        return self.nbytes() // self._width

    def __len__(self) -> int:
        return self.size()

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        unsupported("TM102", f"a port's storage tells only its address and size, and has no `{name}`")


def untyped_storage(input: ms.Tensor) -> TensorStorage:
    return TensorStorage(input)


def typed_storage(input: ms.Tensor) -> TensorStorage:
    return TensorStorage(input, input.itemsize)


def storage_ptr(tensor: ms.Tensor) -> int:
    return TensorStorage(tensor).data_ptr()


def storage_size(tensor: ms.Tensor) -> int:
    return TensorStorage(tensor).nbytes()


def data_ptr(input: Any) -> int:
    """The address of the first element of a tensor or a storage, and 0 if there is none."""
    if not isinstance(input, ms.Tensor):
        return input.data_ptr()
    return storage_ptr(input) + input.storage_offset() * input.itemsize if input.size else 0


def version_of(tensor: ms.Tensor) -> int:
    """`tensor._version`, by which code tells that a cache is stale. MindSpore's misses the writes of a port."""
    mark = (
        zlib.crc32(_memory_of(tensor).tobytes()) if tensor.size and tensor.device == "CPU" else _count_of_writes(tensor)
    )
    last, count = vars(tensor).get("_seen_version", (mark, 0))
    vars(tensor)["_seen_version"] = mark, (count := count + (mark != last))
    return count
