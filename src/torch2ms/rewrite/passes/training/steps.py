"""Find the training steps that mean the same as `ms.value_and_grad`."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from ....analysis.binding import literal
from ....analysis.liveness import liveness
from ....analysis.program import ClassInfo, Scope
from ....analysis.syntax import blocks_of
from ....analysis.values import Kind, Trait
from .coverage import Coverage
from .flow import Flow, Place, last_name
from .forward import assigned_names, code_of, free_names, is_self_contained

#: A program that has any of these needs the tape, and `value_and_grad` would turn that off.
_TAPE_WORDS = (
    "grad", "_grad", "grad_fn", "is_leaf", "retain_grad", "register_hook", "requires_grad_", "detach_", "freeze",
    "add_param_group",
    "register_backward_hook", "register_full_backward_hook", "register_full_backward_pre_hook",
)  # fmt: skip
_TAPE_APIS = (
    "torch.autograd.grad", "torch.autograd.backward", "torch.autograd.functional",
    "torch.enable_grad", "torch.set_grad_enabled",
    "torch.utils.checkpoint", "torch.nn.DistributedDataParallel", "torch.optim.LBFGS",
    "torch.amp.GradScaler", "torch.cuda.amp.GradScaler", "torch.nn.utils.clip_grad_value_", "torch.distributed.",
    "torch.nn.utils.clip_grads_with_norm_", "torch.nn.Lazy",
)  # fmt: skip
_CLIP = "torch.nn.utils.clip_grad_norm_"
_JUMPS = (ast.Return, ast.Break, ast.Continue, ast.Yield, ast.YieldFrom, ast.Await)
_IMMOVABLE = (
    *_JUMPS, ast.Global, ast.Nonlocal, ast.Delete, ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Try,
    ast.NamedExpr, ast.AsyncFunctionDef,
)  # fmt: skip


@dataclass
class Step:
    scope: Scope
    #: The statements that compute the loss, and the variables that go in and come out. The loss comes out first.
    forward: list[ast.stmt]
    inputs: list[str]
    outputs: list[str]
    #: The statements `zero_grad()`, `backward()` and `step()`, and calls that clip in between.
    clear: ast.stmt
    backward: ast.stmt
    update: ast.stmt
    optimizer: ast.expr
    clips: list[ast.Call]
    #: The outermost loop in front of which the gradient function can be defined, or else the first statement.
    anchor: ast.stmt
    #: The call that builds the optimizer.
    maker: ast.Call
    #: Every node that the forward pass may run.
    code: list[ast.AST] = field(default_factory=list)
    #: Set by `graph_mode`.
    is_compiled: bool = False


def needs_tape(flow: Flow) -> bool:
    program = flow.program
    if not any(module.is_script for module in program.modules.values()) or any(map(program.uses, _TAPE_APIS)):
        return True
    if any(
        (known.api or "").startswith("torch.optim.") and "lr_scheduler" not in (known.api or "")
        for known in program.classes.values()
    ):
        return True
    if any(isinstance(node, ast.Attribute) for word in _TAPE_WORDS for node in flow.loads[word] + flow.stores[word]):
        return True
    for node in flow.scope_of:
        if isinstance(node, ast.keyword) and node.arg == "collate_fn" and _may_run_a_layer(flow, node.value):
            return True
        if isinstance(node, ast.keyword) and node.arg in ("requires_grad", "_freeze", "freeze"):
            return True
        if isinstance(node, ast.Call) and node.args and flow.value(node.args[0]).has(Trait.EMPTY):
            if flow.value(node.func).may_be(Kind.MODULE) and "Loss" not in (flow.value(node.func).api or ""):
                return True  # only the tape mends the gradients of a layer that gets no rows
        if isinstance(node, ast.Constant) and node.value in ("grad", "requires_grad", "backward"):
            return True
        if flow.api(node) == "torch.autograd.Variable" and len(getattr(node, "args", ())) > 1:
            return True
    reads = flow.loads["requires_grad"]
    is_filtered = all(isinstance(flow.parents[read], (ast.comprehension, ast.Lambda)) for read in reads)
    return bool(flow.stores["requires_grad"] or flow.loads["from_pretrained"]) or not is_filtered


def _may_run_a_layer(flow: Flow, function: ast.expr) -> bool:
    """The batches that it makes may then carry a history."""
    target = flow.value(function).target
    code = ast.walk(target.node if isinstance(target, (Scope, ClassInfo)) else function)
    return any(flow.value(node).may_be(Kind.MODULE) for node in code)


def find_steps(flow: Flow) -> list[Step]:
    """All of the program's steps, or none: one program takes one form."""
    if needs_tape(flow):
        return []
    coverage, steps = Coverage(flow), []
    for use in flow.loads["backward"]:
        if (step := _step_at(flow, coverage, use)) is None:
            return []
        if step.scope.module.is_shipped and not step.scope.module.is_script:
            return []
        steps.append(step)
    updates = {_call_of(step.update).func for step in steps}
    others = (use for use in flow.loads["step"] if isinstance(use, ast.Attribute) and use not in updates)
    clips = {clip for step in steps for clip in step.clips}
    if any(_may_step_an_optimizer(flow, use) for use in others) or any(
        flow.api(node) == _CLIP and node not in clips for node in flow.scope_of
    ):
        return []
    # Clearing after the update leaves a step open to the gradients that other steps leave behind.
    if len(steps) > 1 and any(step.clear.lineno > step.update.lineno for step in steps):
        return []
    return [] if any(last_name(node) == "backward" for step in steps for node in step.code) else steps


