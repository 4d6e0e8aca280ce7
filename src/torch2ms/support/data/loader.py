"""MindSpore's loader, made to follow the seed."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import mindspore as ms
import numpy as np
from mindspore.dataset import dataloader

from ..features import _CATCHES_ERRORS, _LOADER_OPTIONS, _WORKERS, _if_used, _used_by_port
from ..hardware import _on_cpu
from ..internals import _has_live_workers
from ..kernel_seeds import set_kernel_seeds
from ..omitted import _left_out
from .collate import ForWorkers, default_collate, is_recorded
from .datasets import plain_index, samples_at
from .draws import draws_of, global_draws
from .samplers import RandomSampler

_Sample_co = TypeVar("_Sample_co", covariant=True)
#: What a loader's samplers were built from, so that a later change would be missed.
_SETTLED = ("batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers")


class _StandIn:
    """Takes the dataset's place while MindSpore starts its workers."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset


class _Unopened(_StandIn):
    """An iterable dataset that only the workers open. MindSpore would call its `__iter__` in the main process too."""

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain(self.dataset)


class _ByIndex(_StandIn):
    """Gives the sample at an index, or all the samples of a batch."""

    def __init__(self, dataset: Any, is_batched: bool) -> None:
        self.dataset, self.is_batched = dataset, is_batched

    def __getitem__(self, index: Any) -> Any:
        return (
            samples_at(self.dataset, plain_index(list(index))) if self.is_batched else self.dataset[plain_index(index)]
        )


class _BaseSeed:
    """Stands in for the generator from which MindSpore draws the workers' seed, so that they get PyTorch's."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def integers(self, **_: Any) -> int:
        return self.seed


class _WorkerStart:
    """Gives each worker its own augmentation, then calls the user's function."""

    def __init__(self, then: Callable[[int], None] | None) -> None:
        self.then = then

    def __call__(self, worker_id: int) -> None:
        worker = dataloader.get_worker_info()
        random.seed(worker.seed)  # MindSpore keeps only 32 bits of it
        global_draws.seed(worker.seed)
        set_kernel_seeds(worker.seed % 2**31)
        if isinstance(worker.dataset, _StandIn):
            vars(worker)["dataset"] = worker.dataset.dataset
        if self.then is not None:
            self.then(worker_id)


class _WholeBatches:
    """Stands in for the loader's fetcher where a dataset can give a batch at once."""

    def __init__(self, fetch: Callable[[Any], Any]) -> None:
        self.fetch = fetch


class LoaderIterator:
    """One pass over a loader."""

    def __init__(self, native: Any, batches: Any) -> None:
        self._native, self._batches, self._num_yielded = native, batches, 0

    def __iter__(self) -> LoaderIterator:
        return self

    def __len__(self) -> int:
        return len(self._batches)

    def __next__(self) -> Any:
        batch = next(self._batches)
        self._num_yielded += 1
        return batch

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        self._batches.reset()
        self._num_yielded = 0


class InProcessIterator(LoaderIterator):
    """A pass without workers."""


class WorkersIterator(LoaderIterator):
    def _shutdown_workers(self) -> None:
        self._batches.terminate()


