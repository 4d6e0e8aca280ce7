"""Rewrite a PyTorch folder, file or notebook for MindSpore.

Other files are copied. The source is never changed, and none of its code is run.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..diagnostics import Torch2msError
from . import output

if TYPE_CHECKING:
    from ..report.outcomes.conversion import Conversion


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SRC", type=Path, help="a folder, a Python file or a notebook")
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, help="where the port goes")
    parser.add_argument(
        "--diff", action="store_true", help="print the changes; write nothing, unless -o names a new port"
    )
    add_options(parser)
    parser.add_argument("--torch-python", metavar="PYTHON", help="the Python that has the libraries of --with")
    output.add_format(parser)


def add_options(parser: argparse.ArgumentParser) -> None:
    """The options that `migrate` has too."""
    parser.add_argument("--jit", action="store_true", help="compile self-contained steps and models with ms.jit")
    parser.add_argument("--force", action="store_true", help="overwrite edits to the port, but not its data")
    parser.add_argument(
        "--keep-mine",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="resolve the conflicts in this file of the port: keep your lines, and merge the rest (repeatable)",
    )
    parser.add_argument(
        "--data",
        metavar="FOLDER",
        type=Path,
        action="append",
        default=[],
        help="link this folder of the source instead of copying it (repeatable)",
    )
    parser.add_argument(
        "--with",
        dest="libraries",
        metavar="LIBRARY",
        action="append",
        default=[],
        help="convert this library too: its import name, a module of it, or its folder (repeatable)",
    )
    parser.add_argument("--target", metavar="FILE", type=Path, help="adapt the port to the machine that `probe` tested")


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Syntax trees and the tables of rules are many objects that stay alive, so a search for garbage finds little."""
    thresholds = gc.get_threshold()
    gc.set_threshold(700_000)
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)  # spares the last search, when Python ends
    try:
        yield
    finally:
        gc.freeze()  # these two calls make every object old, or the next allocation would start a search of them all
        gc.unfreeze()
        gc.set_threshold(*thresholds)


@_collecting_seldom()
def run(arguments: argparse.Namespace) -> int:
    if arguments.output is None and not arguments.diff:
        raise Torch2msError("name the port with -o OUT, or preview the changes with --diff")
    from ..convert.job import convert
    from ..report import terminal

    with terminal.progress("Converting files") as step:
        conversion = convert(
            arguments.source,
            arguments.output,
            jit=arguments.jit,
            force=arguments.force,
            data=arguments.data,
            diff=arguments.diff,
            progress=step,
            libraries=arguments.libraries,
            torch_python=arguments.torch_python,
            target_file=arguments.target,
            keep_mine=arguments.keep_mine,
        )
    if arguments.format == "json":
        output.print_json(as_json(conversion))
    else:
        terminal.print_diff(conversion)
        terminal.print_conversion(conversion, sys.stderr if arguments.diff else None)
    return 1 if conversion.left else 0


def as_json(conversion: Conversion) -> dict[str, Any]:
    return {
        "source": conversion.source_root,
        "port": conversion.port_root,
        "changed": conversion.changed,
        "copied": conversion.copied,
        "linked": conversion.linked,
        "generated": conversion.generated,
        "replaced": conversion.replaced,
        "removed": conversion.removed,
        "merged": conversion.merged,
        "restored": conversion.restored,
        "written": conversion.is_written,
        "apis": dict(sorted(conversion.apis.items())),
        "uses_tape": conversion.uses_tape,
        "launch_command": conversion.launch_command,
        "left": len(conversion.left),
        "diagnostics": [output.diagnostic_as_json(found) for found in conversion.diagnostics],
        "differences": [
            {**vars(known), "places": [{"path": path, "line": line} for path, line in known.places]}
            for known in conversion.differences
        ],
        "mended": conversion.mended,
        "libraries": conversion.libraries,
        "target": conversion.target or None,
        "diff": conversion.diff,
    }
