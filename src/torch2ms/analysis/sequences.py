"""Layers that are called one after another: which of them sees the input, and which makes the result."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial, reduce

from .frame import Frame
from .values import Kind, Trait, Value


def no_layers(whole: Value) -> Value:
    return whole.with_layers(whole.traits | Trait.TRANSPARENT, frozenset(), frozenset({"torch.nn.Identity"}))


def followed_by(frame: Frame, whole: Value, member: Value) -> Value:
    """`whole`, with a layer or a list of layers at its end."""
    for writer in member.writers:
        frame.program.before_writers.setdefault(writer, set()).update(whole.all_makers)
    writers = whole.writers | member.writers if whole.traits & Trait.TRANSPARENT else whole.writers
    if member.traits & Trait.TRANSPARENT:
        return whole.with_layers(whole.traits, writers, whole.all_makers | member.all_makers)
    return whole.with_layers(whole.traits & ~Trait.TRANSPARENT, writers, member.all_makers)


def in_order(frame: Frame, members: Sequence[Value], whole: Value) -> Value:
    """`whole`, if it holds these layers and lists of layers, and calls them in turn."""
    for member in members:
        if member.writers or member.makers or member.kinds & Kind.MODULE:
            return reduce(partial(followed_by, frame), members, no_layers(whole))
    return whole if members else no_layers(whole)


def as_written(frame: Frame, nodes: Sequence[ast.expr]) -> list[Value]:
    """The values of arguments or members, with the whole list for one that has a star."""
    return [frame.values[node.value if type(node) is ast.Starred else node] for node in nodes]
