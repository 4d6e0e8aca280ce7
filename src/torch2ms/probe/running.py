"""Give tasks to a worker, and start another when a kernel kills it or never returns."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any

from ..analysis.machine import RAISES
from ..diagnostics import Torch2msError
from .target_file import OLDEST, release_of

_START = Path(__file__).parents[1] / "verify" / "worker.py"
#: An accelerator may take long to start, and to compile a kernel.
_START_SECONDS, _TASK_SECONDS = 600, 120


class Worker(contextlib.AbstractContextManager):
    def __init__(self, python: str | None, folder: Path) -> None:
        program = shutil.which(python) if python else sys.executable
        if program is None:
            raise Torch2msError(f"{python}: no such Python")
        self.program, self.folder, self.log = os.path.abspath(program), folder, folder / "log"
        self.process: subprocess.Popen | None = None
        self.mindspore = self.device = ""

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [self.program, str(_START), str(self.folder), "torch2ms.probe.worker"],
                cwd=self.folder,
                env={**os.environ, "TMPDIR": str(self.folder), "PYTHONHASHSEED": "0"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                encoding="utf-8",
                errors="replace",
            )
        self.lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=_pass_on, args=(self.process.stdout, self.lines), daemon=True).start()
        self.mindspore = self._greeting("mindspore", "cannot import MindSpore")
        if release_of(self.mindspore) < OLDEST:
            raise Torch2msError(f"{self.program}: has MindSpore {self.mindspore}, and ports need 2.8 or later")
        self.device = self._greeting("device", f"cannot run a port on MindSpore {self.mindspore}")

    def _greeting(self, key: str, failure: str) -> str:
        if (answer := self._answer(_START_SECONDS)) is None:
            last = self.log.read_text("utf-8", "replace").strip().splitlines()[-1:] or ["it gave no answer"]
            raise Torch2msError(f"{self.program}: {failure}: {last[0]}; --mindspore-python names another Python")
        return str(answer[key])

    def _answer(self, seconds: float) -> Any:
        with contextlib.suppress(queue.Empty, ValueError):
            return json.loads(self.lines.get(timeout=seconds))
        return None

    def run(self, task: dict[str, Any]) -> tuple[str, str]:
        """The outcome, and its cause in words."""
        if self.process is None:
            self.start()
        assert self.process and self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(task), file=self.process.stdin, flush=True)
        if (answer := self._answer(_TASK_SECONDS)) is not None:
            return answer[0], answer[1]
        self.stop()
        return RAISES, "the process ended, or gave no answer"

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            with contextlib.suppress(BrokenPipeError):
                self.process.stdin.close()  # type: ignore[union-attr]
            self.process = None


def _pass_on(stream: IO[str], lines: queue.SimpleQueue[str]) -> None:
    with stream:
        for line in stream:
            lines.put(line)
    lines.put("")
