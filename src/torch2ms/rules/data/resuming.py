"""torchdata's loader and samplers, which can go on from the middle of an epoch."""

from __future__ import annotations

from dataclasses import replace

from ...analysis.values import FOREIGN, INT, UNKNOWN, instance_of, sequence_of
from ..model import RUNTIME, Rule
from .loading import DATA
from .loading import RULES as _LOADING

_STATEFUL = "torchdata.stateful_dataloader"
_LOADER = next(rule for rule in _LOADING if rule.api == f"{DATA}.DataLoader")
_RESUMED = f"""from {_STATEFUL} import StatefulDataLoader, sampler
torch.manual_seed(3)
first, second = (StatefulDataLoader({{}}) for _ in range(2))
batches = iter(first)
before = [next(batches), next(batches)]
second.load_state_dict(first.state_dict())
before, list(batches), list(second), list(second), len(second)"""


def _sampler(name: str, signature: str, runtime: str, *arguments: str) -> Rule:
    item = sequence_of(UNKNOWN) if name == "BatchSampler" else INT
    samples = tuple(_RESUMED.format(f"range(11), {each.replace('Sampler', f'sampler.{name}')}") for each in arguments)
    returns = instance_of(f"{DATA}.{name.removeprefix('Stateful')}", item)
    return Rule(f"{_STATEFUL}.sampler.{name}", signature, RUNTIME, returns, runtime=runtime, samples=samples)


RULES = [
    replace(
        _LOADER,
        api=f"{_STATEFUL}.StatefulDataLoader",
        aliases=(f"{_STATEFUL}.stateful_dataloader.StatefulDataLoader",),
        signature=f"{_LOADER.signature}, snapshot_every_n_steps=1",
        runtime="StatefulDataLoader",
        trap="MindSpore's data loader saves no state, so a job can only restart an epoch.",
        samples=tuple(
            _RESUMED.format(f"range(11), {arguments}")
            for arguments in (
                "2",
                "3, True, drop_last=True",
                "None, shuffle=True, generator=torch.Generator().manual_seed(1)",
                "batch_sampler=[[1, 2], [3], [0, 9], [4]]",
            )
        ),
    ),
    Rule(
        f"{_STATEFUL}.Stateful",
        form="ms_support.Stateful",
        returns=FOREIGN,
        aliases=(f"{_STATEFUL}.stateful.Stateful",),
        samples=(
            f"from {_STATEFUL} import Stateful, StatefulDataLoader\n"
            "isinstance(StatefulDataLoader([1]), Stateful), isinstance([], Stateful)",
        ),
    ),
    _sampler(
        "RandomSampler",
        "data_source, replacement=False, num_samples=None, generator=None",
        "StatefulRandomSampler",
        "20, sampler=Sampler(range(11), True, 70)",
        "4, sampler=Sampler(range(11), num_samples=25)",
    ),
    _sampler(
        "BatchSampler",
        "sampler, batch_size, drop_last",
        "StatefulBatchSampler",
        "batch_sampler=Sampler(range(11), 3, False)",
    ),
    _sampler(
        "StatefulDistributedSampler",
        "dataset, num_replicas=None, rank=None, shuffle=True, seed=0, drop_last=False",
        "StatefulDistributedSampler",
        "2, sampler=Sampler(range(11), 2, 1, seed=4)",
    ),
]
