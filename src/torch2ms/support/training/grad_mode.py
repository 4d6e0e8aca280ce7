"""Switches for recording gradients, as context managers and as decorators."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any

from .tape import is_grad_enabled, start_tape, switch_grad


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

    def __call__(self, function: Callable) -> Callable:
        enabled = self.enabled

        def call(*args: Any, **kwargs: Any) -> Any:
            with _GradMode(enabled):
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator:
            generator, sent = function(*args, **kwargs), None
            while True:
                try:
                    with _GradMode(enabled):
                        item = generator.send(sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    sent = yield item
                except GeneratorExit:
                    generator.close()
                    raise

        return functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call)


def no_grad(function: Callable | None = None) -> Any:
    return _GradMode(False) if function is None else _GradMode(False)(function)


def enable_grad(function: Callable | None = None) -> Any:
    start_tape()
    return _GradMode(True) if function is None else _GradMode(True)(function)


def inference_mode(mode: Any = True) -> Any:
    return no_grad(mode) if callable(mode) else _GradMode(not mode)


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
