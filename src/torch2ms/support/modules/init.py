"""Initialisers that fill any tensor in place and return it."""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..defaults import _replaced_initialiser
from ..memory import _store
from ..tensors.seeding import drawing_from


def _drawn(draw: Any, shape: Any, generator: Any) -> ms.Tensor:
    with drawing_from(generator):
        return draw(shape)


def _fill(tensor: ms.Tensor, values: Any) -> ms.Tensor:
    values = values if isinstance(values, ms.Tensor) else ms.Tensor(values)
    return _store(tensor, values.to(tensor.dtype).reshape(tensor.shape)) if tensor.size else tensor


def _reset(initialise: Any, tensor: ms.Tensor, *arguments: float) -> None:
    """For a layer's own weights, which PyTorch fills with whatever `torch.nn.init` holds at the time."""
    (_replaced_initialiser(f"{initialise.__name__.removeprefix('init_')}_") or initialise)(tensor, *arguments)


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's spread that makes up for an activation."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity in ("linear", "sigmoid") or nonlinearity.startswith("conv"):
        return 1
    gains = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 0.75}
    if nonlinearity not in gains:
        raise ValueError(f"Unsupported nonlinearity {nonlinearity}")
    return gains[nonlinearity]


def fan_in_and_out(tensor: ms.Tensor) -> tuple[int, int]:
    if tensor.ndim < 2:
        raise ValueError("Fan in and fan out need a tensor of at least 2 dimensions")
    outputs, inputs, *window = tensor.shape
    return inputs * math.prod(window), outputs * math.prod(window)


def fan_for_mode(tensor: ms.Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"Mode {mode} is not supported; use fan_in or fan_out")
    return fan_in_and_out(tensor)[mode.lower() == "fan_out"]


def init_constant(tensor: ms.Tensor, val: float) -> ms.Tensor:
    return _fill(tensor, np.full(tensor.shape, val.item() if isinstance(val, ms.Tensor) else val))


def init_zeros(tensor: ms.Tensor) -> ms.Tensor:
    return init_constant(tensor, 0)


def init_ones(tensor: ms.Tensor) -> ms.Tensor:
    return init_constant(tensor, 1)


def init_uniform(tensor: ms.Tensor, a: float = 0.0, b: float = 1.0, generator: Any = None) -> ms.Tensor:
    return _fill(tensor, _drawn(ops.rand, max(tensor.size, 1), generator) * (float(b) - float(a)) + float(a))


def init_normal(tensor: ms.Tensor, mean: float = 0.0, std: float = 1.0, generator: Any = None) -> ms.Tensor:
    return _fill(tensor, _drawn(ops.randn, max(tensor.size, 1), generator) * float(std) + float(mean))


def init_trunc_normal(
    tensor: ms.Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, generator: Any = None
) -> ms.Tensor:
    """The bounds are values, not multiples of `std`."""
    scale = float(std) * math.sqrt(2)
    low, high = math.erf((a - mean) / scale), math.erf((b - mean) / scale)
    draws = (_drawn(ops.rand, max(tensor.size, 1), generator) * (high - low) + low).clamp(-1 + 1e-7, 1 - 1e-7)
    return _fill(tensor, (ops.erfinv(draws) * scale + float(mean)).clamp(float(a), float(b)))


def init_xavier_uniform(tensor: ms.Tensor, gain: float = 1.0, generator: Any = None) -> ms.Tensor:
    bound = gain * math.sqrt(6 / sum(fan_in_and_out(tensor)))
    return init_uniform(tensor, -bound, bound, generator)


def init_xavier_normal(tensor: ms.Tensor, gain: float = 1.0, generator: Any = None) -> ms.Tensor:
    return init_normal(tensor, 0.0, gain * math.sqrt(2 / sum(fan_in_and_out(tensor))), generator)


def init_kaiming_uniform(
    tensor: ms.Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", generator: Any = None
) -> ms.Tensor:
    bound = calculate_gain(nonlinearity, a) * math.sqrt(3 / max(fan_for_mode(tensor, mode), 1))
    return init_uniform(tensor, -bound, bound, generator)


def init_kaiming_normal(
    tensor: ms.Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", generator: Any = None
) -> ms.Tensor:
    std = calculate_gain(nonlinearity, a) / math.sqrt(max(fan_for_mode(tensor, mode), 1))
    return init_normal(tensor, 0.0, std, generator)


def init_orthogonal(tensor: ms.Tensor, gain: float = 1, generator: Any = None) -> ms.Tensor:
    """Orthonormal rows, or columns if there are fewer of those."""
    if tensor.ndim < 2:
        raise ValueError("Only tensors with 2 or more dimensions are supported")
    rows, columns = tensor.shape[0], math.prod(tensor.shape[1:])
    basis, triangle = np.linalg.qr(_drawn(ops.randn, (max(rows, columns), min(rows, columns)), generator).asnumpy())
    basis = basis * np.sign(np.diag(triangle)) * gain
    return _fill(tensor, np.ascontiguousarray(basis.T if rows < columns else basis))


def init_eye(tensor: ms.Tensor) -> ms.Tensor:
    return _fill(tensor, np.eye(*tensor.shape))


def init_dirac(tensor: ms.Tensor, groups: int = 1) -> ms.Tensor:
    """A convolution that passes each channel through."""
    values = np.zeros(tensor.shape)
    per_group, centre = tensor.shape[0] // groups, [size // 2 for size in tensor.shape[2:]]
    for group in range(groups):
        for channel in range(min(per_group, tensor.shape[1])):
            values[(group * per_group + channel, channel, *centre)] = 1
    return _fill(tensor, values)


def init_sparse(tensor: ms.Tensor, sparsity: float, std: float = 0.01, generator: Any = None) -> ms.Tensor:
    """Normal values, with a share of each column set to zero."""
    ranks = ops.rand(tensor.shape).asnumpy().argsort(axis=0)
    values = _drawn(ops.randn, tensor.shape, generator).asnumpy() * std
    return _fill(tensor, values * (ranks >= math.ceil(sparsity * tensor.shape[0])))
