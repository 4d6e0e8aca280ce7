"""The state of the analysis while it walks one function or module."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Protocol

from .program import ClassInfo, Program, Scope, Slot
from .values import NOTHING, UNKNOWN, Kind, Trait, Value, held_writers, join

Variables = dict[str, Value]
#: The two highest bits of `Value.kinds`.
_NAME, _DEFINITION = Kind.NAME, Kind.DEFINITION


@lru_cache(maxsize=4096)
def imported(api: str) -> Value:
    """A backport counts as the module that it stands in for, since code binds one name to either."""
    return Value(Kind.NAME, Trait.IMPORTED, api="importlib.metadata" if api == "importlib_metadata" else api)


_BUILTINS = {name: imported(f"builtins.{name}") for name in dir(builtins) if not name.startswith("__")}


class Walker(Protocol):
    """What drives the analysis of a program."""

    program: Program
    #: How each type of expression is evaluated.
    evaluators: Mapping[type, Callable[[Frame, Any], Value]]
    #: The walks that are under way.
    frames: dict[Scope, Frame]

    def analyse(self, scope: Scope, depth: int) -> None: ...


class Frame:
    """Variables are followed in the order of the code; what scopes share goes through slots."""

    def __init__(self, walker: Walker, scope: Scope, depth: int) -> None:
        self.walker, self.scope, self.module, self.depth = walker, scope, scope.module, depth
        self.program, self.catalogue, self.evaluators = walker.program, walker.program.catalogue, walker.evaluators
        self.values = scope.module.values
        self.variables: Variables = {}
        #: Everything that each variable has held.
        self.history: Variables = {}
        #: Names declared `global` or `nonlocal`.
        self.outer: set[str] = set()
        #: The variables at each `break` and `continue` of the loop being walked.
        self.jumps: list[Variables] = []
        self.loop_depth = 0

    def evaluate(self, node: ast.expr, is_held: bool = True) -> Value:
        """Unless `is_held` is false, a function that the expression gives may be called from anywhere."""
        if type(node) is ast.Name:  # most expressions are plain variables
            value = self.variables.get(node.id, NOTHING)
            if 0 < value.kinds < _NAME:
                self.values[node] = value
                return value
        value = self.evaluators[type(node)](self, node)
        kinds = value.kinds
        if kinds == _DEFINITION and is_held:
            self._call_from_anywhere(value.target)
        elif not kinds:
            if self.program.is_settled:
                value = UNKNOWN
            else:
                self.program.waiting_for_values[self.scope] = None
        self.values[node] = value
        return value

    def _call_from_anywhere(self, target: object) -> None:
        function = target.method("__init__") if isinstance(target, ClassInfo) else target
        if isinstance(function, Scope) and not isinstance(function.node, ast.Module):
            keywords = (argument.arg for argument in function.node.args.kwonlyargs)
            for name in (*function.positional[bool(function.binds) :], *keywords):
                self.program.grow(function.parameters[name], UNKNOWN)

    def read(self, slot: Slot) -> Value:
        slot.readers[self.scope] = None
        return widened(slot.value) if self.scope.is_widened else slot.value

    def run_first(self, scope: Scope) -> None:
        """Analyse `scope` now if it is new, so that its results are there to read."""
        if not scope.runs:
            if self.depth < 12:
                self.walker.analyse(scope, self.depth + 1)
            else:
                self.program.enqueue(scope)

    def lookup(self, name: str) -> Value:
        value = self.variables.get(name)
        if value is None:
            value = self._lookup_outside(name)
        if value.traits & Trait.IMPORTED and (value.api is None or value.kinds != Kind.NAME):
            self.module.ambiguous.add(name)
            return UNKNOWN
        return value

    def _lookup_outside(self, name: str) -> Value:
        scope = self.scope.parent
        may_come_later = False
        while scope is not None:
            value = self.read(scope.variables[name])
            if not value.kinds and (outer := self.walker.frames.get(scope)):  # the body around is still being walked
                value, may_come_later = outer.variables.get(name, NOTHING), True
            if value.kinds:
                return value
            scope = scope.parent
        for package in reversed(self.module.stars):
            if self.catalogue.find(f"{package}.{name}"):
                return imported(f"{package}.{name}")
        for library in reversed(self.module.library_stars):
            if self.program.outside and self.program.outside.declared(f"{library}.{name}").exists:
                return self.named(f"{library}.{name}")
        if name in _BUILTINS:
            return _BUILTINS[name]
        if may_come_later:
            return NOTHING
        is_layer = "torch.nn" in self.module.stars and name[0].isupper() and not self.module.has_other_stars
        return imported(f"torch.nn.{name}") if is_layer else UNKNOWN

    def named(self, api: str) -> Value:
        """An imported name. What a converted library has itself imported from PyTorch is PyTorch's."""
        outside = self.program.outside
        api = self.program.own_name(api)
        return imported((outside and outside.covers(api) and outside.declared(api).torch_name) or api)

    def bind(self, name: str, value: Value) -> None:
        self.module.bound.add(name)
        self.rebind(name, value)

    def rebind(self, name: str, value: Value) -> None:
        self.variables[name] = value
        held = self.history.get(name)
        if held is not value:
            self.history[name] = join(held or NOTHING, value)
        if name in self.outer:
            self._grow_outer(name, value)

    def _grow_outer(self, name: str, value: Value) -> None:
        scope = self.scope.parent
        while scope is not None and scope.parent is not None and not scope.variables[name].value.kinds:
            scope = scope.parent
        if scope is not None:
            self.program.grow(scope.variables[name], value)

    def learn_tensor(self, node: ast.expr) -> None:
        """The code uses `node` as only a tensor can be used, so from here on the variable is one."""
        if type(node) is ast.Name:
            value = self.variables.get(node.id)
            if value is not None and value.kinds & Kind.UNKNOWN and value.is_a(Kind.UNKNOWN | Kind.TENSOR | Kind.NONE):
                self.variables[node.id] = Value(Kind.TENSOR, value.traits & ~Trait.PRESUMED)

    def escape(self, value: Value) -> None:
        """The value goes where the analysis cannot follow."""
        if (value.writers or value.item) and self.program.writers:
            self.program.escaped_writers |= value.writers if value.kinds == Kind.MODULE else held_writers(value)

    def held(self, node: ast.expr) -> Value:
        """The value of `node`, once a variable or a container holds it."""
        return self.values[node].without(Trait.IMPORTED)


def widened(value: Value) -> Value:
    """The value, with nothing left that could serve as proof. Names of libraries and definitions do not grow."""
    if value.kinds in (0, Kind.NAME, Kind.DEFINITION):
        return value
    return join(value._replace(item=value.item and widened(value.item), items=None), UNKNOWN)


def merge(a: Variables, b: Variables) -> Variables:
    """The variables after two paths meet. `a` is changed and returned."""
    for name, value in b.items():
        other = a.get(name)
        if other is not value:
            a[name] = value if other is None else join(other, value)
    return a
