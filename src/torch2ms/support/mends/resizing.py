"""A tensor whose `data` is replaced by some of another shape."""

from __future__ import annotations

from collections.abc import Callable

import mindspore as ms
from mindspore import ops

from ..internals import _has_history, _is_leaf, _swap_contents
from .patching import _patch_setter


def _resized(native: Callable, tensor: ms.Tensor, data: ms.Tensor) -> None:
    if isinstance(data, ms.Tensor) and data.shape != tensor.shape and _is_leaf(tensor):
        fresh = ops.stop_gradient(data)
        if isinstance(tensor, ms.Parameter):
            fresh = ms.Parameter(fresh, tensor.name, tensor.requires_grad)
        elif _has_history(tensor):
            fresh.requires_grad_(True)
        _swap_contents(tensor, fresh)
    native(tensor, data)


def mend_resized_data() -> None:
    _patch_setter(ms.Tensor, "data", _resized)
