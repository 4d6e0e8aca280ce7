"""The order in which PyTorch's CPU kernels leave equal values.

They call `sort`, `nth_element` and `partial_sort` of GCC's C++ library, which are not stable, but always give the same
order. These functions take the same steps on a `part`: an array of two rows, the values' ranks and their places.
"""

from __future__ import annotations

import numpy as np

#: A part of at most this length is sorted by insertion, which is stable.
_SHORT_PART = 16
#: From this length on, PyTorch sorts a vector of integers upwards by radix, which is stable.
_RADIX_LENGTH = 32768


def _ranked(row: np.ndarray, descending: bool) -> np.ndarray:
    """The rank of each value above its place. NaN is the largest value."""
    ranks = np.unique(row, return_inverse=True)[1]
    return np.stack([-ranks if descending else ranks, np.arange(len(row))])


def _in_order(part: np.ndarray) -> np.ndarray:
    return part[:, part[0].argsort(kind="stable")]


def _partition(part: np.ndarray) -> int:
    """Around the median of three. Gives the start of the second half."""
    ranks, middle = part[0], part.shape[1] // 2
    a, b, c = ranks[1], ranks[middle], ranks[-1]
    pivot = (middle if b < c else -1 if a < c else 1) if a < b else (1 if a < c else -1 if b < c else middle)
    part[:, [0, pivot]] = part[:, [pivot, 0]]
    left, right = np.flatnonzero(ranks[1:] >= ranks[0]) + 1, np.flatnonzero(ranks <= ranks[0])[::-1]
    count = np.count_nonzero(left[: len(right)] < right[: len(left)])
    part[:, left[:count]], part[:, right[:count]] = part[:, right[:count]], part[:, left[:count]]
    return int(min([*left[count : count + 1], *right[:count][-1:]]))


def _sift(heap: list, start: int, item: list) -> None:
    hole = start
    while (child := 2 * hole + 1) < len(heap):
        child += child + 1 < len(heap) and heap[child + 1][0] >= heap[child][0]
        heap[hole], hole = heap[child], child
    while hole > start and heap[parent := (hole - 1) // 2][0] < item[0]:
        heap[hole], hole = heap[parent], parent
    heap[hole] = item


def _select_by_heap(part: np.ndarray, count: int) -> list:
    """A heap of the `count` smallest."""
    heap = part[:, :count].T.tolist()
    for start in reversed(range(count // 2)):
        _sift(heap, start, heap[start])
    for item in part[:, count:][:, part[0, count:] < heap[0][0]].T.tolist():
        if item[0] < heap[0][0]:
            _sift(heap, 0, item)
    return heap


def _sort_by_heap(part: np.ndarray, count: int) -> None:
    heap = _select_by_heap(part, count)
    for end in reversed(range(count)):
        part[:, end], item = heap[0], heap.pop()
        if heap:
            _sift(heap, 0, item)


def _introsort(part: np.ndarray, depth: int | None = None) -> None:
    length = part.shape[1]
    depth = 2 * (length.bit_length() - 1) if depth is None else depth
    if length <= _SHORT_PART or len(np.unique(part[0])) == length:
        part[...] = _in_order(part)
    elif not depth:
        _sort_by_heap(part, length)
    else:
        cut = _partition(part)
        _introsort(part[:, :cut], depth - 1)
        _introsort(part[:, cut:], depth - 1)


def _select(part: np.ndarray, nth: int) -> None:
    """Put the right value at `nth`, and no larger one before it."""
    for _ in range(2 * (part.shape[1].bit_length() - 1)):
        if part.shape[1] > 3:
            cut = _partition(part)
            part, nth = (part[:, cut:], nth - cut) if cut <= nth else (part[:, :cut], nth)
    if part.shape[1] > 3:
        heap = _select_by_heap(part, nth + 1)
        heap[0], heap[nth] = heap[nth], heap[0]
        part[:, : nth + 1] = np.transpose(heap)
    else:
        part[...] = _in_order(part)


def _has_ties(ordered: np.ndarray) -> np.ndarray:
    """For each sorted row."""
    before, after = ordered[..., :-1], ordered[..., 1:]
    return ((before == after) | ((before != before) & (after != after))).any(-1)  # noqa: PLR0124


def _sort_may_be_unstable(shape: tuple, dim: int, is_integral: bool, descending: bool) -> bool:
    is_by_radix = is_integral and not descending and len(shape) == 1 and shape[0] >= _RADIX_LENGTH
    return shape[dim] > _SHORT_PART and not is_by_radix


def _places_of_sort(row: np.ndarray, descending: bool) -> np.ndarray:
    _introsort(part := _ranked(row, descending))
    return part[1]


def _places_of_topk(row: np.ndarray, k: int, largest: bool, is_sorted: bool) -> np.ndarray:
    part = _ranked(row, largest)
    if k * 64 <= len(row):
        _sort_by_heap(part, k)
    else:
        _select(part, k - 1)
        if is_sorted:
            _introsort(part[:, : k - 1])
    return part[1, :k]
