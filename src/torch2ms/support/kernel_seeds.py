"""The seeds of MindSpore's random kernels.

Under a global seed, each call of a random function is seeded from that seed and a counter for the function.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .features import _used_by_port
from .internals import _seed_state, _set_seed_state

#: How often each function has taken a seed.
seeded_calls: Counter[str] = Counter()


class _Counters(dict):
    """Counters that take another path for each function.

    MindSpore's all start at 0 and take equal steps. `ops.randn` and `ops.randn_like` then give the same numbers, and
    `ops.multinomial` follows the mask of `ops.dropout`.
    """

    def __setitem__(self, key: tuple, value: int) -> None:
        if _used_by_port("seeded_calls"):
            seeded_calls[key[0]] += key in self
        digest = hashlib.blake2b(f"{key[0]} {value} {_seed_state()[0]}".encode(), digest_size=6).digest()
        super().__setitem__(key, int.from_bytes(digest, "little"))


class _Refusing(dict):
    def __setitem__(self, key: tuple, value: int) -> None:
        raise SeededDrawError


class SeededDrawError(RuntimeError):
    """A random function was called where `refusing_seeded_draws` forbids it."""


def kernel_seeds() -> tuple[int | None, list[list]]:
    """The global seed, and a row for each counter."""
    global_seed, counters = _seed_state()
    return global_seed, [[*key, count] for key, count in counters.items()]


def set_kernel_seeds(global_seed: int | None, counters: Iterable[list] = ()) -> None:
    _set_seed_state(global_seed, _Counters({(name, seed): count for name, seed, count in counters}))


@contextmanager
def refusing_seeded_draws() -> Iterator[None]:
    """Inside the block, a random function raises if there is a global seed."""
    global_seed, counters = _seed_state()
    _set_seed_state(global_seed, _Refusing())
    try:
        yield
    finally:
        _set_seed_state(global_seed, counters)
