"""Datasets, samplers and loaders."""

from __future__ import annotations

from collections.abc import Callable

from ...analysis.values import INT, TENSOR, UNKNOWN, VIEW, Kind, Trait, Value, instance_of, sequence_of, tuple_of
from ..model import RUNTIME, SAME, Call, Rule

DATA = "torch.utils.data"
NATIVE = "ms.dataset.dataloader"
_PAIRS = "torch.utils.data.TensorDataset(x(5, 2).detach(), ints(9, 5))"
_SEEDED = "generator=torch.Generator().manual_seed(3)"
_ITERATORS = {
    "_BaseDataLoaderIter": "LoaderIterator",
    "_SingleProcessDataLoaderIter": "InProcessIterator",
    "_MultiProcessingDataLoaderIter": "WorkersIterator",
}
_KEPT_TRAITS = Trait.MASK | Trait.INTEGER | Trait.DOUBLE | Trait.COMPLEX
_TRAITS_OF = {Kind.INT: Trait.INTEGER, Kind.FLOAT: Trait.DOUBLE, Kind.BOOL: Trait.MASK}


def _native(name: str, signature: str, sample: str, item: Value | None = None) -> Rule:
    returns = instance_of(f"{DATA}.{name}", item)
    return Rule(f"{DATA}.{name}", signature, f"{NATIVE}.{name}(...)", returns, samples=(sample,))


def _helper(name: str, signature: str, *samples: str, returns: Value | Callable[[Call], Value] | None = None) -> Rule:
    calls = tuple(f"list({DATA}.{name}({arguments}))" for arguments in samples)
    return Rule(f"{DATA}.{name}", signature, RUNTIME, returns or _sampler(name), runtime=name, samples=calls)


def _sampler(name: str) -> Value:
    return instance_of(f"{DATA}.{name}", INT)


def _collated(sample: Value | None) -> Value:
    """What `default_collate` makes of such samples."""
    if sample is None:
        return UNKNOWN
    if sample.is_a(Kind.TENSOR):
        return Value(Kind.TENSOR, sample.traits & _KEPT_TRAITS)
    if sample.is_a(Kind.NUMBER | Kind.NUMPY | Kind.TENSOR):
        return Value(Kind.TENSOR, _TRAITS_OF.get(sample.kinds, 0))
    if sample.is_a(Kind.SEQUENCE) and sample.items:
        return tuple_of(*map(_collated, sample.items))
    if sample.is_a(Kind.SEQUENCE) or sample.is_a(Kind.DICT):
        return Value(sample.kinds, item=_collated(sample.item))
    return sequence_of(sample) if sample.is_a(Kind.STR) else UNKNOWN


def _loader(call: Call) -> Value:
    is_default = not call["collate_fn"].given and not call["batch_size"].may_be(Kind.NONE)
    return instance_of(f"{DATA}.DataLoader", _collated(call["dataset"].value.item) if is_default else UNKNOWN)


def _tensor_dataset(call: Call) -> Value:
    members = call["tensors"].members or []
    if members and all(member.is_a(Kind.TENSOR) for member in members):
        return instance_of(f"{DATA}.TensorDataset", tuple_of(*(member.value for member in members)))
    return instance_of(f"{DATA}.TensorDataset", sequence_of(TENSOR))


def _subset(call: Call) -> Value:
    return instance_of(f"{DATA}.Subset", call["dataset"].value.item or UNKNOWN)


