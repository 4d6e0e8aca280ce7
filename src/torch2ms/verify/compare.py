"""When two arrays count as equal. Errors are root-mean-square, relative to the original's values."""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

#: The relative error allowed in float32. Each layer starts from the original's values, so depth adds nothing.
TOLERANCES = {
    "forward": 4e-5,
    "loss": 1e-4,
    "statistics": 1e-4,
    "gradient": 5e-4,
    "update": 2e-4,
    "rate": 1e-5,
    # Outside the detailed passes only a model's last output is replaced, so its layers add their rounding up.
    "whole model": 1e-3,
    "whole gradient": 5e-2,
    "printed": 2e-4,
    "saved": 1e-3,
    # A table of sines of positions multiplies the rounding of each frequency by thousands.
    "table": 5e-3,
}
ROUNDING = 2.0**-23
#: An input that agrees but is further off than this is replaced too, before the layer magnifies its error.
DRIFT = 16 * ROUNDING
COARSE_ROUNDING = {"float16": 2.0**-10, "bfloat16": 2.0**-7}
#: In half precision, tolerances are four roundings but for these.
_ROUNDINGS = {"gradient": 16, "whole model": 16, "whole gradient": 32}
#: Masks hold values like this one, which would drown every other difference.
_HUGE = 1e8


@dataclass
class Gap:
    """How far the port's array is from the original's."""

    error: float
    allowed: float
    #: The original's array in the port's layout, or as it was if the shapes do not fit.
    expected: np.ndarray
    actual: np.ndarray
    #: What the recording calls the original's value.
    key: str = ""
    #: It is allowed only because the original moves as far by itself.
    is_excused: bool = False

    @property
    def agrees(self) -> bool:
        return self.error <= self.allowed

    @property
    def fits(self) -> bool:
        return self.expected.shape == self.actual.shape

    @property
    def distance(self) -> float:
        return distance(self.expected, self.actual)


def distance(expected: np.ndarray, actual: np.ndarray) -> float:
    """The error itself, not relative to anything."""
    if expected.shape != actual.shape:
        return math.inf
    with np.errstate(all="ignore"):
        difference = np.asarray(actual.astype(np.result_type(actual, expected, np.float32), copy=False) - expected)
        if not math.isfinite(apart := rms(difference)):
            is_same = (expected == actual) | ((expected != expected) & (actual != actual))
            apart = rms(np.where(is_same, 0, difference))
    return apart if math.isfinite(apart) else math.inf


def rounding(*precisions: str) -> float:
    """The rounding of the coarsest of these dtypes. MindSpore rounds scalars to float32, so nothing is finer."""
    return max(COARSE_ROUNDING.get(name, ROUNDING) for name in precisions)


def tolerance(kind: str, *precisions: str) -> float:
    return max(TOLERANCES[kind], _ROUNDINGS.get(kind, 4) * rounding("float32", *precisions))


def fingerprint(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def has_changed(before: dict[int, int], after: dict[int, int]) -> bool:
    """Of fingerprints by tensor. A tensor that has come or gone, as with a copy of a model, is no change."""
    return any(after.get(number, old) != old for number, old in before.items())


def rms(array: np.ndarray) -> float:
    flat = array.reshape(-1)
    if flat.dtype not in (np.float32, np.float64):
        flat = np.abs(flat.astype(np.result_type(flat, np.float64)))
    with np.errstate(all="ignore"):
        total = float(np.dot(flat, flat))
        if flat.dtype == np.float32 and not 1e-25 < total < 1e30 and flat.any():
            return rms(flat.astype(np.float64))
    return math.sqrt(total / max(flat.size, 1))


def measure(expected: np.ndarray, actual: np.ndarray, allowed: float, floor: float = 0.0) -> Gap:
    """Compare, in whichever layout fits best. Values below `floor` are measured against `floor`."""
    best = Gap(math.inf, allowed, expected, actual)
    for layout in _layouts(expected, actual.shape):
        error = _error(layout, actual, floor)
        if error < best.error or not best.fits:
            best = Gap(error, allowed, layout, actual)
        if best.agrees:
            break
    return best


def _layouts(array: np.ndarray, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """A port made by hand may merge axes or put the batch elsewhere."""
    if array.size != math.prod(shape):
        return
    yield array.reshape(shape)
    source, target = array.squeeze(), tuple(length for length in shape if length != 1)
    if source.shape != target and source.ndim == len(target) <= 5:
        for axes in itertools.permutations(range(source.ndim)):
            if tuple(source.shape[axis] for axis in axes) == target:
                yield source.transpose(axes).reshape(shape)


def _error(expected: np.ndarray, actual: np.ndarray, floor: float) -> float:
    if expected.dtype.kind in "biu" and actual.dtype.kind in "biu":
        return 0.0 if np.array_equal(expected, actual) else max(float(np.mean(expected != actual)), 0.5)
    common = np.result_type(expected, actual, np.float32)
    expected, actual = expected.astype(common, copy=False), actual.astype(common, copy=False)
    with np.errstate(all="ignore"):
        scale = rms(expected)
        if not scale * math.sqrt(expected.size) < _HUGE:
            extreme = ~(np.abs(expected) < _HUGE)
            if not np.allclose(actual[extreme], expected[extreme], rtol=1e-3, equal_nan=True):
                return math.inf
            expected, actual = expected[~extreme], actual[~extreme]
            scale = rms(expected)
        apart = rms(np.asarray(actual - expected))
    if not math.isfinite(apart):
        return math.inf
    return apart / (max(scale, floor) or apart) if apart else 0.0


def relation(gap: Gap) -> str:
    """What the values themselves tell about a difference, as a sentence. Empty if they tell nothing."""
    if not gap.fits:
        return f"The port's shape is {gap.actual.shape}, and the original's is {gap.expected.shape}."
    if "c" in (gap.expected.dtype.kind, gap.actual.dtype.kind):
        return ""
    theirs, ours = (array.reshape(-1)[:1_000_000].astype(np.float64) for array in (gap.expected, gap.actual))
    if not np.isfinite(theirs).all():
        return ""
    if not np.isfinite(ours).all():
        return "The port's values hold NaN or infinity."
    if not ours.any() or not theirs.any():
        return "The original's values are all zero." if ours.any() else "The port's values are all zero."
    close = min(gap.error / 20, 1e-3) * rms(ours)
    factor = float(ours @ theirs / (theirs @ theirs))
    if rms(ours - factor * theirs) < close:
        return f"The port's {'value is' if ours.size == 1 else 'values are'} {factor:.5g} times the original's."
    if theirs.size > 2 and theirs.std():
        slope, offset = np.polyfit(theirs, ours, 1)
        if rms(ours - slope * theirs - offset) < close:
            return f"The port's values are {slope:.5g} times the original's, plus {offset:.5g}."
        if rms(np.sort(ours) - np.sort(theirs)) < close:
            return "The port has the same values in another order."
    return ""


def channel_statistics(batch: np.ndarray) -> np.ndarray:
    """The mean and the spread of each colour channel, or of the whole array if it has none."""
    values = batch.astype(np.float64)
    axes = (0, *range(2, values.ndim)) if values.ndim >= 4 and values.shape[1] <= 4 else None
    return np.concatenate([np.atleast_1d(values.mean(axes)), np.atleast_1d(values.std(axes))])
