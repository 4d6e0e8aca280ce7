"""Find the masks, indices and blank tensors of a training script that must be cut off from the graph.

PyTorch gives them no history. MindSpore's tape does, so `correct += (output.argmax(1) == labels).sum()` would keep the
activations of every batch alive.
"""

from __future__ import annotations

import ast
import re

from ....analysis.values import Kind, Trait
from .flow import ADDS, CUTS, Flow, last_name

_BLANK = re.compile(r"^torch\.\w+_like$|^Tensor\.new_(zeros|ones|full|empty)$")
_MASKS_AND_INDICES = ("argmax", "argmin", "argsort", "eq", "ne", "gt", "ge", "lt", "le")
_MAY_BE_CUT = (ast.Call, ast.Compare, ast.Name, ast.Subscript, ast.Attribute)
_JOINING = ("torch.cat", "torch.stack")
_ENDS_HISTORY = CUTS | {"int", "float", "bool", "print", "len"}


def find_cuts(flow: Flow) -> set[ast.expr]:
    """What a network's own methods compute lasts for one forward pass, unless it goes into an attribute."""
    found = {
        node
        for node, scope in flow.scope_of.items()
        if isinstance(node, _MAY_BE_CUT)
        and scope.module.value(node).kinds == Kind.TENSOR
        and _is_constant_in_pytorch(flow, node)
        and (not (scope.owner and scope.owner.is_module) or _goes_into_an_attribute(flow, node))
        and _may_be_kept(flow, node)
        and not flow.is_unrecorded(node)
        and not _joins_its_own_history(flow, node)
        and not _is_only_counted(flow, node)
        and not flow.has_no_history(node, set())
    }
    return {node for node in found if found.isdisjoint(flow.ancestors(node))}


def _joins_its_own_history(flow: Flow, node: ast.expr) -> bool:
    """As in `torch.where(d < 0, torch.ones_like(d), d)`: the result has the history of `d` whatever is cut."""
    holder = flow.parents[node]
    is_joined = isinstance(holder, (ast.List, ast.Tuple)) and flow.api(flow.parents[holder]) in _JOINING
    if flow.api(holder) == "torch.where":
        beside = getattr(holder, "args", [])[1:]
    elif is_joined or (isinstance(holder, ast.BinOp) and isinstance(holder.op, (ast.Add, ast.Sub, ast.Mult, ast.Div))):
        beside = list(ast.iter_child_nodes(holder))
    else:
        return False
    names = (inner for inner in ast.walk(node) if isinstance(inner, ast.Name) and not flow.has_no_history(inner, set()))
    whole = {each.id for each in beside if isinstance(each, ast.Name) and flow.value(each).is_a(Kind.TENSOR)}
    return all(name.id in whole for name in names)


def _is_only_counted(flow: Flow, node: ast.expr) -> bool:
    """It goes into a function's variable, each read of which at once gives a number, as `pred.eq(y).sum().item()`."""
    holder = flow.parents[node]
    if not isinstance(holder, ast.Assign) or len(holder.targets) > 1 or not isinstance(holder.targets[0], ast.Name):
        return False
    place = flow.place(holder.targets[0])
    is_local = place[0] is flow.scope_of[node] and flow.scope_of[node].parent is not None
    return is_local and not any(_may_be_kept(flow, use) for use in flow.reads(place))


def _goes_into_an_attribute(flow: Flow, node: ast.expr) -> bool:
    statement = next((outer for outer in flow.ancestors(node) if isinstance(outer, ast.stmt)), None)
    if isinstance(statement, ast.Expr):
        return last_name(getattr(statement.value, "func", statement)) == "register_buffer"
    return isinstance(statement, ast.Assign) and any(isinstance(target, ast.Attribute) for target in statement.targets)


def _is_constant_in_pytorch(flow: Flow, node: ast.expr) -> bool:
    """Of a node that surely gives a tensor."""
    value, holder = flow.value(node), flow.parents[node]
    if isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del)):
        return False
    if _BLANK.match(flow.api(node)):
        return all(keyword.arg != "requires_grad" for keyword in getattr(node, "keywords", ()))
    if isinstance(node, ast.Compare):
        return True
    if isinstance(node, ast.Call) and last_name(node.func) in _MASKS_AND_INDICES:
        return bool(flow.api(node))
    # The indices of `max` or `topk`. A trait holds on some path only, so the variable may have no other source.
    if isinstance(node, ast.Name) and isinstance(holder, ast.Call) and last_name(holder.func) in ADDS:
        return value.has(Trait.INTEGER) and len(flow.bindings(flow.place(node))) == 1 and _is_indices(flow, node)
    return (
        isinstance(node, (ast.Subscript, ast.Attribute)) and value.has(Trait.INTEGER) and _has_indices(flow, node.value)
    )


def _is_indices(flow: Flow, name: ast.Name) -> bool:
    return any(_has_indices(flow, source) for source in flow.sources(flow.place(name)) or ())


def _has_indices(flow: Flow, node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and "indices" in (flow.value(node).fields or ())


def _may_be_kept(flow: Flow, node: ast.expr) -> bool:
    """Its statement does not at once turn the value into a number, a branch or a selection."""
    inner: ast.AST = node
    for outer in flow.ancestors(node):
        is_method = isinstance(outer, ast.Attribute) and outer.attr in CUTS
        is_builtin = isinstance(outer, ast.Call) and isinstance(outer.func, ast.Name) and outer.func.id in _ENDS_HISTORY
        if is_method or is_builtin or inner in (getattr(outer, "test", None), getattr(outer, "slice", None)):
            return False
        if isinstance(outer, ast.stmt):
            return True
        inner = outer
    return False
