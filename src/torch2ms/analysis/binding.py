"""Bind a call to PyTorch's signature, so that positional, keyword and default arguments take one path."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Final

from .values import BOOL, FLOAT, INT, NONE, STR, UNKNOWN, Kind, Trait, Value, tuple_of

NOT_CONSTANT: Final = object()
#: NumPy's keywords, which PyTorch accepts too.
_SYNONYMS = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input", "x2": "other"}
_LITERALS = {bool: BOOL, int: INT, float: FLOAT, str: STR, type(None): NONE}
#: An argument of a run-time form: it may be anything.
ANYTHING = Value(
    Kind.UNKNOWN | Kind.TENSOR | Kind.MODULE | Kind.NUMBER | Kind.STR | Kind.NONE | Kind.SEQUENCE | Kind.NUMPY,
    Trait.MASK | Trait.INTEGER | Trait.CONTAGIOUS,
    item=UNKNOWN,
)


class Mismatch(Exception):
    """The call does not fit the signature."""


class NeedsRuntime(Exception):
    """Only the run can tell which parameters get the arguments."""


class Argument:
    """One parameter of PyTorch's signature, as bound by a call."""

    __slots__ = ("node", "given", "value", "members", "used", "_constant")

    def __init__(
        self, node: ast.expr | None, given: bool, value: Value, constant: Any, members: list[Argument] | None = None
    ) -> None:
        #: What the user wrote, or the default. None for `*args` and `**kwargs`.
        self.node = node
        self.given = given
        self.value = value
        #: The members of a tuple or list display or of `*args`; a starred one has an `ast.Starred` node.
        self.members = members
        self.used = False
        self._constant = constant

    @property
    def is_constant(self) -> bool:
        """The argument is a literal: a number, string, None, or a tuple or list of literals."""
        return self._constant is not NOT_CONSTANT

    @property
    def constant(self) -> Any:
        """The literal (lists become tuples), or NOT_CONSTANT. Reading a literal counts as consuming it."""
        if self._constant is not NOT_CONSTANT:
            self.used = True
        return self._constant

    def is_a(self, kinds: int) -> bool:
        """Proof. Ask this where a wrong guess would give a wrong result."""
        return self.value.is_a(kinds)

    def may_be(self, kinds: int) -> bool:
        """Evidence. `not may_be(...)` is enough where a wrong guess would raise."""
        return self.value.may_be(kinds)

    def has(self, traits: int) -> bool:
        return self.value.has(traits)


@dataclass(frozen=True)
class Signature:
    positional: tuple[str, ...]
    keyword_only: tuple[str, ...]
    defaults: dict[str, ast.expr]
    rest: str | None
    options: str | None

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.positional, *self.keyword_only)

    @cached_property
    def default_arguments(self) -> dict[str, Argument]:
        """All calls share these, since `used` matters only for an argument that is given."""
        return {name: _default(node) for name, node in self.defaults.items()}


@cache
def parse_signature(text: str) -> Signature:
    function = ast.parse(f"def _({text}): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    spec = function.args
    positional = tuple(argument.arg for argument in (*spec.posonlyargs, *spec.args))
    defaults = dict(zip(reversed(positional), reversed(spec.defaults)))
    defaults |= {argument.arg: default for argument, default in zip(spec.kwonlyargs, spec.kw_defaults) if default}
    keyword_only = tuple(argument.arg for argument in spec.kwonlyargs)
    rest, options = (argument.arg if argument else None for argument in (spec.vararg, spec.kwarg))
    return Signature(positional, keyword_only, defaults, rest, options)


def literal(node: ast.expr) -> Any:
    """The value of a literal, with lists as tuples; or NOT_CONSTANT."""
    if type(node) is ast.Constant:
        return node.value
    if type(node) is ast.UnaryOp and isinstance(node.op, ast.USub):
        inner = literal(node.operand)
        return -inner if isinstance(inner, (int, float)) else NOT_CONSTANT
    if type(node) is ast.Tuple or type(node) is ast.List:
        members = tuple(map(literal, node.elts))
        return NOT_CONSTANT if NOT_CONSTANT in members else members
    return NOT_CONSTANT


def value_of_literal(constant: Any) -> Value:
    if isinstance(constant, tuple):
        return tuple_of(*map(value_of_literal, constant))
    return _LITERALS.get(type(constant), UNKNOWN)


def _default(node: ast.expr) -> Argument:
    members = list(map(_default, node.elts)) if type(node) is ast.Tuple else None
    return Argument(node, False, value_of_literal(literal(node)), literal(node), members)


def _argument(node: ast.expr, value_of: Callable[[ast.AST], Value]) -> Argument:
    if type(node) is ast.Constant:
        return Argument(node, True, value_of(node), node.value)
    if type(node) is ast.Tuple or type(node) is ast.List:
        return Argument(node, True, value_of(node), literal(node), [_argument(each, value_of) for each in node.elts])
    return Argument(node, True, value_of(node), literal(node) if type(node) is ast.UnaryOp else NOT_CONSTANT)


def _several(members: list[Argument]) -> Argument:
    constants = tuple([member._constant for member in members])
    constant = NOT_CONSTANT if NOT_CONSTANT in constants else constants
    return Argument(None, bool(members), tuple_of(*[member.value for member in members]), constant, members)


def bind(
    signature: Signature, args: list[ast.expr], keywords: list[ast.keyword], value_of: Callable[[ast.AST], Value]
) -> dict[str, Argument]:
    """The argument of each parameter. A keyword that the signature lacks is kept under its own name."""
    count = len(signature.positional)
    bound = {}
    for name, node in zip(signature.positional, args):
        if type(node) is ast.Starred:
            raise NeedsRuntime
        bound[name] = _argument(node, value_of)
    if len(args) > count and not signature.rest:
        if ast.Starred in map(type, args):
            raise NeedsRuntime
        raise Mismatch(f"it takes at most {count} positional arguments")
    rest = [_argument(node, value_of) for node in args[count:]] if len(args) > count else []
    options = []
    for keyword in keywords:
        if keyword.arg is None:
            raise NeedsRuntime
        name = keyword.arg
        if name not in signature.names and _SYNONYMS.get(name) in signature.names:
            name = _SYNONYMS[name]
        if name in bound:
            raise Mismatch(f"`{name}` is given twice")
        argument = _argument(keyword.value, value_of)
        if name == signature.rest and not rest:
            rest = [argument]
        elif signature.options and name not in signature.names:
            options.append(argument)
        else:
            bound[name] = argument
    if signature.rest:
        bound[signature.rest] = _several(rest)
    if signature.options:
        bound[signature.options] = _several(options)
    defaults = signature.default_arguments
    for name in signature.names:
        if name not in bound:
            if name not in defaults:
                raise Mismatch(f"`{name}` is missing")
            bound[name] = defaults[name]
    return bound


def bind_anything(signature: Signature) -> dict[str, Argument]:
    """Each parameter bound to itself, as inside a function with this signature."""
    bound = {name: Argument(ast.Name(name), True, ANYTHING, NOT_CONSTANT) for name in signature.names}
    if signature.rest:
        star = ast.Starred(ast.Name(signature.rest))
        bound[signature.rest] = _several([Argument(star, True, ANYTHING, NOT_CONSTANT)])
    if signature.options:
        bound[signature.options] = Argument(None, True, ANYTHING, NOT_CONSTANT, [])
    return bound
