"""Count the findings of ruff's default rules that a port has and its source lacks.

    python benchmarks/ruff_findings.py PROJECT... [--keep FOLDER] [--show]

Each project is converted, and ruff checks the source and the port, each from its own root. A finding is new if its
file has more of that code than the source's file. All findings in `ms_support` are new. The exit status is 1 if any is.
A name that is undefined in the port (F821) counts as the F405 that it was while `from torch import *` could hide it.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from torch2ms.api import convert

Findings = dict[tuple[str, str], list[str]]


def findings(root: Path, *options: str) -> Findings:
    """The messages, by file and code."""
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--no-respect-gitignore"]
    done = subprocess.run(
        [*command, *options, "--exit-zero", "--output-format=json"], cwd=root, stdout=subprocess.PIPE, check=True
    )
    found: Findings = defaultdict(list)
    for each in json.loads(done.stdout):
        path = Path(each["filename"]).relative_to(root.resolve()).as_posix()
        found[path, each["code"]].append(f"{path}:{each['location']['row']}: {each['code']} {each['message']}")
    return found


def new_findings(source: Path, port: Path) -> Findings:
    before = findings(source, "--extend-select=F405")
    for path, _ in [key for key in before if key[1] == "F405"]:
        before[path, "F821"] += before.pop((path, "F405"))
    added = {key: [*reversed(messages)] for key, messages in findings(port).items()}
    for key, messages in added.items():
        known = Counter(message.split(" ", 1)[1] for message in before[key])
        messages.sort(key=lambda message: known[message.split(" ", 1)[1]], reverse=True)
        del messages[: len(before[key])]
    return {key: messages for key, messages in added.items() if messages}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("projects", nargs="+", type=Path, metavar="PROJECT", help="a folder of PyTorch code")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write the ports here")
    parser.add_argument("--show", action="store_true", help="print each new finding")
    options = parser.parse_args()
    counts: dict[str, Counter[str]] = {"converted files": Counter(), "ms_support": Counter()}
    with tempfile.TemporaryDirectory() as scratch:
        for source in options.projects:
            port = (options.keep or Path(scratch)) / source.resolve().name
            convert(source, port, force=True)
            for (path, code), messages in new_findings(source, port).items():
                counts["ms_support" if "ms_support/" in path else "converted files"][code] += len(messages)
                for message in messages if options.show else ():
                    print(f"{port.name}/{message}")
    for place, by_code in counts.items():
        listed = ", ".join(f"{code} {count}" for code, count in by_code.most_common())
        print(f"New findings in {place}: {by_code.total()}" + f" ({listed})" * bool(listed))
    return any(counts.values())


if __name__ == "__main__":
    sys.exit(main())
