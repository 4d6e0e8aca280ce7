"""Compare the port's batches with the recorded ones, then hand it the recorded ones. Nothing is shuffled."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import dataset as ds
from mindspore.dataset import dataloader

from .. import draws
from ..compare import Gap, channel_statistics, measure, tolerance
from ..recording import Record
from ..tracing import Place, leaves, replaced
from . import private
from .findings import Doubt
from .steps import Steps
from .tensors import like, precision, to_array

#: Statistics of an augmented batch may be this many of their standard deviations off, plus a share of the spread.
_DEVIATIONS, _SHARE = 8.0, 0.02
_ATTRIBUTE = "_torch2ms_shuffled"


@dataclass
class Stream:
    """One pass of the port over a dataset."""

    places: list[Place | None]
    is_shuffled: bool
    count: int = 0
    rows: int = 0
    #: It is an evaluation in batches of another size than the original's.
    is_rebatched: bool = False
    epoch: Record | None = None
    #: Its first batch is the first batch of that epoch.
    is_sure: bool = False


def in_order(length: int, count: int) -> Iterator[int]:
    return (index % length for index in range(count))


class Data:
    def __init__(self, steps: Steps) -> None:
        self.steps, self.replay, self.recording = steps, steps.replay, steps.replay.recording
        #: The program shuffled something itself.
        self.has_shuffled = False
        #: Seeds the stream behind the augmentations of `ms_support`.
        self.seed_support: Callable[[int], None] = lambda seed: None
        self._used: set[int] = set()
        #: By epoch, the doubts about a pass that may prove to be one that only the port makes.
        self._guesses: dict[int, list[Doubt]] = {}

    def install(self) -> None:
        patches = self.replay.session.patches
        draws.keep_order(patches, self.note_shuffle)
        for kind in (private.Dataset, dataloader.DataLoader):
            patches.wrap(kind, "__init__", self._made)
        for kind in (private.MappableDataset, private.SourceDataset):
            patches.wrap(kind, "__init__", self._unshuffled)
        for kind in (private.Dataset, private.MappableDataset):
            patches.wrap(kind, "split", lambda real, dataset, sizes, randomize=True: real(dataset, sizes, False))
        patches.set(private.Dataset, "shuffle", lambda dataset, buffer_size: _marked(dataset))
        patches.wrap(private.PipelineIterator, "__init__", self._iterator_made)
        patches.wrap(private.PipelineIterator, "__next__", self._fetch)
        patches.wrap(dataloader.DataLoader, "__iter__", self._loader_started)
        patches.wrap(private.LoaderIterator, "__next__", self._fetch_here)
        patches.set(dataloader.RandomSampler, "__iter__", lambda self: in_order(len(self.data_source), len(self)))

    def note_shuffle(self) -> None:
        self.has_shuffled = True

    def _made(self, real: Callable[..., Any], dataset: Any, *arguments: Any, **options: Any) -> None:
        real(dataset, *arguments, **options)
        dataset._torch2ms_place = self.replay.program.maker(dataset)

    def _unshuffled(self, real: Callable[..., Any], dataset: Any, *arguments: Any, **options: Any) -> None:
        bound = inspect.signature(real).bind(dataset, *arguments, **options)
        sampler = bound.arguments.get("sampler")
        is_shuffled = sampler is None and bound.arguments.get("shuffle") not in (False, ds.Shuffle.FALSE)
        if isinstance(dataset, private.MappableDataset) and "sampler" not in bound.signature.parameters:
            is_shuffled = False  # settled by the subclass
        elif sampler is None:
            bound.arguments["shuffle"] = False
        elif isinstance(sampler, ds.SubsetRandomSampler):
            bound.arguments["sampler"], is_shuffled = ds.SubsetSampler(sampler.indices, sampler.num_samples), True
        elif isinstance(sampler, (ds.RandomSampler, ds.WeightedRandomSampler)):
            bound.arguments["sampler"], is_shuffled = ds.SequentialSampler(num_samples=sampler.num_samples), True
        elif isinstance(sampler, ds.DistributedSampler) and sampler.is_shuffled():
            ordered = ds.DistributedSampler(sampler.num_shards, sampler.shard_id, False, sampler.num_samples)
            bound.arguments["sampler"], is_shuffled = ordered, True
        real(*bound.args, **bound.kwargs)
        if is_shuffled:
            _marked(dataset)

    def _iterator_made(self, real: Callable[..., Any], iterator: Any, dataset: Any, *rest: Any, **options: Any) -> None:
        real(iterator, dataset, *rest, **options)
        nodes, places = [dataset], []
        for node in nodes:
            nodes += node.children
            source = getattr(node, "source", None)
            functions = [getattr(type(source), name, None) for name in ("__getitem__", "__iter__", "__next__")]
            functions += [source, *getattr(node, "operations", ())]
            places += [*map(self.replay.program.body, functions), getattr(node, "_torch2ms_place", None)]
        is_shuffled = any(getattr(node, _ATTRIBUTE, False) for node in nodes)
        bodies = [place for place in places if place and "end" in place]
        iterator._torch2ms_stream = Stream(bodies + [p for p in places if p and p not in bodies], is_shuffled)

    def _loader_started(self, real: Callable[..., Any], loader: Any) -> Any:
        if type(loader.dataset).__name__ == "_WorkerSource":  # a StatefulDataLoader keeps its workers in both programs
            return real(loader)
        vars(loader).update(num_workers=0, timeout=0, persistent_workers=False)
        iterator, program = real(loader), self.replay.program
        sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
        functions = [getattr(type(loader.dataset), name, None) for name in ("__getitem__", "__iter__")]
        places = [*map(program.body, [*functions, loader.collate_fn]), getattr(loader, "_torch2ms_place", None)]
        iterator._torch2ms_stream = Stream([place for place in places if place], "Random" in type(sampler).__name__)
        return iterator

    def _fetch_here(self, real: Callable[..., Any], iterator: Any) -> Any:
        """A loader that works in this thread gets the seeds that the original's had."""

        def fetch(iterator: Any) -> Any:
            self.seed_support(iterator._torch2ms_stream.count)
            with draws.seeded(iterator._torch2ms_stream.count):
                return real(iterator)

        is_watched = self.replay.is_watching() and hasattr(iterator, "_torch2ms_stream")
        return self._fetch(fetch, iterator) if is_watched else real(iterator)

    def _fetch(self, real: Callable[..., Any], iterator: Any) -> Any:
        replay, stream = self.replay, getattr(iterator, "_torch2ms_stream", None)
        if stream is None or not replay.is_watching():
            return real(iterator)
        replay.program.reached("the data loader")
        try:
            with replay.pause():
                batch = real(iterator)
        except StopIteration:
            self._check_length(stream, has_ended=True)
            stream.count, stream.rows, stream.epoch = 0, 0, None
            raise
        fields = [f for f in leaves(batch, (ms.Tensor, np.ndarray)) if "str" not in precision(f)]
        fields = [field for field in fields if to_array(field).dtype.kind in "biufc"]
        if stream.count == 0:
            stream.epoch = self._choose_epoch(stream, fields)
            stream.is_rebatched = stream.epoch is not None and self._is_rebatched(stream.epoch, fields)
        self._check_length(stream, has_ended=False)
        record = (
            stream.epoch["batches"].get("0" if stream.is_rebatched else str(stream.count)) if stream.epoch else None
        )
        stream.count += 1
        changes = {} if record is None else self._feed(stream, record, fields)
        stream.rows += len(fields[0]) if fields and fields[0].ndim else 1
        return replaced(batch, changes)

    def _is_rebatched(self, epoch: Record, fields: list[Any]) -> bool:
        record = epoch["batches"]["0"]
        shapes = [
            (fields[place].shape, self.recording.shape(record["fields"][other]))
            for place, other in self._pairs(record, fields).items()
        ]
        return not epoch.get("trains") and any(
            ours[1:] == theirs[1:] and ours[:1] != theirs[:1] and ours and theirs for ours, theirs in shapes[:1]
        )

    def _rows(self, epoch: Record, column: int, start: int, count: int) -> np.ndarray | None:
        """Samples of a column, whichever batches they are in. None if the recording lacks some."""
        parts, at = [], 0
        for number in range(epoch["count"]):
            if (record := epoch["batches"].get(str(number))) is None or at >= start + count:
                break
            key = record["fields"][column]
            end = at + [*self.recording.shape(key), 0][0]
            parts += [self.recording.array(key)[max(start - at, 0) : start + count - at]] if end > start else []
            at = end
        is_whole = at >= start + count or (at > start and not start)
        return np.concatenate(parts) if is_whole and len({part.shape[1:] for part in parts}) == 1 else None

    def _choose_epoch(self, stream: Stream, fields: list[Any]) -> Record | None:
        """The recorded pass with the same first batch, or else the one that the original began at this point."""
        now = self.replay.moment
        epochs = [(number, epoch) for number, epoch in enumerate(self.recording.epochs) if "0" in epoch["batches"]]
        epochs.sort(key=lambda item: (abs(item[1]["step"] - now), item[0] in self._used))

        def agreement(epoch: Record) -> float:
            gaps = self._gaps(
                epoch, epoch["batches"]["0"], fields, 0 if self._is_rebatched(epoch, fields) else None
            ).values()
            return float(np.mean([gap.agrees for gap in gaps])) if gaps else 0.0

        due = [item for item in epochs if item[1]["step"] == now and item[0] not in self._used]
        same = (item for item in epochs[:8] if agreement(item[1]) == 1)
        stream.is_sure = (chosen := next(same, None)) is not None
        if (chosen := chosen or max(due, key=lambda item: agreement(item[1]), default=None)) is None:
            return None
        self._used.add(chosen[0])
        epoch = chosen[1]
        if not stream.is_sure:
            return epoch
        self.steps.withdraw(self._guesses.pop(id(epoch), []))
        if epoch["shuffled"] and epoch.get("trains") and not (stream.is_shuffled or self.has_shuffled):
            message = "are shuffled in the original, and not in the port"
            self.replay.afterthought = self._doubt(stream, epoch, message, None, "batches")
            self.replay.afterthought.topics = ["shuffle"]
        elif stream.is_shuffled and epoch.get("trains") and not epoch["shuffled"]:
            self.replay.findings.note(
                "The port shuffles its training data, as MindSpore does by default; the original does not."
            )
        return epoch

    def _check_length(self, stream: Stream, has_ended: bool) -> None:
        epoch = stream.epoch
        if (
            not epoch
            or not stream.is_sure
            or self.replay.findings.first
            or (stream.is_rebatched and "rows" not in epoch)
        ):
            return
        ours, theirs = (stream.rows, epoch["rows"]) if stream.is_rebatched else (stream.count, epoch["count"])
        is_short, is_long = has_ended and ours < theirs, epoch["ended"] and ours + (not has_ended) > theirs
        if is_short or is_long:
            count = ours if has_ended else f"over {ours}"
            least = "" if epoch["ended"] else "at least "
            message = f"number {count} an epoch in the port, and {least}{theirs} in the original"
            doubt = self._doubt(stream, epoch, message, None, "samples" if stream.is_rebatched else "batches")
            doubt.causes.append("Look at the size of the dataset, and at drop_remainder (drop_last in PyTorch).")
            doubt.topics = ["batching"]
            self.replay.findings.settle(doubt)

    def _pairs(self, record: Record, fields: list[Any]) -> dict[int, int]:
        """For each field of the port, the recorded field: in order, unless shapes and kinds say otherwise."""

        def likeness(place: int, other: int) -> tuple[bool, bool, bool, bool]:
            field, key = to_array(fields[place]), record["fields"][other]
            is_same_kind = (field.dtype.kind == "f") == (self.recording.dtype(key).kind == "f")
            shape = self.recording.shape(key)
            is_same_size = field.size == self.recording.size(key)
            return is_same_size or field.shape[1:] == shape[1:], is_same_kind, field.shape == shape, place == other

        pairs: dict[int, int] = {}
        choices = itertools.product(range(min(len(fields), 32)), range(min(len(record["fields"]), 32)))
        for place, other in sorted(choices, key=lambda choice: likeness(*choice), reverse=True):
            if place not in pairs and other not in pairs.values():
                pairs[place] = other
        if len(pairs) > 2 and not record["random"]:
            self._reorder(pairs, record, fields)
        return dict(sorted(pairs.items()))

    def _reorder(self, pairs: dict[int, int], record: Record, fields: list[Any]) -> None:
        """Columns of one shape may come in another order."""
        agrees = functools.cache(
            lambda place, other: self.replay.measure(record["fields"][other], fields[place]).agrees
        )
        for first, second in itertools.combinations(list(pairs), 2):
            if not agrees(first, pairs[first]) and not agrees(second, pairs[second]):
                if agrees(first, pairs[second]) or agrees(second, pairs[first]):
                    pairs[first], pairs[second] = pairs[second], pairs[first]

    def _gaps(self, epoch: Record, record: Record, fields: list[Any], start: int | None) -> dict[int, Gap]:
        """With a `start`, the fields are compared with the epoch's samples from there, and not with the record's."""
        gaps = {}
        for place, other in self._pairs(record, fields).items():
            key, actual = record["fields"][other], to_array(fields[place])
            allowed = tolerance("forward", self.recording.precision(key), precision(fields[place]))
            if start is None:
                gap = measure(self.recording.array(key), actual, allowed)
            elif actual.ndim and (rows := self._rows(epoch, other, start, len(actual))) is not None:
                gap = measure(rows, actual[: len(rows)], allowed)
                gap = _accepted(gap) if record["random"] else gap
            else:
                continue
            if not gap.agrees and record["random"] and actual.shape[:1] == gap.expected.shape[:1]:
                gap = _statistical(gap, record["spread"][other]) if "spread" in record else _accepted(gap)
            gaps[place] = gap
        return gaps

    def _feed(self, stream: Stream, record: Record, fields: list[Any]) -> dict[int, Any]:
        replay, changes = self.replay, {}
        assert stream.epoch is not None
        if replay.findings.first is None:
            replay.batch, replay.batch_is_fed, replay.loader_places = record["fields"], True, stream.places
        gaps = self._gaps(stream.epoch, record, fields, stream.rows if stream.is_rebatched else None)
        shapes = {id(field): field.shape for field in fields}
        for place, gap in gaps.items():
            if gap.agrees:
                changes[id(fields[place])] = like(fields[place], gap.expected)
                continue
            if (column := (place, gap.actual.shape[1:])) in replay.findings.recoded and not replay.step["detailed"]:
                continue
            message = "differs in its statistics" if record["random"] and gap.fits else "differs"
            doubt = self._doubt(stream, stream.epoch, message, gap, f"column {place + 1} of batch {stream.count}")
            doubt.kind = "data" if gap.expected.dtype.kind == "f" and gap.expected.ndim > 1 else "labels"
            doubt.column, doubt.topics = column, ["transform"]
            if gap.expected.shape[1:] == gap.actual.shape[1:] and not gap.fits:
                doubt.topics = ["batching"]
            if record["random"] and gap.fits:
                ours, theirs = (f"{x.mean():.4g} ± {x.std():.4g}" for x in (gap.actual, gap.expected))
                doubt.causes.append(f"The port's values are {ours}, and the original's {theirs}.")
            self.steps.data_doubt(doubt)
            if not stream.is_sure:
                self._guesses.setdefault(id(stream.epoch), []).append(doubt)
        is_whole = len(changes) == len(gaps)
        if is_whole:
            fed = [changes.get(id(field), field) for field in fields]
            replay.confirm([fed, *fed])
        replay.counts["batches"] += bool(gaps) and is_whole
        is_whole &= not stream.is_rebatched
        return changes if is_whole else {key: new for key, new in changes.items() if new.shape == shapes[key]}

    def _doubt(self, stream: Stream, epoch: Record, message: str, gap: Gap | None, name: str) -> Doubt:
        port = next(iter(stream.places), None) or self.replay.program.place()
        related = [*stream.places, *(self.replay.program.body_at(p) for p in stream.places if p and "end" not in p)]
        doubt = Doubt("data", name, message, epoch["body"] or epoch["place"], port, gap=gap, related=related)
        doubt.is_evaluation = not epoch.get("trains") and bool(self.replay.index or self.replay.is_updated)
        return doubt


