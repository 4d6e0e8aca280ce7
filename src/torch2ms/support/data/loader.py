"""MindSpore's loader, made to follow the seed."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any

import mindspore as ms
import numpy as np
from mindspore.dataset import dataloader

from ..internals import _has_live_workers
from ..kernel_seeds import set_kernel_seeds
from .collate import ForWorkers, default_collate, is_recorded
from .datasets import plain_index, samples_at
from .draws import draws_of, global_draws
from .samplers import RandomSampler


class _StandIn:
    """Takes the dataset's place while MindSpore starts its workers."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset


class _Unopened(_StandIn):
    """An iterable dataset that only the workers open. MindSpore would call its `__iter__` in the main process too."""

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain(self.dataset)


class _ByIndex(_StandIn):
    """Gives the sample at an index."""

    def __getitem__(self, index: Any) -> Any:
        return self.dataset[plain_index(index)]


class _ByBatch(_StandIn):
    """Gives all the samples of a batch."""

    def __getitem__(self, indices: Any) -> Any:
        return samples_at(self.dataset, plain_index(list(indices)))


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


class DataLoader(dataloader.DataLoader):
    """Shuffles and seeds its workers from the global seed, or from `generator`, and keeps dtypes when it collates."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Any = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if (
            shuffle
            and sampler is None
            and batch_sampler is None
            and not isinstance(dataset, dataloader.IterableDataset)
        ):
            shuffle, sampler = False, RandomSampler(dataset, generator=generator)
        if collate_fn is None:
            is_batched = batch_size is not None or batch_sampler is not None
            collate_fn = default_collate if is_batched else dataloader.default_convert
        super().__init__(
            dataset,
            batch_size,
            bool(shuffle),
            sampler,
            batch_sampler,
            int(num_workers),
            collate_fn,
            bool(pin_memory) and ms.get_context("device_target") != "CPU",
            bool(drop_last),
            timeout,
            worker_init_fn,
            multiprocessing_context,
            prefetch_factor=prefetch_factor,
            persistent_workers=bool(persistent_workers),
            in_order=in_order,
        )
        self.generator: Any = generator

    def __iter__(self) -> Iterator[Any]:
        if _has_live_workers(self):  # persistent workers, which have their seeds
            return super().__iter__()
        dataset, generator, worker_init_fn = self.dataset, self.generator, self.worker_init_fn
        collate_fn = self.collate_fn
        self.collate_fn: Any = ForWorkers(collate_fn) if self.num_workers else collate_fn
        is_batched = self.batch_sampler is not None
        self.index_sampler = self.batch_sampler if is_batched else self.sampler  # a subclass may have replaced it
        if not isinstance(dataset, dataloader.IterableDataset):
            self.dataset: Any = _ByBatch(dataset) if is_batched else _ByIndex(dataset)
            self.auto_collation = False
        elif self.num_workers:
            self.dataset = _Unopened(dataset)
        self.generator = _BaseSeed(draws_of(generator).new_seed())
        self.worker_init_fn: Any = _WorkerStart(worker_init_fn)
        try:
            batches = super().__iter__()
        finally:
            self.dataset, self.generator, self.worker_init_fn = dataset, generator, worker_init_fn
            self.auto_collation, self.collate_fn = is_batched, collate_fn
        if self.num_workers == 0 and is_batched and _has_plain_rows(self.dataset, self.collate_fn):
            batches.dataset_fetcher = _WholeBatches(self._rows)
        return batches

    def _rows(self, indices: Any) -> list[ms.Tensor]:
        rows = [int(index) for index in indices]
        return [ms.Tensor.from_numpy(np.ascontiguousarray(t.asnumpy()[rows])) for t in self.dataset.tensors]


def _has_plain_rows(dataset: Any, collate_fn: Any) -> bool:
    """A batch is some rows of some tensors, so it need not be taken apart and stacked again."""
    return (
        type(dataset) is dataloader.TensorDataset
        and collate_fn is default_collate
        and all(isinstance(t, ms.Tensor) and t.dtype != ms.bfloat16 and not is_recorded(t) for t in dataset.tensors)
    )
