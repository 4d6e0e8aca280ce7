"""The lines of `ms_support` in the demo's port, and in the ports of corpus models.

CASES is a folder that `corpus-cases` wrote. Each model is converted alone, without the script that tests it.
"""

import argparse
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from torch2ms.api import convert

DEMO = Path(__file__).resolve().parent.parent / "examples" / "mnist"
DRIVER = "import common as _common"
DEMO_GOAL, MEDIAN_GOAL = 1500, 150


def support_lines(source: Path, port: Path) -> Counter[str]:
    convert(source, port / source.name)
    files = (path for path in port.rglob("*.py") if "ms_support" in path.parts)
    return Counter({path.as_posix().rpartition("ms_support/")[2]: path.read_bytes().count(b"\n") for path in files})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", type=Path)
    parser.add_argument("--files", action="store_true", help="also give the lines of each file")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        demo = support_lines(DEMO, folder / "demo")
        models = []
        for case in sorted(arguments.cases.glob("case_*.py")) if arguments.cases else ():
            (folder / case.name).write_text(case.read_text("utf-8").partition(DRIVER)[0], "utf-8")
            models.append(support_lines(folder / case.name, folder / case.stem))
    print(f"The demo: {demo.total()} lines (goal: at most {DEMO_GOAL}).")
    if arguments.files:
        print(*(f"{lines:8} {file}" for file, lines in sorted(demo.items())), sep="\n")
    median = 0.0
    if models:
        low, median, high = statistics.quantiles([model.total() for model in models], n=4)
        print(f"{len(models)} models: median {median:.0f} lines (goal: at most {MEDIAN_GOAL}),", end=" ")
        print(f"quartiles {low:.0f} and {high:.0f}.")
        if arguments.files:
            print(*(f"{n / len(models):8.1f} {file}" for file, n in sum(models, Counter()).most_common(30)), sep="\n")
    return int(demo.total() > DEMO_GOAL or median > MEDIAN_GOAL)


if __name__ == "__main__":
    sys.exit(main())
