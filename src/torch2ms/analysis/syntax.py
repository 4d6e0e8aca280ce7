"""Small questions about code, as text or as a tree."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

#: A comment, or a string that may hold a `#`.
COMMENT_OR_STRING = re.compile(
    r'''(#[^\n]*)|"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*\''''
)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


def bare_code(text: str) -> str:
    """The text without its comments and strings."""
    return COMMENT_OR_STRING.sub("", text)


def callee_name(node: ast.AST | None) -> str:
    """The last name of what a call calls; empty for other nodes."""
    callee = node.func if isinstance(node, ast.Call) else None
    return callee.attr if isinstance(callee, ast.Attribute) else callee.id if isinstance(callee, ast.Name) else ""


def blocks_of(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    for name in _BLOCKS:
        block = getattr(statement, name, None)
        if block and name in ("handlers", "cases"):
            yield from (clause.body for clause in block)
        elif block and isinstance(block, list):
            yield block
