"""Converted programs, each in a process of its own."""

import re
import subprocess
import sys
from pathlib import Path

from torch2ms.convert.job import convert

EXAMPLE = Path(__file__).parents[2] / "examples" / "mnist"
_WITHOUT_TORCH = (
    "import runpy, sys; sys.modules['torch'] = sys.modules['torch2ms'] = None; del sys.argv[0];"
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


def output_of(folder, *script):
    done = subprocess.run([sys.executable, "-c", _WITHOUT_TORCH, *script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def accuracy_in(output):
    return float(re.findall(r"accuracy ([\d.]+)%", output)[-1])


def test_the_example_learns_and_repeats_its_run(tmp_path):
    assert not convert(EXAMPLE, tmp_path / "port").left
    runs = []
    for _ in range(2):
        printed = output_of(tmp_path / "port", "train.py", "--model", "mlp")
        runs.append((printed, (tmp_path / "port/runs/mlp.pth").read_bytes()))
    assert runs[0] == runs[1]
    assert accuracy_in(runs[0][0]) > 75


def test_the_port_gives_the_shipped_checkpoint_pytorchs_score(tmp_path):
    convert(EXAMPLE, tmp_path / "port")
    original = subprocess.run([sys.executable, "-B", "evaluate.py"], cwd=EXAMPLE, capture_output=True, text=True)
    assert accuracy_in(output_of(tmp_path / "port", "evaluate.py")) == accuracy_in(original.stdout) > 80
