"""What the built-in optimizers share: the walk over groups, and MindSpore's fused update kernels."""

from __future__ import annotations

import functools
import itertools
import warnings
from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..errors import unsupported
from ..features import _COMPLEX_NUMBERS, _if_used
from ..memory import _store, owns_memory
from ..omitted import _left_out
from ..tensors.spectra import view_as_complex, view_as_real
from .optimizer import Optimizer, _count_in, _counter
from .tape import grad, is_grad_enabled, switch_grad

#: Compiling takes seconds and saves one launch for each parameter, so it pays only in a long run of a deep model.
_COMPILE_AFTER_STEPS = 25
_COMPILE_FROM_PARAMETERS = 6

_serial = itertools.count()


class FirstOrderOptimizer(Optimizer):
    """Updates each parameter from its own gradient. One that has no gradient is left alone, state and all."""

    _counters: tuple = ("step",)

    def __init__(self, params: Any, **defaults: Any) -> None:
        if defaults.get("differentiable"):
            unsupported("TM103", "the port cannot differentiate through an optimizer's step")
        for name in ("lr", "eps", "weight_decay", "momentum"):
            if not isinstance(defaults.get(name, ""), str) and defaults[name] < 0:
                raise ValueError(f"Invalid {name} value: {defaults[name]}")
        if not all(0 <= beta < 1 for beta in defaults.get("betas", ())):
            raise ValueError(f"Invalid betas: {defaults['betas']}")
        super().__init__(params, defaults)

    def __setstate__(self, state: dict) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # a checkpoint of an older PyTorch lacks some options
            group.update({name: value for name, value in self.defaults.items() if name not in group})

    @functools.cached_property
    def _launchers(self) -> dict:
        return {}

    def step(self, closure: Callable | None = None) -> Any:
        was_enabled = is_grad_enabled()
        try:
            switch_grad(True)
            loss = closure() if closure else None
            switch_grad(False)
            reached = [[p for p in group["params"] if grad(p) is not None] for group in self.param_groups]
            if not any(reached):
                warnings.warn("TM603 no parameter has a gradient, so this step changes nothing", stacklevel=2)
            for number, (group, parameters) in enumerate(zip(self.param_groups, reached)):
                self._step_group(number, group, parameters)
        finally:
            switch_grad(was_enabled)
        return loss

    def _step_group(self, number: int, group: dict, parameters: list) -> None:
        names = self._buffers(group)
        kernel = self._kernel(group)
        batches: dict = {}
        for parameter in parameters:
            state = self.state[parameter] if names else {}
            if self._counters:
                state.update({name: _count_in(state[name]) for name in self._counters if name in state})
                state["step"] = int(state.get("step", 0)) + 1
            is_first = any(state.get(name) is None for name in names)
            if is_first:
                state.update({name: self._start(name, parameter, group) for name in names if state.get(name) is None})
            if not owns_memory(parameter):  # a write to it would go to a copy
                parameter.data = parameter * 1
            state.update({name: state[name] * 1 for name in names if not owns_memory(state[name])})
            # Any other tensor may be a view, and a kernel would write to a copy of it.
            if kernel and parameter.dtype == ms.float32 and isinstance(parameter, ms.Parameter):
                batches.setdefault(state.get("step"), []).append(parameter)
            else:
                gradient = -grad(parameter) if group["maximize"] else grad(parameter)
                if not _COMPLEX_NUMBERS and parameter.is_complex():
                    _left_out("complex parameters")
                update = self._update_parts if _COMPLEX_NUMBERS and parameter.is_complex() else self._update
                update(parameter, gradient, state, group, is_first)
        for step, batch in batches.items():
            states: list = [self.state[parameter] if names else {} for parameter in batch]
            numbers = tuple(_scalar(float(value)) for value in self._numbers(group, step))
            self._launchers.setdefault(number, _Launcher())(kernel, batch, states, names, numbers)
        for state in (self.state[parameter] for parameter in parameters if self._counters):
            state.update({name: _counter(state[name]) for name in self._counters})

    @_if_used
    def _update_parts(
        self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict, is_first: bool
    ) -> None:
        """A complex number is updated as two real ones."""
        names, parts = self._buffers(group), view_as_real(parameter)
        state.update({name: view_as_real(state[name]) for name in names})
        self._update(parts, view_as_real(gradient), state, group, is_first)
        state.update({name: view_as_complex(state[name]) for name in names})
        _store(parameter, view_as_complex(parts))

    def _buffers(self, group: dict) -> tuple:
        """The names of the tensors in a parameter's state."""
        raise NotImplementedError

    def _start(self, name: str, parameter: ms.Tensor, group: dict) -> ms.Tensor:
        return ops.zeros_like(parameter)

    def _update(self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict, is_first: bool) -> None:
        raise NotImplementedError

    def _kernel(self, group: dict) -> Callable | None:
        """A faster equal of `_update` for float32: `kernel(parameter, gradient, buffers, numbers)`."""
        return None

    def _numbers(self, group: dict, step: int) -> tuple:
        raise NotImplementedError


