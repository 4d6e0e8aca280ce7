"""Where a value comes from, followed backwards through assignments and calls. Whatever cannot be followed fails."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator

from ....analysis.program import ClassInfo, Program, Scope
from ....analysis.values import Kind, Trait, Value

#: A variable, or an attribute name (with no scope).
Place = tuple[Scope | None, str]

_PLAIN = Kind.NUMBER | Kind.STR | Kind.NONE | Kind.NUMPY | Kind.NAME | Kind.DEFINITION
_DATA_CLASSES = ("torch.utils.data.", "torchvision.datasets.", "torch.device", "torch.dtype")
#: Members whose value has no history.
CUTS = frozenset({"detach", "data", "item", "numpy", "tolist", "size", "shape", "dim", "numel", "device", "dtype"})
#: Methods that give the module that they are called on.
MOVES = frozenset({"to", "cuda", "npu", "cpu", "train", "eval", "float", "double", "half"})
ADDS = frozenset({"append", "extend", "insert", "add", "appendleft", "update", "setdefault", "put"})


def last_name(node: ast.AST) -> str:
    return getattr(node, "id", None) or getattr(node, "attr", "")


class Flow:
    """An index of one program's bindings and calls."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.parents: dict[ast.AST, ast.AST] = {}
        #: Every node, with the function or module that it is in.
        self.scope_of: dict[ast.AST, Scope] = {}
        #: Names and attributes by their last word: those that are assigned, and those that are read.
        self.stores: dict[str, list[ast.expr]] = defaultdict(list)
        self.loads: dict[str, list[ast.expr]] = defaultdict(list)
        self.callers: dict[Scope, list[tuple[ast.Call, int]]] = defaultdict(list)
        self.declared: set[Place] = set()
        #: Each variable with the body that assigns to it. A name such as `x` is in most bodies of a large program.
        self._assigned_in: set[Place] = set()
        #: By last word, as far as asked for: the stores and loads of each place, and what goes into such containers.
        self._bindings: dict[str, dict[Place, list[ast.expr]]] = {}
        self._reads: dict[str, dict[Place, list[ast.expr]]] = {}
        self._additions: dict[str, list[ast.expr]] = {}
        for module in program.modules.values():
            self._index(module.tree, module.scope)
            for call, (callee, skipped) in module.callees.items():
                self.callers[callee].append((call, skipped))

    def _index(self, node: ast.AST, scope: Scope) -> None:
        self.scope_of[node] = scope
        if type(node) is ast.Name:  # the commonest node, whose only child is its context
            if type(node.ctx) is ast.Load:
                self.loads[node.id].append(node)
            else:
                self.stores[node.id].append(node)
                self._assigned_in.add((scope, node.id))
            self.parents[node.ctx], self.scope_of[node.ctx] = node, scope
            return
        if type(node) is ast.Constant:
            return
        if type(node) is ast.Attribute:
            (self.loads if type(node.ctx) is ast.Load else self.stores)[node.attr].append(node)
        elif isinstance(node, (ast.Global, ast.Nonlocal)):
            self.declared.update((scope, name) for name in node.names)
        inner = self.program.scopes.get(node, scope)
        for name in node._fields:
            member = getattr(node, name)
            for child in member if type(member) is list else (member,):
                if isinstance(child, ast.AST):
                    self.parents[child] = node
                    self._index(child, inner)

    def value(self, node: ast.AST) -> Value:
        return self.scope_of[node].module.value(node)

    def api(self, node: ast.AST) -> str:
        """The name of the rule that a call uses, or else nothing."""
        target = self.scope_of[node].module.targets.get(node) if isinstance(node, ast.Call) else None
        return target.rule.api if target and target.rule else ""

    def callees(self, call: ast.Call) -> list[tuple[Scope, int]]:
        """The project's functions that a call may reach, each with how many parameters the call leaves out."""
        found = self.scope_of[call].module.callees.get(call)
        if found is None or not found[0].owner or found[0].name == "__init__":
            return [found] if found else []
        function, skipped = found
        is_method_call = isinstance(call.func, ast.Attribute) and call.func.attr == function.name
        class_ = self.value(getattr(call.func, "value", call) if is_method_call else call.func).project_class
        namesakes = self.program.methods.get(function.name, [])
        return [
            (method, skipped)
            for method in namesakes
            if method is function or class_ is None or method.owner in class_.descendants()
        ]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nodes around this one, outwards, within its function."""
        while (node := self.parents[node]) is not self.scope_of[node].node and node not in self.program.scopes:
            yield node

    def returns(self, function: Scope) -> list[ast.expr]:
        if isinstance(function.node, ast.Lambda):
            return [function.node.body]
        exits = (node for node in ast.walk(function.node) if isinstance(node, (ast.Return, ast.Yield, ast.YieldFrom)))
        return [node.value for node in exits if node.value and self.scope_of[node] is function]

    def place(self, node: ast.AST) -> Place:
        name = last_name(node)
        if not isinstance(node, ast.Name):
            return None, name
        scope = self.scope_of[node]
        while scope is not scope.module.scope and not self._binds(scope, name):
            scope = scope.parent or scope.module.scope
        return scope, name

    def _binds(self, scope: Scope, name: str) -> bool:
        is_assigned = (scope, name) in self._assigned_in
        return (scope, name) not in self.declared and (is_assigned or name in parameters_of(scope))

    def bindings(self, place: Place) -> list[ast.expr]:
        if place[1] not in self._bindings:
            self._bindings[place[1]] = self._by_place(self.stores[place[1]])
        return self._bindings[place[1]][place]

    def reads(self, place: Place) -> list[ast.expr]:
        if place[1] not in self._reads:
            self._reads[place[1]] = self._by_place(self.loads[place[1]])
        return self._reads[place[1]][place]

    def _by_place(self, nodes: list[ast.expr]) -> dict[Place, list[ast.expr]]:
        found: dict[Place, list[ast.expr]] = defaultdict(list)
        for node in nodes:
            found[self.place(node)].append(node)
        return found

    def sources(self, place: Place) -> list[ast.expr] | None:
        """Every expression that gives the place its value, or holds that value. None if some are out of sight."""
        scope, name = place
        found = [self._assigned(node) for node in self.bindings(place)]
        if scope and name in parameters_of(scope):
            found += self._passed(scope, name)
        return None if not found or None in found else [node for node in found if node]

    def _assigned(self, target: ast.AST) -> ast.expr | None:
        holder = self.parents[target]
        if isinstance(holder, (ast.Tuple, ast.List, ast.Starred)):
            whole = self._assigned(holder)
            if isinstance(self.parents[holder], ast.Assign) and isinstance(whole, ast.Tuple):
                members = getattr(holder, "elts", [])
                if len(members) == len(whole.elts) and not any(isinstance(m, ast.Starred) for m in members):
                    return whole.elts[members.index(target)]
            return whole
        return next((getattr(holder, f) for f in ("value", "iter", "context_expr") if hasattr(holder, f)), None)

    def _passed(self, function: Scope, name: str) -> list[ast.expr | None]:
        assert not isinstance(function.node, ast.Module)
        calls, spec = self.callers[function], function.node.args
        if function.name not in ("__init__", "forward", "__call__"):
            uses = set(self.loads[function.name]) - {call.func for call, _ in calls}
            is_method = function.owner is not None
            if any(self.value(use).target is function or (is_method and type(use) is ast.Attribute) for use in uses):
                return [None]
        defaults = dict(zip(reversed(function.positional), reversed(spec.defaults)))
        found: list[ast.expr | None] = []
        for call, skipped in calls:
            given = dict(zip(function.positional[skipped:], call.args)) | {k.arg or "": k.value for k in call.keywords}
            is_open = "" in given or any(isinstance(argument, ast.Starred) for argument in call.args)
            found.append(None if is_open else given.get(name, defaults.get(name)))
        return found or [None]

    def origin(self, node: ast.expr, depth: int = 0) -> Place | None:
        """The variable or attribute that first held this object; two expressions with one origin are one object."""
        node = self.unmoved(node)
        if not isinstance(node, (ast.Name, ast.Attribute)) or depth > 20:
            return None
        place = self.place(node)
        sources = [source for source in self.sources(place) or [] if not self._is_self_assignment(source, place)]
        if sources and all(isinstance(self.unmoved(source), ast.Call) for source in sources):
            return None if place[0] and place[1] in parameters_of(place[0]) and len(sources) > 1 else place
        origins = {self.origin(source, depth + 1) for source in sources}
        return origins.pop() if len(origins) == 1 else None

    def makers(self, place: Place) -> list[ast.Call]:
        """The calls that make the object at an origin."""
        return [call for source in self.sources(place) or [] if isinstance(call := self.unmoved(source), ast.Call)]

    def class_of(self, node: ast.expr) -> str:
        """The PyTorch class of an object that is made in one place. An annotation may hide it from the analysis."""
        makers = self.makers(origin) if (origin := self.origin(node)) else []
        return self.api(makers[0]) if len(makers) == 1 else ""

    def unmoved(self, node: ast.expr) -> ast.expr:
        while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in MOVES:
            node = node.func.value
        return node

    def _is_self_assignment(self, source: ast.expr, place: Place) -> bool:
        return self.place(self.unmoved(source)) == place

    def has_no_history(self, node: ast.AST, seen: set[Place]) -> bool:
        """Nothing in the value was computed from a parameter while gradients were recorded."""
        value = self.value(node)
        if value.is_a(_PLAIN) or (value.api or "").startswith(_DATA_CLASSES):
            return True
        if isinstance(node, ast.Call) and self.is_unrecorded(node) and not self.program.uses("torch.enable_grad"):
            return True
        if value.may_be(Kind.MODULE) or value.has(Trait.PARAMETER) or isinstance(node, ast.Lambda):
            return False
        if isinstance(node, ast.Attribute) and node.attr in CUTS and not self.value(node.value).project_class:
            return True
        if isinstance(node, (ast.Name, ast.Attribute)):
            return self._holds_no_history(node, seen)
        if isinstance(node, ast.Call):
            if isinstance(value.target, ClassInfo):
                inside = (self.value(inner) for known in value.target.ancestors() for inner in ast.walk(known.node))
                if any(inner.may_be(Kind.MODULE) for inner in inside):
                    return False
            elif callees := self.callees(node):
                fresh = [function for function, _ in callees if (function, "") not in seen]
                seen.update((function, "") for function in fresh)
                return all(self.has_no_history(result, seen) for each in fresh for result in self.returns(each))
            elif isinstance(node.func, ast.Attribute) and node.func.attr in CUTS | MOVES:
                return node.func.attr in CUTS or self.has_no_history(node.func.value, seen)
        parts = (child for child in ast.iter_child_nodes(node) if not isinstance(child, _NO_VALUES))
        return all(self.has_no_history(part, seen) for part in parts)

    def is_unrecorded(self, node: ast.AST) -> bool:
        """The node lies in a block or a function under `no_grad`."""
        blocks = (outer for outer in self.ancestors(node) if isinstance(outer, ast.With))
        switches = [item.context_expr for block in blocks for item in block.items]
        switches += getattr(self.scope_of[node].node, "decorator_list", [])
        return any(self.api(switch) == "torch.no_grad" for switch in switches)

    def _holds_no_history(self, node: ast.Name | ast.Attribute, seen: set[Place]) -> bool:
        place = self.place(node)
        is_member = isinstance(node, ast.Attribute) and not self.value(node.value).project_class
        if isinstance(node, ast.Attribute) and is_member and not self.has_no_history(node.value, seen):
            return False
        if place in seen:
            return True
        seen.add(place)
        sources = self.sources(place)
        if sources is None and (self.bindings(place) or not (is_member or place[1] in self.program.buffers)):
            return False
        if place[1] not in self._additions:
            self._additions[place[1]] = list(self._added_to(place[1]))
        return all(self.has_no_history(part, seen) for part in [*(sources or []), *self._additions[place[1]]])

    def _added_to(self, name: str) -> Iterator[ast.expr]:
        """What is put into a container of this name, or into one that it holds."""
        for use in self.loads[name]:
            node: ast.AST = use
            while isinstance(holder := self.parents[node], ast.Subscript) and holder.value is node:
                node = holder
                if isinstance(holder.ctx, ast.Store) and (stored := self._assigned(holder)):
                    yield stored
            call = self.parents.get(holder)
            is_method = isinstance(call, ast.Call) and call.func is holder and isinstance(holder, ast.Attribute)
            if is_method and (last_name(holder) in ADDS or last_name(holder).endswith("_")):
                yield from getattr(call, "args", [])


_NO_VALUES = (ast.expr_context, ast.operator, ast.unaryop, ast.cmpop, ast.boolop, ast.Constant)


def parameters_of(scope: Scope) -> list[str]:
    if isinstance(scope.node, ast.Module):
        return []
    spec = scope.node.args
    return [*scope.positional, *(each.arg for each in (*spec.kwonlyargs, spec.vararg, spec.kwarg) if each)]
