"""A command that is told to end leaves no draft, no scratch folder and no process, and can be run again."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from project.projects import EINSUM, LOAD, MODEL, contents, make

from torch2ms import api

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

#: Runs a command, which gets a signal as its third file is about to take its place.
SIGNALLED = """
import os, sys
from torch2ms.cli import main
real, calls = os.replace, []
def replace(*paths):
    calls.append(paths)
    if len(calls) == 3:
        os.kill(os.getpid(), int(sys.argv[1]))
    real(*paths)
os.replace = replace
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_convert_can_be_run_again(tmp_path, name):
    number, source = getattr(signal, name), make(tmp_path / "source", {"a.py": EINSUM, "b.py": MODEL, "c.py": MODEL})
    command = [sys.executable, "-c", SIGNALLED, str(int(number)), "convert", "source", "-o", "port"]
    ended = subprocess.run(command, cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    if name != "SIGKILL":
        assert ended.returncode == 128 + number and not list(tmp_path.rglob(".torch2ms-*"))
    make(source, {"a.py": LOAD})
    assert api.convert(source, tmp_path / "port").diagnostics == []
    api.convert(source, tmp_path / "fresh")
    assert contents(tmp_path / "fresh").items() <= contents(tmp_path / "port").items()


@pytest.mark.parametrize(
    "words", ["record source -o out/run -- slow.py", "export --model source/slow.py:Net --input 1 -o out/a.onnx"]
)
def test_a_command_with_a_worker_cleans_up(tmp_path, words):
    slow = "import os, tempfile, time\nwith open(os.path.join(tempfile.mkdtemp(), 'pid'), 'w') as file:\n"
    make(tmp_path, {"source/slow.py": slow + "    file.write(str(os.getpid()))\ntime.sleep(300)\n"})
    for folder in ("scratch", "out"):
        (tmp_path / folder).mkdir()
    environment = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    with subprocess.Popen([sys.executable, "-m", "torch2ms", *words.split()], cwd=tmp_path, env=environment) as run:
        pids = []
        while run.poll() is None and not any(pids):
            time.sleep(0.1)
            found = [Path(folder, "pid") for folder, _, names in os.walk(tmp_path / "scratch") if "pid" in names]
            pids = [path.read_text() for path in found]
        run.terminate()
    assert run.returncode == 143 and [*(tmp_path / "scratch").iterdir(), *(tmp_path / "out").iterdir()] == []
    with pytest.raises(ProcessLookupError):
        os.kill(int(pids[0]), 0)
