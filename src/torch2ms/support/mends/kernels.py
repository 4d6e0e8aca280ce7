"""What the mends of tensor operations share.

On CPU `asnumpy()` gives a tensor's own memory. So a mend can let the kernel run and then correct its result in place,
which keeps the operation's gradient, and its place in an exported graph.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from .patching import _patch


def _patch_all(names: str, mended: Callable, *given: Any, cpu_only: bool = True) -> None:
    """Send methods of tensors (`log`) and primitives (`Log`) to `mended(*given, native, *operands)`."""

    @functools.wraps(mended)
    def method(native: Callable, *args: Any, **kwargs: Any) -> Any:
        return mended(*given, native, *args, **kwargs)

    @functools.wraps(mended)
    def primitive(native: Callable, self: Any, *args: Any, **kwargs: Any) -> Any:
        return mended(*given, functools.partial(native, self), *args, **kwargs)

    homes = vars(ops), vars(ops.auto_generate), vars(ops.auto_generate.pyboost_inner_prim)
    for name in names.split():
        if not name[0].isupper():
            _patch(ms.Tensor, name, method, cpu_only=cpu_only)
        for owner in (home.get(name) or home.get(f"_Pyboost{name}Prim") for home in homes):
            if isinstance(owner, type):
                _patch(owner, "__call__", primitive, cpu_only=cpu_only)


def _holds_floats(value: Any) -> bool:
    """A tensor with elements, of one of the floating-point dtypes that NumPy has."""
    dtype = value.dtype if isinstance(value, ms.Tensor) and value.size else None
    return dtype is ms.float32 or dtype is ms.float16 or dtype is ms.float64


def _has_nan(value: Any) -> bool:
    return _holds_floats(value) and bool(np.isnan(value.asnumpy().min()))
