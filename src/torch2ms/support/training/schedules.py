"""Learning-rate schedules that set `param_groups[i]["lr"]`. Their attributes are those of PyTorch's checkpoints.

Most scale the current rate instead of computing it afresh, so schedules can be chained and a rate edited by hand stays.
"""

from __future__ import annotations

import inspect
import math
import types
from bisect import bisect_right
from collections import Counter
from typing import Any

import mindspore as ms
from mindspore import nn

from ..features import _if_used
from ..memory import _copy_into


def _rates_of(optimizer: nn.Cell) -> Any:
    """The rates of a native optimizer as Python's floats. Its own are float32, too coarse to compute with."""
    groups = [{"lr": float(str(rate.asnumpy()))} for rate in optimizer.lrs]
    return vars(optimizer).setdefault("_rates", types.SimpleNamespace(param_groups=groups, native_rates=optimizer.lrs))


class LRScheduler:
    _is_initial = False
    _get_lr_called_within_step = False

    def __init__(self, optimizer: Any, last_epoch: int = -1, verbose: Any = False) -> None:
        self.optimizer = optimizer = _rates_of(optimizer) if isinstance(optimizer, nn.Cell) else optimizer
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError(f"param 'initial_lr' is not specified in param_groups[{number}] when resuming")
            group.setdefault("initial_lr", group["lr"])
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def get_lr(self) -> list:
        raise NotImplementedError

    @_if_used
    def get_last_lr(self) -> list:
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        self._step_count += 1
        self._update_lr(epoch)

    def _update_lr(self, epoch: Any = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set_rates(self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr))

    def _set_rates(self, compute: Any) -> None:
        self._get_lr_called_within_step = True
        rates = compute()
        self._get_lr_called_within_step = False
        for group, rate in zip(self.optimizer.param_groups, rates):
            group["lr"] = rate
        self._last_lr = self._scaled()
        for parameter, rate in zip(getattr(self.optimizer, "native_rates", ()), self._last_lr):
            _copy_into(parameter, ms.Tensor(float(rate), ms.float32))

    def _scaled(self, factor: float = 1) -> list:
        return [group["lr"] * factor for group in self.optimizer.param_groups]

    def state_dict(self) -> dict:
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict) -> None:
        vars(self).update(state_dict)


def for_each_group(optimizer: Any, value: Any) -> list:
    """`value` once for each parameter group, unless it is a list already."""
    count = len(optimizer.param_groups)
    if not isinstance(value, (list, tuple)):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"expected one value for each of {count} parameter groups, got {len(value)}")
    return list(value)


def state_of_callable(function: Any) -> dict | None:
    """A function is not saved; an object that is called has its attributes saved."""
    return None if function is None or inspect.isfunction(function) else dict(vars(function))


class _ByFunction(LRScheduler):
    def __init__(self, optimizer: Any, lr_lambda: Any, last_epoch: int = -1, verbose: Any = False) -> None:
        self.lr_lambdas = for_each_group(optimizer, lr_lambda)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict:
        return {**super().state_dict(), "lr_lambdas": [state_of_callable(function) for function in self.lr_lambdas]}

    def load_state_dict(self, state_dict: dict) -> None:
        super().load_state_dict({**state_dict, "lr_lambdas": self.lr_lambdas})
        for function, state in zip(self.lr_lambdas, state_dict["lr_lambdas"]):
            if state:
                vars(function).update(state)


class LambdaLR(_ByFunction):
    def get_lr(self) -> list:
        return [base * function(self.last_epoch) for base, function in zip(self.base_lrs, self.lr_lambdas)]


class MultiplicativeLR(_ByFunction):
    def get_lr(self) -> list:
        if self._is_initial:
            return self._scaled()
        return [rate * function(self.last_epoch) for rate, function in zip(self._scaled(), self.lr_lambdas)]


class _ByFactor(LRScheduler):
    """`_change()` is the ratio of this epoch's rate to the last one's, and `_total()` its ratio to the first."""

    def _change(self) -> float:
        raise NotImplementedError

    def _total(self) -> float:
        raise NotImplementedError

    def get_lr(self) -> list:
        return self._scaled(self._change())

    def _get_closed_form_lr(self) -> list:
        return [base * self._total() for base in self.base_lrs]


