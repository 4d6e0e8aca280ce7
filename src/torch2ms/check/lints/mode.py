"""Training steps that run while no network is in training mode."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ...diagnostics import lints
from .. import target
from ..context import Context, Finding
from ..mindspore_api import is_optimizer, is_training_wrapper
from ..modules import Function, Module
from ..networks import trained_networks
from ..program import Program, Value, last_name

_DEPENDS_ON_MODE = re.compile(r"(?:Sync)?BatchNorm(?:\dd)?|Dropout(?:\dd)?|RReLU|Transformer\w*|training|dropout")
_NEW_IN_EVALUATION = re.compile(r"(?:mint\.)?nn\.(?:\w*BatchNorm\w*|Dropout\w*|RReLU|Transformer\w*)")
_MAX_STEPS, _MAX_CALL_DEPTH = 200_000, 8


def training_mode(context: Context) -> Iterator[Finding]:
    program = context.program
    steps = [call for call in context.module.nodes(ast.Call) if _is_step(program, call)]
    if not steps or not _mode_matters(context.modules):
        return
    calls = context.program_nodes(ast.Call)
    switches = {call for call in calls if _switch(program, call)[1]}
    start: set[Value] = set()
    if _starts_in_training(context):
        trained = [trained_networks(program, _stepped(step)) for step in steps]
        if not all(trained):
            return
        start = {value for networks in trained for network in networks for value in _networks(program, network)}
    elif not switches:
        yield Finding(lints.TRAINING_MODE, steps[0], "this step trains a network that is never put in training mode")
        return
    for script in sorted(context.modules, key=lambda module: module.path):
        run = _Run(program, start)
        run.visit(script.tree)
        own = program.modules.imported_by(script)
        unseen = {call for call in switches - run.seen if program.modules.module_of(call) in own}
        for step, was_on in run.faults.items():
            if step in steps and not unseen and run.budget > 0:
                cause = "after set_train(False)" if was_on or start else "before set_train()"
                yield Finding(lints.TRAINING_MODE, step, f"this step runs {cause}, with the network in evaluation mode")
                return


def _mode_matters(modules: set[Module]) -> bool:
    """Some networks compute the same in both modes."""
    imported = {part for module in modules for _, name in module.imported() for part in name.split(".")}
    names = imported | {node.attr for module in modules for node in module.nodes(ast.Attribute)}
    names |= {node.arg or "" for module in modules for node in module.nodes(ast.keyword)}
    has_own_layers = any(name in ("Dense", "Linear") or name.startswith("Conv") for name in names)
    is_from_library = not has_own_layers or any(name.startswith("mind") and name != "mindspore" for name in imported)
    return is_from_library or any(map(_DEPENDS_ON_MODE.fullmatch, names))


def _starts_in_training(context: Context) -> bool:
    """Each layer is put in training mode where it is built, as in a converted port and by `ms_support`."""
    calls = context.program_nodes(ast.Call)
    layers = [call for call in calls if _is_new_layer(context.program, call)]
    are_set = [last_name(context.parents[call]) == "set_train" for call in layers]
    if any(node.attr == "training" for node in context.program_nodes(ast.Attribute)):
        are_set.append(any(last_name(call.func) == "add_flags" for call in calls) or any(are_set))
    return all(are_set) and (bool(are_set) or any(map(target.imports_support, context.modules)))


def _stepped(call: ast.Call) -> ast.expr:
    """The optimizer of `optimizer(gradients)` or `optimizer.step()`."""
    return call.func.value if isinstance(call.func, ast.Attribute) and call.func.attr == "step" else call.func


def _is_step(program: Program, call: ast.Call) -> bool:
    makers = program.made_by(_stepped(call))
    makers += [base for owner in program.classes_of(_stepped(call)) for base in program.outside_bases(owner)]
    return any(is_optimizer(api) or is_training_wrapper(api) for api in makers)


def _switch(program: Program, call: ast.Call) -> tuple[ast.expr | None, bool]:
    """For a call that sets a network's mode: the network, and whether training may be on afterwards."""
    method, given = call.func, [*call.args, *(keyword.value for keyword in call.keywords)]
    if not isinstance(method, ast.Attribute):
        return None, False
    if method.attr in ("train", "fit") and "ms.Model" in program.made_by(method.value):
        return method.value, True
    if method.attr != "set_train" or _is_new_layer(program, method.value):
        return None, False
    network = given.pop(0) if given and ":ms_support" in program.apis(method.value) else method.value
    return network, not (given and isinstance(given[0], ast.Constant) and not given[0].value)


def _is_new_layer(program: Program, node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and any(map(_NEW_IN_EVALUATION.fullmatch, program.apis(node.func)))


def _networks(program: Program, node: ast.expr) -> set[Value]:
    found: set[Value] = {value for value in program.values(node) if isinstance(value, ast.Call)}
    return found or {ast.unparse(node)}


class _Run:
    """Follows a script in order, into the functions that it calls, and twice through each loop."""

    def __init__(self, program: Program, training: set[Value]) -> None:
        self.program = program
        self.training = training
        self.seen: set[ast.Call] = set()
        #: Each step that found no network training, and whether one had been before.
        self.faults: dict[ast.Call, bool] = {}
        self.budget = _MAX_STEPS
        self._stack: list[ast.AST] = []

    def visit(self, node: ast.AST) -> None:
        self.budget -= 1
        if self.budget <= 0 or isinstance(node, Function | ast.Lambda | ast.ClassDef):
            return
        if isinstance(node, ast.If):
            self._branches(node)
            return
        for _ in range(2 if isinstance(node, ast.For | ast.While) else 1):
            for child in ast.iter_child_nodes(node):
                self.visit(child)
        if isinstance(node, ast.Call):
            self._call(node)

    def _branches(self, node: ast.If) -> None:
        """A network counts as training if it may be, so that a doubt raises no alarm."""
        self.visit(node.test)
        before, after = set(self.training), set()
        for block in (node.body, node.orelse):
            self.training = set(before)
            for statement in block:
                self.visit(statement)
            after |= self.training
        self.training = after

    def _call(self, call: ast.Call) -> None:
        network, is_on = _switch(self.program, call)
        if network is not None:
            networks = _networks(self.program, network)
            self.training = self.training | networks if is_on else self.training - networks
            self.seen.update([call] if is_on else [])
        elif _is_step(self.program, call) and not self.training:
            self.faults.setdefault(call, bool(self.seen))
        for function in self.program.callees(call.func):
            if function not in self._stack and len(self._stack) < _MAX_CALL_DEPTH:
                self._stack.append(function)
                for part in function.body if isinstance(function.body, list) else [function.body]:
                    self.visit(part)
                self._stack.pop()
