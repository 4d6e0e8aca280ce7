"""Watch the program's plain functions of tensors, such as a loss, a box decoder or a metric."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from .tracing import Program, leaves

_NOT_PLAIN = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_LARGEST = 2**21

#: Gets a function's code, its tensor arguments and its other ones. May give a function that takes the results.
Enter = Callable[[CodeType, list[Any], list[Any]], Callable[[list[Any]], None] | None]


def watch_functions(program: Program, tensor: type, enter: Enter) -> None:
    """Only calls whose arguments are all tensors or plain values count: others may depend on hidden state."""
    is_wanted: dict[CodeType, bool] = {}

    def on_call(frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if (wanted := is_wanted.get(code)) is None:
            is_plain = code.co_name.isidentifier() and not code.co_flags & _NOT_PLAIN and not code.co_freevars
            wanted = is_wanted[code] = bool(is_plain and code.co_argcount and program.path_of(code.co_filename))
        if not wanted:
            return None
        arguments = [frame.f_locals.get(name) for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
        tensors = [value for value in arguments if isinstance(value, tensor)]
        others = [value for value in arguments if value is None or type(value) in (bool, int, float, str)]
        is_small = all(math.prod(value.shape) <= _LARGEST for value in tensors)  # type: ignore[attr-defined]
        if not tensors or len(tensors) + len(others) < len(arguments) or not is_small:
            return None
        if (leave := enter(code, tensors, others)) is None:
            return None

        def on_return(frame: FrameType, event: str, result: Any) -> Any:
            if event == "return" and (results := leaves(result, (tensor, float, int))[:32]):
                leave(results)
            return on_return

        frame.f_trace_lines = False
        return on_return

    sys.settrace(on_call)
