"""Every way in which a script writes from Python goes to the scratch copy, on any file system."""

import os
import tempfile
from pathlib import Path

import pytest

from torch2ms.verify import job

SCRIPT = """\
import bz2, gzip, multiprocessing, os, pathlib, sqlite3, sys, tempfile
import numpy as np, torch
folder = pathlib.Path(sys.argv[1])
with open(folder / "old.txt", "a") as file:
    file.write(" 2")
assert np.loadtxt(folder / "old.txt").tolist() == [1, 2]
for name in ("old.txt", "new.txt", "new.gz", "new.bz2"):
    np.savetxt(folder / name, [3, 4])
    assert np.genfromtxt(folder / name).tolist() == [3, 4]
np.arange(2.0).tofile(folder / "raw")
np.memmap(folder / "raw", float, "r+")[0] = 5
assert np.fromfile(folder / "raw").tolist() == [5, 1]
torch.save([1], folder / "old.pt")
assert torch.load(folder / "old.pt") == [1]
sqlite3.connect(folder / "runs.db").execute("create table runs (loss)")
with tempfile.NamedTemporaryFile(dir=folder) as file:
    assert os.path.exists(file.name)
os.remove(folder / "gone.txt")
assert not (folder / "gone.txt").exists()
for device in (os.devnull, "/dev/stderr"):
    with open(device, "a") as file:
        file.write("fine")
with multiprocessing.Lock():
    multiprocessing.Value("i", 1), torch.ones(2).share_memory_()
torch.nn.Linear(2, 2)(torch.ones(1, 2))
"""


@pytest.mark.parametrize("place", [None, "/dev/shm"], ids=["disk", "shared memory"])
def test_writes_by_an_absolute_path_leave_the_real_files(forked, tmp_path, place):
    if place and not os.access(place, os.W_OK):
        pytest.skip("this system has no such folder")
    (tmp_path / "train.py").write_text(SCRIPT)
    with tempfile.TemporaryDirectory(dir=place) as folder:
        before = dict.fromkeys(("old.txt", "old.pt", "gone.txt"), "1")
        for name, text in before.items():
            Path(folder, name).write_text(text)
        result = job.record(tmp_path, tmp_path / "run", ["train.py", folder])
        assert result.failure is None, result.failure.output
        assert {path.name: path.read_text() for path in Path(folder).iterdir()} == before
