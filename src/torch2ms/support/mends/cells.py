"""Mends of whole layers."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..hardware import _on_cpu
from ..internals import _PARAMETER_LOADER
from ..modules.batch_counter import _batch_counter
from .patching import _is_first, _patch

_GOES_BY_MODE = re.compile("Dropout|BatchNorm|InstanceNorm|RNN|LSTM|GRU|RReLU|Attention|Transformer")


@contextlib.contextmanager
def _shadowed(layer: nn.Cell, **members: Any) -> Iterator[None]:
    own = vars(layer)
    before = {name: own[name] for name in members if name in own}
    own.update(members)
    try:
        yield
    finally:
        for name in members:
            own.pop(name, None)
        own.update(before)


def _patch_layers(names: str, is_odd: Callable, mended: Callable, cpu_only: bool = True) -> None:
    """Where `is_odd(layer, input)`, run `mended(layer, construct, ...)`. Hooks see the call as the port made it."""

    @functools.wraps(mended)
    def call(native: Callable, layer: nn.Cell, /, *args: Any, **kwargs: Any) -> Any:
        input = args[0] if args else next(iter(kwargs.values()), None)
        is_native = type(layer).construct.__module__.startswith("mindspore.")
        if not (is_native and isinstance(input, ms.Tensor) and is_odd(layer, input)):
            return native(layer, *args, **kwargs)
        with _shadowed(layer, construct=functools.partial(mended, layer, layer.construct)):
            return native(layer, *args, **kwargs)

    for name in names.split():
        _patch(getattr(nn, name), "__call__", call, cpu_only=cpu_only)


def _one_sample(layer: nn.Cell, construct: Callable, input: ms.Tensor) -> ms.Tensor:
    return construct(input.unsqueeze(0)).squeeze(0)


def mend_unbatched_layers() -> None:
    pools = "AdaptiveAvgPool1d AdaptiveMaxPool1d"
    _patch_layers(f"Conv1d Conv1dTranspose {pools}", lambda _, input: input.ndim == 2, _one_sample, False)
    _patch_layers("Conv2d Conv2dTranspose", lambda _, input: input.ndim == 3, _one_sample, False)
    _patch_layers("Conv3d Conv3dTranspose", lambda _, input: input.ndim == 4, _one_sample, False)


def _one_sequence(layer: Any, construct: Callable, input: ms.Tensor, hx: Any = None) -> tuple:
    def each(change: Callable, state: Any) -> Any:
        return tuple(change(part, 1) for part in state) if layer.is_lstm else change(state, 1)

    axis = 0 if layer.batch_first else 1
    output, last = construct(input.unsqueeze(axis), None if hx is None else each(ops.unsqueeze, hx))
    return output.squeeze(axis), each(ops.squeeze, last)


def mend_unbatched_sequences() -> None:
    _patch_layers("LSTM GRU RNN", lambda _, input: input.ndim == 2, _one_sequence, False)


def _leaky_relu(layer: Any, construct: Callable, input: ms.Tensor) -> ms.Tensor:
    return ops.where(input > 0, input, input * layer.alpha)


def mend_leaky_relu() -> None:
    def meets_zero(layer: nn.Cell, input: ms.Tensor) -> bool:
        return input.dtype is not ms.float32 or not _on_cpu() or not input.asnumpy().all()

    _patch_layers("LeakyReLU", meets_zero, _leaky_relu, False)


def _counted(native: Callable, layer: nn.Cell, /, *args: Any, **kwargs: Any) -> ms.Tensor:
    if layer.training and not hasattr(type(layer), "native_names"):
        counter = _batch_counter(layer)
        if _on_cpu():
            counter.asnumpy()[...] += 1
        else:
            counter.copy_(counter + 1)
    return native(layer, *args, **kwargs)


def mend_batch_counter() -> None:
    for owner in (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d):
        if _is_first(owner, "__call__", "cells", "_counted", undo=lambda: None):  # a port of any release counts once
            _patch(owner, "__call__", _counted, cpu_only=False)


def _starting_in_training(native: Callable, cell: nn.Cell, /, *args: Any, **kwargs: Any) -> None:
    """Layers that go by their mode keep MindSpore's default, and the converter sets theirs where they are built."""
    native(cell, *args, **kwargs)
    kind = type(cell)
    if (
        kind.__module__.startswith(("mindspore.nn.layer.", "mindspore.mint.")) or "ms_support" in kind.__module__
    ) and not any(_GOES_BY_MODE.search(base.__name__) for base in kind.__mro__):
        vars(cell)["training"] = True


def mend_new_layers() -> None:
    _patch(nn.Cell, "__init__", _starting_in_training, cpu_only=False)


def _without_axis(native: Callable, parameter: ms.Parameter, saved: Any, *given: Any) -> None:
    is_wider = parameter.ndim == 3 and saved.shape == (*parameter.shape[:2], 1, parameter.shape[2])
    native(parameter, ms.Tensor(saved.asnumpy().squeeze(2)) if is_wider else saved, *given)


def mend_conv1d_checkpoints() -> None:
    _patch(*_PARAMETER_LOADER, _without_axis, cpu_only=False)


def _as_its_arguments(native: Callable, primitive: Any, protocol: int) -> tuple:
    """As MindSpore's own deep copy does."""
    return functools.partial(primitive.__class__, **primitive.init_attrs), ()


def mend_pickled_layers() -> None:
    _patch(ops.Primitive, "__reduce_ex__", _as_its_arguments, cpu_only=False)
