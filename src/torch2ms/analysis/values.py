"""What the analysis knows of one value."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, reduce
from typing import Any, Final, NamedTuple


class Kind:
    """Bits of `Value.kinds`. A value that may be of several kinds has several bits."""

    UNKNOWN: Final = 1 << 0  # came from somewhere that the analysis cannot follow
    TENSOR: Final = 1 << 1
    MODULE: Final = 1 << 2  # an instance of torch.nn.Module
    INT: Final = 1 << 3
    FLOAT: Final = 1 << 4
    BOOL: Final = 1 << 5
    STR: Final = 1 << 6
    NONE: Final = 1 << 7
    SEQUENCE: Final = 1 << 8  # tuple, list, shape, set or iterator
    DICT: Final = 1 << 9
    NUMPY: Final = 1 << 10  # an array or a NumPy scalar
    FOREIGN: Final = 1 << 11  # made by a library other than PyTorch
    OBJECT: Final = 1 << 12  # an instance of a class of the project or of PyTorch that is no module
    NAME: Final = 1 << 13  # a package, class or function of a library; `api` is its dotted name
    DEFINITION: Final = 1 << 14  # a module, class or function of the project; see `target`
    NUMBER: Final = INT | FLOAT | BOOL


class Trait:
    """Bits of `Value.traits`: what a tensor may be, on at least one path."""

    MASK: Final = 1 << 0  # of dtype bool
    INTEGER: Final = 1 << 1  # of an integer dtype
    DOUBLE: Final = 1 << 2  # of dtype float64
    EMPTY: Final = 1 << 3  # selected by a mask, so it may have no elements
    PARAMETER: Final = 1 << 4  # a parameter or a leaf that requires a gradient
    VIEW: Final = 1 << 6  # may share memory with what it was made from
    SCALAR: Final = 1 << 7  # has no axes
    COMPLEX: Final = 1 << 8
    PRESUMED: Final = 1 << 9  # a model's input: it has a tensor's methods unless the project shows otherwise
    IMPORTED: Final = 1 << 10  # a NAME reached from an import, rather than through a variable
    STRIDED: Final = 1 << 11  # not contiguous, so reshaping it makes a copy
    TRANSPARENT: Final = 1 << 12  # a layer, or a list of layers, that may give back its input
    #: Traits that a result takes over from its operands.
    CONTAGIOUS: Final = DOUBLE | EMPTY | COMPLEX


class Value(NamedTuple):
    """The kinds that a value may have, and details where all paths agree on them."""

    kinds: int = 0
    traits: int = 0
    #: The PyTorch class of an instance ("torch.nn.Conv2d"), or the dotted name of a NAME.
    api: str | None = None
    #: The project's class of an instance, or the project's module, class or function.
    target: Any = None
    #: What indexing or iterating gives; for a loader or container too.
    item: Value | None = None
    #: The members of a tuple of known length.
    items: tuple[Value, ...] | None = None
    #: The field names of a named tuple that PyTorch returns and MindSpore returns plain.
    fields: tuple[str, ...] | None = None
    #: For a layer or a list of layers: the calls that built `inplace=True` layers which would write to its input.
    writers: frozenset[Any] = frozenset()
    #: For a module whose class differs between paths: each dotted name or `ClassInfo`, and "" for an unknown one.
    classes: frozenset[Any] = frozenset()
    #: For a dict: keys that it was made with, and their values.
    options: tuple[tuple[str, Value], ...] = ()
    #: For layers that are called in turn: the classes, as in `classes`, of those that may make the result.
    makers: frozenset[Any] = frozenset()

    def is_a(self, kinds: int) -> bool:
        """The value is certainly of one of `kinds`."""
        return self.kinds | kinds == kinds and self.kinds != 0

    def may_be(self, kinds: int) -> bool:
        """Something in the project shows that the value can be of one of `kinds`."""
        return self.kinds & kinds != 0

    def has(self, traits: int) -> bool:
        return self.traits & traits != 0

    def adding(self, traits: int) -> Value:
        return self if self.traits & traits == traits else self.having(self.traits | traits)

    def having(self, traits: int) -> Value:
        return tuple.__new__(Value, (self[0], traits, *self[2:]))  # four times as fast as `_replace`

    def without(self, traits: int) -> Value:
        return self.having(self.traits & ~traits) if self.traits & traits else self

    def with_layers(self, traits: int, writers: frozenset[Any], makers: frozenset[Any]) -> Value:
        return tuple.__new__(Value, (self[0], traits, *self[2:7], writers, *self[8:10], makers))

    @property
    def acts_as_tensor(self) -> bool:
        """A tensor's method called on this value is the tensor's: numbers and None have none of them."""
        allowed = _NO_METHODS | Kind.UNKNOWN if self.traits & Trait.PRESUMED else _NO_METHODS
        return bool(self.kinds & Kind.TENSOR) and not self.kinds & ~(Kind.TENSOR | allowed)

    @property
    def all_classes(self) -> frozenset[Any]:
        return self.classes or frozenset({self.target or self.api or ""})

    @property
    def all_makers(self) -> frozenset[Any]:
        if self.kinds & ~(Kind.MODULE | Kind.SEQUENCE | Kind.DICT | Kind.NONE):
            return self.makers | {""}
        if self.makers or not self.kinds & ~Kind.NONE:
            return self.makers
        return self.all_classes if self.kinds & Kind.MODULE else (self.item or UNKNOWN).all_makers

    @property
    def project_class(self) -> Any:
        """The `ClassInfo` of an instance of one of the project's classes, or None."""
        return self.target if self.kinds & (Kind.MODULE | Kind.OBJECT) else None


