"""How fast large libraries convert, against other code in the same run, and how much a second conversion saves.

Exits with 1 if a goal is missed. Needs a POSIX system, with timm and transformers installed.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from converter import EXAMPLES, TORCH2MS, measure, take_lines

PROGRAMS = {
    "timm": "import timm\n",
    "transformers": "from transformers import AutoModel, Trainer\n\nFAMILIES = 'bert', 'llama', 't5', 'whisper'\n",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", type=Path, default=EXAMPLES, help="a folder of PyTorch code (default: examples/)")
    goals = {}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        lines = take_lines(parser.parse_args().input, scratch / "other", 100_000)
        usual = lines / measure([*TORCH2MS, "convert", "other", "-o", "other-port"], scratch).cpu_seconds
        print(f"{'other code':14}{lines:9,} lines {usual:7,.0f} lines a CPU second")
        for library, program in PROGRAMS.items():
            os.environ["XDG_CACHE_HOME"] = str(scratch / f"{library}-cache")
            (scratch / library).mkdir()
            (scratch / library / "main.py").write_text(program)
            command = [*TORCH2MS, "convert", ".", "-o", f"../{library}-port", "--with", library]
            first = measure(command, scratch / library)
            (scratch / library / "main.py").write_text(f"{program}print('changed')\n")
            second = measure(command, scratch / library)
            files = (file.read_bytes() for file in (scratch / f"{library}-port/ms_libraries").rglob("*.py"))
            lines = sum(text.count(b"\n") for text in files if text.startswith(b"# Changed"))
            speed, share = lines / first.cpu_seconds, second.wall_seconds / first.wall_seconds
            times = f"{first.wall_seconds:.1f} s, then {second.wall_seconds:.1f} s"
            print(f"{library:14}{lines:9,} lines {speed:7,.0f} lines a CPU second; {times}")
            goals[f"{library}: {speed / usual:.2f} times the other code's speed (at least 0.5)"] = speed >= usual / 2
            goals[f"{library}: a second conversion takes {share:.2f} of the first (under 0.2)"] = share < 0.2
            goals[f"{library}: the largest process has {first.megabytes:,.0f} MB (under 2,000)"] = (
                first.megabytes < 2000
            )
    for text, is_met in goals.items():
        print(f"{'met' if is_met else 'MISSED':8}{text}")
    return 0 if all(goals.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
