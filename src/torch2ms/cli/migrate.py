"""Convert a project and its weights, verify the port and write a report.

Name the script after --, as you would start it. Without one, the port is written but not run.
"""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import convert, output, record, verify

if TYPE_CHECKING:
    from ..migrate import Migration

TAKES_SCRIPT = True
_MOST_PLACES = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SRC -o OUT [options] [-- SCRIPT [ARGS]]"
    parser.add_argument("source", metavar="SRC", type=Path, help="a folder, a Python file or a notebook")
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help="where the port goes")
    convert.add_options(parser)
    verify.add_port_options(parser, "OUT/torch2ms-report")
    output.add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    from ..convert.launch_commands import as_word
    from ..migrate import migrate
    from ..report import terminal
    from ..report.verification import print_verification

    def announce(migration: Migration) -> None:
        converting.close()
        if arguments.script and migration.left:  # what is left waits until the run shows which of it matters
            printing.callback(_print_conversion, migration)
        else:
            _print_conversion(migration)
        if arguments.script:
            print("Running both programs to compare them...")
            sys.stdout.flush()

    with ExitStack() as printing, ExitStack() as converting:
        migration = migrate(
            arguments.source,
            arguments.output,
            arguments.script,
            jit=arguments.jit,
            force=arguments.force,
            data=arguments.data,
            libraries=arguments.libraries,
            target=arguments.target,
            keep_mine=arguments.keep_mine,
            mindspore_python=arguments.mindspore_python,
            report=arguments.report,
            progress=converting.enter_context(terminal.progress("Converting files")),
            announce=announce,
            **record.run_options(arguments),
        )
    if arguments.format == "json":
        output.print_json(_as_json(migration))
    elif migration.verification:
        print_verification(migration.verification)
    else:
        example = as_word(next(iter(migration.conversion.scripts), "train.py"))
        print(terminal.printable(f"The port was not run. To verify it, name the script at the end: -- {example}"))
        print(terminal.printable(f"Report: {terminal.shown(migration.report or Path())}"))
    return migration.status


def _print_conversion(migration: Migration) -> None:
    from ..report.terminal import counted, print_conversion, print_diagnostics, printable
    from ..report.wording import reach

    notes = [found for found in migration.conversion.diagnostics if found.is_note]
    diagnostics = migration.conversion.diagnostics if migration.reached is None else [*migration.left, *notes]
    print_conversion(replace(migration.conversion, diagnostics=diagnostics))
    if migration.left and migration.reached is not None:
        places = ", ".join(dict.fromkeys(f"{found.path}:{found.line}" for found in migration.reached[:_MOST_PLACES]))
        more = ", ..." * (len(migration.reached) > _MOST_PLACES)
        print(printable(reach(migration.left, migration.reached) + f" Start with {places}{more}" * bool(places)))
    for moved in migration.weights:
        print(printable(f"Moved {counted(moved.tensors, 'tensor')} of {moved.source} to {moved.output}."))
        print_diagnostics(moved.diagnostics)
    for reason in migration.skipped:
        print(printable(f"No .ckpt was made: {reason}"))


def _as_json(migration: Migration) -> dict[str, Any]:
    result = migration.verification.as_json() if migration.verification else {"verdict": None, "first": None}
    weights = [
        {"source": moved.source, "output": moved.output, "tensors": moved.tensors} for moved in migration.weights
    ]
    more: dict[str, Any] = {"weights": weights, "skipped_weights": migration.skipped, "report": migration.report}
    reached = set(migration.reached or ())
    more["left"] = [
        {**output.diagnostic_as_json(found), "reached": None if migration.reached is None else found in reached}
        for found in migration.left
    ]
    return {**result, "conversion": convert.as_json(migration.conversion), **more}
