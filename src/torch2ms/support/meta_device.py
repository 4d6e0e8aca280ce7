"""PyTorch's meta device, on which a library builds a model before it loads the weights.

Here such tensors have memory like any other. They only say that they are on it, so that code which fills or replaces
what is still there does the same as in PyTorch.
"""

from __future__ import annotations

import contextvars
from typing import Any

_is_meta_default = contextvars.ContextVar("is_meta_default", default=(False,))


def _mark_if_meta(tensor: Any, source: Any = None) -> Any:
    if tensor is not None and (_is_meta_default.get()[-1] if source is None else is_meta(source)):
        vars(tensor)["on_meta"] = True
    return tensor


def _unmark(tensor: Any) -> None:
    vars(tensor).pop("on_meta", None)


def is_meta(tensor: Any) -> bool:
    return _is_meta_default.get()[-1] or getattr(tensor, "on_meta", False)
