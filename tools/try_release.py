"""Probe the MindSpore of this Python, and run ports on it: the portable one, and that for the probed target.

    try_release.py WORK [PARITY CASES]

The demo is migrated and trained. PARITY is a script that compares each program in the folder CASES with its port.
"""

import shutil
import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).resolve().parent.parent / "examples/mnist"
TORCH2MS = (sys.executable, "-m", "torch2ms")
WITHOUT_TORCH = "import runpy, sys; sys.modules.update(torch=None); runpy.run_path('train.py', run_name='__main__')"


def works(label: str, *command: str | Path, folder: Path) -> bool:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    lines = [line for line in done.stdout.splitlines() if not line.startswith("match ")]
    shown = [*lines[-12:], *done.stderr.splitlines()[-3:]] if done.returncode else lines[-1:]
    print(f"{'FAILED' if done.returncode else 'ok':8}{label}", *shown, sep="\n        ", flush=True)
    return not done.returncode


def main(work: Path, parity: Path | None = None, cases: Path | None = None) -> bool:
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    target = work / "target.json"
    subprocess.run([*TORCH2MS, "probe", "-o", target], check=True, stderr=subprocess.DEVNULL)
    results = []
    for kind, options in (("portable", []), ("target", ["--target", str(target)])):
        migrate = [*TORCH2MS, "migrate", DEMO, "-o", kind, *options, "--", "train.py"]
        results.append(works(f"{kind}: the demo migrates as equal", *migrate, folder=work))
        results.append(works(f"{kind}: the demo trains", sys.executable, "-c", WITHOUT_TORCH, folder=work / kind))
        if parity and cases:
            (copies := work / f"{kind}-cases").mkdir()
            for case in cases.glob("*.py"):
                (copies / case.name).write_text(f"{case.read_text()}\n# convert: {' '.join(options)}\n")
            results.append(works(f"{kind}: the cases", sys.executable, parity, copies, folder=work))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(*(Path(word).resolve() for word in sys.argv[1:])))