class DataLoader(dataloader.DataLoader[_Sample_co]):
    """Shuffles and seeds its workers from the global seed, or from `generator`, and keeps dtypes when it collates."""

    if _CATCHES_ERRORS:
        __initialized = False

        def __setattr__(self, name: str, value: Any) -> None:
            if self.__initialized and name in _SETTLED:
                raise ValueError(f"{name} attribute should not be set after {type(self).__name__} is initialized")
            super().__setattr__(name, value)

    def __init__(
        self, dataset: Any, batch_size: int | None = 1, shuffle: bool | None = None, sampler: Any = None,
        batch_sampler: Any = None, num_workers: int = 0, collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False, drop_last: bool = False, timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None, multiprocessing_context: Any = None,
        generator: Any = None, *, prefetch_factor: int | None = None, persistent_workers: bool = False,
        pin_memory_device: str = "", in_order: bool = True,
    ) -> None:  # fmt: skip
        has_order = sampler is not None or batch_sampler is not None or isinstance(dataset, dataloader.IterableDataset)
        if shuffle and not has_order:
            shuffle, sampler = False, RandomSampler(dataset, generator=generator)
        if collate_fn is None:
            is_batched = batch_size is not None or batch_sampler is not None
            collate_fn = default_collate if is_batched else dataloader.default_convert
        super().__init__(
            dataset, batch_size, bool(shuffle), sampler, batch_sampler, int(num_workers), collate_fn, bool(pin_memory),
            bool(drop_last), timeout, worker_init_fn, multiprocessing_context, prefetch_factor=prefetch_factor,
            persistent_workers=bool(persistent_workers), in_order=in_order,
        )  # fmt: skip
        self.generator: Any = generator
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        if _WORKERS and multiprocessing_context is None:
            self.multiprocessing_context: Any = None
        if _WORKERS:
            self._iterator: LoaderIterator | None = None
        if _CATCHES_ERRORS:
            self.__initialized = True

    @property
    @_if_used
    def _auto_collation(self) -> bool:
        return self.batch_sampler is not None

    @property
    @_if_used
    def _index_sampler(self) -> Any:
        return self.batch_sampler if self._auto_collation else self.sampler

    if _LOADER_OPTIONS:

        def __len__(self) -> int:
            is_iterable = isinstance(self.dataset, dataloader.IterableDataset)
            return super().__len__() if is_iterable else len(self._index_sampler)

    def __iter__(self) -> Any:
        if _WORKERS and self.persistent_workers and self.num_workers:
            if self._iterator is not None and _has_live_workers(self._iterator._native):  # they have their seeds
                self._iterator._reset(self)
            else:
                self._iterator = self._get_iterator()
            return self._iterator
        if _LOADER_OPTIONS:
            return self._get_iterator() if _WORKERS else self._start(self._as_native())
        else:
            if self.num_workers:
                _left_out("num_workers")
            draws_of(self.generator).new_seed()  # PyTorch draws one for workers, even if there are none
            return super().__iter__()

    @_if_used
    def _get_iterator(self) -> LoaderIterator:
        native = self._as_native()
        return (WorkersIterator if native.num_workers else InProcessIterator)(native, self._start(native))

    @_if_used
    def _start(self, native: Any) -> Any:
        batches = iter(native)
        if _used_by_port("TensorDataset") and not native.num_workers and _has_plain_rows(self):
            batches.dataset_fetcher = _WholeBatches(self._rows)
        return batches

    @_if_used
    def _as_native(self, seed: Any = None) -> Any:
        """MindSpore's loader for one pass. This one is left as it is, since libraries read it back and rebuild it."""
        if not _WORKERS and self.num_workers:
            _left_out("num_workers")
        native = object.__new__(dataloader.DataLoader)
        vars(native).update({name: value for name, value in vars(self).items() if name not in ("_iterator", "_pass")})
        native.index_sampler, native.auto_collation = self._index_sampler, self._auto_collation
        if not isinstance(self.dataset, dataloader.IterableDataset):
            native.dataset, native.auto_collation = _ByIndex(self.dataset, self._auto_collation), False
        native.pin_memory = bool(self.pin_memory) and not _on_cpu()
        if not _WORKERS:
            draws_of(self.generator).new_seed()  # PyTorch draws one for workers, even if there are none
        if _WORKERS:
            self._prepare_workers(native, seed or _BaseSeed(draws_of(self.generator).new_seed()))
        return native

    @_if_used
    def _prepare_workers(self, native: Any, seed: _BaseSeed) -> None:
        if self.num_workers:
            native.collate_fn = ForWorkers(self.collate_fn)
            if isinstance(self.dataset, dataloader.IterableDataset):
                native.dataset = _Unopened(self.dataset)
        context = self.multiprocessing_context or ms.multiprocessing
        native.multiprocessing_context = (
            ms.multiprocessing.get_context(context) if isinstance(context, str) else context
        )
        native.generator, native.worker_init_fn = seed, _WorkerStart(self.worker_init_fn)

    @_if_used
    def _rows(self, indices: Any) -> list[ms.Tensor]:
        rows = [int(index) for index in indices]
        return [ms.from_numpy(np.ascontiguousarray(t.asnumpy()[rows])) for t in self.dataset.tensors]


def _has_plain_rows(loader: DataLoader) -> bool:
    """A batch is some rows of some tensors, so it need not be taken apart and stacked again."""
    return (
        loader._auto_collation
        and type(dataset := loader.dataset) is dataloader.TensorDataset
        and loader.collate_fn is default_collate
        and all(isinstance(t, ms.Tensor) and t.dtype != ms.bfloat16 and not is_recorded(t) for t in dataset.tensors)
    )
