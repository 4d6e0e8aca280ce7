"""Which definitions of a name can reach a place where it is read."""

from __future__ import annotations

import ast
from collections import defaultdict

from .modules import Function, Module, Modules

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.Module)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Scopes:
    """A definition is a stored `Name`, an `arg`, an `alias`, a function or a class."""

    def __init__(self, modules: Modules) -> None:
        self.modules = modules
        self._bound: dict[tuple[ast.AST, str], list[ast.AST]] = defaultdict(list)
        for module in modules.by_path.values():
            self._collect(module)

    def _collect(self, module: Module) -> None:
        named: list[tuple[ast.AST, str]] = [(node, node.arg) for node in module.nodes(ast.arg)]
        named += [(node, node.id) for node in module.nodes(ast.Name) if isinstance(node.ctx, ast.Store)]
        named += [(node, (node.asname or node.name).partition(".")[0]) for node in module.nodes(ast.alias)]
        named += [(node, node.name) for node in module.nodes(ast.FunctionDef)]
        named += [(node, node.name) for node in module.nodes(ast.ClassDef)]
        for node, name in named:
            self._bound[self.scope_of(node), name].append(node)

    def scope_of(self, node: ast.AST) -> ast.AST:
        return next(found for found in self.modules.ancestors(node) if isinstance(found, _SCOPES + _COMPREHENSIONS))

    def bound_in(self, scope: ast.AST, name: str) -> list[ast.AST]:
        return self._bound.get((scope, name), [])

    def reaching(self, name: ast.Name) -> list[ast.AST]:
        """In the name's own scope: the last definition that is certain to have run, and any after it."""
        scope = own = self.scope_of(name)
        while not (found := self.bound_in(scope, name.id)) or (isinstance(scope, ast.ClassDef) and scope is not own):
            if isinstance(scope, ast.Module):
                return []
            scope = self.scope_of(scope)
        if scope is not own or len(found) == 1:
            return found
        around = set(self.modules.ancestors(name))
        reaching = []
        for definition in sorted(found, key=_position, reverse=True):
            statement = self.modules.enclosing(definition, ast.stmt)
            is_pending = statement in around and not isinstance(statement, Function | ast.For | ast.With | ast.ClassDef)
            if is_pending or _position(definition) > _position(name):
                continue
            reaching.append(definition)
            if statement is None or self._always_runs_before(statement, around):
                break
        return reaching

    def _always_runs_before(self, statement: ast.stmt, around: set[ast.AST]) -> bool:
        holder = self.modules.parents[statement]
        blocks = (getattr(holder, field, ()) for field in ("body", "orelse", "finalbody"))
        return statement in around or any(statement in block and not around.isdisjoint(block) for block in blocks)


def _position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)
