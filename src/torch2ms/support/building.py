"""Choose the meta device, or another default dtype, for the tensors and layers that are made next."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import mindspore as ms

from .defaults import _default_float, _mark_if_meta, _on_meta, default_float, in_default_float
from .mends.patching import _patch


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
