"""Training steps that run while no network is in training mode."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ...diagnostics import lints
from ..context import Context, Finding
from ..mindspore_api import is_optimizer, is_training_wrapper
from ..modules import Function, Module
from ..program import Program, Value

_DEPENDS_ON_MODE = re.compile(r"(?:Sync)?BatchNorm(?:\dd)?|Dropout(?:\dd)?|RReLU|Transformer\w*|training|dropout")
_MAX_STEPS, _MAX_CALL_DEPTH = 200_000, 8


def training_mode(context: Context) -> Iterator[Finding]:
    program = context.program
    steps = [call for call in context.module.nodes(ast.Call) if _is_step(program, call)]
    modules = program.modules.programs_with(context.module) if steps else set()
    if not steps or not _mode_matters(modules):
        return
    calls = [call for module in modules for call in module.nodes(ast.Call)]
    switches = {call for call in calls if _switch(call) or _is_model_training(program, call)}
    if not switches:
        yield Finding(lints.TRAINING_MODE, steps[0], "this step trains a network that is never put in training mode")
        return
    for script in sorted(modules, key=lambda module: module.path):
        run = _Run(program)
        run.visit(script.tree)
        own = program.modules.imported_by(script)
        unseen = {call for call in switches - run.seen if program.modules.module_of(call) in own}
        for step, was_on in run.faults.items():
            if step in steps and not unseen and run.budget > 0:
                cause = "after set_train(False)" if was_on else "before set_train()"
                yield Finding(lints.TRAINING_MODE, step, f"this step runs {cause}, with the network in evaluation mode")
                return


def _mode_matters(modules: set[Module]) -> bool:
    """Ports that torch2ms made keep PyTorch's modes, and some networks compute the same in both."""
    imported = {part for module in modules for _, name in module.imported() for part in name.split(".")}
    names = imported | {node.attr for module in modules for node in module.nodes(ast.Attribute)}
    names |= {node.arg or "" for module in modules for node in module.nodes(ast.keyword)}
    has_own_layers = any(name == "Dense" or name.startswith("Conv") for name in names)
    is_from_library = not has_own_layers or any(name.startswith("mind") and name != "mindspore" for name in imported)
    return "ms_support" not in imported and (is_from_library or any(map(_DEPENDS_ON_MODE.fullmatch, names)))


def _is_step(program: Program, call: ast.Call) -> bool:
    makers = program.made_by(call.func)
    makers += [base for owner in program.classes_of(call.func) for base in program.outside_bases(owner)]
    return any(is_optimizer(api) or is_training_wrapper(api) for api in makers)


def _is_model_training(program: Program, call: ast.Call) -> bool:
    """`Model.train` sets the mode itself."""
    method = call.func
    return (
        isinstance(method, ast.Attribute)
        and method.attr in ("train", "fit")
        and "ms.Model" in program.made_by(method.value)
    )


def _switch(call: ast.Call) -> bool | None:
    """For a call of `set_train`, whether it may turn training on."""
    if not isinstance(call.func, ast.Attribute) or call.func.attr != "set_train":
        return None
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    return not (given and isinstance(given[0], ast.Constant) and not given[0].value)


class _Run:
    """Follows a script in order, into the functions that it calls, and twice through each loop."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.training: set[Value] = set()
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
        is_on = _switch(call) if not _is_model_training(self.program, call) else True
        if is_on is not None and isinstance(call.func, ast.Attribute):
            values = self.program.values(call.func.value)
            networks: set[Value] = {value for value in values if isinstance(value, ast.Call)}
            networks = networks or {ast.unparse(call.func.value)}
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
