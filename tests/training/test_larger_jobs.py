"""Sharded training as two one-worker machines on 127.0.0.1, against PyTorch's run of the same program."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
import torch
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from training.test_two_workers import ENVIRONMENT, free_port, results_of

from torch2ms.convert.job import convert
from torch2ms.convert.other_files import in_file
from torch2ms.support.checkpoint.stored import CheckpointError
from torch2ms.support.sharding.folders import load_from_folder, save_to_folder

PROJECT = Path(__file__).parent / "larger_jobs"
#: Runs after the port's job. It notes each read of a tensor on the host, but for those of the mends of CPU kernels.
TRIPS = """
import traceback
trips = []
def watch(name):
    native = getattr(ms.Tensor, name)
    def read(*args, **kwargs):
        files = [frame.filename for frame in traceback.extract_stack()]
        if not any("/mends/" in file for file in files[-3:]):
            trips.append([name, *files[-4:-1]])
        return native(*args, **kwargs)
    setattr(ms.Tensor, name, read)
net = ms_support.share_statistics(nn.SequentialCell(nn.Dense(4, 3), nn.BatchNorm1d(3)).set_train())
models = [ms_support.DistributedDataParallel(net, broadcast_buffers=False), wrapped(0)[0]]
models.append(ms_support.fully_shard(Net()))
rows = numbers(RANK, 5, 4)
for is_watched in (False, True):
    for name in ("asnumpy", "item", "tolist", "__bool__", "__float__", "__int__", "__array__") * is_watched:
        watch(name)
    for model in models:
        ms_support.backward(model(rows).sum())
    for op in ("SUM", "AVG", "MAX", "MIN", "PRODUCT"):
        ms_support.all_reduce(rows * 1, ms_support.ReduceOp[op])
with open(f"trips{RANK}.json", "w") as file:
    json.dump(trips, file)
"""


def on_two_machines(script, folder, checkpoints, **variables):
    path, number = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", free_port()
    logs = [folder / f"machine{rank}.txt" for rank in range(2)]
    machines = []
    for rank, log in enumerate(logs):
        with log.open("w") as file:
            command = "sh", "-c", script, "start.sh", str(rank), number, checkpoints
            environment = {**ENVIRONMENT, "PATH": path, **variables}
            machines.append(
                subprocess.Popen(command, cwd=folder, env=environment, stdout=file, stderr=file, start_new_session=True)
            )
    try:
        statuses = [machine.wait(300) for machine in machines]
    finally:
        for machine in machines:
            if machine.poll() is None:
                os.killpg(machine.pid, signal.SIGINT)
    assert statuses == [0, 0], "\n".join(log.read_text()[-4000:] for log in logs)
    return [json.loads((folder / f"rank{rank}.json").read_text()) for rank in range(2)]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gloo")
    script = (PROJECT / "start.sh").read_text().replace("torchrun", "python -m torch.distributed.run")
    return folder, on_two_machines(script.replace("job.py", str(PROJECT / "job.py")), folder, folder, REFERENCE="1")


@pytest.fixture(scope="module")
def port(tmp_path_factory, original):
    """It is started by the command of the diagnostic, and resumes from the shards that PyTorch wrote."""
    folder = tmp_path_factory.mktemp("converted") / "port"
    conversion = convert(PROJECT, folder)
    (launch,) = conversion.left
    assert "TM610" in {found.code for found in conversion.diagnostics}
    assert "Memory is not sharded" in (folder / "PORT_NOTES.md").read_text()
    with (folder / "job.py").open("a") as file:
        file.write(TRIPS)
    return folder, on_two_machines(f"MACHINES=2\n{launch.remedy.removeprefix('Use: ')}", folder, original[0])


def assert_close(ours, theirs, tolerance, path=""):
    if isinstance(theirs, dict):
        assert sorted(ours) == sorted(theirs), path
        for key in theirs:
            assert_close(ours[key], theirs[key], tolerance, f"{path}/{key}")
    elif isinstance(theirs, (list, tuple)) and theirs and not isinstance(theirs[0], (int, float)):
        assert_close(dict(enumerate(ours)), dict(enumerate(theirs)), tolerance, path)
    elif isinstance(theirs, str) or theirs is None:
        assert ours == theirs, path
    else:
        np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=tolerance, err_msg=path)


def test_the_port_ends_with_pytorchs_numbers_and_pytorch_reads_its_checkpoints(original, port):
    """One test, so that the job runs once however the tests are shared out."""
    for ours, theirs in zip(port[1], original[1]):
        for part in theirs:  # a step of 0.01 on a gradient that bfloat16 knows to 1 part in 256
            assert_close(ours[part], theirs[part], 2e-3 if part == "half" else 2e-5, part)
    assert [json.loads((port[0] / f"trips{rank}.json").read_text()) for rank in range(2)] == [[], []]
    for folder in (original[0], port[0]):
        dcp_to_torch_save(folder / "composed", folder / "composed.pt")
    for name in ("wrapper.pt", "zero.pt", "composed.pt"):
        ours, theirs = (torch.load(folder / name, weights_only=False) for folder in (port[0], original[0]))
        ours, theirs = ours.get("progress", ours), theirs.get("progress", theirs)
        assert_close(ours["model"], theirs["model"], 2e-5, name)
        assert_close(ours["optimizer"]["state"], theirs["optimizer"]["state"], 2e-5, name)


@pytest.mark.slow
def test_the_idioms_of_projects_on_one_machine_and_on_two_that_are_told_no_rank(tmp_path):
    folder, launch = tmp_path / "port", f"-m torch.distributed.launch --nproc_per_node=2 --master_port={free_port()}"
    wanted = results_of(tmp_path, "env", "REFERENCE=1", sys.executable, *launch.split(), PROJECT / "idioms.py")
    assert [found.code for found in convert(PROJECT, folder).left] == ["TM205"]
    (found,) = in_file("a.sh", f"python {launch} idioms.py")
    assert_close(results_of(folder, "sh", "-c", found.remedy.removeprefix("Use: ")), wanted, 2e-5)
    (found,) = in_file("a.sh", "torchrun --nnodes=2 --rdzv_backend=c10d --rdzv_endpoint=127.0.0.1:$2 idioms.py")
    got = on_two_machines(found.remedy.removeprefix("Use: "), folder, folder)
    assert_close(got, [{**each, "variables": [-1, 1]} for each in wanted], 2e-5)


@pytest.mark.parametrize(
    ("damage", "wanted", "message"),
    [
        (lambda folder: None, {"b": 0}, "Missing key"),
        (lambda folder: None, {"a": ms.ops.zeros(3)}, "Size mismatch"),
        (lambda folder: os.truncate(folder / "__0_0.distcp", 40), {"a": ms.ops.zeros(2)}, "cut short"),
        (lambda folder: os.truncate(folder / ".metadata", 40), {"a": ms.ops.zeros(2)}, "metadata"),
        (
            lambda folder: (index := folder / ".metadata").write_bytes(re.sub(b"__0_0", b"../_0", index.read_bytes())),
            {"a": ms.ops.zeros(2)},
            "outside its folder",
        ),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(damage, wanted, message, tmp_path):
    save_to_folder({"a": ms.ops.ones(2)}, checkpoint_id=tmp_path)
    damage(tmp_path)
    with pytest.raises(CheckpointError, match=message):
        load_from_folder(wanted, checkpoint_id=tmp_path)