def _may_step_an_optimizer(flow: Flow, use: ast.Attribute) -> bool:
    owner, call = flow.value(use.value), flow.parents[use]
    if (
        "lr_scheduler" in (owner.api or "") + flow.class_of(use.value)
        or owner.project_class
        or not owner.may_be(Kind.OBJECT | Kind.UNKNOWN)
    ):
        return False
    return bool(owner.api) or (isinstance(call, ast.Call) and call.func is use and not call.args)


def _call_of(statement: ast.stmt) -> ast.Call:
    assert isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return statement.value


def _receiver(statement: ast.stmt, method: str) -> ast.expr | None:
    """X, if the statement is `X.method()`."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == method:
        if not call.args and all(k.arg == "set_to_none" and literal(k.value) is True for k in call.keywords):
            return call.func.value
    return None


def network_of(flow: Flow, parameters: ast.expr) -> Place | None:
    """The origin of X, if the expression is `X.parameters()`."""
    if flow.api(parameters) == "Module.parameters" and not flow.program.defines("parameters"):
        assert isinstance(parameters, ast.Call) and isinstance(parameters.func, ast.Attribute)
        return None if parameters.args or parameters.keywords else flow.origin(parameters.func.value)
    return None


def _step_at(flow: Flow, coverage: Coverage, use: ast.expr) -> Step | None:
    backward = next(node for node in flow.ancestors(use) if isinstance(node, ast.stmt))
    loss = _receiver(backward, "backward")
    block = next(block for block in blocks_of(flow.parents[backward]) if backward in block)
    at = block.index(backward)
    end = next((i for i in range(at, len(block)) if _is_update(flow, block[i])), None)
    if not isinstance(loss, ast.Name) or end is None or not _is_laid_out_plainly(flow, block):
        return None
    optimizer = _receiver(block[end], "step")
    assert optimizer is not None
    origin = flow.origin(optimizer)
    makers = flow.makers(origin) if origin else []
    if len(makers) != 1 or not flow.api(makers[0]).startswith("torch.optim.") or not makers[0].args:
        return None
    network = network_of(flow, makers[0].args[0])
    if network is None or _is_replaced(flow, network, makers[0]):
        # Which network it is does not matter to an optimizer that ignores zeros, and clears its own gradients.
        if flow.api(makers[0].args[0]) != "Module.parameters" or not _ignores_zeros(flow, makers[0]):
            return None
        network = None
    candidates = [*reversed(block[:at]), *block[end + 1 : end + 2]]
    clear = next(
        (s for s in candidates if (x := _receiver(s, "zero_grad")) and flow.origin(x) in (origin, network or origin)),
        None,
    )
    between = [node for statement in block[at + 1 : end] for node in ast.walk(statement)]
    clips = [node for node in between if isinstance(node, ast.Call) and flow.api(node) == _CLIP]
    if clear is None or any(isinstance(node, _JUMPS) or last_name(node) == "zero_grad" for node in between):
        return None
    if not all(network and _is_plain_clip(flow, clip, network) for clip in clips):
        return None
    last = next((i for i in reversed(range(at)) if loss.id in assigned_names([block[i]])), None)
    if last is None or any(
        _writes_in_place(node) for statement in block[last + 1 : at] for node in ast.walk(statement)
    ):
        return None
    for first in reversed(range(last + 1)):
        forward = block[first : last + 1]
        if not all(map(_is_movable, forward)):
            return None
        code = code_of(flow, forward)
        if is_self_contained(flow, [statement for statement in forward if statement is not clear], code):
            step = Step(
                flow.scope_of[backward], forward, [], [loss.id], clear, backward, block[end], optimizer, clips,
                _anchor(flow, forward[0], optimizer), makers[0], code,
            )  # fmt: skip
            is_equal = _ignores_zeros(flow, makers[0]) or (
                network and coverage.reaches_all_of(network, forward, loss.id)
            )
            return step if is_equal and _connect(flow, step) else None
    return None


def _is_replaced(flow: Flow, network: Place, optimizer: ast.Call) -> bool:
    """The variable may get another network after the optimizer has taken the parameters of the first."""
    makers = flow.makers(network)
    return len(makers) > 1 and any(
        flow.scope_of[maker] is not flow.scope_of[optimizer] or maker.lineno > optimizer.lineno for maker in makers
    )


def _is_update(flow: Flow, statement: ast.stmt) -> bool:
    api = flow.class_of(receiver) if (receiver := _receiver(statement, "step")) else ""
    return api.startswith("torch.optim.") and "lr_scheduler" not in api


def _is_laid_out_plainly(flow: Flow, block: list[ast.stmt]) -> bool:
    """One statement to a line, outside a class body."""
    holder = flow.parents[block[0]]
    on_own_lines = all(a.end_lineno != b.lineno for a, b in zip(block, block[1:]))
    return on_own_lines and not any(isinstance(node, ast.ClassDef) for node in (holder, *flow.ancestors(block[0])))


def _is_plain_clip(flow: Flow, clip: ast.Call, network: Place) -> bool:
    is_simple = all(keyword.arg in ("max_norm", "norm_type") for keyword in clip.keywords) and 0 < len(clip.args) < 4
    return is_simple and isinstance(flow.parents[clip], ast.Expr) and network_of(flow, clip.args[0]) == network


def _ignores_zeros(flow: Flow, maker: ast.Call) -> bool:
    """Plain SGD leaves a parameter where it is, whether its gradient is zero or missing."""
    is_plain = len(maker.args) < 3 and all(keyword.arg == "lr" for keyword in maker.keywords)
    may_change = any(flow.loads[name] for name in ("param_groups", "OneCycleLR", "CyclicLR"))
    return flow.api(maker) == "torch.optim.SGD" and is_plain and not may_change


def _writes_in_place(node: ast.AST) -> bool:
    is_item_store = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
    return is_item_store or (isinstance(node, ast.Attribute) and node.attr.endswith("_"))


def _is_movable(statement: ast.stmt) -> bool:
    for node in ast.walk(statement):
        is_text = isinstance(node, (ast.Constant, ast.JoinedStr)) and node.lineno != node.end_lineno
        if is_text or isinstance(node, _IMMOVABLE) or last_name(node) in ("super", "locals", "vars", "exec"):
            return False
    return True


def _anchor(flow: Flow, first: ast.stmt, optimizer: ast.expr) -> ast.stmt:
    anchor, place = first, flow.place(optimizer)
    if any(
        flow.scope_of[node] is not place[0] and flow.scope_of[node].name != "__init__" for node in flow.bindings(place)
    ):
        return anchor  # a call in the loop may put another optimizer in its place
    words = {last_name(node) for node in ast.walk(optimizer)} - {""}
    for outer in flow.ancestors(first):
        if not isinstance(outer, (ast.For, ast.While, ast.With)):
            break
        if not isinstance(outer, ast.With):
            stored = (n for n in ast.walk(outer) if isinstance(getattr(n, "ctx", None), (ast.Store, ast.Del)))
            if words & set(map(last_name, stored)):
                break
            anchor = outer
    return anchor


def _connect(flow: Flow, step: Step) -> bool:
    """Choose the function's parameters and results. False if a variable cannot pass through them."""
    scope, bound = step.scope, set[str]()
    free = free_names([statement for statement in step.forward if statement is not step.clear], bound)
    assigned = assigned_names(step.forward)
    varying = assigned_names([step.anchor]) if step.anchor is not step.forward[0] else []
    for read in free:
        is_sure = not any(isinstance(outer, (ast.If, ast.IfExp)) for outer in _within(flow, read, step.forward))
        if read.id in assigned and not is_sure:
            return False
        is_batch = read.id in varying or (flow.value(read).acts_as_tensor and flow.place(read)[0] is scope)
        if read.id not in step.inputs and (read.id in assigned or (is_batch and is_sure)):
            step.inputs.append(read.id)
    for name in assigned:
        is_shared = any(
            flow.place(use) == (scope, name) and flow.scope_of[use] is not scope for use in flow.loads[name]
        )
        if (scope, name) in flow.declared or is_shared:
            return False
        if name not in step.outputs and (name in step.inputs or liveness(scope).is_read_after(name, step.forward[-1])):
            step.outputs.append(name)
    if not _can_be_auxiliary(flow, step):
        return False
    is_stable = not any(last_name(node) in assigned for node in ast.walk(step.optimizer))
    return is_stable and all(name in bound or name in step.inputs for name in step.outputs)


def _can_be_auxiliary(flow: Flow, step: Step) -> bool:
    """`has_aux` needs a second tensor among the results, so whatever may be something else stays on the tape."""
    nodes = (node for statement in step.forward for node in ast.walk(statement))
    stored = (node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return all(flow.value(name).is_a(Kind.TENSOR) for name in stored if name.id in step.outputs[1:])


def _within(flow: Flow, node: ast.AST, statements: list[ast.stmt]) -> list[ast.AST]:
    """The nodes around `node`, up to the one of `statements` that holds it."""
    found = []
    while node not in statements:
        found.append(node := flow.parents[node])
    return found
