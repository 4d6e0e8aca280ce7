"""Follow the variables of one body through its statements."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from .apis import Catalogue
from .assignments import assign, put
from .attributes import definition
from .declarations import declare_class, declare_function, import_from, import_statement
from .expressions import combine
from .frame import Frame, Variables, merge, widened
from .libraries import member_of
from .narrowing import narrow
from .syntax import children_of, nodes_in
from .values import FOREIGN, NONE, UNKNOWN, Kind, Trait, Value

_LEAVES = (ast.Return, ast.Raise, ast.Continue, ast.Break)
#: Rounds of nested loops multiply, so deep ones get fewer.
_ROUNDS_BY_DEPTH = {1: 5, 2: 4, 3: 3, 4: 3}
#: Each branch copies the variables. Past this many, a statement gets only its own, so that time stays linear.
_MANY_VARIABLES = 100
_BIND_OTHERWISE = (ast.alias, ast.ExceptHandler, ast.pattern, ast.ClassDef)


def walk(frame: Frame, body: list[ast.stmt]) -> None:
    for statement in body:
        step = _STATEMENTS.get(type(statement), _other)
        if len(frame.variables) > _MANY_VARIABLES and not frame.scope.has_inner and (names := _confined_to(statement)):
            everything = frame.variables
            frame.variables = {name: everything[name] for name in names if name in everything}
            step(frame, statement)
            everything.update(frame.variables)
            frame.variables = everything
        else:
            step(frame, statement)


def _confined_to(statement: ast.stmt) -> list[str]:
    """The variables that a statement names, unless it jumps to where the others are needed too."""
    names = []
    is_loop = isinstance(statement, (ast.For, ast.While)) and not statement.orelse
    for node in nodes_in(statement):
        if isinstance(node, ast.Name):
            names.append(node.id)
        elif isinstance(node, _BIND_OTHERWISE) or (isinstance(node, (ast.Break, ast.Continue)) and not is_loop):
            return []
    return names


def _other(frame: Frame, node: ast.AST) -> None:
    for child in children_of(node):
        if isinstance(child, ast.expr):
            frame.evaluate(child)
        elif isinstance(child, ast.stmt):
            walk(frame, [child])
        else:
            if isinstance(child, (ast.MatchAs, ast.MatchStar, ast.ExceptHandler)) and child.name:
                frame.bind(child.name, UNKNOWN)
            _other(frame, child)


def _assigned(frame: Frame, node: ast.expr) -> Value:
    frame.evaluate(node)
    return frame.held(node)


def _assign(frame: Frame, node: ast.Assign) -> None:
    value = frame.evaluate(node.value)
    frame.module.assignments.add(node)
    if value.traits & Trait.IMPORTED:
        if (alias := package_alias(frame.catalogue, node, frame.values)) is not None:
            frame.rebind(alias, value)
            return
        value = value.without(Trait.IMPORTED)
    for target in node.targets:
        assign(frame, target, value)
        if isinstance(target, ast.Attribute) and isinstance(node.value, ast.Attribute):
            frame.program.attributes_copied.add(node.value.attr)


def package_alias(catalogue: Catalogue, node: ast.Assign, values: dict[ast.AST, Value]) -> str | None:
    """The name that a statement such as `F = torch.nn.functional` binds, as an import would."""
    value = values.get(node.value, UNKNOWN)
    if value.traits & Trait.IMPORTED and len(node.targets) == 1 and isinstance(node.targets[0], ast.Name):
        return node.targets[0].id if value.api and catalogue.is_package(value.api) else None
    return None


def _annotated(frame: Frame, node: ast.AnnAssign) -> None:
    frame.evaluate(node.annotation)
    if node.value is not None:
        assign(frame, node.target, _assigned(frame, node.value))


def _augmented(frame: Frame, node: ast.AugAssign) -> None:
    before, operand = frame.evaluate(node.target), frame.evaluate(node.value)
    frame.module.written.add(node.target)
    if before.kinds & (Kind.SEQUENCE | Kind.MODULE) and isinstance(node.op, ast.Add) and not before.kinds & Kind.TENSOR:
        put(frame, node.target, member_of(operand), last=operand)
        return
    after = combine(before, operand, node.op)
    if before.kinds & Kind.TENSOR:
        after = after.adding(before.traits & (Trait.VIEW | Trait.PARAMETER))
    elif before.kinds & Kind.UNKNOWN:
        kinds = after.kinds & ~Kind.NUMBER | before.kinds & Kind.NUMBER  # a number on the right shows nothing
        after = after._replace(kinds=kinds or after.kinds)
    if not isinstance(node.target, ast.Subscript):
        assign(frame, node.target, after)
        frame.values[node.target] = before
    elif frame.values[node.target.value].is_a(Kind.SEQUENCE | Kind.DICT | Kind.NONE):
        put(frame, node.target.value, after)


def _branch(
    frame: Frame, start: Variables, body: list[ast.stmt], test: ast.expr | None, holds: bool
) -> Variables | None:
    """The variables after `body`, or None if control does not go on from there."""
    frame.variables = dict(start)
    if test is not None:
        narrow(frame, test, holds)
    walk(frame, body)
    return None if body and isinstance(body[-1], _LEAVES) else frame.variables


def _meet(frame: Frame, start: Variables, ends: list[Variables | None]) -> None:
    reached = [end for end in ends if end is not None] or [start]
    frame.variables = reached[0]
    for end in reached[1:]:
        merge(frame.variables, end)


def _if(frame: Frame, node: ast.If) -> None:
    frame.evaluate(node.test)
    start = frame.variables
    ends = [_branch(frame, start, node.body, node.test, True), _branch(frame, start, node.orelse, node.test, False)]
    _meet(frame, start, ends)


def _try(frame: Frame, node: ast.Try) -> None:
    start = frame.variables
    ends = [_branch(frame, start, node.body + node.orelse, None, True)]
    midway = merge(dict(start), frame.variables)
    for handler in node.handlers:
        if handler.type:
            frame.evaluate(handler.type)
        if handler.name:
            midway[handler.name] = FOREIGN
        ends.append(_branch(frame, midway, handler.body, None, True))
    succeeded = {name: value for name, value in (ends[0] or {}).items() if _is_converted_import(frame, value)}
    _meet(frame, start, ends)
    frame.variables.update(succeeded)  # so the fallback for a missing PyTorch never runs
    walk(frame, node.finalbody)


def _is_converted_import(frame: Frame, value: Value) -> bool:
    if not (value.traits & Trait.IMPORTED and value.api and frame.catalogue.is_torch(value.api)):
        return False
    rule = frame.catalogue.find(value.api)
    return rule.converts if rule else frame.catalogue.is_package(value.api)


def _loop(frame: Frame, node: ast.For | ast.AsyncFor | ast.While) -> None:
    """Rounds are walked until the variables settle. If they do not, a last one takes them for unknown."""
    member = UNKNOWN if isinstance(node, ast.While) else member_of(frame.evaluate(node.iter))
    outer_jumps, start = frame.jumps, frame.variables
    frame.loop_depth += 1
    for rounds_left in reversed(range(_ROUNDS_BY_DEPTH.get(frame.loop_depth, 1))):
        if not rounds_left:
            stored = (inner for inner in nodes_in(node) if isinstance(inner, ast.Name) and type(inner.ctx) is ast.Store)
            start = start | {name.id: widened(start[name.id]) for name in stored if name.id in start}
        frame.variables, frame.jumps = dict(start), []
        if isinstance(node, ast.While):
            frame.evaluate(node.test)
        else:
            assign(frame, node.target, member)
        walk(frame, node.body)
        previous, start = start, merge(dict(start), frame.variables)
        for jump in frame.jumps:
            merge(start, jump)
        if previous.items() <= start.items():
            break
    frame.loop_depth -= 1
    frame.variables, frame.jumps = start, outer_jumps
    walk(frame, node.orelse)


def _with(frame: Frame, node: ast.With | ast.AsyncWith) -> None:
    for item in node.items:
        value = frame.evaluate(item.context_expr)
        if item.optional_vars:
            assign(frame, item.optional_vars, value if value.is_a(Kind.FOREIGN | Kind.OBJECT) else UNKNOWN)
    walk(frame, node.body)


def _return(frame: Frame, node: ast.Return) -> None:
    value = frame.evaluate(node.value) if node.value else NONE
    frame.program.grow(frame.scope.result, returned(value))


def returned(value: Value) -> Value:
    return value.without(Trait.IMPORTED)


def _function(frame: Frame, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    frame.bind(node.name, declare_function(frame, node))


def _class(frame: Frame, node: ast.ClassDef) -> None:
    class_ = declare_class(frame, node)
    outside, history = frame.variables, frame.history
    frame.variables, frame.history = dict(outside), {}
    for statement in node.body:
        if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef)):
            frame.variables[statement.name] = declare_function(frame, statement, class_)
        else:
            walk(frame, [statement])
    for name, value in frame.history.items():
        if name not in class_.methods:
            frame.program.grow(class_.attributes[name], value)
            (frame.program.module_attributes if class_.is_module else frame.program.other_attributes).add(name)
    frame.variables, frame.history = outside, history
    frame.bind(node.name, definition(class_))


_STATEMENTS: dict[type, Callable[[Frame, Any], object]] = {
    ast.Expr: lambda frame, node: type(node.value) is ast.Constant or frame.evaluate(node.value),
    ast.Assign: _assign,
    ast.AnnAssign: _annotated,
    ast.AugAssign: _augmented,
    ast.If: _if,
    ast.Try: _try,
    ast.Return: _return,
    ast.ClassDef: _class,
    ast.Import: import_statement,
    ast.ImportFrom: import_from,
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.While), _loop),
    **dict.fromkeys((ast.With, ast.AsyncWith), _with),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), _function),
    **dict.fromkeys((ast.Global, ast.Nonlocal), lambda frame, node: frame.outer.update(node.names)),
    **dict.fromkeys((ast.Break, ast.Continue), lambda frame, node: frame.jumps.append(dict(frame.variables))),
}
