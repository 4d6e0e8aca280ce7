"""What a target changes at one expression."""

from __future__ import annotations

from ...analysis.machine import AGREES, HELPER, SOME_RAISE, USUAL
from ...diagnostics.machines import RAISES_ON_TARGET
from ...rules.mint.choice import form_for_target
from ...rules.model import Call
from ...rules.templates.rendering import choose
from ..context import Context


def choose_for_target(context: Context, call: Call) -> str:
    """`choose`, by what works on the machine. A line that may raise there gets a note."""
    machine, api = call.program.machine, call.rule.api
    if not machine:
        return choose(call)
    form = form_for_target(call)
    is_doubtful = machine.outcome(api, USUAL) == SOME_RAISE and machine.outcome(api, HELPER) != AGREES
    if is_doubtful and form is None and call.node:
        context.report(call.node, RAISES_ON_TARGET, f"{api} raises for some arguments with {machine}")
    return choose(call, form)
