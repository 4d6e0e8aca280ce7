"""Which layers with `inplace=True` may be seen to write to their input."""

from __future__ import annotations

import ast
from typing import Any

from .facts import once
from .ownership import is_given_up, makes_new_tensors
from .program import Program
from .values import ANY_WRITER, Kind, held_writers

_NO_TENSOR = Kind.NUMBER | Kind.STR | Kind.NONE | Kind.NUMPY | Kind.NAME | Kind.DEFINITION | Kind.MODULE


@once
def visible_writers(program: Program) -> frozenset[ast.Call]:
    """The calls that build them. A write is unseen only if every input that the layer can get is given up."""
    visible: set[Any] = set(program.escaped_writers) if program.writers else set()
    visible.update(
        writer for writer, makers in program.before_writers.items() if not makes_new_tensors(program, makers)
    )
    if not program.is_whole:  # a caller out of sight may get the layer, and give it anything
        for scope in program.scopes.values():
            shown = scope.variables.values() if scope.parent is None else [scope.result]
            visible.update(writer for slot in shown for writer in slot.value.writers if not scope.owner)
    loose = _in_reach_of_unknown_calls(program)
    for call, scope in program.layer_calls.items() if program.writers else ():
        callee = scope.module.value(call.func)
        reached = callee.writers | loose if callee.kinds & (Kind.UNKNOWN | Kind.FOREIGN) else callee.writers
        given = call.args[0] if call.args else call.keywords[0].value
        if not reached <= visible and not scope.module.value(given).is_a(_NO_TENSOR):
            visible.update(() if is_given_up(program, scope, given) else reached)
    is_any = visible >= ANY_WRITER or program.uses("Module.register_forward")
    return frozenset(writer for writer in program.writers if is_any or writer in visible)


def _in_reach_of_unknown_calls(program: Program) -> frozenset[Any]:
    """The writers in attributes that are read by a computed name, or on an object of unknown class."""
    names = program.attributes_read_blindly
    slots = (item for class_ in program.classes.values() for item in class_.attributes.items())
    reached = (
        held_writers(slot.value) if name in names else slot.value.writers
        for name, slot in slots
        if name in names or "*" in names
    )
    return frozenset().union(*reached)
