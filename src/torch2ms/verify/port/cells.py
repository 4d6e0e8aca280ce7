"""The cells of the running port, seen as PyTorch would see them."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any

import mindspore as ms
from mindspore import nn
from mindspore.experimental import optim

from ...support.layer_names import CLASS_NAMES, INNER_CELLS, PARAMETER_NAMES, RESERVED_NAMES
from ..tracing import Place, Program, settings_of
from .private import buffers_of, cells_of, is_built, parameters_of

OPTIMIZERS = (nn.Optimizer, optim.Optimizer)
_MACHINERY = ("mindspore.nn.wrap", "mindspore.train", "mindspore.amp", "mindspore.boost", "mindspore.nn.learning_rate")
_CELL_ATTRIBUTES = frozenset(vars(nn.Cell())) - {"training"}


def native_name(cell: Any) -> str:
    return next(kind.__name__ for kind in type(cell).__mro__ if kind.__module__.startswith("mindspore."))


def is_library(kind: type) -> bool:
    return kind.__module__.startswith("mindspore.") or "ms_support" in kind.__module__.split(".")


def kind_of(cell: Any) -> str:
    """The name that the cell's class has in PyTorch."""
    name = type(cell).__name__
    return CLASS_NAMES.get(name, name.removesuffix("Ext")) if is_library(type(cell)) else name


def is_machinery(cell: Any) -> bool:
    """Optimizers, and the cells that wrap a network to train it, are no part of the model."""
    if isinstance(cell, OPTIMIZERS) or any(kind.__module__.startswith(_MACHINERY) for kind in type(cell).__mro__):
        return True
    return any(isinstance(child, OPTIMIZERS) for child in cells_of(cell).values())


def inner_names(cell: Any) -> tuple[str, ...]:
    """The children that the layer has for its own work, and PyTorch's layer lacks."""
    return (*INNER_CELLS.get(native_name(cell), ()), *getattr(type(cell), "inner_cells", ()))


def _torch_name(name: str) -> str:
    return name[:-1] if name[:-1] in RESERVED_NAMES and name.endswith("_") else name


def children(cell: Any) -> dict[str, Any]:
    hidden = inner_names(cell)
    return {
        _torch_name(name): child for name, child in cells_of(cell).items() if child is not None and name not in hidden
    }


def descendants(cell: Any, path: str = "", seen: set[int] | None = None) -> Iterator[tuple[str, Any]]:
    seen = set() if seen is None else seen
    if id(cell) not in seen and not isinstance(cell, OPTIMIZERS):
        seen.add(id(cell))
        yield path, cell
        for name, child in children(cell).items():
            yield from descendants(child, f"{path}.{name}" if path else name, seen)


def own_tensors(cell: Any) -> dict[str, Any]:
    """The cell's parameters and buffers, under PyTorch's names."""
    if is_machinery(cell):
        return {}
    stored = {**parameters_of(cell), **buffers_of(cell)}
    for name in inner_names(cell):
        if cells_of(cell).get(name) is not None:
            stored.update(cells_of(cell)[name].parameters_and_names(name))
    names = PARAMETER_NAMES.get(native_name(cell), {})
    found = {names.get(name, _torch_name(name)): tensor for name, tensor in stored.items()}
    return {name: t for name, t in found.items() if isinstance(t, ms.Tensor) and name != "num_batches_tracked"}


def is_trainable(tensor: Any) -> bool:
    return isinstance(tensor, ms.Parameter) and bool(tensor.requires_grad)


def settings(cell: Any) -> dict[str, Any]:
    found = settings_of({name: value for name, value in vars(cell).items() if name not in _CELL_ATTRIBUTES})
    if isinstance(cell, nn.Dropout) and cell.p is None:
        found["p"] = 1 - cell.keep_prob
    return found


class Cells:
    """Every living cell, in the order of its making."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._born: dict[int, tuple[weakref.ref, Place | None]] = {}
        self._names: dict[int, str] = {}
        self.variables: dict[int, str] = {}
        self.has_news = False

    def born(self, cell: Any) -> None:
        self._born.pop(id(cell), None)
        self._born[id(cell)] = weakref.ref(cell), self._program.maker(cell)
        self.has_news = True

    def made(self, cell: Any) -> Place | None:
        return self._born.get(id(cell), (None, None))[1]

    def name(self, cell: Any) -> str:
        """The cell's path, starting with the variable that holds its model."""
        return self._names.get(id(cell), type(cell).__name__)

    def all(self) -> list[Any]:
        return [cell for entry in self._born.values() if is_built(cell := entry[0]())]

    def survey(self) -> list[Any]:
        """The cells that may stand for a module, parents first."""
        self.has_news = False
        self._born = {key: entry for key, entry in self._born.items() if entry[0]() is not None}
        alive = [cell for cell in self.all() if isinstance(cell, OPTIMIZERS) or not is_machinery(cell)]
        inside = {id(child) for cell in alive for child in cells_of(cell).values()}
        variables, found, seen = self._program.variables(), [], set[int]()
        for root in alive:
            if id(root) not in inside:
                for path, cell in descendants(root, variables.get(id(root), type(root).__name__), seen):
                    self._names[id(cell)] = path
                    found.append(cell)
        self.variables = variables
        return found
