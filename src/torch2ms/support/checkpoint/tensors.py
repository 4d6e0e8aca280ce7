"""Between MindSpore's tensors and stored ones."""

from __future__ import annotations

import mindspore as ms
import numpy as np

from .stored import STORED_TYPES, CheckpointError, StoredTensor


def tensor_from_stored(stored: StoredTensor) -> ms.Tensor:
    if STORED_TYPES[stored.dtype].mindspore is None:
        raise CheckpointError(f"MindSpore cannot compute with tensors of type {stored.dtype}; save them as bfloat16")
    if stored.dtype == "bfloat16":  # the upper half of a float32
        widened = np.left_shift(stored.read(), 16, dtype=np.uint32)
        return ms.Tensor(np.asarray(widened).view(np.float32), ms.bfloat16)
    return ms.Tensor(stored.read())


def _dtype_name(tensor: ms.Tensor) -> str:
    for dtype, names in STORED_TYPES.items():
        if names.mindspore == str(tensor.dtype):
            return dtype
    raise CheckpointError(f"a tensor of type {tensor.dtype} cannot be saved")


def stored_from_tensor(tensor: ms.Tensor) -> StoredTensor:
    dtype = _dtype_name(tensor)
    is_parameter = isinstance(tensor, ms.Parameter)
    return StoredTensor(
        dtype,
        tuple(tensor.shape),
        lambda: tensor.asnumpy().view(STORED_TYPES[dtype].numpy),
        identity=id(tensor),
        requires_grad=is_parameter and tensor.requires_grad,
        is_parameter=is_parameter,
    )
