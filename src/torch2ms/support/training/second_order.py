"""Hooks that make a backward pass with `create_graph=True` differentiable.

A view that is made during MindSpore's backward pass loses its history in the next kernel, and nothing says so.
"""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

_REDUCTIONS = frozenset({"SumExt", "MeanExt", "ReduceSum", "ReduceMean"})
#: Operations whose backward pass makes such a view and uses it at once, out of any hook's reach.
_BEYOND_REPAIR = frozenset({"MatMulExt", "Dense", "ReduceMax", "ReduceMin", "ProdExt", "ReduceProd", "Sort"})


def keep_history(node: Any, lossy: set) -> list:
    """Hook one node of the graph, and give the handles. If it runs and cannot be mended, its name joins `lossy`."""
    if node.is_leaf():
        return []
    if node.name() in _BEYOND_REPAIR:
        return [node.register_prehook(lambda gradients: lossy.add(node.name()))]
    if node.name() in _REDUCTIONS:
        return _spread_by_hand(node)
    if node.name() == "Tile":
        return [node.register_hook(_add_copies)]
    return [node.register_hook(lambda results, given: tuple(None if g is None else g * 1 for g in results))]


def _spread_by_hand(node: Any) -> list:
    """Send 1, 2, 3... through a sum or a mean to learn its axes and its scale, then broadcast the real gradient."""
    held = []

    def swap(gradients: tuple) -> tuple:
        held.append(real := gradients[0])
        if real is None or not real.size:
            return gradients
        return (ms.Tensor(np.arange(1, real.size + 1).reshape(real.shape), real.dtype),)

    def restore(results: tuple, given: tuple) -> tuple:
        real = held.pop()
        if results[0] is None or not results[0].size:
            return results
        image = results[0].asnumpy()
        scale = image.flat[0]
        kept = tuple(n if n > 1 and image.take(1, axis).flat[0] != scale else 1 for axis, n in enumerate(image.shape))
        return (real.reshape(kept) * ms.Tensor(np.full(image.shape, scale)), *results[1:])

    return [node.register_prehook(swap), node.register_hook(restore)]


def _add_copies(results: tuple, given: tuple) -> tuple:
    """The backward pass of `tile`."""
    if results[0] is None or not given[0].size:
        return results
    shape = (1,) * (given[0].ndim - results[0].ndim) + results[0].shape
    gradient = given[0]
    for axis, length in enumerate(shape):
        if gradient.shape[axis] > length:
            before, after = gradient.shape[:axis], gradient.shape[axis + 1 :]
            copies = gradient.reshape(int(np.prod(before)), -1, length * int(np.prod(after)))
            gradient = copies.sum(1).reshape(*before, length, *after)
    return (gradient.reshape(results[0].shape) * 1, *results[1:])


def twice_differentiable_matmul(input: Any, other: Any) -> Any:
    """The second derivative of MindSpore's `matmul` is wrong, so this computes `input @ other` with `bmm`."""
    if not isinstance(input, ms.Tensor) or not isinstance(other, ms.Tensor):
        return input @ other
    left = input.reshape(1, -1) if input.ndim == 1 else input
    right = other.reshape(-1, 1) if other.ndim == 1 else other
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    if right.ndim == 2:
        product = ops.mm(left.reshape(-1, left.shape[-1]), right)
    else:
        product = ops.bmm(*(m.broadcast_to((*batch, *m.shape[-2:])).reshape(-1, *m.shape[-2:]) for m in (left, right)))
    return product.reshape((*batch, *input.shape[-2:-1], *other.shape[-1:] * (other.ndim > 1)))
