"""Turn self-contained training steps into `ms.value_and_grad`. Any other program keeps its shape, on the tape."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count

from ....analysis.program import Program
from ....analysis.syntax import blocks_of
from ...apply.arguments import arguments_text
from ...apply.detaching import BARE_BATCHES
from ...context import Context
from ..removal import remove_statements
from .batches import find_bare_batches
from .cuts import find_cuts
from .flow import Flow
from .native import arguments_of, native_forms
from .reuse import reuses_a_graph
from .steps import Step, find_steps


@dataclass
class Plan:
    """The steps of a program that take the functional form, and the optimizers and schedules that become native."""

    steps: list[Step] = field(default_factory=list)
    natives: dict[ast.Call, str] = field(default_factory=dict)
    flow: Flow | None = None
    #: Expressions for the traversal to wrap in `ops.stop_gradient`.
    cuts: set[ast.expr] = field(default_factory=set)


def plan(program: Program, notebooks: Mapping[str, str]) -> Plan:
    """Called once, after the analysis and before any file is rewritten."""
    if program.is_library or not program.uses("Tensor.backward") or not program.uses("torch.optim."):
        return Plan()
    flow = Flow(program)
    program.reuses_graphs = reuses_a_graph(flow)
    program.known[BARE_BATCHES] = set() if program.is_open else find_bare_batches(flow)
    steps = [] if program.is_open else find_steps(flow)  # a library may read or write any gradient
    if any(_crosses_cells(step, notebooks.get(step.scope.module.path, "")) for step in steps):
        steps = []
    return Plan(steps, native_forms(flow, steps) if steps else {}, flow, find_cuts(flow))


def _crosses_cells(step: Step, text: str) -> bool:
    """A notebook's cells and magics are marked by lines that cannot move into a function."""
    first = min(step.clear.lineno, step.forward[0].lineno)
    lines = text.split("\n")[first - 1 : max(step.clear.lineno, step.update.lineno)]
    return any("# torch2ms-" in line or "_torch2ms_magic_" in line for line in lines)


def rewrite(context: Context, plan: Plan) -> None:
    """Called for each file after its expressions are rewritten, and before statements are removed."""
    if (flow := plan.flow) is None:
        return
    for call, template in plan.natives.items():
        if flow.scope_of[call].module is context.module:
            _make_native(context, flow, call, template)
    taken: dict[ast.AST, set[str]] = {}
    for step in plan.steps:
        if step.scope.module is context.module:
            _rewrite_step(context, flow, step, taken.setdefault(step.scope.node, set()))


def _make_native(context: Context, flow: Flow, call: ast.Call, template: str) -> None:
    if template.endswith("({arguments})"):
        text = context.make(template, arguments=arguments_text(context, call))
    else:
        text = context.make(template, first=call.args[0], **(arguments_of(flow, call) or {}))
    _replace(context, flow, call, text.code)


def _replace(context: Context, flow: Flow, call: ast.Call, code: str) -> None:
    statement: ast.AST = call
    while not isinstance(statement, ast.stmt):
        statement = flow.parents[statement]
    context.keep_comments(call, code, statement)
    context.editor.replace(call, code)


def _fresh(context: Context, name: str, taken: set[str]) -> str:
    words = {node.id for node in context.module.nodes[ast.Name]} | context.module.bound | taken
    taken.add(fresh := next(each for n in count(1) if (each := f"{name}_{n}".removesuffix("_1")) not in words))
    return fresh


