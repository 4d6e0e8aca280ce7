"""Gradients that are zero, or that reach the wrong parameters."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ...diagnostics import lints
from ..context import Context, Finding
from ..mindspore_api import GRADIENTS
from ..networks import children, listed_network, optimizers_of, trained_networks
from ..program import Program, last_name

#: What sorts the parameters of each layer into several groups.
_WITHIN_A_LAYER = re.compile(r"bias|gamma|beta|weight|norm|bn|ndim|dim|shape", re.IGNORECASE)


@dataclass(frozen=True)
class _Transform:
    """A call that makes a function's gradients for some weights."""

    call: ast.Call
    function: ast.expr
    weights: ast.expr


def _transforms(context: Context) -> Iterator[_Transform]:
    for call in context.module.nodes(ast.Call):
        named = {keyword.arg: keyword.value for keyword in call.keywords}
        if set(context.program.apis(call.func)) & set(GRADIENTS):
            named |= zip(("fn", "grad_position", "weights"), call.args)
        elif "ops.GradOperation" in context.program.made_by(call.func):
            named |= zip(("fn", "weights"), call.args)
        else:
            continue
        if "fn" in named and "weights" in named:
            yield _Transform(call, named["fn"], named["weights"])


def _calls_of(context: Context, transform: _Transform) -> list[ast.Call]:
    return [call for call in context.program_nodes(ast.Call) if transform.call in context.program.values(call.func)]


def gradient_order(context: Context) -> Iterator[Finding]:
    program = context.program
    for transform in _transforms(context):
        network = listed_network(program, transform.weights)
        results = set(_calls_of(context, transform)) if network else set()
        for step in context.program_nodes(ast.Call) if results else ():
            optimizers = optimizers_of(program, step.func) if step.args else []
            if network and optimizers and not results.isdisjoint(program.sources(step.args[0])):
                if all(_is_reordered(context, given, network) for given in optimizers):
                    message = "these gradients come in the network's order, and the optimizer's groups have another"
                    yield Finding(lints.GRADIENT_ORDER, transform.weights, message)


def _is_reordered(context: Context, given: ast.expr, network: ast.expr) -> bool:
    program = context.program
    lists = [value for value in program.values(given) if isinstance(value, ast.List | ast.BinOp)]
    if not lists or any(getattr(node, "value", None) == "order_params" for node in context.program_nodes(ast.Constant)):
        return False
    layers = [name for owner in program.classes_of(network)[:1] for name in children(context, owner)]
    groups = _groups(lists[0])
    parts = [last_name(listed_network(program, group) or group) for group in groups]
    if set(parts) <= set(layers):
        return parts != sorted(parts, key=layers.index)
    if len(groups) < 2 or not (tests := _filters(program, groups[0])):
        return False
    nodes = [node for test, _ in tests for node in ast.walk(test)]
    words = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    if any(_WITHIN_A_LAYER.search(word) for word in (*words, *map(last_name, nodes))):
        return True
    is_named = [any(word.strip(".") in layer for word in words) for layer in layers]
    is_negated = any(isinstance(node, ast.Not | ast.NotIn) for node in nodes) == tests[0][1]
    return is_named != sorted(is_named, reverse=not is_negated)


def _groups(given: ast.expr) -> list[ast.expr]:
    """The lists of parameters in `[{"params": a}, {"params": b}]` or `a + b`."""
    if isinstance(given, ast.BinOp):
        return _groups(given.left) + _groups(given.right)
    if not isinstance(given, ast.List):
        return [given]
    pairs = [pair for group in given.elts if isinstance(group, ast.Dict) for pair in zip(group.keys, group.values)]
    return [value for key, value in pairs if getattr(key, "value", None) == "params"]


def _filters(program: Program, group: ast.expr) -> list[tuple[ast.expr, bool]]:
    """The tests that pick a group's members, each with the outcome that admits one."""
    found: list[tuple[ast.expr, bool]] = []
    for value in program.values(group):
        for node in ast.walk(value) if isinstance(value, ast.expr) else ():
            if isinstance(node, ast.comprehension):
                found += [(test, True) for test in node.ifs]
            elif isinstance(node, ast.Call) and last_name(node.func) == "filter":
                found += [(test, True) for test in node.args[:1]]
        for call in program.appends_to(value) if isinstance(value, ast.List) else ():
            if choice := program.modules.enclosing(call, ast.If):
                found.append((choice.test, not set(choice.body).isdisjoint(program.modules.ancestors(call))))
    return found


def forward_outside(context: Context) -> Iterator[Finding]:
    program = context.program
    for transform in _transforms(context):
        networks = trained_networks(program, transform.weights)
        calls = _calls_of(context, transform) if networks else []
        given = [node for call in calls for node in (*call.args, *(keyword.value for keyword in call.keywords))]
        reach = _reach(program, [transform.function, *given]) if calls else []
        if not networks or any(_may_be(program, node, networks) for node in reach):
            continue
        for source in (source for node in reach for source in program.sources(node)):
            if _may_be(program, source.func, networks) and source in context.module.nodes(ast.Call):
                line = context.line_of(transform.call)
                message = f"this runs outside the function that line {line} differentiates, so its gradients are zero"
                yield Finding(lints.FORWARD_OUTSIDE, source, message)


def _reach(program: Program, starts: list[ast.expr]) -> list[ast.expr]:
    """Each name that running these can read: in their functions, and in what their objects were built from."""
    pending: list[ast.AST] = list(starts)
    seen: dict[ast.AST, None] = {}
    while pending:
        for node in ast.walk(pending.pop()):
            if isinstance(node, ast.Name | ast.Attribute) and node not in seen:
                seen[node] = None
                pending += program.callees(node)
                built = [value for value in program.values(node) if isinstance(value, ast.Call | ast.List | ast.Dict)]
                pending += [value for value in built if not _is_a_result(program, value)]
    return [node for node in seen if isinstance(node, ast.expr)]


def _is_a_result(program: Program, value: ast.expr) -> bool:
    """It is computed from tensors, and does not hold what it was computed with."""
    if not isinstance(value, ast.Call):
        return False
    apis = program.apis(value.func)
    is_class = any(isinstance(found, ast.ClassDef) for found in program.values(value.func))
    return not is_class and (not apis or all(api.startswith(("ops.", "mint.")) for api in apis))


def _may_be(program: Program, node: ast.expr, networks: list[ast.expr]) -> bool:
    return any(
        ast.unparse(node) == ast.unparse(network) or not set(program.values(node)).isdisjoint(program.values(network))
        for network in networks
    )
