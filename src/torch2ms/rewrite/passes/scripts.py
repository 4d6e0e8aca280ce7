"""The one line in a port's entry script that makes MindSpore fast on CPU."""

from __future__ import annotations

import ast
from bisect import bisect_left, bisect_right

from ...analysis import facts
from ...analysis.program import is_main_guard
from ...analysis.syntax import nodes_in, statements_in
from ...analysis.values import Kind
from ..context import Context

#: A script that only defines and calls a model once gains nothing from tuning; one that uses these runs it in a loop.
_LOOPS_OVER_DATA = ("torch.optim.", "torch.utils.data.", "torchvision.", "torchdata.")


def _has_loop_or_options(context: Context) -> bool:
    module = context.module
    loops = [statement for statement in module.tree.body if isinstance(statement, (ast.For, ast.While))]
    calls = [node for loop in loops for node in nodes_in(loop) if isinstance(node, ast.Call)]
    runs_model = any(
        module.value(call.func).may_be(Kind.MODULE) or getattr(call.func, "attr", "") == "backward" for call in calls
    )
    return (
        runs_model
        or "argparse" in context.program.libraries
        or (any(call in module.callees for call in calls) and "backward" in facts.members_read(context.program))
    )


def _may_refill_an_array(context: Context) -> bool:
    """Without the tuning, an operation runs later, and may read an array that the next round has written over."""
    module = context.module
    shared = {
        call
        for call, target in module.targets.items()
        if target.api == "torch.from_numpy" and call.args and isinstance(call.args[0], (ast.Name, ast.Attribute))
    }
    loops = (node for node in statements_in(module.tree) if isinstance(node, (ast.For, ast.While))) if shared else ()
    lines = sorted(call.lineno for call in shared)
    return any(bisect_left(lines, loop.lineno) < bisect_right(lines, loop.end_lineno or 0) for loop in loops)


def add_tuning(context: Context) -> None:
    module, program = context.module, context.program
    if not module.is_script:
        return
    is_needed = program.is_open or _may_refill_an_array(context)
    if not (is_needed or program.uses("torch.nn.")):
        return
    body = module.tree.body
    guard = next((statement for statement in body if is_main_guard(statement)), None)
    if not (is_needed or guard or any(map(program.uses, _LOOPS_OVER_DATA)) or _has_loop_or_options(context)):
        return
    line = context.make("ms_support.tune_cpu()").code
    if isinstance(guard, ast.If):
        context.editor.insert_before(guard.body[0], line)
        return
    imports = [statement for statement in body if isinstance(statement, (ast.Import, ast.ImportFrom))]
    work = next((s for s in body if imports and s.lineno > imports[0].lineno and s not in imports), None)
    last = body[body.index(work) - 1] if work else None
    if last is not None and context.editor.starts_line(last):
        context.editor.insert(context.editor.line_start((last.end_lineno or 0) + 1), f"\n{line}\n")
