"""Parameters that get the same name."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...diagnostics import lints
from ...support.layer_names import PARAMETER_NAMES
from .. import target
from ..context import Context, Finding
from ..networks import children
from ..program import last_name

_LISTS = ("nn.CellList", "nn.SequentialCell")
_DEPTH = 4


def clashing_names(context: Context) -> Iterator[Finding]:
    """A list that is empty when it is assigned never learns its attribute's name."""
    for owner in context.module.nodes(ast.ClassDef):
        taken: dict[str, str] = {}
        for attribute, appends in _filled_later(context, owner).items():
            for index, call in enumerate(appends):
                names = [f"{index}.{name}" for name in _names(context, call.args[0], _DEPTH)]
                clash = next((name for name in names if taken.setdefault(name, attribute) != attribute), None)
                if clash and _keeps_its_names(context, owner):
                    message = f"`{taken[clash]}` and `{attribute}` both get a parameter named {clash}"
                    yield Finding(lints.CLASHING_NAMES, call, message)
                    break


def _filled_later(context: Context, owner: ast.ClassDef) -> dict[str, list[ast.Call]]:
    found = {}
    for attribute, made in children(context, owner).items():
        if isinstance(made, ast.Call) and set(context.program.apis(made.func)) & set(_LISTS):
            if [ast.unparse(given) for given in made.args] in ([], ["[]"]):
                found[attribute] = context.program.appends_to(made)
    return found


def _names(context: Context, layer: ast.expr, depth: int) -> Iterator[str]:
    """Some of the names of a layer's parameters."""
    program = context.program
    for made in (value for value in program.values(layer)[:1] if isinstance(value, ast.Call) and depth):
        for api in program.apis(made.func):
            if api == "nn.Dense" or api.startswith("nn.Conv"):
                yield "weight"
            elif api in _LISTS:
                members = getattr(made.args[0], "elts", made.args) if made.args else []
                yield from (f"{i}.{name}" for i, one in enumerate(members) for name in _names(context, one, depth - 1))
            else:
                yield from PARAMETER_NAMES.get(api.removeprefix("nn."), ())
        for owner in program.classes_of(made):
            for attribute, child in children(context, owner).items():
                yield from (f"{attribute}.{name}" for name in _names(context, child, depth - 1))


def _keeps_its_names(context: Context, owner: ast.ClassDef) -> bool:
    """A Cell names its parameters anew when it becomes a part of another. `ms_support` does not go by names."""
    program, calls = context.program, context.program_nodes(ast.Call)
    if any(last_name(call.func) == "update_parameters_name" for call in calls):
        return False
    if any(map(target.imports_support, context.modules)):
        return False
    made = [call for call in calls if owner in program.values(call.func)]
    return not made or not all(_is_a_part(context, call) for call in made)


def _is_a_part(context: Context, call: ast.Call) -> bool:
    holder = context.program.modules.enclosing(call, ast.ClassDef)
    if holder and context.is_cell(holder):
        return True
    takers = (each for each in context.program_nodes(ast.Call) if context.is_cell_instance(each))
    return any(
        call in context.program.values(node)
        for taker in takers
        if not any("Cell" in api and api not in _LISTS for api in context.program.apis(taker.func))  # keep the names
        for given in (*taker.args, *(keyword.value for keyword in taker.keywords))
        for node in ast.walk(given)
    )
