"""Drawing a layer's weights afresh, from the distributions that it started with."""

from __future__ import annotations

from typing import Any

from mindspore import nn

from .init import _reset, fan_in_and_out, init_constant, init_normal, init_ones, init_uniform, init_zeros
from .members import native_class_name, own_buffers, own_parameters

_START = {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1, "num_batches_tracked": 0}


def has_reset(layer: nn.Cell) -> bool:
    return native_class_name(layer) not in ("Cell", "SequentialCell", "CellList") and bool(own_parameters(layer))


def reset_running_stats(layer: Any) -> None:
    for name, buffer in own_buffers(layer).items():
        if name in _START and buffer is not None:
            init_constant(buffer, _START[name])


def reset_parameters(layer: Any) -> None:
    if hasattr(layer, "reset_parameters"):
        return layer.reset_parameters()
    if not has_reset(layer):
        raise AttributeError(f"{type(layer).__name__!r} object has no attribute 'reset_parameters'")
    kind = native_class_name(layer).removeprefix("mint.")
    tensors = {name: tensor for name, tensor in own_parameters(layer).items() if tensor is not None}
    if kind in ("LSTM", "GRU", "RNN"):
        for tensor in tensors.values():
            _reset(init_uniform, tensor, -(layer.hidden_size**-0.5), layer.hidden_size**-0.5)
    elif kind == "Embedding":
        _reset(init_normal, tensors["weight"])
    elif kind == "PReLU":
        _reset(init_constant, tensors["weight"], 0.25)
    elif "Norm" in kind:
        reset_running_stats(layer)
        for name in tensors.keys() & _START.keys():
            _reset(init_ones if _START[name] else init_zeros, tensors[name])
    else:
        bound = fan_in_and_out(layer.weight)[0] ** -0.5
        for name in ("weight", "bias"):
            if name in tensors:
                _reset(init_uniform, tensors[name], -bound, bound)
