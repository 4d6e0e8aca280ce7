"""What an assignment does to the variable, attribute or container on its left."""

from __future__ import annotations

import ast

from .frame import Frame
from .libraries import member_of
from .program import ClassInfo
from .sequences import followed_by
from .values import BUFFER, NOTHING, Kind, Trait, Value, join, sequence_of


def assign(frame: Frame, target: ast.expr, value: Value) -> None:
    if type(target) is ast.Name:
        frame.values[target] = value
        frame.bind(target.id, value)
    elif isinstance(target, (ast.Tuple, ast.List)):
        _unpack(frame, target.elts, value)
    elif isinstance(target, ast.Attribute):
        frame.values[target] = value
        set_attribute(frame, frame.evaluate(target.value), target.attr, value)
        if value.api == BUFFER.api:
            note_buffer(frame, frame.values[target.value], target.attr)
    elif isinstance(target, ast.Subscript):
        whole = frame.evaluate(target.value)
        if not frame.evaluate(target.slice).is_a(Kind.STR):
            frame.module.written.add(target.value)
        if whole.kinds & (Kind.SEQUENCE | Kind.DICT | Kind.MODULE):
            put(frame, target.value, value)
        else:
            frame.escape(value)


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
        program.grow(class_.attributes[name], value)
    else:
        frame.escape(value)


def note_buffer(frame: Frame, owner: Value, name: str) -> None:
    frame.program.buffers.add(name)
    (class_.buffers if (class_ := owner.project_class) else frame.program.loose_buffers).add(name)


def put(frame: Frame, container: ast.expr, item: Value, last: Value | None = None) -> None:
    """Add `item` to a list, dict or container of layers. `last` is what goes at its end, if that is the place."""
    whole = frame.values[container]
    grown = whole._replace(item=sequence_of(join(whole.item or NOTHING, item)).item, items=None)
    if whole.kinds & Kind.MODULE and not isinstance(container, ast.Name):
        frame.scope.fills_containers = True
    if item.writers or item.makers or item.kinds & Kind.MODULE or whole.makers:
        if last is None:  # it may come anywhere
            frame.escape(item)
        grown = followed_by(frame, grown, last or item.adding(Trait.TRANSPARENT))
    if whole.target is not None:
        if whole.api != "torch.nn.Sequential":
            frame.escape(item)
        fill_self(frame, container, grown._replace(item=whole.item))
    elif isinstance(container, ast.Name):
        if container.id in frame.scope.parameters:
            frame.escape(item)
        if container.id not in frame.variables:
            frame.outer.add(container.id)
        frame.rebind(container.id, grown)
    elif isinstance(container, ast.Attribute):
        set_attribute(frame, frame.values[container.value], container.attr, grown)
    elif isinstance(container, ast.Subscript) and frame.values[container.value].is_a(Kind.SEQUENCE | Kind.DICT):
        put(frame, container.value, grown)
    else:
        frame.escape(item)


def fill_self(frame: Frame, container: ast.expr, whole: Value) -> None:
    """A module of the project adds layers to itself. Only a Sequential is known to call them in turn."""
    if isinstance(container, ast.Name) and whole.api == "torch.nn.Sequential" and whole.project_class:
        frame.variables[container.id] = whole
        whole.project_class.makers |= whole.all_makers | ({""} if whole.writers else set())
    frame.escape(whole)
