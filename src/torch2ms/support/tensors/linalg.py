"""Decompositions and solvers.

Where MindSpore's CPU kernel has no gradient, NumPy gives the value and a first-order formula in tensor operations
gives the gradient. Such a result has right first derivatives only.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import mindspore as ms
import numpy as np
from mindspore import ops

from ..errors import unsupported
from ..internals import _has_history
from .products import matmul


class SingularValues(NamedTuple):
    U: ms.Tensor
    S: ms.Tensor
    V: ms.Tensor


class LinalgSingularValues(NamedTuple):
    U: ms.Tensor
    S: ms.Tensor
    Vh: ms.Tensor


class Eigenpairs(NamedTuple):
    eigenvalues: ms.Tensor
    eigenvectors: ms.Tensor


class QRFactors(NamedTuple):
    Q: ms.Tensor
    R: ms.Tensor


class LeastSquares(NamedTuple):
    solution: ms.Tensor


def _change(A: ms.Tensor) -> ms.Tensor:
    """Zeros that carry the gradient of `A`: the dA of a differential."""
    return A - ops.stop_gradient(A)


def _halved_lower(A: ms.Tensor) -> ms.Tensor:
    return (A.tril() + A.tril(-1)) / 2


def linalg_svd(A: ms.Tensor, full_matrices: bool = True, *, driver: Any = None) -> LinalgSingularValues:
    """`ops.svd` gives S, U, V in that order. The signs of singular vectors may differ from PyTorch's."""
    S, U, V = ops.svd(A, full_matrices=bool(full_matrices) and A.shape[-1] != A.shape[-2])
    return LinalgSingularValues(U, S, V.mT)


def svd(input: ms.Tensor, some: bool = True, compute_uv: bool = True) -> SingularValues:
    U, S, Vh = linalg_svd(input, not (some and compute_uv))
    return SingularValues(U, S, Vh.mT) if compute_uv else SingularValues(ops.zeros_like(U), S, ops.zeros_like(Vh))


def eigh(A: ms.Tensor, UPLO: Any = "L") -> Eigenpairs:
    values, vectors = np.linalg.eigh(A.asnumpy(), UPLO)
    gaps = values[..., None, :] - values[..., :, None]
    inverse_gaps = ms.Tensor(np.divide(1, gaps, out=np.zeros_like(gaps), where=gaps != 0))
    V, change = ms.Tensor(vectors), _change(A)
    rotated = V.mT @ ((change + change.mT) / 2) @ V
    return Eigenpairs(ms.Tensor(values) + rotated.diagonal(0, -2, -1), V + V @ (rotated * inverse_gaps))


def cholesky(input: ms.Tensor, upper: bool = False) -> ms.Tensor:
    try:
        factor = np.linalg.cholesky((input.mT if upper else input).asnumpy())
    except np.linalg.LinAlgError as error:
        raise RuntimeError("cholesky: the input is not positive-definite") from error
    L, inverse, change = ms.Tensor(factor), ms.Tensor(np.linalg.inv(factor)), _change(input)
    L = L + L @ _halved_lower(inverse @ ((change + change.mT) / 2) @ inverse.mT)
    return L.mT if upper else L


def qr(A: ms.Tensor, mode: str = "reduced") -> QRFactors:
    rows, columns = A.shape[-2:]
    if mode == "complete" and rows > columns:  # PyTorch has no gradient for this either.
        return QRFactors(*map(ms.Tensor, np.linalg.qr(A.asnumpy(), "complete")))
    square = A[..., :rows] if rows < columns else A
    orthogonal, triangular = np.linalg.qr(square.asnumpy())
    Q = ms.Tensor(orthogonal)
    scaled = _change(square) @ ms.Tensor(np.linalg.pinv(triangular))
    projected = Q.mT @ scaled
    lower = projected.tril(-1)
    Q = Q + scaled + Q @ (lower - lower.mT - projected)
    return QRFactors(A.new_zeros(0) if mode == "r" else Q, (Q.mT @ A).triu())


