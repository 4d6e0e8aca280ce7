"""The expressions that a variable is assigned from, where the analysis has joined their values."""

from __future__ import annotations

import ast
from collections import defaultdict

from ...analysis.program import ModuleInfo
from ..context import Context


def all_values(context: Context, node: ast.expr) -> list[ast.expr]:
    """Each branch of each assignment to a variable of this name in the file. Empty if anything else binds it."""
    if not isinstance(node, ast.Name) or context.module.has_other_stars:
        return []
    known = context.module.scope.known
    if all_values not in known:
        known[all_values] = _assigned_values(context.module)
    scope = context.scope
    while scope.parent is not None:
        if node.id in scope.parameters:
            return []
        scope = scope.parent
    return known[all_values].get(node.id, [])


def _assigned_values(module: ModuleInfo) -> dict[str, list[ast.expr]]:
    values: dict[str, list[ast.expr]] = defaultdict(list)
    targets = set()
    for assignment in module.assignments:
        for target in assignment.targets:
            if isinstance(target, ast.Name):
                values[target.id] += _branches(assignment.value)
                targets.add(target)
    others = {name.id for name in module.nodes[ast.Name] if type(name.ctx) is ast.Store and name not in targets}
    others |= {alias.asname or alias.name for alias in module.imports}
    return {name: found for name, found in values.items() if name not in others}


def _branches(node: ast.expr) -> list[ast.expr]:
    return [*_branches(node.body), *_branches(node.orelse)] if isinstance(node, ast.IfExp) else [node]
