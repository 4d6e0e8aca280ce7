"""What an expression may stand for, followed through names, attributes, parameters, returns and imports."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .mindspore_api import short_name, signatures
from .modules import Module, Modules, full_name
from .scopes import Scopes

#: The dotted name of something outside the project, or the node that makes the value.
Value = str | ast.AST

_MAX_DEPTH = 40
_GIVES_RECEIVER = ("set_train", "set_grad", "to_float")
_GIVES_ARGUMENT = ("ms.jit", "ms.ms_function", "ms.auto_mixed_precision")


class Program:
    def __init__(self, modules: Modules) -> None:
        self.modules = modules
        self.scopes = Scopes(modules)
        self._values: dict[ast.AST, list[Value]] = {}
        self._depth = 0
        self._calls: dict[str, list[ast.Call]] = defaultdict(list)
        self._stores: dict[tuple[ast.AST | None, str], list[ast.AST]] = defaultdict(list)
        #: The names of all the project's methods.
        self.methods: set[str] = set()
        #: What a lint has worked out for all the files at once.
        self.answers: dict[str, Any] = {}
        for module in modules.by_path.values():
            self._index(module)

    def _index(self, module: Module) -> None:
        for call in module.nodes(ast.Call):
            self._calls[last_name(call.func)].append(call)
        for node in module.nodes(ast.Attribute):
            if isinstance(node.ctx, ast.Store) and last_name(node.value) == "self":
                self._stores[self.modules.enclosing(node, ast.ClassDef), node.attr].append(node)
        for owner in module.nodes(ast.ClassDef):
            self.methods.update(member.name for member in owner.body if isinstance(member, ast.FunctionDef))

    def values(self, node: ast.AST) -> list[Value]:
        if node not in self._values:
            if self._depth > _MAX_DEPTH:
                return [node]
            self._values[node] = []
            self._depth += 1
            try:
                self._values[node] = list(dict.fromkeys(self._follow(node)))
            finally:
                self._depth -= 1
        return self._values[node]

    def apis(self, node: ast.AST) -> list[str]:
        """The short names of the outside functions or classes that `node` may be."""
        return [short_name(value) for value in self.values(node) if isinstance(value, str)]

    def made_by(self, node: ast.AST) -> list[str]:
        """The outside functions or classes whose result `node` may be."""
        return [api for value in self.values(node) if isinstance(value, ast.Call) for api in self.apis(value.func)]

    def classes_of(self, node: ast.AST) -> list[ast.ClassDef]:
        """The project's classes that `node` may be an instance of."""
        return [found for value in self.values(node) for found in self._classes_of_value(value)]

    def lineage(self, owner: ast.ClassDef) -> list[Value]:
        """The class and its bases, nearest first."""
        found: list[Value] = [owner]
        for member in found:
            if isinstance(member, ast.ClassDef):
                found += [value for base in member.bases for value in self.values(base) or [base] if value not in found]
        return found

    def outside_bases(self, owner: ast.ClassDef) -> list[str]:
        return [short_name(base) for base in self.lineage(owner) if isinstance(base, str)]

    def member(self, owner: ast.ClassDef, name: str) -> list[Value]:
        for found in self.lineage(owner):
            if isinstance(found, ast.ClassDef) and (
                definitions := self._stores.get((found, name), []) + self.scopes.bound_in(found, name)
            ):
                return [value for definition in definitions for value in self.values(definition)]
        return []

    def callees(self, callee: ast.expr) -> list[ast.FunctionDef | ast.Lambda]:
        """The functions that calling `callee` runs: for a class its `__init__`, for a Cell its `construct`."""
        found = list(self.values(callee))
        found += [value for made in found if isinstance(made, ast.ClassDef) for value in self.member(made, "__init__")]
        for owner in self.classes_of(callee):
            found += self.member(owner, "construct") + self.member(owner, "__call__")
        return [value for value in found if isinstance(value, ast.FunctionDef | ast.Lambda)]

    def returned(self, function: ast.FunctionDef | ast.Lambda) -> list[ast.expr]:
        if isinstance(function, ast.Lambda):
            return [function.body]
        statements = self.modules.module_of(function).nodes(ast.Return)
        inside = [found for found in statements if function.lineno <= found.lineno <= (function.end_lineno or 0)]
        return [found.value for found in inside if found.value and self.scopes.scope_of(found) is function]

    def origins(self, node: ast.expr) -> list[ast.expr]:
        """`node`, and each expression that a variable in it is computed from, directly or not."""
        found = [node]
        for expression in found:
            for name in (part for part in ast.walk(expression) if isinstance(part, ast.Name)):
                statements = [self.modules.enclosing(stored, ast.stmt) for stored in self.scopes.reaching(name)]
                found += [each.value for each in statements if isinstance(each, ast.Assign) and each.value not in found]
        return found

    def sources(self, node: ast.expr) -> list[ast.Call]:
        """The calls whose results go into `node`."""
        return [part for origin in self.origins(node) for part in ast.walk(origin) if isinstance(part, ast.Call)]

    def appends_to(self, made: ast.expr) -> list[ast.Call]:
        """The calls of `append` on the list that `made` makes, in the order of the code."""
        calls = (call for call in self._calls["append"] if isinstance(call.func, ast.Attribute) and call.args)
        found = [call for call in calls if made in self.values(call.func.value)]  # type: ignore[attr-defined]
        return sorted(found, key=lambda call: call.lineno)

    def _classes_of_value(self, value: Value) -> list[ast.ClassDef]:
        if isinstance(value, ast.Call):
            return [made for made in self.values(value.func) if isinstance(made, ast.ClassDef)]
        if isinstance(value, ast.arg) and value.arg == "self":
            return list(filter(None, [self.modules.enclosing(value, ast.ClassDef)]))
        return []

    def _follow(self, node: ast.AST) -> Iterator[Value]:
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            assigned = self._assigned(node)
            yield from self.values(assigned) if assigned else [node]
        elif isinstance(node, ast.Name):
            definitions = self.scopes.reaching(node)
            for definition in definitions:
                yield from self.values(definition)
            if not definitions:
                yield from self._starred(self.modules.module_of(node).tree, node.id, set())
        elif isinstance(node, ast.Attribute):
            for base in self.values(node.value):
                yield from self._attribute(base, node.attr)
        elif isinstance(node, ast.alias):
            yield from self._imported(node)
        elif isinstance(node, ast.arg):
            yield node
            yield from (value for given in self._arguments(node) for value in self.values(given))
        elif isinstance(node, ast.IfExp | ast.BoolOp):
            choices = [node.body, node.orelse] if isinstance(node, ast.IfExp) else node.values
            yield from (value for choice in choices for value in self.values(choice))
        elif isinstance(node, ast.Call):
            yield from self._result(node)
        else:
            yield node

    def _assigned(self, target: ast.expr) -> ast.expr | None:
        parent = self.modules.parents[target]
        if isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            return parent.value
        whole = self._assigned(parent) if isinstance(parent, ast.Tuple) else None
        if isinstance(parent, ast.Tuple) and isinstance(whole, ast.Tuple) and len(whole.elts) == len(parent.elts):
            return whole.elts[parent.elts.index(target)]
        return None

    def _attribute(self, base: Value, name: str) -> list[Value]:
        if isinstance(base, str):
            return [f"{base}.{name}"]
        if isinstance(base, ast.Module):
            if found := [value for bound in self.scopes.bound_in(base, name) for value in self.values(bound)]:
                return found
            module = self.modules.module_of(base)
            inner = self.modules.by_path.get(module.path.with_name(f"{name}.py"))
            return [inner.tree] if inner and module.path.name == "__init__.py" else self._starred(base, name, set())
        owners = [base] if isinstance(base, ast.ClassDef) else self._classes_of_value(base)
        return [value for owner in owners for value in self.member(owner, name)]

    def _imported(self, alias: ast.alias) -> list[Value]:
        statement, module = self.modules.parents[alias], self.modules.module_of(alias)
        name = alias.name if alias.asname else alias.name.partition(".")[0]
        if isinstance(statement, ast.ImportFrom):
            name = full_name(statement, alias)
            origin = self.modules.find(module, "." * statement.level + (statement.module or ""))
            if origin and (found := self._attribute(origin.tree, alias.name)):
                return found
        local = self.modules.find(module, name)
        return [local.tree if local else name]

    def _starred(self, tree: ast.Module, name: str, seen: set[ast.AST]) -> list[Value]:
        """What `from ... import *` gives for a name."""
        module, found = self.modules.module_of(tree), []
        seen.add(tree)
        for statement in module.nodes(ast.ImportFrom):
            if statement.names[0].name != "*":
                continue
            dotted = "." * statement.level + (statement.module or "")
            if (origin := self.modules.find(module, dotted)) and origin.tree not in seen:
                bound = self.scopes.bound_in(origin.tree, name)
                found += [value for one in bound for value in self.values(one)] or self._starred(
                    origin.tree, name, seen
                )
            elif short_name(f"{dotted}.{name}") in signatures() or (dotted == "mindspore" and name in ("nn", "ops")):
                found.append(f"{dotted}.{name}")
        return found

    def _arguments(self, parameter: ast.arg) -> Iterator[ast.expr]:
        """A parameter's default, and what the project's calls give it."""
        listed = self.modules.parents[parameter]
        function = self.modules.parents[listed]
        assert isinstance(listed, ast.arguments)
        ordered = listed.posonlyargs + listed.args
        defaults = [*zip(reversed(ordered), reversed(listed.defaults)), *zip(listed.kwonlyargs, listed.kw_defaults)]
        yield from (default for owner, default in defaults if owner is parameter and default)
        if not isinstance(function, ast.FunctionDef) or parameter.arg == "self":
            return
        owner = self.modules.parents[function]
        name = owner.name if isinstance(owner, ast.ClassDef) and function.name == "__init__" else function.name
        ordered = [found for found in ordered if found.arg not in ("self", "cls")]
        for call in self._calls.get(name, []):
            if function in self.callees(call.func):
                yield from (keyword.value for keyword in call.keywords if keyword.arg == parameter.arg)
                yield from (given for found, given in zip(ordered, plain_arguments(call)) if found is parameter)

    def _result(self, call: ast.Call) -> list[Value]:
        if isinstance(call.func, ast.Attribute) and call.func.attr in _GIVES_RECEIVER:
            return self.values(call.func.value)
        if call.args and any(api in _GIVES_ARGUMENT for api in self.apis(call.func)):
            return self.values(call.args[0])
        functions = [value for value in self.values(call.func) if isinstance(value, ast.FunctionDef)]
        return [value for found in functions for result in self.returned(found) for value in self.values(result)] or [
            call
        ]


def last_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def plain_arguments(call: ast.Call) -> list[ast.expr]:
    """The positional arguments before the first starred one."""
    stars = [index for index, given in enumerate(call.args) if isinstance(given, ast.Starred)]
    return call.args[: stars[0]] if stars else call.args
