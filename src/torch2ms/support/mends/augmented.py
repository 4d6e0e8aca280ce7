"""`x += y` and the like keep the dtype of `x`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np

from .patching import _patch

_OPERATORS: dict[str, Callable] = {
    f"__i{name}__": getattr(operator, f"__{name}__")
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
}
_OPERATORS["__ilshift__"] = lambda value, count: value * 2**count
_OPERATORS["__irshift__"] = lambda value, count: value // 2**count


def _as_operand(value: Any) -> Any:
    return (
        value.item() if isinstance(value, np.generic) else ms.Tensor(value) if isinstance(value, np.ndarray) else value
    )


def mend_augmented_dtype() -> None:
    for name, compute in _OPERATORS.items():

        def keep_dtype(native: Any, tensor: ms.Tensor, other: Any, compute: Callable = compute) -> ms.Tensor:
            result = compute(tensor, _as_operand(other))
            return result if result.dtype == tensor.dtype else result.to(tensor.dtype)

        if not getattr(getattr(ms.Tensor, name, None), "writes", False):
            _patch(ms.Tensor, name, keep_dtype, spares_mindspore=True)
