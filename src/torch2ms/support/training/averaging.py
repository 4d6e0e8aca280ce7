"""A copy of a network that holds the running mean, or a moving average, of its weights."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import mindspore as ms
from mindspore import nn

from ..errors import unsupported
from ..internals import _unrecorded
from ..layers.batch_norm import BatchNormBase
from ..memory import _store
from ..modules.copying import deep_copy
from ..modules.members import buffers, modules, parameters
from .schedules import LRScheduler, for_each_group


class AveragedModel(nn.Cell):
    def __init__(
        self, model: nn.Cell, device: Any = None, avg_fn: Callable | None = None, multi_avg_fn: Callable | None = None,
        use_buffers: bool = False,
    ) -> None:  # fmt: skip
        super().__init__()
        self.module = deep_copy(model)
        self.register_buffer("n_averaged", ms.Tensor(0, ms.int64))
        self.avg_fn, self.multi_avg_fn, self.use_buffers, self.training = avg_fn, multi_avg_fn, use_buffers, True

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def update_parameters(self, model: nn.Cell) -> None:
        count = self.n_averaged.item()
        averaged = list(zip(parameters(self.module), parameters(model)))
        copied = list(zip(buffers(self.module), buffers(model)))
        if not count:
            averaged, copied = [], averaged + copied
        elif self.use_buffers:
            averaged, copied = averaged + copied, []
        with _unrecorded():
            for mean, value in copied:
                _store(mean, value)
            if self.multi_avg_fn and averaged:
                self.multi_avg_fn(*map(list, zip(*averaged)), self.n_averaged)
            for mean, value in () if self.multi_avg_fn else averaged:
                _store(mean, (self.avg_fn or _running_mean)(mean, value, self.n_averaged))
            _store(self.n_averaged, count + 1)


def _running_mean(mean: ms.Tensor, value: ms.Tensor, count: ms.Tensor) -> ms.Tensor:
    return mean + (value - mean) / (count + 1).to(ms.float64 if mean.dtype == ms.float64 else ms.float32)


def _moving_average(decay: float, mean: ms.Tensor, value: ms.Tensor, count: Any) -> ms.Tensor:
    return mean * decay + value * (1 - decay)


def _move_averages(decay: float, means: list, values: list, count: Any) -> None:
    for mean, value in zip(means, values):
        _store(mean, _moving_average(decay, mean, value, count))


def get_ema_avg_fn(decay: float = 0.999) -> Callable:
    return functools.partial(_moving_average, decay)


def get_ema_multi_avg_fn(decay: float = 0.999) -> Callable:
    return functools.partial(_move_averages, decay)


class SWALR(LRScheduler):
    """Moves each rate to `swa_lr` over `anneal_epochs`, and keeps it there."""

    def __init__(
        self, optimizer: Any, swa_lr: Any, anneal_epochs: int = 10, anneal_strategy: str = "cos", last_epoch: int = -1
    ) -> None:
        if anneal_strategy not in ("cos", "linear") or not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError("SWALR anneals by 'cos' or 'linear', over a whole number of epochs")
        for group, rate in zip(optimizer.param_groups, for_each_group(optimizer, swa_lr)):
            group["swa_lr"] = rate
        self.anneal_epochs, self._anneal_strategy = anneal_epochs, anneal_strategy
        super().__init__(optimizer, last_epoch)

    def _share(self, step: int) -> float:
        """How much of the way is made after this many steps."""
        time = min(max(step / self.anneal_epochs, 0), 1)
        return (1 - math.cos(math.pi * time)) / 2 if self._anneal_strategy == "cos" else time

    def get_lr(self) -> list:
        step, groups = self._step_count - 1, self.optimizer.param_groups
        if not self.anneal_epochs or step >= self.anneal_epochs:
            return [group["swa_lr"] for group in groups]
        left = (1 - self._share(step)) / (1 - self._share(step - 1))
        return [group["swa_lr"] + (group["lr"] - group["swa_lr"]) * left for group in groups]


def update_bn(loader: Iterable, model: nn.Cell, device: Any = None) -> None:
    """Make each batch norm's statistics the plain mean over the loader's batches."""
    norms = [layer for layer in modules(model) if isinstance(layer, BatchNormBase)]
    if any(type(layer) in (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d) for layer in modules(model)):
        unsupported("TM103", "update_bn needs the batch norms of ms_support, since MindSpore's keep no plain mean")
    if not norms:
        return
    momenta, was_training = [norm.momentum for norm in norms], model.training
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None
    model.set_train()
    with _unrecorded():
        for batch in loader:
            model(batch[0] if isinstance(batch, (list, tuple)) else batch)
    for norm, momentum in zip(norms, momenta):
        norm.momentum = momentum
    model.set_train(was_training)
