"""What libraries do to a loader: read it back, rebuild it, wrap it, patch its class and stop its workers."""

import pytest
from rules.harness import agree

HEAD = """\
import inspect
from torch.utils import data
from torch.utils.data import BatchSampler, DataLoader, RandomSampler
NAMES = [name for name in inspect.signature(DataLoader.__init__).parameters if name not in ("self", "shuffle")]
"""
PROGRAMS = {
    "the signature": "[(p.name, p.kind.name, repr(p.default)) "
    "for p in inspect.signature(DataLoader.__init__).parameters.values()]",
    "every option is read back": """\
def shown(value):
    return value if value is None or isinstance(value, (int, str)) else type(value).__name__
loaders = DataLoader(range(4)), DataLoader(range(4), 2, True, num_workers=1, pin_memory=True, in_order=False)
[{name: shown(getattr(loader, name)) for name in NAMES} for loader in loaders]""",
    "rebuilt around its batch sampler": """\
def rebuilt(loader):
    kept = [name for name in NAMES if name not in ("batch_size", "sampler", "drop_last")]
    return type(loader)(**{name: getattr(loader, name) for name in kept})
seeded = lambda: torch.Generator().manual_seed(1)
[list(rebuilt(DataLoader(range(7), 2, True, num_workers=n, generator=seeded()))) for n in (0, 1)]""",
    "rebuilt from its attributes": """\
loader = DataLoader(range(7), 3, drop_last=True)
list(loader)
options = {name: value for name, value in vars(loader).items() if name in NAMES}
list(DataLoader(**{**options, "batch_sampler": None, "sampler": [6, 5, 4, 3]}))""",
    "an adapter that poses as it": """\
class Adapter:
    def __init__(self, loader): self.inner = loader
    def __getattr__(self, name): return getattr(self.inner, name)
    def __iter__(self): return self.inner.__iter__()
    __class__ = property(lambda self: self.inner.__class__)
adapter = Adapter(DataLoader(range(5), 2))
isinstance(adapter, DataLoader), list(adapter), type(adapter.batch_sampler) is BatchSampler""",
    "a pass sets no attribute": """\
class Watched(DataLoader):
    def __setattr__(self, name, value):
        written.append(name)
        super().__setattr__(name, value)
written = []
loader = Watched(range(5), 2)
written.clear()
list(loader), written""",
    "settled options": """\
loader, refused = DataLoader(range(5), 2), []
for name in NAMES:
    try:
        setattr(loader, name, getattr(loader, name))
    except ValueError:
        refused.append(name)
loader._DataLoader__initialized = False
loader.batch_sampler = [[4], [0, 1]]
refused, len(loader), list(loader)""",
    "a patched class": """\
seen, real = [], DataLoader.__init__
def noting(self, *args, **kwargs):
    seen.append(len(args))
    real(self, *args, **kwargs)
kind = opaque(DataLoader)
kind.__init__ = noting
try:
    batches = list(DataLoader(range(3), 2))
finally:
    kind.__init__ = real
seen, batches""",
    "workers are stopped and start again": """\
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter
loader = DataLoader(range(5), 2, num_workers=1, persistent_workers=True)
before, first, is_kept = loader._iterator, list(loader), iter(loader) is loader._iterator
if isinstance(loader._iterator, _MultiProcessingDataLoaderIter):
    loader._iterator._shutdown_workers()
    loader._iterator = None
before, first, is_kept, loader._iterator, list(loader), len(iter(loader))""",
    "a sampler with a seed for each epoch": """\
class Seeded(RandomSampler):
    epoch = 0
    def __iter__(self):
        self.generator = torch.Generator(device="cpu").manual_seed(self.epoch)
        yield from super().__iter__()
        self.epoch += 1
loader = DataLoader(range(6), 3, shuffle=True)
old = loader.sampler
loader.batch_sampler.sampler = Seeded(old.data_source, old.replacement, old._num_samples, old.generator)
isinstance(old, RandomSampler), list(loader), list(loader)""",
    "generic classes": """\
kinds = [DataLoader[int], data.Dataset[int], data.IterableDataset[int], data.Sampler[int], data.Subset[int],
    data.ConcatDataset[int], data.DistributedSampler[int]]
[kind.__args__[0] is int for kind in kinds]""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_loader(name):
    agree(HEAD + PROGRAMS[name])
