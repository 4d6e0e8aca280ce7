"""Find the calls in which a program may compute with its weights before it has called any layer that has weights.

A model may read `self.embedding.weight` in a method such as `loss`. The port needs the original's first weights from
there on, so the recording names the earliest such call that already had them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any

from .tracer import Tracer
from .tracing import frames

#: Only the first calls of a function are looked at, since the original reads all weights at each.
_MOST_CALLS = 3

#: Gets the call's name, and whether it is a module's method. It may give a function that takes the call's result.
Listener = Callable[[str, bool], Callable[[Any], None] | None]


def watch(tracer: Tracer, module_class: type, listener: Listener) -> None:
    """Tell the listener of the program's functions that are given a module, until the first model runs."""
    earlier, counts = tracer.on_call, Counter[str]()

    def is_building(frame: FrameType) -> bool:
        return frame.f_code.co_name == "__init__" and isinstance(frame.f_locals.get("self"), module_class)

    def tell(frame: FrameType) -> Callable[[Any], None] | None:
        code = frame.f_code
        name = code.co_name
        if counts[name] >= _MOST_CALLS or name in ("forward", "construct") or name.endswith("__"):
            return None
        given = [frame.f_locals.get(each) for each in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
        if not any(isinstance(each, module_class) for each in given) or any(map(is_building, frames())):
            return None
        counts[name] += 1
        return listener(f"{name} {counts[name]}", code.co_varnames[0] == "self" and isinstance(given[0], module_class))

    def on_call(frame: FrameType) -> Callable[[Any], None] | None:
        if not tracer.is_setting_up:
            return earlier(frame)
        takers = [taker for taker in (tell(frame), earlier(frame)) if taker]

        def leave(result: Any) -> None:
            for taker in takers:
                taker(result)

        return leave

    tracer.on_call = on_call