def solve(A: ms.Tensor, B: ms.Tensor, *, left: bool = True) -> ms.Tensor:
    if not left:
        return solve(A.mT, B.mT).mT
    if B.ndim == 1 or B.shape == A.shape[:-1]:
        return solve(A, B.unsqueeze(-1)).squeeze(-1)
    batch = np.broadcast_shapes(A.shape[:-2], B.shape[:-2])
    A, B = A.broadcast_to(batch + A.shape[-2:]), B.broadcast_to(batch + B.shape[-2:])
    if A.dtype != ms.float64:
        return ops.matrix_solve(A, B)
    # The kernel's gradient is float32.
    return ops.stop_gradient(ops.matrix_solve(A, B)) + _change(ops.inverse(A) @ B)


def solve_triangular(A: ms.Tensor, B: ms.Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False) -> Any:
    A = A.triu(int(unitriangular)) if upper else A.tril(-int(unitriangular))
    return solve(A + ops.eye(A.shape[-1], dtype=A.dtype) if unitriangular else A, B, left=left)


def cholesky_solve(input: ms.Tensor, input2: ms.Tensor, upper: bool = False) -> ms.Tensor:
    L = input2.mT if upper else input2
    return solve(L @ L.mT, input.broadcast_to(np.broadcast_shapes(L.shape[:-2], input.shape[:-2]) + input.shape[-2:]))


def lstsq(A: ms.Tensor, B: ms.Tensor, rcond: Any = None, *, driver: Any = None) -> LeastSquares:
    """Only the solution: PyTorch's other fields depend on its driver."""
    if rcond is not None:
        unsupported("TM103", "lstsq with rcond: multiply by ops.pinv(A, rtol=rcond)")
    if B.ndim == 1 or B.shape == A.shape[:-1]:
        return LeastSquares(lstsq(A, B.unsqueeze(-1)).solution.squeeze(-1))
    return LeastSquares(matmul(ops.pinv(A), B))


def logdet(input: ms.Tensor) -> ms.Tensor:
    sign, magnitude = ops.slogdet(input)
    return magnitude + ops.stop_gradient(sign).log()


def eigvals(A: ms.Tensor) -> ms.Tensor:
    """Complex, in LAPACK's order."""
    matrix = A.asnumpy()
    dtype = np.result_type(matrix, np.complex64)
    if not _has_history(A):
        return ms.Tensor(np.linalg.eigvals(matrix).astype(dtype))
    if A.is_complex():
        unsupported("TM103", "eigvals has no gradient for a complex matrix")
    values, vectors = np.linalg.eig(matrix)
    inverse, change = np.linalg.pinv(vectors), _change(A)

    def moved(turn: complex) -> ms.Tensor:
        """The real part of `turn` times the diagonal of V⁻¹ dA V."""
        pairs = ((inverse * turn).real, vectors.real), (-(inverse * turn).imag, vectors.imag)
        first, second = (
            matmul(ms.Tensor(p.copy(), A.dtype), change) * ms.Tensor(q.copy(), A.dtype).mT for p, q in pairs
        )
        return ms.Tensor((values * turn).real.copy(), A.dtype) + (first + second).sum(-1)

    return ops.Complex()(moved(1), moved(-1j))


def svd_lowrank(A: ms.Tensor, q: int | None = 6, niter: int | None = 2, M: ms.Tensor | None = None) -> tuple:
    """U, S and V of `A - M` within a random subspace, which `niter` power iterations refine."""
    A = A if M is None else A - M
    if A.shape[-2] < A.shape[-1]:
        return svd_lowrank(A.mT, q, niter)[::-1]
    basis = qr(matmul(A, ops.randn(A.shape[-1], 6 if q is None else q, dtype=A.dtype))).Q
    for _ in range(2 if niter is None else niter):
        basis = qr(matmul(A, qr(matmul(A.mT, basis)).Q)).Q
    U, S, V = svd(matmul(basis.mT, A))
    return matmul(basis, U), S, V
