"""Note which of MindSpore's quirks a file meets: those that `ms_support` mends, and those that its owner is told."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from functools import cache, partial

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
from .calls import bind_call, receiver_of


class _Use:
    """Few conditions look at the arguments, so those are bound only then."""

    def __init__(self, program: Program, parent: ast.AST | None, bound: Callable[[], Mapping[str, Argument]]) -> None:
        self.program, self.parent, self._bound = program, parent, bound
        self._arguments: Mapping[str, Argument] | None = None

    @property
    def arguments(self) -> Mapping[str, Argument]:
        if self._arguments is None:
            try:
                self._arguments = self._bound()
            except (Mismatch, NeedsRuntime):
                self._arguments = {}
        return self._arguments


def at_call(context: Context, node: ast.Call, target: Target) -> None:
    rule = target.rule
    if rule is not None and rule.converts:
        for api in (rule.api,) if rule.api == target.api else (rule.api, target.api):
            if _without_form(api):
                is_method = target.receiver is not Receiver.NONE and type(node.func) is ast.Attribute
                args = [receiver_of(node), *node.args] if is_method else node.args
                at_use(context, node, api, rule.signature or "", args, node.keywords)


@cache
def _without_form(api: str) -> list[Quirk]:
    return [quirk for quirk in quirks.of_api(api) if not quirk.form]


def at_use(
    context: Context,
    node: Located,
    api: str,
    signature: str = "",
    args: list[ast.expr] | None = None,
    keywords: list[ast.keyword] | None = None,
) -> None:
    """A call, an operator with its operands, or a name that is passed around."""
    open_ = _without_form(api)
    if open_ and node not in context.compiled and not context.program.machine:
        open_ = [quirk for quirk in open_ if quirk.mend not in context.mends]
    if not open_:
        return
    bound = partial(bind, parse_signature(signature), args or [], keywords or [], context.value)
    use = _Use(context.program, context.parent if len(context.path) > 1 else None, bound)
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
    use = _Use(context.program, None, dict)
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
