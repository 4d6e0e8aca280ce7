"""The gamma distribution, and those that are made from it."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from .base import Distribution, broadcast_all, open_unit_draws


def _log_gamma_draws(concentration: ms.Tensor, shape: tuple[int, ...]) -> ms.Tensor:
    """Logarithms of draws with rate 1. A draw of `a + 1` times `u ** (1 / a)` is one of `a`, and cannot underflow."""
    from scipy import special  # MindSpore requires it

    dtype, level = concentration.dtype, open_unit_draws(shape, ms.float64).asnumpy()
    raised = concentration.asnumpy().astype(np.float64) + 1
    below, drawn, above = (np.log(special.gammaincinv(raised * step, level)) for step in (1 - 1e-6, 1, 1 + 1e-6))
    slope = ms.Tensor(np.asarray((above - below) / (2e-6 * raised)), dtype)
    logs = ms.Tensor(np.asarray(drawn), dtype) + slope * (concentration - ops.stop_gradient(concentration))
    return logs + open_unit_draws(shape, dtype).log() / concentration


def _times_log(factor: ms.Tensor, value: ms.Tensor) -> ms.Tensor:
    return factor * (value + ops.logical_and(factor == 0, value == 0).to(value.dtype)).log()


class Gamma(Distribution):
    has_rsample = True

    def __init__(self, concentration: Any, rate: Any, validate_args: bool | None = None) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape)

    mean = property(lambda self: self.concentration / self.rate)
    variance = property(lambda self: self.mean / self.rate)

    def rsample(self, sample_shape: Any = ()) -> ms.Tensor:
        draws = _log_gamma_draws(self.concentration, self._extended_shape(sample_shape)).exp()
        return (draws / self.rate).clamp(min=1.1754944e-38)

    def log_prob(self, value: Any) -> ms.Tensor:
        shape, value = self.concentration, broadcast_all(value, self.rate)[0]
        return shape * self.rate.log() + _times_log(shape - 1, value) - self.rate * value - ops.lgamma(shape)

    def entropy(self) -> ms.Tensor:
        shape = self.concentration
        return shape - self.rate.log() + ops.lgamma(shape) + (1 - shape) * ops.digamma(shape)

    def _divergence(self, other: Gamma) -> ms.Tensor:
        ours, theirs = self.concentration, other.concentration
        shapes = ops.lgamma(theirs) - ops.lgamma(ours) + (ours - theirs) * ops.digamma(ours)
        return shapes + theirs * (self.rate / other.rate).log() + (other.rate - self.rate) * self.mean


class Exponential(Distribution):
    has_rsample = True

    def __init__(self, rate: Any, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape)

    mean = property(lambda self: 1 / self.rate)
    variance = property(lambda self: self.mean.square())

    def rsample(self, sample_shape: Any = ()) -> ms.Tensor:
        return -open_unit_draws(self._extended_shape(sample_shape), self.rate.dtype).log() / self.rate

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        return self.rate.log() - self.rate * value

    def cdf(self, value: ms.Tensor) -> ms.Tensor:
        return 1 - (-self.rate * value).exp()

    def entropy(self) -> ms.Tensor:
        return 1 - self.rate.log()

    def _divergence(self, other: Exponential) -> ms.Tensor:
        ratio = other.rate / self.rate
        return ratio - ratio.log() - 1


class Dirichlet(Distribution):
    has_rsample = True

    def __init__(self, concentration: ms.Tensor, validate_args: bool | None = None) -> None:
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:])

    _total = property(lambda self: self.concentration.sum(-1).unsqueeze(-1))
    _log_volume = property(lambda self: ops.lgamma(self.concentration).sum(-1) - ops.lgamma(self._total).sum(-1))
    _mean_log = property(lambda self: ops.digamma(self.concentration) - ops.digamma(self._total))
    mean = property(lambda self: self.concentration / self._total)
    variance = property(lambda self: self.mean * (1 - self.mean) / (self._total + 1))

    def rsample(self, sample_shape: Any = ()) -> ms.Tensor:
        logs = _log_gamma_draws(self.concentration, self._extended_shape(sample_shape))
        draws = (logs - ops.stop_gradient(logs.amax(-1, True))).exp()
        return (draws / draws.sum(-1).unsqueeze(-1)).clamp(1.1754944e-38, 1 - 6e-8)

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        return _times_log(self.concentration - 1, value).sum(-1) - self._log_volume

    def entropy(self) -> ms.Tensor:
        return self._log_volume - ((self.concentration - 1) * self._mean_log).sum(-1)

    def _divergence(self, other: Dirichlet) -> ms.Tensor:
        gaps = (self.concentration - other.concentration) * self._mean_log
        return other._log_volume - self._log_volume + gaps.sum(-1)


class Beta(Distribution):
    has_rsample = True

    def __init__(self, concentration1: Any, concentration0: Any, validate_args: bool | None = None) -> None:
        self.concentration1, self.concentration0 = pair = broadcast_all(concentration1, concentration0)
        self._dirichlet = Dirichlet(ops.stack(pair, -1))
        super().__init__(pair[0].shape)

    mean = property(lambda self: self._dirichlet.mean[..., 0])
    variance = property(lambda self: self._dirichlet.variance[..., 0])

    def rsample(self, sample_shape: Any = ()) -> ms.Tensor:
        return self._dirichlet.rsample(sample_shape)[..., 0]

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        return self._dirichlet.log_prob(ops.stack([value, 1 - value], -1))

    def entropy(self) -> ms.Tensor:
        return self._dirichlet.entropy()

    def _divergence(self, other: Beta) -> ms.Tensor:
        return self._dirichlet._divergence(other._dirichlet)
