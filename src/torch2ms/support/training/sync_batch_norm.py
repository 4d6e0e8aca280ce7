"""Batch normalisation over the batches of all workers. MindSpore's own layer runs only on Ascend."""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops

from ..errors import unsupported
from ..internals import _has_history, _is_recording, _Operation, _unrecorded
from ..layers.batch_norm import BatchNormBase
from ..layers.normalization import _wide, scale_and_shift
from ..memory import _store
from ..modules.attributes import get_torch_attribute
from ..modules.members import own_buffers, own_children, own_parameters
from ..modules.registry import add_module, register_parameter
from .collectives import ReduceOp, _gathered, reduced_over_workers
from .process_group import ProcessGroup, get_world_size, is_distributed


def _statistics(values: Tensor, group: ProcessGroup | None) -> tuple[Tensor, Tensor, Tensor]:
    """For each channel: the count, the mean and the summed squares around it, of all workers' `values`."""
    batch, channels, rest = values.shape
    count = ops.full((channels,), batch * rest, dtype=values.dtype)
    mean = squares = count  # zeros, if the batch is empty
    if values.size:
        mean = values.mean((0, 2))
        centred = values - mean.reshape(-1, 1)
        squares = (centred * centred).sum((0, 2))
    counts, means, sums = ops.unbind(ops.stack(_gathered(ops.stack([count, mean, squares]), group), 1))
    count = counts.sum(0)
    mean = (counts * means).sum(0) / count
    return count, mean, (sums + counts * (means - mean) * (means - mean)).sum(0)


class _Standardize(_Operation):
    """Its gradient holds what a worker's values do, through the statistics, to the losses of the others."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, mean: Tensor, scale: Tensor, count: Tensor, group: Any) -> Tensor:
        ctx.group = group
        ctx.save_for_backward(values, mean, scale, count)
        return (values - mean) * scale

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple:
        values, mean, scale, count = ctx.saved_tensors
        standard = (values - mean) * scale
        sums = ops.stack([gradient.sum((0, 2)), (gradient * standard).sum((0, 2))])
        level, slope = ops.unbind((reduced_over_workers(sums, ReduceOp.SUM, ctx.group) / count).unsqueeze(2))
        return (gradient - level - standard * slope) * scale, None, None, None, None


class SyncBatchNorm(BatchNormBase):
    """Workers may have batches of different sizes."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self.process_group = process_group

    @staticmethod
    def convert_sync_batchnorm(module: nn.Cell, process_group: Any = None) -> nn.Cell:
        return share_statistics(module, process_group)

    def construct(self, input: Tensor) -> Tensor:
        if not (self.training and is_distributed() and get_world_size(self.process_group) > 1):
            return super().construct(input)
        if not input.size and _is_recording() and _has_history(input):  # the others would wait for it in their backward
            unsupported("TM615", "no gradient flows through this worker's empty batch, so SyncBatchNorm cannot train")
        values = _wide(input).reshape(input.shape[0], input.shape[1], math.prod(input.shape[2:]))
        with _unrecorded():
            count, mean, squares = _statistics(ops.stop_gradient(values), self.process_group)
            scale = 1 / ops.sqrt(squares / count + self.eps)
            if self.track_running_stats:
                self._track(mean, squares / (count - 1))
        output = _Standardize.apply(values, mean.reshape(-1, 1), scale.reshape(-1, 1), count, self.process_group)
        return scale_and_shift(output, self.weight, self.bias, (-1, 1)).reshape(input.shape).to(input.dtype)

    def _track(self, mean: Tensor, variance: Tensor) -> None:
        _store(self.num_batches_tracked, self.num_batches_tracked + 1)
        share = 1 / self.num_batches_tracked.to(mean.dtype) if self.momentum is None else self.momentum
        for running, value in ((self.running_mean, mean), (self.running_var, variance)):
            _store(running, running * (1 - share) + value * share)


def share_statistics(module: nn.Cell, process_group: Any = None) -> nn.Cell:
    """Put a SyncBatchNorm in the place of each BatchNorm. It takes over the same parameters and statistics."""
    shared = module
    if isinstance(module, (BatchNormBase, nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)):
        names = "num_features", "eps", "momentum", "affine", "track_running_stats"
        settings = {name: get_torch_attribute(module, name) for name in names}
        shared = SyncBatchNorm(**settings, process_group=process_group).set_train(module.training)
        tensors = {**own_parameters(module), **own_buffers(module)}
        for name in ("weight", "bias") * bool(shared.affine) + ("running_mean", "running_var"):
            register_parameter(shared, name, tensors.get(name))
        if isinstance(counter := tensors.get("num_batches_tracked"), ms.Tensor):
            shared.num_batches_tracked = counter
    for name, child in own_children(module).items():
        if child is not None and ((new := share_statistics(child, process_group)) is not child or shared is not module):
            add_module(shared, name, new)
    return shared
