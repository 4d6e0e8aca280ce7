"""A loader that can go on from the middle of an epoch. Its state is laid out as torchdata's."""

from __future__ import annotations

import collections
import copy
import itertools
from collections.abc import Iterator
from typing import Any, TypeVar

from mindspore.dataset import dataloader

from ..internals import _has_live_workers
from .collate import _packed
from .datasets import plain_index, samples_at
from .draws import draws_of
from .loader import DataLoader, LoaderIterator, _BaseSeed, _StandIn
from .resuming_samplers import StatefulBatchSampler, StatefulRandomSampler, _has_state, _restore, _state_of

_Sample_co = TypeVar("_Sample_co", covariant=True)


class _Source(_StandIn):
    """Makes batches of a dataset, and knows how far it has come."""

    def __init__(self, loader: StatefulDataLoader) -> None:
        super().__init__(loader.dataset)
        self.is_stream = isinstance(loader.dataset, dataloader.IterableDataset)
        self.is_batched, self.drop_last, self.collate_fn = loader._auto_collation, loader.drop_last, loader.collate_fn
        self.batch_size = loader.batch_size
        self.samples: Any = None
        self.has_ended = False

    def open(self, state: dict | None) -> None:
        state = state or {}
        _restore(self.dataset, state.get("dataset_state"))
        if self.is_stream:
            self.samples, self.has_ended = iter(self.dataset), False
            _restore(self.samples, (state.get("fetcher_state") or {}).get("dataset_iter_state"))

    def state(self) -> dict:
        fetcher = {"dataset_iter_state": _state_of(self.samples), "fetcher_ended": self.has_ended}
        own = None if self.samples is self.dataset else _state_of(self.dataset)
        return {"fetcher_state": fetcher if self.is_stream else None, "dataset_state": own}

    def fetch(self, index: Any) -> Any:
        if not self.is_stream:
            if self.is_batched:
                return self.collate_fn(samples_at(self.dataset, plain_index(list(index))))
            return self.collate_fn(self.dataset[plain_index(index)])
        if not self.is_batched:
            return self.collate_fn(next(self.samples))
        batch = [] if self.has_ended else list(itertools.islice(self.samples, self.batch_size))
        self.has_ended = len(batch) < self.batch_size
        if not batch or (self.has_ended and self.drop_last):
            raise StopIteration
        return self.collate_fn(batch)


def _must_replay(state: dict) -> bool:
    """A stream that keeps no state can only be read again up to the place."""
    stream = state["fetcher_state"]
    return stream is not None and stream["dataset_iter_state"] is None and state["dataset_state"] is None


class _WorkerSource(_Source):
    """In a worker, it answers each turn with the worker's state, and with a list of one batch or of none.

    Every pass begins with an empty turn for each worker. A resumed one has a second for the workers up to the one that
    gave the last batch, so that the turns go round as they did.
    """

    #: The workers' states to start from, which serve only their first pass.
    saved: dict = {}  # noqa: RUF012 (it is replaced, never changed)
    last_worker = -1

    def _begin(self) -> int:
        """Gives the number of empty turns."""
        number = dataloader.get_worker_info().id
        self.open(self.saved.get(f"worker_{number}"))
        turns = 1 + (number <= self.last_worker)
        self.saved, self.last_worker = {}, -1
        return turns

    def _answer(self, *batches: Any) -> tuple[dict, list]:
        state = copy.deepcopy(self.state())  # it is sent later, by another thread
        return {"worker_id": dataloader.get_worker_info().id, **state}, _packed(list(batches))

    def __getitem__(self, turn: tuple) -> tuple[dict, list]:
        kind, index = turn
        if kind == "begin":
            self._begin()
        return self._answer(self.fetch(index)) if kind == "fetch" else self._answer()

    def __iter__(self) -> Iterator[tuple[dict, list]]:
        return itertools.chain.from_iterable(map(_WorkerSource._stream, [self]))  # unlike a generator, this pickles

    def _stream(self) -> Iterator[tuple[dict, list]]:
        for _ in range(self._begin()):
            yield self._answer()
        while True:
            try:
                batch = self.fetch(None)
            except StopIteration:
                break
            yield self._answer(batch)
        yield self._answer()


