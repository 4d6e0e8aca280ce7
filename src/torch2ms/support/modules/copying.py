"""Deep copies whose tensors have memory of their own."""

from __future__ import annotations

import copy
from typing import Any

import mindspore as ms
from mindspore import ops


def deep_copy(x: Any, memo: dict[int, Any] | None = None) -> Any:
    """`copy.deepcopy`, after which a tensor or a buffer would still share its memory with the original."""
    memo = {} if memo is None else memo
    earlier = set(memo)
    duplicate = copy.deepcopy(x, memo)
    for key, tensor in list(memo.items()):
        if key not in earlier and isinstance(tensor, ms.Tensor) and not isinstance(tensor, ms.Parameter):
            tensor.data = ops.stop_gradient(tensor).copy()
    return duplicate