RULES = [
    _native(
        "Dataset",
        "",
        "class Squares(torch.utils.data.Dataset):\n"
        "    def __len__(self): return 3\n"
        "    def __getitem__(self, i): return i * i\n"
        "list(torch.utils.data.DataLoader(Squares(), 2)), isinstance(Squares(), torch.utils.data.Dataset)",
        UNKNOWN,
    ),
    _native(
        "IterableDataset",
        "",
        "class Count(torch.utils.data.IterableDataset):\n"
        "    def __iter__(self): return iter(range(5))\n"
        "list(torch.utils.data.DataLoader(Count(), 2)), list(torch.utils.data.DataLoader(Count(), 2, drop_last=True))",
        UNKNOWN,
    ),
    Rule(
        f"{DATA}.TensorDataset", "*tensors", f"{NATIVE}.TensorDataset(...)", _tensor_dataset, samples=(f"{_PAIRS}[1]",)
    ),
    Rule(
        f"{DATA}.TensorDataset.tensors", form=SAME, returns=sequence_of(VIEW), samples=(f"{_PAIRS}.tensors[0].size(1)",)
    ),
    _native(
        "Sampler",
        "data_source=None",
        "class Odd(torch.utils.data.Sampler):\n"
        "    def __iter__(self): return iter([3, 1])\n"
        f"list(torch.utils.data.DataLoader({_PAIRS}, sampler=Odd()))",
        UNKNOWN,
    ),
    _native("SequentialSampler", "data_source", "list(torch.utils.data.SequentialSampler('abc'))", INT),
    Rule(
        f"{DATA}.BatchSampler",
        "sampler, batch_size, drop_last",
        f"{NATIVE}.BatchSampler(...)",
        instance_of(f"{DATA}.BatchSampler", sequence_of(UNKNOWN)),
        samples=("list(torch.utils.data.BatchSampler(range(5), 2, drop_last=False))",),
    ),
    Rule(
        f"{DATA}.DataLoader",
        "dataset, batch_size=1, shuffle=None, sampler=None, batch_sampler=None, num_workers=0, collate_fn=None, "
        "pin_memory=False, drop_last=False, timeout=0, worker_init_fn=None, multiprocessing_context=None, "
        "generator=None, *, prefetch_factor=None, persistent_workers=False, pin_memory_device='', in_order=True",
        RUNTIME,
        _loader,
        runtime="DataLoader",
        trap="MindSpore's data loader ignores the seed when it shuffles, and turns NumPy's float64 scalars into "
        "float32.",
        samples=(
            f"list(torch.utils.data.DataLoader({_PAIRS}))",
            f"[a.size(0) for a, b in torch.utils.data.DataLoader({_PAIRS}, 2, pin_memory=False, drop_last=True)]",
            f"loader = torch.utils.data.DataLoader({_PAIRS}, 2, True, {_SEEDED})\n"
            "list(loader), list(loader), len(loader)",
            "list(torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x(3, 2)), batch_size=2))",
            "list(torch.utils.data.DataLoader([np.ones(2), np.zeros(2)], batch_size=None))",
            "list(torch.utils.data.DataLoader(range(5), batch_sampler=[[4, 0], [2]], collate_fn=sum))",
        ),
    ),
    *(
        Rule(
            f"{DATA}.{name}",
            form=f"ms_support.{ours}",
            returns=UNKNOWN,
            samples=(
                f"from {DATA}.dataloader import {name}\n"
                f"[isinstance(iter({DATA}.DataLoader([1], num_workers=n)), {name}) for n in (0, 1)]",
            ),
        )
        for name, ours in _ITERATORS.items()
    ),
    Rule(
        f"{DATA}.default_collate",
        "batch",
        RUNTIME,
        lambda call: _collated(call["batch"].value.item),
        runtime="default_collate",
        samples=(
            "torch.utils.data.default_collate([(x(2), 1, 0.5, True, 'a'), (x(2), 2, 1.5, False, 'b')])",
            "torch.utils.data.default_collate([{'a': np.float64(0.1), 'b': np.int32(1), 'c': np.eye(2)[::1].T}] * 2)",
            "torch.utils.data.default_collate([ints(5, 2), x(2).detach()])",
        ),
    ),
    Rule(
        f"{DATA}.default_convert",
        "data",
        f"{NATIVE}.default_convert(...)",
        UNKNOWN,
        samples=("torch.utils.data.default_convert([np.arange(3), np.float64(0.5), np.int32(1), 1, 'a'])",),
    ),
    Rule(
        f"{DATA}.get_worker_info",
        "",
        f"{NATIVE}.get_worker_info()",
        Value(Kind.FOREIGN | Kind.NONE),
        aliases=(f"{DATA}._utils.worker.get_worker_info",),
        samples=("torch.utils.data.get_worker_info() is None",),
    ),
    _helper(
        "Subset", "dataset, indices", f"{_PAIRS}, [3, 0]", "range(9), indices=torch.tensor([2, 1])", returns=_subset
    ),
    _helper(
        "ConcatDataset", "datasets", "[range(2), [], 'abc']", returns=instance_of(f"{DATA}.ConcatDataset", UNKNOWN)
    ),
    _helper(
        "StackDataset",
        "*args, **kwargs",
        "range(2), 'ab'",
        "a=range(2), b='ab'",
        returns=instance_of(f"{DATA}.StackDataset", UNKNOWN),
    ),
    Rule(
        f"{DATA}.ChainDataset",
        "datasets",
        RUNTIME,
        instance_of(f"{DATA}.ChainDataset", UNKNOWN),
        runtime="ChainDataset",
        samples=(
            "class Count(torch.utils.data.IterableDataset):\n"
            "    def __iter__(self): return iter(range(3))\n"
            "list(torch.utils.data.DataLoader(torch.utils.data.ChainDataset([Count(), Count()]), 4))",
        ),
    ),
    Rule(
        f"{DATA}.random_split",
        "dataset, lengths, generator=None",
        RUNTIME,
        lambda call: sequence_of(_subset(call)),
        runtime="random_split",
        samples=(
            f"[list(part) for part in torch.utils.data.random_split(range(11), [0.5, 0.3, 0.2], {_SEEDED})]",
            "torch.manual_seed(5)\n[part.indices for part in torch.utils.data.random_split(range(9), [6, 3])]",
        ),
    ),
    _helper(
        "RandomSampler",
        "data_source, replacement=False, num_samples=None, generator=None",
        f"range(7), {_SEEDED}",
        f"range(7), True, 40, {_SEEDED}",
        f"range(4), num_samples=10, {_SEEDED}",
    ),
    _helper("SubsetRandomSampler", "indices, generator=None", f"[5, 7, 9, 11], {_SEEDED}"),
    _helper(
        "WeightedRandomSampler",
        "weights, num_samples, replacement=True, generator=None",
        f"[0.1, 0, 3, 1], 30, {_SEEDED}",
        f"torch.tensor([1.0, 2.0, 1.0]), num_samples=9, {_SEEDED}",
        "[0, 1e-9, 1e9], 2, replacement=False",
    ),
    _helper(
        "DistributedSampler",
        "dataset, num_replicas=None, rank=None, shuffle=True, seed=0, drop_last=False",
        "range(10), 3, 2",
        "range(10), num_replicas=4, rank=1, seed=7, drop_last=True",
        "range(2), 5, 4, shuffle=False",
    ),
    Rule(
        f"{DATA}.*", remedy="Write the pipeline as a `Dataset` or an `IterableDataset`, and give it to a `DataLoader`."
    ),
]
