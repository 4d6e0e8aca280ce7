"""Operators that are defined in Python, with a gradient of their own."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import mindspore as ms

from ..errors import unsupported
from .tape import Function, requires_grad

_operators: dict = {}


class CustomOp:
    """Its body is not recorded, so a backward pass needs `register_autograd`."""

    def __init__(self, name: str, fn: Callable) -> None:
        functools.update_wrapper(self, fn)
        self._name, self._fn = name, fn
        self._backward: Callable | None = None
        self._setup_context: Callable | None = None

    def register_fake(self, fn: Callable) -> Callable:
        return fn

    def register_autograd(self, backward: Callable, /, *, setup_context: Callable | None = None) -> None:
        self._backward, self._setup_context = backward, setup_context

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(self._fn).bind(*args, **kwargs)
        bound.apply_defaults()
        options = {"keyword_only_inputs": bound.kwargs} if bound.kwargs else {}
        if any(isinstance(value, (list, tuple)) and any(map(requires_grad, _tensors(value))) for value in bound.args):
            unsupported("TM103", f"the port cannot differentiate {self._name} through a list of tensors")

        class Call(Function):
            @staticmethod
            def forward(ctx: Any, *inputs: Any) -> Any:
                output = self._fn(*inputs, **bound.kwargs)
                if self._setup_context:
                    self._setup_context(ctx=ctx, inputs=inputs, output=output, **options)
                return output

            @staticmethod
            def backward(ctx: Any, *gradients: Any) -> Any:
                if self._backward is None:
                    raise RuntimeError(f"no autograd formula was registered for {self._name}")
                return self._backward(ctx, *gradients)

        return Call.apply(*bound.args)


def _tensors(values: Any) -> list:
    return [value for value in values if isinstance(value, ms.Tensor)]


def custom_op(name: str, fn: Callable | None = None, /, *, mutates_args: Any, **for_dispatch: Any) -> Any:
    if fn is None:
        return functools.partial(custom_op, name, mutates_args=mutates_args)
    _operators[name] = CustomOp(name, fn)
    return _operators[name]


def register_fake(op: Any, func: Callable | None = None, /, **options: Any) -> Callable:
    """Only a compiler would call `func`, to learn the shapes."""
    return func or (lambda func: func)


def register_autograd(op: Any, backward: Callable, /, *, setup_context: Any = None, lib: Any = None) -> None:
    (_operators[op] if isinstance(op, str) else op).register_autograd(backward, setup_context=setup_context)
