"""What writes through views cost: to convert as a function grows, and to run on a large tensor."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from torch2ms import api
from torch2ms.rewrite import Source, convert_sources

LENGTHS = (100, 400, 2000, 8000)
#: Two lines each, which a function repeats.
PATTERNS = {
    "rows of one table": "    row{n} = table[{n}]\n    row{n} += 1\n",
    "views of views": "    row{n} = row{before}.view(-1)\n    row{n}.mul_(2)\n",
    "in branches and loops": "    for row{n} in row{before}:\n        if row{n}.sum() > 0: table[{n}].add_(row{n})\n",
}
PROGRAM = """\
import timeit

import torch

base, small = torch.zeros(4096, 4096), torch.zeros(4096)


def through_a_view():
    row = base[7]
    row += 1


def to_a_tensor():
    global small
    small += 1


for write in (through_a_view, to_a_tensor):
    print(min(timeit.repeat(write, number=100, repeat=5)) * 10)
assert base[7, 0] == small[0] == 500
"""


def seconds_to_convert(pattern: str, lines: int) -> float:
    body = "".join(pattern.format(n=n, before=n - 1) for n in range(1, lines // 2 + 1))
    source = Source("rows.py", f"import torch\ndef fill(table: torch.Tensor):\n    row0 = table[0]\n{body}")
    start = time.process_time()
    (converted,) = convert_sources([source])
    assert not converted.diagnostics, converted.diagnostics
    return time.process_time() - start


def main() -> None:
    print("CPU seconds to convert one function of", ", ".join(map(str, LENGTHS)), "lines")
    for name, pattern in PATTERNS.items():
        times = [min(seconds_to_convert(pattern, lines) for _ in range(3)) for lines in LENGTHS]
        growth = times[-1] / times[0] / (LENGTHS[-1] / LENGTHS[0])
        print(f"  {name}: {', '.join(f'{each:.3f}' for each in times)}; time per line grows {growth:.1f} times")
    print("Milliseconds to add to 4,096 elements: in a view of 16 million, and in a tensor of their own")
    with tempfile.TemporaryDirectory() as folder:
        source, port = Path(folder, "source"), Path(folder, "port")
        source.mkdir()
        (source / "main.py").write_text(PROGRAM)
        api.convert(source, port)
        for name, root in (("PyTorch", source), ("port", port)):
            run = subprocess.run([sys.executable, "main.py"], cwd=root, capture_output=True, text=True, check=True)
            view, whole = map(float, run.stdout.split())
            print(f"  {name}: {view:.3f}, {whole:.3f}; {view / whole:.1f} times")


if __name__ == "__main__":
    main()
