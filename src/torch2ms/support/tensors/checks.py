"""Assertions about tensors."""

from __future__ import annotations

from typing import Any

import numpy as np


def require_true(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def assert_close(
    actual: Any, expected: Any, *, rtol: Any = None, atol: Any = None, equal_nan: bool = False, msg: Any = None
) -> None:
    """`torch.testing.assert_close`, with its tolerances for each dtype."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), msg or "the keys differ"
        actual, expected = [actual[key] for key in expected], list(expected.values())
    if isinstance(expected, (list, tuple)):
        assert len(actual) == len(expected), msg or "the lengths differ"
        for pair in zip(actual, expected):
            assert_close(*pair, rtol=rtol, atol=atol, equal_nan=equal_nan, msg=msg)
        return
    got, wanted = np.asarray(actual), np.asarray(expected)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), msg or "the shapes or dtypes differ"
    if rtol is None:
        defaults = {"e": (1e-3, 1e-5), "f": (1.3e-6, 1e-5), "d": (1e-7, 1e-7)}
        rtol, atol = defaults.get(wanted.real.dtype.char, (0, 0))
    np.testing.assert_allclose(got, wanted, rtol, atol, equal_nan, err_msg=str(msg or ""))
