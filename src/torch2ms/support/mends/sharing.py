"""Operations that copy in one framework, and give their input or a view of it in the other. Only a write can tell."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import ops

from .patching import _patch


def _cast(native: Callable, tensor: ms.Tensor, *args: Any, **kwargs: Any) -> ms.Tensor:
    """A call that changes nothing gives the tensor itself. MindSpore copies a view."""
    result = native(tensor, *args, **kwargs)
    is_same = isinstance(result, ms.Tensor) and result.dtype == tensor.dtype and not kwargs.get("copy")
    return tensor if is_same else result


def _contiguous(native: Callable, tensor: ms.Tensor) -> ms.Tensor:
    return tensor if tensor.is_contiguous() else native(tensor)


def _ravel(native: Callable, tensor: ms.Tensor) -> ms.Tensor:
    """Unlike `reshape`, PyTorch's copies all that is not contiguous."""
    return native(tensor.contiguous())


def _flatten(native: Callable, primitive: Any, tensor: ms.Tensor) -> ms.Tensor:
    return tensor.reshape(tensor.shape[0], math.prod(tensor.shape[1:]))


def _dropout(native: Callable, primitive: Any, tensor: ms.Tensor) -> tuple:
    kept, mask = native(primitive, tensor)
    return tensor if primitive.keep_prob == 1 else kept, mask


def _share_as_pytorch_does() -> None:
    _patch(ops.Flatten, "__call__", _flatten)
    _patch(ops.Dropout, "__call__", _dropout)
    _patch(ms.Tensor, "contiguous", _contiguous, spares_mindspore=True)
    _patch(ms.Tensor, "ravel", _ravel, spares_mindspore=True)
    for name in ("to", "type", "float", "double", "half", "long", "int", "bool", "byte"):
        _patch(ms.Tensor, name, _cast, spares_mindspore=True)
