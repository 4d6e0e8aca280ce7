"""What stands for torch_npu: its switches, and its fused operators as the operations that they fuse."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import ops

from .hardware import _device_target


def require_ascend() -> None:
    """For an `import torch_npu` that the program can do without. It then takes the path that fits the machine."""
    if _device_target() != "Ascend":
        raise ImportError("this process does not run on Ascend")


def allow_hf32(operation: str, allowed: Any) -> None:
    """Whether Ascend may round the operands of a "conv" or a "matmul" to 11 bits."""
    if _device_target() == "Ascend":
        getattr(ms.device_context.ascend.op_precision, f"{operation}_allow_hf32")(bool(allowed))


def _at_least_single(tensor: ms.Tensor) -> ms.Tensor:
    return tensor.float() if tensor.dtype in (ms.float16, ms.bfloat16) else tensor


def npu_rms_norm(input: ms.Tensor, gamma: ms.Tensor, epsilon: float = 1e-6) -> tuple:
    """The result, and the reciprocal of the root mean square over the axes that `gamma` has."""
    wide = _at_least_single(input)
    reciprocal = ops.rsqrt((wide * wide).mean(tuple(range(input.ndim - gamma.ndim, input.ndim)), True) + epsilon)
    return (wide * reciprocal * _at_least_single(gamma)).to(input.dtype), reciprocal


def _halves(input: ms.Tensor, dim: int) -> tuple:
    if input.shape[dim] % 2:
        raise RuntimeError(f"axis {dim} must have an even length, not {input.shape[dim]}")
    return _at_least_single(input).split(input.shape[dim] // 2, dim)


def npu_rotary_mul(input: ms.Tensor, r1: ms.Tensor, r2: ms.Tensor) -> ms.Tensor:
    """`r1` and `r2` are the cosines and the sines of a rotary embedding."""
    first, second = _halves(input, input.ndim - 1)
    turned = ops.cat([-second, first], -1)
    return (_at_least_single(input) * _at_least_single(r1) + turned * _at_least_single(r2)).to(input.dtype)


def npu_swiglu(input: ms.Tensor, dim: int = -1) -> ms.Tensor:
    gate, value = _halves(input, dim % input.ndim)
    return (gate * ops.sigmoid(gate) * value).to(input.dtype)
