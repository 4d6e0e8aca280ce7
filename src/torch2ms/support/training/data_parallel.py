"""Wrappers that keep a network under `.module`, so that checkpoints keep their `module.` prefix."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..internals import _unrecorded
from ..modules.members import buffers, parameters
from .collectives import ReduceOp, broadcast_from_rank, reduced_over_workers
from .process_group import group_or_world
from .tape import after_backward, grad, is_grad_enabled, set_grad


class DataParallel(nn.Cell):
    """A MindSpore process has one device, so the whole batch runs there."""

    def __init__(self, module: nn.Cell, device_ids: Any = None, output_device: Any = None, dim: int = 0) -> None:
        super().__init__()
        self.module, self.output_device, self.dim = module, output_device, dim
        self.device_ids: list = []
        self.training = True

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)


def data_parallel(
    module: nn.Cell, inputs: Any, device_ids: Any = None, output_device: Any = None, dim: int = 0,
    module_kwargs: dict | None = None,
) -> Any:  # fmt: skip
    inputs = inputs if isinstance(inputs, tuple) else () if inputs is None else (inputs,)
    return module(*inputs, **(module_kwargs or {}))


class DistributedDataParallel(nn.Cell):
    """Starts every worker from the weights of the first, and averages gradients at the end of each backward pass."""

    def __init__(
        self, module: nn.Cell, device_ids: Any = None, output_device: Any = None, dim: int = 0,
        broadcast_buffers: bool = True, init_sync: bool = True, process_group: Any = None, bucket_cap_mb: Any = None,
        find_unused_parameters: bool = False, check_reduction: bool = False, gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
    ) -> None:  # fmt: skip
        super().__init__()
        self.module, self.device_ids, self.broadcast_buffers = module, device_ids, broadcast_buffers
        self.process_group = group_or_world(process_group)
        self.training = self.require_backward_grad_sync = self.require_forward_param_sync = True
        if init_sync:
            self._share([*parameters(module), *(buffers(module) if broadcast_buffers else ())])
        self._averager = _Averager([p for p in parameters(module) if p.requires_grad], self.process_group)

    def _share(self, tensors: Any) -> None:
        for tensor in tensors:
            broadcast_from_rank(tensor, self.process_group.ranks[0], self.process_group)

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        if self.broadcast_buffers and self.require_forward_param_sync:
            self._share(buffers(self.module))
        self.require_forward_param_sync = is_grad_enabled() and self.require_backward_grad_sync
        self._averager.is_due |= self.require_forward_param_sync
        return self.module(*args, **kwargs)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Let gradients add up on each worker. The next backward pass outside averages the sums."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before


class _Averager:
    def __init__(self, weights: list, group: Any) -> None:
        self.weights, self.group, self.is_due = weights, group, False
        if group.size() < 2:
            return
        # The last entry tells which weights had a gradient on some worker.
        entries = [*weights, ms.Parameter(ops.zeros(len(weights)))]
        self.reducer = nn.DistributedGradReducer(entries, mean=True, degree=group.size(), group=group.name)
        reference = weakref.ref(self)

        def notice(gradient: ms.Tensor) -> None:
            if (averager := reference()) is not None and averager.is_due:
                after_backward(averager.average)

        for weight in weights:
            weight.register_hook(notice)

    def average(self) -> None:
        self.is_due = False
        reached = [grad(weight) is not None for weight in self.weights]
        with _unrecorded():
            local = [grad(w) if is_reached else ops.zeros_like(w) for w, is_reached in zip(self.weights, reached)]
            local.append(ms.Tensor(reached, ms.float32))
            if any(gradient.dtype == ms.float64 for gradient in local):  # the reducer computes in float32
                *means, shares = (reduced_over_workers(gradient, ReduceOp.AVG, self.group) for gradient in local)
            else:
                *means, shares = self.reducer(tuple(local))
        # Only the host can leave a gradient None, so a worker that has skipped a weight asks, as in PyTorch.
        for weight, mean, share in zip(self.weights, means, reached if all(reached) else shares.asnumpy()):
            set_grad(weight, mean if share else None)
