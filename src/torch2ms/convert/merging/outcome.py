"""Merge one file, and say what came of it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...diagnostics import Diagnostic, files
from ...diagnostics.model import Conflict
from ...project.notebook import cell_path
from ...project.problems import report
from . import git
from .cells import merge_cells
from .content import Base, Cell, Content
from .lines import Clash, merge_lines


@dataclass
class Merge:
    #: The new conversion is in the port's file once `data`, if any, is written. Otherwise the file stays behind.
    is_done: bool = False
    data: bytes | None = None
    diagnostics: list[Diagnostic] = field(default_factory=list)
    #: The lines that the file has, or will have once its conflicts are ended either way.
    lines: list[str] | None = None


def merge(name: str, base: Base, ours: Content, theirs: Content, *, keep_mine: bool) -> Merge:
    """Raises Unmergeable."""
    if ours.base.key == base.key:  # only saved in another way
        return Merge(True, ours.encode(theirs.file.text, theirs), lines=theirs.lines)
    if ours.notebook is None:
        cell, clashes = merge_lines(base.cells[0], ours.cells[0], theirs.cells[0], 0)
        cells = [cell]
    else:
        cells, clashes = merge_cells(base.cells, ours.cells, theirs.cells)
    lines = [line for cell in cells for line in cell.lines]
    conflicts = [_conflict(name, ours, clash, keep_mine) for clash in clashes]
    if clashes and not keep_mine:
        return Merge(diagnostics=conflicts, lines=lines + [line for clash in clashes for line in clash.theirs])
    if cells == ours.cells:
        return Merge(True, None, conflicts, lines)
    from .soundness import checked  # pyflakes is not imported by a run that merges nothing

    cells, faults = checked(name, cells, ours, theirs)
    if faults:
        found = [_broken(name, ours, cells, fault.cell, fault.line, fault.what) for fault in faults]
        return Merge(diagnostics=found, lines=lines)
    return Merge(True, ours.encode(ours.text_with(cells), theirs), conflicts, lines)


def _path(name: str, ours: Content, cell: int) -> str:
    return name if ours.notebook is None else cell_path(name, max(min(cell + 1, len(ours.cells)), 1))


def _conflict(name: str, ours: Content, clash: Clash, is_kept: bool) -> Diagnostic:
    code = files.CHANGE_LEFT_OUT if is_kept else files.EDIT_CONFLICT
    message = "the port's lines are kept, and this change is left out" if is_kept else clash.what
    found = report(code, _path(name, ours, clash.cell), message, clash.line + 1)
    return Conflict(**vars(found), port_lines=clash.ours, new_lines=clash.theirs)


def _broken(name: str, ours: Content, cells: list[Cell], cell: int, line: int, what: str) -> Diagnostic:
    """At the place in the port's file that has the faulty line, or would get it."""
    text = "".join(cells[cell].lines[line : line + 1]) if line >= 0 else ""
    number = next((each.number for each in cells[cell::-1] if each.number is not None), 0)
    is_own = cells[cell].number is not None and line >= 0
    at = git.moved(line, git.changes(cells[cell].keys, ours.cells[number].keys)) if is_own else 0
    found = report(files.BROKEN_MERGE, _path(name, ours, number), f"not merged, since {what}", at + 1)
    return replace(found, column=len(text) - len(text.lstrip()) + 1, source_line=text)
