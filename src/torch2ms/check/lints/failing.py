"""Calls that the register of quirks knows to fail on the program's device."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ... import quirks
from ...diagnostics import lints
from ...quirks.model import Quirk
from .. import target
from ..context import Context, Finding


def failing_calls(context: Context) -> Iterator[Finding]:
    calls: list[tuple[str, ast.Call, ast.expr]] = [(use.api, use.call, use.call) for use in context.uses]
    for call in context.module.nodes(ast.Call):
        method = call.func
        if isinstance(method, ast.Attribute) and quirks.of_native(api := f"Tensor.{method.attr}"):
            calls += [(api, call, method)] if _is_on_a_tensor(context, call, method) else []
    for api, call, place in calls:
        for quirk in quirks.of_native(api):
            fails = quirk.fails and quirk.fails(call, isinstance(context.parents[call], ast.Expr))
            if fails and applies(context, quirk, call):
                code = lints.NO_EFFECT if api.endswith("_") else lints.FAILING_CALL
                yield Finding(code, place, quirk.summary.rstrip("."), remedy=quirk.remedy)
                break


def applies(context: Context, quirk: Quirk, node: ast.AST) -> bool:
    """The program's device has the quirk, and its `ms_support` does not mend it."""
    is_open = quirk.mend not in context.mends and not context.devices.isdisjoint(quirk.devices)
    return is_open and not target.is_guarded(context.program, node)


def _is_on_a_tensor(context: Context, call: ast.Call, method: ast.Attribute) -> bool:
    """Or else it is a call that no array or dataset takes."""
    program = context.program
    makers = program.made_by(method.value)
    if program.values(method) or any(api.startswith(":torch") for api in makers):
        return False
    if context.is_tensor(method.value):
        return not (method.attr == "clone" and "ms.Parameter" in makers)  # which has a method of its own
    is_telling = method.attr.endswith("_") or len(call.args) > 2
    return is_telling and context.is_mindspore and method.attr not in program.methods
