"""Adding and replacing the children, parameters and buffers of a Cell."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, MutableMapping
from functools import reduce
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..defaults import _mark_if_meta, _unmark
from ..internals import _buffers_in, _cells_in, _note_numbered_cells, _parameters_in, _replace_tensors, _unsaved_buffers
from ..memory import _store, owns_memory
from .members import (
    buffers,
    cell_name,
    modules,
    own_buffers,
    own_children,
    own_parameters,
    parameters,
    renamed_parameters,
)


def locate_member(cell: nn.Cell, name: str) -> tuple[nn.Cell, str]:
    """The Cell that holds what PyTorch calls `name`, and its attribute there."""
    for path, theirs in renamed_parameters(cell).items():
        if theirs == name:
            *inner, last = path.split(".")
            return reduce(getattr, inner, cell), last
    return cell, cell_name(name)


def _vacate(cell: nn.Cell, name: str, keep: dict) -> None:
    """Forget a member of another kind that has the name."""
    for table in (vars(cell), _parameters_in(cell), _buffers_in(cell), _cells_in(cell)):
        if table is not keep:
            table.pop(name, None)


def add_module(cell: nn.Cell, name: str, module: nn.Cell | None) -> None:
    """Add or replace a child. A SequentialCell then runs it, which it does not after `setattr`."""
    name = cell_name(name)
    if not name or "." in name:
        raise KeyError(f"a module's name can't be empty or contain a dot, got {name!r}")
    if module is not None and not isinstance(module, nn.Cell):
        raise TypeError(f"{type(module).__name__} is not a Cell")
    if module is not None and re.fullmatch(r"[\w-]+", name, re.ASCII):  # MindSpore refuses other prefixes
        module.update_parameters_name(name + ".")
    _vacate(cell, name, _cells_in(cell))
    _cells_in(cell)[name] = module
    if isinstance(cell, nn.SequentialCell):
        refresh_sequence(cell)


def refresh_sequence(cell: nn.SequentialCell) -> None:
    """Make a SequentialCell run the children that it has now."""
    cell.cell_list = list(_cells_in(cell).values())
    _note_numbered_cells(cell)


def register_parameter(cell: nn.Cell, name: str, param: ms.Parameter | None) -> None:
    owner, name = locate_member(cell, name)
    _vacate(owner, name, _parameters_in(owner))
    if isinstance(param, ms.Parameter):
        _parameters_in(owner).setdefault(name, None)
        owner.insert_param_to_cell(name, param)
    elif param is None:  # `load_param_into_net` and compiling fail on a None among the parameters
        _parameters_in(owner).pop(name, None)
        vars(owner)[name] = None
    else:
        raise TypeError(f"cannot assign a {type(param).__name__} to the parameter {name!r}")
    if name == "bias" and "has_bias" in vars(owner):
        owner.has_bias = param is not None
        if "bias_add" not in vars(owner):
            owner.bias_add = ops.BiasAdd()


def register_buffer(cell: nn.Cell, name: str, tensor: ms.Tensor | None, persistent: bool = True) -> None:
    owner, name = locate_member(cell, name)
    if name in _parameters_in(owner) and tensor is not None:  # a moving statistic, which MindSpore keeps as a Parameter
        statistic = _parameters_in(owner)[name]
        if statistic.shape == tensor.shape:
            _store(statistic, tensor)
        else:
            statistic.set_data(ops.stop_gradient(tensor).copy())
        _take_marks(statistic, tensor)
        return
    _vacate(owner, name, _buffers_in(owner))
    _buffers_in(owner)[name] = tensor
    if persistent:
        _unsaved_buffers(owner).discard(name)
    else:
        _unsaved_buffers(owner).add(name)


def _take_marks(statistic: ms.Parameter, tensor: ms.Tensor) -> None:
    """Code may note things on a tensor, such as that it was loaded. They go to what is kept in its place."""
    own = set(vars(ms.Parameter(0.0))) - {"on_meta"}
    marks = {name: value for name, value in vars(tensor).items() if name not in own}
    for name in set(vars(statistic)) - own:
        del vars(statistic)[name]
    vars(statistic).update(marks)


class _MemberTable(MutableMapping):
    """A live dictionary of one kind of a Cell's members."""

    def __init__(self, cell: nn.Cell, read: Callable, write: Callable) -> None:
        self._cell, self._read, self._write = cell, read, write

    def __getitem__(self, name: str) -> Any:
        return self._read(self._cell)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._write(self._cell, name, value)

    def __delitem__(self, name: str) -> None:
        delattr(*locate_member(self._cell, name))
        if isinstance(self._cell, nn.SequentialCell):
            refresh_sequence(self._cell)

    def __iter__(self) -> Iterator[str]:
        return iter(self._read(self._cell))

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._read(self._cell))

    def __len__(self) -> int:
        return len(self._read(self._cell))

    def keys(self) -> Any:
        return self.copy().keys()

    def values(self) -> Any:
        return self.copy().values()

    def items(self) -> Any:
        return self.copy().items()

    def copy(self) -> dict[str, Any]:
        return self._read(self._cell)


