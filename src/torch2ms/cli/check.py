"""Find common porting mistakes in MindSpore code.

It runs none of the code, and needs neither framework.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from . import output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", type=Path, nargs="+", help="a folder, a Python file or a notebook")
    parser.add_argument("--fix", action="store_true", help="apply the safe fixes to the files")
    parser.add_argument("--select", metavar="CODES", action="append", default=[], help="also run these opt-in lints")
    parser.add_argument("--ignore", metavar="CODES", action="append", default=[], help="skip these lints")
    output.add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    from ..check.job import check
    from ..report.terminal import counted, print_diagnostics

    result = check(arguments.paths, fix=arguments.fix, select=arguments.select, ignore=arguments.ignore)
    if arguments.format == "json":
        output.print_json([output.diagnostic_as_json(found) for found in result.diagnostics])
    else:
        print_diagnostics(result.diagnostics)
        fixed = f"Made {counted(result.fixed, 'repair')}. " if result.fixed else ""
        fixable = f"; --fix repairs {result.fixable}" if result.fixable and not arguments.fix else ""
        print(f"{fixed}{counted(len(result.diagnostics), 'finding')} in {counted(result.files, 'file')}{fixable}.")
    return 1 if result.diagnostics else 0
