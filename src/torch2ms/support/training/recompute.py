"""Activation checkpointing, with PyTorch's results but without its saving of memory.

`ms.recompute` draws new random numbers when it runs a block again, so a block with dropout would get wrong gradients.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

import mindspore as ms

from .tape import after_backward, is_grad_enabled, recorded_operations, requires_grad


def activation_checkpoint(
    function: Callable, *args: Any, use_reentrant: bool | None = None, preserve_rng_state: bool = True,
    determinism_check: str = "default", debug: bool = False, early_stop: bool = True, **kwargs: Any,
) -> Any:  # fmt: skip
    inputs = [value for value in args if isinstance(value, ms.Tensor)]
    # The reentrant kind gives no gradient at all unless an input needs one.
    if not is_grad_enabled() or (use_reentrant is not False and not any(map(requires_grad, inputs))):
        with ms._no_grad():
            return function(*args, **kwargs)
    warnings.warn("TM604 checkpointed blocks keep their activations; see `torch2ms explain TM604`", stacklevel=1)
    result = function(*args, **kwargs)
    members = result if isinstance(result, (tuple, list)) else [result]
    outputs = [value for value in members if isinstance(value, ms.Tensor) and requires_grad(value)]

    def run_again() -> None:
        with ms._no_grad():
            function(*args, **kwargs)

    # PyTorch's second run of the block moves batch statistics a second time.
    if any("BatchNorm" in name for name in recorded_operations(outputs, inputs)):
        for output in outputs:
            output.register_hook(lambda gradient: after_backward(run_again))
    return result


def checkpoint_sequential(
    functions: Any, segments: int, input: Any, use_reentrant: bool | None = None, preserve_rng_state: bool = True
) -> Any:
    layers = list(functions)
    size = len(layers) // segments

    def run(part: list, value: Any) -> Any:
        return functools.reduce(lambda value, layer: layer(value), part, value)

    for start in range(0, size * (segments - 1), size):
        block = functools.partial(run, layers[start : start + size])
        input = activation_checkpoint(block, input, use_reentrant=use_reentrant)
    return run(layers[size * (segments - 1) :], input)
