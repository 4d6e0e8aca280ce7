"""Small questions about code, as text or as a tree."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

#: A comment, or a string that may hold a `#`. Without a group around its start, the search skips other text quickly.
COMMENT_OR_STRING = re.compile(
    r"#[^\n]*"
    + "".join(rf"|{mark * 3}[^{mark}]*(?:{mark}(?!{mark * 2})[^{mark}]*)*{mark * 3}" for mark in "\"'")
    + "".join(rf"|{mark}[^{mark}\\\n]*(?:\\.[^{mark}\\\n]*)*{mark}" for mark in "\"'")
)
_NO_CODE = ("ctx", "op", "ops", "id", "attr", "arg", "kwd_attrs", "type_comment")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class _ChildFields(dict[type, tuple[str, ...]]):
    def __missing__(self, kind: type[ast.AST]) -> tuple[str, ...]:
        is_leaf = kind in (ast.Constant, ast.Global, ast.Nonlocal, ast.alias)
        fields = self[kind] = () if is_leaf else tuple(name for name in kind._fields if name not in _NO_CODE)
        return fields


class _BlockFields(dict[type, tuple[str, ...]]):
    def __missing__(self, kind: type[ast.AST]) -> tuple[str, ...]:
        fields = self[kind] = tuple(name for name in _BLOCKS if name in kind._fields)
        return fields


#: For each class of nodes, the fields that may hold other nodes, apart from operators and contexts.
CHILD_FIELDS = _ChildFields()
_BLOCK_FIELDS = _BlockFields()


def children_of(node: ast.AST) -> list[ast.AST]:
    """As `ast.iter_child_nodes`, without operators and contexts, and several times as fast."""
    found: list[ast.AST] = []
    for name in CHILD_FIELDS[type(node)]:
        child = getattr(node, name, None)
        if type(child) is list:
            found += filter(None, child)
        elif isinstance(child, ast.AST):
            found.append(child)
    return found


def nodes_in(*roots: ast.AST) -> list[ast.AST]:
    """As `ast.walk`, without operators and contexts, and several times as fast."""
    found = list(roots)
    for node in found:
        for name in CHILD_FIELDS[type(node)]:
            child = getattr(node, name, None)
            if type(child) is list:
                found += filter(None, child)
            elif isinstance(child, ast.AST):
                found.append(child)
    return found


def spans_any(node: Any, lines: list[int]) -> bool:
    """The node, with its decorators, may lie on one of these lines, which are sorted."""
    if not hasattr(node, "lineno"):
        return True
    first = (getattr(node, "decorator_list", None) or [node])[0].lineno
    return bisect_left(lines, first) < bisect_left(lines, node.end_lineno + 1)


def is_comment(match: re.Match[str]) -> bool:
    """For a match of COMMENT_OR_STRING."""
    return match[0][0] == "#"


def bare_code(text: str) -> str:
    """The text without its comments and strings."""
    return COMMENT_OR_STRING.sub("", text)


def callee_name(node: ast.AST | None) -> str:
    """The last name of what a call calls; empty for other nodes."""
    callee = node.func if isinstance(node, ast.Call) else None
    return callee.attr if isinstance(callee, ast.Attribute) else callee.id if isinstance(callee, ast.Name) else ""


def blocks_of(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    for name in _BLOCK_FIELDS[type(statement)]:
        block = getattr(statement, name, None)
        if block and name in ("handlers", "cases"):
            yield from (clause.body for clause in block)
        elif block and isinstance(block, list):
            yield block


def statements_in(node: ast.AST) -> list[ast.stmt]:
    """Those at any depth. Much quicker than `ast.walk`, since it enters no expression."""
    found = [statement for block in blocks_of(node) for statement in block]
    for statement in found:
        if _BLOCK_FIELDS[type(statement)]:
            for block in blocks_of(statement):
                found += block
    return found
