"""The methods that list a module's parameters, buffers and children, and its state dictionary."""

from __future__ import annotations

import ast

from ...analysis import facts
from ...analysis.syntax import callee_name
from ...analysis.values import MODULE, NONE, PARAMETER, STR, UNKNOWN, VIEW, Trait, dict_of, sequence_of, tuple_of
from ...quirks.modules import NEW_MEMORY
from ..model import RUNTIME, SAME, Call, Rule
from .facts import (
    RECURRENT,
    RENAMED,
    WIDER,
    WITH_INNER_CELLS,
    WITH_STATISTICS,
    is_own_class,
    keeps_names,
    lacks,
)

_BUFFER = VIEW
_CONTAINERS = tuple(f"torch.nn.{name}" for name in ("Module", "Sequential", "ModuleList", "ModuleDict"))
_PLAIN = "net = same(nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Sequential(nn.Linear(3, 1))))\n"
_MIXED = (
    "net = same(nn.Sequential(nn.Conv1d(2, 3, 2), nn.BatchNorm1d(3), nn.BatchNorm3d(2), nn.LSTM(2, 2, 2),"
    " nn.Sequential(nn.Embedding(4, 2), nn.LayerNorm(2), nn.PReLU())))\n"
)


def _on_both(expression: str) -> tuple[str, str]:
    return _PLAIN + expression, _MIXED + expression


def _parameters(call: Call) -> str:
    if lacks(call, WITH_STATISTICS, RECURRENT):
        return "{self}.get_parameters(expand={recurse?})"
    if lacks(call, RECURRENT) and callee_name(call.parent) != "next":
        return RUNTIME if facts.freezes_parameters(call.program).is_possible else "{self}.trainable_params({recurse?})"
    return RUNTIME


def _named_parameters(call: Call) -> str:
    if lacks(call, RENAMED, RECURRENT) and keeps_names(call) and not call["remove_duplicate"].given:
        return "{self}.parameters_and_names(name_prefix={prefix?}, expand={recurse?})"
    return RUNTIME


def _buffers(call: Call) -> str:
    return SAME if lacks(call, WITH_STATISTICS) and keeps_names(call) else RUNTIME


def _shows_own_children(call: Call) -> bool:
    receiver = call["self"]
    is_no_layer = receiver.value.api in ("torch.nn.Sequential", "torch.nn.ModuleList") or is_own_class(receiver)
    return callee_name(call.parent) != "next" and (is_no_layer or lacks(call, WITH_INNER_CELLS))


def _named_children(call: Call) -> str:
    return "{self}.name_cells().items()" if _shows_own_children(call) and keeps_names(call) else RUNTIME


def _modules(call: Call) -> str:
    """`cells_and_names` leaves out empty containers, which a loop that picks layers by their class does not miss."""
    is_native = isinstance(call.parent, ast.For) and all(_picks_layers(call, each) for each in call.parent.body)
    return "dict({self}.cells_and_names()).values()" if is_native and lacks(call, WITH_INNER_CELLS) else RUNTIME


def _picks_layers(call: Call, statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.If):
        return False
    is_about_classes = any(callee_name(node) in ("isinstance", "type") for node in ast.walk(statement.test))
    is_negated = any(isinstance(node, (ast.Not, ast.NotEq, ast.NotIn, ast.IsNot)) for node in ast.walk(statement.test))
    has_container = any(call.value_of(node).api in _CONTAINERS for node in ast.walk(statement.test))
    is_picky = is_about_classes and not is_negated and not has_container
    return is_picky and all(_picks_layers(call, each) for each in statement.orelse)


def _has_native_state(call: Call) -> bool:
    return lacks(call, RENAMED, WIDER, RECURRENT) and keeps_names(call)


def _state_dict(call: Call) -> str:
    """`Cell.state_dict` holds the parameters themselves, which is the same to code that only stores or lists them."""
    parent = call.parent
    is_stored = isinstance(parent, ast.Dict) or callee_name(parent) in ("save", "load_state_dict", "sorted", "list")
    is_listed = isinstance(parent, ast.Attribute) and parent.attr == "keys"
    return SAME if (is_stored or is_listed) and _has_native_state(call) else RUNTIME


