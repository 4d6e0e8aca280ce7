"""The base of a converted library's modules."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import nn

from ..defaults import _mark_if_meta
from ..internals import _buffers_in, _cells_in, _parameters_in
from ..modules.hooks import register_loading_hook
from ..modules.members import (
    apply_to_modules,
    buffers,
    children,
    modules,
    named_buffers,
    named_children,
    named_modules,
    named_parameters,
    parameters,
    set_train_below,
)
from ..modules.registry import (
    add_module,
    cast_floats,
    cast_tensors,
    child_table,
    get_buffer,
    get_parameter,
    get_submodule,
    module_to,
    parameter_table,
    register_buffer,
    register_parameter,
    replace_buffer,
    set_submodule,
    to_empty,
)
from ..modules.state import load_own_state, load_state_dict, state_dict
from ..training.gradients import set_trainable, zero_grad

#: PyTorch's name and MindSpore's for one method.
_TWINS = (("forward", "construct"), ("train", "set_train"), ("extra_repr", "extend_repr"))


def _cast_to(dtype: Any) -> Any:
    return lambda self: cast_floats(self, dtype)


class LibraryCell(nn.Cell):
    """A Cell that also answers to the names of PyTorch's methods, and starts in training mode.

    A library overrides those methods, calls them from mixins and looks them up by name, where no conversion can follow.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for twins in _TWINS:
            definer = next(base for base in cls.__mro__ if any(name in vars(base) for name in twins))
            defined = [vars(definer)[name] for name in twins if name in vars(definer)]
            for name in twins:
                if name not in vars(definer):
                    setattr(cls, name, defined[0])

    def __init__(self) -> None:
        self.__dict__["bprop"] = None  # Cell asks for it, and a wrapper's `__getattr__` is not ready for questions
        nn.Cell.__init__(self)
        del self.__dict__["bprop"]
        self.__dict__.update(has_bprop=False, training=True, _func_graph_flags={})

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _TWINS[0]:
            self.__dict__.update(dict.fromkeys(_TWINS[0], value))
        elif "has_bprop" not in self.__dict__:
            object.__setattr__(self, name, value)
        elif isinstance(value, ms.Parameter) or (value is None and name in _parameters_in(self)):
            register_parameter(self, name, value)
        elif isinstance(value, nn.Cell) or (value is None and name in _cells_in(self)):
            add_module(self, name, value)
        elif isinstance(value, ms.Tensor) and "is_persistent" in vars(value):
            self.register_buffer(name, value, vars(value)["is_persistent"])
        elif name in _buffers_in(self) or (name in _parameters_in(self) and isinstance(value, ms.Tensor)):
            replace_buffer(self, name, value)
        elif name in _parameters_in(self) or name in _cells_in(self):
            nn.Cell.__setattr__(self, name, value)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        for twin in _TWINS[0] if name in _TWINS[0] else (name,):
            nn.Cell.__delattr__(self, twin)

    def register_buffer(self, name: str, tensor: ms.Tensor | None, persistent: bool = True) -> None:
        register_buffer(self, name, _mark_if_meta(tensor), persistent)

    def eval(self) -> LibraryCell:
        return self.train(False)

    def cpu(self, device: Any = None) -> LibraryCell:
        return self

    def _get_name(self) -> str:
        return self.__class__.__name__

    forward = construct = nn.Cell.construct
    train = set_train = set_train_below
    extra_repr = extend_repr = nn.Cell.extend_repr
    apply = apply_to_modules
    buffers, named_buffers = buffers, named_buffers
    children, named_children = children, named_children
    modules, named_modules = modules, named_modules
    parameters, named_parameters = parameters, named_parameters
    add_module = register_module = add_module
    register_parameter = register_parameter
    get_submodule, set_submodule = get_submodule, set_submodule
    get_parameter, get_buffer = get_parameter, get_buffer
    _modules, _parameters = property(child_table), property(parameter_table)
    state_dict, load_state_dict, _load_from_state_dict = state_dict, load_state_dict, load_own_state
    _register_load_state_dict_pre_hook = register_loading_hook
    to, to_empty, type, cuda = module_to, to_empty, cast_tensors, cpu
    float, double, half, bfloat16 = map(_cast_to, (ms.float32, ms.float64, ms.float16, ms.bfloat16))
    requires_grad_, zero_grad = set_trainable, zero_grad
