"""Two real workers on 127.0.0.1, against PyTorch's gloo run of the same program."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from torch2ms.convert.job import convert
from torch2ms.rewrite import Source, convert_sources
from torch2ms.rules.training.distributed import LAUNCH

PROGRAM = Path(__file__).parent / "programs" / "two_workers.py"
ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "GLOG_v": "3"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def run(folder, *command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        command, cwd=folder, env={**ENVIRONMENT, "PATH": path}, capture_output=True, text=True, timeout=400
    )


def results_of(folder, *command):
    finished = run(folder, *command)
    assert finished.returncode == 0, finished.stdout[-2000:] + finished.stderr[-3000:]
    return [json.loads((folder / f"rank{rank}.json").read_text()) for rank in range(2)]


@pytest.fixture(scope="module")
def wanted(tmp_path_factory):
    """PyTorch's workers skip Python's teardown, in which a thread of gloo that still holds a tensor can abort them."""
    command = "env", "SKIP_TEARDOWN=1", sys.executable, "-B", PROGRAM, free_port(), "-1"
    return results_of(tmp_path_factory.mktemp("gloo"), *command)


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted") / "port"
    assert not convert(PROGRAM.parent, folder).left
    return folder / PROGRAM.name


def assert_equal(got, wanted):
    for rank, (ours, theirs) in enumerate(zip(got, wanted)):
        assert (ours["tensors"], ours["objects"]) == (theirs["tensors"], theirs["objects"])
        assert list(ours["weights"]) == list(theirs["weights"])
        for name, weight in theirs["weights"].items():
            np.testing.assert_allclose(ours["weights"][name], weight, atol=1e-5, err_msg=f"{name} on {rank}")


def test_a_job_that_is_killed_and_resumed_ends_with_pytorchs_weights(port, wanted, tmp_path):
    number = free_port()
    killed = run(tmp_path, sys.executable, port, number, "3")
    assert killed.returncode and "process 1 terminated with exit code -9" in killed.stderr, killed.stderr[-3000:]
    got = results_of(tmp_path, sys.executable, port, number, "-1")
    assert got[0]["start"] == 3
    assert_equal(got, wanted)


@pytest.mark.slow
def test_the_msrun_command_of_the_notes_starts_a_torchrun_script(port, wanted, tmp_path):
    command = LAUNCH.replace("29500", free_port()).split()
    assert_equal(results_of(tmp_path, *command[:-1], port), wanted)


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("from torch.distributed.tensor.parallel import SequenceParallel\nSequenceParallel()", "Cell.shard"),
        ("from torch.distributed.pipelining import ScheduleGPipe\nScheduleGPipe(stage, 4)", "Pipeline"),
        ("from torch.distributed import rpc\nrpc.init_rpc('worker')", "no remote calls"),
    ],
)
def test_other_kinds_of_parallelism_point_to_mindspores(code, advice):
    (converted,) = convert_sources([Source("job.py", code + "\n")])
    assert any(found.code == "TM102" and advice in found.remedy for found in converted.diagnostics)
