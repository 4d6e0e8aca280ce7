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
#: The schedules of `ms_support` that set nothing but the rate, with the number of their parameters before `last_epoch`.
_RATE_SCHEDULES = {
    "StepLR": 3, "MultiStepLR": 3, "ExponentialLR": 2, "ConstantLR": 3, "LinearLR": 4, "PolynomialLR": 3,
    "CosineAnnealingLR": 3, "CosineAnnealingWarmRestarts": 4, "LambdaLR": 2, "MultiplicativeLR": 2,
}  # fmt: skip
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
    if not _has_plain_parameters(flow):
        return {}
    calls = [node for node in flow.scope_of if isinstance(node, ast.Call) and flow.api(node).startswith("torch.optim.")]
    inspected = _inspected(flow, steps, calls)
    equal = [call for call in calls if call not in inspected and _has_an_equal(flow, call)]
    schedules = {call: _makers(flow, call.args[0], calls) for call in calls if _sets_only_rates(flow, call)}
    forms = {}
    for call in (call for call in equal if call not in schedules):
        own = [schedule for schedule, optimizers in schedules.items() if call in optimizers]
        forms[call] = _form(flow, call, is_scheduled=bool(own))
    for schedule, optimizers in schedules.items():
        # A native schedule needs a native optimizer, and would not see the rates that a second schedule sets.
        is_alone = not any(other is not schedule and optimizers & rest for other, rest in schedules.items())
        if schedule not in inspected and is_alone and optimizers and optimizers <= forms.keys():
            if schedule in equal:
                forms[schedule] = _form(flow, schedule, is_scheduled=True)
            elif flow.api(schedule).endswith(".CosineAnnealingLR"):
                if {keyword.arg for keyword in schedule.keywords} <= {"T_max", "eta_min"}:
                    forms[schedule] = "ms_support.CosineSchedule({arguments})"
    return forms


def _has_an_equal(flow: Flow, call: ast.Call) -> bool:
    is_trusted = flow.program.machine.outcome(flow.api(call), USUAL) in (AGREES, UNTRIED)
    return is_trusted and arguments_of(flow, call) is not None


def _form(flow: Flow, call: ast.Call, is_scheduled: bool) -> str:
    name, given = flow.api(call).removeprefix("torch.optim."), arguments_of(flow, call) or {}
    if name == "SGD" and not is_scheduled:
        if set(given) == {"lr"}:
            return "nn.SGD({first}, learning_rate={lr})"
        if set(given) == {"lr", "momentum"} and isinstance(literal(given["momentum"]), float):
            return "nn.Momentum({first}, learning_rate={lr}, momentum={momentum})"
    return f"{_OPTIM}.{name}({{arguments}})"


def _sets_only_rates(flow: Flow, call: ast.Call) -> bool:
    """The call makes a schedule that can drive a native optimizer. One that resumes needs `initial_lr`."""
    limit = _RATE_SCHEDULES.get(flow.api(call).removeprefix("torch.optim.lr_scheduler."), 0)
    is_plain = not any(isinstance(argument, ast.Starred) for argument in call.args)
    return 0 < len(call.args) <= limit and is_plain and not {None, "last_epoch"} & {each.arg for each in call.keywords}


def _makers(flow: Flow, node: ast.expr, calls: list[ast.Call]) -> set[ast.Call]:
    """Those of the calls that may have made this object."""
    made = [node] if isinstance(node, ast.Call) else flow.makers(origin) if (origin := flow.origin(node)) else []
    if made and all(call in calls for call in made):
        return set(made)
    api = flow.value(node).api if flow.value(node).is_a(Kind.OBJECT) else None
    return {call for call in calls if flow.api(call) == api} or set(calls)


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


def _inspected(flow: Flow, steps: list[Step], calls: list[ast.Call]) -> set[ast.Call]:
    """The optimizers and schedules with which the program does more than to hand them on and step them."""
    clears = {node for step in steps for node in ast.walk(step.clear)}
    found: set[ast.Call] = set()
    for use in (use for name in _MEMBERS for use in flow.loads[name] + flow.stores[name] if use not in clears):
        if isinstance(use, ast.Attribute) and flow.value(use.value).may_be(Kind.UNKNOWN | Kind.OBJECT):
            found |= _makers(flow, use.value, calls)
    for node in flow.scope_of:
        value = flow.value(node)
        if not isinstance(node, ast.expr) or not value.may_be(Kind.OBJECT | Kind.UNKNOWN) or node in clears:
            continue
        makers = flow.makers(origin) if not value.api and (origin := flow.origin(node)) else []
        is_one = (value.api or "").startswith("torch.optim.") or any(call in calls for call in makers)
        if is_one and not _is_handed_on(flow, node):
            is_schedules_own = last_name(flow.parents[node]) == "optimizer"
            found |= set(calls) if is_schedules_own else _makers(flow, node, calls)
    return found


def _is_handed_on(flow: Flow, node: ast.expr) -> bool:
    holder = flow.parents[node]
    holder = flow.parents[holder] if isinstance(holder, ast.keyword) else holder
    if isinstance(holder, ast.Attribute):
        call = flow.parents[holder]
        return holder.attr == "step" and isinstance(call, ast.Call) and not call.args and not call.keywords
    if isinstance(holder, ast.Call):
        return bool(flow.callees(holder)) or (_sets_only_rates(flow, holder) and holder.args[0] is node)
    return isinstance(holder, ast.Assign)
