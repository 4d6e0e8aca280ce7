"""Sparse tensors are held as dense ones, since MindSpore's own lack most operations and gradients on CPU."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import ops

from .creation import as_shape, as_tensor


def dense_from_coordinates(
    indices: Any, values: Any, size: Any = None, *, dtype: Any = None, **options: Any
) -> ms.Tensor:
    """`torch.sparse_coo_tensor`, with all its zeros. Values with the same coordinates add up."""
    indices, values = as_tensor(indices, ms.int64), as_tensor(values, dtype)
    if size is None:
        size = (*(indices.amax(1) + 1).tolist(), *values.shape[1:])
    zeros = ops.zeros(as_shape(size), values.dtype)
    return ops.tensor_scatter_add(zeros, indices.T, values) if values.size else zeros
