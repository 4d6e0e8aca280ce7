"""What a run of statements reads, assigns and calls, and whether it holds the whole forward pass."""

from __future__ import annotations

import ast

from ....analysis.program import Scope
from ....analysis.syntax import blocks_of, nodes_in
from ....analysis.values import Kind, Trait
from .flow import Flow, Place, last_name


def _names(statements: list[ast.stmt]) -> list[ast.Name]:
    """In the order of the text, without the variables of comprehensions and lambdas."""
    nodes = nodes_in(*statements)
    hidden: set[ast.AST] = set()
    for node in (node for node in nodes if type(node) is ast.Lambda or "generators" in node._fields):
        own = {name.id for loop in getattr(node, "generators", ()) for name in _names([loop.target])}
        own |= {argument.arg for argument in node.args.args} if isinstance(node, ast.Lambda) else set()
        hidden.update(inner for inner in (nodes_in(node) if own else ()) if getattr(inner, "id", None) in own)
    names = (node for node in nodes if isinstance(node, ast.Name) and node not in hidden)
    return sorted(names, key=lambda name: (name.lineno, name.col_offset))


def assigned_names(statements: list[ast.stmt]) -> list[str]:
    return list(dict.fromkeys(name.id for name in _names(statements) if isinstance(name.ctx, ast.Store)))


def free_names(statements: list[ast.stmt], bound: set[str]) -> list[ast.Name]:
    """The reads that may see a value from before the statements. `bound` gains what they surely assign."""
    free = []
    for statement in statements:
        blocks = list(blocks_of(statement))
        inner = {name for block in blocks for name in _names(block)}
        own = [name for name in _names([statement]) if name not in inner]
        updated = getattr(statement, "target", None) if isinstance(statement, ast.AugAssign) else None
        free += [name for name in own if (isinstance(name.ctx, ast.Load) or name is updated) and name.id not in bound]
        stored = {name.id for name in own if isinstance(name.ctx, ast.Store)}
        branches = [bound | stored for _ in blocks]
        for block, branch in zip(blocks, branches):
            free += free_names(block, branch)
        if isinstance(statement, ast.With) or (isinstance(statement, ast.If) and statement.orelse):
            bound |= set.intersection(*branches)
        elif not blocks:
            bound |= stored
    return free


def code_of(flow: Flow, forward: list[ast.stmt]) -> list[ast.AST]:
    """The statements' nodes, and those of every function and network that they may call."""
    code = [node for statement in forward for node in ast.walk(statement)]
    pending = [method for method in flow.program.methods.get("forward", []) if method.owner and method.owner.is_module]
    seen: set[Scope] = set()
    position = 0
    while pending or position < len(code):
        for node in code[position:]:
            pending += [callee for callee, _ in flow.callees(node)] if isinstance(node, ast.Call) else []
            pending += [target] if isinstance(target := flow.value(node).target, Scope) else []
        position = len(code)
        while pending:
            if (function := pending.pop()) not in seen and function.name != "__init__":
                seen.add(function)
                body = function.node.body
                code += [node for part in (body if isinstance(body, list) else [body]) for node in ast.walk(part)]
    return code


def is_self_contained(flow: Flow, forward: list[ast.stmt], code: list[ast.AST]) -> bool:
    """All that the loss owes to parameters is computed by these statements."""
    scope = flow.scope_of[forward[0]]
    entering: list[ast.expr] = [*free_names(forward, set())]
    scopes = {flow.scope_of[node] for node in code}
    for node in code:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and flow.scope_of[node] is not scope:
            owner = flow.place(node)[0]
            entering += [node] * (owner is scope or owner not in scopes)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            is_state = flow.value(node.value).project_class and not flow.program.defines(node.attr)
            entering += [node] * bool(is_state and flow.bindings((None, node.attr)))
    seen: set[Place] = set()
    for node in entering:
        value = flow.value(node)
        is_part_of_network = value.is_a(Kind.MODULE | Kind.NONE) or (value.item and value.item.is_a(Kind.MODULE))
        is_weight = isinstance(node, ast.Attribute) and value.has(Trait.PARAMETER)
        if not (is_part_of_network or is_weight or last_name(node) == "self" or flow.has_no_history(node, seen)):
            return False
    return True
