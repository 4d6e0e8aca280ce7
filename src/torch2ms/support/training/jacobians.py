"""Whole matrices of first and second derivatives, one backward pass for each row."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import ops

from .grad_mode import enable_grad
from .tape import autograd_grad, requires_grad, requires_grad_


def jacobian(
    func: Callable, inputs: Any, create_graph: bool = False, strict: bool = False, vectorize: bool = False
) -> Any:
    """For each output and each input, a tensor whose shape joins theirs."""
    with enable_grad():
        points = [
            x * 1 if create_graph and requires_grad(x) else requires_grad_(ops.stop_gradient(x))
            for x in (inputs if isinstance(inputs, tuple) else (inputs,))
        ]
        outputs = func(*points)
        blocks = [
            _blocks(y, points, create_graph, strict) for y in (outputs if isinstance(outputs, tuple) else (outputs,))
        ]
    rows = tuple(row if isinstance(inputs, tuple) else row[0] for row in blocks)
    return rows if isinstance(outputs, tuple) else rows[0]


def _blocks(output: ms.Tensor, points: list, create_graph: bool, strict: bool) -> tuple:
    if not requires_grad(output) and not strict:
        return tuple(ops.zeros(output.shape + x.shape or (1,), x.dtype).reshape(output.shape + x.shape) for x in points)
    seeds = ops.eye(output.size, output.size, output.dtype)
    rows = [
        autograd_grad(output, points, seed.reshape(output.shape), True, create_graph, materialize_grads=not strict)
        for seed in seeds
    ]
    return tuple(ops.stack(column).reshape(output.shape + x.shape) for x, column in zip(points, zip(*rows)))


def hessian(
    func: Callable, inputs: Any, create_graph: bool = False, strict: bool = False, vectorize: bool = False
) -> Any:
    def slope(*points: ms.Tensor) -> Any:
        gradients = autograd_grad(func(*points), points, create_graph=True, materialize_grads=not strict)
        return gradients if isinstance(inputs, tuple) else gradients[0]

    return jacobian(slope, inputs, create_graph, strict)