_NO_METHODS = Kind.NONE | Kind.NUMBER

NOTHING: Final = Value()
PRESUMED: Final = Value(Kind.TENSOR | Kind.UNKNOWN, Trait.PRESUMED)
UNKNOWN: Final = Value(Kind.UNKNOWN)
TENSOR: Final = Value(Kind.TENSOR)
VIEW: Final = Value(Kind.TENSOR, Trait.VIEW)
MASK: Final = Value(Kind.TENSOR, Trait.MASK)
INDICES: Final = Value(Kind.TENSOR, Trait.INTEGER)
PARAMETER: Final = Value(Kind.TENSOR, Trait.PARAMETER)
BUFFER: Final = Value(Kind.TENSOR, Trait.VIEW, "torch.nn.Buffer")
MODULE: Final = Value(Kind.MODULE)
INT: Final = Value(Kind.INT)
FLOAT: Final = Value(Kind.FLOAT)
BOOL: Final = Value(Kind.BOOL)
NUMBER: Final = Value(Kind.INT | Kind.FLOAT)
STR: Final = Value(Kind.STR)
NONE: Final = Value(Kind.NONE)
NUMPY: Final = Value(Kind.NUMPY)
FOREIGN: Final = Value(Kind.FOREIGN)
#: Made by a library that never deals in tensors.
UNRELATED: Final = Value(Kind.FOREIGN, api="unrelated")
#: What a converted library has built or loaded. If it is a module, it is very likely one of that library's own.
LOADED: Final = Value(Kind.UNKNOWN, api="loaded")
SHAPE: Final = Value(Kind.SEQUENCE, api="torch.Size", item=INT)
DEVICE: Final = Value(Kind.OBJECT, api="torch.device")
DTYPE: Final = Value(Kind.OBJECT, api="torch.dtype")
#: The `writers` of a layer that was taken out of a module.
ANY_WRITER: Final = frozenset({"any"})

_DEEPEST = 3
_NO_DETAILS, _AFTER_FIELDS = NOTHING[2:], NOTHING[7:]
#: Makes a value from all of its fields, twice as fast as calling the class.
_new = tuple.__new__


@cache
def plain(kinds: int, traits: int = 0) -> Value:
    """A value without details. Sharing it spares both making and comparing it."""
    return Value(kinds, traits)


