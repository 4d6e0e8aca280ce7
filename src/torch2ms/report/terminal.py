"""Print diagnostics, summaries and progress for a person."""

from __future__ import annotations

import os
import re
import sys
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from ..diagnostics import Diagnostic, catalogue
from ..diagnostics.files import IN_PORT
from ..diagnostics.model import Conflict
from .outcomes.conversion import Conversion

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WIDTH = 160
_MOST_NAMED = 50
_MOST_LINES = 100
_QUIET_SECONDS = 3.0


def printable(text: str) -> str:
    """One line of a user's text, which cannot steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown(path: Path) -> str:
    """A path as the user would type it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def print_diagnostics(diagnostics: Iterable[Diagnostic], file: TextIO | None = None) -> None:
    for found in diagnostics:
        print("\n".join(described(found)), file=file)


def described(found: Diagnostic) -> list[str]:
    """The lines that show a diagnostic."""
    lines = conflict_lines(found) or _excerpt(found)
    return [printable(str(found)), *lines, *([f"    {printable(found.remedy)}"] if found.remedy else [])]


def conflict_lines(found: Diagnostic) -> list[str]:
    """Both sides of a conflict, uncut and with their indentation, so that they can be copied."""
    if not isinstance(found, Conflict):
        return []
    shown = []
    for side, lines in (("port", found.port_lines), ("new", found.new_lines)):
        shown += [f"    {side:4} | {printable(line)}" for line in lines[:_MOST_LINES]] or [f"    {side:4}   (no lines)"]
        if len(lines) > _MOST_LINES:
            shown.append(f"    {side:4}   ({len(lines) - _MOST_LINES:,} more lines, which --format json gives)")
    return shown


def _excerpt(found: Diagnostic) -> list[str]:
    """The source line, cut to the place if it is long, with a caret under the place."""
    line = found.source_line.rstrip().replace("\t", " ")
    if not line:
        return []
    start = max(len(line) - len(line.lstrip()), found.column - 1 - _WIDTH // 2 if len(line) > _WIDTH else 0)
    before = printable(line[start : max(found.column - 1, start)])
    offset = sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in before)
    return [f"    | {printable(line[start : start + _WIDTH])}", f"    | {' ' * offset}^"]


def print_diff(conversion: Conversion) -> None:
    """As text on a terminal. Into a pipe or a file it goes byte for byte, so that it applies."""
    if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        sys.stdout.write("\n".join(printable(line.removesuffix("\r")) for line in conversion.diff.split("\n")))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(conversion.patch)


def print_conversion(conversion: Conversion, file: TextIO | None = None) -> None:
    """The diagnostics, then what converted and what is left."""
    source, port = shown(conversion.source_root), shown(conversion.port_root or conversion.source_root)
    for found in conversion.diagnostics:
        path = os.path.normpath(os.path.join(port if found.code in IN_PORT else source, found.path))
        print_diagnostics([replace(found, path=path)], file)
    if conversion.diagnostics:
        print(file=file)
    for line in _summary(conversion):
        print(printable(line), file=file)


def _summary(conversion: Conversion) -> Iterator[str]:
    uses = f"{counted(conversion.apis.total(), 'use')} of {counted(len(conversion.apis), 'PyTorch API')}"
    done = f"{counted(len(conversion.changed), 'file')} ({uses})"
    if conversion.port_root is None:
        yield f"Would convert {done}. Nothing was written."
    elif not conversion.is_written:
        outcome = "Run without --diff to update it." if conversion.diff else "No file of it would change."
        yield f"Compared with the port in {shown(conversion.port_root)}. Nothing was written. {outcome}"
    else:
        rest = [
            f"{len(names):,} {verb}"
            for verb, names in (("copied", conversion.copied), ("linked", conversion.linked))
            if names
        ]
        place = shown(conversion.port_root)
        if not conversion.copied and len(conversion.changed) == 1:
            place = shown(conversion.port_root / next(iter(conversion.changed.values())))
        yield f"Converted {done} into {place}" + (f"; {', '.join(rest)}." if rest else ".")
    if conversion.target:
        yield f"The port is for {conversion.target}."
    if conversion.libraries:
        libraries = ", ".join(f"{name} {version}".strip() for name, version in conversion.libraries.items())
        yield f"With it, in ms_libraries: {libraries}."
    for did, would, names in (
        ("Merged with your edits", "Would merge with your edits", conversion.merged),
        ("Replaced in the port", "Would replace in the port", conversion.replaced),
        ("Removed in the port", "Would remove in the port", conversion.removed),
        ("Missing in the port, and written again", "Missing in the port, and would be written", conversion.restored),
    ):
        if names:
            more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
            yield f"{did if conversion.is_written else would}: {', '.join(names[:_MOST_NAMED])}{more}"
    if not (conversion.changed or conversion.diagnostics):
        yield "No code that uses PyTorch was found."
    if conversion.uses_tape:
        yield "The port uses MindSpore's private autograd tape for backward(): use the version in its requirements."
    if conversion.launch_command:
        yield f"To run it on several devices: {conversion.launch_command}"
    if not conversion.left:
        yield "Nothing is left to do by hand."
        return
    yield f"{counted(len(conversion.left), 'place')} left to do by hand (`torch2ms explain CODE` says more):"
    for code, count in Counter(found.code for found in conversion.left).most_common():
        yield f"{count:5}  {code}  {catalogue()[code].title if code in catalogue() else ''}"


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Give a function of (done, total) that shows progress on standard error: a bar, or else a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        # Without the thread that would refresh the bar, workers can be forked.
        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, auto_refresh=False) as bar:
            task, drawn = bar.add_task(label, total=None), 0.0

            def draw(done: int, total: int) -> None:
                nonlocal drawn
                if done == total or time.monotonic() - drawn >= 0.1:
                    drawn = time.monotonic()
                    bar.update(task, completed=done, total=total if done else None, refresh=True)

            yield draw
        return
    last = time.monotonic()

    def step(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _QUIET_SECONDS or (done == 0 and total >= 200):
            last = time.monotonic()
            print(f"{label}: {done:,} of {total:,}", file=sys.stderr, flush=True)

    yield step
