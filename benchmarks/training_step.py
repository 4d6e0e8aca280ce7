"""The time of one training step: PyTorch, a MindSpore port made by hand, and the converter's port.

Each version runs in a process of its own, in turn, for several rounds; the best round counts. Exits with 1 if a
goal is missed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from torch2ms.api import convert

STEPS = Path(__file__).resolve().parent / "steps"
MODELS = ["MLP", "CNN", "Transformer", "MalConv"]
#: Settings of the caller's that would tune the plain port, or slow the others.
SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA")

Times = dict[str, float]


def commands(folder: Path, other: str | None) -> dict[str, list[str | Path]]:
    source = folder / "source"
    source.mkdir()
    for name in ("original.py", "timing.py"):
        shutil.copy(STEPS / name, source)
    for name, jit in (("eager", False), ("compiled", True)):
        if left := convert(source, folder / name, jit=jit).left:
            sys.exit(f"the {name} port is incomplete: {left}")
    versions: dict[str, list[str | Path]] = {
        "PyTorch": [STEPS / "original.py"],
        "by hand, plain": [STEPS / "by_hand.py"],
        "by hand, tuned": [STEPS / "by_hand.py", "--tuned"],
        "ours": [folder / "eager" / "original.py"],
        "by hand, tuned, jit": [STEPS / "by_hand.py", "--tuned", "--jit"],
        "ours, --jit": [folder / "compiled" / "original.py"],
    }
    for version, flags in (("other", []), ("other, --jit", ["--jit"])) if other else ():
        subprocess.run([other, "convert", source, "-o", folder / version, *flags], check=True, capture_output=True)
        versions[version] = [folder / version / "original.py"]
    return versions


def measure(command: list[str | Path], models: list[str], clock: str, folder: Path) -> Times:
    environment = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    run = subprocess.run([sys.executable, "-B", *command, *models], cwd=folder, env=environment, capture_output=True)
    if run.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{run.stderr.decode(errors='replace')[-2000:]}")
    rows = [json.loads(line) for line in run.stdout.splitlines() if line.startswith(b"{")]
    return {row["model"]: row[clock] for row in rows}


def ratio(top: Times, bottom: Times) -> float:
    return statistics.geometric_mean(top[model] / bottom[model] for model in top)


def show(times: dict[str, Times], models: list[str]) -> None:
    print(f"{'milliseconds a step':22}" + "".join(f"{model:>13}" for model in [*models, "/ PyTorch"]))
    for version, row in times.items():
        cells = "".join(f"{row[model] * 1000:13.1f}" for model in models)
        print(f"{version:22}{cells}{ratio(row, times['PyTorch']):13.1f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall", help="cpu is steadier on a busy machine")
    parser.add_argument("--other", metavar="TORCH2MS", help="also time the ports of this command of another release")
    arguments = parser.parse_args()
    times: dict[str, Times] = {}
    with tempfile.TemporaryDirectory() as folder:
        versions = commands(Path(folder), arguments.other)
        for _ in range(arguments.rounds):
            for version, command in versions.items():
                latest = measure(command, arguments.models, arguments.clock, Path(folder))
                best = times.get(version, latest)
                times[version] = {model: min(best[model], latest[model]) for model in latest}
    show(times, arguments.models)
    gain, cost = ratio(times["by hand, plain"], times["ours"]), ratio(times["ours"], times["by hand, tuned"])
    print(f"\nOurs is {gain:.1f} times as fast as the plain port (goal: at least 4).")
    print(f"Ours takes {cost:.2f} times as long as the tuned port (goal: at most 1.10).")
    if arguments.other:
        eager, compiled = (ratio(times[f"ours{flag}"], times[f"other{flag}"]) for flag in ("", ", --jit"))
        print(f"Ours takes {eager:.2f} times as long as the other release's, and {compiled:.2f} with --jit.")
    return int(gain < 4 or cost > 1.1)


if __name__ == "__main__":
    sys.exit(main())
