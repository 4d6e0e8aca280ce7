"""Record the first steps of a PyTorch program, for `verify` on another machine.

The recording holds weights, batches and the source that ran. It needs no MindSpore.
"""

from __future__ import annotations

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

from . import output

TAKES_SCRIPT = True
_RUN_OPTIONS = ("steps", "max_size", "timeout", "torch_python", "cwd")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SRC -o FILE [options] (-- SCRIPT [ARGS] | --model FILE.py:EXPR --input SPEC)"
    parser.add_argument("source", metavar="SRC", type=Path, help="the PyTorch project")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, required=True, help="where the recording goes")
    add_model_options(parser)
    add_run_options(parser)
    output.add_format(parser)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="FILE.py:EXPR", help="run this PyTorch model instead of a script")
    parser.add_argument(
        "--input",
        metavar="SPEC",
        action="append",
        default=[],
        help="one argument of the model: 2x3x16x16, 2x4096:int64:257, or a .npy or .npz file (repeatable)",
    )
    parser.add_argument(
        "--stress", action="store_true", help="add zeros, large values, a batch of one and FGSM samples"
    )


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cwd", metavar="FOLDER", help="start the script in this folder of the project")
    parser.add_argument("--steps", metavar="N", type=int, help="updates of the weights to compare in detail (10)")
    parser.add_argument("--max-size", metavar="MB", type=int, help="the maximum size of the recording (3000)")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, help="stop a program that makes no progress (240)")
    parser.add_argument("--torch-python", metavar="PYTHON", help="the Python that has PyTorch")


def run_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in _RUN_OPTIONS if (value := getattr(arguments, name)) is not None}


def run(arguments: argparse.Namespace) -> int:
    from ..report.terminal import counted, printable
    from ..report.verification import print_failure
    from ..verify.job import record

    result = record(
        arguments.source,
        arguments.output,
        arguments.script,
        model=arguments.model,
        inputs=arguments.input,
        stress=arguments.stress,
        **run_options(arguments),
    )
    if arguments.format == "json":
        output.print_json(asdict(result))
    elif result.failure:
        print("failed: The program could not be run, and nothing was written.")
        print_failure(result.failure)
    else:
        print(printable(f"Recorded {counted(result.steps, 'step')} in {result.path} ({result.size / 1e6:,.1f} MB)."))
        for note in result.notes:
            print(printable(f"Note: {note}"))
    return 2 if result.failure else 0
