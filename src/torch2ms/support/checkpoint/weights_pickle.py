"""The pickle of a state dict. As under PyTorch's `weights_only`, it can make nothing but tensors and containers."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import IO, Any, ClassVar

import mindspore as ms
import numpy as np

from .errors import _Refusal
from .stored import STORED_TYPES, CheckpointError, _checked_strides

_DTYPES = {name: dtype for dtype, names in STORED_TYPES.items() for name in (dtype, names.storage, names.safetensors)}


def _flat(key: Any) -> Any:
    if type(key) not in (str, int):  # hashing a nested key may never end
        raise pickle.UnpicklingError("a key is neither text nor a number")
    return key


class _View:
    """Takes the arguments of PyTorch's `_rebuild_tensor`. A storage is its key, its dtype and its first element."""

    def __init__(self, storage: tuple, offset: int, shape: tuple, strides: tuple | None, *rest: Any) -> None:
        self.key, self.offset, self.shape, self.strides = _flat(storage[0]), storage[2] + offset, shape, strides
        self.dtype = next((each for each in rest if type(each) is str), _flat(storage[1]))
        self.flags = next((each for each in rest if type(each) is dict and each), {})

    def tensor(self, data: bytes, order: Any) -> ms.Tensor:
        element = np.dtype(STORED_TYPES[self.dtype].numpy)
        if not STORED_TYPES[self.dtype].mindspore:
            raise CheckpointError(f"MindSpore has no tensors of type {self.dtype}; save them as bfloat16")
        steps = _checked_strides(self.shape, self.offset, self.strides, element.itemsize, len(data))
        place = (data, self.offset * element.itemsize, [n * element.itemsize for n in steps]) if all(self.shape) else ()
        array: Any = np.ndarray(self.shape, element.newbyteorder(order), *place)
        array = np.conj(array) if self.flags.get("conj") else array
        array = np.array(-array if self.flags.get("neg") else array, element, order="C").view(element)
        if self.dtype == "bfloat16":  # the upper half of a float32
            return ms.Tensor(np.asarray(np.left_shift(array, 16, dtype=np.uint32)).view(np.float32), ms.bfloat16)
        return ms.Tensor(array)


class _WeightsUnpickler(pickle._Unpickler):
    """Derives from the unpickler written in Python. The faster one allocates whatever a damaged index asks for."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return lambda items=(): {_flat(key): value for key, value in items}
        if module in ("torch", "torch.storage") and (name in _DTYPES or name == "UntypedStorage"):
            return _DTYPES.get(name, "uint8")
        if module in ("torch", "torch._utils", "torch._tensor", "torch.nn.parameter") or module[:10] == "torch_npu.":
            if name in ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3", "_rebuild_npu_tensor"):
                return _View
            if name in ("_rebuild_parameter", "_rebuild_parameter_with_state", "Size", "Tensor", "Parameter"):
                return lambda data, *rest: data
            if name == "_rebuild_from_type_v2":
                return lambda rebuild, kind, args, state: rebuild(*args)
        raise _Refusal(f"TM310 Weights only load failed, since the file names {module}.{name}")

    def _set_items(self: Any, items: list) -> None:
        dict.update(self.stack[-1], ((_flat(items[at]), items[at + 1]) for at in range(0, len(items), 2)))

    #: Only the instructions for numbers, text, tuples, lists, dicts and calls. The state of an object is dropped.
    dispatch: ClassVar[Any] = {
        **{code: pickle._Unpickler.dispatch[code] for code in b"()NIJKMGXTUQRcathjqre].}\x80\x85\x86\x87\x88\x89\x8a"},
        **{code: pickle._Unpickler.dispatch[code] for code in b"\x8c\x93\x94\x95"},  # those that protocol 4 adds
        pickle.SETITEM[0]: lambda self: self._set_items([self.stack.pop(-2), self.stack.pop()]),
        pickle.SETITEMS[0]: lambda self: self._set_items(self.pop_mark()),
        pickle.BUILD[0]: lambda self: self.stack.pop(),
    }


def _unpickle(file: IO[bytes], storage: Callable | None = None) -> Any:
    reader: Any = _WeightsUnpickler(file, encoding="utf-8")
    reader.persistent_load = storage
    value = reader.load()
    if reader.stack or reader.metastack:
        raise pickle.UnpicklingError("it stops half-way")
    return value
