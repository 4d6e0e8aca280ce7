"""Lay out the head of a file of `ms_support` as isort does, once the unused imports are left out."""

from __future__ import annotations

import ast
import re
from functools import lru_cache

from ..rules.templates.import_order import Entry, from_import, member_key, origin_of, sorted_block, statement_key

_IMPORTS = re.compile(r"^(?:(?:import .*|from \S+ import (?:\([^)]*\)|.*))\n+)+", re.M)
_DOCSTRING = re.compile(r'(?:""".*?"""\n)?', re.S)
_DEFINITION = re.compile(r"(?:#.*\n)*(?:@|def |class )")


def with_sorted_imports(text: str) -> str:
    """An import with a comment at its end stays where it is, and only those below it are sorted."""
    docstring = _DOCSTRING.match(text)
    found = _IMPORTS.search(text, docstring.end() if docstring else 0)
    if found is None:
        return text
    pinned = re.match(r"(?:.*\n)*.*#.*\n", found[0])
    start, rest = found.start() + (pinned.end() if pinned else 0), text[found.end() :]
    block = _sorted(text[start : found.end()])
    gap = "\n" * bool(rest) * (2 if _DEFINITION.match(rest) else 1)
    return text[:start] + block + gap + rest


@lru_cache(1024)
def _sorted(block: str) -> str:
    statements: dict[tuple[str, str | None], ast.Import | ast.ImportFrom] = {}
    for node in ast.parse(block).body:
        if isinstance(node, ast.Import):
            statements[ast.unparse(node), None] = node
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            assert isinstance(node, ast.ImportFrom)
            joined = statements.setdefault((origin_of(node), alias.asname), ast.ImportFrom(node.module, [], node.level))
            joined.names.append(alias)
    return sorted_block(map(_entry, statements.values()))


def _entry(node: ast.Import | ast.ImportFrom) -> Entry:
    node.names.sort(key=lambda alias: member_key(alias.name))
    text = from_import(origin_of(node), node.names) if isinstance(node, ast.ImportFrom) else ast.unparse(node)
    return Entry(statement_key(node, lambda module: False), text)
