"""What all distributions share, and the ones that wrap another."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops


def broadcast_all(*values: Any) -> tuple[ms.Tensor, ...]:
    """Tensors of one shape. Numbers take the dtype of the first tensor."""
    dtype = next((value.dtype for value in values if isinstance(value, ms.Tensor)), ms.float32)
    tensors = [value if isinstance(value, ms.Tensor) else ms.Tensor(float(value), dtype) for value in values]
    shape = np.broadcast_shapes(*(tensor.shape for tensor in tensors))
    return tuple(tensor if tensor.shape == shape else tensor.broadcast_to(shape) for tensor in tensors)


def sum_last_axes(tensor: ms.Tensor, count: int) -> ms.Tensor:
    return tensor.sum(tuple(range(tensor.ndim - count, tensor.ndim))) if count else tensor


def open_unit_draws(shape: tuple[int, ...], dtype: Any) -> ms.Tensor:
    """Uniform draws that are neither 0 nor 1, so that their logarithms are finite."""
    return ops.rand(shape or (1,)).reshape(shape).clamp(1e-7, 1 - 1e-7).to(dtype)


def standard_normal_draws(shape: tuple[int, ...], dtype: Any) -> ms.Tensor:
    return ops.randn(shape or (1,)).reshape(shape).to(dtype)


class Distribution:
    """Arguments are not validated: a value outside the support gives NaN or infinity, and no error."""

    has_rsample = False

    def __init__(self, batch_shape: Any = (), event_shape: Any = (), validate_args: bool | None = None) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """There is no validation to turn off."""

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._batch_shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self._event_shape

    @property
    def stddev(self) -> ms.Tensor:
        return self.variance.sqrt()  # type: ignore[attr-defined]

    def _extended_shape(self, sample_shape: Any = ()) -> tuple[int, ...]:
        return (*sample_shape, *self._batch_shape, *self._event_shape)

    def rsample(self, sample_shape: Any = ()) -> ms.Tensor:
        raise NotImplementedError

    def sample(self, sample_shape: Any = ()) -> ms.Tensor:
        return ops.stop_gradient(self.rsample(sample_shape))

    def sample_n(self, n: int) -> ms.Tensor:
        return self.sample((n,))

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        raise NotImplementedError

    def entropy(self) -> ms.Tensor:
        raise NotImplementedError

    def perplexity(self) -> ms.Tensor:
        return self.entropy().exp()

    def _divergence(self, other: Any) -> ms.Tensor:
        raise NotImplementedError(f"No KL(p || q) is implemented for {type(self).__name__}")


def kl_divergence(p: Distribution, q: Distribution) -> ms.Tensor:
    """KL(p || q) of two distributions of one family."""
    if type(p)._divergence is not type(q)._divergence:
        raise NotImplementedError(f"No KL(p || q) is implemented for {type(p).__name__} and {type(q).__name__}")
    return p._divergence(q)


class Independent(Distribution):
    """The last batch axes of another distribution, taken as one event."""

    def __init__(
        self, base_distribution: Any, reinterpreted_batch_ndims: int, validate_args: bool | None = None
    ) -> None:
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, reinterpreted_batch_ndims
        self.has_rsample = base_distribution.has_rsample
        shape, kept = base_distribution.batch_shape, len(base_distribution.batch_shape) - reinterpreted_batch_ndims
        if kept < 0:
            raise ValueError(f"The batch shape {shape} has fewer than {reinterpreted_batch_ndims} axes")
        super().__init__(shape[:kept], shape[kept:] + base_distribution.event_shape)

    mean = property(lambda self: self.base_dist.mean)
    mode = property(lambda self: self.base_dist.mode)
    variance = property(lambda self: self.base_dist.variance)

    def sample(self, sample_shape: Any = ()) -> ms.Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Any = ()) -> ms.Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: ms.Tensor) -> ms.Tensor:
        return sum_last_axes(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> ms.Tensor:
        return sum_last_axes(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def _divergence(self, other: Independent) -> ms.Tensor:
        if self.reinterpreted_batch_ndims != other.reinterpreted_batch_ndims:
            raise NotImplementedError("The two distributions have events of different ranks")
        return sum_last_axes(kl_divergence(self.base_dist, other.base_dist), self.reinterpreted_batch_ndims)
