"""The one place where a port replaces parts of MindSpore."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import mindspore as ms


@functools.cache
def _on_cpu() -> bool:
    """First asked when an operation runs, and from then on the device cannot change."""
    return ms.get_context("device_target") == "CPU"


def _patch(owner: Any, name: str, mended: Callable, *, cpu_only: bool = True) -> None:
    """From now on `owner.name(...)` is `mended(native, ...)`. Two ports in one process share the first one's mend.

    Patch a method of `ms.Tensor`, or the `__call__` of a primitive's class: graph mode reads neither.
    """
    applied = vars(ms).setdefault("_port_mends", {})
    if (key := (owner, name, mended.__qualname__)) in applied:
        return
    applied[key], native = vars(owner).get(name), getattr(owner, name, None)

    def call(*args: Any, **kwargs: Any) -> Any:
        if cpu_only and native is not None and not _on_cpu():
            return native(*args, **kwargs)
        return mended(native, *args, **kwargs)

    setattr(owner, name, functools.update_wrapper(call, native or mended))
