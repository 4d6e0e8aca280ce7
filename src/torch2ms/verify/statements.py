"""The statements of a source file, with the variables that each reads and writes."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

#: The label of what a function returns or yields. Other labels are names, such as `x` or `self.total`.
RETURN = "return"
MODULE = "<module>"

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_GUARDS = (ast.If, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.match_case)
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


@dataclass(eq=False)
class Statement:
    """A simple statement or the header of a compound one. Those that share a line count as one."""

    path: str
    line: int
    end: int
    #: The last line of its body, if it has one.
    last: int
    node: ast.AST
    #: The definition that it lies in, and the innermost branch or loop around it in there.
    owner: Statement | None
    guard: Statement | None
    #: Its own part of the tree, without any body.
    parts: list[ast.AST] = field(default_factory=list)

    @property
    def function(self) -> str:
        return str(getattr(self.owner.node, "name", MODULE)) if self.owner else MODULE

    @property
    def is_function(self) -> bool:
        return isinstance(self.node, _FUNCTIONS)

    def walk(self) -> Iterator[ast.AST]:
        for part in self.parts:
            yield from ast.walk(part)

    @cached_property
    def reads(self) -> list[str]:
        nodes = [node for node in self.walk() if isinstance(getattr(node, "ctx", None), ast.Load)]
        nodes += [node.target for node in self.walk() if isinstance(node, ast.AugAssign)]
        return list(dict.fromkeys(label for node in nodes if (label := label_of(node))))

    @cached_property
    def members(self) -> list[ast.expr]:
        """The parts of the tuple that it returns or assigns."""
        value = self.node.value if isinstance(self.node, (ast.Return, ast.Assign)) else None
        return [] if not isinstance(value, ast.Tuple) or len(self.parts) > 1 or _has_star(value) else value.elts

    @cached_property
    def unpacked(self) -> list[str]:
        """The labels of the tuple that it assigns to."""
        target = self.node.targets[0] if isinstance(self.node, ast.Assign) else None
        return list(map(label_of, target.elts)) if isinstance(target, ast.Tuple) and not _has_star(target) else []

    @cached_property
    def binds(self) -> dict[str, ast.expr]:
        """What it assigns to, as a whole or in part."""
        private = {
            name for node in self.walk() if isinstance(node, ast.comprehension) for name in ast.walk(node.target)
        }
        targets = [node for node in self.walk() if isinstance(getattr(node, "ctx", None), ast.Store)]
        holders = [_holder(target) for target in targets if target not in private]
        return {label: node for node in holders if (label := label_of(node))}

    @cached_property
    def touches(self) -> dict[str, ast.expr]:
        """What a call that stands alone may change: its receiver and its first argument."""
        calls = [part.value for part in self.parts if isinstance(part, ast.Expr) and isinstance(part.value, ast.Call)]
        nodes = [call.func.value for call in calls if isinstance(call.func, ast.Attribute)]
        nodes += [call.args[0] for call in calls if call.args and label_of(call.func) != "print"]
        return {label: node for node in map(_holder, nodes) if (label := label_of(node))}


def _has_star(node: ast.Tuple) -> bool:
    return any(isinstance(member, ast.Starred) for member in node.elts)


def label_of(node: ast.AST | None) -> str:
    """The variable or attribute that an expression names, or an item of which it names."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Subscript):
        return label_of(node.value)
    if isinstance(node, ast.Attribute) and (owner := label_of(node.value)):
        return owner if node.attr == "data" and owner != "self" else f"{owner}.{node.attr}"
    return ""


def _holder(node: ast.AST) -> ast.expr:
    """What a write lands in, through chains such as `x.mul_(a).add_(b)` and helpers such as `writable(x)[0]`."""
    assert isinstance(node, ast.expr)
    if isinstance(node, ast.Subscript) and not label_of(node):
        return _holder(node.value)
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute) and (node.func.attr.endswith("_") or not node.args):
            if label_of(node.func.value) != "ms_support":
                return _holder(node.func.value)
        if node.args:
            return _holder(node.args[0])
    return node


def _does_nothing(node: ast.AST) -> bool:
    """Python may compile these to no instruction at all."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    return isinstance(node, (ast.Global, ast.Nonlocal)) or (isinstance(node, ast.AnnAssign) and node.value is None)


class Outline:
    def __init__(self, path: str, text: str | bytes) -> None:
        """A file that does not parse has no statements."""
        self.path = path
        self.statements: list[Statement] = []
        self.by_line: dict[int, Statement] = {}
        try:
            self._add(ast.parse(text), None, None)
        except (SyntaxError, ValueError, RecursionError):
            self.statements, self.by_line = [], {}

    def _add(self, node: ast.AST, owner: Statement | None, guard: Statement | None) -> None:
        blocks = [child for name in _BLOCKS for child in getattr(node, name, ())]
        inner = set(blocks)
        parts = [child for child in ast.iter_child_nodes(node) if child not in inner] if blocks else [node]
        is_statement = not isinstance(node, (ast.Module, ast.Try)) and not _does_nothing(node)
        if is_statement and (statement := self._statement(node, parts, owner, guard)):
            if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
                owner, guard = statement, None
            elif isinstance(node, _GUARDS):
                guard = statement
        for child in blocks:
            self._add(child, owner, guard)

    def _statement(
        self, node: ast.AST, parts: list[ast.AST], owner: Statement | None, guard: Statement | None
    ) -> Statement | None:
        placed = [inner for part in parts for inner in ast.walk(part) if hasattr(inner, "lineno")]
        starts = [inner.lineno for inner in (node, *placed) if hasattr(inner, "lineno")]
        if not starts:
            return None
        line, end = min(starts), max(*starts, *(getattr(inner, "end_lineno", 0) for inner in placed), 0)
        if (statement := self.by_line.get(line)) is None:
            statement = Statement(self.path, line, end, getattr(node, "end_lineno", end), node, owner, guard)
            self.statements.append(statement)
        statement.parts += parts
        statement.end = max(statement.end, end)
        self.by_line.update(dict.fromkeys(range(line, end + 1), statement))
        return statement
