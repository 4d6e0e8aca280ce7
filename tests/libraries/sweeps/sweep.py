"""Compare the outputs and gradients of many of a library's models with those of its converted copy.

    sweep.py timm|transformers WORK [--seed N] [--count N] [NAME ...]

A model matches if each output, and all gradients together, are within 1e-3 of PyTorch's by their norm, and no single
gradient is off by more than 1e-2 of a typical one's size. It is unstable if it misses that, and PyTorch's own results
move a fifth as far when its input or weights move by a rounding error. PyTorch's results stay in WORK for later runs.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from torch2ms import api

HERE = Path(__file__).parent
GOALS = {"timm": 0.95, "transformers": 0.9}
WITHOUT_TORCH = "import runpy, sys; sys.modules['torch'] = None; runpy.run_path('run.py', run_name='__main__')"


def run(folder, results, names, scale=1.0):
    """In two processes, each started again after a model that kills it."""
    start = ["-c", WITHOUT_TORCH] if folder.name == "port" else ["run.py"]
    results.mkdir(exist_ok=True)

    def work(share):
        while left := [name for name in share if not any(results.glob(f"{name}.*"))][:15]:
            command = [sys.executable, *start, results, str(scale), *left]
            done = subprocess.run(command, cwd=folder, capture_output=True, env={**os.environ, "OMP_NUM_THREADS": "1"})
            if not any(results.glob(f"{left[0]}.*")):
                sys.exit(done.stderr.decode())

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, (names[::2], names[1::2])))


def error(wanted, gotten):
    """In tolerances. A gradient that is missing counts as zero."""
    outputs = [name for name in wanted if name.startswith("output")]
    if any(
        name not in gotten or (wanted[name].shape, wanted[name].dtype) != (gotten[name].shape, gotten[name].dtype)
        for name in outputs
    ):
        return np.inf, "shapes"

    def norm(values):
        return np.linalg.norm(np.asarray(values, np.float64).ravel())

    def apart(name):
        first, second = wanted.get(name, 0), gotten.get(name, 0)
        return norm(np.where(first == second, 0, first - second))

    errors = {
        name: apart(name) / (norm(np.nan_to_num(wanted[name], posinf=0, neginf=0)) + 1e-30) / 1e-3 for name in outputs
    }
    gradients = [name for name in {*wanted, *gotten} if name.startswith("gradient")]
    sizes = {name: norm(wanted.get(name, 0)) for name in gradients}
    errors["all gradients"] = norm(list(map(apart, gradients))) / (norm(list(sizes.values())) + 1e-30) / 1e-3
    typical = np.median(list(sizes.values())) + 1e-30
    errors |= {name: apart(name) / max(sizes[name], typical) / 1e-2 for name in gradients}
    worst = max(errors, key=lambda name: np.nan_to_num(errors[name], nan=np.inf))
    return np.nan_to_num(errors[worst], nan=np.inf), worst


def judge(work, name):
    def load(side):
        return dict(np.load(work / side / f"{name}.npz"))

    for side, verdict in (("torch", "no-reference"), ("mindspore", "crash")):
        if (file := work / side / f"{name}.txt").exists():
            last = [line for line in file.read_text().splitlines() if "Error" in line.split(":")[0] or "died" in line]
            cause = (last or [file.read_text().splitlines()[-1]])[-1]
            return "flagged" if verdict == "crash" and " TM" in cause else verdict, cause[:170]
    size, where = error(load("torch"), load("mindspore"))
    if size <= 1:
        return "match", ""
    for scale in (1 + 1e-6, 1 - 1e-6):
        run(work / "source", work / f"torch-{scale}", [name], scale)
        if size / 5 < error(load("torch"), load(f"torch-{scale}"))[0] < np.inf:
            return "unstable", f"{where}: {size:.1f} tolerances"
    return "WRONG", f"{where}: {size:.1f} tolerances"


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("library", choices=GOALS)
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=60)
    given = parser.parse_intermixed_args()
    work, source = given.work, given.work / "source"
    shutil.copytree(HERE / f"{given.library}_models", source, dirs_exist_ok=True)
    shutil.copy(HERE / "results.py", source)
    if not (listing := work / "names.json").exists():
        from small_models import timm_architectures, transformers_families

        is_timm = given.library == "timm"
        found = timm_architectures() if is_timm else transformers_families(source / "models", given.count, given.seed)
        listing.write_text(json.dumps(list(found)))
    names = given.names or json.loads(listing.read_text())
    api.convert(source, work / "port", libraries=[given.library])
    run(source, work / "torch", names)
    for stale in (file for name in names for file in work.glob(f"mindspore/{name}.*")):
        stale.unlink()
    run(work / "port", work / "mindspore", names)
    counts = Counter()
    for name in names:
        verdict, detail = judge(work, name)
        counts[verdict] += 1
        if verdict != "match":
            print(f"{verdict:13}{name}  {detail}", flush=True)
    print(f"{given.library}, {len(names)} models: {', '.join(f'{count} {name}' for name, count in counts.items())}")
    return bool(counts["WRONG"]) or counts["match"] < GOALS[given.library] * (len(names) - counts["no-reference"])


if __name__ == "__main__":
    sys.exit(main())
