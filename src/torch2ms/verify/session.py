"""The life of a worker: shut it in, run the user's program under a watcher, and leave an answer."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import json
import os
import platform
import runpy
import signal
import sys
import threading
import time
import traceback
from typing import Any, NoReturn

import numpy as np

from . import draws
from .recording import Record
from .sandbox import Shadow, confine
from .tracing import Imports, Patches, Program


class Session:
    """What a watcher knows of its process."""

    def __init__(self, job: Record) -> None:
        self.job = job
        self.program = Program([os.getcwd(), job["project"]], job["progress"])
        self.shadow = Shadow(job["scratch"])
        self.patches, self.imports = Patches(), Imports()
        self.versions = {"python": platform.python_version(), "numpy": np.__version__}

    def answer(self, value: Record) -> NoReturn:
        """Write the answer and end at once, so that the program cannot catch the stop and go on."""
        with open(self.job["answer"], "w", encoding="utf-8") as file:
            json.dump(value, file)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        os._exit(0)

    def failure(self, error: BaseException) -> Record:
        """An exception, told by the user's own lines."""
        while type(error).__name__ == "Torch2msError" and error.__cause__ is not None:
            error = error.__cause__
        stack = traceback.extract_tb(error.__traceback__)
        lines = [(frame.filename, frame.lineno, frame.name) for frame in stack]
        if isinstance(error, SyntaxError) and error.filename:
            lines.append((error.filename, error.lineno, "<module>"))
        trace = [
            {"path": path, "line": line, "function": name}
            for file, line, name in lines
            if (path := self.program.path_of(file))
        ]
        traceback.print_exception(type(error), error, error.__traceback__)
        message = f"{type(error).__name__}: {error}".replace(self.shadow.root, "")
        if isinstance(error, SystemExit):
            message = f"the script stopped with sys.exit({error.code!r})"
        return {"message": message.strip()[:2000], "trace": trace}


def run(job_file: str) -> None:
    with open(job_file, encoding="utf-8") as file:
        job = json.load(file)
    confine(job["scratch"])
    threading.Thread(target=_follow, args=(os.getppid(),), daemon=True).start()
    faulthandler.enable()
    if hasattr(signal, "SIGUSR1"):
        faulthandler.register(signal.SIGUSR1, all_threads=False)
    session = Session(job)
    try:
        hooks = importlib.import_module(f"{__package__}.{job['side']}.hooks")
    except ImportError as error:
        session.answer({"refusal": f"{sys.executable} cannot run the {job['side']}: {error}"})
    sys.dont_write_bytecode = True
    session.shadow.install(Patches())
    session.imports.after("pyarrow", session.shadow.redirect_arrow)
    watcher = hooks.install(session)
    draws.seed_everything()
    failure = None
    _find_own_packages()
    try:
        if job["model"]:
            importlib.import_module(f"{__package__}.{job['side']}.model").run(watcher)
        else:
            _run_script(job["script"], job["cwd"])
    except BaseException as error:
        if not session.program.is_home():
            raise
        if not isinstance(error, SystemExit) or error.code not in (None, 0):
            failure = session.failure(error)
    watcher.finish(failure)


def _find_own_packages() -> None:
    """An installed project must find this copy of itself, and the port must never import the original."""
    if any(os.path.isfile(name) for name in ("setup.py", "setup.cfg", "pyproject.toml")):
        sys.path[:0] = [os.path.abspath(folder) for folder in ("src", ".") if os.path.isdir(folder)]


def _run_script(words: list[str], folder: str) -> None:
    path = os.path.abspath(words[0])
    os.chdir(folder)
    if words[0] == "-m":
        sys.argv = words[1:]
        sys.path.insert(0, os.getcwd())
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        return
    sys.argv = [os.path.relpath(path), *words[1:]]
    sys.path.insert(0, os.path.dirname(path))
    main: Any = type(sys)("__main__")
    main.__file__ = path
    sys.modules["__main__"] = main
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, vars(main))


def _follow(parent: int) -> None:
    """End this process and its children if the command that started it is gone."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)
