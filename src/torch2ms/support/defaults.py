"""Where, in which dtype and with which values tensors are made, while a library builds a model and loads its weights.

Tensors on PyTorch's meta device have memory here, like any other. They only say that they are on it, so that code
which fills or replaces what is still there does the same as in PyTorch.
"""

from __future__ import annotations

import contextvars
import sys
from typing import Any

import mindspore as ms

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


def default_float() -> Any:
    return _default_float[0]


def in_default_float(made: ms.Tensor) -> ms.Tensor:
    """For a tensor that was made with no `dtype`."""
    return made.to(_default_float[0]) if made.dtype == ms.float32 != _default_float[0] else made


def _replaced_initialiser(name: str) -> Any:
    """What a library has put in the place of `torch.nn.init.<name>`, such as a function that spares loaded weights."""
    members = getattr(getattr(sys.modules.get("ms_support"), "torch_nn_init_by_name", None), "__dict__", {})
    found = members.get(name)
    return None if str(getattr(found, "__module__", "")).startswith("ms_support") else found
