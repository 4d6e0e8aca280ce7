"""Whether anything can still see a tensor after a given point."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .frame import view_base
from .program import Scope
from .values import Trait

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


def start_of(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end_of(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def is_observable(scope: Scope, operand: ast.expr, point: ast.expr | ast.stmt) -> bool:
    """A write to the tensor `operand`, made at `point`, could be seen later."""
    module = scope.module
    base = view_base(operand, module.values)
    if module.value(base).has(Trait.SHARED):
        return True
    return isinstance(base, ast.Name) and is_read_after(scope, base.id, point)


def _enclosing(body: list[ast.stmt], point: ast.expr | ast.stmt) -> Iterator[tuple[list[ast.stmt], int]]:
    """Each block that holds `point`, from the outside in, with the index of the statement that holds it."""
    for index, statement in enumerate(body):
        if end_of(statement) >= end_of(point):
            if start_of(statement) > start_of(point):
                return
            yield body, index
            for block in blocks_of(statement):
                yield from _enclosing(block, point)
            return


def blocks_of(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    for name in _BLOCKS:
        block = getattr(statement, name, None)
        if block and name in ("handlers", "cases"):
            yield from (clause.body for clause in block)
        elif block and isinstance(block, list):
            yield block


def _reads(node: ast.AST, name: str) -> Iterator[ast.Name]:
    for inner in ast.walk(node):
        if isinstance(inner, ast.AugAssign):
            inner = inner.target
        elif not isinstance(getattr(inner, "ctx", None), ast.Load):
            continue
        if isinstance(inner, ast.Name) and inner.id == name:
            yield inner


def _rebinds(statement: ast.stmt, name: str) -> bool:
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    members = [member for target in targets for member in getattr(target, "elts", [target])]
    return any(isinstance(member, ast.Name) and member.id == name for member in members)


def _first_use(statements: list[ast.stmt], name: str) -> bool | None:
    """True if the statements read the variable, False if they surely rebind it or return first, else None."""
    for statement in statements:
        if any(_reads(statement, name)):
            return True
        if _rebinds(statement, name) or isinstance(statement, (ast.Return, ast.Raise)):
            return False
    return None


def is_read_after(scope: Scope, name: str, point: ast.expr | ast.stmt) -> bool:
    """The value that the variable has at `point` may be read again."""
    if isinstance(scope.node, ast.Lambda):
        return True
    path = list(_enclosing(scope.node.body, point))
    if not path:
        return True
    block, index = path[-1]
    statement = block[index]
    if statement is not point:
        if any(
            not start_of(point) <= start_of(read) < end_of(point) and _is_pending(statement, read, point)
            for read in _reads(statement, name)
        ):
            return True
        if _rebinds(statement, name) or isinstance(statement, ast.Return):
            return False
    for depth in reversed(range(len(path))):
        block, index = path[depth]
        if (use := _first_use(block[index + 1 :], name)) is not None:
            return use
        outer = path[depth - 1][0][path[depth - 1][1]] if depth else None
        if isinstance(outer, (ast.For, ast.While)):
            is_loop_variable = isinstance(outer, ast.For) and any(
                isinstance(inner, ast.Name) and inner.id == name for inner in ast.walk(outer.target)
            )
            if not is_loop_variable and _first_use(block[: index + 1], name):
                return True
    return scope.parent is None and bool(scope.variables[name].readers)


def _is_pending(statement: ast.stmt, read: ast.Name, point: ast.expr | ast.stmt) -> bool:
    """A read elsewhere in the statement sees the write, unless a call has already used it up."""
    if start_of(read) >= end_of(point):
        return True
    return not any(
        isinstance(call, ast.Call)
        and start_of(call) <= start_of(read)
        and end_of(read) <= end_of(call) <= start_of(point)
        for call in ast.walk(statement)
    )
