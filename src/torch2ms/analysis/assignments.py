"""What an assignment does to the variable, attribute or container on its left."""

from __future__ import annotations

import ast

from .frame import Frame, view_base
from .libraries import member_of
from .program import ClassInfo
from .values import NOTHING, Kind, Trait, Value, join, sequence_of


def assign(frame: Frame, target: ast.expr, value: Value) -> None:
    if type(target) is ast.Name:
        frame.values[target] = value
        frame.bind(target.id, value)
    elif isinstance(target, (ast.Tuple, ast.List)):
        _unpack(frame, target.elts, value)
    elif isinstance(target, ast.Attribute):
        frame.values[target] = value
        set_attribute(frame, frame.evaluate(target.value), target.attr, value)
        if target.attr == "requires_grad":
            frame.share(target.value)
    elif isinstance(target, ast.Subscript):
        whole = frame.evaluate(target.value)
        frame.evaluate(target.slice)
        if whole.kinds & (Kind.SEQUENCE | Kind.DICT | Kind.MODULE):
            put(frame, target.value, value)
        else:
            note_write(frame, target.value)


def _unpack(frame: Frame, targets: list[ast.expr], value: Value) -> None:
    if value.items is not None and len(value.items) == len(targets) and value.is_a(Kind.SEQUENCE | Kind.NONE):
        members = list(value.items)
    else:
        members = [member_of(value) if value.kinds else NOTHING] * len(targets)
    for target, member in zip(targets, members):
        if isinstance(target, ast.Starred):
            assign(frame, target.value, sequence_of(member_of(value)))
        else:
            assign(frame, target, member)


def set_attribute(frame: Frame, owner: Value, name: str, value: Value) -> None:
    program = frame.program
    program.attributes_written.add(name)
    class_ = owner.target if isinstance(owner.target, ClassInfo) else None
    if class_:
        (program.module_attributes if class_.becomes_cell else program.other_attributes).add(name)
        program.grow(class_.attributes[name], value.without(Trait.ARGUMENT))


def put(frame: Frame, container: ast.expr, item: Value, in_turn: bool = False) -> None:
    """Add `item` to a list, dict or container of layers; `in_turn` if it goes after all that is there."""
    whole = frame.values[container]
    grown = whole._replace(item=sequence_of(join(whole.item or NOTHING, item)).item, items=None)
    if whole.kinds & Kind.MODULE and not isinstance(container, ast.Name):
        frame.scope.fills_containers = True
    if in_turn and whole.traits & Trait.TRANSPARENT:
        grown = grown._replace(writers=whole.writers | item.writers)
        grown = grown if item.traits & Trait.TRANSPARENT else grown.without(Trait.TRANSPARENT)
    if isinstance(container, ast.Name) and whole.target is None:
        if container.id not in frame.variables:
            frame.outer.add(container.id)
        frame.rebind(container.id, grown)
    elif isinstance(container, ast.Attribute):
        set_attribute(frame, frame.values[container.value], container.attr, grown._replace(writers=whole.writers))
    elif isinstance(container, ast.Subscript) and frame.values[container.value].is_a(Kind.SEQUENCE | Kind.DICT):
        put(frame, container.value, grown)


def note_write(frame: Frame, node: ast.expr) -> None:
    """The tensor that `node` gives is written to. If that is a parameter, callers need to know."""
    base = view_base(node, frame.values)
    while isinstance(base, ast.Subscript):
        base = base.value
    if isinstance(base, ast.Attribute):
        frame.program.attributes_written_in_place.add(base.attr)
    elif isinstance(base, ast.Name):
        frame.scope.writes[node] = base
        if base.id in frame.scope.parameters:
            frame.scope.written.add(base.id)
