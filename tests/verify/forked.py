"""Start workers by forking a process that has the frameworks imported already. It saves most of a short run's time."""

import multiprocessing
import os
import runpy
import subprocess
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["torch", "torch._dynamo", "mindspore", "mindspore.dataset.dataloader"])


def _work(scratch, folder, environment):
    os.setsid()
    os.chdir(folder)
    os.environ.update(environment)
    log = os.open(scratch / "log", os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(log, stream)
    sys.stdout.reconfigure(line_buffering=True)
    from torch2ms.verify import session

    session.run(str(scratch / "job"))


def _run_script(folder, command, log):
    os.chdir(folder)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    sys.argv, sys.dont_write_bytecode = list(command), True
    sys.path.insert(0, str(folder))
    runpy.run_path(command[0], run_name="__main__")


def run_plainly(folder, command, log):
    """Run a script with no watcher, with its standard output in `log`. Gives the exit status."""
    process = _CONTEXT.Process(target=_run_script, args=(folder, command, log))
    process.start()
    process.join()
    return process.exitcode


class Forked:
    """Stands in for `torch2ms.verify.process.start`."""

    def __init__(self, python, scratch, folder, environment):
        (scratch / "log").touch()
        self._process = _CONTEXT.Process(target=_work, args=(scratch, folder, environment))
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("worker", timeout)

    def send_signal(self, number):
        os.kill(self.pid, number)
