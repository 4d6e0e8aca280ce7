"""What the tensor families share: one entry for a function and its method, and questions about arguments."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from ...analysis.binding import Argument
from ...analysis.values import INDICES, TENSOR, Kind, Trait, Value, tuple_of
from ..model import RUNTIME, SAME, Call, Form, Rule

#: Traits of a tensor that holds no floating-point numbers.
WHOLE = Trait.MASK | Trait.INTEGER
#: The traits that tell a dtype.
DTYPE = WHOLE | Trait.DOUBLE | Trait.COMPLEX

#: Each dtype: its other names, the method that casts to it, its tensor class, and its traits.
DTYPES = {
    "float32": ("float", "float", "FloatTensor", 0),
    "float64": ("double", "double", "DoubleTensor", Trait.DOUBLE),
    "float16": ("half", "half", "HalfTensor", 0),
    "bfloat16": ("", "bfloat16", "BFloat16Tensor", 0),
    "int64": ("long", "long", "LongTensor", Trait.INTEGER),
    "int32": ("int", "int", "IntTensor", Trait.INTEGER),
    "int16": ("short", "short", "ShortTensor", Trait.INTEGER),
    "int8": ("", "char", "CharTensor", Trait.INTEGER),
    "uint8": ("", "byte", "ByteTensor", Trait.INTEGER),
    "bool": ("", "bool", "BoolTensor", Trait.MASK),
    "complex64": ("cfloat", "cfloat", "", Trait.COMPLEX),
    "complex128": ("cdouble", "cdouble", "", Trait.COMPLEX | Trait.DOUBLE),
}
#: These have no method and no class, and PyTorch computes little with them.
WIDE_UNSIGNED = ("uint16", "uint32", "uint64")
_TRAITS_BY_API = {
    f"torch.{name}": traits
    for dtype, (alias, _, class_, traits) in DTYPES.items()
    for name in (dtype, alias, class_, f"cuda.{class_}")
} | {f"torch.{name}": Trait.INTEGER for name in WIDE_UNSIGNED}
_PYTHON_TYPES = {
    "float": ("ms.float64", Trait.DOUBLE),
    "int": ("ms.int64", Trait.INTEGER),
    "bool": ("ms.bool_", Trait.MASK),
}


def _spelled(sample: str, name: str, as_method: bool) -> str:
    """A sample `input; other arguments; what follows the call`, as a call of the function or of the method."""
    first, arguments, suffix = (part.strip() for part in (*sample.split(";"), "", "")[:3])
    if as_method:
        return f"{first}.{name}({arguments}){suffix}"
    return f"torch.{name}({first}{', ' * bool(arguments)}{arguments}){suffix}"


def function(name: str, parameters: str, form: Form, *samples: str, aliases: str = "", **fields: Any) -> Rule:
    """The rule of `torch.name(input, parameters)`."""
    return Rule(
        f"torch.{name}",
        f"input, {parameters}",
        form,
        aliases=tuple(f"torch.{alias}" for alias in aliases.split()),
        samples=tuple(_spelled(sample, name, False) for sample in samples)
        + tuple(_spelled(samples[0], alias, False) for alias in aliases.split()),
        **fields,
    )


def method(name: str, parameters: str, form: Form, *samples: str, aliases: str = "", **fields: Any) -> Rule:
    """The rule of `input.name(parameters)`."""
    names = [alias for alias in aliases.split() if "." not in alias]
    return Rule(
        f"Tensor.{name}",
        f"input, {parameters}",
        form,
        aliases=tuple(f"Tensor.{alias}" for alias in names),
        samples=tuple(_spelled(sample, name, True) for sample in samples)
        + tuple(_spelled(samples[0], alias, True) for alias in names),
        **fields,
    )


def both(name: str, parameters: str, form: Form, *samples: str, method_form: Form = "", **fields: Any) -> list[Rule]:
    """The rules of a function and of the method with the same name. The method takes `form` unless it has its own."""
    return [
        function(name, parameters, form, *samples, **fields),
        method(name, parameters, method_form or form, *samples, **fields),
    ]


def supported(name: str, parameters: str, runtime: str, *samples: str, **fields: Any) -> list[Rule]:
    """A function and its method that always take a definition of `ms_support`."""
    return both(name, parameters, RUNTIME, *samples, runtime=runtime, **fields)


def is_written_as(call: Call, keywords: str = "") -> bool:
    """The call names the rule's own method, and no keywords but these."""
    node = call.node
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)) or node.func.attr != call.rule.name:
        return False
    return all(keyword.arg in keywords.split() for keyword in node.keywords)


