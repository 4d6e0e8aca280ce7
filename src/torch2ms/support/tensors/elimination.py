"""LU factors, for which MindSpore's CPU has no gradient. SciPy picks the pivots, and tensor operations do the rest."""

from __future__ import annotations

from typing import NamedTuple

import mindspore as ms
import numpy as np
from mindspore import ops

from ..errors import unsupported


class Factors(NamedTuple):
    LU: ms.Tensor
    pivots: ms.Tensor


class FactorsAndInfo(NamedTuple):
    LU: ms.Tensor
    pivots: ms.Tensor
    info: ms.Tensor


def _pivots_and_info(A: ms.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Both count from 1. `info` is the place of the first zero pivot."""
    from scipy.linalg import get_lapack_funcs  # MindSpore requires it

    if A.shape[-1] != A.shape[-2]:
        unsupported("TM103", "only a square matrix has LU factors here")
    matrices = A.asnumpy().reshape(-1, *A.shape[-2:])
    found = [get_lapack_funcs("getrf", (matrix,))(matrix) for matrix in matrices]
    pivots, info = (np.array([each[index] for each in found], np.int32) for index in (1, 2))
    return pivots.reshape(A.shape[:-1]) + 1, info.reshape(A.shape[:-2])


def _swap_rows(matrix: ms.Tensor, pivots: np.ndarray) -> ms.Tensor:
    swaps = pivots.reshape(-1, pivots.shape[-1]) - 1
    orders = np.tile(np.arange(swaps.shape[1]), (len(swaps), 1))
    for order, rows in zip(orders, swaps):
        for row, other in enumerate(rows):
            order[[row, other]] = order[[other, row]]
    shape = np.broadcast_shapes(matrix.shape, (*pivots.shape, 1))
    index = np.broadcast_to(orders.reshape(*pivots.shape, 1), shape).copy()
    return ops.gather_elements(matrix.broadcast_to(shape), len(shape) - 2, ms.Tensor(index))


def lu_factor_with_info(A: ms.Tensor, *, check_errors: bool = False) -> FactorsAndInfo:
    pivots, info = _pivots_and_info(A)
    if check_errors and info.any():
        raise RuntimeError("the matrix is singular")
    LU, places = _swap_rows(A, pivots), ops.arange(A.shape[-1])
    for step in range(A.shape[-1] - 1):
        row, later = LU[..., step : step + 1, :], places > step
        pivot = row[..., step : step + 1]
        shares = LU[..., step : step + 1] / (pivot + (pivot == 0).to(A.dtype))
        rest = ops.where(places == step, shares, ops.where(later, LU - shares * row, LU))
        LU = ops.where(later.unsqueeze(-1), rest, LU)
    return FactorsAndInfo(LU, ms.Tensor(pivots), ms.Tensor(info))


def lu_factor(A: ms.Tensor) -> Factors:
    return Factors(*lu_factor_with_info(A, check_errors=True)[:2])


def lu_solve(LU: ms.Tensor, pivots: ms.Tensor, B: ms.Tensor) -> ms.Tensor:
    """By substitution, so that a singular matrix gives values that are not finite, and no error."""
    result, size = _swap_rows(B, pivots.asnumpy()), LU.shape[-1]
    places = ops.arange(size).unsqueeze(-1)
    for step in range(size - 1):
        result = ops.where(places > step, result - LU[..., step : step + 1] * result[..., step : step + 1, :], result)
    for step in reversed(range(size)):
        column = LU[..., step : step + 1]
        solved = result[..., step : step + 1, :] / column[..., step : step + 1, :]
        result = ops.where(places == step, solved, ops.where(places < step, result - column * solved, result))
    return result
