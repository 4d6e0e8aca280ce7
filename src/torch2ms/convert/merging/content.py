"""A file as the merge sees it: cells of lines, whatever its encoding, line ends and JSON layout."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...project.text import TextFile, decode

MAX_LINES = 20_000
MAX_CELLS = 1_000
#: The kind of the one cell of a file that is no notebook.
WHOLE = "text"
#: Keeping the end of each line takes quadratic time. A longer file with mixed ends gets its commonest.
_MOST_MIXED_ENDS = 3_000


class Unmergeable(Exception):
    """The message says why, as a clause about the file."""


def fingerprints(lines: Iterable[str]) -> tuple[str, ...]:
    """A merge takes its text from the two sides, so of the base it needs only to tell which lines are the same.

    Spaces at the end of a line have a hash of their own, after a hyphen.
    """
    lines = tuple(lines)
    parts = ((line, line.rstrip(" \t")) for line in set(lines))
    keys = {line: _hash(line) if line == bare else f"{_hash(bare)}-{_hash(line[len(bare) :])}" for line, bare in parts}
    return tuple(map(keys.__getitem__, lines))


def without_end_spaces(keys: Iterable[str]) -> list[str]:
    return [key.partition("-")[0] for key in keys]


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Cell:
    kind: str
    id: str
    #: The fingerprint of each line.
    keys: tuple[str, ...]
    #: A stored base has neither of these.
    lines: tuple[str, ...] = ()
    value: dict[str, Any] = field(default_factory=dict)
    #: Its place in its file, from 0. None for a cell that a merge has added.
    number: int | None = None

    def with_lines(self, lines: Iterable[str]) -> Cell:
        lines = tuple(lines)
        return replace(self, keys=fingerprints(lines), lines=lines)


@dataclass(frozen=True)
class Base:
    #: The fingerprint of the whole text, which the encoding and the line ends do not change.
    key: str
    cells: list[Cell]


@dataclass(frozen=True)
class Content:
    file: TextFile
    cells: list[Cell]
    is_python: bool
    notebook: dict[str, Any] | None = None

    @cached_property
    def base(self) -> Base:
        return Base(_hash(self.file.text), self.cells)

    @property
    def lines(self) -> list[str]:
        return [line for cell in self.cells for line in cell.lines]

    def text_with(self, cells: list[Cell]) -> str:
        """The file's text with other cells, in its own layout."""
        if self.notebook is None:
            return "\n".join(cells[0].lines) + (_ending(self.file.text) or "\n" * bool(cells[0].lines))
        text, has_ids = self.file.text, self.notebook.get("nbformat_minor") not in range(5)
        taken = {cell.id for cell in self.cells}
        values = [_as_new(cell, has_ids, taken) if cell.number is None else _as_json(cell) for cell in cells]
        indent = re.match(r"\s*\{\n([ \t]*)", text)
        escapes = not self.file.encoding.startswith("utf") or (
            text.isascii() and re.search(r"\\u(?!00[0-7])", text) is not None
        )
        dumped = json.dumps({**self.notebook, "cells": values}, indent=indent and indent[1], ensure_ascii=escapes)
        return re.sub("[\ud800-\udfff]", lambda half: ascii(half[0])[1:-1], dumped) + "\n" * text.endswith("\n")

    def encode(self, text: str, other: Content) -> bytes:
        """Saved as this file is or, where its encoding cannot hold the text, in that of the `other`."""
        borrowed = replace(other.file, line_end=self.file.line_end, mixed_ends=())
        is_long = len(self.file.mixed_ends) > _MOST_MIXED_ENDS
        for file in (replace(self.file, mixed_ends=()) if is_long else self.file, borrowed):
            data = file.encode(text)
            try:
                if decode(data, is_python=self.is_python).text == text:
                    return data
            except UnicodeError:
                continue
        raise Unmergeable(f"its encoding, {self.file.encoding}, cannot hold the new text")


def read(name: str, data: bytes, is_code: bool) -> Content:
    """Raises Unmergeable."""
    is_notebook = name.lower().endswith(".ipynb")
    is_python = is_code and not is_notebook
    try:
        file = decode(data, is_python=is_python)
    except UnicodeError:
        raise Unmergeable("it is not text in the encoding that it declares") from None
    if "\0" in file.text:
        raise Unmergeable("it is not text")
    notebook, cells = _notebook(file.text) if is_notebook else (None, [(WHOLE, "", file.text, {})])
    if len(cells) > MAX_CELLS:
        raise Unmergeable(f"it has more than {MAX_CELLS:,} cells")
    if sum(text.count("\n") for _, _, text, _ in cells) > MAX_LINES:
        raise Unmergeable(f"it has more than {MAX_LINES:,} lines")
    found = [
        Cell(kind, id, (), (), value, number).with_lines(_lines(text))
        for number, (kind, id, text, value) in enumerate(cells)
    ]
    return Content(file, found, is_python, notebook)


def _lines(text: str) -> list[str]:
    """Editors add and remove line breaks at the end, so those are no part of the merge."""
    body = text.rstrip("\n")
    return body.split("\n") if body else []


def _ending(text: str) -> str:
    return text[len(text.rstrip("\n")) :]


def _notebook(text: str) -> tuple[dict[str, Any], list[tuple[str, str, str, dict[str, Any]]]]:
    try:
        notebook = json.loads(text)
        cells = [(str(cell["cell_type"]), str(cell.get("id", "")), _source(cell), cell) for cell in notebook["cells"]]
    except (ValueError, RecursionError, AttributeError, KeyError, TypeError):
        raise Unmergeable("it is damaged, or not a notebook of format 4") from None
    return notebook, cells


def _source(value: dict[str, Any]) -> str:
    return re.sub(r"\r\n?", "\n", "".join(value["source"]))


def _as_json(cell: Cell) -> dict[str, Any]:
    old = _source(cell.value)
    if tuple(_lines(old)) == cell.lines:
        return cell.value
    text = "\n".join(cell.lines) + _ending(old)
    is_listed = isinstance(cell.value["source"], list)
    return {**cell.value, "source": re.findall(r"[^\n]*\n|[^\n]+", text) if is_listed else text}


def _as_new(cell: Cell, has_ids: bool, taken: set[str]) -> dict[str, Any]:
    """From format 4.5 on each cell has an id of its own, and before that none may have one."""
    value = dict(_as_json(cell))
    if not has_ids:
        value.pop("id", None)
        return value
    value["id"] = cell.id
    while not value["id"] or value["id"] in taken:
        value["id"] = _hash(value["id"] + "".join(cell.keys))[:8]
    taken.add(value["id"])
    return value
