"""Samplers that follow the seed."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import mindspore as ms
import numpy as np
from mindspore.dataset import dataloader

from .draws import Draws, draws_of, global_draws

_Index_co = TypeVar("_Index_co", covariant=True)


class RandomSampler(dataloader.RandomSampler):
    def __init__(
        self, data_source: Any, replacement: bool = False, num_samples: int | None = None, generator: Any = None
    ) -> None:
        super().__init__(data_source, replacement, num_samples)
        if self.num_samples <= 0:
            raise ValueError(f"num_samples should be a positive integer value, but got num_samples={self.num_samples}")
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        length = len(self.data_source)
        draws = Draws(global_draws.new_seed()) if self.generator is None else draws_of(self.generator)
        if self.replacement:
            for start in range(0, self.num_samples, 32):  # lazily, as num_samples may stand for "without end"
                yield from (draws.words(min(32, self.num_samples - start)) % length).tolist()
        else:
            for _ in range(self.num_samples // length):
                yield from draws.permutation(length)
            yield from draws.permutation(length)[: self.num_samples % length]


class SubsetRandomSampler(dataloader.Sampler):
    def __init__(self, indices: Sequence[int], generator: Any = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for place in draws_of(self.generator).permutation(len(self.indices)):
            yield self.indices[place]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(dataloader.Sampler):
    def __init__(self, weights: Any, num_samples: int, replacement: bool = True, generator: Any = None) -> None:
        weights = np.array(weights, np.float64)
        if not isinstance(num_samples, int) or num_samples <= 0:
            raise ValueError(f"num_samples should be a positive integer value, but got num_samples={num_samples}")
        if weights.ndim != 1:
            raise ValueError(f"weights should have one axis, but have the shape {weights.shape}")
        self.weights = ms.Tensor(weights)
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        weights, draws = np.asarray(self.weights, np.float64), draws_of(self.generator)
        if not np.isfinite(weights).all() or weights.min() < 0 or weights.sum() <= 0:
            raise RuntimeError("the weights must be finite, not negative, and not all zero")
        if self.replacement:
            high, low = draws.words(2 * self.num_samples).reshape(-1, 2).T
            points = (high % 2**21 * 2**32 + low) / 2**53
            totals = np.cumsum(weights)
            yield from np.searchsorted(totals / totals[-1], points).tolist()
        elif self.num_samples > len(weights):
            raise RuntimeError(f"cannot draw {self.num_samples} of {len(weights)} samples without replacement")
        else:
            keys = weights / draws.state.exponential(size=len(weights))
            yield from np.argsort(-keys)[: self.num_samples].tolist()

    def __len__(self) -> int:
        return self.num_samples


class DistributedSampler(dataloader.DistributedSampler[_Index_co]):
    """Gives each process the share that PyTorch gave it."""

    def __init__(
        self,
        dataset: Any,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        num_replicas = ms.communication.get_group_size() if num_replicas is None else num_replicas
        rank = ms.communication.get_rank() if rank is None else rank
        super().__init__(dataset, int(num_replicas), int(rank), bool(shuffle), int(seed), bool(drop_last))
        self.total_size = self.total_samples

    def __iter__(self) -> Iterator[int]:
        length = len(self.dataset)
        order = Draws(self.seed + self.epoch).permutation(length) if self.shuffle else range(length)
        return itertools.islice(itertools.cycle(order), self.rank, self.total_size, self.num_replicas)

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch
