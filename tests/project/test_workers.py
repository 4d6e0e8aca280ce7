"""Work that is shared among processes gives what one process gives, and ends cleanly."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from torch2ms.diagnostics import Torch2msError
from torch2ms.project import workers
from torch2ms.rewrite import Source, convert_sources, pipeline

EXAMPLES = Path(__file__).parents[2] / "examples"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="forks")


@pytest.fixture
def two_forks(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 2)
    monkeypatch.setattr(workers, "start_method", lambda: "fork")


@pytest.mark.parametrize("method", [pytest.param("fork", marks=linux_only), "spawn"])
def test_workers_give_the_same_results_in_the_same_order(monkeypatch, method):
    files = [*sorted(EXAMPLES.glob("mnist/*.py")), *sorted(EXAMPLES.glob("malconv/*.py"))]
    sources = [Source(file.relative_to(EXAMPLES).as_posix(), file.read_text("utf-8")) for file in files]
    sources += [Source("bad.py", "import torch\ndef (:\n"), Source("left.py", "import torch\ntorch.no_such(1)\n")]

    def results(jobs):
        return [replace(each, error=each.error and repr(each.error)) for each in jobs]

    serial = results(convert_sources(sources))
    monkeypatch.setattr(pipeline, "_LEAST_SHARE", 1)
    monkeypatch.setattr(workers, "cores", lambda: 2)
    monkeypatch.setattr(workers, "start_method", lambda: method)
    shared = convert_sources(sources)
    first = next(shared)
    assert len(multiprocessing.active_children()) == 2
    assert results([first, *shared]) == serial
    assert any(each.diagnostics for each in serial) and any(each.error for each in serial)
    assert not multiprocessing.active_children()


def test_a_small_input_or_a_single_program_gets_no_worker():
    assert pipeline._workers_for([1000] * 50) == pipeline._workers_for([10**8, 1000]) == pipeline._workers_for([]) == 1
    assert pipeline._workers_for([10**5] * 100) > 8


@linux_only
def test_an_error_is_raised_in_its_turn(two_forks):
    results = workers.in_order(int, ["1", "2", "x", "4"], 2)
    assert [next(results), next(results)] == [1, 2]
    with pytest.raises(ValueError, match="'x'"):
        next(results)
    assert not multiprocessing.active_children()


@linux_only
def test_a_worker_that_dies_is_an_error(two_forks):
    with pytest.raises(Torch2msError, match="worker process ended"):
        list(workers.in_order(lambda piece: os._exit(1) if piece else signal.pause(), [0, 1], 2))
    assert not multiprocessing.active_children()


_ENDLESS = """
import os, signal
from torch2ms.project import workers
workers.cores = lambda: 2
def work(piece):
    if piece:
        os.write(1, b"busy\\n")
        {wait}
try:
    for _ in workers.in_order(work, [0, 1, 0], 2):
        pass
    signal.pause()
except KeyboardInterrupt:
    print("interrupted")
"""


@linux_only
@pytest.mark.parametrize("is_interrupt", [True, False])
def test_no_worker_outlives_its_parent(is_interrupt):
    """The pipes close only when each process that holds them has ended."""
    wait = "signal.pause()" if is_interrupt else "workers.multiprocessing.parent_process().join()"
    command = [sys.executable, "-c", _ENDLESS.format(wait=wait)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            assert process.stdout.readline() == b"busy\n"
            os.killpg(process.pid, signal.SIGINT) if is_interrupt else process.kill()
            assert process.communicate(timeout=60) == (b"interrupted\n" * is_interrupt, b"")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_only_the_command_spawns(monkeypatch):
    """A spawned worker would run a script without a main guard again."""
    monkeypatch.setattr(threading, "active_count", lambda: 2)
    monkeypatch.setattr(sys, "argv", ["port_it.py"])
    assert workers.start_method() is None
    assert list(workers.in_order(lambda _: os.getpid(), [0, 1], 2)) == [os.getpid()] * 2
    monkeypatch.setattr(sys, "argv", ["bin/torch2ms"])
    assert workers.start_method() == "spawn"


@linux_only
def test_the_affinity_limits_the_workers(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3})
    assert list(workers.in_order(lambda _: os.getpid(), [0, 1], 2)) == [os.getpid()] * 2
