"""MindSpore's private API. A new release may change any of it, so no other module of this package names it."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore.common._grad_function import _Function
from mindspore.graph.api import _pynative_executor as _executor
from mindspore.graph.jit_context import jit_context

#: The base of an operation with a hand-written gradient.
_Operation = _Function
_unrecorded = ms._no_grad


def _is_recording() -> bool:
    """Operations now leave a history for gradients."""
    return _executor.requires_grad()


def _is_traced() -> bool:
    """Operations are now being listed, as for an export."""
    return jit_context() is not None


def _finish_operations() -> None:
    """Wait for those that were handed to other threads. `ms.runtime.synchronize` refuses the CPU."""
    _executor.sync()


def _has_history(tensor: ms.Tensor) -> bool:
    """The tensor is a leaf that wants a gradient, or was computed from one. MindSpore says so of masks too."""
    return tensor._requires_grad


def _is_leaf(tensor: ms.Tensor) -> bool:
    return tensor._is_leaf


def _node_of(tensor: ms.Tensor) -> Any:
    """The recorded operation that made the tensor, or None."""
    return tensor._grad_node