def sequence_of(item: Value) -> Value:
    return Value(Kind.SEQUENCE, 0, None, None, _shallow(item, _DEEPEST))


def dict_of(item: Value) -> Value:
    return Value(Kind.DICT, item=_shallow(item, _DEEPEST))


def tuple_of(*items: Value, fields: tuple[str, ...] | None = None) -> Value:
    items = tuple([_shallow(member, _DEEPEST) if member.item else member for member in items])
    return _new(Value, (Kind.SEQUENCE, 0, None, None, reduce(join, items, NOTHING), items, fields, *_AFTER_FIELDS))


def options_of(members: dict[str, Value], item: Value) -> Value:
    """A dict whose keys are known, as one that is passed with `**`."""
    return dict_of(item)._replace(options=tuple((key, _shallow(value, 1)) for key, value in members.items()))


def instance_of(api: str, item: Value | None = None) -> Value:
    """An object of a PyTorch class that is no module: an optimizer, a loader, a device."""
    return Value(Kind.OBJECT, api=api, item=item)


def may_be_a_tensor(value: Value) -> bool:
    """Nothing proves that it is none."""
    return value.may_be(Kind.TENSOR | Kind.UNKNOWN) or (value.may_be(Kind.FOREIGN) and value.api != UNRELATED.api)


def is_device(value: Value) -> bool:
    """As an argument of `to`, the value can only name a place."""
    return value.api == DEVICE.api or value.is_a(Kind.STR | Kind.INT | Kind.BOOL | Kind.NONE)


def layer(api: str, item: Value | None = None) -> Value:
    return Value(Kind.MODULE, api=api, item=item)


def held_writers(value: Value) -> frozenset[Any]:
    """The `inplace=True` layers that are the value, or lie anywhere inside it."""
    return value.writers | held_writers(value.item) if value.item else value.writers


def _shallow(value: Value, depth: int) -> Value:
    """Forget what lies deep inside containers, so that a loop cannot nest them without end."""
    if value.options and depth < 2:
        value = value._replace(options=())
    if value.item is None or (value.item.item is None and depth):
        return value
    if depth == 0:
        return Value(value.kinds, item=UNKNOWN._replace(writers=held_writers(value)), writers=value.writers)
    items = value.items and tuple(_shallow(member, depth - 1) for member in value.items)
    return value._replace(item=_shallow(value.item, depth - 1), items=items)


def join(a: Value, b: Value) -> Value:
    """What is known of a value that is `a` on one path and `b` on another."""
    if a is b or not b.kinds or a == b:
        return a
    if not a.kinds:
        return b
    kinds, traits = a.kinds | b.kinds, a.traits | b.traits
    if b.kinds == Kind.NONE:
        return a._replace(kinds=kinds)
    if a.kinds == Kind.NONE:
        return b._replace(kinds=kinds)
    if a[2:] == _NO_DETAILS == b[2:]:
        return plain(kinds, traits)
    item = join(a.item, b.item) if a.item and b.item else a.item or b.item
    items = None
    if a.items and b.items and len(a.items) == len(b.items):
        items = tuple(map(join, a.items, b.items))
    api = a.api if a.api == b.api else DEVICE.api if is_device(a) and is_device(b) and DEVICE in (a, b) else None
    target = a.target if a.target is b.target else None
    fields = (
        a.fields if a.fields == b.fields or b.kinds == Kind.UNKNOWN else b.fields if a.kinds == Kind.UNKNOWN else None
    )
    writers = a.writers | b.writers if b.writers else a.writers
    classes = (
        a.all_classes | b.all_classes
        if kinds & Kind.MODULE and (a.api, a.target, a.classes) != (b.api, b.target, b.classes)
        else a.classes
    )
    makers = a.all_makers | b.all_makers if a.makers or b.makers else a.makers
    options = a.options or b.options
    return _new(Value, (kinds, traits, api, target, item, items, fields, writers, classes, options, makers))


def join_all(values: Iterable[Value]) -> Value:
    return reduce(join, values, NOTHING)
