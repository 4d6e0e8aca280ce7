"""Standard output under `--format`: with `json` it carries exactly one JSON value."""

from __future__ import annotations

import argparse
import json
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

from ..diagnostics import Diagnostic
from ..diagnostics.model import Conflict

#: The real standard output, while a JSON value is still owed to it.
_owed: list[TextIO] = []


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text", help="how to print the result")


@contextmanager
def formatted(name: str) -> Iterator[None]:
    """With `json`, send everything but `print_json` to standard error."""
    if name != "json":
        yield
        return
    _owed[:] = [sys.stdout]
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _owed.clear()


def print_json(value: Any) -> None:
    """Print the command's one JSON value. Paths become strings, and so do NaN and infinities."""
    text = json.dumps(_plain(value), indent=2, allow_nan=False)
    print(text, file=_owed.pop() if _owed else sys.stdout)


def print_error(message: str) -> None:
    from ..report.terminal import printable

    print("torch2ms: error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    if _owed:
        print_json({"error": message})


def diagnostic_as_json(found: Diagnostic) -> dict[str, Any]:
    from ..project.notebook import split_path

    path, cell = split_path(found.path)
    place = {"path": path, "cell": cell, "line": found.line, "column": found.column}
    sides = {"port_lines": found.port_lines, "new_lines": found.new_lines} if isinstance(found, Conflict) else {}
    words = {"message": found.message, "remedy": found.remedy}
    return {"code": found.code, **place, **words, "is_note": found.is_note, **sides}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