def _load_state_dict(call: Call) -> str:
    return SAME if _has_native_state(call) and not call.meets(NEW_MEMORY) and not call["assign"].given else RUNTIME


RULES = [
    Rule(
        "Module.parameters",
        "self, recurse=True",
        _parameters,
        returns=sequence_of(PARAMETER),
        runtime="parameters",
        trap="`get_parameters` also gives BatchNorm's moving statistics, and `trainable_params` no frozen parameter.",
        samples=(
            *_on_both("[p.sum() for p in net.parameters()], len(list(net.parameters(recurse=False)))"),
            "[p * 2 for p in same(nn.Sequential(nn.BatchNorm1d(2), nn.Linear(2, 2))).parameters()]",
            "next(same(nn.BatchNorm1d(2)).parameters(True))",
            "net = same(nn.BatchNorm1d(2))\nnet.weight.requires_grad = False\nlist(net.parameters())",
        ),
    ),
    Rule(
        "Module.named_parameters",
        "self, prefix='', recurse=True, remove_duplicate=True",
        _named_parameters,
        returns=sequence_of(tuple_of(STR, PARAMETER)),
        runtime="named_parameters",
        trap='A test such as `"bias" in name` misses the `beta` of a norm layer.',
        samples=(
            *_on_both("[(name, p.sum()) for name, p in net.named_parameters()]"),
            *_on_both("[name for name, _ in net[0].named_parameters('top', recurse=False)]"),
            "a = nn.Linear(2, 2)\n[name for name, _ in nn.Sequential(a, a).named_parameters(remove_duplicate=False)]",
        ),
    ),
    Rule(
        "Module.buffers",
        "self, recurse=True",
        _buffers,
        returns=sequence_of(_BUFFER),
        runtime="buffers",
        samples=_on_both("net.register_buffer('b', torch.ones(2))\nlist(net.buffers()), list(net.buffers(False))"),
    ),
    Rule(
        "Module.named_buffers",
        "self, prefix='', recurse=True, remove_duplicate=True",
        _buffers,
        returns=sequence_of(tuple_of(STR, _BUFFER)),
        runtime="named_buffers",
        samples=_on_both("net[0].register_buffer('b', torch.ones(2))\nlist(net.named_buffers(prefix='top'))"),
    ),
    Rule(
        "Module.children",
        "self",
        lambda call: "{self}.cells()" if _shows_own_children(call) else RUNTIME,
        returns=sequence_of(MODULE),
        runtime="children",
        samples=(*_on_both("[len(list(m.children())) for m in net.children()]"), _PLAIN + "next(net.children()).bias"),
    ),
    Rule(
        "Module.named_children",
        "self",
        _named_children,
        returns=sequence_of(tuple_of(STR, MODULE)),
        runtime="named_children",
        samples=_on_both("[(name, list(dict(m.named_children()))) for name, m in net.named_children()]"),
    ),
    Rule(
        "Module.modules",
        "self",
        _modules,
        returns=sequence_of(MODULE),
        runtime="modules",
        trap="`cells_and_names` also shows the cells inside BatchNorm3d and the recurrent layers.",
        samples=(
            *_on_both("seen = []\nfor m in net.modules():\n    seen.append(type(m).__name__)\nseen"),
            _PLAIN + "for m in net.modules():\n    if isinstance(m, nn.Linear):\n        last = m.bias\nlast",
            "count = 0\nfor m in nn.Sequential(nn.Sequential(), nn.ReLU()).modules():\n    count += 1\ncount",
        ),
    ),
    Rule(
        "Module.named_modules",
        "self, memo=None, prefix='', remove_duplicate=True",
        RUNTIME,
        returns=sequence_of(tuple_of(STR, MODULE)),
        runtime="named_modules",
        samples=_on_both("[name for name, _ in net.named_modules()], list(dict(net.named_modules(prefix='top')))"),
    ),
    Rule(
        "Module.apply",
        "self, fn",
        lambda call: SAME if lacks(call, WITH_INNER_CELLS) else RUNTIME,
        returns=lambda call: call["self"].value,
        runtime="apply_to_modules",
        samples=_on_both("seen = []\nnet.apply(lambda m: seen.append(type(m).__name__)) is net, seen"),
    ),
    Rule(
        "Module.state_dict",
        "self, destination=None, prefix='', keep_vars=False",
        _state_dict,
        returns=dict_of(VIEW.adding(Trait.PARAMETER)),
        runtime="state_dict",
        trap="`save_checkpoint(net)` uses `Parameter.name` as the key, which may not be unique, and omits buffers.",
        samples=(
            *_on_both("list(net.state_dict().items()), list(net.state_dict(prefix='top.').keys())"),
            *_on_both("net.state_dict()['0.weight'].fill_(2)\nnet.state_dict()['0.weight']"),
        ),
    ),
    Rule(
        "Module.load_state_dict",
        "self, state_dict, strict=True, assign=False",
        _load_state_dict,
        returns=tuple_of(sequence_of(STR), sequence_of(STR)),
        runtime="load_state_dict",
        trap="`load_param_into_net` only warns of a parameter that the checkpoint lacks.",
        samples=(
            *_on_both("net.load_state_dict({k: v * 2 for k, v in net.state_dict().items()})\ndict(net.state_dict())"),
            *_on_both(
                "result = net.load_state_dict({'0.bias': torch.ones(3), '0.more': torch.ones(1)}, strict=False)\n"
                "result.missing_keys, result.unexpected_keys, net[0].bias"
            ),
        ),
    ),
    Rule(
        "Module._load_from_state_dict",
        "self, state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs",
        RUNTIME,
        returns=NONE,
        runtime="load_own_state",
        samples=(
            "class Norm(nn.BatchNorm1d):\n"
            "    def _load_from_state_dict(self, state, prefix, *rest):\n"
            "        state[prefix + 'weight'] = state.pop(prefix + 'scale')\n"
            "        super()._load_from_state_dict(state, prefix, *rest)\n"
            "net = nn.Sequential(Norm(2))\n"
            "net.load_state_dict({'0.scale': torch.ones(2) * 3}, strict=False).missing_keys, net[0].weight",
        ),
    ),
    Rule(
        "torch.nn.modules.utils.consume_prefix_in_state_dict_if_present",
        "state_dict, prefix",
        RUNTIME,
        returns=NONE,
        runtime="strip_key_prefix",
        samples=(
            "state = {'module.a': 1, 'b': 2}\n"
            "nn.modules.utils.consume_prefix_in_state_dict_if_present(state, 'module.')\nlist(state.items())",
        ),
    ),
    Rule(
        "torch.nn.modules.module._EXTRA_STATE_KEY_SUFFIX",
        form='"_extra_state"',
        returns=STR,
        samples=("torch.nn.modules.module._EXTRA_STATE_KEY_SUFFIX",),
    ),
    Rule(
        "torch.nn.modules.module._IncompatibleKeys",
        "missing_keys, unexpected_keys",
        RUNTIME,
        returns=UNKNOWN,
        runtime="IncompatibleKeys",
        samples=("torch.nn.modules.module._IncompatibleKeys(['a'], []).missing_keys",),
    ),
    Rule(
        "Module.get_submodule",
        "self, target",
        lambda call: "{self}.get_sub_cell({target})" if lacks(call) and keeps_names(call) else RUNTIME,
        returns=MODULE,
        runtime="get_submodule",
        samples=(_PLAIN + "net.get_submodule('2.0').weight, net.get_submodule(target='') is net",),
    ),
    Rule(
        "Module.set_submodule",
        "self, target, module, strict=False",
        RUNTIME,
        returns=NONE,
        runtime="set_submodule",
        samples=(_PLAIN + "net.set_submodule('2.0', nn.Tanh())\nnet(x(4, 2))",),
    ),
    Rule(
        "Module.get_parameter",
        "self, target",
        RUNTIME,
        returns=PARAMETER,
        runtime="get_parameter",
        samples=(_MIXED + "net.get_parameter('2.weight'), net.get_parameter(target='4.1.bias')",),
    ),
    Rule(
        "Module.get_buffer",
        "self, target",
        RUNTIME,
        returns=_BUFFER,
        runtime="get_buffer",
        samples=(_MIXED + "net.get_buffer('2.running_var')",),
    ),
]
