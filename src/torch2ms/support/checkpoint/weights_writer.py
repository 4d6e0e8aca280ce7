"""Writes a state dict in the zip format of `torch.save`."""

from __future__ import annotations

import itertools
import math
import os
import pickle
from contextlib import nullcontext
from typing import IO, Any

import mindspore as ms

from .stored import STORED_TYPES, contiguous_strides
from .tensors import _dtype_name
from .writing import _write_archive, replacing_file

_ORDERED_DICT = b"ccollections\nOrderedDict\n)R"


def _values(*values: Any) -> bytes:
    """The instructions of a pickle that put these on its stack."""
    return b"".join(pickle.dumps(value, 2)[2:-1] for value in values)


def _entry(number: int, key: str, tensor: ms.Tensor) -> bytes:
    """The instructions for `state[key] = torch._utils._rebuild_tensor_v2(storage, 0, shape, strides, ...)`."""
    dtype, shape = _dtype_name(tensor), tuple(tensor.shape)
    typed = STORED_TYPES[dtype].storage
    kind = f"ctorch\n{typed}\n" if typed else "ctorch.storage\nUntypedStorage\n"
    count = math.prod(shape) * (1 if typed else tensor.itemsize)
    storage = b"(" + _values("storage") + kind.encode() + _values(str(number), "cpu", count) + b"tQ"
    rest = _values(0, shape, contiguous_strides(shape), False) + _ORDERED_DICT
    rebuild, last = ("_rebuild_tensor_v2", "") if typed else ("_rebuild_tensor_v3", f"ctorch\n{dtype}\n")
    return _values(key) + f"ctorch._utils\n{rebuild}\n(".encode() + storage + rest + last.encode() + b"tRs"


def save_weights(state: dict[str, ms.Tensor], f: str | os.PathLike[str] | IO[bytes]) -> None:
    """MindSpore's checkpoints have other names and leave out buffers: this saves a state dict as `torch.save` does."""
    entries = b"".join(_entry(number, *item) for number, item in enumerate(state.items()))
    data = ((f"data/{number}", tensor.asnumpy().tobytes()) for number, tensor in enumerate(state.values()))
    file: Any
    with replacing_file(f) if isinstance(f, (str, os.PathLike)) else nullcontext(f) as file:
        _write_archive(file, itertools.chain([("data.pkl", b"\x80\x02" + _ORDERED_DICT + entries + b".")], data))
        file.flush()
