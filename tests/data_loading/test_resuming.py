"""A loader or a job that stops in mid-epoch goes on as PyTorch's does, and as one that never stopped."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from rules.harness import agree
from torchdata.stateful_dataloader import StatefulDataLoader as TorchLoader

from torch2ms.convert.job import convert
from torch2ms.migrate import migrate
from torch2ms.support.checkpoint.loading import load
from torch2ms.support.checkpoint.saving import save
from torch2ms.support.data.resuming import StatefulDataLoader

EXAMPLE = Path(__file__).parents[2] / "examples" / "resumable"
PROGRAM = """from torch.utils.data import DistributedSampler, IterableDataset, get_worker_info
from torchdata.stateful_dataloader import StatefulDataLoader
class Stream(IterableDataset):
    def __iter__(self):
        worker = get_worker_info()
        return iter(range(11) if worker is None else range(100 * worker.id, 100 * worker.id + 3 + 6 * worker.id))
class Counted(Stream):
    place = 0
    def __iter__(self):
        for value in list(super().__iter__())[self.place :]:
            self.place += 1
            yield value
        self.place = 0
    def state_dict(self): return {{"place": self.place}}
    def load_state_dict(self, state): self.place = state["place"]
class Noisy:
    def __init__(self): self.calls = 0
    def __len__(self): return 11
    def __getitem__(self, index):
        self.calls += 1
        return index + 100 * self.calls
    def state_dict(self): return {{"calls": self.calls}}
    def load_state_dict(self, state): self.calls = state["calls"]
def build(): return StatefulDataLoader({})
torch.manual_seed(1)
loader, states, seen = build(), [], []
states.append(copy.deepcopy(loader.state_dict()))
for batch in loader:
    seen.append(batch)
    states.append(copy.deepcopy(loader.state_dict()))
states.append(copy.deepcopy(loader.state_dict()))
seen += list(loader)
for place in {}:
    loader = build()
    loader.load_state_dict(states[place])
    seen.append([list(loader), list(loader)])
seen, sorted(states[1])"""
SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "places"),
    [
        *(
            (arguments, (0, 1, 3, -2, -1))
            for arguments in (
                "Noisy(), 2, shuffle=True",
                "range(11), 2, sampler=DistributedSampler(range(11), 2, 1)",
                "Stream(), 3",
                "Counted(), 2, drop_last=True",
            )
        ),
        ("Noisy(), 2, shuffle=True, num_workers=2", (3,)),
        ("Counted(), 2, num_workers=2", (3,)),
        *(
            pytest.param(f"{arguments}, num_workers=2", (0, 1, 2, 5, -2, -1), marks=SLOW)
            for arguments in (
                "Noisy(), 2, True, persistent_workers=True",
                "Stream(), 2",
                "Counted(), 2, persistent_workers=True",
                "range(7), None",
            )
        ),
    ],
)
def test_a_loader_resumes_as_torchdatas(arguments, places):
    agree(PROGRAM.format(arguments, places))


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=SLOW)])
def test_each_framework_resumes_from_the_others_state(workers, tmp_path):
    file = tmp_path / "state.pt"
    sides = (TorchLoader, torch.save, torch.load), (StatefulDataLoader, save, load)
    for (first, write, _), (second, _, read) in (sides, sides[::-1]):
        stopped, resumed = (kind(range(700), 200, shuffle=True, num_workers=workers) for kind in (first, second))
        list(stopped)
        batches = iter(stopped)
        next(batches)
        write(stopped.state_dict(), file)
        resumed.load_state_dict(read(file))
        assert [batch.tolist() for batch in (*resumed, *resumed)] == [batch.tolist() for batch in (*batches, *stopped)]


@SLOW
@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_example_verifies(workers, tmp_path):
    migration = migrate(EXAMPLE, tmp_path / "port", ["train.py", "--steps", "3", "--workers", workers])
    assert not migration.conversion.left and migration.verification.verdict == "equal"


@pytest.mark.parametrize("workers", ["0", pytest.param("2", marks=SLOW)])
def test_the_example_resumes_to_the_same_weights(workers, tmp_path):
    assert not convert(EXAMPLE, tmp_path / "port").left

    def printed(folder, *options):
        command = sys.executable, "train.py", "--steps", "27", "--workers", workers, "--output", folder, *options
        environment = {**os.environ, "OMP_NUM_THREADS": "1"}
        return subprocess.check_output(command, cwd=tmp_path / "port", env=environment, text=True, timeout=200)

    whole, parts = tmp_path / "whole", tmp_path / "parts"
    assert printed(whole) == printed(parts, "--stop-after", "17") + printed(parts)
    first, second = (torch.load(folder / "last.pth")["model"] for folder in (whole, parts))
    assert all(torch.equal(first[name], second[name]) for name in first)
