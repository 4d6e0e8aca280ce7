"""A copy of a network that holds the running mean, or a moving average, of its weights."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import nn

from ..inplace import assign
from ..modules.copying import deep_copy
from ..modules.members import buffers, parameters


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
        with ms._no_grad():
            for mean, value in copied:
                assign(mean, value)
            if self.multi_avg_fn and averaged:
                self.multi_avg_fn(*map(list, zip(*averaged)), self.n_averaged)
            for mean, value in () if self.multi_avg_fn else averaged:
                assign(mean, (self.avg_fn or _running_mean)(mean, value, self.n_averaged))
            assign(self.n_averaged, count + 1)


def _running_mean(mean: ms.Tensor, value: ms.Tensor, count: ms.Tensor) -> ms.Tensor:
    return mean + (value - mean) / (count.item() + 1)


def _moving_average(decay: float, mean: ms.Tensor, value: ms.Tensor, count: Any) -> ms.Tensor:
    return mean * decay + value * (1 - decay)


def _move_averages(decay: float, means: list, values: list, count: Any) -> None:
    for mean, value in zip(means, values):
        assign(mean, _moving_average(decay, mean, value, count))


def get_ema_avg_fn(decay: float = 0.999) -> Callable:
    return functools.partial(_moving_average, decay)


def get_ema_multi_avg_fn(decay: float = 0.999) -> Callable:
    return functools.partial(_move_averages, decay)
