"""Starting the workers of a job from Python."""

from __future__ import annotations

import math
import multiprocessing
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any


class Workers:
    def __init__(self, processes: list) -> None:
        self.processes = processes

    def pids(self) -> list:
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None) -> bool:
        """Wait for one worker to end; True once all have. If one fails, the others are stopped."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        running = [process for process in self.processes if process.exitcode is None]
        # The sentinel of a worker that was killed stays open as long as a process that it forked lives.
        while running and time.monotonic() < deadline and all(process.exitcode is None for process in running):
            if any(process.exitcode for process in self.processes):
                break
            time.sleep(0.1)
        for number, process in sorted(enumerate(self.processes), key=lambda pair: pair[1].exitcode or 0):
            if process.exitcode:
                for other in self.processes:
                    other.kill()
                    other.join()
                raise RuntimeError(f"process {number} terminated with exit code {process.exitcode}")
        return all(process.exitcode == 0 for process in self.processes)


def spawn(
    fn: Callable,
    args: tuple = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> Workers | None:
    """Run `fn(number, *args)` in `nprocs` new processes. They are never forked, which MindSpore does not survive."""
    if "MS_ROLE" in os.environ:  # msrun has started the workers, and this is one
        fn(int(os.environ["DEVICE_ID"]), *args)
        return None if join else Workers([])
    context = multiprocessing.get_context("spawn")
    workers = Workers([context.Process(target=_work, args=(fn, n, args), daemon=daemon) for n in range(nprocs)])
    for process in workers.processes:
        process.start()
    while join and not workers.join():
        pass
    return None if join else workers


def _work(fn: Callable, number: int, args: Any) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        fn(number, *args)
    except Exception:  # noqa: BLE001 (any error of the worker must end its process)
        traceback.print_exc()
        sys.stdout.flush()
        os._exit(1)  # an orderly exit would wait for the other workers