@functools.lru_cache(maxsize=64)
def _scalar(value: float) -> ms.Tensor:
    return ms.Tensor(value, ms.float32)


class _Launcher:
    """Runs a kernel on each parameter: one by one at first, and as one graph once the same batch keeps coming."""

    def __init__(self) -> None:
        self.key: list = []
        self.repeats = 0
        self.compiled: nn.Cell | None = None

    def __call__(self, kernel: Callable, parameters: list, states: list, names: tuple, numbers: tuple) -> None:
        gradients = tuple(grad(parameter) for parameter in parameters)
        if (key := self._key(kernel, parameters, states, names)) != self.key:
            self.key, self.repeats, self.compiled = key, 0, None
        self.repeats += 1
        if self.compiled is not None:
            self.compiled(ms.mutable(gradients), *numbers)
            return
        for parameter, gradient, state in zip(parameters, gradients, states):
            kernel(parameter, gradient, [state[name] for name in names], numbers)
        if self.repeats == _COMPILE_AFTER_STEPS and len(parameters) >= _COMPILE_FROM_PARAMETERS:
            self.compiled = _CompiledUpdate(kernel, parameters, states, names)
            self.key = self._key(kernel, parameters, states, names)

    @staticmethod
    def _key(kernel: Callable, parameters: list, states: list, names: tuple) -> list:
        """A graph goes on writing to a parameter's old memory after `set_data`, so the address is part of the key."""
        buffers = (state[name] for state in states for name in names)
        return [kernel, *((id(tensor), tensor.data_ptr()) for tensor in (*parameters, *buffers))]


class _CompiledUpdate(nn.Cell):
    """A graph writes only to Parameters, and tells them apart by name."""

    def __init__(self, kernel: Callable, parameters: list, states: list, names: tuple) -> None:
        super().__init__(auto_prefix=False)
        taken, rows = set(), []
        for parameter, state in zip(parameters, states):
            if parameter.name in taken:
                parameter.name = f"{parameter.name}_{next(_serial)}"
            taken.add(parameter.name)
            buffers = [ms.Parameter(state[name] * 1, f"{name}_{next(_serial)}", False) for name in names]
            state.update({name: buffer.data for name, buffer in zip(names, buffers)})
            rows.append((parameter, tuple(buffers)))
        self.kernel, self.rows = kernel, tuple(rows)

    @ms.jit
    def construct(self, gradients: tuple, *numbers: ms.Tensor) -> bool:
        for index, (parameter, buffers) in enumerate(self.rows):
            self.kernel(parameter, gradients[index], buffers, numbers)
        return True


def with_decay(gradient: ms.Tensor, parameter: ms.Tensor, group: dict) -> ms.Tensor:
    """The gradient with that of the L2 penalty added."""
    return gradient + parameter * float(group["weight_decay"]) if group["weight_decay"] else gradient


def moving_average(average: ms.Tensor, value: ms.Tensor, keep: float) -> ms.Tensor:
    return average + (value - average) * (1 - float(keep))
