"""`Model.train` without the optimizer or the checkpoint callback that was meant for it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...diagnostics import lints
from ..context import Context, Finding
from ..mindspore_api import is_training_wrapper
from ..program import last_name

_ADDS_TO_LIST = ("append", "extend", "insert")


def no_optimizer(context: Context) -> Iterator[Finding]:
    for use in context.uses:
        optimizer, network = use["optimizer"], use["network"]
        if use.api != "ms.Model" or use.is_open or not (optimizer is None or ast.unparse(optimizer) == "None"):
            continue
        has_loss = use["loss_fn"] is not None and ast.unparse(use["loss_fn"] or use.call) != "None"
        if network is not None and _may_update(context, network, has_loss):
            continue
        if any(use.call in context.program.values(receiver) for _, receiver in _trainings(context, everywhere=True)):
            yield Finding(lints.NO_OPTIMIZER, use.call, "this Model is trained, and has no optimizer")


def _may_update(context: Context, network: ast.expr, has_loss: bool) -> bool:
    """The network may hold an optimizer of its own."""
    program = context.program
    makers, owners = program.made_by(network), program.classes_of(network)
    makers += [base for owner in owners for base in program.outside_bases(owner)]
    names = [last_name(node) for owner in owners for node in ast.walk(owner)]
    if any(map(is_training_wrapper, makers)) or any("optim" in name.lower() or name == "grad" for name in names):
        return True
    return not has_loss and not (makers and all(api.startswith("nn.") for api in makers))


def _trainings(context: Context, *, everywhere: bool) -> Iterator[tuple[ast.Call, ast.expr]]:
    """Each call of `train` or `fit`, and its receiver."""
    for module in context.modules if everywhere else [context.module]:
        for call in module.nodes(ast.Call):
            if isinstance(call.func, ast.Attribute) and call.func.attr in ("train", "fit"):
                yield call, call.func.value


def unused_checkpoint(context: Context) -> Iterator[Finding]:
    for use in context.uses:
        if use.api == "ms.ModelCheckpoint" and not _is_passed_on(context, use.call, set()):
            message = f"the ModelCheckpoint of line {context.line_of(use.call)} is never passed, so nothing is saved"
            yield Finding(lints.UNUSED_CALLBACK, _where_it_belongs(context, use.call), message)


def _is_passed_on(context: Context, node: ast.AST, seen: set[ast.AST]) -> bool:
    """The value goes somewhere other than into variables and lists that go nowhere."""
    if node in seen:
        return False
    seen.add(node)
    parent = context.parents[node]
    if isinstance(parent, ast.List | ast.Tuple | ast.BinOp | ast.IfExp | ast.Starred):
        return _is_passed_on(context, parent, seen)
    if isinstance(parent, ast.Assign):
        holders = parent.targets
    elif isinstance(parent, ast.AnnAssign | ast.AugAssign):
        holders = [parent.target]
    elif isinstance(parent, ast.Call) and isinstance(parent.func, ast.Attribute) and parent.func.attr in _ADDS_TO_LIST:
        holders = [parent.func.value]
    else:
        is_filled = isinstance(parent, ast.Attribute) and parent.attr in _ADDS_TO_LIST
        return not is_filled and not isinstance(parent, ast.Expr)
    return any(
        not isinstance(holder, ast.Name | ast.Attribute)
        or any(_is_passed_on(context, read, seen) for read in _reads(context, last_name(holder)))
        for holder in holders
    )


def _reads(context: Context, name: str) -> Iterator[ast.AST]:
    for module in context.modules:
        for node in (*module.nodes(ast.Name), *module.nodes(ast.Attribute)):
            if last_name(node) == name and isinstance(getattr(node, "ctx", None), ast.Load):
                yield node


def _where_it_belongs(context: Context, callback: ast.Call) -> ast.AST:
    """The list of callbacks of the training that follows, or else that call, or else the callback itself."""
    for call, _ in _trainings(context, everywhere=False):
        if call.lineno >= callback.lineno:
            given = next((keyword.value for keyword in call.keywords if keyword.arg == "callbacks"), call)
            lists = [value for value in context.program.values(given) if isinstance(value, ast.List)]
            return next((found for found in lists if found in context.module.nodes(ast.List)), given)
    return callback
