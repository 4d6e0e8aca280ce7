"""Solvers that report a singular matrix and do not raise."""

from __future__ import annotations

from typing import NamedTuple

import mindspore as ms
import numpy as np
from mindspore import ops

from .elimination import _pivots_and_info
from .linalg import solve


class InverseAndInfo(NamedTuple):
    inverse: ms.Tensor
    info: ms.Tensor


class SolutionAndInfo(NamedTuple):
    result: ms.Tensor
    info: ms.Tensor


def solve_with_info(A: ms.Tensor, B: ms.Tensor, *, left: bool = True, check_errors: bool = False) -> SolutionAndInfo:
    """`info` is the place of the first zero pivot, from 1. Where there is one, the result is NaN."""
    info = _pivots_and_info(A)[1]
    if not info.any():
        return SolutionAndInfo(solve(A, B, left=left), ms.Tensor(info))
    if check_errors:
        raise RuntimeError("the matrix is singular")
    is_singular = ms.Tensor(info[..., None, None] > 0)
    result = solve(ops.where(is_singular, ops.eye(A.shape[-1], dtype=A.dtype), A), B, left=left)
    is_vector = B.ndim == 1 or B.shape == A.shape[:-1]
    return SolutionAndInfo(
        result.masked_fill(is_singular[..., 0] if is_vector else is_singular, np.nan), ms.Tensor(info)
    )


def inv_with_info(A: ms.Tensor, *, check_errors: bool = False) -> InverseAndInfo:
    identity = ops.eye(A.shape[-1], dtype=A.dtype).broadcast_to(A.shape)
    return InverseAndInfo(*solve_with_info(A, identity, check_errors=check_errors))
