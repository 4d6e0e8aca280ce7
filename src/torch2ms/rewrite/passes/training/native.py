"""Choose MindSpore's own optimizers and schedules where the program cannot tell them from PyTorch's."""

from __future__ import annotations

import ast
import re

from ....analysis.binding import literal
from ....analysis.machine import AGREES, UNTRIED, USUAL
from ....analysis.values import Kind
from .flow import Flow, last_name
from .steps import Step

_OPTIM = "ms.experimental.optim"
#: The parameters, after the first, that MindSpore's class of the same name has in the same order and with the same
#: effect. Adam is missing for its eps; the cosine schedule, because in float32 a long one ends in 0 / 0.
_EQUAL = {
    "SGD": ("lr", "momentum", "dampening", "weight_decay", "nesterov"),
    "AdamW": ("lr", "betas", "eps", "weight_decay"),
    "RMSprop": ("lr", "alpha", "eps", "weight_decay", "momentum"),
    "Adadelta": ("lr", "rho", "eps", "weight_decay"),
    "Adamax": ("lr", "betas", "eps", "weight_decay"),
    "lr_scheduler.StepLR": ("step_size", "gamma"),
    "lr_scheduler.MultiStepLR": ("milestones", "gamma"),
}
#: Members that only PyTorch's optimizers and schedules have, or that hold other types in MindSpore's.
_MEMBERS = (
    "param_groups", "state_dict", "load_state_dict", "state", "defaults", "add_param_group", "zero_grad", "get_lr",
    "get_last_lr", "last_epoch",
)  # fmt: skip
#: With these, parameters may be of other dtypes or strided, or share a name, which MindSpore's optimizers refuse.
_UNUSUAL_PARAMETERS = re.compile(
    r"double|half|float(16|64)|complex|Parameter|Module(List|Dict)|add_module|set_default|torchvision\.models|_norm$"
)


def native_forms(flow: Flow, steps: list[Step]) -> dict[ast.Call, str]:
    """Templates over `{arguments}`, `{first}` and PyTorch's parameter names, for the calls that become native."""
    calls = [node for node in flow.scope_of if isinstance(node, ast.Call) and flow.api(node).startswith("torch.optim.")]
    arguments = {call: arguments_of(flow, call) for call in calls}
    if None in arguments.values() or not _has_plain_parameters(flow) or _is_looked_into(flow, steps):
        return {}
    if any(flow.program.machine.outcome(flow.api(call), USUAL) not in (AGREES, UNTRIED) for call in calls):
        return {}
    forms = {}
    for call, given in arguments.items():
        name = flow.api(call).removeprefix("torch.optim.")
        assert given is not None
        forms[call] = f"{_OPTIM}.{name}({{arguments}})"
        if name == "SGD" and not flow.program.uses("torch.optim.lr_scheduler"):
            if set(given) == {"lr"}:
                forms[call] = "nn.SGD({first}, learning_rate={lr})"
            elif set(given) == {"lr", "momentum"} and isinstance(literal(given["momentum"]), float):
                forms[call] = "nn.Momentum({first}, learning_rate={lr}, momentum={momentum})"
    return forms


def arguments_of(flow: Flow, call: ast.Call) -> dict[str, ast.expr] | None:
    """The arguments after the first, by name; None unless MindSpore's class takes them all as they are."""
    name = flow.api(call).removeprefix("torch.optim.")
    names = _EQUAL.get(name, ())
    given = dict(zip(names, call.args[1:])) | {keyword.arg or "": keyword.value for keyword in call.keywords}
    if not names or not call.args or len(call.args) > len(names) + 1 or not set(given) <= set(names):
        return None
    if (name == "SGD" and "lr" not in given) or any(isinstance(argument, ast.Starred) for argument in call.args):
        return None
    return given if all(_is_accepted(flow, key, node) for key, node in given.items()) else None


def _is_accepted(flow: Flow, name: str, node: ast.expr) -> bool:
    """MindSpore checks types strictly, so an option must be a literal, or one that argparse makes of the right type."""
    wanted = {"step_size": int, "nesterov": bool, "milestones": tuple, "betas": tuple}.get(name, float)
    value = literal(node)
    if name == "milestones":
        return isinstance(node, ast.List) and isinstance(value, tuple) and all(type(each) is int for each in value)
    if name == "betas":
        return isinstance(node, ast.Tuple) and isinstance(value, tuple) and all(type(each) is float for each in value)
    if flow.value(node).is_a({float: Kind.FLOAT, int: Kind.INT, bool: Kind.BOOL}[wanted]):
        return True
    if not isinstance(node, ast.Attribute) or (flow.stores[node.attr] and flow.bindings((None, node.attr))):
        return False
    options = [flow.parents[use] for use in flow.loads["add_argument"]]
    for option in (each for each in options if isinstance(each, ast.Call)):
        if f"--{node.attr}".replace("_", "-") in (str(literal(flag)).replace("_", "-") for flag in option.args):
            keywords = {keyword.arg: keyword.value for keyword in option.keywords}
            is_typed = "type" in keywords and last_name(keywords["type"]) == wanted.__name__ and "nargs" not in keywords
            return is_typed and "default" in keywords and type(literal(keywords["default"])) is wanted
    return False


def _has_plain_parameters(flow: Flow) -> bool:
    if any(_UNUSUAL_PARAMETERS.search(api) for api in flow.program.apis if "clip_grad" not in api):
        return False
    for node in flow.scope_of:
        # A compiled optimizer goes on writing to the old memory of a parameter that has been given new data.
        if flow.api(node).startswith("torch.nn.init.") or last_name(node) == "reset_parameters":
            if flow.scope_of[node].name != "__init__":
                return False
        elif (
            isinstance(node, ast.Attribute) and node.attr in ("data", "weight", "bias") and type(node.ctx) is ast.Store
        ):
            return False
        if isinstance(node, (ast.Subscript, ast.Attribute)) and flow.value(node.value).may_be(Kind.MODULE):
            is_edit = isinstance(node, ast.Subscript) and (
                isinstance(node.slice, ast.Slice) or type(node.ctx) is ast.Store
            )
            is_graft = isinstance(getattr(node, "ctx", None), ast.Store) and last_name(node.value) != "self"
            if is_edit or is_graft or last_name(node) in ("append", "extend", "insert"):
                return False
    return True


def _is_looked_into(flow: Flow, steps: list[Step]) -> bool:
    """The program does more with an optimizer or a schedule than to hand it on and step it."""
    clears = {node for step in steps for node in ast.walk(step.clear)}
    for use in (use for name in _MEMBERS for use in flow.loads[name] + flow.stores[name] if use not in clears):
        if isinstance(use, ast.Attribute) and flow.value(use.value).may_be(Kind.UNKNOWN | Kind.OBJECT):
            return True
    for node in flow.scope_of:
        value = flow.value(node)
        if not isinstance(node, ast.expr) or not value.may_be(Kind.OBJECT | Kind.UNKNOWN) or node in clears:
            continue
        if not (value.api or flow.class_of(node)).startswith("torch.optim."):
            continue
        holder = flow.parents[node]
        holder = flow.parents[holder] if isinstance(holder, ast.keyword) else holder
        if isinstance(holder, ast.Attribute):
            call = flow.parents[holder]
            if holder.attr != "step" or not isinstance(call, ast.Call) or call.args or call.keywords:
                return True
        elif isinstance(holder, ast.Call):
            if not flow.callees(holder) and not flow.api(holder).startswith("torch.optim.lr_scheduler"):
                return True
        elif not isinstance(holder, ast.Assign):
            return True
    return False
