"""Sequential, ModuleList and the other containers."""

from __future__ import annotations

import ast
import re

from ...analysis import facts
from ...analysis.binding import Argument
from ...analysis.syntax import callee_name
from ...analysis.values import MODULE, NONE, PARAMETER, STR, Kind, Value, layer, sequence_of, tuple_of
from ..model import RUNTIME, SAME, Call, Rule
from .facts import fits_a_cell, is_own_class

_SEQUENTIAL, _LIST = "torch.nn.Sequential", "torch.nn.ModuleList"
#: The end of a computed name such as f"{stage}/conv".
_SLASHED = re.compile(r"(^|\}|%[sd])/\w+$")
_SEQ = "net = same(nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 2)))\n"
_LAYERS = "net = same(nn.ModuleList([nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 2)]))\n"
_RUN_SEQ = "\nnet(x(3, 2)), list(net.state_dict())"
_RUN_LIST = "\n[m(x(3, 2)) for m in net if m is not None], list(net.state_dict())"


def _sequential(call: Call) -> str:
    """A SequentialCell takes the same arguments, but refuses names that a Cell has or that are not ASCII words."""
    members = call["args"].members
    if members is None or call.node is None:
        return RUNTIME
    written = [node for member in members if member.may_be(Kind.DICT) and member.node for node in ast.walk(member.node)]
    names = [node.value for node in written if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    may_hold_slash = bool(written) and any(map(_SLASHED.search, facts.strings(call.program)))
    return "nn.SequentialCell(...)" if all(map(fits_a_cell, names)) and not may_hold_slash else RUNTIME


def _may_hold_none(modules: Argument) -> bool:
    return modules.value.item is not None and modules.value.item.may_be(Kind.NONE)


def _as_list(modules: Argument) -> str:
    """A CellList takes nothing but a list."""
    node = modules.node
    is_list = isinstance(node, (ast.List, ast.ListComp)) or callee_name(node) == "list"
    is_list = is_list or (isinstance(node, ast.BinOp) and isinstance(node.left, (ast.List, ast.ListComp)))
    return "{modules}" if is_list else "list({modules})"


def _module_list(call: Call) -> str:
    modules = call["modules"]
    if not modules.given:
        return "nn.CellList()"
    if modules.may_be(Kind.NONE) or _may_hold_none(modules) or isinstance(call.parent, ast.BinOp):
        return RUNTIME
    return f"nn.CellList({_as_list(modules)})"


def _append(call: Call) -> str:
    """MindSpore's `append` gives None."""
    is_plain = call.is_statement and not call["module"].may_be(Kind.NONE)
    return "{self}.append({module})" if is_plain or is_own_class(call["self"]) else RUNTIME


def _extend(call: Call) -> str:
    modules = call["modules"]
    return RUNTIME if _may_hold_none(modules) else f"{{self}}.extend({_as_list(modules)})"


def _receiver(call: Call) -> Value:
    return call["self"].value


def _list_rules(api: str, start: str, run: str) -> list[Rule]:
    return [
        Rule(
            f"{api}.append",
            "self, module",
            _append,
            returns=_receiver,
            runtime="append_module",
            samples=(start + "net.append(nn.ReLU())\nnet.append(module=nn.Tanh()).append(nn.Sigmoid())" + run,),
        ),
        Rule(
            f"{api}.extend",
            "self, modules",
            _extend if api == _LIST else RUNTIME,
            returns=_receiver,
            runtime="extend_modules",
            samples=(start + "net.extend([nn.ReLU()])\nnet.extend(nn.Tanh() for _ in range(2))" + run,),
        ),
        Rule(
            f"{api}.insert",
            "self, index, module",
            "{self}.insert({index}, {module})" if api == _LIST else RUNTIME,
            returns=NONE if api == _LIST else _receiver,
            runtime="insert_module",
            samples=(start + "net.insert(0, nn.ReLU())\nnet.insert(index=2, module=nn.Sigmoid())" + run,),
        ),
        Rule(f"{api}.pop", "self, key", RUNTIME, MODULE, runtime="pop_module", samples=(start + "net.pop(1)" + run,)),
    ]


def _dict_rules(api: str, item: Value, start: str) -> list[Rule]:
    results = {"keys": STR, "values": item, "items": tuple_of(STR, item)}
    return [
        Rule(f"{api}.{name}", "self", SAME, sequence_of(result), samples=(f"{start}len(list(table.{name}()))",))
        for name, result in results.items()
    ]


_MODULE_DICT = "table = nn.ModuleDict({'b': nn.Sequential(nn.Linear(2, 2)), 'cells': nn.Linear(2, 1), 'a': None})\n"
_PARAMETER_DICT = "table = nn.ParameterDict({'b': nn.Parameter(torch.ones(2)), 'a': torch.zeros(1)})\n"

RULES = [
    Rule(
        _SEQUENTIAL,
        "*args",
        _sequential,
        returns=layer(_SEQUENTIAL, MODULE),
        runtime="Sequential",
        native="nn.SequentialCell",
        trap="A SequentialCell keeps running the old layer after `seq.name = new`.",
        samples=(
            _SEQ + "net(x(3, 2)), net[1:](x(3, 2)), net[-1](x(3, 2)), len(net), list(net.state_dict())",
            "nn.Sequential()(x(2)), same(nn.Sequential(*[nn.Linear(2, 2) for _ in range(2)]))(x(3, 2))",
            "from collections import OrderedDict\n"
            "net = same(nn.Sequential(OrderedDict([('fc', nn.Linear(2, 2)), ('act', nn.ReLU())])))\n"
            "net.act = nn.Tanh()\nnet.fc.bias, net(x(3, 2))",
            "from collections import OrderedDict\n"
            "net = same(nn.Sequential(OrderedDict({'layer 1': nn.Linear(2, 2)})))" + _RUN_SEQ,
            "class Block(nn.Sequential):\n"
            "    def __init__(self):\n"
            "        super().__init__(nn.Linear(2, 2))\n"
            "        self.add_module('act', nn.Tanh())\n"
            "        self.out = nn.Linear(2, 2)\n"
            "net = same(Block())\nnet[1] = nn.Sigmoid()" + _RUN_SEQ,
            _SEQ + "del net[1]\nnet[0] = nn.ReLU()" + _RUN_SEQ,
        ),
    ),
    Rule(
        _LIST,
        "modules=None",
        _module_list,
        returns=layer(_LIST, MODULE),
        runtime="ModuleList",
        native="nn.CellList",
        trap="Layers appended to a CellList, or sliced from it, can end up with duplicate parameter names.",
        samples=(
            _LAYERS + "net += [nn.ReLU()]\nnet = net[1:]" + _RUN_LIST,
            "net = same(nn.ModuleList(nn.Linear(2, 2) for _ in range(2)))" + _RUN_LIST,
            "net = same(nn.ModuleList(modules=[None, nn.Linear(2, 2)]))" + _RUN_LIST,
            "net = nn.ModuleList()\nnet.append(None)\nnet.append(same(nn.Linear(2, 2)))" + _RUN_LIST,
        ),
    ),
    *_list_rules(_SEQUENTIAL, _SEQ, _RUN_SEQ),
    *_list_rules(_LIST, _LAYERS, _RUN_LIST),
    Rule(
        "torch.nn.ModuleDict",
        "modules=None",
        RUNTIME,
        returns=layer("torch.nn.ModuleDict", MODULE),
        runtime="ModuleDict",
        trap="A CellDict cannot hold a container.",
        samples=(
            _MODULE_DICT + "table['c'] = nn.Tanh()\nsame(table)\n"
            "table['cells'](x(3, 2)), list(table), 'c' in table, list(table.state_dict())",
            "table = nn.ModuleDict([['a', nn.ReLU()]])\ntable.update({'b': nn.Tanh()})\ntable.pop('a')\nlist(table)",
        ),
    ),
    *_dict_rules("torch.nn.ModuleDict", MODULE, _MODULE_DICT),
    Rule(
        "torch.nn.ParameterList",
        "values=None",
        RUNTIME,
        returns=layer("torch.nn.ParameterList", PARAMETER),
        runtime="ParameterList",
        trap="The entries of a ParameterTuple are saved as `Parameter$1`, `Parameter$2`.",
        samples=(
            "ps = nn.ParameterList([nn.Parameter(torch.ones(2)), None, torch.zeros(1)])\n"
            "ps.append(nn.Parameter(torch.ones(3)))\nsame(ps)\n"
            "ps[-1] * 2, len(ps[1:]), list(ps), dict(ps.state_dict())",
        ),
    ),
    Rule(
        "torch.nn.ParameterDict",
        "parameters=None",
        RUNTIME,
        returns=layer("torch.nn.ParameterDict", PARAMETER),
        runtime="ParameterDict",
        samples=(
            _PARAMETER_DICT + "table['c'] = nn.Parameter(torch.ones(3))\nsame(table)\n"
            "table['b'] * 2, list(table), table.get('d'), list(table.state_dict().items())",
        ),
    ),
    *_dict_rules("torch.nn.ParameterDict", PARAMETER, _PARAMETER_DICT),
]
