"""Choose among an API's forms by what was measured on the target."""

from __future__ import annotations

from ...analysis.machine import AGREES, HELPER, MINT, SOME_RAISE, USUAL, Machine
from ...diagnostics.machines import FAILS_ON_TARGET
from ..model import RUNTIME, SAME, Call, Rule, Unsupported
from .calls import counterparts, is_method, suits, template_of
from .layers import is_always_mint, may_be_mint, takes_mint_layers


def form_for_target(call: Call) -> str | None:
    """None if the usual form serves. Raises Unsupported if no form does."""
    program, rule, machine = call.program, call.rule, call.program.machine
    layer, _, attribute = rule.api.rpartition(".")
    if rule.signature is None and rule.form != SAME and may_be_mint(program, layer):
        return SAME if is_always_mint(program, layer) else f'ms_support.get_torch_attribute({{self}}, "{attribute}")'
    if _may_take_mint(call) and (template := template_of(call)):
        return template
    if machine.outcome(rule.api, HELPER) == AGREES and rule.runtime:
        return RUNTIME
    require_working(machine, rule)
    return None


def _may_take_mint(call: Call) -> bool:
    program, rule, machine = call.program, call.rule, call.program.machine
    if machine.outcome(rule.api, MINT) != AGREES or rule.api not in counterparts() or not suits(program):
        return False
    if rule.is_class:
        return takes_mint_layers(program)
    return not is_method(rule) or machine.outcome(rule.api, USUAL) == SOME_RAISE or _needs_help(call)


def _needs_help(call: Call) -> bool:
    """A method that is native as it is stays a method."""
    try:
        form = call.rule.form(call) if callable(call.rule.form) else call.rule.form or ""
    except Unsupported:
        return True
    return form == RUNTIME or "ms_support" in form or call.program.machine.fails(call.rule.api)


def require_working(machine: Machine, rule: Rule) -> None:
    """For the usual form, and for the run-time form, which is built from it."""
    if machine.fails(rule.api) and machine.outcome(rule.api, HELPER) != AGREES:
        raise Unsupported(f"{rule.api} fails with {machine}", code=FAILS_ON_TARGET)
