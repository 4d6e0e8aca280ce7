"""A support module, cut into its top-level statements."""

from __future__ import annotations

import ast
import symtable
from collections import defaultdict
from collections.abc import Container
from functools import cache

from .index import support_sources, support_tree


class Module:
    def __init__(self, name: str, text: str) -> None:
        self.name, self.lines = name, text.split("\n")
        self.body = (support_tree(name) if text is support_sources()[name] else ast.parse(text)).body
        self.binders: dict[str, list[ast.stmt]] = defaultdict(list)
        self.always: list[ast.stmt] = []
        self._reads: dict[ast.stmt, list[str]] = {}
        for statement in self.body:
            names = bound_by(statement)
            for bound in names:
                self.binders[bound].append(statement)
            if not names:
                self.always.append(statement)

    def origin(self, node: ast.ImportFrom) -> str:
        return ".".join([*self.name.split(".")[: -node.level], *([node.module] if node.module else [])])

    def reads(self, statement: ast.stmt) -> list[str]:
        """The global names that the statement reads, in its annotations too."""
        if statement not in self._reads:
            first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
            tables = [symtable.symtable("\n".join(self.lines[first - 1 : statement.end_lineno]), self.name, "exec")]
            names = []
            for table in tables:
                tables += table.get_children()
                is_function = isinstance(table, symtable.Function)
                symbols = (symbol for symbol in table.get_symbols() if symbol.is_global() or not is_function)
                names += [symbol.get_name() for symbol in symbols if symbol.is_referenced() or is_function]
            local_annotations = (node.annotation for node in ast.walk(statement) if type(node) is ast.AnnAssign)
            names += [node.id for each in local_annotations for node in ast.walk(each) if type(node) is ast.Name]
            self._reads[statement] = names
        return self._reads[statement]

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
        return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
    return []
