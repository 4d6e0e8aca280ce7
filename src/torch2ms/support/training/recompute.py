"""Activation checkpointing: a block forgets what its backward pass needs, and runs again to get it back.

`ms.recompute` draws new random numbers in its second run, so a block with dropout would get wrong gradients.
"""

from __future__ import annotations

import functools
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import ops

from ..internals import _unrecorded
from ..kernel_seeds import seeded_calls
from ..tensors.seeding import default_generator, fork_rng
from .precision import current_precision
from .tape import after_backward, is_grad_enabled, recorded_operations, requires_grad, switch_grad


class _Block:
    """One call of a function, and the tensors that its operations saved."""

    def __init__(self, call: Callable[[], Any], preserve_rng_state: bool) -> None:
        self.call, self.precision = call, current_precision()
        self.random_state = default_generator._state() if preserve_rng_state else None
        self.saved: list[ms.Tensor] | None = []
        self.shapes: list[tuple] = []

    def pack(self, tensor: ms.Tensor) -> int:
        assert self.saved is not None
        self.saved.append(ops.stop_gradient(tensor))
        self.shapes.append(tensor.shape)
        return len(self.saved) - 1

    def unpack(self, place: int) -> ms.Tensor:
        if self.saved is None:
            self.saved = self._run_again()
            forget = weakref.WeakMethod(self.forget)  # the block goes when its last node does, unless that is retained
            after_backward(lambda: (method := forget()) and method())
        return self.saved[place]

    def forget(self) -> None:
        self.saved = None

    def _run_again(self) -> list[ms.Tensor]:
        saved: list[ms.Tensor] = []
        was_enabled = is_grad_enabled()
        with fork_rng(enabled=self.random_state is not None), self.precision:
            if self.random_state is not None:
                default_generator._restore(self.random_state)
            try:
                switch_grad(True)
                with ms.saved_tensors_hooks(lambda tensor: saved.append(ops.stop_gradient(tensor)), lambda _: None):
                    self.call()
            finally:
                switch_grad(was_enabled)
        if [tensor.shape for tensor in saved] != self.shapes:
            raise RuntimeError("a checkpointed function ran other operations in its second run than in its first")
        return saved


def _tensors_in(value: Any) -> list[ms.Tensor]:
    if isinstance(value, (tuple, list, dict)):
        members = value.values() if isinstance(value, dict) else value
        return [tensor for member in members for tensor in _tensors_in(member)]
    return [value] if isinstance(value, ms.Tensor) else []


def activation_checkpoint(
    function: Callable, *args: Any, use_reentrant: bool | None = None, preserve_rng_state: bool = True,
    determinism_check: str = "default", debug: bool = False, early_stop: bool = True, **kwargs: Any,
) -> Any:  # fmt: skip
    inputs = [value for value in args if isinstance(value, ms.Tensor)]
    # The reentrant kind gives no gradient at all unless an input needs one.
    if not is_grad_enabled() or (use_reentrant is not False and not any(map(requires_grad, inputs))):
        with _unrecorded():
            return function(*args, **kwargs)
    block = _Block(functools.partial(function, *args, **kwargs), preserve_rng_state)
    draws_before = seeded_calls["dropout"]
    with ms.saved_tensors_hooks(block.pack, block.unpack):
        result = block.call()
    dropouts = recorded_operations(_tensors_in(result), _tensors_in([args, kwargs])).count("Dropout")
    if preserve_rng_state and dropouts > seeded_calls["dropout"] - draws_before:
        warnings.warn("TM604 a block with nn.Dropout keeps its activations; see `torch2ms explain TM604`", stacklevel=2)
    else:
        block.forget()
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
        input = activation_checkpoint(block, input, use_reentrant=use_reentrant, preserve_rng_state=preserve_rng_state)
    return run(layers[size * (segments - 1) :], input)
