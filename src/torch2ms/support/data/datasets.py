"""Datasets made of other datasets."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from mindspore.dataset.dataloader import Dataset, IterableDataset

from .draws import draws_of

_Sample_co = TypeVar("_Sample_co", covariant=True)


class JoinableDataset(Dataset[_Sample_co]):
    """A dataset that `+` joins to another."""

    def __add__(self, other: Dataset) -> Dataset:
        return ConcatDataset([self, other])


def join_datasets(first: Any, second: Any) -> Any:
    """`first + second`, which MindSpore's datasets lack."""
    if hasattr(first, "__add__"):
        return first + second
    return ChainDataset([first, second]) if isinstance(first, IterableDataset) else ConcatDataset([first, second])


def plain_index(index: Any) -> Any:
    """NumPy's integers as Python's, since a tensor takes no other as an index."""
    if isinstance(index, list):
        return [plain_index(member) for member in index]
    return int(index) if isinstance(index, np.integer) else index


def samples_at(dataset: Any, indices: Sequence[Any]) -> Any:
    """Several samples, fetched at once if the dataset can."""
    if getattr(dataset, "__getitems__", None):
        return dataset.__getitems__(indices)
    return [dataset[index] for index in indices]


class Subset(JoinableDataset[_Sample_co]):
    """The samples at `indices`."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Any) -> Any:
        if isinstance(idx, list):
            return self.dataset[plain_index([self.indices[place] for place in idx])]
        return self.dataset[plain_index(self.indices[idx])]

    def __getitems__(self, indices: Sequence[int]) -> Any:
        if type(self).__getitem__ is not Subset.__getitem__:
            return [self[place] for place in indices]
        return samples_at(self.dataset, plain_index([self.indices[place] for place in indices]))

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(JoinableDataset[_Sample_co]):
    """One dataset after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or any(isinstance(part, IterableDataset) for part in self.datasets):
            raise AssertionError("ConcatDataset takes one or more datasets, none of them iterable-style")
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        return list(itertools.accumulate(map(len, sequence)))

    def __getitem__(self, idx: Any) -> Any:
        if idx < -len(self):
            raise ValueError(f"index {idx} lies before the start of the dataset")
        idx = idx + len(self) if idx < 0 else idx
        part = bisect.bisect_right(self.cumulative_sizes, idx)
        return self.datasets[part][idx - self.cumulative_sizes[part - 1] if part else idx]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset):
    """One iterable-style dataset after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = datasets

    def __add__(self, other: Any) -> ChainDataset:
        return ChainDataset([self, other])

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


class StackDataset(JoinableDataset[_Sample_co]):
    """Datasets side by side: a sample is a tuple, or a dictionary if they are named."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        lengths = {len(part) for part in args or kwargs.values()}
        if len(lengths) != 1 or (args and kwargs):
            raise ValueError("StackDataset takes datasets of one length, either all named or all unnamed")
        self.datasets: Any = args or kwargs
        self._length = lengths.pop()

    def __getitem__(self, index: Any) -> Any:
        if isinstance(self.datasets, dict):
            return {name: part[index] for name, part in self.datasets.items()}
        return tuple(part[index] for part in self.datasets)

    def __len__(self) -> int:
        return self._length


def random_split(dataset: Any, lengths: Sequence[Any], generator: Any = None) -> list[Subset]:
    """Parts of the given lengths or fractions. A seeded generator gives the split that it gave in PyTorch."""
    if math.isclose(sum(lengths), 1) and sum(lengths) <= 1:
        if min(lengths) < 0:
            raise ValueError("a fraction must lie between 0 and 1")
        lengths = [math.floor(len(dataset) * fraction) for fraction in lengths]
        for extra in range(len(dataset) - sum(lengths)):
            lengths[extra % len(lengths)] += 1
    if sum(lengths) != len(dataset):
        raise ValueError(f"the lengths add up to {sum(lengths)}, and the dataset has {len(dataset)} samples")
    order = draws_of(generator).permutation(len(dataset))
    return [Subset(dataset, order[end - length : end]) for end, length in zip(itertools.accumulate(lengths), lengths)]
