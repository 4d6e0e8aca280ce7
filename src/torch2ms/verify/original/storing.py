"""Arrays on their way into the recording. Those of a step that may not be worth keeping wait in memory."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..recording import Writer, key_of


class Store:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self._written: set[str] = set()
        self._held: dict[str, tuple[np.ndarray, str]] = {}
        self._held_size = 0

    @property
    def room(self) -> int:
        return self.writer.cap - self.writer.size

    def write(self, array: np.ndarray, precision: str) -> str:
        key = self.writer.add(array, precision)
        self._written.add(key)
        return key

    def hold(self, array: np.ndarray, precision: str) -> str:
        """What could never be written is not held either."""
        key = key_of(array)
        if key not in self._written and key not in self._held and self._held_size + array.nbytes <= self.room:
            self._held[key] = array.copy(), precision
            self._held_size += array.nbytes
        return key

    def cost(self, keys: Iterable[str]) -> float:
        """The bytes that these would add to the recording."""
        fresh = set(keys) - self._written
        return sum(self._held[key][0].nbytes for key in fresh) if fresh <= self._held.keys() else float("inf")

    def keep(self, keys: Iterable[str], limit: float) -> bool:
        """Write all of these if they are within a limit, or else none."""
        keys = list(dict.fromkeys(keys))
        if self.cost(keys) > min(limit, self.room):
            return False
        for key in keys:
            if key not in self._written:
                self.write(*self._held[key])
        return True

    def release(self) -> None:
        self._held, self._held_size = {}, 0
