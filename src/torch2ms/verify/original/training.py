"""Record losses, gradients and optimizer steps."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from ..compare import rms
from ..tracing import Place, leaves, settings_of
from .recorder import Recorder
from .tensors import to_array


class Training:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._made: dict[int, Place | None] = {}
        self._loss_place: Place | None = None
        self._depth = 0
        self._has_closure = False

    def created(self, real: Callable[..., Any], optimizer: Any, *arguments: Any, **options: Any) -> None:
        self.recorder.has_optimizer = True
        self._made[id(optimizer)] = self.recorder.program.maker(optimizer)
        real(optimizer, *arguments, **options)

    def loss_function(self, real: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if self.recorder.is_watching() and torch.is_grad_enabled():
            self._loss_place = self.recorder.program.place()
        return real(*arguments, **options)

    def backward(self, real: Callable[..., Any], tensors: Any, *arguments: Any, **options: Any) -> Any:
        recorder = self.recorder
        if not recorder.is_watching():
            return real(tensors, *arguments, **options)
        if not any(recorder.inventory.layers[call["layer"]]["tensors"] for call in recorder.step["calls"]):
            if recorder.is_updated and recorder.step["passes"] == 0:
                recorder.turn()  # a program without modules
        recorder.program.reached("the backward pass")
        losses = [float(tensor.detach().real.sum()) for tensor in leaves(tensors, torch.Tensor)]
        recorder.note("losses", value=sum(losses), made=self._loss_place)
        self._loss_place = None
        with recorder.pause():  # activation checkpoints call modules again
            result = real(tensors, *arguments, **options)
        if self._has_closure or not recorder.has_optimizer:
            for number, tensor in recorder.inventory.live(parameters_only=True):
                if tensor.grad is not None:
                    recorder.got_gradient(number, tensor)
        recorder.backward_done()
        return result

    def grad(self, real: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if not self.recorder.is_watching():
            return real(*arguments, **options)
        self.recorder.backward_done()
        with self.recorder.pause():
            return real(*arguments, **options)

    def before_step(self, optimizer: Any, arguments: tuple, options: dict) -> None:
        self._depth += 1
        recorder = self.recorder
        if self._depth > 1 or not recorder.is_watching():
            return
        recorder.program.reached("the optimizer")
        self._has_closure = callable(options.get("closure", arguments[1] if len(arguments) > 1 else None))
        if self._has_closure:
            recorder.turn()
        rates = {}
        for group in optimizer.param_groups:
            for tensor in group["params"]:
                number = recorder.inventory.adopt(tensor)
                rates[number] = None if group.get("lr") is None else float(group["lr"])
                if tensor.grad is not None and not self._has_closure:
                    recorder.got_gradient(number, tensor)
        if recorder.holds_training and any(number not in (recorder.states or [{}])[-1] for number in rates):
            recorder.snapshot()
        recorder.note(
            "updates",
            kind=type(optimizer).__name__,
            made=self._made.get(id(optimizer)),
            settings=settings_of(optimizer.param_groups[0]),
            closure=self._has_closure,
            state=len(recorder.states) - 1,
            rates=rates,
        )

    def after_step(self, optimizer: Any, arguments: tuple, options: dict) -> None:
        self._depth -= 1
        if self._depth or not self.recorder.is_watching():
            return
        self._has_closure, self.recorder.is_updated = False, True
        if self.recorder.holds_training and isinstance(optimizer, (torch.optim.Adam, torch.optim.AdamW)):
            for group in optimizer.param_groups:
                for tensor in group["params"]:
                    if group["eps"] <= 1e-6 and optimizer.state.get(tensor):
                        slack = _adam_slack(optimizer.state[tensor], group)
                        self.recorder.step["slack"][self.recorder.inventory.adopt(tensor)] = slack


def _adam_slack(state: dict, group: dict) -> float:
    """How far the update moves if eps is added before the bias correction, as MindSpore's Adam does."""
    first, second = (1 - float(beta) ** float(state["step"]) for beta in group["betas"])
    root = state.get("max_exp_avg_sq", state["exp_avg_sq"]).sqrt() / math.sqrt(second)
    change = 1 / (root + group["eps"]) - 1 / (root + group["eps"] / math.sqrt(second))
    return float(group["lr"]) / first * rms(to_array(state["exp_avg"] * change))
