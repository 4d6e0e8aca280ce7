"""Verify a port of ResNet-50 on a batch of 8, and compare the cost with plain runs of the two programs."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from torch2ms.convert.job import convert

SOURCE = Path(__file__).resolve().parent / "resnet50"


def measured(name: str, words: list[str], folder: Path) -> tuple[float, float, bytes]:
    """CPU seconds, seconds on the clock, and the output. The usage of a process includes its finished children's."""
    start = time.monotonic()
    with subprocess.Popen([sys.executable, "-B", *words], cwd=folder, stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        usage = os.wait4(child.pid, 0)[2]
    cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - start
    print(
        f"{name:10}{cpu:7.1f} CPU seconds{wall:7.1f} seconds{usage.ru_maxrss * 1024 / 1e9:7.2f} GB at most", flush=True
    )
    return cpu, wall, output


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        port = Path(scratch, "port")
        convert(SOURCE, port)
        plain = [measured("PyTorch", ["train.py"], SOURCE), measured("MindSpore", ["train.py"], port)]
        words = ["-m", "torch2ms", "verify", str(SOURCE), str(port), "--format", "json", "--", "train.py"]
        cpu, wall, output = measured("verify", words, Path(scratch))
    result = json.loads(output)
    print(
        f"verdict: {result['verdict']} {result['first'] or result['failure'] or ''}",
        result["compared"],
        *result["notes"],
    )
    print(f"largest error of a layer: {max((layer['error'] for layer in result['layers']), default=0):.1e}")
    ratios = cpu / sum(run[0] for run in plain), wall / sum(run[1] for run in plain)
    print(
        "verify takes {:.2f} times the plain runs' CPU time, and {:.2f} times their time on the clock".format(*ratios)
    )


if __name__ == "__main__":
    main()
