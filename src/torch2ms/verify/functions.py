"""Watch the program's plain functions of tensors, such as a loss, a box decoder or a metric."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from .tracer import Tracer
from .tracing import leaves

_NOT_PLAIN = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_LARGEST, _LONGEST = 2**21, 1000

#: Gets a function's code, its tensor arguments and its other ones. May give a function that takes the result.
Enter = Callable[[CodeType, list[Any], list[Any]], Callable[[Any], None] | None]


def watch_functions(tracer: Tracer, enter: Enter) -> None:
    """Only calls whose arguments are all tensors or plain values count: others may depend on hidden state."""
    tensor = tracer.tensors.kind

    def on_call(frame: FrameType) -> Callable[[Any], None] | None:
        code = frame.f_code
        if code.co_flags & _NOT_PLAIN or code.co_freevars:
            return None
        arguments = [frame.f_locals.get(name) for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
        tensors: list[Any] = [value for value in arguments if isinstance(value, tensor)]
        others = [value for value in arguments if value is None or type(value) in (bool, int, float, str)]
        if not tensors or len(tensors) + len(others) < len(arguments):
            return None
        is_small = all(math.prod(value.shape) <= _LARGEST for value in tensors)
        return enter(code, tensors, others) if is_small else None

    tracer.on_call = on_call


def numbers_of(result: Any, tensor: type) -> list[Any]:
    return leaves(result, (tensor, float, int))[:32]


def symbols_of(result: Any) -> Any:
    """A result that is text, or a list of texts or of indices, whose length is a part of it. Otherwise None."""
    if type(result) is list and len(result) <= _LONGEST:
        members = [member if type(member) is int else symbols_of(member) for member in result]
        return None if None in members else members
    return result if type(result) is str and len(result) <= _LONGEST else None
