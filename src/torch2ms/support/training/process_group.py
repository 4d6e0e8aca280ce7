"""Joining the workers of a job through `mindspore.communication`.

A job may be started by `msrun`, by `spawn`, or by anything that sets RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT.
MindSpore also needs a scheduler process; unless `msrun` made one, worker 0 does.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import re
import socket
import subprocess
import sys
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import mindspore as ms
from mindspore import communication, ops

from ..errors import unsupported
from ..hardware import _on_cpu

#: Runs the scheduler, and ends it if worker 0 goes without saying that it has finished.
_KEEPER = """
import os, select, subprocess, sys
worker = os.getppid()
scheduler = subprocess.Popen([sys.executable, "-c", "from mindspore.communication import init; init()"])
while not (said := select.select([0], [], [], 0.2)[0]) and os.getppid() == worker:
    pass
if not said or os.read(0, 1) != b"1":
    scheduler.kill()
"""


def _workers_of_this_machine() -> int | None:
    """`msrun` tells its workers nothing of it, so read its command. None if it has not waited for them."""
    with contextlib.suppress(OSError):
        command = Path(f"/proc/{os.getppid()}/cmdline").read_bytes()
        if b"msrun" in command and (found := re.search(rb"\0--local_worker_num[=\0](\d+)", command)):
            return int(found[1])
    return None


def _run_scheduler() -> None:
    """Each `msrun` on the master's machine starts a scheduler, and a job must have one."""
    with socket.socket(socket.AF_UNIX) as claim:
        if _workers_of_this_machine() not in (None, int(os.environ["MS_WORKER_NUM"])):
            try:
                claim.bind(f"\0ms_support scheduler {os.environ['MS_SCHED_PORT']}")
            except OSError:
                return
        communication.init()


def _adopt_msrun() -> None:
    """Give a script that `msrun` started the variables that `torchrun` sets."""
    role = os.environ.get("MS_ROLE")
    if role == "MS_SCHED":  # msrun runs the script once more, as the scheduler
        _run_scheduler()
        sys.exit()
    if not role or "MS_WORKER_NUM" not in os.environ:
        return
    if "MS_NODE_ID" not in os.environ and "RANK" not in os.environ:  # without --node_rank, the scheduler gives ranks
        communication.init()
        os.environ["RANK"] = str(communication.get_rank())
    sources = {
        "RANK": "MS_NODE_ID", "LOCAL_RANK": "DEVICE_ID", "WORLD_SIZE": "MS_WORKER_NUM",
        "MASTER_ADDR": "MS_SCHED_HOST", "MASTER_PORT": "MS_SCHED_PORT",
    }  # fmt: skip
    for name, source in sources.items():
        if source in os.environ:
            os.environ.setdefault(name, os.environ[source])
    if "LOCAL_RANK" in os.environ:
        sys.argv[1:] = [word.replace("MSRUN_LOCAL_RANK", os.environ["LOCAL_RANK"]) for word in sys.argv[1:]]
    if local := _workers_of_this_machine():
        _describe_machines(local)


def _describe_machines(local: int) -> None:
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    values = {
        "LOCAL_WORLD_SIZE": local, "GROUP_RANK": rank // local, "GROUP_WORLD_SIZE": -(-size // local),
        "ROLE_RANK": rank, "ROLE_WORLD_SIZE": size, "ROLE_NAME": "default", "TORCHELASTIC_RUN_ID": "none",
        "TORCHELASTIC_RESTART_COUNT": 0, "TORCHELASTIC_MAX_RESTARTS": 0,
    }  # fmt: skip
    for name, value in values.items():
        os.environ.setdefault(name, str(value))


def _count_local_workers() -> None:
    """For an `msrun` that has already ended. Every worker of `msrun` takes part, as none can tell what others know."""
    places = ops.AllGather()(ms.Tensor([float(os.environ["DEVICE_ID"])]))
    _describe_machines(int(places.asnumpy().max()) + 1)


_adopt_msrun()


@dataclass
class ProcessGroup:
    ranks: tuple
    #: MindSpore's name of the group.
    name: str = ""

    def size(self) -> int:
        return len(self.ranks) if _job.rank in self.ranks else -1

    def rank(self) -> int:
        return self.ranks.index(_job.rank) if _job.rank in self.ranks else -1


@dataclass
class _Job:
    rank: int = 0
    backend: str = ""
    world: ProcessGroup | None = None
    #: The names of the groups that this worker has made.
    groups: set = field(default_factory=set)


_job = _Job()


