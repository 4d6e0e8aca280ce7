"""Analyse a program: walk each body, and again whenever something that it read has grown."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from typing import Any

from .attributes import definition
from .calls import evaluate_call
from .declarations import declare_function
from .expressions import EVALUATORS
from .frame import Frame
from .narrowing import instance_value
from .program import Program, Scope
from .statements import returned, walk
from .values import NOTHING, PRESUMED, UNKNOWN, Kind, Value, dict_of, join, sequence_of

#: How often one body is walked before it is widened. Values only grow, and nearly all have settled after two rounds.
_MOST_RUNS = 12


def analyse(program: Program) -> None:
    """Fill in the values and targets of every module of the program."""
    walker = _Walker(program)
    for module in program.modules.values():
        if not module.scope.runs:
            walker.analyse(module.scope, 0)
    walker.settle()
    while waiting := [scope for scope in program.scopes.values() if not scope.runs]:
        # Callers tend to come after what they call, and show its arguments; constructors show the attributes.
        waiting.reverse()
        for scope in sorted(waiting, key=lambda scope: (scope.name != "__init__", scope.name != "forward")):
            if not scope.runs:
                walker.analyse(scope, 0)
    walker.settle()
    program.is_settled = True
    for scope in list(program.waiting_for_values):
        walker.analyse(scope, 0)
    walker.settle()


class _Walker:
    evaluators: Mapping[type, Callable[[Frame, Any], Value]] = {
        **EVALUATORS,
        ast.Call: evaluate_call,
        ast.Lambda: declare_function,
    }

    def __init__(self, program: Program) -> None:
        self.program = program
        self.frames: dict[Scope, Frame] = {}

    def settle(self) -> None:
        while self.program.queue:
            scope = self.program.queue.popleft()
            if scope.is_queued and not scope.is_widened:
                scope.is_widened = scope.runs >= _MOST_RUNS
                self.analyse(scope, 0)

    def analyse(self, scope: Scope, depth: int) -> None:
        program, node = self.program, scope.node
        scope.runs += 1
        scope.is_queued = False
        program.waiting_for_values.pop(scope, None)
        frame = self.frames[scope] = Frame(self, scope, depth)
        if not isinstance(node, ast.Module):
            _bind_parameters(frame, node.args)
        if isinstance(node, ast.Lambda):
            program.grow(scope.result, returned(frame.evaluate(node.body)))
        else:
            walk(frame, node.body)
            if not isinstance(node, ast.Module) and node.returns and not scope.result.value.kinds & ~Kind.UNKNOWN:
                program.grow(scope.result, returned(instance_value(frame, frame.values.get(node.returns, UNKNOWN))))
        del self.frames[scope]
        if scope.has_inner:
            _publish(frame)


def _publish(frame: Frame) -> None:
    """Show the variables to inner functions and other modules. Of several definitions, they see the last."""
    for name, held in frame.history.items():
        last = frame.variables.get(name, held)
        value = last if last.is_a(Kind.NAME | Kind.DEFINITION) else held
        if name not in frame.outer:
            frame.program.grow(frame.scope.variables[name], value)


def _bind_parameters(frame: Frame, spec: ast.arguments) -> None:
    scope = frame.scope
    for index, argument in enumerate((*spec.posonlyargs, *spec.args, *spec.kwonlyargs)):
        if index == 0 and scope.binds and scope.owner:
            owner = scope.owner
            instance = Value(Kind.MODULE if owner.becomes_cell else Kind.OBJECT, 0, owner.api, owner)
            frame.bind(argument.arg, definition(owner) if scope.binds == "class" else instance)
        else:
            frame.bind(argument.arg, _parameter(frame, argument))
    if spec.vararg:
        frame.bind(spec.vararg.arg, sequence_of(PRESUMED if scope.name == "forward" else UNKNOWN))
    if spec.kwarg:
        frame.bind(spec.kwarg.arg, dict_of(UNKNOWN))


def _parameter(frame: Frame, argument: ast.arg) -> Value:
    scope = frame.scope
    passed, default = frame.read(scope.parameters[argument.arg]), scope.defaults.get(argument.arg, NOTHING)
    declared = instance_value(frame, frame.values.get(argument.annotation, UNKNOWN)) if argument.annotation else UNKNOWN
    is_class = join(passed, default).may_be(Kind.NAME | Kind.DEFINITION)
    if declared.kinds == Kind.MODULE and is_class:  # `Model: nn.Module` is often written for a class
        declared = UNKNOWN
    if declared.kinds & (Kind.TENSOR | Kind.MODULE | Kind.NUMPY | Kind.FOREIGN | Kind.OBJECT):
        shown = passed._replace(kinds=passed.kinds & ~Kind.UNKNOWN)
        return join(join(declared, default), shown if shown.kinds else NOTHING)
    is_model_input = scope.name in ("forward", "backward") and scope.owner is not None
    if frame.program.is_open:  # libraries pass models, caches and optimizers to these too
        parts = ast.walk(argument.annotation) if argument.annotation else ()
        names_tensor = any(instance_value(frame, frame.values.get(part, UNKNOWN)).is_a(Kind.TENSOR) for part in parts)
        is_model_input &= names_tensor or not (argument.annotation or (scope.name == "backward" and scope.binds))
    if is_model_input and declared is UNKNOWN and not default.kinds & ~Kind.NONE:
        # Containers and frameworks call these methods too, so the visible calls are not all.
        if not passed.kinds or passed.kinds & (Kind.TENSOR | Kind.UNKNOWN):
            return join(join(passed, default), PRESUMED) if passed.kinds != Kind.TENSOR else passed
    if not scope.is_called or _has_unseen_callers(frame) or (not passed.kinds and not default.kinds):
        passed = join(passed, UNKNOWN)
    value = join(passed, default)
    return (
        join(value, declared._replace(item=UNKNOWN) if declared.kinds & Kind.SEQUENCE else declared)
        if value.kinds & Kind.UNKNOWN
        else value
    )


def _has_unseen_callers(frame: Frame) -> bool:
    """Code outside the project may call the function: a library's user, a decorator's wrapper, or a base class."""
    scope = frame.scope
    if scope.is_decorated or frame.program.is_library:
        return True
    if scope.owner and (scope.owner.has_unknown_base or scope.owner.is_of_library):
        return True
    is_special = scope.name.startswith("__") and scope.name.endswith("__")
    if is_special and scope.name not in ("__init__", "__call__"):
        return True
    is_public = (is_special or not scope.name.startswith("_")) and scope.parent is scope.module.scope
    return is_public and not frame.program.has_script
