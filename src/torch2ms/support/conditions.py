"""Checks that PyTorch's compilers can read. In a port they only check."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def check_with(error_type: type, cond: Any, message: Callable | None = None) -> None:
    if not cond:
        raise error_type("Expected cond to be True, but got False." if message is None else str(message()))


def check_true(cond: Any, message: Callable | None = None) -> None:
    check_with(RuntimeError, cond, message)


def check_all_with(error_type: type, cond: Any, message: Callable | None = None) -> None:
    check_with(error_type, cond.all(), message)


def check_all(cond: Any, message: Callable | None = None) -> None:
    check_all_with(RuntimeError, cond, message)


def check_is_size(i: int, message: Callable | None = None, *, max: int | None = None) -> None:
    check_true(i >= 0 and (max is None or i <= max), message)


def check_tensor(input: Any, assert_msg: str = "Expected Tensor with single nonzero value, but got zero") -> None:
    check_true(input, lambda: assert_msg)