def _put_parameter(cell: nn.Cell, name: str, tensor: ms.Tensor | None) -> None:
    """Meta-learning code puts computed tensors in the place of parameters."""
    if tensor is None or isinstance(tensor, ms.Parameter):
        register_parameter(cell, name, tensor)
    else:
        owner, name = locate_member(cell, name)
        tensor.inited_param = None  # what a Cell asks of each entry when it lists its parameters
        tensor.name = f"{name}{id(tensor)}"
        _parameters_in(owner)[name] = tensor


def child_table(cell: nn.Cell) -> MutableMapping:
    return _MemberTable(cell, own_children, add_module)


def parameter_table(cell: nn.Cell) -> MutableMapping:
    return _MemberTable(cell, own_parameters, _put_parameter)


def buffer_table(cell: nn.Cell) -> MutableMapping:
    return _MemberTable(cell, own_buffers, replace_buffer)


def replace_buffer(cell: nn.Cell, name: str, tensor: ms.Tensor | None) -> None:
    register_buffer(cell, name, tensor, cell_name(name) not in _unsaved_buffers(cell))


def _member(cell: nn.Cell, target: str, members: Callable) -> Any:
    path, _, name = target.rpartition(".")
    found = members(get_submodule(cell, path)).get(name)
    if found is None:
        raise AttributeError(f"{type(cell).__name__} has no attribute `{target}`")
    return found


def get_submodule(cell: nn.Cell, target: str) -> nn.Cell:
    return _member(cell, target, own_children) if target else cell


def set_submodule(cell: nn.Cell, target: str, module: nn.Cell, strict: bool = False) -> None:
    if strict:
        get_submodule(cell, target)
    path, _, name = target.rpartition(".")
    add_module(get_submodule(cell, path), name, module)


def get_parameter(cell: nn.Cell, target: str) -> ms.Parameter:
    return _member(cell, target, own_parameters)


def get_buffer(cell: nn.Cell, target: str) -> ms.Tensor:
    return _member(cell, target, own_buffers)


def new_parameter(data: ms.Tensor | None = None, requires_grad: bool = True) -> ms.Parameter:
    """A leaf with memory of its own.

    `ms.Parameter` would pass its gradient on to whatever `data` was computed from, and optimizers can't update a view.
    """
    values = ops.zeros(0) if data is None else ops.stop_gradient(data).copy()
    return _mark_if_meta(ms.Parameter(values, requires_grad=bool(requires_grad)), data)


def new_buffer(data: ms.Tensor | None = None, *, persistent: bool = True) -> ms.Tensor:
    """A tensor that becomes a buffer when it is assigned to a library's module."""
    buffer = ops.zeros(0) if data is None else ops.stop_gradient(data)
    vars(buffer)["is_persistent"] = persistent
    return buffer


def to_empty(cell: nn.Cell, *, device: Any, recurse: bool = True) -> nn.Cell:
    """Take a network off the meta device. Its tensors have had their memory all along."""
    for tensor in (*parameters(cell, recurse), *buffers(cell, recurse)) if device != "meta" else ():
        _unmark(tensor)
    return cell


def shared_parameter(data: ms.Tensor, requires_grad: bool = True) -> ms.Parameter:
    """A second leaf on the memory of a tensor, unless that is a view."""
    parameter = new_parameter(data, requires_grad)
    return parameter.set_data(ops.stop_gradient(data)) if owns_memory(data) else parameter


def cast_floats(cell: nn.Cell, dtype: Any) -> nn.Cell:
    """`Module.float` and its kin, which leave a complex parameter alone."""
    return _replace_tensors(cell, lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor)


def _cast_numbers(cell: nn.Cell, dtype: Any) -> nn.Cell:
    """As `Cell.to`, which is new in 2.10."""
    return _replace_tensors(cell, lambda t: t.to(dtype) if t.is_floating_point() or t.is_complex() else t)


def cast_tensors(cell: nn.Cell, dtype: Any) -> nn.Cell:
    """`Module.type`, which casts integers too."""
    for module in modules(cell):
        for name, buffer in own_buffers(module).items():
            if buffer is not None and not buffer.is_floating_point():
                (vars(module) if name in vars(module) else _buffers_in(module))[cell_name(name)] = buffer.to(dtype)
    return _cast_numbers(cell, dtype)


def module_to(cell: nn.Cell, *args: Any, **kwargs: Any) -> nn.Cell:
    """`Module.to`: a dtype or a tensor sets the precision, and a device changes nothing."""
    for target in (*args, *kwargs.values()):
        dtype = target.dtype if isinstance(target, ms.Tensor) else target
        if isinstance(dtype, ms.Type):
            _cast_numbers(cell, dtype)
    return cell
