"""An activation whose result goes to a loss that applies one itself."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...diagnostics import lints
from ..context import Context, Finding
from ..program import Program, Value

_ACTIVATIONS = ("softmax", "sigmoid")
_LOGIT_LOSSES = (
    "CrossEntropyLoss", "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits", "BCEWithLogitsLoss",
    "SigmoidCrossEntropyWithLogits", "cross_entropy", "binary_cross_entropy_with_logits",
)  # fmt: skip
_JOINS_NETWORK_AND_LOSS = ("ms.Model", "nn.WithLossCell")
_KEEPS_VALUES = ("view", "reshape", "squeeze", "flatten", "astype", "float", "transpose", "swapaxes", "permute")
_MAX_DEPTH = 12


def double_activation(context: Context) -> Iterator[Finding]:
    """Reported at the activation, which may be in another file than the loss."""
    program, key = context.program, lints.DOUBLE_ACTIVATION.code
    if key not in program.answers:
        calls = [call for module in program.modules.by_path.values() for call in module.nodes(ast.Call)]
        program.answers[key] = [found for call in calls for found in _activated_inputs(context, call)]
    for loss, activation in program.answers[key]:
        if program.modules.module_of(activation) is context.module:
            message = f"this activation's result goes to {loss}, which applies one itself"
            yield Finding(lints.DOUBLE_ACTIVATION, activation, message)


def _activated_inputs(context: Context, call: ast.Call) -> Iterator[tuple[str, ast.AST]]:
    program = context.program
    functions = [api for api in program.apis(call.func) if api.rpartition(".")[2].islower()]
    scores = [*call.args[:1], *(found.value for found in call.keywords if found.arg in ("input", "logits"))]
    if scores and (loss := _logit_loss(functions + program.made_by(call.func))):
        yield from ((loss, found) for found in _in_value(program, scores[0], _MAX_DEPTH))
    for use in context.uses_of(call):
        if use.api in _JOINS_NETWORK_AND_LOSS:
            network, criterion = use["network"] or use["backbone"], use["loss_fn"]
            if network and criterion and (loss := _logit_loss(program.made_by(criterion))):
                yield from ((loss, found) for found in _at_end_of(program, network, network, _MAX_DEPTH))


def _logit_loss(apis: list[str]) -> str:
    """The loss's name, if every one that it may be takes logits."""
    takes_logits = all(api.rpartition(".")[2] in _LOGIT_LOSSES and not api.startswith(":") for api in apis)
    return apis[0] if apis and takes_logits else ""


def _in_value(program: Program, node: ast.expr, depth: int) -> list[ast.AST]:
    """The activations that made a value, if every way to it ends in one."""
    found: list[ast.AST] = []
    for value in program.values(node) if depth else []:
        if isinstance(value, ast.arg):
            continue
        if isinstance(value, ast.Call):
            last = _in_call(program, value, depth - 1)
        else:
            last = [one for part in _parts(program, value) for one in _in_value(program, part, depth - 1)]
        if not last:
            return []
        found += last
    return found


def _parts(program: Program, value: Value) -> list[ast.expr]:
    """What was indexed to give a value, or the member of a returned tuple that it was unpacked from."""
    if isinstance(value, ast.Subscript):
        return [value.value]
    names = program.modules.parents[value] if isinstance(value, ast.Name) else None
    call = getattr(program.modules.parents[names], "value", None) if names else None
    if not (isinstance(value, ast.Name) and isinstance(names, ast.Tuple) and isinstance(call, ast.Call)):
        return []
    results = [result for function in program.callees(call.func) for result in program.returned(function)]
    tuples = [result.elts for result in results if isinstance(result, ast.Tuple)]
    return [members[names.elts.index(value)] for members in tuples if len(members) == len(names.elts)]


def _in_call(program: Program, call: ast.Call, depth: int) -> list[ast.AST]:
    callee = call.func
    if any(_is_activation(api) for api in program.apis(callee)):
        return [call]
    if isinstance(callee, ast.Attribute) and not program.values(callee):
        if callee.attr in _ACTIVATIONS:
            return [call]
        if callee.attr in _KEEPS_VALUES:
            return _in_value(program, callee.value, depth)
    return _at_end_of(program, callee, call, depth)


def _at_end_of(program: Program, network: ast.expr, use: ast.AST, depth: int) -> list[ast.AST]:
    """The activations that a network ends in. `use` is the place to name if the network is one itself."""
    found: list[ast.AST] = []
    for function in program.callees(network) if depth else []:
        ends = [_in_value(program, result, depth - 1) for result in program.returned(function)]
        found += [activation for last in ends for activation in last] if all(ends) else []
    for made in (value for value in program.values(network) if isinstance(value, ast.Call) and depth):
        apis = program.apis(made.func)
        if any(map(_is_activation, apis)):
            found.append(use if program.modules.module_of(use) is program.modules.module_of(made) else made)
        elif "nn.SequentialCell" in apis and made.args:
            lists = [value for value in program.values(made.args[0]) if isinstance(value, ast.List) and value.elts]
            last = lists[0].elts[-1] if lists and len(made.args) == 1 else made.args[-1]
            found += _at_end_of(program, last, last, depth - 1)
        elif "nn.Dense" in apis:
            given = [keyword.value for keyword in made.keywords if keyword.arg == "activation"]
            found += [one for one in given if _is_activation_argument(program, one)]
    return found


def _is_activation_argument(program: Program, node: ast.expr) -> bool:
    return getattr(node, "value", None) in _ACTIVATIONS or any(map(_is_activation, program.made_by(node)))


def _is_activation(api: str) -> bool:
    return not api.startswith(":") and api.rpartition(".")[2].lower() in _ACTIVATIONS
