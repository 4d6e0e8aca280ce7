"""Distributions over real numbers. All of them pass gradients through `rsample`."""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..tensors.products import matmul
from .base import Distribution, broadcast_all, open_unit_draws, standard_normal_draws

_LOG_TWO_PI = math.log(2 * math.pi)
_EULER = 0.5772156649015329


class _LocationAndScale(Distribution):
    has_rsample = True

    def __init__(self, loc: Any, scale: Any, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape)

    mean = mode = property(lambda self: self.loc)

    def _standard(self, value: Any) -> ms.Tensor:
        return (value - self.loc) / self.scale

    def expand(self, batch_shape: Any) -> Distribution:
        return type(self)(self.loc.broadcast_to(tuple(batch_shape)), self.scale)


class Normal(_LocationAndScale):
    stddev = property(lambda self: self.scale)
    variance = property(lambda self: self.scale * self.scale)

    def rsample(self, sample_shape: Any = ()) -> ms.Tensor:
        return self.loc + self.scale * standard_normal_draws(self._extended_shape(sample_shape), self.loc.dtype)

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        return -0.5 * (self._standard(value).square() + _LOG_TWO_PI) - self.scale.log()

    def cdf(self, value: ms.Tensor) -> ms.Tensor:
        return 0.5 + 0.5 * ops.erf(self._standard(value) / math.sqrt(2))

    def icdf(self, value: ms.Tensor) -> ms.Tensor:
        return self.loc + self.scale * math.sqrt(2) * ops.erfinv(2 * value - 1)

    def entropy(self) -> ms.Tensor:
        return self.scale.log() + 0.5 * (1 + _LOG_TWO_PI)

    def _divergence(self, other: Normal) -> ms.Tensor:
        ratio = self.scale / other.scale
        return 0.5 * (ratio.square() + other._standard(self.loc).square() - 1) - ratio.log()


class Laplace(_LocationAndScale):
    variance = property(lambda self: 2 * self.scale * self.scale)

    def rsample(self, sample_shape: Any = ()) -> ms.Tensor:
        signed = 2 * open_unit_draws(self._extended_shape(sample_shape), self.loc.dtype) - 1
        return self.loc - self.scale * signed.sign() * ops.log1p(-signed.abs())

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        return -self._standard(value).abs() - (2 * self.scale).log()

    def cdf(self, value: ms.Tensor) -> ms.Tensor:
        standard = self._standard(value)
        return 0.5 - 0.5 * standard.sign() * ops.expm1(-standard.abs())

    def entropy(self) -> ms.Tensor:
        return 1 + (2 * self.scale).log()

    def _divergence(self, other: Laplace) -> ms.Tensor:
        ratio, gap = self.scale / other.scale, (self.loc - other.loc).abs()
        return gap / other.scale + ratio * (-gap / self.scale).exp() - ratio.log() - 1


class Gumbel(_LocationAndScale):
    mean = property(lambda self: self.loc + self.scale * _EULER)
    variance = property(lambda self: (self.scale * math.pi).square() / 6)

    def rsample(self, sample_shape: Any = ()) -> ms.Tensor:
        draws = open_unit_draws(self._extended_shape(sample_shape), self.loc.dtype)
        return self.loc - self.scale * (-draws.log()).log()

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        standard = self._standard(value)
        return -standard - (-standard).exp() - self.scale.log()

    def entropy(self) -> ms.Tensor:
        return self.scale.log() + 1 + _EULER


