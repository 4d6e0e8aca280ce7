"""A support module, cut into its top-level statements."""

from __future__ import annotations

import ast
import symtable
from collections import defaultdict
from collections.abc import Container
from functools import cache, cached_property

from ..analysis.syntax import nodes_in, statements_in
from .index import parsed


class Names:
    """The names in one top-level statement. Variants of a module share this for the statements that they share."""

    def __init__(self, statement: ast.stmt, text: str) -> None:
        self._statement, self._text = statement, text

    @cached_property
    def reads(self) -> list[str]:
        """The global names that the statement reads, in its annotations too."""
        if isinstance(self._statement, (ast.Import, ast.ImportFrom)):
            return []
        tables = [symtable.symtable(self._text, "support", "exec")]
        names: list[str] = []
        for table in tables:
            tables += table.get_children()
            if isinstance(table, symtable.Function):
                names += table.get_globals()
            else:
                names += [symbol.get_name() for symbol in table.get_symbols() if symbol.is_referenced()]
        statements = (self._statement, *statements_in(self._statement))
        annotations = (node.annotation for node in statements if type(node) is ast.AnnAssign)
        return names + [node.id for node in nodes_in(*annotations) if type(node) is ast.Name]

    @cached_property
    def mentions(self) -> frozenset[str]:
        """The members that the code defines, reads or looks up, and the keywords that it passes."""
        words: list[object] = []
        for node in nodes_in(self._statement):
            if type(node) is ast.Attribute:
                words.append(None if _is_numpy(node.value) else node.attr)
            elif type(node) is ast.Constant:
                words.append(node.value)
            elif type(node) is not ast.Name:
                words.append(node.arg if type(node) is ast.keyword else getattr(node, "name", None))
        return frozenset(word for word in words if isinstance(word, str) and word.isidentifier())


def _is_numpy(node: ast.expr) -> bool:
    """`np` or `np.random`."""
    package = node.value if type(node) is ast.Attribute and node.attr == "random" else node
    return type(package) is ast.Name and package.id == "np"


_names_by_text: dict[str, Names] = {}


class Module:
    def __init__(self, name: str, text: str) -> None:
        self.name, self.lines = name, text.split("\n")
        self.body = parsed(text).body
        self.binders: dict[str, list[ast.stmt]] = defaultdict(list)
        self.always: list[ast.stmt] = []
        self._names: dict[ast.stmt, Names] = {}
        for statement in self.body:
            names = bound_by(statement)
            for bound in names:
                self.binders[bound].append(statement)
            if not names:
                self.always.append(statement)

    def origin(self, node: ast.ImportFrom) -> str:
        return ".".join([*self.name.split(".")[: -node.level], *([node.module] if node.module else [])])

    def names(self, statement: ast.stmt) -> Names:
        if statement not in self._names:
            first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
            text = "\n".join(self.lines[first - 1 : statement.end_lineno])
            self._names[statement] = _names_by_text.setdefault(text, Names(statement, text))
        return self._names[statement]

    def reads(self, statement: ast.stmt) -> list[str]:
        return self.names(statement).reads

    def text(self, kept: Container[ast.stmt]) -> str:
        """The kept statements, each with the comments and blank lines above it."""
        parts: list[str] = []
        start = most_blank = 0
        for statement in self.body:
            end = statement.end_lineno or 0
            lines = self.lines[start:end]
            blank = next(index for index, line in enumerate(lines) if line.strip())
            most_blank = max(most_blank, blank)
            if statement in kept:
                parts.append("\n" * (most_blank * bool(parts)) + "\n".join(lines[blank:]))
                most_blank = 0
            start = end
        return "\n".join(parts) + "\n"


module_of = cache(Module)


def bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        return [statement.name]
    if isinstance(statement, (ast.Import, ast.ImportFrom)) and getattr(statement, "module", "") != "__future__":
        return [(alias.asname or alias.name).partition(".")[0] for alias in statement.names]
    if isinstance(statement, (ast.Assign, ast.AnnAssign)):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        return [node.id for target in targets for node in nodes_in(target) if isinstance(node, ast.Name)]
    return []
