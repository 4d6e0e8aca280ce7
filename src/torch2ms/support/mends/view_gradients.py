"""Gradients that cross a write to a view, or reach a view whose base was written to.

MindSpore records both rightly. Its backward pass then writes through a view itself, and on CPU that write is lost.
"""

from __future__ import annotations

from typing import Any

import mindspore as ms

from ..errors import unsupported
from ..hardware import _on_cpu
from ..internals import _is_recording
from ..memory import _store


class _NoDispatch:
    """Before 2.9 nothing can step into a backward pass."""

    def __enter__(self) -> None:
        if _on_cpu():
            unsupported(
                "TM601", f"MindSpore {ms.__version__} loses gradients across a write to a view; use 2.9 or later"
            )

    def __exit__(self, *error: object) -> None:
        return None


class _ViewGradients(getattr(ms, "MsDispatchMode", _NoDispatch)):  # type: ignore[misc]
    """The pass copies either to zeros that it has just made, or to a copy of the view that it made last."""

    def __init__(self) -> None:
        self.made: dict[str, ms.Tensor] = {}

    def __ms_dispatch__(self, operation: Any, args: tuple, kwargs: Any = None) -> Any:
        if operation.name == "InplaceCopy" and (view := self.made.pop("AsStrided", None)) is not None:
            zeros = self.made.get("Zeros")
            if view.shape == args[0].shape and (zeros is None or zeros.data_ptr() != args[0].data_ptr()):
                return _store(view, args[1]).copy_(args[1]) if _is_recording() else _store(view, args[1])
        result = operation(*args)
        if operation.name in ("AsStrided", "Zeros"):
            self.made[operation.name] = result
        return result
