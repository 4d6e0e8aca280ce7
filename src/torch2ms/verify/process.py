"""Start a worker, watch it, and leave no process of its behind."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

from ..diagnostics import Torch2msError
from ..project.documents import read_sources
from ..project.walk import is_skipped
from .recording import Record
from .sandbox import Shadow

_WORKER = Path(__file__).with_name("worker.py")
_MARK = "TORCH2MS_RUN"
_TAIL_BYTES, _POLL_SECONDS = 6000, 0.25
#: What stands for a magic in the joined cells of a notebook.
_MAGIC = re.compile(r"_torch2ms_magic_\d+_")
_FRAME = re.compile(r'File "(.+)", line (\d+) in (\S+)')


def run_worker(job: Record, project: Path, scratch: Path, python: str | None, timeout: float) -> Record:
    """Run one side in its own copy of `project`. A program that fails gives an answer with a `failure`."""
    if os.name != "posix":
        raise Torch2msError("running a program for comparison needs Linux or macOS; on Windows, use WSL")
    program = shutil.which(python) if python else sys.executable
    if program is None:
        raise Torch2msError(f"{python}: no such Python")
    (scratch / "tmp").mkdir(parents=True)
    folder = Shadow(str(scratch)).mirror(str(project), lambda path: is_skipped(Path(path)))
    if (script := (job.get("script") or [""])[0]).endswith(".ipynb"):  # its cells, as one script
        Path(folder, script).unlink()
        Path(folder, script).write_text(_MAGIC.sub("None", read_sources(project, [script]).get(script, "")), "utf-8")
    files = {name: str(scratch / name) for name in ("answer", "progress")}
    job = {**job, **files, "scratch": str(scratch), "project": str(project.resolve())}
    (scratch / "job").write_text(json.dumps(job), encoding="utf-8")
    mark = uuid.uuid4().hex
    environment = {
        "ONEDNN_MAX_CPU_ISA": "AVX2",  # without it, MindSpore falls back on a very slow convolution on some CPUs
        "MPLBACKEND": "agg",
        **os.environ,
        **{"TMPDIR": str(scratch / "tmp"), "PWD": folder, "PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1", _MARK: mark},
    }
    if search := os.environ.get("PYTHONPATH"):
        roots = [Path(root) for root in (job["project"], job.get("source")) if root]
        environment["PYTHONPATH"] = os.pathsep.join(_moved(entry, roots, folder) for entry in search.split(os.pathsep))
    if job["side"] == "original" and "ONEDNN_MAX_CPU_ISA" not in os.environ:
        del environment["ONEDNN_MAX_CPU_ISA"]
    worker = start(os.path.abspath(program), scratch, folder, environment)
    try:
        has_ended = _wait(worker, scratch, timeout)
    finally:
        _end_all(worker, mark)
    return _read_answer(job, folder, worker.returncode, None if has_ended else timeout)


def _moved(entry: str, roots: list[Path], folder: str) -> str:
    """An entry of the import path that lies in either project now means this run's copy."""
    path = Path(entry).resolve()
    return next((str(folder / path.relative_to(root)) for root in roots if path.is_relative_to(root)), str(path))


def start(python: str, scratch: Path, folder: str, environment: dict[str, str]) -> subprocess.Popen:
    with open(scratch / "log", "wb") as log:
        return subprocess.Popen(
            [python, str(_WORKER), str(scratch / "job")],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )


def _wait(worker: subprocess.Popen, scratch: Path, timeout: float) -> bool:
    """Wait while the worker makes progress. Whether it ended by itself."""
    seen, since = "", time.monotonic()
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.wait(_POLL_SECONDS)
            return True
        if (now := _progress(scratch)) != seen:
            seen, since = now, time.monotonic()
        elif time.monotonic() - since > (timeout if seen else max(timeout, 120)):  # the import gets its own time
            worker.send_signal(signal.SIGUSR1)  # it prints where it is
            time.sleep(0.3)
            return False


def _progress(scratch: Path) -> str:
    try:
        return (scratch / "progress").read_text(errors="replace").strip()
    except OSError:
        return ""


def _end_all(worker: subprocess.Popen, mark: str) -> None:
    """End the worker's process group, and any child that left it but still carries this run's mark."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if f"{_MARK}={mark}".encode() in environment.read_bytes():
                os.kill(int(environment.parent.name), signal.SIGKILL)


def _read_answer(job: Record, folder: str, status: int, timeout: float | None) -> Record:
    scratch = Path(job["scratch"])
    with open(scratch / "log", "rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
        output = log.read().decode(errors="replace")
    try:
        answer: Record = json.loads((scratch / "answer").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        if timeout is not None:
            message = f"made no progress for {timeout:g} seconds and was stopped; --timeout allows more"
        elif status < 0:
            message = f"was killed by {signal.Signals(-status).name}"
            message += ", perhaps for lack of memory" if -status == signal.SIGKILL else ""
        else:
            last = output.strip().splitlines()[-1:]
            message = f"ended with status {status}" + "".join(f": {line}" for line in last if status)
        frames = [(file, int(line), name) for file, line, name in _FRAME.findall(output) if file.startswith(folder)]
        trace = [{"path": os.path.relpath(file, folder), "line": line, "function": name} for file, line, name in frames]
        answer = {"failure": {"message": f"the script {message}", "trace": trace[::-1]}}
    if "refusal" in answer:
        raise Torch2msError(answer["refusal"])
    if answer.get("failure"):
        output = output.replace(str(scratch / "root"), "")
        answer["failure"].update(side=job["side"], reached=_progress(scratch).partition(" ")[2], output=output)
    return answer
