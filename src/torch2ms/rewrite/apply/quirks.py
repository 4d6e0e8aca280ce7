"""Note which of MindSpore's quirks a file meets: those that `ms_support` mends, and those that its owner is told."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass

from ... import quirks, rules
from ...analysis.apis import Receiver, Target
from ...analysis.binding import Argument, Mismatch, NeedsRuntime, bind, parse_signature
from ...analysis.machine import ABSENT
from ...analysis.program import Program
from ...diagnostics.conversion import ASCEND_LIMIT, KNOWN_DIFFERENCE
from ...quirks.model import Quirk
from ...rules.mint.choice import form_for_target
from ...rules.model import RUNTIME, Unsupported
from ...rules.templates.rendering import choose
from ..context import Context
from ..text.editor import Located
from .calls import bind_call


@dataclass
class _Use:
    program: Program
    arguments: Mapping[str, Argument]
    parent: ast.AST | None


def at_call(context: Context, node: ast.Call, target: Target) -> None:
    if target.rule is not None and target.rule.converts:
        receiver = (
            [node.func.value] if target.receiver is not Receiver.NONE and type(node.func) is ast.Attribute else []
        )
        for api in dict.fromkeys((target.rule.api, target.api)):
            at_use(context, node, api, target.rule.signature or "", [*receiver, *node.args], node.keywords)


def at_use(
    context: Context,
    node: Located,
    api: str,
    signature: str = "",
    args: list[ast.expr] | None = None,
    keywords: list[ast.keyword] | None = None,
) -> None:
    """A call, an operator with its operands, or a name that is passed around."""
    is_compiled = node in context.compiled
    open_ = [
        quirk
        for quirk in quirks.of_api(api)
        if not quirk.form and (is_compiled or context.program.machine or quirk.mend not in context.mends)
    ]
    if not open_:
        return
    try:
        arguments = bind(parse_signature(signature), args or [], keywords or [], context.value)
    except (Mismatch, NeedsRuntime):
        arguments = {}
    use = _Use(context.program, arguments, context.parent if len(context.path) > 1 else None)
    for quirk in open_:
        if quirk.is_met_by(use) and not (quirk.is_limit and _has_other_form(context, node, quirk)):
            meet(context, node, quirk)


def _has_other_form(context: Context, node: Located, limit: Quirk) -> bool:
    """Than the one whose kernel has the limit. A class that is passed around, or is a library's, is the helper."""
    target = context.module.targets.get(node) if isinstance(node, ast.Call) else None
    rule = rules.of(target) if target else None
    if not (target and rule and isinstance(node, ast.Call)) or context.program.is_library:
        return limit.only_if_native
    try:
        call = bind_call(context, node, rule, target.receiver is not Receiver.NONE)
        form = form_for_target(call) if context.program.machine and target.receiver is not Receiver.UNSURE else None
        return (form or "").startswith("mint.") or (limit.only_if_native and choose(call, form) == RUNTIME)
    except (Mismatch, NeedsRuntime, Unsupported):
        return limit.only_if_native


def mend_for(context: Context, api: str) -> None:
    """For an API that may be used with any arguments, at a place that the code does not show."""
    use = _Use(context.program, {}, None)
    context.mends.update(quirk.mend for quirk in quirks.of_api(api) if quirk.mend and quirk.is_met_by(use))


def meet(context: Context, node: Located, quirk: Quirk) -> None:
    machine = context.program.machine
    if machine.state(quirk.name) == ABSENT:
        return
    if quirk.is_mended_on(machine):
        context.mends.add(quirk.mend)
    if (quirk.is_silent or quirk.is_limit) and (not quirk.is_mended_on(machine) or node in context.compiled):
        code = ASCEND_LIMIT if quirk.is_limit else KNOWN_DIFFERENCE
        found = context.diagnostic(node, code, quirk.summary, quirk.remedy)
        context.differences.setdefault(quirk.name, {})[found.line] = found