def kept(template: str, keywords: str = "") -> Callable[[Call], str]:
    """A method stays as it is written if it has no keywords but these. Other spellings take the template.

    List only keywords that also work in compiled code: there `dim=` often picks an operator with no CPU kernel.
    """
    return lambda call: SAME if is_written_as(call, keywords) else template


def unless(is_hard: Callable[[Call], bool], form: Form) -> Callable[[Call], str]:
    """The rule's run-time definition for hard calls, and `form` for the others."""
    return lambda call: RUNTIME if is_hard(call) else form if isinstance(form, str) else form(call)


def may_not_be_int(*arguments: Argument) -> bool:
    """A size or count may be a NumPy integer or a tensor, which some of MindSpore's functions refuse."""
    values = [value for argument in arguments for value in (argument.value, argument.value.item) if value]
    if any(value.may_be(Kind.NUMPY | Kind.TENSOR) for value in values):
        return True
    return any(may_not_be_int(*argument.members) for argument in arguments if argument.members)


def int_text(call: Call, name: str, optional: bool = False) -> str:
    """The template of a count, as a Python int."""
    return f"int({{{name}}})" if may_not_be_int(call[name]) else f"{{{name}{'?' * optional}}}"


def shape_text(call: Call, name: str = "size") -> str:
    """The template of a `*size` parameter as one argument."""
    return f"{{{name}}}" if call.node else f"ms_support.as_shape({{*{name}}})"


def _python_type(argument: Argument) -> tuple[str, int] | None:
    return _PYTHON_TYPES.get(argument.node.id) if isinstance(argument.node, ast.Name) else None


def dtype_text(call: Call, otherwise: str = "{dtype?}") -> str:
    """The template of the `dtype` argument, which may be one of Python's types."""
    if python_type := _python_type(call["dtype"]):
        call.consume("dtype")
        return python_type[0]
    if call.node is None:
        return "ms_support.as_dtype({dtype})" + f" or {otherwise}" * (otherwise not in ("", "{dtype?}"))
    return otherwise if call["dtype"].constant is None else "{dtype}"


def dtype_traits(argument: Argument) -> int:
    """What a dtype, a class such as LongTensor or another tensor shows about a result of its dtype."""
    if python_type := _python_type(argument):
        return python_type[1]
    return _TRAITS_BY_API.get(argument.value.api or "", argument.value.traits & DTYPE)


def is_dtype(argument: Argument) -> bool:
    api = argument.value.api or ""
    return api == "torch.dtype" or (api in _TRAITS_BY_API and not api.endswith("Tensor"))


def tensor_with(traits: int) -> Value:
    return TENSOR.adding(traits)


def like_input(call: Call) -> Value:
    """A new tensor of the input's dtype."""
    return tensor_with(call["input"].value.traits & (DTYPE | Trait.EMPTY))


def values_and_indices(call: Call) -> Value:
    indices = INDICES.adding(call["input"].value.traits & Trait.EMPTY)
    return tuple_of(like_input(call), indices, fields=("values", "indices"))


def no_equal(names: str, remedy: str) -> list[Rule]:
    return [Rule(name, remedy=remedy) for name in names.split()]
