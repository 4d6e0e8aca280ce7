"""A profile in the shape that PyTorch programs expect, taken by MindSpore's profiler."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mindspore import profiler

from .devices import has_accelerator

_recording: list = []


@dataclass
class OperationTimes:
    """Times are in microseconds. Operations have MindSpore's names."""

    key: str
    count: int = 0
    cpu_time_total: float = 0.0

    @property
    def cpu_time(self) -> float:
        return self.cpu_time_total / self.count

    @property
    def self_cpu_time_total(self) -> float:
        return self.cpu_time_total


class OperationTable(list):
    def table(self, sort_by: str | None = None, row_limit: int = 100, **layout: Any) -> str:
        rows = sorted(self, key=lambda row: -(row.count if sort_by == "count" else row.cpu_time_total))
        width = max([4, *(len(row.key) for row in rows)])
        lines = [f"{'Name':{width}}  {'Total us':>12}  {'Mean us':>12}  {'Calls':>8}"]
        for row in rows[: row_limit if row_limit >= 0 else None]:
            lines.append(f"{row.key:{width}}  {row.cpu_time_total:12.1f}  {row.cpu_time:12.1f}  {row.count:8}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.table()


class Profile:
    """Records the steps that `schedule` names, or else everything between `start` and `stop`."""

    def __init__(
        self, enabled: bool = True, *, schedule: Callable | None = None, on_trace_ready: Callable | None = None,
        record_shapes: bool = False, profile_memory: bool = False, with_stack: bool = False, **details: Any,
    ) -> None:  # fmt: skip
        self.enabled, self.schedule, self.on_trace_ready = enabled, schedule, on_trace_ready
        self.step_num = 0
        self.trace: list = []
        self._options = {"record_shapes": record_shapes, "profile_memory": profile_memory, "with_stack": with_stack}
        self._native: Any = None

    def _action(self) -> str:
        return self.schedule(self.step_num).name if self.schedule else "RECORD"

    def start(self) -> None:
        if not self.enabled or self._native or not self._action().startswith("RECORD"):
            return
        self._folder = tempfile.TemporaryDirectory()
        self._native = profiler.profile(
            activities=[profiler.ProfilerActivity.CPU, *[profiler.ProfilerActivity.NPU] * has_accelerator()],
            on_trace_ready=profiler.tensorboard_trace_handler(self._folder.name),
            **(self._options if has_accelerator() else {}),
        )
        self.trace = []
        _recording.append(self)

    def step(self) -> None:
        if self._action() == "RECORD_AND_SAVE":
            self.stop()
        self.step_num += 1
        self.start()

    def stop(self) -> None:
        if not self._native:
            return
        _recording.remove(self)
        with self._folder as folder:
            self._native.stop()
            for file in Path(folder).rglob("trace_view.json"):
                self.trace += json.loads(file.read_text())
        self._native = None
        if self.on_trace_ready:
            self.on_trace_ready(self)

    def __enter__(self) -> Any:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def key_averages(self, group_by_input_shape: bool = False, group_by_stack_n: int = 0) -> OperationTable:
        rows: dict = {}
        for event in self.trace:
            if "dur" in event:
                name = event["name"].rpartition("/")[2].partition("-op")[0] if "label" not in event else event["name"]
                row = rows.setdefault(name, OperationTimes(name))
                row.count += 1
                row.cpu_time_total += float(event["dur"])
        return OperationTable(rows.values())

    def table(self, *args: Any, **kwargs: Any) -> str:
        return self.key_averages().table(*args, **kwargs)

    def __str__(self) -> str:
        return self.table()

    def export_chrome_trace(self, path: str) -> None:
        Path(path).write_text(json.dumps({"traceEvents": self.trace}))


def trace_writer(dir_name: str, worker_name: str | None = None, use_gzip: bool = False) -> Callable:
    """For `on_trace_ready`: write each trace into a folder."""

    def write(profile: Profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        name = f"{worker_name or f'{socket.gethostname()}_{os.getpid()}'}.{time.time_ns()}.pt.trace.json"
        profile.export_chrome_trace(os.path.join(dir_name, name))

    return write


def profile_schedule(*, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0) -> Callable:
    return profiler.schedule(wait=wait, warmup=warmup, active=active, repeat=repeat, skip_first=skip_first)


@contextlib.contextmanager
def record_function(name: str, args: str | None = None) -> Any:
    """Show a block or a function under a name of its own."""
    start = time.time_ns()
    try:
        yield
    finally:
        event = {"name": name, "label": True, "ph": "X", "ts": start / 1e3, "dur": (time.time_ns() - start) / 1e3}
        for profile in _recording:
            profile.trace.append({**event, "pid": os.getpid(), "tid": threading.get_ident()})
