"""The parsed files of one check: those that were asked for, and the project's files that they import."""

from __future__ import annotations

import ast
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from ..project.documents import Document, read_document
from ..project.problems import BadFile, parse

Node = TypeVar("Node", bound=ast.AST)
Function = ast.FunctionDef | ast.AsyncFunctionDef

#: How many folders above a file may hold what it imports by an absolute name.
_ROOTS = 5
_NEVER_LOCAL = ("mindspore", "torch", "torchvision", "numpy", "ms_support")


@dataclass(eq=False)
class Module:
    path: Path
    document: Document
    tree: ast.Module
    by_type: dict[type, list[ast.AST]] = field(default_factory=lambda: defaultdict(list))
    #: The project's files that this one imports.
    imports: set[Module] = field(default_factory=set)

    def nodes(self, kind: type[Node]) -> list[Node]:
        return self.by_type[kind]  # type: ignore[return-value]

    def imported(self) -> Iterator[tuple[ast.Import | ast.ImportFrom, str]]:
        """Each import statement, with each dotted name that it imports."""
        for plain in self.nodes(ast.Import):
            yield from ((plain, alias.name) for alias in plain.names)
        for statement in self.nodes(ast.ImportFrom):
            yield from ((statement, full_name(statement, alias)) for alias in statement.names)


def full_name(statement: ast.ImportFrom, alias: ast.alias) -> str:
    return "." * statement.level + ".".join(filter(None, (statement.module, alias.name)))


class Modules:
    def __init__(self) -> None:
        self.by_path: dict[Path, Module] = {}
        self.parents: dict[ast.AST, ast.AST] = {}
        self._by_tree: dict[ast.AST, Module] = {}
        self._found: dict[tuple[Path, str], Module | None] = {}

    def load(self, path: Path) -> Module:
        """Raises BadFile."""
        path = Path(os.path.abspath(path))
        if path not in self.by_path:
            document = read_document(path)
            module = Module(path, document, parse(document.text))
            for node in ast.walk(module.tree):
                module.by_type[type(node)].append(node)
                self.parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
            self.by_path[path] = self._by_tree[module.tree] = module
        return self.by_path[path]

    def load_imports(self) -> None:
        pending = list(self.by_path.values())
        seen = set(pending)
        while pending:
            module = pending.pop()
            for _, name in module.imported():
                head, dot, _ = name.rpartition(".")
                package = head if head.strip(".") else head + dot
                module.imports.update(filter(None, (self.find(module, name), self.find(module, package))))
            pending += module.imports - seen
            seen |= module.imports

    def find(self, importer: Module, name: str) -> Module | None:
        """The project's file that a dotted name, which may be relative, stands for."""
        key = (importer.path.parent, name)
        if key not in self._found:
            self._found[key] = None
            with suppress(BadFile, StopIteration):
                self._found[key] = self.load(next(filter(os.path.isfile, _candidates(importer.path, name))))
        return self._found[key]

    def module_of(self, node: ast.AST) -> Module:
        return self._by_tree[[node, *self.ancestors(node)][-1]]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def enclosing(self, node: ast.AST, kind: type[Node]) -> Node | None:
        return next((found for found in self.ancestors(node) if isinstance(found, kind)), None)

    def imported_by(self, start: Module) -> set[Module]:
        """`start`, and all that it imports, directly or not."""
        reached, fresh = {start}, {start}
        while fresh := {found for module in fresh for found in module.imports} - reached:
            reached |= fresh
        return reached

    def programs_with(self, module: Module) -> set[Module]:
        """The files of every program that `module` is a part of."""
        users = {module}
        while fresh := {other for other in self.by_path.values() if other.imports & users} - users:
            users |= fresh
        return set().union(*map(self.imported_by, users))


def _candidates(importer: Path, name: str) -> Iterator[Path]:
    dotted = name.lstrip(".")
    level = len(name) - len(dotted)
    if not name or "ms_support" in dotted.split(".") or (not level and dotted.partition(".")[0] in _NEVER_LOCAL):
        return
    for root in importer.parents[level - 1 : level] if level else importer.parents[:_ROOTS]:
        path = root.joinpath(*dotted.split("."))
        yield path / "__init__.py"
        if dotted:
            yield path.with_name(f"{path.name}.py")
