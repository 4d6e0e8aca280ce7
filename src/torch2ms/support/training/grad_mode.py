"""Switches for recording gradients, as context managers and as decorators."""

from __future__ import annotations

import copy
import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any

from .tape import is_grad_enabled, start_tape, switch_grad

_thread = threading.local()


class _GradMode:
    """Unlike `ms._no_grad`, it may decorate a recursive function or a generator."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.before: list[bool] = []

    def __enter__(self) -> None:
        self.before.append(is_grad_enabled())
        switch_grad(self.enabled)

    def __exit__(self, *exception: object) -> None:
        switch_grad(self.before.pop())

    def clone(self) -> _GradMode:
        twin = copy.copy(self)
        twin.before = []
        return twin

    def __call__(self, function: Callable) -> Callable:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self.clone():
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator:
            generator, sent = function(*args, **kwargs), None
            while True:
                try:
                    with self.clone():
                        item = generator.send(sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    sent = yield item
                except GeneratorExit:
                    generator.close()
                    raise

        return functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call)


class _Switch(_GradMode):
    """Also decorates without brackets."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls()(args[0]) if len(args) == 1 and callable(args[0]) else super().__new__(cls)


class no_grad(_Switch):
    def __init__(self) -> None:
        super().__init__(False)


class enable_grad(_Switch):
    def __init__(self) -> None:
        start_tape()
        super().__init__(True)


class inference_mode(_Switch):
    def __init__(self, mode: bool = True) -> None:
        super().__init__(not mode)
        self.mode = mode

    def __enter__(self) -> None:
        super().__enter__()
        vars(_thread).setdefault("inference", []).append(self.mode)

    def __exit__(self, *exception: object) -> None:
        _thread.inference.pop()
        super().__exit__(*exception)


def is_inference_mode_enabled() -> bool:
    return any(vars(_thread).get("inference", [])[-1:])


class set_grad_enabled(_GradMode):
    """Takes effect when it is called, so it also works as a plain statement."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        super().__enter__()

    def __enter__(self) -> None:
        if not self.before:
            super().__enter__()

    def __call__(self, function: Callable) -> Callable:
        self.__exit__()
        return super().__call__(function)
