"""Parts of a graph that outlive a step.

PyTorch lets any number of backward passes cross an operation that saved no tensor. MindSpore lets one.
"""

from __future__ import annotations

import ast

from ....analysis.values import Trait
from .flow import Flow, last_name

_SAVE_NOTHING = frozenset(
    {"clone", "view", "view_as", "reshape", "flatten", "squeeze", "unsqueeze", "expand", "expand_as", "repeat", "t"}
    | {"transpose", "permute", "contiguous", "float", "double", "cat", "stack", "hstack", "vstack"}
)


def reuses_a_graph(flow: Flow) -> bool:
    """As in `start = weight.clone()` or `points = leaf.view(-1, 1)`, before the loop whose loss reads it."""
    backwards = [use for use in flow.loads["backward"] if isinstance(use, ast.Attribute)]
    training = {flow.scope_of[use] for use in backwards}
    for node, scope in flow.scope_of.items():
        if not isinstance(node, ast.Assign) or scope.name == "forward" or flow.is_unrecorded(node):
            continue
        lasts = scope.parent is None or scope in training or not isinstance(node.targets[0], ast.Name)
        is_plain_store = last_name(node.targets[0]) not in ("data", "grad")
        if lasts and is_plain_store and _is_copy_of_a_leaf(flow, node.value):
            if _may_reach_a_loss(flow, node, backwards) and not any(_in_one_round(flow, node, b) for b in backwards):
                return True
    return False


def _is_copy_of_a_leaf(flow: Flow, node: ast.expr) -> bool:
    if isinstance(node, (ast.ListComp, ast.DictComp)):
        return _is_copy_of_a_leaf(flow, node.elt if isinstance(node, ast.ListComp) else node.value)
    sources: list[ast.expr] = []
    if isinstance(node, ast.Subscript):
        sources = [node.value]
    elif isinstance(node, ast.Call) and flow.api(node) and isinstance(node.func, ast.Attribute):
        if node.func.attr in ("to", "cuda", "npu", "cpu"):
            return _is_copy_of_a_leaf(flow, node.func.value)
        if node.func.attr in _SAVE_NOTHING:
            first = node.args[0] if node.args and not flow.api(node).startswith("Tensor.") else node.func.value
            sources = getattr(first, "elts", [first])
    return any(flow.value(source).has(Trait.PARAMETER) or _is_copy_of_a_leaf(flow, source) for source in sources)


def _may_reach_a_loss(flow: Flow, assignment: ast.Assign, backwards: list[ast.Attribute]) -> bool:
    """The copy is read somewhere other than after the training loop."""
    loops = {outer for use in backwards for outer in flow.ancestors(use) if isinstance(outer, (ast.For, ast.While))}
    name = last_name(assignment.targets[0])
    if not name or not loops:
        return True
    return any(
        flow.scope_of[use] is not flow.scope_of[assignment] or use.lineno <= max(loop.end_lineno or 0 for loop in loops)
        for use in flow.loads[name]
    )


def _in_one_round(flow: Flow, first: ast.AST, second: ast.AST) -> bool:
    """The first node runs again each time that the second does."""
    loops = (node for node in flow.ancestors(second) if isinstance(node, (ast.For, ast.While)))
    loop = next(loops, None)
    return flow.scope_of[first] is flow.scope_of[second] and (loop is None or loop in flow.ancestors(first))
