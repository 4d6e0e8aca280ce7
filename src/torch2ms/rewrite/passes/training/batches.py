"""Find the `Variable(batch)` of old training loops that need no `ops.stop_gradient`.

The call gives a second tensor without a history. The batch itself serves if it has none, and nothing else uses it.
"""

from __future__ import annotations

import ast

from ....analysis.binding import literal
from ....analysis.syntax import callee_name
from ....analysis.values import Kind
from .flow import MOVES, Flow, last_name

_DATA = ("torch.utils.data.", "torchvision.datasets.")
_KEEP_VALUES = MOVES | {"type", "long", "view", "squeeze"}
_SHAPE = ("size", "shape", "dim")


def find_bare_batches(flow: Flow) -> set[ast.Call]:
    calls = [flow.parents[use] for use in flow.loads["Variable"]]
    found = {
        call
        for call in calls
        if isinstance(call, ast.Call)
        and flow.api(call) == "torch.autograd.Variable"
        and _takes_over_a_batch(flow, call)
    }
    return found if found and _batches_are_new(flow) else set()


def _batches_are_new(flow: Flow) -> bool:
    """Each loader stacks its samples, and no data set is made from a tensor with a history or holds a layer."""
    for node in flow.scope_of:
        if isinstance(node, ast.Call) and (flow.value(node).api or "").startswith(_DATA):
            options = {keyword.arg: keyword.value for keyword in node.keywords}
            is_unbatched = any(literal(size) is None for size in (*node.args[1:2], options.get("batch_size", node)))
            options.pop(None, None)
            if is_unbatched or not all(flow.has_no_history(part, set()) for part in (*node.args, *options.values())):
                return False
    datasets = (known for known in flow.program.classes.values() if (known.api or "").startswith(_DATA))
    has_own_collate = any(getattr(node, "arg", getattr(node, "value", None)) == "collate_fn" for node in flow.scope_of)
    inside = (node for known in datasets for node in ast.walk(known.node))
    return not has_own_collate and not any(flow.value(node).may_be(Kind.MODULE) for node in inside)


def _root(node: ast.expr) -> tuple[ast.expr, object]:
    """The variable and the key of `batch["A"].cuda().float()`."""
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _KEEP_VALUES:
        node = node.func.value
    if isinstance(node, ast.Subscript) and isinstance(key := literal(node.slice), str):
        return node.value, key
    return node, None


def _takes_over_a_batch(flow: Flow, call: ast.Call) -> bool:
    statement = next(outer for outer in flow.ancestors(call) if isinstance(outer, ast.stmt))
    root, key = _root(call.args[0]) if len(call.args) == 1 else (call, None)
    loop = flow.parents[statement]
    if not (isinstance(root, ast.Name) and isinstance(statement, ast.Assign) and _binds(flow, loop, root.id)):
        return False
    if statement not in getattr(loop, "body", ()):
        return False
    place, inside = flow.place(root), set(ast.walk(loop))
    is_rebound = any(store in inside and _value_of(flow, store) is call for store in flow.bindings(place))
    last = statement.end_lineno if is_rebound else getattr(loop, "end_lineno", 0)
    for use in (*flow.loads[root.id], *flow.stores[root.id]):
        if use is root or flow.place(use) != place:
            continue
        if use not in inside:
            if not any(_binds(flow, outer, root.id) for outer in flow.ancestors(use)):
                return False
        elif use.lineno <= (last or 0) and not _leaves_it_alone(flow, use, key, call):
            return False
    return True


def _binds(flow: Flow, loop: ast.AST, name: str) -> bool:
    """It is a loop over a loader, with the name among its targets."""
    if not isinstance(loop, ast.For) or name not in map(last_name, ast.walk(loop.target)):
        return False
    source = loop.iter
    while isinstance(source, ast.Call) and source.args and callee_name(source) in ("enumerate", "tqdm"):
        source = source.args[0]
    return flow.value(source).api == "torch.utils.data.DataLoader" and not flow.value(source).target


def _value_of(flow: Flow, target: ast.AST) -> ast.AST | None:
    """What a plain or a paired assignment gives to this target."""
    holder = flow.parents[target]
    if isinstance(holder, ast.Tuple) and isinstance(whole := _value_of(flow, holder), ast.Tuple):
        return whole.elts[holder.elts.index(target)] if len(whole.elts) == len(holder.elts) else None  # type: ignore[arg-type]
    return holder.value if isinstance(holder, ast.Assign) and len(holder.targets) == 1 else None


def _leaves_it_alone(flow: Flow, use: ast.expr, key: object, call: ast.Call) -> bool:
    """It binds the batch, reads its shape or another of its entries, or is part of `x = x.cuda()`."""
    holder = flow.parents[use]
    statement = next(outer for outer in flow.ancestors(use) if isinstance(outer, ast.stmt))
    if isinstance(statement, ast.For) and use in ast.walk(statement.target):
        return call in ast.walk(statement)
    if isinstance(holder, ast.Subscript) and key is not None and isinstance(holder.ctx, ast.Load):
        other = literal(holder.slice)
        return (isinstance(other, str) and other != key) or last_name(flow.parents[holder]) in _SHAPE
    if isinstance(holder, ast.Attribute) and holder.attr in _SHAPE:
        return True
    stores = (node for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    for store in (each for each in stores if each.id == last_name(use)):
        value = _value_of(flow, store)
        if value is call and use is store:
            return True
        if isinstance(value, ast.expr) and last_name(root := _root(value)[0]) == store.id and use in (store, root):
            return True
    return False
