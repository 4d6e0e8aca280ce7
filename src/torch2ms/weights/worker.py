"""Run a job in a process of its own. The job may import MindSpore, run the user's code, print, or crash."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..diagnostics import Torch2msError
from ..support.checkpoint.stored import CheckpointError


class WorkerDied(Torch2msError):
    """The worker ended without an answer. `progress` is the last thing that it reported."""

    progress: Any = None


def run_worker(module: str, **request: Any) -> Any:
    """Call the function that `python -m module` serves, with JSON values both ways."""
    with tempfile.TemporaryDirectory(prefix="torch2ms-") as folder:
        exchange = Path(folder, "exchange.json")
        exchange.write_text(json.dumps({"request": request}))
        environment = {
            "GLOG_v": "3",
            "PYTHONSAFEPATH": "1",
            **os.environ,
            "PYTHONDONTWRITEBYTECODE": "1",
            "MS_OM_PATH": folder,
            "TMPDIR": folder,  # so that a worker that is killed leaves nothing
        }
        run = subprocess.run(
            [sys.executable, "-m", module, exchange], stdin=subprocess.DEVNULL, capture_output=True, env=environment
        )
        answer = json.loads(exchange.read_text())
    if "error" in answer:
        raise Torch2msError(answer["error"])
    if "result" in answer:
        return answer["result"]
    last = (run.stderr.decode(errors="replace").strip().splitlines() or [""])[-1]
    if "No module named 'mindspore'" in last:
        raise Torch2msError("--model needs MindSpore: pip install 'torch2ms[mindspore]'")
    cause = f"signal {-run.returncode}" if run.returncode < 0 else last or f"status {run.returncode}"
    error = WorkerDied(f"the MindSpore process ended early ({cause})")
    error.progress = answer.get("progress")
    raise error


def report(**answer: Any) -> None:
    """In a worker, leave word for `run_worker`."""
    Path(_exchange[0]).write_text(json.dumps(answer))


_exchange: list[str] = []


def serve(job: Callable[..., Any]) -> None:
    """The worker's side of `run_worker`."""
    _exchange.append(sys.argv[1])
    try:
        report(result=job(**json.loads(Path(_exchange[0]).read_text())["request"]))
    except (Torch2msError, CheckpointError, OSError) as error:
        report(error=str(error))
