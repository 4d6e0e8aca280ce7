"""Write the zip format of `torch.save`."""

from __future__ import annotations

import io
import itertools
import math
import os
import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import FunctionType
from typing import IO, Any, ClassVar

from .stored import STORED_TYPES, StoredTensor, contiguous_strides

_ALIGNMENT = 64  # lets `torch.load(mmap=True)` use the tensors where they lie


@dataclass(frozen=True)
class PickledName:
    """A class or function to name in a pickle, without importing it."""

    module: str
    name: str

    def __call__(self) -> None:
        raise TypeError(f"{self.module}.{self.name} is only a name")


@dataclass
class _Storage:
    tensor: StoredTensor


class CheckpointPickler(pickle._Pickler):
    """Pickles a StoredTensor as PyTorch does a tensor, and gathers the data in `storages`.

    It derives from the pickler written in Python because the faster one only writes names that it can import.
    """

    # MindSpore imports dill, which makes every Python pickler write the classes of a script by value.
    dispatch: ClassVar[Any] = {
        **{kind: save for kind, save in pickle._Pickler.dispatch.items() if save.__module__ == "pickle"},
        dict: pickle._Pickler.save_dict,  # type: ignore[attr-defined]
        type: pickle._Pickler.save_type,  # type: ignore[attr-defined]
        FunctionType: pickle._Pickler.save_global,  # type: ignore[attr-defined]
    }

    def __init__(self, storages: dict[object, tuple[str, StoredTensor]]) -> None:
        self.storages, self.buffer = storages, io.BytesIO()
        super().__init__(self.buffer, protocol=2)

    def dumps(self, value: Any) -> bytes:
        self.dump(value)
        return self.buffer.getvalue()

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if isinstance(obj, PickledName):
            self.buffer.write(pickle.GLOBAL + f"{obj.module}\n{obj.name}\n".encode())
        else:
            super().save(obj, save_persistent_id)  # type: ignore[misc]

    def persistent_id(self, obj: Any) -> Any:
        if not isinstance(obj, _Storage):
            return None
        tensor = obj.tensor
        key, _ = self.storages.setdefault(tensor.identity or tensor, (str(len(self.storages)), tensor))
        if name := STORED_TYPES[tensor.dtype].storage:
            return "storage", PickledName("torch", name), key, "cpu", math.prod(tensor.shape)
        return "storage", PickledName("torch.storage", "UntypedStorage"), key, "cpu", tensor.nbytes

    def reducer_override(self, obj: Any) -> Any:
        if not isinstance(obj, StoredTensor):
            return NotImplemented
        if obj.is_parameter:
            data = StoredTensor(obj.dtype, obj.shape, obj.read, obj.identity or obj)
            return PickledName("torch._utils", "_rebuild_parameter"), (data, obj.requires_grad, OrderedDict())
        arguments: Any = (_Storage(obj), 0, obj.shape, contiguous_strides(obj.shape), obj.requires_grad, OrderedDict())
        if STORED_TYPES[obj.dtype].storage:
            return PickledName("torch._utils", "_rebuild_tensor_v2"), arguments
        return PickledName("torch._utils", "_rebuild_tensor_v3"), (*arguments, PickledName("torch", obj.dtype))


def write_torch_file(
    file: IO[bytes], pickles: dict[str, bytes], storages: dict[object, tuple[str, StoredTensor]]
) -> None:
    """Write the pickles, by their member names, and then the tensors that they mention, one at a time."""
    data = ((f"data/{key}", tensor.raw()) for key, tensor in storages.values())
    _write_archive(file, itertools.chain(pickles.items(), data))


def _write_archive(file: IO[bytes], members: Iterable[tuple[str, bytes | memoryview]]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in itertools.chain(members, [("byteorder", b"little"), ("version", b"3\n")]):
            entry, is_large = zipfile.ZipInfo(f"archive/{name}"), len(data) > zipfile.ZIP64_LIMIT // 2
            header = 30 + len(entry.filename) + 4 + (20 if is_large else 0)
            padding = -(archive.start_dir + header) % _ALIGNMENT
            entry.extra = b"FB" + struct.pack("<H", padding) + bytes(padding)
            with archive.open(entry, "w", force_zip64=is_large) as member:
                member.write(data)


@contextmanager
def replacing_file(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole, so that a crash never ruins the last checkpoint."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):  # a device or a pipe
        with open(target, "wb") as file:
            yield file
        return
    draft = os.path.join(os.path.dirname(target), f".{os.urandom(6).hex()}.partial")
    try:
        with open(draft, "xb") as file:
            yield file
        os.replace(draft, target)
    except OSError as error:
        if error.filename == draft:
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)
