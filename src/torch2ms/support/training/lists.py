"""One operation on each tensor of a list, as hand-written optimizers and moving averages use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import mindspore as ms

from ..inplace import apply_in_place, copy_into
from ..runtime import apply_operator

_OPERATIONS: dict[str, Callable[..., ms.Tensor]] = {
    "add": lambda x, other, alpha=1: apply_operator(x, "+", other * alpha),
    "sub": lambda x, other, alpha=1: apply_operator(x, "-", other * alpha),
    "mul": lambda x, other: apply_operator(x, "*", other),
    "div": lambda x, other: apply_operator(x, "/", other),
    "lerp": lambda x, end, weight: x + (end - x) * weight,
    "addcmul": lambda x, first, second, value=1: x + first * second * value,
    "addcdiv": lambda x, first, second, value=1: x + first / second * value,
    "neg": lambda x: -x,
    "sqrt": lambda x: x.sqrt(),
}


def _members(count: int, arguments: tuple) -> list[tuple]:
    """The arguments for each tensor: a list has one for each, and anything else serves all."""
    columns = [value if isinstance(value, (list, tuple)) else [value] * count for value in arguments]
    if any(len(column) != count for column in columns):
        raise RuntimeError("Tensor lists must have the same number of tensors")
    return [tuple(column[place] for column in columns) for place in range(count)]


def for_each(name: str, tensors: Sequence[ms.Tensor], *args: Any, **kwargs: Any) -> tuple:
    rows = zip(tensors, _members(len(tensors), args))
    return tuple(_OPERATIONS[name](tensor, *others, **kwargs) for tensor, others in rows)


def for_each_in_place(name: str, tensors: Sequence[ms.Tensor], *args: Any, **kwargs: Any) -> None:
    for tensor, others in zip(tensors, _members(len(tensors), args)):
        if name in ("copy", "zero"):
            copy_into(tensor, others[0] if others else 0, record=True)
        else:
            apply_in_place(tensor, _OPERATIONS[name], *others, **kwargs)