class StepLR(_ByFactor):
    def __init__(
        self, optimizer: Any, step_size: int, gamma: float = 0.1, last_epoch: int = -1, verbose: Any = False
    ) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _change(self) -> float:
        return self.gamma if self.last_epoch and self.last_epoch % self.step_size == 0 else 1

    def _total(self) -> float:
        return self.gamma ** (self.last_epoch // self.step_size)


class MultiStepLR(_ByFactor):
    def __init__(
        self, optimizer: Any, milestones: Any, gamma: float = 0.1, last_epoch: int = -1, verbose: Any = False
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _change(self) -> float:
        return self.gamma ** self.milestones.get(self.last_epoch, 0)

    def _total(self) -> float:
        return self.gamma ** sum(count for epoch, count in self.milestones.items() if epoch <= self.last_epoch)


class ExponentialLR(_ByFactor):
    def __init__(self, optimizer: Any, gamma: float, last_epoch: int = -1, verbose: Any = False) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _change(self) -> float:
        return 1 if self._is_initial else self.gamma

    def _total(self) -> float:
        return self.gamma**self.last_epoch


class ConstantLR(_ByFactor):
    def __init__(
        self, optimizer: Any, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1, verbose: Any = False
    ) -> None:
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _change(self) -> float:
        if self.last_epoch == 0:
            return self.factor
        return 1 / self.factor if self.last_epoch == self.total_iters else 1

    def _total(self) -> float:
        return self.factor if self.last_epoch < self.total_iters else 1


class LinearLR(_ByFactor):
    def __init__(
        self, optimizer: Any, start_factor: float = 1 / 3, end_factor: float = 1.0, total_iters: int = 5,
        last_epoch: int = -1, verbose: Any = False,
    ) -> None:  # fmt: skip
        if not 0 < start_factor <= 1 or not 0 <= end_factor <= 1:
            raise ValueError("start_factor must be in (0, 1] and end_factor in [0, 1]")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _at(self, epoch: float) -> float:
        return self.start_factor + (self.end_factor - self.start_factor) * min(epoch / self.total_iters, 1)

    def _change(self) -> float:
        if self.last_epoch == 0:
            return self.start_factor
        if self._is_initial or self.last_epoch > self.total_iters:
            return 1
        return self._at(self.last_epoch) / self._at(self.last_epoch - 1)

    def _total(self) -> float:
        return self._at(self.last_epoch)


class PolynomialLR(_ByFactor):
    def __init__(
        self, optimizer: Any, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1, verbose: Any = False
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _change(self) -> float:
        left = self.total_iters - self.last_epoch
        return 1 if self._is_initial or left < 0 else (left / (left + 1)) ** self.power

    def _total(self) -> float:
        return max(1 - self.last_epoch / self.total_iters, 0) ** self.power


class CosineAnnealingLR(LRScheduler):
    def __init__(
        self, optimizer: Any, T_max: int, eta_min: float = 0.0, last_epoch: int = -1, verbose: Any = False
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _height(self, epoch: float) -> float:
        return (1 + math.cos(math.pi * epoch / self.T_max)) / 2

    def get_lr(self) -> list:
        rates, epoch, floor = self._scaled(), self.last_epoch, self.eta_min
        if self._is_initial:
            return rates
        if (epoch - 1) % (2 * self.T_max) == self.T_max:  # the last rate lay on the floor, so there is no ratio
            return [rate + (base - floor) * (1 - self._height(1)) for rate, base in zip(rates, self.base_lrs)]
        return [floor + (rate - floor) * self._height(epoch) / self._height(epoch - 1) for rate in rates]

    def _get_closed_form_lr(self) -> list:
        return [self.eta_min + (base - self.eta_min) * self._height(self.last_epoch) for base in self.base_lrs]


class _Combined(LRScheduler):
    _schedulers: list

    def state_dict(self) -> dict:
        return {**super().state_dict(), "_schedulers": [part.state_dict() for part in self._schedulers]}

    def load_state_dict(self, state_dict: dict) -> None:
        super().load_state_dict({**state_dict, "_schedulers": self._schedulers})
        for part, state in zip(self._schedulers, state_dict["_schedulers"]):
            part.load_state_dict(state)


class ChainedScheduler(_Combined):
    def __init__(self, schedulers: Any, optimizer: Any = None) -> None:
        self._schedulers, self.optimizer = list(schedulers), optimizer or schedulers[0].optimizer
        self._last_lr = self._scaled()

    def step(self) -> None:  # type: ignore[override]
        for part in self._schedulers:
            part.step()
        self._last_lr = self._scaled()


class SequentialLR(_Combined):
    def __init__(
        self, optimizer: Any, schedulers: list, milestones: list, last_epoch: int = -1, verbose: Any = False
    ) -> None:
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(f"{len(schedulers)} schedulers need {len(schedulers) - 1} milestones")
        self.optimizer, self._schedulers, self._milestones = optimizer, schedulers, milestones
        self.last_epoch = last_epoch + 1
        # Each part took its first step when it was built. Take those back.
        for group in optimizer.param_groups:
            group["lr"] = group["initial_lr"]
        parts = list(schedulers)
        for part in parts:
            if isinstance(part, _Combined):
                parts += part._schedulers
            else:
                part.last_epoch -= 1
        first = schedulers[bisect_right(milestones, 0)]
        first._initial_step()
        self._last_lr = first.get_last_lr()

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        part = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            part._update_lr(0)
        else:
            part.step()
        self._last_lr = part.get_last_lr()
