"""Small pieces for code that only the run can decide."""

from __future__ import annotations

import functools
import operator
import string
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn

from .errors import NotConvertedError
from .tensors.elementwise import shift_bits


def to_python_number(value: Any) -> Any:
    """MindSpore refuses NumPy scalars and tensors without axes in places where PyTorch takes them for numbers.

    Any other value is returned as it is.
    """
    is_scalar = isinstance(value, np.generic) or (isinstance(value, ms.Tensor) and value.ndim == 0)
    return value.item() if is_scalar else value


def dtype_text(value: Any, otherwise: Callable[[Any], str] = str) -> str:
    """The text that PyTorch gives for a dtype, which programs compare and search."""
    return f"torch.{str(value).lower()}" if isinstance(value, ms.Type) else otherwise(value)


def tensors_to_numpy(value: Any) -> Any:
    """Loggers such as tensorboardX take PyTorch's tensors and NumPy's arrays, but not MindSpore's tensors."""
    if isinstance(value, dict):
        return {name: tensors_to_numpy(member) for name, member in value.items()}
    return value.asnumpy() if isinstance(value, ms.Tensor) else value


def bind_method(function: Callable, receiver: Any) -> Callable:
    """A method that is passed around must take PyTorch's arguments, which MindSpore's own does not."""
    return functools.partial(function, receiver)


def method_or_attribute(function: Callable, value: Any, name: str) -> Any:
    """`value.name`, which may be a tensor's or a module's method. `function` is that, with PyTorch's arguments."""
    if isinstance(value, nn.Cell):
        is_own = overrides(value, name) or name in vars(value) or (hasattr(value, name) and not hasattr(nn.Cell, name))
        return getattr(value, name) if is_own else functools.partial(function, value)
    return functools.partial(function, value) if isinstance(value, ms.Tensor) else getattr(value, name)


def with_dim(keywords: dict) -> dict:
    """PyTorch's methods take NumPy's keywords too."""
    return {{"axis": "dim", "keepdims": "keepdim"}.get(name, name): value for name, value in keywords.items()}


def values_or_indices(result: Any, name: str) -> Any:
    """MindSpore's `max` and `sort` return a plain tuple, which has no `.values` or `.indices`."""
    return result[("values", "indices").index(name)] if type(result) is tuple else getattr(result, name)


def forward_of(model: Any) -> Any:
    owner = model.__self__ if type(model) is super else model  # type: ignore[attr-defined]
    is_cell = isinstance(owner, nn.Cell) or (isinstance(owner, type) and issubclass(owner, nn.Cell))
    return model.construct if is_cell else model.forward


def tensor_or_has(value: Any, name: str) -> bool:
    """`hasattr` for a member that PyTorch's tensors have."""
    return isinstance(value, ms.Tensor) or hasattr(value, name)


def tensor_or_get(read: Callable, value: Any, name: str, *default: Any) -> Any:
    return read(value) if isinstance(value, ms.Tensor) else getattr(value, name, *default)


def tensor_method(forms: dict, value: Any, name: str, *default: Any) -> Any:
    """`getattr`. `forms` has the tensor's methods that take other arguments in MindSpore."""
    is_ours = isinstance(value, ms.Tensor) and name in forms
    return functools.partial(forms[name], value) if is_ours else getattr(value, name, *default)


def format_text(pattern: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`pattern.format(...)`, where a tensor without axes counts as its number."""
    if isinstance(pattern, str):
        return _Formatter().vformat(pattern, args, kwargs)
    return pattern.format(
        *map(to_python_number, args), **{name: to_python_number(value) for name, value in kwargs.items()}
    )


class _Formatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return format(to_python_number(value) if isinstance(value, ms.Tensor) else value, format_spec)


def overrides(cell: nn.Cell, method: str) -> bool:
    """One of the project's classes defines the method, rather than MindSpore."""
    return any(method in vars(cls) for cls in type(cell).__mro__ if not cls.__module__.startswith("mindspore."))


def keep_options(layer: nn.Cell, **options: Any) -> None:
    """Give a layer the attributes that PyTorch's has, where MindSpore's has none of that name."""
    for name, value in options.items():
        if not hasattr(layer, name):
            setattr(layer, name, value)


class _ClassValue(type):
    build: Any
    native: type

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.build(*args, **kwargs)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.native)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls.native)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.native

    def __hash__(cls) -> int:
        return hash(cls.native)


@functools.cache
def constructor_and_type(build: Callable, native: type) -> Any:
    """A class that is passed around must be called with PyTorch's arguments and still work in `isinstance`.

    A call of the result is a call of `build`, and its instances are those of `native`.
    """
    return build if isinstance(build, type) else _ClassValue(native.__name__, (), {"build": build, "native": native})


def is_subclass(cls: Any, classes: Any) -> bool:
    return issubclass(cls.native if isinstance(cls, _ClassValue) else cls, classes)


class AssignmentTarget:
    """An assignment that needs a function in MindSpore cannot otherwise be one of several targets.

    `AssignmentTarget(f, a).value = x` calls `f(a, x)`.
    """

    def __init__(self, store: Callable[..., Any], *args: Any) -> None:
        vars(self)["store"] = functools.partial(store, *args)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)["store"](value)


class ByName:
    """The members of one of PyTorch's packages that the project names in its code or its configuration.

    Asking for one of the `absent` names raises, even with a default: PyTorch has them, and the port does not.
    """

    def __init__(self, package: str, absent: str, /, **members: Any) -> None:
        self.__dict__ = _Members(package, absent.split(), members)

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__[name]
        except KeyError:
            raise AttributeError(name) from None


class _Members(dict):
    def __init__(self, package: str, absent: list, members: dict) -> None:
        super().__init__(members)
        self.package, self.absent = package, absent

    def __missing__(self, name: str) -> Any:
        if name in self.absent:
            raise NotConvertedError(f"TM107 the port lacks {self.package}.{name}, which the project never mentions")
        raise KeyError(name)


OPERATORS = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv,
    "%": operator.mod, "**": operator.pow, "@": operator.matmul, "&": operator.and_, "|": operator.or_,
    "^": operator.xor, "<<": operator.lshift, ">>": operator.rshift, "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip


def apply_operator(left: Any, symbol: str, right: Any) -> Any:
    """MindSpore's operators differ from PyTorch's for shifts, NumPy operands, float64, and tensors without axes."""
    if isinstance(left, ms.Tensor) or isinstance(right, ms.Tensor):
        left, right = _as_operand(left, right), _as_operand(right, left)
        if symbol in ("<<", ">>"):
            return shift_bits(left, right, symbol == "<<")
    return OPERATORS[symbol](left, right)


def _as_operand(value: Any, other: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray):
        return ms.Tensor(value)
    if not isinstance(other, ms.Tensor):
        return value
    if isinstance(value, float) and other.dtype == ms.float64:
        return ms.Tensor(value, ms.float64)
    is_lone = isinstance(value, ms.Tensor) and value.ndim == 0 and other.ndim > 0
    if is_lone and value.is_floating_point() and other.is_floating_point():
        return value.to(other.dtype)
    return value


def invert_bits(value: Any) -> Any:
    """`~value`. MindSpore takes it for `not`, on integers too."""
    if isinstance(value, ms.Tensor) and value.dtype != ms.bool_:
        return (-1 - value.long()).to(value.dtype)
    return ~value