class _Pass(LoaderIterator):
    def __init__(self, loader: StatefulDataLoader) -> None:
        super().__init__(None, None)
        self._loader, self._finished = loader, False
        self._is_stream = isinstance(loader.dataset, dataloader.IterableDataset)
        self._sampler = None if self._is_stream else loader._index_sampler
        self._open_sampler()
        self._base_seed = draws_of(loader.generator).new_seed()

    def _open_sampler(self) -> None:
        self._indices: Any = itertools.repeat(None) if self._sampler is None else iter(self._sampler)
        self._drawn = 0

    def _sampler_state(self) -> dict:
        of_pass = _state_of(self._indices)
        if self._is_stream and self._loader.batch_size:
            of_pass = {"samples_yielded": self._drawn * self._loader.batch_size}
        return {
            "_index_sampler_state": _state_of(self._sampler), "_sampler_iter_state": of_pass,
            "_sampler_iter_yielded": self._drawn, "_IterableDataset_len_called": None, "_shared_seed": None,
        }  # fmt: skip

    def _restore_sampler(self, state: dict) -> None:
        self._drawn = state["_sampler_iter_yielded"]
        if _has_state(self._sampler) or _has_state(self._indices):
            _restore(self._sampler, state["_index_sampler_state"])
            self._indices = iter(self._sampler or ())
            _restore(self._indices, state["_sampler_iter_state"])
        elif self._sampler is not None:
            self._indices = itertools.islice(self._sampler, self._drawn, None)

    def _next_batch(self) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        try:
            batch = self._next_batch()
        except StopIteration:
            self._finished = True
            raise
        self._num_yielded += 1
        return batch


class _PassInProcess(_Pass):
    def __init__(self, loader: StatefulDataLoader, state: dict | None) -> None:
        super().__init__(loader)
        self._source = _Source(loader)
        if state is None:
            self._source.open(None)
            return
        if "_num_yielded" not in state:
            raise ValueError("this state is of a loader with workers, so num_workers must be the same")
        self._restore_sampler(state)
        self._source.open(state)
        if _must_replay(state):
            for _ in range(state["_num_yielded"]):
                self._source.fetch(None)
        elif self._is_stream:
            self._source.has_ended = state["fetcher_state"]["fetcher_ended"]
        self._num_yielded, self._finished = state["_num_yielded"], state["_iterator_finished"]

    def _next_batch(self) -> Any:
        index = next(self._indices)
        self._drawn += 1
        return self._source.fetch(index)

    def state_dict(self) -> dict:
        progress = {"_num_yielded": self._num_yielded, "_iterator_finished": self._finished}
        return {**self._sampler_state(), **self._source.state(), **progress}


def _as_it_is(answer: Any) -> Any:
    return answer


class _Turns:
    """What the workers of a map-style dataset are asked for. It notes the sampler's state after each batch."""

    def __init__(self, owner: _Pass, workers: int, idle: int) -> None:
        self.owner, self.workers, self.idle = owner, workers, idle
        self.states: collections.deque = collections.deque()

    def __iter__(self) -> Iterator[tuple]:
        yield from [("begin", None)] * self.workers + [("idle", None)] * self.idle
        while (index := next(self.owner._indices, self)) is not self:
            self.owner._drawn += 1
            self.states.append(self.owner._sampler_state())
            yield "fetch", index


