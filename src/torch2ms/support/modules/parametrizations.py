"""Weights that are computed from other parameters each time that they are read."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..errors import unsupported
from ..internals import _cells_in, _parameters_in, _unrecorded
from ..memory import _store
from .attributes import class_name, get_torch_attribute
from .containers import ModuleDict, ModuleList
from .members import own_parameters
from .registry import locate_member, new_parameter, register_parameter
from .weight_norms import _as_matrix, _spectral_axis, _unit, norm_except_dim


class _Steps(ModuleList):
    """The stored parameters, and the modules that make the weight from them in turn."""

    torch_class_name = "ParametrizationList"

    def originals(self) -> list:
        return list(own_parameters(self).values())

    def inverted(self, weight: Any) -> list:
        with _unrecorded():
            for step in reversed(list(self)):
                weight = step.right_inverse(weight) if hasattr(step, "right_inverse") else weight
        return [weight] if isinstance(weight, ms.Tensor) else list(weight)

    def construct(self) -> ms.Tensor:
        values = self.originals()
        for step in self:
            values = [step(*values)]
        return values[0]


def register_parametrization(
    module: nn.Cell, tensor_name: str, parametrization: nn.Cell, *, unsafe: bool = False
) -> nn.Cell:
    parametrization.set_train(module.training or not _knows_its_mode(module))
    if "parametrizations" not in _cells_in(module):
        module.parametrizations = ModuleDict()
        name = f"Parametrized{class_name(type(module))}"
        module.__class__ = type(name, (type(module),), {"torch_class_name": name} if _is_native(module) else {})
    if tensor_name in module.parametrizations:
        module.parametrizations[tensor_name].append(parametrization)
        return module
    owner, kept_as = locate_member(module, tensor_name)
    if owner is not module or kept_as not in _parameters_in(module):
        unsupported("TM103", f"only a layer's own parameter can be parametrized, and {tensor_name!r} is none")
    steps, weight = _Steps([parametrization]), _parameters_in(module).pop(kept_as)
    originals = steps.inverted(weight)
    if len(originals) == 1:
        steps.original = weight if originals[0] is weight else weight.set_data(originals[0] * 1)
    for index, original in enumerate(originals if len(originals) > 1 else ()):
        setattr(steps, f"original{index}", new_parameter(original, weight.requires_grad))
    module.parametrizations[tensor_name] = steps

    def write(cell: nn.Cell, value: ms.Tensor) -> None:
        own = cell.parametrizations[tensor_name]
        for original, new in zip(own.originals(), own.inverted(value)):
            _store(original, new)

    setattr(type(module), kept_as, property(lambda cell: cell.parametrizations[tensor_name](), write))
    return module


def _is_native(module: nn.Cell) -> bool:
    return type(module).__module__.startswith("mindspore.")


def _knows_its_mode(module: nn.Cell) -> bool:
    """A new Cell is not in training mode, where PyTorch's is."""
    return "training" in module.get_flags()


def remove_parametrizations(module: nn.Cell, tensor_name: str, leave_parametrized: bool = True) -> nn.Cell:
    """Turn the weight back into a parameter. A single stored parameter stays the same object."""
    weight = ops.stop_gradient(get_torch_attribute(module, tensor_name))
    first, *others = module.parametrizations.pop(tensor_name).originals()
    delattr(type(module), locate_member(module, tensor_name)[1])
    if others:
        first = new_parameter(weight, first.requires_grad)
    elif leave_parametrized:
        _store(first, weight)
    if not module.parametrizations:
        del module.parametrizations
        module.__class__ = type(module).__base__
    register_parameter(module, tensor_name, first)
    return module


class _WeightNorm(nn.Cell):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, length: ms.Tensor, direction: ms.Tensor) -> ms.Tensor:
        return direction * (length / norm_except_dim(direction, 2, self.dim))

    def right_inverse(self, weight: ms.Tensor) -> tuple:
        return norm_except_dim(weight, 2, self.dim), weight


def parametrized_weight_norm(module: nn.Cell, name: str = "weight", dim: int | None = 0) -> nn.Cell:
    """`weight_norm` with the keys `parametrizations.weight.original0` and `original1`. It loads the old keys too."""

    def rename(cell: nn.Cell, state: dict[str, Any], prefix: str, *_: Any) -> None:
        for index, suffix in enumerate(("_g", "_v") if "parametrizations" in _cells_in(cell) else ()):
            if prefix + name + suffix in state:
                state[f"{prefix}parametrizations.{name}.original{index}"] = state.pop(prefix + name + suffix)

    module.register_load_state_dict_pre_hook(rename)
    return register_parametrization(module, name, _WeightNorm(-1 if dim is None else dim))


class _SpectralNorm(nn.Cell):
    def __init__(self, weight: ms.Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        super().__init__()
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        if weight.ndim > 1:
            for name, size in zip(("_u", "_v"), _as_matrix(weight, dim).shape):
                self.register_buffer(name, _unit(ops.randn(size).to(weight.dtype), eps))
            self._iterate(_as_matrix(weight, dim), 16)

    def _iterate(self, matrix: ms.Tensor, times: int) -> None:
        matrix = ops.stop_gradient(matrix)
        for _ in range(times):
            _store(self._u, _unit((matrix * self._v).sum(1), self.eps))
            _store(self._v, _unit((matrix * self._u[:, None]).sum(0), self.eps))

    def construct(self, weight: ms.Tensor) -> ms.Tensor:
        if weight.ndim == 1:
            return _unit(weight, self.eps)
        matrix = _as_matrix(weight, self.dim)
        self._iterate(matrix, self.n_power_iterations if self.training else 0)
        return weight / (matrix * (self._u[:, None] * self._v)).sum()


def parametrized_spectral_norm(
    module: nn.Cell, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> nn.Cell:
    """`spectral_norm` with the keys `parametrizations.weight.original`, `0._u` and `0._v`."""
    step = _SpectralNorm(get_torch_attribute(module, name), n_power_iterations, _spectral_axis(module, dim), eps)
    return register_parametrization(module, name, step)