def init_process_group(
    backend: str | None = None, init_method: str | None = None, timeout: timedelta | None = None, world_size: int = -1,
    rank: int = -1, group_name: str = "", device_id: Any = None,
) -> None:  # fmt: skip
    """MindSpore picks the backend that suits the device, whichever is named."""
    if _job.world:
        raise ValueError("trying to initialize the default process group twice!")
    address = urlsplit(init_method or "env://")
    settings = {**os.environ, **{name.upper(): value for name, value in parse_qsl(address.query)}}
    is_under_msrun = all(name in os.environ for name in ("MS_ROLE", "RANK_SIZE", "DEVICE_ID"))
    if "MS_ROLE" not in os.environ:
        rank = int(_setting(settings, "RANK")) if rank < 0 else rank
        world_size = int(_setting(settings, "WORLD_SIZE")) if world_size < 0 else world_size
        if world_size > 1:
            _prepare_worker(address, rank, world_size, timeout or timedelta(minutes=30))
    name = ""
    if "MS_ROLE" in os.environ:
        if not communication.GlobalComm.INITED:
            communication.init()
        found = communication.get_rank(), communication.get_group_size()
        if rank not in (-1, found[0]) or world_size not in (-1, found[1]):
            raise RuntimeError(f"the script asks for rank {rank} of {world_size}, but this is {found[0]} of {found[1]}")
        (rank, world_size), name = found, communication.GlobalComm.WORLD_COMM_GROUP
        if is_under_msrun and world_size > 1:
            _count_local_workers()
    _job.rank, _job.backend, _job.world = rank, str(backend or "gloo"), ProcessGroup(tuple(range(world_size)), name)


def _setting(settings: Any, name: str) -> str:
    if name not in settings:
        raise ValueError(f"environment variable {name} expected, but not set; start the job with msrun")
    return settings[name]


def _prepare_worker(address: Any, rank: int, world_size: int, timeout: timedelta) -> None:
    if address.scheme == "tcp":
        host, port = address.hostname, address.port
    elif address.scheme == "file":
        host, port = "127.0.0.1", _port_through_file(Path(address.path), rank, timeout)
    else:
        host, port = _setting(os.environ, "MASTER_ADDR"), int(_setting(os.environ, "MASTER_PORT"))
        port += os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True"  # torchrun itself listens on MASTER_PORT
    os.environ.update(MS_SCHED_HOST=socket.gethostbyname(host), MS_SCHED_PORT=str(port), MS_WORKER_NUM=str(world_size))
    os.environ.setdefault("MS_TOPO_TIMEOUT", str(int(timeout.total_seconds())))
    if rank == 0:
        keeper = subprocess.Popen(
            [sys.executable, "-c", _KEEPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={"GLOG_v": "3", **os.environ, "MS_ROLE": "MS_SCHED"},
        )
        atexit.register(lambda: keeper.communicate(b"0" if hasattr(sys, "last_value") else b"1"))
    os.environ.update(MS_ROLE="MS_WORKER", MS_NODE_ID=str(rank))


def _port_through_file(file: Path, rank: int, timeout: timedelta) -> int:
    """For workers on one machine: worker 0 picks a free port and writes it down."""
    if rank == 0:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            file.write_text(f"{probe.getsockname()[1]}\n")
        atexit.register(file.unlink, missing_ok=True)
    deadline = time.monotonic() + timeout.total_seconds()
    while not (file.exists() and file.read_text().endswith("\n")):
        if time.monotonic() > deadline:
            raise TimeoutError(f"worker 0 did not write {file}")
        time.sleep(0.05)
    return int(file.read_text())


def destroy_process_group(group: ProcessGroup | None = None) -> None:
    """MindSpore leaves the job when the process ends."""
    if group is None or group is _job.world:
        _job.world = None


def is_distributed() -> bool:
    return _job.world is not None


def is_launched() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def get_node_local_rank(fallback_rank: int | None = None) -> int:
    if "LOCAL_RANK" not in os.environ and fallback_rank is None:
        raise RuntimeError("LOCAL_RANK is not in the environment; start the job with msrun, or pass fallback_rank")
    return int(os.environ.get("LOCAL_RANK", fallback_rank or 0))


def world_group() -> ProcessGroup | None:
    return _job.world


def group_or_world(group: ProcessGroup | None = None) -> ProcessGroup:
    if _job.world is None:
        raise ValueError("Default process group has not been initialized, please make sure to call init_process_group.")
    return group or _job.world


def get_rank(group: ProcessGroup | None = None) -> int:
    return group_or_world(group).rank()


def get_world_size(group: ProcessGroup | None = None) -> int:
    return group_or_world(group).size()


def get_backend(group: ProcessGroup | None = None) -> str:
    group_or_world(group)
    return _job.backend


def get_global_rank(group: ProcessGroup, group_rank: int) -> int:
    return group_or_world(group).ranks[group_rank]


def get_group_rank(group: ProcessGroup, global_rank: int) -> int:
    return group_or_world(group).ranks.index(global_rank)


def get_process_group_ranks(group: ProcessGroup) -> list:
    return list(group_or_world(group).ranks)


def new_group(ranks: Sequence[int] | None = None, timeout: Any = None, backend: Any = None) -> ProcessGroup:
    world = group_or_world()
    members = world.ranks if ranks is None else tuple(sorted(ranks))
    if members == world.ranks or len(members) == 1:
        return ProcessGroup(members, world.name)
    if _on_cpu():
        unsupported("TM606", f"on CPU, MindSpore's collectives span all workers, so there is no group of {members}")
    group = ProcessGroup(members, f"group_{members[0]}_{len(members)}_{zlib.crc32(repr(members).encode())}")
    if _job.rank in members and group.name not in _job.groups:
        _job.groups.add(group.name)
        communication.create_group(group.name, list(members))
    return group
