"""Test which operations work in this machine's MindSpore, for `convert --target`.

Runs the reproducer of each known defect, and the samples of each API against the results that PyTorch gave. It takes
some minutes, and needs MindSpore but neither PyTorch nor a network.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from . import output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the target file to write")
    parser.add_argument("--mindspore-python", metavar="PYTHON", help="the Python that has MindSpore")
    output.add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    from ..probe.job import probe
    from ..report import terminal

    with terminal.progress("Probing") as step:
        result = probe(arguments.output, arguments.mindspore_python, step)
    if arguments.format == "json":
        output.print_json(vars(result))
    else:
        for line in (*result.summary, f"Wrote {result.path}. Give it to convert as --target."):
            print(terminal.printable(line))
    return 0