class Uniform(Distribution):
    has_rsample = True

    def __init__(self, low: Any, high: Any, validate_args: bool | None = None) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape)

    mean = property(lambda self: (self.low + self.high) / 2)
    variance = property(lambda self: (self.high - self.low).square() / 12)

    def rsample(self, sample_shape: Any = ()) -> ms.Tensor:
        return self.icdf(open_unit_draws(self._extended_shape(sample_shape), self.low.dtype))

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        inside = ops.logical_and(self.low <= value, self.high > value)
        return inside.to(self.low.dtype).log() - self.entropy()

    def cdf(self, value: ms.Tensor) -> ms.Tensor:
        return ((value - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: ms.Tensor) -> ms.Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> ms.Tensor:
        return (self.high - self.low).log()

    def _divergence(self, other: Uniform) -> ms.Tensor:
        outside = ops.logical_or(other.low > self.low, other.high < self.high)
        return (other.entropy() - self.entropy()).masked_fill(outside, math.inf)


def _cholesky(matrix: ms.Tensor) -> ms.Tensor:
    """The lower factor, column by column, for any number of batch axes and with a symmetric gradient."""
    rest, size = (matrix + matrix.swapaxes(-1, -2)) / 2, matrix.shape[-1]
    columns = []
    for index in range(size):
        below = (ops.arange(size) >= index).to(matrix.dtype)
        columns.append(rest[..., index] * below / rest[..., index, index : index + 1].sqrt())
        rest = rest - columns[-1].unsqueeze(-1) * columns[-1].unsqueeze(-2)
    return ops.stack(columns, -1)


def _inverse(matrix: ms.Tensor) -> ms.Tensor:
    return 1 / matrix if matrix.shape[-1] == 1 else ops.inverse(matrix)


def _log_determinant(triangle: ms.Tensor) -> ms.Tensor:
    return (triangle * ops.eye(triangle.shape[-1], dtype=triangle.dtype)).sum(-1).log().sum(-1)


def is_positive_definite(value: ms.Tensor) -> ms.Tensor:
    matrices = value.float().asnumpy()
    is_symmetric = np.isclose(matrices, matrices.swapaxes(-1, -2), atol=1e-6).all((-1, -2))
    return ms.Tensor(np.linalg.eigvalsh(matrices)[..., 0] > 0 if is_symmetric.all() else is_symmetric)


class MultivariateNormal(Distribution):
    has_rsample = True

    def __init__(
        self,
        loc: ms.Tensor,
        covariance_matrix: ms.Tensor | None = None,
        precision_matrix: ms.Tensor | None = None,
        scale_tril: ms.Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if sum(matrix is not None for matrix in (covariance_matrix, precision_matrix, scale_tril)) != 1:
            raise ValueError("Exactly one of covariance_matrix, precision_matrix and scale_tril must be given")
        if scale_tril is None:
            scale_tril = _cholesky(_inverse(precision_matrix) if covariance_matrix is None else covariance_matrix)
        self._factor = scale_tril
        self.loc = broadcast_all(loc, scale_tril[..., 0])[0]
        super().__init__(self.loc.shape[:-1], self.loc.shape[-1:])

    mean = mode = property(lambda self: self.loc)
    scale_tril = property(lambda self: self._factor.broadcast_to(self.loc.shape + self.event_shape))
    covariance_matrix = property(lambda self: ops.matmul(self.scale_tril, self.scale_tril.swapaxes(-1, -2)))
    precision_matrix = property(lambda self: _inverse(self.covariance_matrix))
    variance = property(lambda self: self.scale_tril.square().sum(-1))

    def _squared_distance(self, value: ms.Tensor) -> ms.Tensor:
        return (_inverse(self._factor) * (value - self.loc).unsqueeze(-2)).sum(-1).square().sum(-1)

    def rsample(self, sample_shape: Any = ()) -> ms.Tensor:
        draws = standard_normal_draws(self._extended_shape(sample_shape), self.loc.dtype)
        return self.loc + (self._factor * draws.unsqueeze(-2)).sum(-1)

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        constant = self.event_shape[0] * _LOG_TWO_PI
        return -0.5 * (self._squared_distance(value) + constant) - _log_determinant(self._factor)

    def entropy(self) -> ms.Tensor:
        return _log_determinant(self.scale_tril) + 0.5 * self.event_shape[0] * (1 + _LOG_TWO_PI)

    def _divergence(self, other: MultivariateNormal) -> ms.Tensor:
        trace = matmul(_inverse(other._factor), self._factor).square().sum((-2, -1))
        volumes = _log_determinant(other._factor) - _log_determinant(self._factor)
        return volumes + 0.5 * (trace + other._squared_distance(self.loc) - self.event_shape[0])
