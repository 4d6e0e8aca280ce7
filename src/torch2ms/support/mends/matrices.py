"""Matrices whose shapes or values MindSpore's CPU kernels cannot take."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np

from ..errors import unsupported
from ..tensors.reductions import _with_history
from .kernels import _has_nan, _holds_floats, _patch_all


def _of_one_rank(native: Callable, input: ms.Tensor, other: ms.Tensor) -> ms.Tensor:
    """The gradient fails where the shorter batch has an axis of length 1."""
    if input.ndim != other.ndim and min(input.ndim, other.ndim) > 2:
        rank = max(input.ndim, other.ndim)
        input, other = (x.reshape((1,) * (rank - x.ndim) + x.shape) for x in (input, other))
    return native(input, other)


def mend_batched_products() -> None:
    _patch_all("matmul MatMulExt", _of_one_rank)


def _of_plain_rows(native: Callable, input: ms.Tensor, other: ms.Tensor) -> ms.Tensor:
    """The gradient takes a batch that holds one row for a vector."""
    if min(input.ndim, other.ndim) < 2 or not (_is_lone_row(input) or _is_lone_row(other)):
        return native(input, other)
    shape = (*np.broadcast_shapes(input.shape[:-2], other.shape[:-2]), input.shape[-2], other.shape[-1])
    return native(*(x.reshape(x.shape[-2:]) if _is_lone_row(x) else x for x in (input, other))).reshape(shape)


def _is_lone_row(tensor: ms.Tensor) -> bool:
    return tensor.ndim > 2 and set(tensor.shape[:-1]) == {1}


def mend_lone_rows() -> None:
    _patch_all("matmul MatMulExt", _of_plain_rows)


def _spread(native: Callable, input: ms.Tensor, other: ms.Tensor) -> ms.Tensor:
    axis = -min(other.ndim, 2)
    if input.ndim and axis and input.shape[-1] != other.shape[axis] and 1 in (input.shape[-1], other.shape[axis]):
        input, other = input.sum(-1, keepdims=True), other.sum(axis, keepdims=True)
    return native(input, other)


def mend_summed_axis() -> None:
    _patch_all("MatMulExt", _spread, cpu_only=False)


def _of_small_matrices(formula: Callable, native: Callable, input: ms.Tensor) -> Any:
    return formula(input) if input.shape[-2:] in ((0, 0), (1, 1)) else native(input)


def _determinant(input: ms.Tensor) -> ms.Tensor:
    """Of a matrix with at most one element. That of none is 1."""
    return input[..., 0, 0] * 1 if input.size else _with_history(input.new_ones(input.shape[:-2]))


def _sign_and_logarithm(input: ms.Tensor) -> tuple:
    determinant = _determinant(input)
    return determinant.sign(), determinant.abs().log()


def _refusing_nothing(native: Callable, *operands: ms.Tensor) -> Any:
    """Some of these kernels would end the process."""
    if not all(operand.size for operand in operands):
        unsupported("TM103", "MindSpore cannot decompose or solve with a matrix of no elements: skip that case")
    return native(*operands)


def _with_nan(native: Callable, input: ms.Tensor) -> Any:
    """Of the pair that `slogdet` gives, the second is the magnitude."""
    result = native(input)
    if _has_nan(input):
        values = result[1] if isinstance(result, tuple) else result
        values.asnumpy()[np.isnan(input.asnumpy()).any((-2, -1))] = np.nan
    return result


def _refusing_nan(native: Callable, input: ms.Tensor) -> Any:
    if _holds_floats(input) and not np.isfinite(input.asnumpy()).all():
        raise RuntimeError("svd: the matrix has values that are not finite")
    return native(input)


def mend_matrices_with_nan() -> None:
    _patch_all("MatrixInverse MatrixDeterminant LogMatrixDeterminant", _with_nan)
    _patch_all("Svd", _refusing_nan)


def mend_small_matrices() -> None:
    _patch_all("MatrixInverse", _of_small_matrices, lambda x: x.reciprocal())
    _patch_all("MatrixDeterminant", _of_small_matrices, _determinant)
    _patch_all("LogMatrixDeterminant", _of_small_matrices, _sign_and_logarithm)
    _patch_all("Svd MatrixSolve", _refusing_nothing)
