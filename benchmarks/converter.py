"""The converter's speed against PaConvert's on the same lines, its scaling and memory, and the time of `--help`.

CPU time includes that of the worker processes, and memory is that of the largest process.
Exits with 1 if a goal is missed. Needs a POSIX system.
"""

import argparse
import compileall
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import torch2ms

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
TORCH2MS = [sys.executable, "-m", "torch2ms"]
SCALE = 10
GOAL = 2.5


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    megabytes: float


def keep_to_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def measure(command: list[str | Path], folder: Path, one_core: bool = False) -> Cost:
    """Status 1 is a finished job with lines left, but also an uncaught exception."""
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        prepare = keep_to_one_core if one_core else None
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, preexec_fn=prepare)
        _, status, usage = os.wait4(process.pid, 0)  # counts the children that the process has waited for
        elapsed = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        printed = log.read().decode(errors="replace")
    if process.returncode not in (0, 1) or "Traceback (most recent call last)" in printed:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{printed[-2000:]}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(usage.ru_utime + usage.ru_stime, elapsed, peak)


def take_lines(source: Path, folder: Path, wanted: int) -> int:
    """Copy the source's Python files in order, over and over if need be, until there are enough lines."""
    files = [file for file in sorted(source.rglob("*.py")) if file.read_bytes().count(b"\n")]
    if not files:
        sys.exit(f"{source} holds no Python code")
    lines = 0
    for index, file in enumerate(itertools.cycle(files)):
        if lines >= wanted:
            break
        copy = folder / f"round_{index // len(files)}" / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        lines += shutil.copyfile(file, copy).read_bytes().count(b"\n")
    return lines


def fastest(command: list[str | Path], scratch: Path, repeats: int, one_core: bool = False) -> Cost:
    costs = []
    for _ in range(repeats):
        costs.append(measure([*command, "-o", scratch / "out"], scratch, one_core))
        shutil.rmtree(scratch / "out")
    return min(costs, key=lambda cost: cost.cpu_seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", type=Path, default=EXAMPLES, help="a folder of PyTorch code (default: examples/)")
    parser.add_argument("--lines", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts; the large input runs once")
    parser.add_argument("--paconvert", type=Path, required=True, help="PaConvert's executable, in its own environment")
    arguments = parser.parse_args()
    # An install compiles the package. Under PYTHONDONTWRITEBYTECODE, each run would compile the edited files again.
    compileall.compile_dir(Path(torch2ms.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        small, large = scratch / "small", scratch / "large"
        lines = take_lines(arguments.input, small, arguments.lines)
        for index in range(SCALE):
            shutil.copytree(small, large / f"part_{index}")
        ours = fastest([*TORCH2MS, "convert", small], scratch, arguments.repeats)
        can_pin = hasattr(os, "sched_setaffinity")
        alone = fastest([*TORCH2MS, "convert", small], scratch, arguments.repeats, one_core=True) if can_pin else None
        theirs = fastest([arguments.paconvert.absolute(), "--no_format", "-i", small], scratch, arguments.repeats)
        scaled = fastest([*TORCH2MS, "convert", large], scratch, 1)
        answer = statistics.median(measure([*TORCH2MS, "--help"], scratch).wall_seconds for _ in range(9))
    for label, count, cost in (
        ("paconvert", lines, theirs),
        *([("torch2ms, one core", lines, alone)] if alone else []),
        ("torch2ms", lines, ours),
        ("torch2ms", lines * SCALE, scaled),
    ):
        speed = f"{count / cost.cpu_seconds:7,.0f} lines a CPU second"
        times = f"{cost.cpu_seconds:7.2f} CPU s {cost.wall_seconds:7.2f} s of wall time"
        print(f"{label:19}{count:10,} lines {times} {speed} {cost.megabytes:6,.0f} MB")
    print(f"In wall time: {theirs.wall_seconds / ours.wall_seconds:.2f} times PaConvert's speed")
    if alone:
        cores, gain = len(os.sched_getaffinity(0)), alone.wall_seconds / ours.wall_seconds
        print(f"{cores} cores are {gain:.2f} times as fast as one")
        print(f"On one core: {theirs.cpu_seconds / alone.cpu_seconds:.2f} times PaConvert's lines a CPU second")
    ratio, growth = theirs.cpu_seconds / ours.cpu_seconds, scaled.cpu_seconds / ours.cpu_seconds
    goals = {
        f"{ratio:.2f} times PaConvert's speed (at least {GOAL})": ratio >= GOAL,
        f"{SCALE} times the input takes {growth:.1f} times as long (at most 12)": growth <= 12,
        f"peak memory {scaled.megabytes:,.0f} MB (under 1,000)": scaled.megabytes < 1000,
        f"--help answers in {answer:.2f} s (at most 0.3)": answer <= 0.3,
    }
    for text, is_met in goals.items():
        print(f"{'met' if is_met else 'MISSED':8}{text}")
    return 0 if all(goals.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
