"""The random numbers behind shuffling, splits and augmentation.

MindSpore's loader ignores the global seed, so these have a stream of their own. It is the Mersenne Twister, used the
way PyTorch uses it: a seed gives the same split and the same order as it did there.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..features import _if_used


class Draws:
    """A stream of random numbers."""

    def __init__(self, seed: int | None = None) -> None:
        self.state = np.random.RandomState()
        if seed is not None:
            self.seed(seed)

    def seed(self, seed: int) -> None:
        self.state.seed(int(seed) % 2**32)

    def words(self, count: int) -> np.ndarray:
        return self.state.randint(0, 2**32, count, dtype=np.uint32).astype(np.int64)

    @_if_used
    def new_seed(self) -> int:
        high, low = self.words(2).tolist()
        return (high << 32 | low) % 2**63

    @_if_used
    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        start, stop = np.float32(low), np.float32(high)
        return float(np.float32(int(self.words(1)[0]) % 2**24 / 2**24 * float(stop - start) + float(start)))

    @_if_used
    def integer(self, low: int, high: int) -> int:
        """From `low` up to, and without, `high`."""
        return low + int(self.words(1)[0]) % (high - low)

    @_if_used
    def permutation(self, length: int) -> list[int]:
        order = list(range(length))
        for place, word in enumerate(self.words(max(length - 1, 0)).tolist()):
            other = place + word % (length - place)
            order[place], order[other] = order[other], order[place]
        return order


#: Serves whatever was given no generator.
global_draws = Draws()
#: Seeds the first weights of layers, where NumPy's stream must not.
layer_draws = Draws()


def draws_of(generator: Any) -> Draws:
    return global_draws if generator is None else generator.draws


def normal_draws(draws: Draws, shape: tuple[int, ...]) -> np.ndarray:
    """Standard normal float32 numbers, by the Box-Muller method on blocks of sixteen."""

    def transformed(words: np.ndarray) -> np.ndarray:
        blocks = (words % 2**24 / 2**24).astype(np.float32).reshape(-1, 2, 8)
        radius, angle = np.sqrt(-2 * np.log(1 - blocks[:, 0])), np.float32(2 * np.pi) * blocks[:, 1]
        return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()

    count = int(np.prod(shape))
    values = transformed(draws.words(count)[: count - count % 16])
    if count % 16:
        values = np.concatenate([values[: max(count - 16, 0)], transformed(draws.words(16))])[:count]
    return values.reshape(shape)
