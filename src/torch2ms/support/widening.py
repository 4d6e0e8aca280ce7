"""PyTorch computes each layer and loss on float16 or bfloat16 in float32, and rounds the result once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import mindspore as ms

from .features import _HALF_PRECISION
from .hardware import _on_cpu
from .omitted import _left_out

#: For each open `autocast` block: its dtype, or None if it is off.
_blocks: list = []


def _is_narrow(dtype: Any) -> bool:
    return dtype is ms.float16 or dtype is ms.bfloat16


def _tensors(values: Iterable) -> list[ms.Tensor]:
    members = (member for value in values for member in (value if type(value) in (tuple, list) else (value,)))
    return [member for member in members if isinstance(member, ms.Tensor)]


def _changed(change: Callable, value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_changed(change, member) for member in value)
    return change(value) if isinstance(value, ms.Tensor) and value.dtype.is_floating_point else value


def _widely(role: str, function: Callable, /, *args: Any, **kwargs: Any) -> Any:
    """Under `autocast` a "product" takes the block's dtype, and a "loss" float32. A "norm" keeps its input's."""
    block = _blocks[-1] if _blocks else None
    floats = [tensor for tensor in _tensors((*args, *kwargs.values())) if tensor.dtype.is_floating_point]
    dtypes = [tensor.dtype for tensor in floats]
    lowered = block if role == "product" else None
    is_native = not _on_cpu() and (role == "product" or block is not None)
    if not (block or any(map(_is_narrow, dtypes))) or is_native or not floats or ms.float64 in dtypes:
        return function(*args, **kwargs)
    deciding = dtypes[:1] if role == "norm" else [tensor.dtype for tensor in floats if tensor.ndim] or dtypes
    is_full = (role == "loss" and block is not None) or len(set(deciding)) > 1
    dtype = lowered or (ms.float32 if is_full else deciding[0])

    def widen(value: Any) -> Any:
        return _changed(lambda tensor: tensor.to(lowered or tensor.dtype).to(ms.float32), value)

    _blocks.append(None)
    try:
        result = function(*map(widen, args), **{name: widen(value) for name, value in kwargs.items()})
    finally:
        _blocks.pop()
    if any(isinstance(value, ms.Type) for value in (*args, *kwargs.values())):  # the caller chose the dtype
        return result
    return _changed(lambda tensor: tensor.to(dtype) if tensor.dtype is ms.float32 else tensor, result)


def _rounded_once(role: str = "") -> Callable[[Callable], Callable]:
    """A decorator. Graph mode compiles the function without it."""

    def decorate(function: Callable) -> Callable:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not _HALF_PRECISION and any(getattr(x, "dtype", None) in (ms.half, ms.bfloat16) for x in args):
                _left_out("float16")
            return _widely(role, function, *args, **kwargs) if _HALF_PRECISION else function(*args, **kwargs)

        return call

    return decorate
