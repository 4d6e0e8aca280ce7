"""Edits to ranges of a source text. Whatever is not edited stays byte for byte."""

from __future__ import annotations

import ast
from bisect import bisect_left, insort
from itertools import accumulate

Located = ast.expr | ast.stmt | ast.keyword | ast.alias | ast.arg


class Editor:
    """Edits nest: the text of a range includes the edits inside it, and replacing the range absorbs them."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.lines = source.split("\n")
        self._line_starts = [0, 0, *accumulate([len(line) + 1 for line in self.lines])]
        #: The numbers of the lines on which bytes and characters are counted differently.
        self._wide = set() if source.isascii() else {n for n, line in enumerate(self.lines, 1) if not line.isascii()}
        #: (start, end, order, text), sorted. Insertions at one place keep the order they were made in.
        self._edits: list[tuple[int, int, int, str]] = []
        #: How many edits have been made.
        self.count = 0

    def offset(self, line: int, column: int) -> int:
        """The index in the text of a position of `ast`, whose columns count UTF-8 bytes."""
        if line in self._wide:
            column = len(self.lines[line - 1].encode("utf-8", "surrogatepass")[:column].decode("utf-8", "ignore"))
        return self._line_starts[line] + column

    def start(self, node: Located) -> int:
        if node.lineno not in self._wide:
            return self._line_starts[node.lineno] + node.col_offset
        return self.offset(node.lineno, node.col_offset)

    def end(self, node: Located) -> int:
        if node.end_lineno not in self._wide:
            return self._line_starts[node.end_lineno or 0] + (node.end_col_offset or 0)
        return self.offset(node.end_lineno or 0, node.end_col_offset or 0)

    def line_start(self, line: int) -> int:
        return min(self._line_starts[line], len(self.source))

    def original(self, node: Located) -> str:
        start, end = self.span(node)
        return self.source[start:end]

    def span(self, node: Located) -> tuple[int, int]:
        if self._wide:
            return self.start(node), self.end(node)
        starts = self._line_starts
        return starts[node.lineno] + node.col_offset, starts[node.end_lineno or 0] + (node.end_col_offset or 0)

    def after(self, node: Located) -> str:
        """The rest of the node's last line."""
        last = node.end_lineno or 0
        return self.source[self.end(node) : self.line_start(last) + len(self.lines[last - 1])]

    def indentation(self, node: Located) -> str:
        line = self.lines[node.lineno - 1]
        return line[: len(line) - len(line.lstrip())]

    def starts_line(self, node: Located) -> bool:
        return not self.source[self.line_start(node.lineno) : self.start(node)].strip()

    def _inside(self, start: int, end: int) -> slice:
        """Insertions at either edge of the range lie outside it."""
        return slice(bisect_left(self._edits, (start, start + 1)), bisect_left(self._edits, (end,)))

    def between(self, start: int, end: int) -> str:
        if not self._edits or self._edits[-1][0] < start:  # usual, since edits are made in the order of the text
            return self.source[start:end]
        return self._apply(start, end, self._edits[self._inside(start, end)])

    def text(self, node: Located) -> str:
        start, end = self.span(node)
        return self.between(start, end)

    def is_edited(self, node: Located) -> bool:
        return bool(self._edits[self._inside(self.start(node), self.end(node))])

    def is_covered(self, node: Located) -> bool:
        """A wider range has been replaced, so the node's text can no longer be read or edited."""
        start, end = self.span(node)
        before = bisect_left(self._edits, (start + 1,))
        edit = self._edits[before - 1] if before else (0, 0)
        return edit[1] >= end and edit[:2] != (start, end)

    def inserted_at(self, offset: int) -> str:
        edits = self._edits[bisect_left(self._edits, (offset,)) : bisect_left(self._edits, (offset, offset + 1))]
        return "".join(edit[3] for edit in edits)

    def replacements(self) -> list[tuple[int, int, str]]:
        return [(start, end, text) for start, end, _, text in self._edits if start < end]

    def replace_range(self, start: int, end: int, text: str) -> None:
        if self._edits and self._edits[-1][0] >= start:
            del self._edits[self._inside(start, end)]
        if text != self.source[start:end]:
            self.count += 1
            insort(self._edits, (start, end, self.count, text))

    def replace(self, node: Located, text: str) -> None:
        start, end = self.span(node)
        self.replace_range(start, end, text)

    def insert(self, offset: int, text: str) -> None:
        self.count += 1
        insort(self._edits, (offset, offset, self.count, text))

    def insert_first(self, offset: int, text: str) -> None:
        """Insert ahead of whatever else is inserted at this place."""
        insort(self._edits, (offset, offset, 0, text))

    def insert_before(self, statement: ast.stmt, line: str) -> None:
        """Put a statement in front of another, on a line of its own where that one has."""
        if self.starts_line(statement):
            first = min([statement.lineno, *(node.lineno for node in getattr(statement, "decorator_list", ()))])
            self.insert(self.line_start(first), f"{self.indentation(statement)}{line}\n")
        else:
            self.insert(self.start(statement), f"{line}; ")

    def insert_after(self, statement: ast.stmt, line: str) -> None:
        end = self.end(statement)
        line_end = self.line_start(statement.end_lineno or 0) + len(self.lines[(statement.end_lineno or 0) - 1])
        if self.starts_line(statement) and not self.source[end:line_end].lstrip().startswith(";"):
            self.insert(line_end, f"\n{self.indentation(statement)}{line}")
        else:
            self.insert(end, f"; {line}")

    def first_edit_with(self, marker: str) -> int | None:
        return next((start for start, _, _, text in self._edits if marker in text), None)

    def result(self) -> str:
        return self._apply(0, len(self.source), self._edits)

    def _apply(self, start: int, end: int, edits: list[tuple[int, int, int, str]]) -> str:
        parts = []
        for edit_start, edit_end, _, text in edits:
            parts += [self.source[start:edit_start], text]
            start = edit_end if edit_end > start else start
        parts.append(self.source[start:end])
        return "".join(parts)
