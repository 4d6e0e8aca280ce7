"""Products of matrices and vectors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..widening import _rounded_once
from .dtypes import is_integral
from .reductions import vector_norm
from .shapes import broadcast_tensors


def matmul(input: ms.Tensor, other: ms.Tensor) -> ms.Tensor:
    """Gives both batches the same rank: MindSpore's gradient fails where the shorter one has an axis of length 1."""
    if not (isinstance(input, ms.Tensor) and isinstance(other, ms.Tensor)):
        return input @ other
    if min(input.ndim, other.ndim) > 2:
        rank = max(input.ndim, other.ndim)
        input, other = (x.reshape((1,) * (rank - x.ndim) + x.shape) for x in (input, other))
    return ops.matmul(input, other)


@_rounded_once("product")
def add_product(input: ms.Tensor, product: ms.Tensor, beta: Any = 1, alpha: Any = 1) -> ms.Tensor:
    """beta * input + alpha * product. With a beta of 0 the input does not count, even if it holds NaN."""
    if is_integral(product.dtype):
        beta, alpha = (ms.Tensor(factor, product.dtype) for factor in (beta, alpha))
    return product * alpha if beta == 0 else input * beta + product * alpha


@_rounded_once("product")
def multiply_and_add(input: ms.Tensor, multiply: Any, first: Any, second: Any, beta: Any = 1, alpha: Any = 1) -> Any:
    """`add_product` for float16, in which the product may overflow before `alpha` scales it."""
    return add_product(input, multiply(first, second), beta, alpha)


def sum_of_products(batch1: ms.Tensor, batch2: ms.Tensor) -> ms.Tensor:
    return tensordot(batch1, batch2, ([0, 2], [0, 1]))


def tensordot(a: ms.Tensor, b: ms.Tensor, dims: Any = 2) -> ms.Tensor:
    dims = dims.tolist() if isinstance(dims, ms.Tensor) else dims
    if isinstance(dims, int):
        dims = range(a.ndim - dims, a.ndim), range(dims)
    summed = [[axis % x.ndim for axis in np.ravel(axes).tolist()] for x, axes in zip((a, b), dims)]
    lengths = np.broadcast_shapes(*([x.shape[axis] for axis in axes] for x, axes in zip((a, b), summed)))

    def as_matrix(x: ms.Tensor, axes: list) -> tuple:
        kept = [axis for axis in range(x.ndim) if axis not in axes]
        shape = tuple(x.shape[axis] for axis in kept)
        spread = x.permute(kept + axes).broadcast_to(shape + lengths)
        return spread.reshape(math.prod(shape), math.prod(lengths)), shape

    (left, left_shape), (right, right_shape) = map(as_matrix, (a, b), summed)
    return ops.matmul(left, right.T).reshape(left_shape + right_shape)


def cross(input: ms.Tensor, other: ms.Tensor, dim: int | None = None) -> ms.Tensor:
    """`ops.cross` accepts operands of different shapes, and then gives wrong values."""
    input, other = broadcast_tensors(input, other)
    return ops.cross(input, other, input.shape.index(3) if dim is None else dim)


def cdist(x1: ms.Tensor, x2: ms.Tensor, p: float = 2.0, compute_mode: Any = None) -> ms.Tensor:
    """`ops.cdist` takes only float32 with one batch axis at most, and its gradient is 0 for a `p` below 1."""
    is_plain = x1.shape[:-2] == x2.shape[:-2] and x1.ndim <= 3 and x1.dtype == ms.float32
    if is_plain and x1.size and x2.size and p >= 1:
        return ops.cdist(x1, x2, float(p))
    return vector_norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p, -1)


def multi_dot(tensors: Sequence[ms.Tensor]) -> ms.Tensor:
    result = tensors[0]
    for tensor in tensors[1:]:
        result = ops.matmul(result, tensor)
    return result


def matrix_power(input: ms.Tensor, n: int) -> ms.Tensor:
    square, n = (ops.inverse(input), -n) if n < 0 else (input, n)
    result = ops.where(ms.Tensor(True), ms.Tensor(np.eye(input.shape[-1]), input.dtype), input)
    while n:
        result = ops.matmul(result, square) if n % 2 else result
        n //= 2
        square = ops.matmul(square, square) if n else square
    return result


def matrix_exp(A: ms.Tensor) -> ms.Tensor:
    """Taylor's series of a scaled-down matrix, squared back up."""
    squarings = max(0, math.frexp(float(A.abs().sum(-1).max()))[1] + 1)
    scaled, identity = A.double() / 2**squarings, ops.eye(A.shape[-1], dtype=ms.float64)
    result = identity
    for order in range(16, 0, -1):
        result = identity + ops.matmul(scaled, result) / order
    return matrix_power(result, 2**squarings).to(A.dtype)


@_rounded_once()
def grouped_mm(
    mat_a: ms.Tensor, mat_b: ms.Tensor, offs: Any = None, bias: Any = None, out_dtype: Any = None
) -> ms.Tensor:
    """One product for each group. `offs` holds where each group ends in a matrix; what lies after the last is zero."""
    if bias is not None or out_dtype not in (None, mat_a.dtype):
        raise RuntimeError("grouped_mm takes no bias and no other out_dtype, as in PyTorch")
    if (offs is None) != (mat_a.ndim == mat_b.ndim == 3):
        raise RuntimeError("grouped_mm needs offs if and only if an operand is a matrix")
    if offs is None:
        return matmul(mat_a, mat_b)
    ends = offs.tolist()
    runs = list(enumerate(map(slice, [0, *ends], ends)))
    if mat_a.ndim == mat_b.ndim:
        zeros = ops.zeros((mat_a.shape[0], mat_b.shape[1]), mat_a.dtype)
        return ops.stack([matmul(mat_a[:, run], mat_b[run]) if run.stop > run.start else zeros for _, run in runs])
    if mat_a.ndim == 3:
        return grouped_mm(mat_b.T, mat_a.swapaxes(1, 2), offs).T
    if len(ends) != len(mat_b):
        raise RuntimeError(f"grouped_mm has {len(mat_b)} matrices for {len(ends)} groups")
    parts = [matmul(mat_a[run], mat_b[number]) for number, run in runs if run.stop > run.start]
    rest = ops.zeros((len(mat_a) - ends[-1], mat_b.shape[2]), mat_a.dtype)
    return ops.cat([*parts, *[rest] * bool(rest.size)]) if parts else rest
