"""`--jit`: compile the models and training steps that a graph can stand for, and say why the others stay eager."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ...analysis.indices import is_awkward
from ...analysis.ownership import owns
from ...analysis.program import ClassInfo, ModuleInfo, Program, Scope
from ...analysis.values import Kind, may_be_a_tensor
from ...diagnostics.weights import STAYS_EAGER
from ..context import Context
from .training.steps import Step
from .writes import can_make_a_new_tensor

_STATEMENTS = {
    (ast.Global, ast.Nonlocal): "assigns a variable outside the function",
    (ast.Try, ast.With): "uses `try` or `with`",
    (ast.Yield, ast.YieldFrom, ast.Await): "is a generator",
}
_READS_VALUES = ("item", "tolist", "numpy")
_CHANGES_CONTAINERS = ("append", "extend", "insert", "pop", "update", "add", "clear", "setdefault", "remove")
_RUNS_ONCE = ("random.", "numpy.random.", "time.", "logging.", "warnings.", "builtins.print", "builtins.open")


@dataclass
class _Pass:
    """What a forward pass may run."""

    program: Program
    code: list[tuple[Scope, ast.AST]] = field(default_factory=list)
    scopes: set[Scope] = field(default_factory=set)
    classes: set[ClassInfo] = field(default_factory=set)

    def add(self, scope: Scope, statements: Iterable[ast.AST]) -> _Pass:
        module = scope.module
        for node in (node for statement in statements for node in ast.walk(statement)):
            self.code.append((scope, node))
            if isinstance(node, ast.Call):
                if node in module.callees:
                    self.add_function(module.callees[node][0])
                self.add_class(module.value(node.func).project_class)
        return self

    def add_function(self, scope: Scope | None) -> None:
        if scope is not None and scope not in self.scopes:
            self.scopes.add(scope)
            body = scope.node.body
            self.add(scope, body if isinstance(body, list) else [body])

    def add_class(self, class_: ClassInfo | None) -> _Pass:
        """Its `forward`, and that of each module class which it names: it may call them through a container."""
        if class_ is not None and class_.is_module and class_ not in self.classes:
            self.classes.add(class_)
            self.add_function(class_.method("forward"))
            for known in class_.ancestors():
                for node in (node for statement in known.node.body for node in ast.walk(statement)):
                    if isinstance(node, ast.Name | ast.Attribute | ast.Call):
                        value = known.module.value(node)
                        for target in (value.target, value.item and value.item.target):
                            self.add_class(target if isinstance(target, ClassInfo) else None)
        return self

    def obstacle(self) -> str | None:
        """Why no graph can stand for the pass, in words."""
        for scope, node in self.code:
            if self.program.is_open and isinstance(node, ast.Call) and _may_enter_a_library(scope.module, node):
                return f"{scope.module.path}:{node.lineno} may call a converted library"
            if reason := _obstacle(scope.module, node) or _write_in_sight(self.program, scope, node):
                return f"{scope.module.path}:{getattr(node, 'lineno', 1)} {reason}"
        return None


def _may_enter_a_library(module: ModuleInfo, call: ast.Call) -> bool:
    callee = module.value(call.func)
    is_layer = callee.is_a(Kind.MODULE) and callee.api and not callee.target and not callee.item
    is_own = call in module.callees or call in module.targets or (callee.api or "").startswith(("builtins.", "math."))
    return not (is_layer or is_own)


def _obstacle(module: ModuleInfo, node: ast.AST) -> str | None:
    for kinds, reason in _STATEMENTS.items():
        if isinstance(node, kinds):
            return reason
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load) and _is_kept(node):
        return "changes an attribute"
    if isinstance(node, ast.Subscript) and module.value(node.value).may_be(Kind.TENSOR) and is_awkward(module, node):
        return "has an index that graph mode refuses or reads otherwise"
    if isinstance(node, ast.Delete) and not all(isinstance(target, ast.Name) for target in node.targets):
        return "deletes an item"
    if isinstance(node, ast.If) and module.value(node.test).is_a(Kind.TENSOR) and _branches_differ(module, node):
        return "branches on a tensor, and the branches give different types"
    if not isinstance(node, ast.Call):
        return None
    name = module.value(node.func).api or f"builtins.{getattr(node.func, 'id', '')}"
    if name.startswith(_RUNS_ONCE):
        return f"calls `{ast.unparse(node.func)}`, which a graph would run only once"
    if isinstance(node.func, ast.Attribute):
        method, receiver = node.func.attr, node.func.value
        if method in _READS_VALUES and module.value(receiver).may_be(Kind.TENSOR):
            return f"reads a tensor's value with `{method}`"
        is_container = method in _CHANGES_CONTAINERS and module.value(receiver).may_be(Kind.SEQUENCE | Kind.DICT)
        if (is_container or (method.endswith("_") and not method.endswith("__"))) and _is_kept(receiver):
            return "changes an attribute"
    return None


def _write_in_sight(program: Program, scope: Scope, node: ast.AST) -> str | None:
    """A graph gives a variable a new tensor where PyTorch writes to the old one."""
    module = scope.module
    written = node if node in module.written and isinstance(node, ast.expr) else None
    if isinstance(node, ast.Call) and (target := module.targets.get(node)) and target.writes:
        if not can_make_a_new_tensor(program, scope, node):
            return "writes to a tensor that can be seen elsewhere"
    if written is None or not may_be_a_tensor(module.value(written)):
        return None
    while isinstance(written, ast.Subscript) and type(written.ctx) is ast.Store:
        written = written.value
    is_owned = isinstance(written, ast.Name) and owns(program, scope, written)
    return None if is_owned else "writes to a tensor that can be seen elsewhere"


def _is_kept(node: ast.expr) -> bool:
    """The expression is an attribute, or a part of one, so a change to it outlives the call."""
    while isinstance(node, ast.Subscript):
        node = node.value
    return isinstance(node, ast.Attribute)


def _branches_differ(module: ModuleInfo, node: ast.If) -> bool:
    def results(block: list[ast.stmt]) -> Iterator[tuple[str, bool]]:
        for statement in block:
            if isinstance(statement, ast.Assign | ast.Return):
                name = ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else "return"
                value = statement.value and module.value(statement.value)
                yield name, bool(value and value.may_be(Kind.TENSOR | Kind.UNKNOWN))

    otherwise = dict(results(node.orelse))
    return any(otherwise.get(name, is_tensor) != is_tensor for name, is_tensor in results(node.body))


@dataclass
class Plan:
    #: The `forward` methods to compile, and every statement that a graph will hold.
    methods: list[Scope] = field(default_factory=list)
    compiled: set[ast.AST] = field(default_factory=set)
    notes: list[tuple[ModuleInfo, ast.stmt, str]] = field(default_factory=list)


def plan(program: Program, steps: list[Step], scope_of: Mapping[ast.AST, Scope]) -> Plan:
    """Marks the steps to compile. Of the models, the outermost that can be compiled are."""
    result, passes = Plan(), {}
    for class_ in program.classes.values():
        forward = class_.methods.get("forward")
        if class_.is_module and forward and isinstance(forward.node, ast.FunctionDef):
            found = _Pass(program).add_class(class_)
            reason = found.obstacle() if forward.positional[:1] == ["self"] else "its first parameter is not `self`"
            if reason:
                result.notes.append((class_.module, forward.node, f"{class_.node.name} stays eager: {reason}"))
            elif not forward.node.decorator_list:
                passes[class_] = found
    for class_, found in passes.items():
        if not any(class_ in other.classes and outer not in found.classes for outer, other in passes.items()):
            result.methods.append(class_.methods["forward"])
            result.compiled.update(node for _, node in found.code)
    for step in steps:
        found = _Pass(program).add(step.scope, step.forward)
        found.code += [(scope_of[node], node) for node in step.code]
        if reason := found.obstacle():
            result.notes.append((step.scope.module, step.forward[0], f"this step stays eager: {reason}"))
        else:
            step.is_compiled = True
            result.compiled.update(node for _, node in found.code)
    return result


def rewrite(context: Context, plan: Plan) -> None:
    for module, node, message in plan.notes:
        if module is context.module:
            context.report(node, STAYS_EAGER, message)
    for scope in plan.methods:
        if scope.module is context.module and isinstance(scope.node, ast.FunctionDef):
            context.editor.insert_before(scope.node, f"@{context.make('ms_support.jit').code}")
    # A graph frees what it no longer needs, and refuses `del`.
    for inner in ast.walk(context.module.tree) if plan.compiled else ():
        if isinstance(inner, ast.Delete) and inner in plan.compiled:
            context.removed.add(inner)
