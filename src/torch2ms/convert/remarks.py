"""Notes that take a whole file to write: what needs an optional library, and which settings were dropped."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Set
from dataclasses import replace

from .. import rules
from ..analysis.npu import name_in_project
from ..diagnostics import Diagnostic
from ..diagnostics.conversion import DROPPED_CALL, OPTIONAL_LIBRARY
from ..project.problems import parse, report
from ..rewrite.records import Converted, Source
from ..rules.data.logging import WRITER
from ..rules.incidental import DROPPED
from .imports import torch_imports

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def completed(source: Source, converted: Converted) -> list[Diagnostic]:
    """The file's diagnostics, with those notes."""
    dropped = DROPPED & converted.apis.keys()
    if not (dropped or any(found.code == OPTIONAL_LIBRARY.code for found in converted.diagnostics)):
        return converted.diagnostics
    nodes = list(_with_owners(parse(source.text)))
    return [
        *(
            _with_users(found, nodes) if found.code == OPTIONAL_LIBRARY.code else found
            for found in converted.diagnostics
        ),
        *_dropped_uses(source, [node for node, _ in nodes], dropped),
    ]


def _dropped_uses(source: Source, nodes: list[ast.AST], dropped: Set[str]) -> Iterator[Diagnostic]:
    """The lines of the APIs that the rewriter has dropped."""
    imported, lines = torch_imports(nodes), source.text.split("\n")
    methods = {api.rpartition(".")[2]: api for api in dropped if api.startswith(WRITER)}
    uses = [node.func for node in nodes if isinstance(node, ast.Call)]
    uses += [node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
    for use in uses:
        path: list[str] = []
        first = use
        while isinstance(first, ast.Attribute):
            path, first = [first.attr, *path], first.value
        if isinstance(first, ast.Name) and first.id in imported:
            name = ".".join([imported[first.id], *path])
            known = name_in_project(rules.CATALOGUE, name)
            rule = rules.find(known) or rules.find_package(known)
            api = rule.api if rule and (rule.form or isinstance(getattr(use, "ctx", None), ast.Store)) else ""
        else:
            name = api = methods.get("".join(path[-1:]), "")
        if api in dropped:
            message = f"{name} changes no result, and the port goes without it"
            yield report(DROPPED_CALL, source.path, message, use.lineno, use.col_offset + 1, lines[use.lineno - 1])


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
