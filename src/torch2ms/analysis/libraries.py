"""What the functions of Python, NumPy and other libraries give."""

from __future__ import annotations

from .values import (
    BOOL,
    FLOAT,
    FOREIGN,
    INT,
    NUMPY,
    STR,
    UNKNOWN,
    UNRELATED,
    Kind,
    Trait,
    Value,
    dict_of,
    held_writers,
    join,
    join_all,
    sequence_of,
    tuple_of,
)

NUMPY_SCALAR = Value(Kind.NUMPY, Trait.SCALAR)


def is_dataset(value: Value) -> bool:
    api = value.api or ""
    return value.kinds == Kind.OBJECT and api.startswith("torch.utils.data.") and api.endswith("Dataset")


def member_of(value: Value) -> Value:
    """What iterating over the value gives."""
    if value.item is not None and not value.kinds & Kind.DICT:
        return join(value.item, UNKNOWN) if value.kinds & Kind.UNKNOWN else value.item
    if value.kinds & Kind.TENSOR:
        return Value(value.kinds & (Kind.TENSOR | Kind.UNKNOWN | Kind.NUMPY), value.traits | Trait.VIEW)
    return Value(value.kinds, api=value.api) if value.is_a(Kind.NUMPY | Kind.STR | Kind.FOREIGN) else UNKNOWN


_BUILTIN_RESULTS = {
    **dict.fromkeys(("len", "int", "ord", "id", "hash"), INT),
    **dict.fromkeys(("str", "repr", "format", "input", "chr"), STR),
    **dict.fromkeys(("bool", "isinstance", "issubclass", "hasattr", "callable", "all", "any"), BOOL),
    "float": FLOAT,
    "range": sequence_of(INT)._replace(api="builtins.range"),
    "open": FOREIGN,
}
_ROUNDING = ("math.ceil", "math.floor", "math.gcd", "math.trunc", "math.factorial", "math.prod", "random.randint")
_NUMPY_SCALAR_MATHS = {"sqrt", "log", "log2", "log10", "exp", "power", "ceil", "floor", "round", "cos", "sin", "abs"}
_NUMPY_REDUCTIONS = {"prod", "sum", "max", "min", "mean", "product"}
#: Packages whose functions hand back what they were given, which may be PyTorch's.
_NEUTRAL = ("builtins", "functools", "itertools", "operator", "collections", "typing", "random", "pickle", "importlib")


_UNRELATED = frozenset(
    {"pandas", "polars", "PIL", "cv2", "scipy", "sklearn", "skimage", "matplotlib", "seaborn", "networkx", "h5py"}
    | {"os", "re", "json", "yaml", "csv", "pathlib", "logging", "time", "datetime", "io", "glob", "xml", "sqlite3"}
)


def library_result(api: str, args: list[Value], has_keywords: bool) -> Value:
    """What a function of a library other than PyTorch gives."""
    package, _, name = api.partition(".")
    first = args[0] if args else Value(Kind.SEQUENCE, Trait.TRANSPARENT, item=Value())
    if package == "builtins":
        return _BUILTIN_RESULTS.get(name) or _builtin_result(name, first, args)
    if api in _ROUNDING:
        return INT
    if package == "math":
        return FLOAT
    if package == "numpy":
        return _numpy_result(name, args, has_keywords)
    if api in ("copy.deepcopy", "copy.copy"):
        return first.without(Trait.VIEW) if api == "copy.deepcopy" else first
    if api == "collections.OrderedDict":
        return _builtin_result("dict", first, args)
    if api == "functools.partial":
        return first.without(Trait.IMPORTED) if first.kinds == Kind.NAME else UNKNOWN
    if api == "sklearn.model_selection.train_test_split" and any(value.may_be(Kind.TENSOR) for value in args):
        return tuple_of(*(value.without(Trait.VIEW) for value in args for _ in range(2)))
    if package == "tqdm" and args:
        return sequence_of(member_of(first))
    if package in _UNRELATED:
        return UNRELATED
    if first.kinds == Kind.MODULE:  # a library may well hand the model back, or a wrapper of it
        return Value(Kind.MODULE | Kind.FOREIGN)
    return UNKNOWN if package in _NEUTRAL else FOREIGN


def _builtin_result(name: str, first: Value, args: list[Value]) -> Value:
    if name in ("list", "tuple", "sorted", "reversed", "set", "iter"):
        is_in_order = name in ("list", "tuple")
        writers, makers = (first.writers, first.makers) if is_in_order else (held_writers(first), frozenset())
        return sequence_of(member_of(first))._replace(
            writers=writers, makers=makers, traits=first.traits & Trait.TRANSPARENT
        )
    if name == "dict":
        pair = member_of(first)
        whole = dict_of(pair.items[-1] if pair.items else UNKNOWN)
        return (
            first
            if first.kinds == Kind.DICT
            else whole._replace(writers=first.writers, makers=first.makers, traits=first.traits)
        )
    if name == "enumerate":
        return sequence_of(tuple_of(INT, member_of(first)))
    if name == "zip":
        return sequence_of(tuple_of(*map(member_of, args)))
    if name == "next":
        return member_of(first)
    if name in ("sum", "max", "min", "abs", "round", "pow"):
        value = member_of(first) if name == "sum" or (name in ("max", "min") and len(args) == 1) else join_all(args)
        return Value(value.kinds, value.traits & ~(Trait.VIEW | Trait.PARAMETER)) if args else UNKNOWN
    return Value(Kind.SEQUENCE, item=UNKNOWN) if name in ("map", "filter") else UNKNOWN


def _numpy_result(name: str, args: list[Value], has_keywords: bool) -> Value:
    if name in _NUMPY_REDUCTIONS and len(args) == 1 and not has_keywords:
        is_count = name.startswith("prod") or member_of(args[0]).is_a(Kind.INT)
        return NUMPY_SCALAR.adding(Trait.INTEGER) if is_count else NUMPY_SCALAR
    is_array = any(value.may_be(Kind.SEQUENCE | Kind.TENSOR) or value == NUMPY for value in args)
    return NUMPY_SCALAR if name in _NUMPY_SCALAR_MATHS and not is_array else NUMPY
