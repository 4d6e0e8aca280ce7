"""A Jupyter notebook as one Python text: its code cells, each under a marker comment."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Any

from ..diagnostics import Diagnostic, conversion, files
from . import json_spans
from .magics import MaskedCell, mask, syntax_fault
from .problems import BadFile
from .text import TextFile, unified_diff

_MARKER = re.compile(r"^[ \t]*# torch2ms-cell-(\d+)\n", re.MULTILINE)
_IMPORTS_TORCH = re.compile(r"^[ \t]*(?:import|from)[ \t]+torch", re.MULTILINE)
#: What editors write when they lose track of the kernel.
_NO_LANGUAGE = {"", "plaintext", "plain", "text", "txt", "raw", "markdown", "unknown", "none"}


@dataclass(frozen=True)
class Cell:
    #: Among all the notebook's cells, from 1.
    number: int
    source: str
    masked: MaskedCell
    line_end: str

    def line(self, number: int) -> str:
        return "".join(self.source.split("\n")[number - 1 : number])


class Notebook:
    def __init__(self, file: TextFile) -> None:
        self.file = file
        self.cells = _code_cells(file.text)
        #: The cells that are Python, and the line of `text` that holds the marker of each.
        self._joined = [cell for cell in self.cells if cell.masked.text.strip()]
        self._starts, pieces, line = [], [], 1
        for cell in self._joined:
            self._starts.append(line)
            pieces.append(f"# torch2ms-cell-{cell.number}\n{cell.masked.text}\n")
            line += pieces[-1].count("\n")
        self.text = "".join(pieces)

    def problems(self, name: str) -> list[Diagnostic]:
        """The cells that cannot be parsed."""
        found = [(cell, cell.masked.problem) for cell in self.cells]
        return [
            replace(problem.diagnostic(cell_path(name, cell.number)), source_line=cell.line(problem.line))
            for cell, problem in found
            if problem
        ]

    def place(self, diagnostic: Diagnostic) -> Diagnostic:
        """Turn a place in `text` into a cell and its line."""
        if not self._joined:
            return diagnostic
        index = max(bisect_right(self._starts, diagnostic.line) - 1, 0)
        cell = self._joined[index]
        lines = cell.source.split("\n")
        line = min(max(diagnostic.line - self._starts[index], 1), len(lines))
        return replace(diagnostic, path=cell_path(diagnostic.path, cell.number), line=line, source_line=lines[line - 1])

    def encode(self, text: str) -> bytes:
        """The notebook with the cells of `text`. All else in the file stays byte for byte."""
        old = self.file.text
        starts = [start for _, start, _ in json_spans.members(old, json_spans.member(old, 0, "cells")[0])]
        escapes = old.isascii() and re.search(r"\\u(?!00[0-7])", old) is not None
        pieces, at = [], 0
        for cell, source in self._changed(text):
            start, end = json_spans.member(old, starts[cell.number - 1], "source")
            pieces += [old[at:start], _dump(source.replace("\n", cell.line_end), old[start:end], escapes)]
            at = end
        return self.file.encode("".join(pieces) + old[at:])

    def diff(self, text: str, old_name: str, new_name: str) -> str:
        return "".join(
            unified_diff(
                f"{cell.source}\n", f"{source}\n", cell_path(old_name, cell.number), cell_path(new_name, cell.number)
            )
            for cell, source in self._changed(text)
        )

    def _changed(self, text: str) -> list[tuple[Cell, str]]:
        before, *parts = _MARKER.split(text)
        bodies = [body.removesuffix("\n") for body in parts[1::2]]
        if bodies:
            bodies[0] = before + bodies[0]
        if parts[::2] != [str(cell.number) for cell in self._joined] or any(map(syntax_fault, bodies)):
            raise BadFile(
                conversion.CONVERTER_FAULT, "a rewrite spans several cells, so the notebook is copied as it is"
            )
        return [(cell, cell.masked.restore(new)) for cell, new in zip(self._joined, bodies) if new != cell.masked.text]


def cell_path(name: str, number: int) -> str:
    return f"{name}:cell {number}"


def split_path(path: str) -> tuple[str, int | None]:
    """The file and the cell that a diagnostic's path names."""
    match = re.fullmatch(r"(.*\.ipynb):cell (\d+)", path, re.IGNORECASE | re.DOTALL)
    return (match[1], int(match[2])) if match else (path, None)


def _code_cells(text: str) -> list[Cell]:
    try:
        notebook = json.loads(text)
    except RecursionError:
        raise BadFile(files.PAST_LIMIT, "its JSON is nested too deeply") from None
    except ValueError as error:
        raise BadFile(files.UNREADABLE, f"is not a notebook: its JSON is damaged or cut short: {error}") from None
    try:
        languages = _languages(notebook)
        numbered = enumerate(notebook["cells"], 1)
        sources = {number: "".join(cell["source"]) for number, cell in numbered if cell["cell_type"] == "code"}
    except (AttributeError, KeyError, TypeError):
        raise BadFile(files.UNREADABLE, "is not a notebook of format 4; open it in Jupyter and save it") from None
    is_python = not languages or any("python" in language for language in languages)
    if not (is_python or any(map(_IMPORTS_TORCH.search, sources.values()))):
        return []
    cells = []
    for number, source in sources.items():
        plain = source.replace("\r\n", "\n").replace("\r", "\n")
        cells.append(Cell(number, plain, mask(plain), "\r\n" if "\r\n" in source else "\n"))
    return cells


def _languages(notebook: Any) -> set[str]:
    metadata = notebook.get("metadata") or {}
    kernel, information = metadata.get("kernelspec") or {}, metadata.get("language_info") or {}
    named = {(name or "").lower() for name in (information.get("name"), kernel.get("language"))} - _NO_LANGUAGE
    return named | ({"python"} if "python" in str(kernel.get("name")) else set())


def _dump(source: str, old: str, escapes: bool) -> str:
    """A cell's source as JSON, laid out like the value `old` that it replaces."""
    if not old.startswith("["):
        return json.dumps(source, ensure_ascii=escapes)
    lines = [json.dumps(line, ensure_ascii=escapes) for line in re.findall(r"[^\n]*\n|[^\n]+", source)]
    inner = old[1:-1]
    opening, closing = inner[: len(inner) - len(inner.lstrip())], inner[len(inner.rstrip()) :]
    return f"[{opening}{(',' + (opening or ' ')).join(lines)}{closing}]" if lines else "[]"
