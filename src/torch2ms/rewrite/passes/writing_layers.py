"""Layers with `inplace=True`. MindSpore's leave their input alone, which is the same unless it can be seen."""

from __future__ import annotations

import ast
from contextlib import suppress

from ... import rules
from ...analysis import facts
from ...analysis.binding import Mismatch, NeedsRuntime
from ...analysis.writers import visible_writers
from ...rules.templates.compiling import support
from ...rules.templates.rendering import Text
from ..apply.callbacks import split_call
from ..apply.calls import bind_call
from ..context import Context


def switch_of(context: Context, node: ast.Call) -> Text | None:
    """If the layer that this call builds must write: the argument that says whether, or an empty text."""
    if node not in context.program.writers or node not in visible_writers(context.program):
        return None
    if (target := context.module.targets.get(node)) and (rule := rules.of(target)):
        with suppress(Mismatch, NeedsRuntime):
            flag = bind_call(context, node, rule, False)["inplace"]
            return context.text(flag.node) if flag.node and not flag.is_constant else Text("")
    return Text("") if facts.passes(context.program, "inplace") or not target else None


def let_it_write(context: Context, node: ast.Call, switch: Text) -> None:
    callee, arguments = split_call(context.editor.text(node))
    if callee and not switch.code and isinstance(context.parent, ast.arguments):  # one call, as the default had
        context.replace(node, Text(f"{support('build_in_place')}({callee}{', ' * bool(arguments)}{arguments})"))
        return
    template = "ms_support.make_in_place({layer}, {switch})" if switch.code else "ms_support.make_in_place({layer})"
    context.replace(node, context.make(template, layer=node, switch=switch))
