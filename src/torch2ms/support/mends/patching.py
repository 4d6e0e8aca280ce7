"""The one place where a port replaces parts of MindSpore."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

import mindspore as ms

from ..features import _used_by_helpers
from ..hardware import _on_cpu

_is_measured = contextvars.ContextVar("is_measured", default=False)


@contextlib.contextmanager
def on_this_device() -> Iterator[None]:
    """The block's mends hold on every device, since `torch2ms probe` found their defects on this one."""
    token = _is_measured.set(True)
    try:
        yield
    finally:
        _is_measured.reset(token)


def _is_first(*key: Any, undo: Callable[[], Any]) -> bool:
    """Two ports in one process share the first one's mends."""
    return vars(ms).setdefault("_port_mends", {}).setdefault(key, undo) is undo


def _patch(owner: Any, name: str, mended: Callable, *, cpu_only: bool = True, spares_mindspore: bool = False) -> None:
    """From now on `owner.name(...)` is `mended(native, ...)`, or with `spares_mindspore`, where the port calls it.

    Patch a method of `ms.Tensor`, or the `__call__` of a primitive's class: graph mode reads neither.
    """
    native = getattr(owner, name, None)
    if _used_by_helpers("on_this_device"):
        cpu_only = cpu_only and not _is_measured.get()
    undo = functools.partial(setattr, owner, name, vars(owner)[name]) if name in vars(owner) else None

    def call(*args: Any, **kwargs: Any) -> Any:
        if _used_by_helpers("spares_mindspore") and spares_mindspore and native and _is_called_by_mindspore():
            return native(*args, **kwargs)
        return native(*args, **kwargs) if cpu_only and native and not _on_cpu() else mended(native, *args, **kwargs)

    if _is_first(owner, name, mended.__qualname__, undo=undo or (lambda: delattr(owner, name))):
        setattr(owner, name, functools.update_wrapper(call, native or mended))


def _patch_setter(owner: Any, name: str, mended: Callable) -> None:
    """From now on `x.name = value` is `mended(native, x, value)`, for an attribute that `owner` inherits."""
    native = inspect.getattr_static(owner, name)
    if _is_first(owner, name, undo=lambda: delattr(owner, name)):
        setattr(owner, name, property(native.__get__, functools.partial(mended, native.__set__)))


def _is_called_by_mindspore(skipped: int = 0) -> bool:
    frame = sys._getframe(skipped + 1)
    while frame.f_back and frame.f_code.co_name == "call" and "cpu_only" in frame.f_code.co_freevars:
        frame = frame.f_back
    return frame.f_globals.get("__name__", "").startswith("mindspore.")
