"""Record the batches of data loaders. They run in this process and in order, as the port's will."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.utils import data
from torch.utils.data import dataloader

from .. import draws
from ..compare import channel_statistics
from ..recording import Record
from ..tracing import leaves
from .recorder import Recorder
from .tensors import to_array

#: An augmented batch is drawn this many more times, to learn how much it varies.
_REDRAWS = 12
_BATCHES_MEASURED = 2
_MOST_BYTES = 2**28
_SHUFFLERS = (data.RandomSampler, data.SubsetRandomSampler, data.WeightedRandomSampler)


def install(recorder: Recorder) -> None:
    patches, loaders = recorder.session.patches, Loaders(recorder)
    patches.wrap(data.DataLoader, "__iter__", loaders.start)
    patches.wrap(dataloader._BaseDataLoaderIter, "__next__", loaders.fetch)
    patches.wrap(dataloader._BaseDataLoaderIter, "_next_index", loaders.indices)
    patches.set(data.RandomSampler, "__iter__", lambda self: _in_order(len(self.data_source), len(self)))
    patches.set(data.WeightedRandomSampler, "__iter__", lambda self: _in_order(len(self.weights), len(self)))
    patches.set(data.SubsetRandomSampler, "__iter__", lambda self: iter(self.indices))
    patches.set(data.dataset, "randperm", lambda length, **options: torch.arange(length))


def _in_order(length: int, count: int) -> Iterator[int]:
    return (index % length for index in range(count))


def _fields(batch: Any) -> list[Any]:
    found = leaves(batch, (torch.Tensor, np.ndarray))
    return [field for field in found if isinstance(field, torch.Tensor) or field.dtype.kind in "biufc"]


def _random_state() -> tuple:
    state: Any = np.random.get_state()
    return torch.get_rng_state().numpy().tobytes(), state[1].tobytes(), state[2], random.getstate()


class Loaders:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._indices: Any = None
        self._measured = 0

    def start(self, real: Callable[..., Any], loader: Any) -> Any:
        vars(loader).update(num_workers=0, timeout=0, prefetch_factor=None, persistent_workers=False)
        iterator = real(loader)
        sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
        self.recorder.is_epoch_new = True
        iterator.torch2ms_epoch = {
            "shuffled": isinstance(sampler, _SHUFFLERS),
            "place": self.recorder.program.place(),
            "body": self.recorder.program.body(getattr(type(loader.dataset), "__getitem__", None)),
            "count": 0,
            "rows": 0,
            "ended": False,
            "batches": {},
        }
        return iterator

    def indices(self, real: Callable[..., Any], iterator: Any) -> Any:
        self._indices = real(iterator)
        return self._indices

    def fetch(self, real: Callable[..., Any], iterator: Any) -> Any:
        recorder, epoch = self.recorder, getattr(iterator, "torch2ms_epoch", None)
        if epoch is None or not recorder.is_watching():
            return real(iterator)
        recorder.program.reached("the data loader")
        with recorder.pause(), draws.seeded(epoch["count"]):
            torch.default_generator.manual_seed(epoch["count"])
            before = _random_state()
            try:
                batch = real(iterator)
            except StopIteration:
                epoch["ended"] = True
                self._note_training(epoch)
                raise
            after = _random_state()
            if not epoch["count"]:
                epoch["step"] = recorder.moment
                recorder.epochs.append(epoch)
            fields = _fields(batch)
            rows = len(fields[0]) if fields and fields[0].ndim else 1
            self._note_training(epoch)
            if self._is_wanted(epoch, fields, rows):
                record = {
                    "fields": [recorder.store(field, is_sure=True) for field in fields],
                    "random": before != after,
                }
                if before != after and epoch["count"] < _BATCHES_MEASURED and self._measured < 4 * _BATCHES_MEASURED:
                    with recorder.tracer.switched(False):
                        record["spread"] = self._spread(iterator, batch, uses_torch=before[0] != after[0])
                epoch["batches"][epoch["count"]] = record
        epoch["count"] += 1
        epoch["rows"] += rows
        return batch

    def _note_training(self, epoch: Record) -> None:
        """The loader is one for training if a backward pass was made since its first batch."""
        passes = self.recorder.backward_passes
        if epoch.setdefault("moment", passes) != passes and not epoch.get("trains"):
            epoch["trains"] = True

    def _is_wanted(self, epoch: Record, fields: list[Any], rows: int) -> bool:
        """All batches that are trained on. Of others, as many as there is room for, and a short last one."""
        epoch["bytes"] = epoch.get("bytes", 0) + sum(to_array(field).nbytes for field in fields)
        has_room = epoch["bytes"] < min(_MOST_BYTES, self.recorder.storage.writer.cap / 8)
        is_short = rows * epoch["count"] < epoch["rows"] and epoch["rows"] % epoch["count"] == 0
        return bool(epoch.get("trains") or epoch["count"] < _BATCHES_MEASURED or has_room or is_short)

    def _spread(self, iterator: Any, batch: Any, uses_torch: bool) -> list[Record | None]:
        """For each field that augmentation changes: the centre and the spread of its statistics."""
        self._measured += 1
        fields = [to_array(field) for field in _fields(batch)]
        if iterator._dataset_kind != dataloader._DatasetKind.Map:
            return [_spread_of_rows(field) for field in fields]
        statistics = [[channel_statistics(field)] for field in fields]
        varies = [False] * len(fields)
        for _ in range(_REDRAWS):
            again = [to_array(field) for field in _fields(iterator._dataset_fetcher.fetch(self._indices))]
            for place, (field, other) in enumerate(zip(fields, again)):
                varies[place] = varies[place] or not np.array_equal(field, other)
                if (measured := channel_statistics(other)).shape == statistics[place][0].shape:
                    statistics[place].append(measured)
        if uses_torch and not any(varies):  # seeded for each sample, with numbers that MindSpore does not have
            return [_spread_of_rows(field) for field in fields]
        return [_summary(rows) if does else None for rows, does in zip(statistics, varies)]


def _summary(rows: list[np.ndarray]) -> Record:
    return {"centre": np.mean(rows, 0).tolist(), "spread": np.std(rows, 0).tolist()}


def _spread_of_rows(field: np.ndarray) -> Record:
    """A stream cannot give a batch again, so its samples stand in. Too few of them tell nothing."""
    centre = channel_statistics(field)
    if field.ndim == 0 or len(field) < 8:
        return {"centre": centre.tolist(), "spread": [1e30] * len(centre)}
    rows = np.array([channel_statistics(row[None]) for row in field])
    spread = np.tile(rows.std(0).reshape(2, -1).max(0), 2) * (2 / len(field)) ** 0.5
    return {"centre": centre.tolist(), "spread": spread.tolist()}
