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


def statements_in(node: ast.AST) -> list[ast.stmt]:
    """Those at any depth. Much quicker than `ast.walk`, since it enters no expression."""
    found = [statement for block in blocks_of(node) for statement in block]
    for statement in found:
        if hasattr(statement, "body") or hasattr(statement, "cases"):
            found += [inner for block in blocks_of(statement) for inner in block]
    return found
