"""Notes that take a whole file to write: what needs an optional library, and which settings were dropped."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from ..diagnostics import Diagnostic
from ..diagnostics.conversion import OPTIONAL_LIBRARY
from ..project.problems import parse
from ..rewrite.records import Converted, Source

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def completed(source: Source, converted: Converted) -> list[Diagnostic]:
    """The file's diagnostics, with those notes."""
    if not any(found.code == OPTIONAL_LIBRARY.code for found in converted.diagnostics):
        return converted.diagnostics
    nodes = list(_with_owners(parse(source.text)))
    return [
        _with_users(found, nodes) if found.code == OPTIONAL_LIBRARY.code else found for found in converted.diagnostics
    ]


def _with_owners(tree: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    """Each node, with the dotted name of the function or class that it is in."""
    pending = [(tree, "")]
    while pending:
        node, owner = pending.pop()
        yield node, owner
        inner = f"{owner}.{node.name}".lstrip(".") if isinstance(node, _DEFINITIONS) else owner
        pending += [(child, inner) for child in reversed(list(ast.iter_child_nodes(node)))]


def _with_users(found: Diagnostic, nodes: list[tuple[ast.AST, str]]) -> Diagnostic:
    imports = [(node, owner) for node, owner in nodes if isinstance(node, ast.alias) and node.lineno == found.line]
    names = {alias.asname or alias.name.partition(".")[0] for alias, _ in imports}
    owners = [owner for _, owner in imports]
    owners += [owner for node, owner in nodes if isinstance(node, ast.Name) and node.id in names]
    users = ", ".join(f"{owner}()" for owner in dict.fromkeys(owners) if owner)
    return replace(found, message=f"{found.message}; it is used by {users}") if users else found
