"""Where and in which dtype new tensors are made, while a library builds a model whose weights it will then load.

Tensors on PyTorch's meta device have memory here, like any other. They only say that they are on it, so that code
which fills or replaces what is still there does the same as in PyTorch.
"""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any

import mindspore as ms

from .mends.patching import _patch

#: For each open block that chooses a device: the class of the tensors that go to the meta device.
_on_meta: contextvars.ContextVar[tuple] = contextvars.ContextVar("on_meta", default=((),))
_default_float = [ms.float32]


def _mark_if_meta(tensor: Any, source: Any = None) -> Any:
    if isinstance(tensor, _on_meta.get()[-1]) or getattr(source, "on_meta", False):
        vars(tensor)["on_meta"] = True
    return tensor


def _unmark(tensor: Any) -> None:
    vars(tensor).pop("on_meta", None)


def is_meta(tensor: Any) -> bool:
    return _on_meta.get()[-1] is ms.Tensor or getattr(tensor, "on_meta", False)


def _new_parameter(native: Callable, parameter: ms.Parameter, *args: Any, **kwargs: Any) -> None:
    native(parameter, *args, **kwargs)
    _mark_if_meta(parameter)


def _enter_device(device: Any, kind: type) -> None:
    if device == "meta":
        _patch(ms.Parameter, "__init__", _new_parameter, cpu_only=False)
    _on_meta.set((*_on_meta.get(), kind if device == "meta" else ()))


def _leave_device() -> None:
    _on_meta.set(_on_meta.get()[:-1])


@contextlib.contextmanager
def parameters_on(device: Any, buffers_too: bool | None = False) -> Iterator[None]:
    _enter_device(device, ms.Tensor if buffers_too else ms.Parameter)
    try:
        yield
    finally:
        _leave_device()


def default_float() -> Any:
    return _default_float[0]


def _new_member(native: Callable, cell: Any, name: str, param: Any, *args: Any, **kwargs: Any) -> None:
    """MindSpore's own layers are built in float32, whatever the default is."""
    if param is not None and default_float() != ms.float32 and type(cell).__module__.startswith("mindspore."):
        param.data = in_default_float(param.init_data().data)
    native(cell, name, param, *args, **kwargs)


def set_default_float(d: Any) -> None:
    if not (isinstance(d, ms.Type) and d.is_floating_point):
        raise TypeError("only floating-point types are supported as the default type")
    if d != ms.float32:
        _patch(ms.nn.Cell, "insert_param_to_cell", _new_member, cpu_only=False)
    _default_float[0] = d


def in_default_float(made: ms.Tensor) -> ms.Tensor:
    """For a tensor that was made with no `dtype`."""
    return made.astype(_default_float[0]) if made.dtype == ms.float32 != _default_float[0] else made
