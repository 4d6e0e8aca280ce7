"""Run a PyTorch program and its port, and find the first difference.

The port may be made by hand. Neither program is edited, and neither can change your files.
SRC may also be a file made by `torch2ms record`.
"""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from ..diagnostics import Torch2msError
from . import output, record

TAKES_SCRIPT = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SRC PORT [options] [-- SCRIPT [ARGS] | --model FILE.py:EXPR --input SPEC]"
    parser.add_argument("source", metavar="SRC", type=Path, help="the PyTorch project, or a recording of it")
    parser.add_argument("port", metavar="PORT", type=Path, help="the MindSpore project")
    record.add_model_options(parser)
    parser.add_argument("--graph", action="store_true", help="also compile the port, and compare it with eager mode")
    parser.add_argument(
        "--port-script", metavar="COMMAND", default="", help="the port's script and arguments, if they differ"
    )
    parser.add_argument("--port-model", metavar="FILE.py:EXPR", help="the port's model, if it is built differently")
    parser.add_argument(
        "--map", metavar="FILE", type=Path, help="a JSON file that matches the layers of the two programs"
    )
    add_port_options(parser, "torch2ms-report")
    output.add_format(parser)


def add_port_options(parser: argparse.ArgumentParser, report: str) -> None:
    """The options that `migrate` has too."""
    record.add_run_options(parser)
    parser.add_argument("--mindspore-python", metavar="PYTHON", help="the Python that has MindSpore")
    parser.add_argument("--report", metavar="FOLDER", type=Path, help=f"where the report goes ({report})")


def run(arguments: argparse.Namespace) -> int:
    from ..report.verification import print_verification
    from ..verify.job import verify

    try:
        result = verify(
            arguments.source,
            arguments.port,
            arguments.script,
            model=arguments.model,
            inputs=arguments.input,
            stress=arguments.stress,
            graph=arguments.graph,
            port_script=_split(arguments.port_script),
            port_model=arguments.port_model,
            mapping=arguments.map,
            mindspore_python=arguments.mindspore_python,
            report=arguments.report or Path("torch2ms-report"),
            **record.run_options(arguments),
        )
    except Torch2msError as error:
        if arguments.format == "json":
            output.print_json({"verdict": "failed", "first": None, "error": str(error)})
        raise
    if arguments.format == "json":
        output.print_json(result.as_json())
    else:
        print_verification(result)
    return result.status


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise Torch2msError(f"--port-script: {error}") from error
