"""`ms.jit`, made safe for code that was written to run eagerly."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import types
import warnings
import weakref
import zlib
from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import nn

from .internals import _buffers_in, _cells_in, _count_of_writes, _has_forward_hook, _keeping_the_tape, _parameters_in
from .kernel_seeds import SeededDrawError, refusing_seeded_draws
from .memory import _memory_of
from .speed.graphs import _faster_operators

_MOST_GRAPHS, _MOST_CLOSURES = 8, 4
#: Compiling takes a second or more for each shape of the arguments. The first few shapes are compiled at once, later
#: ones if they come back, and beyond the limit none.
_FIRST_SHAPES, _MOST_SHAPES = 4, 64
#: Stands for None among a graph's results, where it would break the backward pass.
_NONE = "<None>"
_KEEP_CHANGING = "the values that it reads keep changing"
_PLAIN = (bool, int, float, str, type(None))


def _state(value: Any, depth: int = 0) -> Any:
    """What a graph would freeze of a value."""
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, ms.Parameter):
        if value.has_init:
            value.init_data()
        # `set_data` and `load_state_dict` give a parameter new memory, and a graph goes on reading the old.
        return id(value), value.data_ptr(), value.requires_grad
    if isinstance(value, ms.Tensor):
        is_on_cpu = value.device == "CPU" and value.size  # there a write may go straight to memory
        mark = zlib.crc32(_memory_of(value).tobytes()) if is_on_cpu else _count_of_writes(value)
        return id(value), value.data_ptr(), mark
    if isinstance(value, nn.Cell):
        members = [*_cells_in(value).values(), *_parameters_in(value).values(), *_buffers_in(value).values()]
        if not type(value).__module__.startswith("mindspore."):
            members += [member for name, member in vars(value).items() if name not in _cell_attributes()]
        return value.training, tuple(_state(member, depth) for member in members)
    if depth < 2 and isinstance(value, (tuple, list, dict)):
        return tuple(_state(member, depth + 1) for member in (value.values() if isinstance(value, dict) else value))
    if depth < 2 and hasattr(value, "__dict__") and not callable(value) and not inspect.ismodule(value):
        return _state(vars(value), depth)
    return None


@functools.cache
def _cell_attributes() -> frozenset[str]:
    return frozenset(vars(nn.Cell()))


def _keeps_a_seed(cell: nn.Cell) -> bool:
    """The layer draws with a seed that it took when it was built."""
    return type(cell) is nn.Dropout and cell.training and cell.p != 0


def _layout_of(value: Any, leaves: list) -> tuple:
    """Move what a value holds to `leaves`. The rows list each container after its members: graphs limit nesting."""
    if type(value) not in (tuple, list, dict):
        leaves.append(value)
        return (("leaf", (), len(leaves) - 1),)
    keys, members = (tuple(value), value.values()) if type(value) is dict else ((), value)
    rows = [row for member in members for row in _layout_of(member, leaves)]
    return (*rows, (type(value).__name__, keys, len(value)))


def _rebuilt(layout: tuple, leaves: tuple) -> tuple:
    values: tuple = ()
    for kind, keys, number in layout:
        if kind == "leaf":
            values += (leaves[number],)
        else:
            others, members = values[: len(values) - number], values[len(values) - number :]
            if kind == "dict":
                values = others + ({keys[index]: members[index] for index in range(number)},)
            else:
                values = others + (list(members) if kind == "list" else members,)
    return values


def _graph_of(function: Callable[..., Any], layout: tuple) -> Callable[..., Any]:
    """It takes the leaves of the arguments. Given a container, `ms.jit` compiles for each tensor in it, and loses the
    gradients of the weights after the first call.
    """

    @ms.jit
    def graph(*leaves: Any) -> Any:
        args, kwargs = _rebuilt(layout, leaves)
        result = function(*args, **kwargs)
        if not isinstance(result, tuple):
            return result
        marked: tuple = ()
        holds_none = False
        for member in result:
            holds_none = holds_none or member is None
            marked += (_NONE if member is None else member,)
        return marked if holds_none else result

    compiled: set = set()
    met: set = set()

    def run(leaves: list, eagerly: Callable[[], Any]) -> Any:
        shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves if isinstance(leaf, ms.Tensor))
        is_new = shapes not in compiled
        if is_new and len(compiled) >= (_MOST_SHAPES if shapes in met else _FIRST_SHAPES):
            if len(met) < 16 * _MOST_SHAPES:
                met.add(shapes)
            return eagerly()
        compiled.add(shapes)
        with _faster_operators() if is_new else contextlib.nullcontext():
            result = graph(*leaves)
        if type(result) is tuple:
            return tuple(None if isinstance(member, str) and member == _NONE else member for member in result)
        return result

    return run


class _Graphs:
    """Those of one function for one model, by the values that they have frozen."""

    def __init__(self, kept: Any = None, is_eager: bool = False) -> None:
        self.by_state: dict = {}
        self.is_eager, self.calls, self.kept = is_eager, 0, kept


_of_functions: dict[types.CodeType, dict[tuple, _Graphs]] = {}


def _graphs_of(function: Any, captured: list) -> _Graphs:
    """A training step defines its forward function anew at each call. Those that capture the same objects are one."""
    objects = [value for value in captured if not isinstance(value, _PLAIN)]
    objects += [function.__defaults__, function.__kwdefaults__, function.__globals__]
    recent, key = _of_functions.setdefault(function.__code__, {}), tuple(map(id, objects))
    if key not in recent:
        if len(recent) == _MOST_CLOSURES:
            if all(graphs.calls == 1 for graphs in recent.values()):  # each call has objects of its own
                _warn(function, _KEEP_CHANGING)
                return _Graphs(is_eager=True)
            del recent[next(iter(recent))]
        recent[key] = _Graphs(objects)
    return recent[key]


def _warn(function: Any, reason: str) -> None:
    warnings.warn(f"TM352 {function.__qualname__} runs eagerly, because {reason}", RuntimeWarning, stacklevel=3)


def _frozen(function: Any, captured: list) -> Callable[..., Any]:
    """A copy that goes on seeing these values, whatever its variables are given later."""
    closure = tuple(map(types.CellType, captured))
    copy = types.FunctionType(function.__code__, function.__globals__, None, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function or a Cell's method with `ms.jit`.

    A graph freezes training modes and Python values, so a new one is compiled when they change. The function runs
    eagerly, with a warning, if graph mode refuses it or the values never settle, and while a layer has hooks. So
    does one that draws random numbers under a seed: a graph would give the same ones to each call of a layer.
    """
    is_method = function.__code__.co_varnames[:1] == ("self",)
    of_models: weakref.WeakKeyDictionary = weakref.WeakKeyDictionary()

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        own = of_models.setdefault(args[0], _Graphs()) if is_method else _graphs_of(function, captured)
        own.calls += 1
        if own.is_eager or os.environ.get("MS_JIT") == "0":
            return function(*args, **kwargs)
        graphs, seen = own.by_state, [*args[:is_method], *captured]
        seen += [function.__globals__.get(name) for name in function.__code__.co_names]
        cells = [cell for model in seen if isinstance(model, nn.Cell) for _, cell in model.cells_and_names()]
        if any(_has_forward_hook(cell, or_pre_hook=True) for cell in cells):
            return function(*args, **kwargs)
        leaves: list = []
        layout = _layout_of(args[is_method:], leaves) + _layout_of(kwargs, leaves)
        eagerly = functools.partial(function, *args, **kwargs)
        if any(isinstance(leaf, (tuple, list, dict)) for leaf in leaves):  # of a class that a graph cannot build
            return eagerly()
        numbers = [leaf for leaf in leaves if isinstance(leaf, _PLAIN)]
        key = (ms.get_seed() is None, layout, *map(_state, seen + numbers))
        if key in graphs:
            return eagerly() if graphs[key] is None else graphs[key](leaves, eagerly)
        reason = _KEEP_CHANGING
        if len(graphs) < _MOST_GRAPHS:
            graph = _graph_of(function.__get__(args[0]) if is_method else _frozen(function, captured), layout)
            try:
                if ms.get_seed() is not None and any(map(_keeps_a_seed, cells)):
                    raise SeededDrawError
                # When compiling fails, MindSpore forgets the gradients that it is recording. The eager run needs them.
                with _keeping_the_tape(), refusing_seeded_draws():
                    result = graph(leaves, eagerly)
                graphs[key] = graph
                return result
            except SeededDrawError:
                graphs[key], reason = None, "it draws random numbers and there is a seed"
            except Exception as error:  # noqa: BLE001
                reason = "graph mode refuses it: " + str(error).strip().partition("\n")[0][:200]
        result = function(*args, **kwargs)
        own.is_eager = key not in graphs
        _warn(function, reason)
        return result

    return call
