"""The time of one training step, and of generation: PyTorch, a MindSpore port made by hand, and the converter's port.

Each version runs in a process of its own, in turn, for several rounds; the best round counts. Exits with 1 if a
goal is missed.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from torch2ms.api import convert

STEPS = Path(__file__).resolve().parent / "steps"
FOUR = ["MLP", "CNN", "Transformer", "MalConv"]
#: The models of each PyTorch program and its port by hand.
PROGRAMS = {("original.py", "by_hand.py"): FOUR, ("llama.py", "llama_by_hand.py"): ["Llama", "Generation"]}
#: For each of our ports: the port by hand that it is set against, and the most times PyTorch's time for the four.
GOALS = {"ours": ("by hand, tuned", 3.0), "ours, --jit": ("by hand, tuned, jit", 2.0)}
AGAINST_HAND = 1.1
#: Settings of the caller's that would tune the plain port, or slow the others.
SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA")

Times = dict[str, float]


def commands(folder: Path, original: str, by_hand: str, other: str | None) -> dict[str, list[str | Path]]:
    source = folder / "source"
    source.mkdir()
    for name in (original, "timing.py"):
        shutil.copy(STEPS / name, source)
    for name, jit in (("eager", False), ("compiled", True)):
        if left := convert(source, folder / name, jit=jit).left:
            sys.exit(f"the {name} port is incomplete: {left}")
    versions: dict[str, list[str | Path]] = {
        "PyTorch": [STEPS / original],
        "by hand, plain": [STEPS / by_hand],
        "by hand, tuned": [STEPS / by_hand, "--tuned"],
        "ours": [folder / "eager" / original],
        "by hand, tuned, jit": [STEPS / by_hand, "--tuned", "--jit"],
        "ours, --jit": [folder / "compiled" / original],
    }
    for version, flags in (("other", []), ("other, --jit", ["--jit"])) if other else ():
        subprocess.run([other, "convert", source, "-o", folder / version, *flags], check=True, capture_output=True)
        versions[version] = [folder / version / original]
    return versions


def measure(command: list[str | Path], models: list[str], clock: str, folder: Path) -> Times:
    environment = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    run = subprocess.run([sys.executable, "-B", *command, *models], cwd=folder, env=environment, capture_output=True)
    if run.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{run.stderr.decode(errors='replace')[-2000:]}")
    rows = [json.loads(line) for line in run.stdout.splitlines() if line.startswith(b"{")]
    return {row["model"]: row[clock] for row in rows}


def ratio(top: Times, bottom: Times) -> float:
    """The geometric mean over those of the four models that ran."""
    return statistics.geometric_mean([top[model] / bottom[model] for model in top if model in FOUR] or [math.nan])


def show(times: dict[str, Times]) -> None:
    print(f"{'milliseconds':22}" + "".join(f"{model:>12}" for model in [*times["PyTorch"], "/ PyTorch"]))
    for version, row in times.items():
        cells = "".join(f"{seconds * 1000:12.1f}" for seconds in row.values())
        print(f"{version:22}{cells}{ratio(row, times['PyTorch']):12.1f}")
    print(f"\nThe last column is the geometric mean of {', '.join(FOUR)}. Generation is one whole sequence.")


def misses_a_goal(times: dict[str, Times]) -> bool:
    misses = []
    for ours, (by_hand, goal) in GOALS.items():
        if set(FOUR) <= set(times[ours]):
            cost = ratio(times[ours], times["PyTorch"])
            print(f"{ours}: {cost:.2f} times PyTorch's time (goal: at most {goal:.1f})")
            misses.append(cost > goal)
        costs = {model: seconds / times[by_hand][model] for model, seconds in times[ours].items()}
        listed = ", ".join(f"{model} {cost:.2f}" for model, cost in costs.items())
        print(f"{ours}: {listed} times the tuned port's time (goal: each at most {AGAINST_HAND})")
        misses.append(max(costs.values()) > AGAINST_HAND)
    return any(misses)


def main() -> int:
    models = [model for names in PROGRAMS.values() for model in names]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall", help="cpu is steadier on a busy machine")
    parser.add_argument("--other", metavar="TORCH2MS", help="also time the ports of this command of another release")
    arguments = parser.parse_args()
    times: dict[str, Times] = defaultdict(dict)
    for (original, by_hand), names in PROGRAMS.items():
        if not (chosen := [model for model in names if model in arguments.models]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            versions = commands(Path(folder), original, by_hand, arguments.other)
            for _ in range(arguments.rounds):
                for version, command in versions.items():
                    for model, seconds in measure(command, chosen, arguments.clock, Path(folder)).items():
                        times[version][model] = min(seconds, times[version].get(model, seconds))
    show(times)
    if arguments.other:
        eager, compiled = (ratio(times[f"ours{flag}"], times[f"other{flag}"]) for flag in ("", ", --jit"))
        print(f"Ours takes {eager:.2f} times as long as the other release's, and {compiled:.2f} with --jit.")
    return int(misses_a_goal(times))


if __name__ == "__main__":
    sys.exit(main())
