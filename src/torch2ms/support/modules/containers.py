"""Containers, for the uses that `nn.SequentialCell`, `nn.CellList` and `nn.CellDict` refuse or get wrong."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import mindspore as ms
from mindspore import nn

from ..internals import _cells_in
from .members import cell_name, own_children, torch_name
from .registry import add_module, new_parameter, refresh_sequence, register_parameter


def _renumber(container: nn.Cell, modules: list[nn.Cell | None]) -> None:
    _cells_in(container).clear()
    for index, module in enumerate(modules):
        add_module(container, str(index), module)
    if isinstance(container, nn.SequentialCell):
        refresh_sequence(container)


def append_module(container: nn.Cell, module: nn.Cell | None) -> nn.Cell:
    if module is None and type(container) is nn.CellList:
        container.__class__ = ModuleList  # a CellList that holds None can no longer grow or be sliced
    add_module(container, str(len(_cells_in(container))), module)
    return container


def extend_modules(container: nn.Cell, modules: Iterable[nn.Cell | None]) -> nn.Cell:
    for module in list(modules):
        append_module(container, module)
    return container


def insert_module(container: nn.Cell, index: int, module: nn.Cell) -> nn.Cell:
    modules = list(_cells_in(container).values())
    modules.insert(index, module)
    _renumber(container, modules)
    return container


def pop_module(container: nn.Cell, key: int | slice) -> Any:
    popped = container[key]
    modules = list(_cells_in(container).values())
    del modules[key]
    _renumber(container, modules)
    return popped


class _ListOfModules:
    """What Sequential and ModuleList have in common."""

    _cells: dict[str, Any]
    torch_attributes = True
    add_module = add_module
    append = append_module
    extend = __iadd__ = extend_modules
    insert = insert_module
    pop = pop_module

    def __iter__(self) -> Iterator[nn.Cell]:
        return iter(_cells_in(self).values())

    def __setitem__(self, index: int, module: nn.Cell | None) -> None:
        add_module(self, list(_cells_in(self))[operator.index(index)], module)

    def __delitem__(self, index: int | slice) -> None:
        modules = list(self)
        del modules[index]
        _renumber(self, modules)


class Sequential(_ListOfModules, nn.SequentialCell):
    """A SequentialCell that runs whatever children it has, however they were added."""

    def __init__(self, *args: Any) -> None:
        nn.SequentialCell.__init__(self)
        named = len(args) == 1 and isinstance(args[0], Mapping)
        for name, module in args[0].items() if named else enumerate(args):
            add_module(self, str(name), module)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, nn.Cell):
            add_module(self, name, value)
        else:
            super().__setattr__(name, value)

    def __getitem__(self, index: int | slice) -> nn.Cell:
        if isinstance(index, slice):
            return type(self)(OrderedDict(list(_cells_in(self).items())[index]))
        return list(_cells_in(self).values())[int(index)]

    def __add__(self, other: Iterable[nn.Cell]) -> Sequential:
        return Sequential(*self, *other)

    def __mul__(self, times: int) -> Sequential:
        return Sequential(*list(self) * times)

    __rmul__ = __mul__

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        refresh_sequence(self)

    def construct(self, input: Any) -> Any:
        for module in self.cell_list:
            input = module(input)
        return input


class ModuleList(_ListOfModules, nn.CellList):
    """A CellList that takes any iterable, and None as an entry."""

    def __init__(self, modules: Iterable[nn.Cell | None] | None = None) -> None:
        nn.CellList.__init__(self)
        extend_modules(self, () if modules is None else modules)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(list(_cells_in(self).values())[index])
        return list(_cells_in(self).values())[int(index)]

    def __add__(self, other: Iterable[nn.Cell]) -> ModuleList:
        return ModuleList([*self, *other])


def _pairs(entries: Any) -> Iterable[tuple[str, Any]]:
    return list(entries.items()) if hasattr(entries, "items") else entries


class ModuleDict(nn.Cell):
    """Modules by name. Unlike a CellDict, it may hold containers and None."""

    torch_attributes = True

    def __init__(self, modules: Any = None) -> None:
        super().__init__()
        if modules is not None:
            self.update(modules)

    def __getitem__(self, key: str) -> nn.Cell:
        return _cells_in(self)[cell_name(key)]

    def __setitem__(self, key: str, module: nn.Cell | None) -> None:
        add_module(self, key, module)

    def __delitem__(self, key: str) -> None:
        del _cells_in(self)[cell_name(key)]

    def __len__(self) -> int:
        return len(_cells_in(self))

    def __bool__(self) -> bool:
        return len(self) > 0

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, key: str) -> bool:
        return cell_name(key) in _cells_in(self)

    def keys(self) -> Any:
        return own_children(self).keys()

    def values(self) -> Any:
        return _cells_in(self).values()

    def items(self) -> Any:
        return own_children(self).items()

    def update(self, modules: Any) -> None:
        for key, module in _pairs(modules):
            self[key] = module

    def pop(self, key: str) -> nn.Cell:
        return _cells_in(self).pop(cell_name(key))

    def clear(self) -> None:
        _cells_in(self).clear()


def _store(cell: nn.Cell, key: str, value: Any) -> None:
    """Tensors become parameters, and anything else is kept as it is."""
    if isinstance(value, ms.Tensor):
        register_parameter(cell, key, value if isinstance(value, ms.Parameter) else new_parameter(value))
    else:
        setattr(cell, cell_name(key), value)


class ParameterList(nn.Cell):
    """Parameters whose keys are their positions, which a ParameterTuple's are not."""

    torch_attributes = True

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        if values is not None:
            self.extend(values)

    def __len__(self) -> int:
        return self._size

    def __bool__(self) -> bool:
        return self._size > 0

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return ParameterList(list(self)[index])
        return getattr(self, str(range(self._size)[int(index)]))

    def __setitem__(self, index: int, value: Any) -> None:
        _store(self, str(range(self._size)[int(index)]), value)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(self._size))

    def append(self, value: Any) -> ParameterList:
        self._size += 1
        self[-1] = value
        return self

    def extend(self, values: Iterable[Any]) -> ParameterList:
        for value in list(values):
            self.append(value)
        return self

    __iadd__ = extend


class ParameterDict(nn.Cell):
    """Parameters by name. A plain dict is entered in the order of its sorted keys, as in PyTorch."""

    torch_attributes = True

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        if parameters is not None:
            self.update(parameters)

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        return getattr(self, cell_name(key))

    def __setitem__(self, key: str, value: Any) -> None:
        self._keys[torch_name(key)] = None
        _store(self, key, value)

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, cell_name(key))

    def __len__(self) -> int:
        return len(self._keys)

    def __bool__(self) -> bool:
        return len(self) > 0

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def keys(self) -> Any:
        return self._keys.keys()

    def values(self) -> Iterator[Any]:
        return (self[key] for key in self)

    def items(self) -> Iterator[tuple[str, Any]]:
        return ((key, self[key]) for key in self)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self._keys else default

    def pop(self, key: str) -> Any:
        value = self[key]
        del self[key]
        return value

    def update(self, parameters: Any) -> None:
        unordered = isinstance(parameters, Mapping) and not isinstance(parameters, OrderedDict)
        for key, value in sorted(parameters.items()) if unordered else _pairs(parameters):
            self[key] = value
