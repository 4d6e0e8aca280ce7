"""A short run of the fuzzer. `make fuzz` is the long one."""

import subprocess
import sys
from pathlib import Path


def test_mutated_files_give_the_right_values_or_a_message_that_names_them():
    run = subprocess.run(
        [sys.executable, Path(__file__).with_name("fuzzing.py"), "600"], capture_output=True, text=True
    )
    assert run.returncode == 0 and "all: 600 mutations" in run.stdout, run.stdout + run.stderr
