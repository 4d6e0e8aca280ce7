"""Line up a file of the original with its port, for the page."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from .outcomes.verification import Lines

_CONTEXT = 3
#: Longer files are cut, so that the page stays quick to make and to open.
MOST_LINES = 3000


@dataclass(frozen=True)
class Cell:
    number: int
    text: str
    #: "blamed", "uncovered", "changed" or "".
    mark: str


Row = tuple[Cell | None, Cell | None]


@dataclass(frozen=True)
class Listing:
    original: str
    port: str
    rows: list[Row]
    is_cut: bool = False


def excerpt(text: str, lines: Lines) -> list[Cell]:
    """The blamed lines, with a few around them."""
    first, all_lines = max(lines.line - _CONTEXT, 1), text.split("\n")
    shown = all_lines[first - 1 : min(lines.end, lines.line + 40) + _CONTEXT]
    return [Cell(n, line, "blamed" if lines.line <= n <= lines.end else "") for n, line in enumerate(shown, first)]


def side_by_side(
    names: tuple[str, str], texts: tuple[str, str], blamed: tuple[list[Lines], list[Lines]], uncovered: Sequence[Lines]
) -> Listing:
    sides = [text.rstrip("\n").split("\n") if text else [] for text in texts]
    is_cut = any(len(lines) > MOST_LINES for lines in sides)
    sides = [lines[:MOST_LINES] for lines in sides]

    marks: list[dict[int, str]] = [{}, {}]
    for side, mark, spans in ((1, "uncovered", uncovered), (0, "blamed", blamed[0]), (1, "blamed", blamed[1])):
        for lines in (lines for lines in spans if lines.path == names[side]):
            marks[side].update(dict.fromkeys(range(lines.line, lines.end + 1), mark))

    def cells(side: int, start: int, stop: int, is_changed: bool) -> list[Cell]:
        numbered = enumerate(sides[side][start:stop], start + 1)
        return [Cell(number, text, marks[side].get(number, "changed" * is_changed)) for number, text in numbered]

    rows: list[Row] = []
    matcher = difflib.SequenceMatcher(None, sides[0], sides[1])
    for kind, start, stop, other_start, other_stop in matcher.get_opcodes():
        is_changed = kind != "equal"
        rows += itertools.zip_longest(cells(0, start, stop, is_changed), cells(1, other_start, other_stop, is_changed))
    return Listing(*names, rows, is_cut)
