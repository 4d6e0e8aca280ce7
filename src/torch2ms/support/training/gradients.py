"""The gradients of a whole network: clearing, freezing and clipping."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..internals import _unrecorded
from ..modules.members import parameters as parameters_of
from .optimizer import clear_gradients
from .tape import grad, overwrite_grad


def zero_grad(owner: Any, set_to_none: bool = True) -> None:
    """For a network or an optimizer."""
    if not isinstance(owner, nn.Cell):
        return owner.zero_grad() if set_to_none else owner.zero_grad(set_to_none=False)
    return clear_gradients(owner.get_parameters(), set_to_none)


def set_trainable(cell: nn.Cell, requires_grad: bool = True) -> nn.Cell:
    for parameter in parameters_of(cell):
        parameter.requires_grad = bool(requires_grad)
    return cell


def set_requires_grad(target: Any, value: Any) -> None:
    """`target.requires_grad = value`. On a network that freezes nothing, and a Cell uses the name itself."""
    if isinstance(target, ms.Tensor):
        target.requires_grad_(bool(value))
    elif not isinstance(target, nn.Cell):
        target.requires_grad = value


def get_total_norm(
    tensors: Any, norm_type: float = 2.0, error_if_nonfinite: bool = False, foreach: bool | None = None
) -> ms.Tensor:
    """The norm of all the elements of `tensors` as one vector."""
    tensors = [tensors] if isinstance(tensors, ms.Tensor) else [tensor for tensor in tensors if tensor.size]
    if not tensors:
        return ms.Tensor(0.0)
    order = float(norm_type)
    wide = ms.float64 if any(tensor.dtype == ms.float64 for tensor in tensors) else ms.float32
    dtypes = {tensor.dtype for tensor in tensors}
    with _unrecorded():
        tensors = [ops.real(ops.abs(tensor)) if tensor.is_complex() else tensor for tensor in tensors]
        flat = ops.cat([(tensor if tensor.dtype == wide else tensor.to(wide)).reshape(-1) for tensor in tensors])
        if math.isinf(order):
            total = flat.abs().max() if order > 0 else flat.abs().min()
        else:
            total = (flat * flat).sum().sqrt() if order == 2 else (flat.abs() ** order).sum() ** (1 / order)
    if error_if_nonfinite and not math.isfinite(total.item()):
        raise RuntimeError(f"The total norm of order {norm_type} for gradients is non-finite, so it cannot be clipped")
    return total.to(*dtypes) if dtypes in ({ms.float16}, {ms.bfloat16}) else total


def clip_by_total_norm(gradients: Sequence[ms.Tensor], max_norm: float, norm_type: float = 2.0) -> tuple:
    """Unlike `ops.clip_by_global_norm`, it adds 1e-6 to the norm, as PyTorch does."""
    return _scaled_to(gradients, max_norm, get_total_norm(gradients, norm_type))


def _scaled_to(gradients: Sequence[ms.Tensor], max_norm: float, total: ms.Tensor) -> tuple:
    """The norm is not read, which would make the host wait for the device."""
    with _unrecorded():
        wide = ms.float64 if total.dtype == ms.float64 else ms.float32  # a plain number would be rounded to float32
        factor = ms.Tensor(float(max_norm), wide) / (total.to(wide).reshape(()) + ms.Tensor(1e-6, wide))
        factor = ops.select(factor >= 1, ms.Tensor(1.0, wide), factor).to(total.dtype)  # `clamp` would drop a NaN
        return tuple(_times(gradient, factor) for gradient in gradients)


def _times(gradient: ms.Tensor, factor: ms.Tensor) -> ms.Tensor:
    if gradient.dtype in (ms.float16, ms.bfloat16):
        return (gradient.float() * factor.float()).to(gradient.dtype)
    return gradient * (factor if factor.dtype == gradient.dtype else factor.to(gradient.dtype))


def _with_gradients(parameters: Any) -> list:
    parameters = [parameters] if isinstance(parameters, ms.Tensor) else parameters
    return [parameter for parameter in parameters if grad(parameter) is not None]


def clip_grads_with_norm_(parameters: Any, max_norm: float, total_norm: ms.Tensor, foreach: bool | None = None) -> None:
    reached = _with_gradients(parameters)
    for parameter, gradient in zip(reached, _scaled_to([grad(p) for p in reached], max_norm, total_norm)):
        overwrite_grad(parameter, gradient)


def clip_grad_norm_(
    parameters: Any,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> ms.Tensor:
    """Gives the norm before clipping."""
    reached = _with_gradients(parameters)
    total = get_total_norm([grad(parameter) for parameter in reached], norm_type, error_if_nonfinite)
    clip_grads_with_norm_(reached, max_norm, total)
    return total


def clip_grad_value_(parameters: Any, clip_value: float, foreach: bool | None = None) -> None:
    with _unrecorded():
        for parameter in _with_gradients(parameters):
            overwrite_grad(parameter, grad(parameter).clamp(-float(clip_value), float(clip_value)))
