"""What Python's and NumPy's functions make of a tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np

from .patching import _is_called_by_mindspore, _patch


def _format(native: Callable, tensor: ms.Tensor, spec: str) -> str:
    return native(tensor, spec) if tensor.ndim or not spec else format(tensor.item(), spec)


def mend_formatting() -> None:
    _patch(ms.Tensor, "__format__", _format, cpu_only=False)


def _shallow_copy(native: Callable, tensor: ms.Tensor) -> ms.Tensor:
    return tensor.data


def mend_shallow_copies() -> None:
    _patch(ms.Tensor, "__copy__", _shallow_copy, cpu_only=False, spares_mindspore=True)


def _wrap(native: None, tensor: ms.Tensor, array: np.ndarray, *context: Any) -> Any:
    if _is_called_by_mindspore(skipped=1):
        return array[()]
    return ms.Tensor(array.astype(np.uint8) if array.dtype == np.bool_ else array)


def mend_numpy_functions() -> None:
    _patch(ms.Tensor, "__array_wrap__", _wrap, cpu_only=False)
