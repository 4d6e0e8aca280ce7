"""Distributions over classes."""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
from mindspore import ops

from .base import Distribution, broadcast_all, open_unit_draws


def _away_from_bounds(probs: ms.Tensor) -> ms.Tensor:
    margin = 2.0**-52 if probs.dtype == ms.float64 else 2.0**-23
    return probs.clamp(margin, 1 - margin)


def _finite(logits: ms.Tensor) -> ms.Tensor:
    """Zero for the classes that are ruled out, so that neither a product nor its gradient is NaN."""
    return logits.masked_fill(logits == -math.inf, 0.0)


def _check_one_given(probs: Any, logits: Any) -> None:
    if (probs is None) == (logits is None):
        raise ValueError("Either `probs` or `logits` must be specified, but not both.")


class Categorical(Distribution):
    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        _check_one_given(probs, logits)
        if probs is None:
            shifted = logits - ops.stop_gradient(ops.amax(logits, -1, True))
            self.logits = shifted - shifted.exp().sum(-1, keepdims=True).log()
            self.probs = self.logits.exp()
        else:
            self.probs = probs / probs.sum(-1, keepdims=True)
            self.logits = _away_from_bounds(self.probs).log()
        self.param_shape = self.probs.shape
        super().__init__(self.probs.shape[:-1])

    mode = property(lambda self: self.probs.argmax(-1).to(ms.int64))

    def sample(self, sample_shape: Any = ()) -> ms.Tensor:
        rows = ops.stop_gradient(self.probs).reshape((-1, self.param_shape[-1]))
        draws = ops.multinomial(rows, math.prod(sample_shape), True)
        return draws.swapaxes(0, 1).reshape((*sample_shape, *self.batch_shape)).to(ms.int64)

    def _chosen(self, value: ms.Tensor) -> ms.Tensor:
        return value.to(ms.int64).unsqueeze(-1) == ops.arange(self.param_shape[-1])

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        chosen, logits = broadcast_all(self._chosen(value), self.logits)
        return logits.masked_fill(~chosen, 0.0).sum(-1)

    def entropy(self) -> ms.Tensor:
        return -(self.probs * _finite(self.logits)).sum(-1)

    def _divergence(self, other: Categorical) -> ms.Tensor:
        terms = self.probs * (_finite(self.logits) - _finite(other.logits))
        terms, mine, theirs = broadcast_all(terms, self.probs, other.probs)
        return terms.masked_fill(theirs == 0, math.inf).masked_fill(mine == 0, 0.0).sum(-1)


class OneHotCategorical(Distribution):
    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        self._categorical = Categorical(probs, logits)
        self.probs, self.logits = self._categorical.probs, self._categorical.logits
        self.param_shape = self.probs.shape
        super().__init__(self.probs.shape[:-1], self.probs.shape[-1:])

    mean = property(lambda self: self.probs)
    variance = property(lambda self: self.probs * (1 - self.probs))
    mode = property(lambda self: self._one_hot(self._categorical.mode))

    def _one_hot(self, classes: ms.Tensor) -> ms.Tensor:
        return self._categorical._chosen(classes).to(self.probs.dtype)

    def sample(self, sample_shape: Any = ()) -> ms.Tensor:
        return self._one_hot(self._categorical.sample(sample_shape))

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        return self._categorical.log_prob(value.argmax(-1))

    def entropy(self) -> ms.Tensor:
        return self._categorical.entropy()

    def _divergence(self, other: OneHotCategorical) -> ms.Tensor:
        return self._categorical._divergence(other._categorical)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """Its samples pass their gradient to the probabilities."""

    has_rsample = True

    def rsample(self, sample_shape: Any = ()) -> ms.Tensor:
        return self.sample(sample_shape) + (self.probs - ops.stop_gradient(self.probs))


def _log_one_plus_exp(x: ms.Tensor) -> ms.Tensor:
    """Exact in value and gradient at zero and for large inputs."""
    top = ops.stop_gradient(ops.relu(x))
    return top + ((x - top).exp() + (-top).exp()).log()


class Bernoulli(Distribution):
    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        _check_one_given(probs, logits)
        if probs is None:
            (self.logits,) = broadcast_all(logits)
            self.probs = ops.sigmoid(self.logits)
        else:
            (self.probs,) = broadcast_all(probs)
            inside = _away_from_bounds(self.probs)
            self.logits = inside.log() - ops.log1p(-inside)
        self.param_shape = self.probs.shape
        super().__init__(self.probs.shape)

    mean = property(lambda self: self.probs)
    variance = property(lambda self: self.probs * (1 - self.probs))
    mode = property(lambda self: (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan))

    def sample(self, sample_shape: Any = ()) -> ms.Tensor:
        draws = open_unit_draws(self._extended_shape(sample_shape), self.probs.dtype)
        return (draws < ops.stop_gradient(self.probs)).to(self.probs.dtype)

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        return value * self.logits - _log_one_plus_exp(self.logits)

    def entropy(self) -> ms.Tensor:
        return -self.log_prob(self.probs)

    def _divergence(self, other: Bernoulli) -> ms.Tensor:
        gap, mine, theirs = broadcast_all(
            self.log_prob(self.probs) - other.log_prob(self.probs), self.probs, other.probs
        )
        impossible = ops.logical_and(theirs * (1 - theirs) == 0, mine != theirs)
        return gap.masked_fill(impossible, math.inf)
