"""Normalisation that may keep running statistics: over the batch, or over each channel of each sample."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops

from ..defaults import is_meta
from ..layer_names import _native_names
from .base import blank_parameter
from .normalization import ScaledLayer, _wide, group_norm, scale_and_shift, standardize


def _track(values: Tensor, axes: Any, running_mean: Tensor | None, running_var: Tensor | None, momentum: float) -> None:
    """Move the running statistics toward those of `values`, whose shape is (batch, channels, rest)."""
    if running_mean is None or running_var is None:
        return
    values = _wide(ops.stop_gradient(values))
    mean = values.mean(axes, True)
    count = values.size // mean.size
    variance = ((values - mean) ** 2).sum(axes, keepdims=True) / (count - 1)
    running_mean.copy_(running_mean * (1 - momentum) + mean.mean((0, 2)) * momentum)
    running_var.copy_(running_var * (1 - momentum) + variance.mean((0, 2)) * momentum)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    if not input.size:
        return input * 1
    batch, channels = input.shape[:2]
    if training and input.size == channels:
        raise ValueError(f"expected more than 1 value per channel when training, but the shape is {input.shape}")
    is_stored = isinstance(running_mean, ms.Parameter) and isinstance(running_var, ms.Parameter)
    has_kernel = input.dtype != ms.float64 and 0 < eps <= 1 and 0 <= momentum <= 1
    if is_stored and running_mean is not None and has_kernel:
        planes = input if input.ndim == 4 else input.reshape(batch, channels, -1, 1)
        weight = ops.ones(channels, running_mean.dtype) if weight is None else weight
        bias = ops.zeros(channels, running_mean.dtype) if bias is None else bias
        output = ops.batch_norm(
            planes, running_mean, running_var, weight, bias, bool(training), float(momentum), float(eps)
        )
        return output if input.ndim == 4 else output.reshape(input.shape)
    values = _wide(input).reshape(batch, channels, -1)
    if training or running_mean is None or running_var is None:
        _track(values, (0, 2), running_mean, running_var, momentum)
        output = standardize(values, (0, 2), eps)
    else:
        output = (values - running_mean.reshape(-1, 1)) / ops.sqrt(running_var.reshape(-1, 1) + eps)
    return scale_and_shift(output, weight, bias, (-1, 1)).reshape(input.shape).to(input.dtype)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    fused: bool = True,
) -> Tensor:
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)
    if running_mean is not None:
        _track(input.reshape(input.shape[0], input.shape[1], -1), 2, running_mean, running_var, momentum)
    return group_norm(input, input.shape[1], weight, bias, eps, fused=fused)


class NormBase(ScaledLayer):
    """The parameters and statistics of batch and instance normalisation."""

    native_names = _native_names("BatchNorm2d")
    _ranks: tuple[int, ...] = ()

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features=num_features, eps=eps, momentum=momentum, affine=affine)
        self.track_running_stats = tracks = track_running_stats
        self._set_scale((num_features,), affine, bias, dtype)
        self.running_mean = blank_parameter((num_features,), dtype, 0, trainable=False) if tracks else None
        self.running_var = blank_parameter((num_features,), dtype, 1, trainable=False) if tracks else None
        self.register_buffer("num_batches_tracked", Tensor(0, ms.int64) if tracks else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        if self.track_running_stats:
            for buffer, start in ((self.running_mean, ops.zeros_like), (self.running_var, ops.ones_like)):
                if buffer is not None and buffer.size and not is_meta(buffer):
                    buffer.data.copy_(start(buffer))
            self.num_batches_tracked = Tensor(0, ms.int64)

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        if self._ranks and input.ndim not in self._ranks:
            raise ValueError(f"expected an input with {self._ranks} axes, but its shape is {input.shape}")


class BatchNormBase(NormBase):
    def construct(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        momentum, mean, variance = self.momentum, self.running_mean, self.running_var
        if self.training and not self.track_running_stats:
            mean, variance = None, None
        elif self.training and self.num_batches_tracked is not None:
            self.num_batches_tracked.copy_(self.num_batches_tracked + 1)
            if momentum is None:  # a plain average of all batches
                momentum = 1 / int(self.num_batches_tracked)
        uses_batch = self.training or mean is None
        return batch_norm(input, mean, variance, self.weight, self.bias, uses_batch, momentum or 0.0, self.eps)


class BatchNorm1d(BatchNormBase, nn.BatchNorm1d):
    _ranks = (2, 3)


class BatchNorm2d(BatchNormBase, nn.BatchNorm2d):
    _ranks = (4,)


class BatchNorm3d(BatchNormBase, nn.BatchNorm3d):
    _ranks = (5,)


class InstanceNormBase(NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def construct(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        is_unbatched = input.ndim == self._ranks[0]
        batch = input.unsqueeze(0) if is_unbatched else input
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        uses_input = self.training or not self.track_running_stats
        output = instance_norm(batch, *tensors, uses_input, self.momentum or 0.0, self.eps, fused=self.fused)
        return output.squeeze(0) if is_unbatched else output


class InstanceNorm1d(InstanceNormBase, nn.InstanceNorm1d):
    _ranks = (2, 3)


class InstanceNorm2d(InstanceNormBase, nn.InstanceNorm2d):
    _ranks = (3, 4)


class InstanceNorm3d(InstanceNormBase, nn.InstanceNorm3d):
    _ranks = (4, 5)
