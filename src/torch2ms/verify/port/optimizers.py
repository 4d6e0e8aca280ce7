"""See the port's backward passes and optimizer steps, in each of the forms that MindSpore has."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import nn
from mindspore.experimental import optim

from ..recording import Record
from ..tracing import Place, leaves, settings_of
from . import cells as view
from . import private
from .steps import Steps
from .tensors import to_array
from .training import Update


class Optimizers:
    def __init__(self, steps: Steps) -> None:
        self.steps, self.replay, self.training = steps, steps.replay, steps.training
        self.patches = steps.replay.session.patches
        self._made: dict[int, Place | None] = {}
        self._outputs: list[Any] = []
        self._depth = 0

    def install(self) -> None:
        self.patches.wrap(*private.GRAD_FORWARD, self._forward)
        self.patches.wrap(*private.GRAD_BACKWARD, self._functional_backward)
        self.patches.wrap(*private.TAPE_BACKWARD, self._tape_backward)
        for owner in (ms, ms.ops):
            for name in ("grad", "value_and_grad"):
                self.patches.wrap(owner, name, self._differentiate)
        for kind in view.OPTIMIZERS:
            self.patches.wrap(kind, "__init__", self.created)

    def created(self, real: Callable[..., Any], optimizer: Any, *arguments: Any, **options: Any) -> None:
        real(optimizer, *arguments, **options)
        self.training.has_optimizer = True
        self._made[id(optimizer)] = self.training.last_place = self.replay.program.maker(optimizer)
        method, wrapper = ("construct", self._apply) if isinstance(optimizer, nn.Cell) else ("step", self._step)
        kinds = [kind for kind in type(optimizer).__mro__ if method in vars(kind) and kind.__name__ != "Optimizer"]
        kinds = [kind for kind in kinds if kind is not nn.Cell]
        # A subclass that clips and then calls MindSpore's optimizer is seen after the clipping.
        kind = next((kind for kind in kinds if kind.__module__.startswith("mindspore.")), next(iter(kinds), None))
        if kind is not None and not self.patches.has(kind, method):
            self.patches.wrap(kind, method, wrapper)

    def _differentiate(self, real: Callable[..., Any], fn: Any, *arguments: Any, **options: Any) -> Any:
        self.replay.gradient_makers[id(fn)] = self.replay.program.place()
        return real(fn, *arguments, **options)

    def _loss(self, tensors: list[Any], function: Any = None) -> None:
        if self.replay.is_updated and not self.replay.passes:
            self.steps.turn()  # a program without cells
        self.training.loss(tensors, function)

    def _forward(self, real: Callable[..., Any], function: Any, *arguments: Any, **options: Any) -> Any:
        outputs = real(function, *arguments, **options)
        self._outputs.append(outputs)
        return outputs

    def _functional_backward(
        self, real: Callable[..., Any], function: Any, operation: Any, weights: Any, *arguments: Any
    ) -> Any:
        outputs, has_aux = leaves(self._outputs.pop() if self._outputs else (), ms.Tensor), arguments[1]
        if not self.replay.is_watching():
            return real(function, operation, weights, *arguments)
        parameters = leaves(weights, ms.Tensor) if operation.get_by_list else []
        if parameters:
            agreed = self.replay.counts["losses"]
            self._loss(outputs[:1] if has_aux else outputs, private.differentiated(function))
            self.replay.confirm([outputs] if self.replay.counts["losses"] > agreed else [])
        self.replay.program.reached("the backward pass")
        with self.replay.pause():
            result = real(function, operation, weights, *arguments)
        gradients = leaves(result, ms.Tensor)[-len(parameters) :] if parameters else []
        if len(gradients) != len(parameters):
            return result
        self.steps.backward_done()
        self.training.orders[frozenset(map(id, parameters))] = list(map(id, parameters))
        changes = self.training.backward(dict(zip(map(id, parameters), gradients)))
        new = [changes.get(id(parameter), gradient) for parameter, gradient in zip(parameters, gradients)]
        if not changes or not isinstance(result, tuple):
            return new[0] if changes else result
        return (result[0], tuple(new)) if isinstance(result[-1], tuple) else tuple(new)

    def _tape_backward(self, real: Callable[..., Any], outputs: Any, *arguments: Any, **options: Any) -> Any:
        replay = self.replay
        if not replay.is_watching():
            return real(outputs, *arguments, **options)
        accumulates = options.get("accumulate_grad", True)
        if accumulates:
            self._loss(list(outputs))
        replay.program.reached("the backward pass")
        with replay.pause():
            result = real(outputs, *arguments, **options)
        self.steps.backward_done()
        if accumulates:
            parameters = [part for link in replay.pairing.links.values() for part in link.parts]
            gradients = {id(tensor): private.gradient_of(tensor) for tensor in parameters}
            _set_gradients(parameters, self.training.backward(gradients))
        return result

    def _apply(self, real: Callable[..., Any], optimizer: Any, gradients: Any, *arguments: Any, **options: Any) -> Any:
        """An optimizer that is a Cell is called with the gradients."""
        if self._depth or not self.replay.is_watching():
            return real(optimizer, gradients, *arguments, **options)
        parameters = list(optimizer.parameters)
        if len(gradients) == len(parameters) and all(isinstance(gradient, ms.Tensor) for gradient in gradients):
            scale = float(getattr(optimizer, "loss_scale", 1.0))
            changes = self.training.update(self._describe(optimizer), parameters, list(gradients), scale)
            gradients = tuple(changes.get(id(parameter), old) for parameter, old in zip(parameters, gradients))
        return self._run(functools.partial(real, optimizer, gradients, *arguments, **options))

    def _step(self, real: Callable[..., Any], optimizer: Any, *arguments: Any, **options: Any) -> Any:
        """An optimizer of `ms_support` finds the gradients on the parameters."""
        if self._depth or not self.replay.is_watching():
            return real(optimizer, *arguments, **options)
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        has_closure = callable(options.get("closure", arguments[0] if arguments else None))
        if has_closure:
            self.steps.turn()
        gradients = None if has_closure else list(map(private.gradient_of, parameters))
        _set_gradients(parameters, self.training.update(self._describe(optimizer), parameters, gradients, 1.0))
        return self._run(functools.partial(real, optimizer, *arguments, **options))

    def _run(self, step: Callable[[], Any]) -> Any:
        self.replay.program.reached("the optimizer")
        self._depth += 1
        try:
            return step()
        finally:
            self._depth -= 1
            self.replay.is_updated = True

    def _describe(self, optimizer: Any) -> Update:
        with self.replay.pause():
            rates, settings = _cell_options(optimizer) if isinstance(optimizer, nn.Optimizer) else _groups(optimizer)
        is_native = isinstance(optimizer, (nn.Optimizer, optim.Optimizer))
        made, place = self._made.get(id(optimizer)), self.replay.program.place()
        return Update(type(optimizer).__name__, made, place, settings, rates, is_native)


def _set_gradients(parameters: list[Any], changes: dict[int, Any]) -> None:
    for parameter in parameters:
        if id(parameter) in changes:
            private.set_gradient(parameter, changes[id(parameter)])


def _number(value: Any) -> Any:
    return float(to_array(value).reshape(-1)[0]) if isinstance(value, ms.Tensor) and value.size == 1 else value


def _groups(optimizer: Any) -> tuple[dict[int, float | None], Record]:
    groups = optimizer.param_groups
    rates = {id(parameter): _number(group.get("lr")) for group in groups for parameter in group["params"]}
    return rates, settings_of({name: _number(value) for name, value in groups[0].items()})


def _cell_options(optimizer: Any) -> tuple[dict[int, float | None], Record]:
    rates: Any = None
    with contextlib.suppress(Exception):  # a schedule that fails here will fail in the step too, in the user's name
        rates = optimizer.get_lr()
    each = rates if isinstance(rates, (tuple, list)) else [rates] * len(optimizer.parameters)
    names = ("momentum", "dampening", "nesterov", "use_nesterov", "eps", "epsilon", "weight_decay", "beta1", "beta2")
    settings = {name: _number(getattr(optimizer, name)) for name in names if hasattr(optimizer, name)}
    if isinstance(settings.get("weight_decay"), tuple):  # one for each parameter
        settings["weight_decay"] = _number(settings["weight_decay"][0])
    if "beta1" in settings:
        settings["betas"] = settings.pop("beta1"), settings.pop("beta2", 0.0)
    if isinstance(optimizer, nn.SGD) and not optimizer.is_group and isinstance(optimizer.opt, tuple):
        settings["weight_decay"] = (settings.get("weight_decay") or 0.0) + optimizer.opt[0].weight_decay
    return {id(p): _number(rate) for p, rate in zip(optimizer.parameters, each)}, settings_of(settings)
