"""A few numbers that stand for a value of any size, and tell how far it is from another.

The sketch of a number or a short text is itself. That of an array is a list: its shape without axes of length one,
whether it holds integers, its norm, its sum, and three random projections, which are as far apart as the arrays are.
"""

from __future__ import annotations

import functools
import math
import zlib
from typing import Any

import numpy as np

#: None stands for a value that is not looked into.
Sketch = Any

#: A larger array is sampled.
_MOST_ELEMENTS = 2**16
_LONGEST_TEXT = 60
_HUGE = 1e8


@functools.cache
def _directions() -> np.ndarray:
    directions = np.random.mtrand.RandomState(0).standard_normal((4, _MOST_ELEMENTS))
    directions[0] = 1
    return directions


def of_text(text: str) -> Sketch:
    return text if len(text) <= _LONGEST_TEXT else f"{zlib.crc32(text.encode(errors='replace')):x}"


def of_array(array: np.ndarray) -> Sketch:
    if array.dtype.kind not in "biufc":
        return None
    array = np.abs(array) if array.dtype.kind == "c" else array
    is_whole = array.dtype.kind != "f"
    if array.size == 1:
        return int(array.item()) if is_whole else float(array.item())
    sample = array.ravel() if array.size <= _MOST_ELEMENTS else array.flat[:: array.size // _MOST_ELEMENTS + 1 | 1]
    values = np.asarray(sample, np.float64)
    with np.errstate(all="ignore"):
        if not (norm := math.sqrt(values @ values)) < _HUGE and not is_whole:  # a mask would drown all else
            values = np.where(np.abs(values) < _HUGE, values, np.nan_to_num(np.sign(values), nan=0.5))
            norm = math.sqrt(values @ values)
    projections = np.einsum("ij,j->i", _directions()[:, : values.size], values).tolist()
    return [[length for length in array.shape if length != 1], is_whole, norm, *projections]


def size(sketch: Sketch) -> int:
    return math.prod(sketch[0]) if isinstance(sketch, list) else 1


def distance(first: Sketch, second: Sketch) -> float:
    """Relative to the first. Arrays of one size and other shapes may be in another order."""
    if isinstance(first, list) and isinstance(second, list):
        if size(first) != size(second):
            return math.inf
        apart = math.dist(first[4:], second[4:]) / math.sqrt(3)
        if first[0] != second[0]:
            apart = min(apart, abs(first[2] - second[2]) + abs(first[3] - second[3]) / math.sqrt(size(first) or 1))
        return apart / (first[2] or apart) if apart else 0.0
    if isinstance(first, (int, float)) and isinstance(second, (int, float)):
        if first == second or (first != first and second != second):
            return 0.0
        return abs(first - second) / (abs(first) or abs(second)) if math.isfinite(first - second) else math.inf
    return 0.0 if first == second else math.inf


def agree(first: Sketch, second: Sketch, allowed: float) -> bool:
    is_exact = all(isinstance(one, int) or (isinstance(one, list) and one[1]) for one in (first, second))
    return distance(first, second) <= (1e-12 if is_exact else allowed)


def is_distinctive(sketch: Sketch) -> bool:
    """Two computations hardly give this value by chance."""
    if isinstance(sketch, list):
        is_constant = math.isclose(sketch[3] ** 2, sketch[2] ** 2 * min(size(sketch), _MOST_ELEMENTS), rel_tol=1e-6)
        return size(sketch) > 3 and not is_constant
    return isinstance(sketch, float) and math.isfinite(sketch) and abs(sketch - round(sketch, 3)) > 1e-6 * abs(sketch)


def identity(sketch: Sketch) -> tuple:
    """The same for copies of one value, whatever their shape."""
    return tuple(sketch[2:]) if isinstance(sketch, list) else (sketch,)
