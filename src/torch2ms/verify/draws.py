"""Random numbers that both runs share, so that dropout, sampling and shuffling cause no difference."""

from __future__ import annotations

import contextlib
import functools
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .tracing import Patches

SEED = 0
_STREAMS = ("uniform", "normal", "dropout")


def _stream(kind: str, size: int, number: int) -> np.random.RandomState:
    # The sequence of this generator is frozen, so a recording outlives versions of NumPy.
    return np.random.mtrand.RandomState([SEED, _STREAMS.index(kind), size % 2**32, number])


class Draws:
    """The n-th draw of a kind and a size is the same in both runs, whatever else is drawn in between."""

    def __init__(self, note: Callable[[str, tuple[int, ...]], None]) -> None:
        self._counts: Counter[tuple[str, int]] = Counter()
        self._note = note
        self.count = 0

    def _next(self, kind: str, shape: Sequence[int]) -> np.random.RandomState:
        size = math.prod(shape)
        self._note(kind, tuple(shape))
        self._counts[kind, size] += 1
        self.count += 1
        return _stream(kind, size, self._counts[kind, size])

    def uniform(self, shape: Sequence[int]) -> np.ndarray:
        """Values strictly between 0 and 1, which float32 holds exactly."""
        cells = np.floor(self._next("uniform", shape).random_sample(tuple(shape)) * 2**23)
        return np.asarray((cells + 0.5) / 2**23)

    def normal(self, shape: Sequence[int]) -> np.ndarray:
        return np.asarray(self._next("normal", shape).standard_normal(tuple(shape)), np.float32).astype(np.float64)

    def integers(self, low: int, high: int, shape: Sequence[int]) -> np.ndarray:
        return np.asarray(low + np.floor(self.uniform(shape) * (high - low)), np.int64)

    def permutation(self, length: int) -> np.ndarray:
        return np.argsort(self.uniform((length,)), kind="stable")

    def choices(self, weights: np.ndarray, count: int, replacement: bool) -> np.ndarray:
        """Indices along the last axis, by a race: rounding in the weights almost never changes the winner."""
        weights = weights.astype(np.float64)
        if not replacement or count == 1:
            return np.argsort(weights / np.log(self.uniform(weights.shape)), kind="stable")[..., :count]
        return np.concatenate([self.choices(weights, 1, False) for _ in range(count)], -1)


@functools.lru_cache(maxsize=32)
def _mask_values(size: int) -> np.ndarray:
    return _stream("dropout", size, 0).random_sample(size).astype(np.float32)


def dropout_mask(shape: Sequence[int], rate: float) -> np.ndarray:
    """What dropout multiplies by. It depends on the size alone, so a pass that is made twice gets it twice."""
    rate = round(rate, 6)
    kept = _mask_values(math.prod(shape)).reshape(tuple(shape)) >= rate
    return np.asarray(kept / (1 - rate) if rate < 1 else kept * 0.0)


def seed_everything() -> None:
    random.seed(SEED)
    np.random.seed(SEED)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Give one batch its own stream of Python's and NumPy's numbers, and leave the program's as they were."""
    states: Any = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.mtrand.seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def keep_order(patches: Patches, note: Callable[[], None]) -> None:
    """Switch off the shuffles of Python and NumPy, and seed generators that were given no seed."""

    def shuffle(*arguments: Any, **options: Any) -> None:
        note()

    def permutation(x: Any, axis: int = 0) -> np.ndarray:
        note()
        return np.arange(x) if isinstance(x, (int, np.integer)) else np.array(x)

    class StandsIn(type):
        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, cls.__bases__[0])

    def ordered(base: type, **more: Any) -> type:
        members = {"shuffle": staticmethod(shuffle), "permutation": staticmethod(permutation), **more}
        return StandsIn(base.__name__, (base,), members)

    def start(self: Any, seed: Any = None) -> None:
        np.random.mtrand.RandomState.__init__(self, SEED if seed is None else seed)

    generator, default_rng = ordered(np.random.Generator), np.random.default_rng
    patches.set(np.random, "RandomState", ordered(np.random.RandomState, __init__=start))
    patches.set(np.random, "default_rng", lambda seed=None: generator(default_rng(seed or SEED).bit_generator))
    patches.set(np.random, "permutation", permutation)
    for owner in (np.random, random, random.Random):
        patches.set(owner, "shuffle", shuffle)


def numpy_functions(draws: Draws) -> dict[str, Callable[..., Any]]:
    """NumPy's everyday random functions on shared draws, for a port that uses them where the original used PyTorch."""

    def shape(size: Any, *parameters: Any) -> tuple[int, ...]:
        return np.broadcast(0, *parameters).shape if size is None else tuple(np.atleast_1d(size).tolist())

    def normal(loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + scale * draws.normal(shape(size, loc, scale))

    def uniform(low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + (np.asarray(high) - low) * draws.uniform(shape(size, low, high))

    def randint(low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return draws.integers(low, high, shape(size, low, high)).astype(dtype)[()]

    return {
        "normal": normal,
        "randn": lambda *size: normal(size=size or None),
        "standard_normal": functools.partial(normal, 0.0, 1.0),
        "uniform": uniform,
        "rand": lambda *size: uniform(size=size or None),
        "random": functools.partial(uniform, 0.0, 1.0),
        "random_sample": functools.partial(uniform, 0.0, 1.0),
        "randint": randint,
    }
