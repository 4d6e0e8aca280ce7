"""A program's networks: the layers that they hold, and the optimizers that train them."""

from __future__ import annotations

import ast

from .context import Context
from .mindspore_api import is_optimizer
from .program import Program, last_name

_LISTINGS = ("trainable_params", "get_parameters")
_WRAPPERS = ("list", "tuple", "ParameterTuple")


def children(context: Context, owner: ast.ClassDef) -> dict[str, ast.expr]:
    """The Cells that a class assigns to its attributes, in the order of its code."""
    statements = sorted((node for node in ast.walk(owner) if isinstance(node, ast.Assign)), key=lambda it: it.lineno)
    return {
        target.attr: statement.value
        for statement in statements
        for target in statement.targets
        if isinstance(target, ast.Attribute) and context.is_cell_instance(statement.value)
    }


def listed_network(program: Program, weights: ast.expr) -> ast.expr | None:
    """The `net` of `net.trainable_params()`, or of `ms_support.parameters(net)`."""
    for value in program.values(weights):
        if not isinstance(value, ast.Call):
            continue
        if isinstance(value.func, ast.Attribute) and value.func.attr in _LISTINGS:
            return value.func.value
        if value.args and ":ms_support.parameters" in program.apis(value.func):
            return value.args[0]
        if value.args and last_name(value.func) in _WRAPPERS and weights is not value.args[0]:
            return listed_network(program, value.args[0])
    return None


def optimizers_of(program: Program, node: ast.expr) -> list[ast.expr]:
    """For each optimizer that `node` may be, the parameters that it was given."""
    calls = [value for value in program.values(node) if isinstance(value, ast.Call)]
    return [
        given
        for call in calls
        if any(map(is_optimizer, program.apis(call.func)))
        for given in call.args[:1] or [keyword.value for keyword in call.keywords if keyword.arg == "params"]
    ]


def trained_networks(program: Program, node: ast.expr) -> list[ast.expr]:
    """The networks behind a list of weights, an optimizer or its `parameters`. None unless all are known."""
    is_member = isinstance(node, ast.Attribute) and node.attr == "parameters"
    lists = optimizers_of(program, node.value if isinstance(node, ast.Attribute) and is_member else node) or [node]
    found = [network for weights in lists if (network := listed_network(program, weights))]
    return found if len(found) == len(lists) else []
