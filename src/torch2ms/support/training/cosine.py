"""The cosine schedule for one of MindSpore's own optimizers."""

from __future__ import annotations

import math

import mindspore as ms
from mindspore import nn

from ..memory import _copy_into


class CosineSchedule:
    """MindSpore's CosineAnnealingLR scales the last rate in float32, so a long schedule ends in 0 / 0."""

    def __init__(self, optimizer: nn.Cell, T_max: int, eta_min: float = 0.0) -> None:
        self.rates = [(rate, float(rate)) for rate in optimizer.lrs]
        self.T_max, self.eta_min, self.last_epoch = T_max, eta_min, 0

    def step(self) -> None:
        self.last_epoch += 1
        height = (1 + math.cos(math.pi * self.last_epoch / self.T_max)) / 2
        for rate, first in self.rates:
            _copy_into(rate, ms.Tensor(self.eta_min + (first - self.eta_min) * height, ms.float32))