class _PassWithWorkers(_Pass):
    def __init__(self, loader: StatefulDataLoader, state: dict | None) -> None:
        super().__init__(loader)
        self._open_sampler()  # torchdata starts the sampler twice, which moves its generator
        source, self._last_worker = _WorkerSource(loader), loader.num_workers - 1
        replayed = 0 if state is None else self._go_back_to(state, source)
        self._turns = _Turns(self, loader.num_workers, source.last_worker + 1)
        self._main_state = self._sampler_state()
        self._native = native = loader._as_native(_BaseSeed(self._base_seed))
        native.dataset, native.collate_fn, native.auto_collation = source, _as_it_is, False
        native.index_sampler = itertools.repeat(None) if self._is_stream else self._turns
        self._batches = iter(native)
        self._greet()
        for _ in range(replayed):
            next(self)
        self._finished = state is not None and state["_iterator_finished"]

    def _go_back_to(self, state: dict, source: _WorkerSource) -> int:
        """Gives the number of batches to read again."""
        snapshot = state.get("_snapshot")
        if not snapshot or snapshot["_main_snapshot"]["_num_workers"] != self._loader.num_workers:
            raise ValueError("this state is of a loader with another num_workers")
        self._base_seed = snapshot["_main_snapshot"]["_base_seed"]
        if any(map(_must_replay, snapshot["_worker_snapshots"].values())):
            return snapshot["_snapshot_step"] + state["_steps_since_snapshot"]
        self._restore_sampler(snapshot["_main_snapshot"])
        self._num_yielded, self._last_worker = snapshot["_snapshot_step"], snapshot["_last_yielded_worker_id"]
        source.saved, source.last_worker = snapshot["_worker_snapshots"], self._last_worker
        return state["_steps_since_snapshot"]

    def _greet(self) -> None:
        self._worker_states: dict[str, dict] = {}
        self._early: collections.deque = collections.deque()
        while len(self._worker_states) < self._loader.num_workers:
            state, batches = next(self._batches)
            if batches:  # with `in_order=False`
                self._early.append((state, batches))
            else:
                self._worker_states[f"worker_{state['worker_id']}"] = state

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        self._open_sampler()
        self._turns.states.clear()
        self._turns.idle, self._last_worker, self._finished = 0, loader.num_workers - 1, False
        self._main_state = self._sampler_state()
        super()._reset(loader)
        self._greet()

    def _next_batch(self) -> Any:
        batches: list = []
        while not batches:
            state, batches = self._early.popleft() if self._early else next(self._batches)
            self._worker_states[f"worker_{state['worker_id']}"] = state
        self._last_worker = state["worker_id"]
        self._drawn += self._is_stream
        self._main_state = self._sampler_state() if self._is_stream else self._turns.states.popleft()
        return batches[0]

    def _shutdown_workers(self) -> None:
        self._batches.terminate()

    def state_dict(self) -> dict:
        main = {**self._main_state, "_num_workers": self._loader.num_workers, "_base_seed": self._base_seed}
        snapshot = {
            "_snapshot_step": self._num_yielded, "_last_yielded_worker_id": self._last_worker,
            "_main_snapshot": main, "_worker_snapshots": dict(self._worker_states),
        }  # fmt: skip
        return {"_snapshot": snapshot, "_steps_since_snapshot": 0, "_iterator_finished": self._finished}


class StatefulDataLoader(DataLoader[_Sample_co]):
    """`state_dict()` tells where the latest pass stands. After `load_state_dict`, the next pass starts there."""

    def __init__(
        self, dataset: Any, batch_size: int | None = 1, shuffle: bool | None = None, sampler: Any = None,
        batch_sampler: Any = None, *args: Any, snapshot_every_n_steps: int | None = 1, **options: Any,
    ) -> None:  # fmt: skip
        is_stream = isinstance(dataset, dataloader.IterableDataset)
        super().__init__(dataset, batch_size, shuffle, sampler, batch_sampler, *args, **options)
        if shuffle and not is_stream:
            object.__setattr__(self, "sampler", StatefulRandomSampler(dataset, generator=self.generator))
        if batch_sampler is None and batch_size is not None and not is_stream:
            object.__setattr__(self, "batch_sampler", StatefulBatchSampler(self.sampler, batch_size, self.drop_last))
        self.snapshot_every_n_steps = snapshot_every_n_steps
        self.next_iter_state: dict | None = None
        self._pass: Any = None
        self._is_unused = False

    def _get_iterator(self) -> LoaderIterator:
        state, self.next_iter_state = self.next_iter_state, None
        return (_PassWithWorkers if self.num_workers else _PassInProcess)(self, state)

    def _start_pass(self) -> None:
        if self.persistent_workers and self._pass is not None and _has_live_workers(self._pass._native):
            self._pass._reset(self)
        else:
            self._pass = self._get_iterator()

    def __iter__(self) -> LoaderIterator:
        if not self._is_unused:
            self._start_pass()
        self._is_unused = False
        if self._pass._finished:  # it was saved after its last batch
            self._start_pass()
        return self._pass

    def state_dict(self) -> dict:
        if self._pass is None:
            self._pass, self._is_unused = self._get_iterator(), True
        return self._pass.state_dict()

    def load_state_dict(self, state_dict: dict) -> None:
        self._pass, self._is_unused = None, False
        self.next_iter_state = state_dict or self.next_iter_state
