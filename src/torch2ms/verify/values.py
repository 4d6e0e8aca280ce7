"""Look at the values of a running program."""

from __future__ import annotations

import ast
import contextlib
import inspect
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from . import sketch
from .sketch import Sketch

_MOST_MEMBERS, _MOST_JOINED, _DEEPEST = 4096, 2**18, 4
_CODE = (type, ModuleType, FunctionType)


@dataclass(frozen=True)
class Tensors:
    """What shared code needs to know of a framework."""

    kind: type
    parameter: type
    #: Gives None for a tensor that cannot be read.
    read: Callable[[Any], np.ndarray | None]

    def sketch(self, value: Any, with_weights: bool = False) -> Sketch:
        """A container is sketched as all its members joined. Weights are compared elsewhere, unless asked for."""
        if isinstance(value, str):
            return sketch.of_text(value)
        if type(value) in (bool, int, float):
            return value if not isinstance(value, int) or abs(value) < 2**63 else None
        members: list[Any] = []
        if not self._gather(value, members, with_weights, 0):
            return None
        if members and all(isinstance(member, str) for member in members):
            return sketch.of_text(" ".join(members))
        arrays = [member for member in members if isinstance(member, np.ndarray)]
        numbers = [member for member in members if not isinstance(member, (str, np.ndarray))]
        arrays += [np.array(numbers)] if numbers or not arrays else []
        if len(arrays) > 1:
            arrays = [np.concatenate([array.flat[: _MOST_JOINED // len(arrays)] for array in arrays])]
        return sketch.of_array(arrays[0])

    def _gather(self, value: Any, members: list[Any], with_weights: bool, depth: int) -> bool:
        """Whether the value consists of numbers, texts and tensors only."""
        if isinstance(value, self.kind):
            array = self.read(value) if with_weights or not isinstance(value, self.parameter) else None
            members.append(array)
            return array is not None
        if isinstance(value, (int, float, str, np.number, np.bool_, np.ndarray)):
            members.append(value)
            return not isinstance(value, np.ndarray) or value.dtype.kind in "biufc"
        if not isinstance(value, (dict, list, tuple, range)) or depth > _DEEPEST:
            return value is None and depth > 0
        inner = value.values() if isinstance(value, dict) else value
        is_small = (
            len(members) + len(value[: _MOST_MEMBERS + 1] if isinstance(value, range) else value) <= _MOST_MEMBERS
        )
        return is_small and all(self._gather(member, members, with_weights, depth + 1) for member in inner)

    def copies(
        self, first: list[tuple[np.ndarray, np.ndarray]], scopes: Iterable[Any], skipped: type
    ) -> list[tuple[Any, np.ndarray]]:
        """`first` pairs random first weights with what replaces them. Gives the copies that the program has taken of
        them, such as the start of a moving average, each with its replacement."""
        by_sketch = {sketch.identity(sketch.of_array(old)): new for old, new in first if _is_random(old, new)}
        sizes = {new.size for new in by_sketch.values()}
        held = [value for value in self._within(scopes, skipped) if math.prod(value.shape) in sizes]
        found = [(value, by_sketch.get(sketch.identity(self.sketch(value, True)))) for value in held]
        return [(value, new.reshape(value.shape)) for value, new in found if new is not None]

    def _within(self, scopes: Iterable[Any], skipped: type) -> list[Any]:
        """The tensors and arrays that these hold, through containers and attributes, but not inside `skipped`."""
        found, seen, level = [], set[int](), list(scopes)
        for _ in range(_DEEPEST + 1):
            level = [value for value in level if id(value) not in seen and not isinstance(value, (skipped, *_CODE))]
            seen.update(map(id, level))
            found += [value for value in level if isinstance(value, (self.kind, np.ndarray))]
            level = list({id(member): member for value in level for member in _members(value)}.values())
        return found


def _is_random(old: np.ndarray, new: np.ndarray) -> bool:
    """Not a constant, which other tensors may hold by chance."""
    return old.dtype.kind == "f" and old.size == new.size > 0 and old.flat[0] != np.round(old.flat[0], 3)


def _members(value: Any) -> Iterable[Any]:
    inner = (
        value
        if isinstance(value, (dict, list, tuple))
        else inspect.getattr_static(value, "__dict__", None) and vars(value)
    )
    return () if not inner or len(inner) > _MOST_MEMBERS else inner.values() if isinstance(inner, dict) else inner


def look_up(node: ast.AST, frame: FrameType) -> Any:
    """The value of a name or of an attribute or item of one. For a property or a slice, the object that has it."""
    if isinstance(node, ast.Name):
        return frame.f_locals.get(node.id, frame.f_globals.get(node.id))
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Attribute):
        owner = look_up(node.value, frame)
        with contextlib.suppress(Exception):  # of a `__getattr__`
            return owner if hasattr(type(owner), node.attr) else getattr(owner, node.attr)
    if isinstance(node, ast.Subscript):
        owner, key = look_up(node.value, frame), look_up(node.slice, frame)
        if isinstance(owner, dict) and isinstance(key, (str, int)):
            return dict.get(owner, key)
        return owner
    return None
