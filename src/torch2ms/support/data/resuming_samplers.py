"""Samplers that can go on from the middle of an epoch. Their state is laid out as torchdata's."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterator
from typing import Any

import mindspore as ms
import numpy as np
from mindspore.dataset import dataloader

from .draws import Draws, draws_of, global_draws
from .samplers import DistributedSampler

#: PyTorch's random state: the seed, the words left, a flag, the next word's place, the words, and unused normals.
_TWISTER = struct.Struct("<QiiQ624Q40x")


def _has_state(value: Any) -> bool:
    return hasattr(value, "state_dict") and hasattr(value, "load_state_dict")


def _state_of(value: Any) -> Any:
    return value.state_dict() if _has_state(value) else None


def _restore(value: Any, state: Any) -> None:
    if state is not None and _has_state(value):
        value.load_state_dict(state)


def _packed_state(draws: Draws) -> ms.Tensor:
    state: Any = draws.state.get_state()
    data = _TWISTER.pack(0, 625 - state[2], 1, state[2], *state[1].tolist())
    return ms.Tensor(np.frombuffer(data, np.uint8).copy())


def _unpack_state(draws: Draws, state: ms.Tensor) -> None:
    _, left, _, _, *words = _TWISTER.unpack(state.asnumpy().tobytes())
    draws.state.set_state(("MT19937", np.array(words, np.uint32), 625 - left, 0, 0.0))


class _RandomPass:
    def __init__(self, sampler: StatefulRandomSampler) -> None:
        self.sampler = sampler
        self._start()

    def _start(self) -> None:
        self.first_state, self.yielded = _packed_state(self.sampler._draws), 0
        self.waiting = self._draw()

    def _draw(self) -> list[int]:
        length, draws = len(self.sampler.data_source), self.sampler._draws
        return ((draws.words(32) % length).tolist() if self.sampler.replacement else draws.permutation(length))[::-1]

    def __iter__(self) -> _RandomPass:
        return self

    def __next__(self) -> int:
        if self.yielded == len(self.sampler):
            raise StopIteration
        self.waiting = self.waiting or self._draw()
        self.yielded += 1
        return self.waiting.pop()

    def state_dict(self) -> dict:
        return {"yielded": self.yielded, "generator": self.first_state}

    def load_state_dict(self, state_dict: dict) -> None:
        _unpack_state(self.sampler._draws, state_dict["generator"])
        self._start()
        for _ in range(state_dict["yielded"]):
            next(self)


class StatefulRandomSampler(dataloader.RandomSampler):
    def __init__(
        self, data_source: Any, replacement: bool = False, num_samples: int | None = None, generator: Any = None
    ) -> None:
        super().__init__(data_source, replacement, num_samples)
        self.generator, self._own = generator, Draws(global_draws.new_seed()) if generator is None else None

    @property
    def _draws(self) -> Draws:
        return draws_of(self.generator) if self.generator is not None or self._own is None else self._own

    def __iter__(self) -> Iterator[int]:
        return _RandomPass(self)


class _BatchPass:
    def __init__(self, batches: StatefulBatchSampler) -> None:
        self.batches, self.indices, self.yielded = batches, iter(batches.sampler), 0

    def __iter__(self) -> _BatchPass:
        return self

    def __next__(self) -> list:
        batch = list(itertools.islice(self.indices, self.batches.batch_size))
        self.yielded += len(batch)
        if not batch or (self.batches.drop_last and len(batch) < self.batches.batch_size):
            raise StopIteration
        return batch

    def state_dict(self) -> dict:
        parts = {"sampler_state": self.batches.sampler, "sampler_iter_state": self.indices}
        states = {name: part.state_dict() for name, part in parts.items() if _has_state(part)}
        return {"samples_yielded": self.yielded, **states}

    def load_state_dict(self, state_dict: dict) -> None:
        sampler, self.yielded = self.batches.sampler, state_dict["samples_yielded"]
        _restore(sampler, state_dict.get("sampler_state"))
        self.indices = iter(sampler)
        _restore(self.indices, state_dict.get("sampler_iter_state"))
        for _ in range(0 if _has_state(sampler) or _has_state(self.indices) else self.yielded):
            next(self.indices)


class StatefulBatchSampler(dataloader.BatchSampler):
    def __iter__(self) -> Iterator[list]:
        return _BatchPass(self)


class StatefulDistributedSampler(DistributedSampler):
    yielded = 0
    next_yielded: int | None = None

    def __iter__(self) -> Iterator[int]:
        self.yielded, self.next_yielded = self.next_yielded or 0, None
        for index in itertools.islice(super().__iter__(), self.yielded, None):
            self.yielded += 1
            yield index

    def state_dict(self) -> dict:
        return {"yielded": self.yielded}

    def load_state_dict(self, state_dict: dict) -> None:
        if state_dict.get("yielded", -1) < 0:
            raise ValueError("the state of a sampler needs `yielded`, which is not negative")
        self.next_yielded = state_dict["yielded"]
