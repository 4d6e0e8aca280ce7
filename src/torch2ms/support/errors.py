"""Loud failures for what the port cannot do."""

from __future__ import annotations

import importlib
import types
from typing import Any, NoReturn


class NotConvertedError(NotImplementedError):
    """A line that was left for a person. The message starts with its code."""


class NoSuchThing:
    """In a `case`, stands for a class or constant of PyTorch's that no value of a port can match."""


def unsupported(code: str, message: str) -> NoReturn:
    raise NotConvertedError(f"{code} {message}")


def not_converted(code: str, message: str) -> NoReturn:
    """Marks a line that is still to be ported by hand."""
    raise NotConvertedError(f"{code} {message}; this line is still to be ported")


def import_unless_torch(name: str, *args: Any, **members: Any) -> Any:
    """`importlib.import_module`. A module of PyTorch's is stood in for by `members`, if there are any."""
    if name.partition(".")[0] in ("torch", "torchvision"):
        if members:
            return types.SimpleNamespace(**members)
        not_converted("TM107", f"the port cannot import {name}")
    return importlib.import_module(name, *args)


def refuse_import(message: str) -> Any:
    """An optional library is built on PyTorch, so the port raises ImportError and takes the program's fallback."""
    raise ImportError(message)


def not_converted_on_use(code: str, message: str) -> Any:
    """This name is still to be ported, so it can be imported and subclassed, but raises when it is used."""

    class Missing(type):
        def __getattr__(cls, name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            return not_converted_on_use(code, message) if name[0].isupper() else not_converted(code, message)

        def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
            not_converted(code, message)

    return Missing("StandIn", (), {})
