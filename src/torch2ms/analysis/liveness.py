"""Which variables of a body may still be read, in one pass from its end to its start."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from .program import Scope
from .syntax import blocks_of, children_of, nodes_in

#: What is inside these runs at another time.
_DEFERRED = frozenset({ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.GeneratorExp})
_SEE_VARIABLES = ("locals", "globals", "vars", "eval", "exec")
_EVERYTHING = -1


def statements_of(scope: Scope) -> list[ast.stmt]:
    body = scope.node.body
    return body if isinstance(body, list) else [ast.Return(body)]


def bound_names(target: ast.expr) -> Iterator[ast.Name]:
    if isinstance(target, ast.Name):
        yield target
    elif isinstance(target, (ast.Tuple, ast.List)):
        yield from (name for member in target.elts for name in bound_names(member))
    elif isinstance(target, ast.Starred):
        yield from bound_names(target.value)


def _reads(nodes: Iterable[ast.AST]) -> list[ast.Name]:
    found = []
    for inner in nodes_in(*nodes):
        if type(inner) is ast.AugAssign and type(inner.target) is ast.Name:
            found.append(inner.target)
        elif type(inner) is ast.Name and type(inner.ctx) is ast.Load:
            found.append(inner)
    return found


def _free_names(node: ast.AST) -> set[str]:
    """The variables of the body around it that an inner function or class may use."""
    if isinstance(node, ast.ClassDef):
        return {name for part in children_of(node) for name in _free_names(part)}
    names = {name.id for name in _reads([node])}
    declared = {
        name for inner in nodes_in(node) if isinstance(inner, (ast.Global, ast.Nonlocal)) for name in inner.names
    }
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
        own = {part.arg for part in children_of(node.args) if isinstance(part, ast.arg)}
        assignments = (each for each in children_of(node) if isinstance(each, ast.Assign))
        own.update(name.id for each in assignments for target in each.targets for name in bound_names(target))
        names = names - own | {name.id for name in _reads([node.args, *getattr(node, "decorator_list", ())])}
    return names | declared


class Liveness:
    """A set of variables is the bits of an integer, so that a long body costs little more than its length."""

    def __init__(self, scope: Scope) -> None:
        self._bits: dict[str, int] = {}
        #: The reads after which the variable's value is not read again, nor elsewhere in their statement.
        self.last_reads: set[ast.Name] = set()
        #: The targets of assignments whose value is never read.
        self.unread: set[ast.Name] = set()
        self._after: dict[ast.stmt, int] = {}
        self._read_by_a_round: dict[ast.stmt, int] = {}
        self._is_trial = False
        statements = statements_of(scope)
        #: The variables that other code can see: inner functions, and the importers of a module.
        self.exposed = _EVERYTHING if scope.parent is None and not scope.module.is_script else self._exposed(statements)
        self._block(statements, 0, 0, self.exposed)

    def bits(self, names: Iterable[str]) -> int:
        found = 0
        for name in names:
            found |= self.bit(name)
        return found

    def bit(self, name: str) -> int:
        return self._bits.get(name) or self._bits.setdefault(name, 1 << len(self._bits))

    def is_read_after(self, name: str, statement: ast.stmt) -> bool:
        return bool(self._after.get(statement, _EVERYTHING) & self.bit(name))

    def _exposed(self, statements: list[ast.stmt]) -> int:
        exposed = 0
        pending: list[ast.AST] = list(statements)
        while pending:
            node = pending.pop()
            if type(node) is ast.Name or type(node) is ast.Constant:
                continue
            if type(node) in _DEFERRED:
                exposed |= self.bits(_free_names(node))
            elif type(node) is ast.Global or type(node) is ast.Nonlocal:
                exposed |= self.bits(node.names)
            elif type(node) is ast.Call and getattr(node.func, "id", "") in _SEE_VARIABLES:
                return _EVERYTHING
            else:
                pending += children_of(node)
        return exposed

    def _block(self, statements: list[ast.stmt], live: int, jumps: int, always: int) -> int:
        """What is live before them. `jumps` is live after a `break` or `continue`, and `always` at every point."""
        for statement in reversed(statements):
            self._after[statement] = live | always
            live = self._statement(statement, live | always, jumps, always)
        return live

    def _statement(self, node: ast.stmt, live: int, jumps: int, always: int) -> int:
        if isinstance(node, ast.If):
            body, otherwise = (self._block(block, live, jumps, always) for block in (node.body, node.orelse))
            return self._read([node.test], body | otherwise)
        if isinstance(node, (ast.For, ast.While)):
            return self._loop(node, self._block(node.orelse, live, jumps, always) | live, always)
        if isinstance(node, ast.With):
            return self._read(node.items, self._block(node.body, live, jumps, always))
        if isinstance(node, ast.Try):
            others = live | self.bits(name.id for name in _reads([*node.handlers, *node.orelse, *node.finalbody]))
            return self._block(node.body, others, jumps, always | others | jumps) | others
        if type(node) is not ast.Assign and any(blocks_of(node)):
            return live | jumps | self.bits(name.id for name in _reads([node]))
        if isinstance(node, (ast.Break, ast.Continue)):
            return jumps
        if isinstance(node, (ast.Return, ast.Raise)):
            live = always
        elif isinstance(node, ast.Assign):
            names = [name for target in node.targets for name in bound_names(target)]
            self.unread.update(name for name in names if not (self._is_trial or live & self.bit(name.id)))
            live = live & ~self.bits(name.id for name in names) | always
        return self._read([node], live)

    def _loop(self, node: ast.For | ast.While, after: int, always: int) -> int:
        head = [node.iter, node.target] if isinstance(node, ast.For) else [node.test]
        if node not in self._read_by_a_round:
            was_trial, self._is_trial = self._is_trial, True
            entering = self._block(node.body, 0, 0, 0)
            if isinstance(node, ast.For):
                entering &= ~self.bits(name.id for name in bound_names(node.target))
            self._read_by_a_round[node], self._is_trial = entering | self.bits(n.id for n in _reads(head)), was_trial
        live = after | self._read_by_a_round[node]
        if not self._is_trial:
            self._block(node.body, live, live, always)
        return live

    def _read(self, nodes: Iterable[ast.AST], live: int) -> int:
        reads = _reads(nodes)
        counts: dict[str, int] = {}
        for name in reads:
            counts[name.id] = counts.get(name.id, 0) + 1
        if not self._is_trial:
            self.last_reads.update(name for name in reads if counts[name.id] == 1 and not live & self.bit(name.id))
        return live | self.bits(counts)


def liveness(scope: Scope) -> Liveness:
    if Liveness not in scope.known:
        scope.known[Liveness] = Liveness(scope)
    return scope.known[Liveness]