def _marked(dataset: Any) -> Any:
    setattr(dataset, _ATTRIBUTE, True)
    return dataset


def _accepted(gap: Gap) -> Gap:
    is_comparable = gap.fits or gap.expected.ndim == gap.actual.ndim
    return Gap(0.0, gap.allowed, gap.expected, gap.actual) if is_comparable else gap


def _statistical(gap: Gap, spread: Record | None) -> Gap:
    """An augmented field agrees if its means and deviations are ones that the original's pipeline could give."""
    if spread is None or (not gap.fits and not any(spread["spread"])):
        return gap
    centre, ours = np.array(spread["centre"]), channel_statistics(gap.actual)
    if ours.shape != centre.shape:  # the channels are elsewhere
        ours = channel_statistics(np.moveaxis(gap.actual, -1, 1)) if gap.actual.ndim > 2 else ours
    if ours.shape != centre.shape:
        return gap
    scale = float(centre[len(centre) // 2 :].max()) or 1.0
    errors, allowed = np.abs(ours - centre) / scale, _DEVIATIONS * np.array(spread["spread"]) / scale + _SHARE
    worst = int(np.argmax(np.nan_to_num(errors / allowed, nan=np.inf)))
    return Gap(float(errors[worst]), float(allowed[worst]), gap.expected, gap.actual)
