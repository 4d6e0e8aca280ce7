"""Find what a merge without conflicts has broken: the faults that its result has, and that neither side had."""

from __future__ import annotations

import ast
import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import tomlkit
from pyflakes import checker, messages

from ...project.magics import mask
from ...project.problems import BadFile, parse, unparsable
from . import git
from .content import WHOLE, Cell, Content

#: An import of these is right wherever it was right before. One of the project's own may name what has gone.
_ALWAYS_THERE = {"mindspore", "ms_support", "numpy", *sys.stdlib_module_names}
_KEPT = "  # noqa: F401 (it corrects MindSpore for the lines edited in this port)"
_IMPORTS = (ast.Import, ast.ImportFrom)
_READERS: dict[str, Callable[[str], object]] = {".json": json.loads, ".toml": tomlkit.parse}


@dataclass(frozen=True)
class Fault:
    #: A clause about the merged file.
    what: str
    #: The place among the merged cells, from 0.
    cell: int = 0
    line: int = 0
    #: The name, if the fault is that nothing defines it.
    undefined: str = ""


def checked(name: str, cells: list[Cell], ours: Content, theirs: Content) -> tuple[list[Cell], list[Fault]]:
    """The merged cells, with the imports that only the port's own lines still need, and the faults that remain."""
    if not (ours.is_python or ours.notebook):
        return cells, _settings_faults(name, ours.text_with(cells), theirs.file.text)
    mine, new, merged = _Code(ours.cells), _Code(theirs.cells), _Code(cells)
    known = {fault.what for fault in (*mine.faults(), *new.faults())}

    def faults(code: _Code) -> list[Fault]:
        if ours.is_python and mine.broken and new.broken:
            return []
        # A notebook runs in spite of a cell that does not parse, so such a cell counts only if the merge made it.
        old = {side.cells[fault.cell].keys for side in (mine, new) for fault in side.broken if ours.notebook}
        broken = [fault for fault in code.broken if code.cells[fault.cell].keys not in old]
        return broken or [fault for fault in code.faults() if fault.what not in known]

    lacking = {fault.undefined for fault in faults(merged)}
    # The owner's code may rest on the corrections that importing `ms_support` makes, and would differ in silence.
    mends = mine.support_names() if not merged.support_names() and merged.statements() != new.statements() else set()
    for cell, line, statement in reversed(mine.imports(lacking, mends - lacking)):
        cells = [_inserted(each, ours.cells[cell], line, statement) if each.number == cell else each for each in cells]
    return cells, faults(merged if cells is merged.cells else _Code(cells))


def _inserted(cell: Cell, old: Cell, line: int, statement: list[str]) -> Cell:
    at = git.moved(line, git.changes(old.keys, cell.keys))
    return cell.with_lines([*cell.lines[:at], *statement, *cell.lines[at:]])


def _settings_faults(name: str, merged: str, new: str) -> list[Fault]:
    def error(text: str) -> str:
        try:
            _READERS.get(name[name.rfind(".") :].lower(), str)(text)
        except (ValueError, RecursionError, tomlkit.exceptions.TOMLKitError) as found:
            return str(found)
        return ""

    return [Fault(f"it would not parse: {error(merged)}", line=-1)] if error(merged) and not error(new) else []


class _Code:
    """The Python of a file, or of a notebook's cells."""

    def __init__(self, cells: list[Cell]) -> None:
        self.cells = cells
        self.trees: dict[int, ast.Module] = {}
        self.broken: list[Fault] = []
        for number, cell in enumerate(cells):
            text = "\n".join(cell.lines) + "\n"
            try:
                if cell.kind == "code":
                    masked = mask(text)
                    if masked.problem:
                        raise masked.problem
                    self.trees[number] = _compiled(masked.text)
                elif cell.kind == WHOLE:
                    self.trees[number] = _compiled(text)
            except BadFile as problem:
                self.broken.append(Fault(f"it would not parse ({problem})", number, problem.line - 1))

    def statements(self) -> list[str]:
        lines = (line.strip() for number in self.trees for line in self.cells[number].lines)
        return [line for line in lines if line and not line.startswith("#")]

    def faults(self) -> list[Fault]:
        module = ast.Module([node for tree in self.trees.values() for node in tree.body], [])
        # pyflakes tells only the line, so each cell gets a range of lines of its own.
        span = 1 + max((len(cell.lines) for cell in self.cells), default=0)
        self._shift(span)
        try:
            found = checker.Checker(module, withDoctest=False).messages
        except RecursionError:
            return []
        finally:
            self._shift(-span)
        faults = []
        for message in found:
            cell, line = divmod(message.lineno - 1, span)
            name = (
                str(message.message_args[0]) if isinstance(message.message_args, tuple) and message.message_args else ""
            )
            if name.startswith("_torch2ms_magic_") or cell not in self.trees:
                continue
            if isinstance(message, messages.UndefinedName | messages.UndefinedLocal | messages.ImportStarUsage):
                faults.append(Fault(f"`{name}` would be undefined", cell, line, name))
            elif isinstance(message, messages.MultiValueRepeatedKeyLiteral):
                faults.append(Fault(f"the key {name!r} would be given twice", cell, line))
            elif isinstance(message, messages.RedefinedWhileUnused):
                if "".join(self.cells[cell].lines[line : line + 1]).split()[:1] in (["def"], ["class"], ["async"]):
                    faults.append(Fault(f"`{name}` would be defined twice", cell, line))
        return list({fault.what: fault for fault in reversed(faults)}.values())[::-1]

    def _shift(self, span: int) -> None:
        for number, tree in self.trees.items():
            if number:
                ast.increment_lineno(tree, number * span)

    def support_names(self) -> set[str]:
        """The names that are bound by importing `ms_support`."""
        imports = [node for tree in self.trees.values() for node in ast.walk(tree) if isinstance(node, _IMPORTS)]
        return {_bound(alias) for node in imports for alias in node.names if _is_support(node, alias)}

    def imports(self, used: set[str], unused: set[str]) -> list[tuple[int, int, list[str]]]:
        """The cell, the line and the text of each top-level import that brings back some of these names."""
        found = []
        for number, tree in self.trees.items():
            for node in tree.body:
                inner = node.body[0] if isinstance(node, ast.Try) else node  # as a library imports `ms_support`
                if not isinstance(inner, _IMPORTS):
                    continue
                names = [a for a in inner.names if _bound(a) in used | unused and _is_always_there(inner, a)]
                if names and inner is not node:
                    found.append(
                        (number, node.lineno - 1, [*self.cells[number].lines[node.lineno - 1 : node.end_lineno]])
                    )
                elif names:
                    part = (
                        ast.Import(names)
                        if isinstance(inner, ast.Import)
                        else ast.ImportFrom(inner.module, names, inner.level)
                    )
                    remark = _KEPT * all(_bound(alias) in unused for alias in names)
                    found.append((number, node.lineno - 1, [ast.unparse(part) + remark]))
        return found


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _is_support(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> bool:
    return "ms_support" in f"{getattr(node, 'module', '')}.{alias.name}".split(".")


def _is_always_there(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> bool:
    module = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
    return _is_support(node, alias) or module.partition(".")[0] in _ALWAYS_THERE


def _compiled(text: str) -> ast.Module:
    """Only the compiler refuses a repeated keyword, or `return` outside a function. Nothing is run."""
    tree = parse(text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(text, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, RecursionError) as error:
        raise unparsable(error, text) from None
    return tree