def _rewrite_step(context: Context, flow: Flow, step: Step, taken: set[str]) -> None:
    editor = context.editor
    function, gradient_function, gradients = (_fresh(context, n, taken) for n in ("forward_fn", "grad_fn", "grads"))
    context.removed.update((step.clear, step.backward))
    remove_statements(context, step.forward)
    context.removed.difference_update(node for statement in step.forward for node in ast.walk(statement))

    start, end = editor.line_start(step.forward[0].lineno), editor.line_start((step.forward[-1].end_lineno or 0) + 1)
    here, outside = editor.indentation(step.forward[0]), editor.indentation(step.anchor)
    inside = outside + _one_level(context)
    given, results = (
        [name for name in names if (step.scope.node, name) not in context.unread]
        for names in (step.inputs, step.outputs)
    )
    inputs, outputs = ", ".join(given), ", ".join(results)
    ending = "" if _return_at_once(context, step, results) else f"{inside}return {outputs}\n"
    body = re.sub(f"(?m)^{here}(?=.)", inside, editor.between(start, end))
    if _is_only_differentiated(flow, step):
        outputs = ", ".join(["_", *results[1:]])
    optimizer = context.text(step.optimizer).operand
    options = ", has_aux=True" if len(results) > 1 else ""
    transform = f"{context.make('ms.value_and_grad').code}({function}, None, {optimizer}.parameters{options})"
    decorator = f"{outside}@{context.make('ms_support.jit').code}\n" if step.is_compiled else ""
    definition = (
        f"{decorator}{outside}def {function}({inputs}):\n{body}{ending}\n{outside}{gradient_function} = {transform}\n"
    )
    call = f"{here}{f'({outputs})' if options else outputs}, {gradients} = {gradient_function}({inputs})\n"
    if step.anchor is step.forward[0]:
        follows_clear = step.clear.end_lineno == step.anchor.lineno - 1
        gap = _gap_before(context, step.clear.lineno if follows_clear else step.anchor.lineno)
        editor.replace_range(start, end, gap + definition + call)
    else:
        line = _first_line(context, step.anchor)
        editor.insert(editor.line_start(line), _gap_before(context, line) + definition + "\n")
        editor.replace_range(start, end, call)

    for clip in step.clips:
        arguments = ", ".join([gradients, *map(editor.text, clip.args[1:]), *map(editor.text, clip.keywords)])
        _replace(
            context, flow, clip, f"{gradients} = {context.make('ms_support.clip_by_total_norm').code}({arguments})"
        )
    editor.replace(step.update, f"{optimizer}({gradients})")


def _return_at_once(context: Context, step: Step, results: list[str]) -> bool:
    """Turn a last statement `loss = value` into `return value`."""
    last, editor = step.forward[-1], context.editor
    if not isinstance(last, ast.Assign) or [getattr(target, "id", "") for target in last.targets] != results:
        return False
    equals = re.compile(r"\s*=[ \t]*").match(editor.source, editor.end(last.targets[0]))
    if equals is None or editor.is_covered(last.targets[0]) or editor.start(last) != editor.start(last.targets[0]):
        return False
    editor.replace_range(editor.start(last), equals.end(), "return ")
    return True


def _is_only_differentiated(flow: Flow, step: Step) -> bool:
    """Nothing but `backward` reads the loss after it is computed, and the function does not read `_`."""
    loss, inside = (
        step.outputs[0],
        {node for statement in (*step.forward, step.backward) for node in ast.walk(statement)},
    )
    reads = (use for name in (loss, "_", "locals", "eval") for use in flow.loads[name] if isinstance(use, ast.Name))
    others = (use for use in reads if use.id != loss or use not in inside)
    is_read = any(flow.scope_of[use] is step.scope or flow.place(use)[0] is step.scope for use in others)
    return step.scope.parent is not None and loss not in step.inputs and not is_read


def _one_level(context: Context) -> str:
    blocks = (block for statement in context.module.tree.body for block in blocks_of(statement))
    return next(
        (context.editor.indentation(block[0]) for block in blocks if context.editor.starts_line(block[0])), "    "
    )


def _first_line(context: Context, statement: ast.stmt) -> int:
    """Comments right above a statement stay with it. A notebook's cells are parted by comments too."""
    line, prefix = statement.lineno, f"{context.editor.indentation(statement)}#"
    while line > 2 and context.editor.lines[line - 2].startswith(prefix) and not context.source.is_notebook:
        line -= 1
    return line


def _gap_before(context: Context, line: int) -> str:
    above = context.editor.lines[line - 2].strip()
    return "\n" if above and not above.endswith(":") and not above.startswith("#") else ""
