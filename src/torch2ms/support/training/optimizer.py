"""The base of optimizers whose groups and state are laid out as in PyTorch's checkpoints."""

from __future__ import annotations

import copy
import functools
import gc
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn, ops

from ..features import _if_used
from .tape import grad, overwrite_grad, set_grad

#: The default of an option that each group must set.
REQUIRED_OPTION = "<required>"


#: By its address, the array that each counter lies in.
_counter_arrays: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()


def _counter(value: float) -> ms.Tensor:
    """As in PyTorch, a counter is a tensor in the host's memory."""
    array = np.array(value, np.float32)
    counter = ms.from_numpy(array)
    _counter_arrays[counter.data_ptr()] = array
    return counter


def _count_in(counter: Any) -> float:
    """Only a counter that the program has replaced, or moved to the device, is read as a tensor."""
    array = _counter_arrays.get(counter.data_ptr()) if isinstance(counter, ms.Tensor) else None
    return float(counter if array is None else array)


class _Handle:
    def __init__(self, hooks: dict, hook: Callable) -> None:
        self.hooks = hooks
        hooks[self] = hook

    def remove(self) -> None:
        self.hooks.pop(self, None)


class Optimizer:
    """Call it with gradients, like any MindSpore optimizer, or call `step()` after `backward`."""

    #: Entries of a parameter's state that are numbers during a step, and tensors between steps.
    _counters: tuple = ()

    def __init__(self, params: Iterable, defaults: dict) -> None:
        if isinstance(params, ms.Tensor):
            raise TypeError("an optimizer takes an iterable of tensors or of groups, not one tensor")
        groups = list(params)
        if not groups:
            raise ValueError("optimizer got an empty parameter list")
        self.defaults = defaults
        self.state: dict = defaultdict(dict)
        self.param_groups: list = []
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    @functools.cached_property
    def parameters(self) -> tuple:
        """The parameters of all groups, for `ms.value_and_grad`."""
        return tuple(parameter for group in self.param_groups for parameter in group["params"])

    def __call__(self, gradients: Sequence[ms.Tensor]) -> None:
        """Take one step. `gradients` are in the order of `self.parameters`."""
        if len(gradients) != len(self.parameters):
            raise ValueError(f"got {len(gradients)} gradients for {len(self.parameters)} parameters")
        for parameter, gradient in zip(self.parameters, gradients):
            set_grad(parameter, gradient if parameter.requires_grad else None)
        self.step()
        for parameter in self.parameters:
            set_grad(parameter, None)

    def step(self, closure: Callable | None = None) -> Any:
        raise NotImplementedError

    @_if_used
    def register_step_pre_hook(self, hook: Callable) -> _Handle:
        """`hook(optimizer, args, kwargs)` runs before each step, and may give other `(args, kwargs)`."""
        return _Handle(self._step_hooks()[0], hook)

    @_if_used
    def register_step_post_hook(self, hook: Callable) -> _Handle:
        return _Handle(self._step_hooks()[1], hook)

    @_if_used
    def _step_hooks(self) -> tuple[dict, dict]:
        if "_hooks" not in vars(self):
            self._hooks: tuple[dict, dict] = {}, {}
            self.step = functools.partial(self._step_with_hooks, self.step)  # type: ignore[method-assign]
        return self._hooks

    @_if_used
    def _step_with_hooks(self, step: Callable, /, *args: Any, **kwargs: Any) -> Any:
        args = (self, *args)
        for hook in list(self._hooks[0].values()):
            args, kwargs = hook(self, args, kwargs) or (args, kwargs)
        result = step(*args[1:], **kwargs)
        for hook in list(self._hooks[1].values()):
            hook(self, args, kwargs)
        return result

    def zero_grad(self, set_to_none: bool = True) -> None:
        clear_gradients((p for group in self.param_groups for p in group["params"]), set_to_none)

    def add_param_group(self, param_group: dict) -> None:
        params = param_group["params"]
        if isinstance(params, set):
            raise TypeError("the order of a set changes between runs; give the optimizer a list")
        params = [params] if isinstance(params, ms.Tensor) else list(params)
        if params and isinstance(params[0], tuple):
            param_group["param_names"] = [name for name, _ in params]
            params = [parameter for _, parameter in params]
        for parameter in params:
            if not isinstance(parameter, ms.Tensor):
                raise TypeError(f"optimizer can only optimize Tensors, not {type(parameter).__name__}")
        if {id(p) for group in self.param_groups for p in group["params"]} & set(map(id, params)):
            raise ValueError("some parameters appear in more than one parameter group")
        param_group["params"] = params
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is REQUIRED_OPTION:
                raise ValueError(f"parameter group didn't specify a value of required optimization parameter {name}")
        self.param_groups.append(param_group)
        if isinstance(vars(self).get("parameters"), tuple):
            del self.parameters

    def state_dict(self) -> dict:
        """The state and the options. Parameters are named by their position. Later steps show in it."""
        position: dict = {}
        groups = [
            {**group, "params": [position.setdefault(id(p), len(position)) for p in group["params"]]}
            for group in self.param_groups
        ]
        state = {}
        narrow = _conv1d_weights() if any(_may_be_conv1d(key) for key in self.state) else set()
        for key, entry in self.state.items():
            if isinstance(key, ms.Tensor):
                if id(key) in narrow:
                    entry = {n: v.squeeze(2) if getattr(v, "shape", None) == key.shape else v for n, v in entry.items()}
                state[position[id(key)]] = entry
            else:
                state[key] = entry
        return {"state": state, "param_groups": groups}

    @_if_used
    def load_state_dict(self, state_dict: dict) -> None:
        groups = copy.deepcopy(state_dict["param_groups"])
        if [len(group["params"]) for group in groups] != [len(group["params"]) for group in self.param_groups]:
            raise ValueError("the loaded state has other parameter groups than this optimizer")
        at: dict = {}
        for saved, own in zip(groups, self.param_groups):
            at.update(zip(saved["params"], own["params"]))
            saved["params"] = own["params"]
        state: dict = defaultdict(dict)
        for key, entry in state_dict["state"].items():
            if key in at:
                state[at[key]] = {name: self._loaded(name, value, at[key]) for name, value in entry.items()}
            else:
                state[key] = entry
        self.__setstate__({"state": state, "param_groups": groups})

    @_if_used
    def _loaded(self, name: str, value: Any, parameter: ms.Tensor) -> Any:
        if name in self._counters:
            return _counter(float(value))
        if isinstance(value, (list, tuple)):
            return type(value)(self._loaded(name, member, parameter) for member in value)
        if not isinstance(value, ms.Tensor):
            return value
        if name != "step" and parameter.is_floating_point():
            value = value.to(parameter.dtype)
        if value.ndim == 3 and parameter.shape == (*value.shape[:2], 1, value.shape[2]):  # the weight of a Conv1d
            value = value.reshape(parameter.shape)
        return ms.Tensor(np.array(value.asnumpy()), value.dtype)

    def __getstate__(self) -> dict:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * bool(number) + [f"Parameter Group {number}"]
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])


def _may_be_conv1d(parameter: Any) -> bool:
    return isinstance(parameter, ms.Parameter) and parameter.ndim == 4 and parameter.shape[2] == 1


def _conv1d_weights() -> set:
    """MindSpore gives these an extra axis, which checkpoints lack. A parameter does not know its layer, so look."""
    layers = (each for each in gc.get_objects() if issubclass(type(each), (nn.Conv1d, nn.Conv1dTranspose)))
    return {id(weight) for layer in layers if _may_be_conv1d(weight := getattr(layer, "weight", None))}


def clear_gradients(parameters: Iterable[ms.Tensor], set_to_none: bool = True) -> None:
    for parameter in parameters:
        if set_to_none:
            set_grad(parameter, None)
        elif (gradient := grad(parameter)) is not None:
            overwrite_grad(parameter, ops.zeros_like(ops.stop_gradient(gradient)))
