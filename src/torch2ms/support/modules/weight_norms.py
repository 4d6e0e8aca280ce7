"""Weights that are computed from other parameters before each call: weight and spectral normalisation."""

from __future__ import annotations

from collections.abc import Iterable

import mindspore as ms
from mindspore import nn, ops

from ..internals import _forward_pre_hooks, _parameters_in
from ..layers.distance import lp_normalize
from ..memory import _store
from ..widening import _rounded_once
from .members import shape_in_torch
from .registry import locate_member, new_parameter


@_rounded_once()
def norm_except_dim(v: ms.Tensor, pow: float = 2, dim: int = 0) -> ms.Tensor:
    """The norm over all axes but one. -1 stands for all of them."""
    powers = v * v if pow == 2 else v.abs() ** pow
    if dim == -1:
        return powers.sum() ** (1 / pow)
    others = tuple(axis for axis in range(v.ndim) if axis != dim % v.ndim)
    return (powers.sum(others, keepdims=True) if others else powers) ** (1 / pow)


class _ComputedWeight:
    """A forward pre-hook that puts a computed tensor in the place of a parameter."""

    def __init__(self, cell: nn.Cell, name: str) -> None:
        owner, kept_as = locate_member(cell, name)
        self.name, self.shape = name, getattr(owner, kept_as).shape
        #: The members of the Cell that stand for the weight.
        self.members: tuple[str, ...] = ()

    def take_weight(self, cell: nn.Cell) -> ms.Tensor:
        """Remove the parameter, and give its values in PyTorch's shape."""
        owner, kept_as = locate_member(cell, self.name)
        weight = _parameters_in(owner).pop(kept_as)
        return ops.stop_gradient(weight).reshape(shape_in_torch(cell, self.name, weight))

    def compute_weight(self, cell: nn.Cell, training: bool = False) -> ms.Tensor:
        raise NotImplementedError

    def attach(self, cell: nn.Cell, first: ms.Tensor) -> nn.Cell:
        self._put(cell, first)
        cell.register_forward_pre_hook(self)
        return cell

    def _put(self, cell: nn.Cell, weight: ms.Tensor) -> None:
        owner, kept_as = locate_member(cell, self.name)
        vars(owner)[kept_as] = weight.reshape(self.shape)

    def __call__(self, cell: nn.Cell, inputs: tuple) -> None:
        self._put(cell, self.compute_weight(cell, cell.training))

    @classmethod
    def detach(cls, cell: nn.Cell, name: str) -> nn.Cell:
        """Turn the weight back into a parameter."""
        for key, hook in _forward_pre_hooks(cell).items():
            if isinstance(hook, cls) and hook.name == name:
                weight = hook.compute_weight(cell).reshape(hook.shape)
                for member in hook.members:
                    delattr(cell, member)
                setattr(*locate_member(cell, name), new_parameter(weight))
                del _forward_pre_hooks(cell)[key]
                return cell
        raise ValueError(f"no normalisation of {name!r} found in {type(cell).__name__}")


class WeightNorm(_ComputedWeight):
    """A direction `v` and a length `g`."""

    def __init__(self, cell: nn.Cell, name: str, dim: int | None) -> None:
        super().__init__(cell, name)
        self.dim = -1 if dim is None else dim
        self.members = (name + "_g", name + "_v")

    def factors(self, cell: nn.Cell) -> tuple[ms.Parameter, ms.Parameter]:
        direction = self.take_weight(cell)
        return new_parameter(norm_except_dim(direction, 2, self.dim)), new_parameter(direction)

    def compute_weight(self, cell: nn.Cell, training: bool = False) -> ms.Tensor:
        length, direction = (getattr(cell, member) for member in self.members)
        return direction * (length / norm_except_dim(direction, 2, self.dim))


def weight_norm(module: nn.Cell, name: str = "weight", dim: int | None = 0) -> nn.Cell:
    hook = WeightNorm(module, name, dim)
    for member, factor in zip(hook.members, hook.factors(module)):
        setattr(module, member, factor)
    return hook.attach(module, hook.compute_weight(module))


def remove_weight_norm(module: nn.Cell, name: str = "weight") -> nn.Cell:
    return WeightNorm.detach(module, name)


def _spectral_axis(cell: nn.Cell, dim: int | None) -> int:
    """That of the outputs, unless one is given."""
    return int(isinstance(cell, (nn.Conv1dTranspose, nn.Conv2dTranspose, nn.Conv3dTranspose))) if dim is None else dim


def _as_matrix(weight: ms.Tensor, dim: int) -> ms.Tensor:
    return weight.movedim(dim, 0).reshape((weight.shape[dim], -1))


def _unit(vector: ms.Tensor, eps: float) -> ms.Tensor:
    return lp_normalize(vector, 2, 0, eps)


class SpectralNorm(_ComputedWeight):
    """The weight over its largest singular value, which each call in training mode estimates better."""

    def __init__(self, cell: nn.Cell, name: str, n_power_iterations: int, eps: float, dim: int | None) -> None:
        super().__init__(cell, name)
        self.dim = _spectral_axis(cell, dim)
        self.n_power_iterations, self.eps = n_power_iterations, eps
        self.members = (name + "_orig", name + "_u", name + "_v")

    def matrix(self, weight: ms.Tensor) -> ms.Tensor:
        return _as_matrix(weight, self.dim)

    def unit(self, vector: ms.Tensor) -> ms.Tensor:
        return _unit(vector, self.eps)

    def compute_weight(self, cell: nn.Cell, training: bool = False) -> ms.Tensor:
        weight, u, v = (getattr(cell, member) for member in self.members)
        matrix = self.matrix(weight)
        fixed = ops.stop_gradient(matrix)
        for _ in range(self.n_power_iterations if training else 0):
            _store(v, self.unit((fixed * u[:, None]).sum(0)))
            _store(u, self.unit((fixed * v).sum(1)))
        return weight / (matrix * (u[:, None] * v)).sum()


def spectral_norm(
    module: nn.Cell, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> nn.Cell:
    hook = SpectralNorm(module, name, n_power_iterations, eps, dim)
    weight = new_parameter(hook.take_weight(module))
    setattr(module, hook.members[0], weight)
    for member, size in zip(hook.members[1:], hook.matrix(weight).shape):
        module.register_buffer(member, hook.unit(ops.randn(size).to(weight.dtype)))
    module.add_flags(training=True)
    return hook.attach(module, weight.data)


def remove_spectral_norm(module: nn.Cell, name: str = "weight") -> nn.Cell:
    return SpectralNorm.detach(module, name)


def parameters_to_vector(parameters: Iterable[ms.Tensor]) -> ms.Tensor:
    return ops.cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: ms.Tensor, parameters: Iterable[ms.Tensor]) -> None:
    start = 0
    for parameter in parameters:
        values = ops.stop_gradient(vec)[start : start + parameter.size]
        _store(parameter, values.reshape(parameter.shape))
        start += parameter.size
