"""The tie between one tensor of the original and the tensor, or the tensors, that hold it in the port."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .tensors import overwrite, to_array


def _squeezed(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(length for length in shape if length != 1)


def fits(theirs: Sequence[int], ours: Sequence[int]) -> bool:
    """The shapes are the same but for axes of length one."""
    return _squeezed(theirs) == _squeezed(ours)


def fits_transposed(theirs: Sequence[int], ours: Sequence[int]) -> bool:
    return len(theirs) == 2 and tuple(theirs) == tuple(ours)[::-1] and not fits(theirs, ours)


class Link:
    def __init__(self, shape: Sequence[int], parts: list[Any], find: Callable[[], Any] | None = None) -> None:
        """Several parts are the original's rows, in order. `find` looks up a buffer, which may be assigned anew."""
        self.shape, self._parts, self._find = tuple(shape), parts, find

    @property
    def parts(self) -> list[Any]:
        found = self._find() if self._find else None
        return self._parts if found is None else [found]

    @property
    def is_possible(self) -> bool:
        return sum(part.size for part in self.parts) == math.prod(self.shape)

    def join(self, arrays: list[np.ndarray]) -> np.ndarray:
        """Arrays like the parts, as one array like the original's."""
        if len(arrays) > 1:
            return np.concatenate([array.reshape(-1) for array in arrays]).reshape(self.shape)
        return arrays[0].T if fits_transposed(self.shape, arrays[0].shape) else arrays[0].reshape(self.shape)

    def split(self, array: np.ndarray) -> list[np.ndarray]:
        if fits_transposed(self.shape, self.parts[0].shape):
            return [array.T]
        ends = np.cumsum([part.size for part in self.parts])[:-1]
        return [piece.reshape(part.shape) for piece, part in zip(np.split(array.reshape(-1), ends), self.parts)]

    def read(self) -> np.ndarray:
        arrays = [to_array(part) for part in self.parts]
        return self.join(arrays) if self.is_possible else arrays[0]  # a cache may have grown

    def write(self, array: np.ndarray) -> None:
        if array.size != sum(part.size for part in self.parts):
            return
        for part, piece in zip(self.parts, self.split(array)):
            if (written := overwrite(part, piece)) is not part:
                part.assign_value(written)
