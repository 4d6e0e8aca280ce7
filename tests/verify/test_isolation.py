"""A run cannot change the user's files or see the other run's, and leaves no process."""

import os
import sys
import textwrap
import time
from pathlib import Path

import pytest

from torch2ms.verify import job

ORIGINAL = "import torch\nmodel = torch.nn.Linear(2, 2)\nmodel(torch.ones(1, 2))\n"
PORT = "import mindspore as ms\nmodel = ms.nn.Dense(2, 2)\nmodel(ms.ops.ones((1, 2)))\n"


def project(folder, text):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "train.py").write_text(text)
    return folder


def contents(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


FILE_WORK = """
import os, pathlib, shutil, tarfile
import numpy as np
outside = pathlib.Path(OUTSIDE)
assert open("../data/kept.txt").read() == "kept"
for folder in (pathlib.Path("."), pathlib.Path("linked"), outside):
    assert not (folder / "new").exists() and (folder / "old.txt").read_text() == "old"
    (folder / "new" / "deep").mkdir(parents=True)
    assert shutil.disk_usage(folder / "new" / "deep").total
    np.save(folder / "new" / "deep" / "array.npy", np.arange(3))
    assert np.load(folder / "new" / "deep" / "array.npy").sum() == 3
    with open(folder / "old.txt", "a") as file:
        file.write("er")
    os.replace(folder / "old.txt", folder / "moved.txt")
    assert (folder / "moved.txt").read_text() == "older" and not (folder / "old.txt").exists()
    assert {"new", "moved.txt"} <= set(os.listdir(folder)) and "old.txt" not in os.listdir(folder)
    assert [name for _, _, names in os.walk(folder) for name in names].count("leaf.txt") == 1
    with tarfile.open(folder / "tree" / "all.tar", "w") as archive:
        archive.add(folder / "moved.txt", "copy.txt")
    shutil.rmtree(folder / "tree")
    assert not (folder / "tree").exists()
    SAVE
    assert (folder / "best.ckpt").stat().st_size > 20
"""


def test_runs_work_on_files_without_changing_them(forked, tmp_path):
    for folder in ("a/original", "b/port", "outside", "big"):
        (tmp_path / folder / "tree").mkdir(parents=True)
        for name in ("old.txt", "best.ckpt", "tree/leaf.txt"):
            (tmp_path / folder / name).write_text("old")
    work = FILE_WORK.replace("OUTSIDE", repr(str(tmp_path / "outside")))
    original = project(
        tmp_path / "a/original", ORIGINAL + work.replace("SAVE", "torch.save([1], folder / 'best.ckpt')")
    )
    port = project(tmp_path / "b/port", PORT + work.replace("SAVE", "ms.save_checkpoint(model, f'{folder}/best.ckpt')"))
    for folder in (original, port):
        (folder / "linked").symlink_to(tmp_path / "big")
        (folder.parent / "data").mkdir()
        (folder.parent / "data" / "kept.txt").write_text("kept")
    before = contents(tmp_path)
    result = job.verify(original, port, ["train.py"])
    assert result.verdict == "equal", result.failure
    assert contents(tmp_path) == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs Landlock")
def test_a_child_process_cannot_write_to_the_users_files(forked, tmp_path):
    kept = tmp_path / "kept.txt"
    kept.write_text("kept")
    child = f"import subprocess\nsubprocess.run(['cp', 'train.py', {str(kept)!r}])\n"
    probe = "import ctypes, sys\nsys.exit(ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1) < 1)"
    if os.spawnl(os.P_WAIT, sys.executable, sys.executable, "-c", probe):
        pytest.skip("this kernel has no Landlock")
    assert job.record(project(tmp_path / "original", ORIGINAL + child), tmp_path / "run", ["train.py"]).path
    assert kept.read_text() == "kept"


@pytest.fixture(scope="module")
def recording(tmp_path_factory, record_forked):
    folder = tmp_path_factory.mktemp("small")
    text = "import torch\nnet = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Tanh())\nnet(torch.ones(1, 2))\n"
    return record_forked(project(folder / "original", text), folder / "run", ["train.py"]).path


def port_that(tmp_path, action):
    text = f"""
        import os, signal, subprocess, sys, time
        import mindspore as ms
        class Act(ms.nn.Cell):
            def construct(self, x):
                {action}
        net = ms.nn.SequentialCell(ms.nn.Dense(2, 2), Act())
        net(ms.ops.ones((1, 2)))
    """
    return project(tmp_path / "port", textwrap.dedent(text))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("raise ValueError('no good')", "ValueError: no good"),
        ("sys.exit(3)", "sys.exit(3)"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "SIGKILL"),
        ("os.abort()", "SIGABRT"),
    ],
)
def test_a_port_that_dies_has_failed(forked, recording, tmp_path, action, message):
    result = job.verify(recording, port_that(tmp_path, action))
    assert (result.verdict, result.status, result.failure.side) == ("failed", 2, "port")
    assert message in result.failure.message
    assert result.failure.reached == "net.1"
    assert message == "SIGKILL" or result.failure.trace[-1].line == 6


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_port_that_hangs_is_stopped_with_its_children(forked, recording, tmp_path):
    child = "subprocess.Popen(['sleep', '600'], start_new_session=True)"
    result = job.verify(
        recording, port_that(tmp_path, f"print('pids', os.getpid(), {child}.pid); time.sleep(600)"), timeout=4
    )
    assert result.verdict == "failed" and "no progress" in result.failure.message
    assert (result.failure.reached, result.failure.trace[-1].line) == ("net.1", 6)
    pids = next(line for line in result.failure.output.splitlines() if line.startswith("pids")).split()[1:]
    for _ in range(100):
        time.sleep(0.05 * any(map(is_running, pids)))
    assert len(pids) == 2 and not any(map(is_running, pids))


def test_an_original_that_fails_is_named(forked, tmp_path):
    original = project(tmp_path / "original", ORIGINAL + "model(torch.ones(1, 3))\n")
    result = job.verify(original, project(tmp_path / "port", PORT), ["train.py"], report=tmp_path / "report")
    assert (result.verdict, result.failure.side, result.failure.reached) == ("failed", "original", "model")
    assert "cannot be multiplied" in result.report.read_text()


def test_a_run_that_compares_nothing_is_not_equal(forked, recording, tmp_path):
    result = job.verify(recording, project(tmp_path / "port", "print('hello')\n"))
    assert result.verdict == "failed" and "nothing was compared" in result.failure.message


@pytest.mark.parametrize(("name", "verdict"), [("train_samples_per_second", "equal"), ("train_score", "differs")])
def test_the_speed_of_a_run_is_no_result(forked, tmp_path, name, verdict):
    original = project(tmp_path / "original", f"{ORIGINAL}print({{'{name}': '12.18'}})\n")
    port = project(tmp_path / "port", f"{PORT}print({{'{name}': '4.636'}})\n")
    assert job.verify(original, port, ["train.py"]).verdict == verdict
