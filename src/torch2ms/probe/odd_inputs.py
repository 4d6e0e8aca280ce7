"""Inputs on which kernels have been seen to go wrong, each made from a sample's own."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

#: The sample's own inputs, to compare which results share their memory.
SHARED = "shared memory"


def _with(value: float) -> Callable[[np.ndarray], np.ndarray]:
    """In the first row of a matrix, and in one more place."""

    def change(array: np.ndarray) -> np.ndarray:
        array.flat[: array.shape[-1] + 2 if array.ndim > 1 else 1] = value
        return array

    return change


SIZES = {"tiny values": 1e-6, "large values": 60.0}
ODD_INPUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "NaN": _with(np.nan),
    "-inf": _with(-np.inf),
    "tiny values": lambda array: array * np.float32(SIZES["tiny values"]),
    "large values": lambda array: array * np.float32(SIZES["large values"]),
    "whole values": lambda array: np.round(array * np.float32(3)),
    "integers": lambda array: (array * 5).astype("int64"),
    "float64": lambda array: array.astype("float64"),
    "no rows": lambda array: array[:0] if array.ndim else array,
    "long rows": lambda array: (
        np.repeat(array, 3000, -1) + np.float32(10) if 0 < array.size < 30 * array.ndim else array
    ),
}
