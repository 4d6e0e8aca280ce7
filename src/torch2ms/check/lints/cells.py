"""Cells and layers that are used as PyTorch's modules are."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ... import rules
from ...diagnostics import lints
from ...support.layer_names import CLASS_NAMES, PARAMETER_NAMES
from ..context import Context, Edit, Finding, Use, renamed, start
from ..mindspore_api import is_class, is_layer, is_optimizer, positional, signatures
from ..program import last_name

_NORM_NAMES = {**PARAMETER_NAMES, "SyncBatchNorm": PARAMETER_NAMES["BatchNorm2d"]}
_NORM_NAMES |= {f"InstanceNorm{rank}d": PARAMETER_NAMES["BatchNorm2d"] for rank in (1, 2, 3)}
_TORCH_NAMES = {theirs for names in PARAMETER_NAMES.values() for theirs in names.values()}
#: Parameters of a layer's constructor that may be tensors, or the results of other layers.
_TAKES_TENSOR = re.compile(r".*(?:weight|init|table|rate|scale|sens|param|network|cell|loss).*|w|blank|backbone")
_NN_NAMES = {theirs: f"nn.{ours}" for ours, theirs in CLASS_NAMES.items()} | {
    "Parameter": "ms.Parameter",
    "functional": "ops",
    "init": "mindspore.common.initializer",
}
_CELL_METHODS = {
    "train": "set_train()",
    "eval": "set_train(False)",
    "parameters": "trainable_params()",
    "named_parameters": "parameters_and_names()",
    "named_modules": "cells_and_names()",
    "modules": "cells_and_names()",
    "children": "cells()",
    "forward": "the Cell itself as the function",
    "zero_grad": "nothing: gradients do not pile up",
}
TENSOR_METHODS = {"backward": "ms.value_and_grad", "detach": "ops.stop_gradient", "log_softmax": "ops.log_softmax"}
_OPTIMIZER_METHODS = {"step": "optimizer(gradients)", "zero_grad": "nothing: gradients do not pile up"}


def forward(context: Context) -> Iterator[Finding]:
    for owner in context.module.nodes(ast.ClassDef):
        methods = {member.name: member for member in owner.body if isinstance(member, ast.FunctionDef)}
        if "forward" not in methods or "construct" in methods or not context.is_cell(owner):
            continue
        readers = _forward_readers(context)
        family = context.program.lineage(owner)
        if any(reader in family or owner in context.program.lineage(reader) for reader in readers if reader):
            continue
        line, column = start(methods["forward"])
        is_plain = context.source(methods["forward"]).startswith("def forward")
        fix = Edit((line, column + 4), (line, column + 11), "construct") if is_plain and not readers else None
        yield Finding(lints.FORWARD, methods["forward"], f"calling {owner.name} runs construct, not forward", fix)


def _forward_readers(context: Context) -> list[ast.ClassDef | None]:
    """For each read of `.forward` in the program, the class if it is `self.forward`."""
    modules = context.program.modules
    return [
        modules.enclosing(node, ast.ClassDef) if last_name(node.value) == "self" else None
        for node in context.program_nodes(ast.Attribute)
        if node.attr == "forward"
    ]


def parameter_names(context: Context) -> Iterator[Finding]:
    for node in context.module.nodes(ast.Attribute):
        if node.attr not in _TORCH_NAMES:
            continue
        narrowed = _narrowed(context, node)
        layers = narrowed or _layers(context, node.value)
        names = [_own_name(api, node.attr) for api in layers]
        wrong = [(api, name) for api, name in zip(layers, names) if name]
        if wrong and (narrowed or all(names)):
            api, name = wrong[0]
            fix = renamed(node, name) if len(set(names)) == 1 else None
            yield Finding(lints.PARAMETER_NAME, node, f"{api} calls its `{node.attr}` `{name}`", fix)


def _own_name(api: str, attribute: str) -> str:
    names = _NORM_NAMES.get(api[3:], {}) if api.startswith("nn.") else {}
    return next((ours for ours, theirs in names.items() if theirs == attribute), "")


def _layers(context: Context, node: ast.expr) -> list[str]:
    """What `node` is an instance of. A class of the project counts as its base, unless it adds PyTorch's names."""
    program = context.program
    found = program.made_by(node)
    for owner in program.classes_of(node):
        is_plain = not program.member(owner, "weight") and not program.member(owner, "__getattr__")
        found += (program.outside_bases(owner)[:1] if is_plain else []) or [owner.name]
    return found


def _narrowed(context: Context, node: ast.Attribute) -> list[str]:
    """The classes that the nearest `if isinstance(...)` around `node` allows its receiver to be."""
    inner: ast.AST = node
    for outer in context.program.modules.ancestors(node):
        if isinstance(outer, ast.If) and (inner in outer.body or inner is outer.test):
            if "hasattr" in ast.unparse(outer.test):
                return ["unknown"]
            kinds = [kind for test in _tests(outer.test) for kind in _tested_classes(test, node.value)]
            if kinds:
                return [api for kind in kinds for api in context.program.apis(kind) or ["unknown"]]
        elif isinstance(outer, ast.If) and _tested_classes(outer.test, node.value):
            return ["unknown"]
        inner = outer
    return []


def _tests(test: ast.expr) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) else [test]


def _tested_classes(test: ast.expr, subject: ast.expr) -> list[ast.expr]:
    text = ast.unparse(subject)
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq | ast.Is | ast.In):
        kinds = test.comparators[0] if ast.unparse(test.left) == f"type({text})" else None
    elif isinstance(test, ast.Call) and last_name(test.func) == "isinstance" and len(test.args) == 2:
        kinds = test.args[1] if ast.unparse(test.args[0]) == text else None
    else:
        kinds = None
    return list(kinds.elts) if isinstance(kinds, ast.Tuple | ast.List) else [kinds] if kinds else []


def class_called(context: Context) -> Iterator[Finding]:
    for use in context.uses:
        is_layer_class = is_class(use.api) and (is_layer(use.api) or use.api.startswith("ops."))
        if is_layer_class and use.positional and not use.is_one_of_several and _is_given_data(context, use):
            yield Finding(lints.CLASS_CALL, use.call, f"{use.api} is a class: this builds a layer, and applies none")


def _is_given_data(context: Context, use: Use) -> bool:
    first = use.positional[0]
    is_setting = isinstance(first, ast.Attribute) and last_name(first.value) == "self"
    if isinstance(first, ast.Constant) or use.api == "nn.Cell" or (is_setting and signatures().get(use.api)):
        return False
    if signatures().get(use.api) == [] or _is_used_as_data(context, use):
        return True
    members = first.elts if isinstance(first, ast.Tuple | ast.List) and use.api.startswith("ops.") else [first]
    names = positional(use.api)[:1] or [""]
    is_loss_of_pair = "Loss" in use.api and "Cell" not in use.api and len(use.positional) == 2
    is_pair = is_loss_of_pair and not isinstance(use.positional[1], ast.Constant | ast.UnaryOp)
    if (_TAKES_TENSOR.fullmatch(names[0]) and not is_pair) or not members:
        return False
    return use.api not in ("nn.SequentialCell", "nn.CellList") and context.is_tensor(members[0])


def _is_used_as_data(context: Context, use: Use) -> bool:
    """Inside `construct` the result is returned, computed with, or takes the name of its argument."""
    function, holder = context.program.modules.enclosing(use.call, ast.FunctionDef), context.parents[use.call]
    takes_name = isinstance(holder, ast.Assign) and ast.unparse(holder.targets[0]) == ast.unparse(use.positional[0])
    is_data = takes_name or isinstance(holder, ast.Return | ast.BinOp)
    return is_data and function is not None and function.name == "construct"


def torch_classes(context: Context) -> Iterator[Finding]:
    for node in context.module.nodes(ast.Attribute):
        if context.program.values(node.value) != ["mindspore.nn"] or f"nn.{node.attr}" in signatures():
            continue
        if node.attr in _NN_NAMES:
            own = _NN_NAMES[node.attr]
            fix = renamed(node, own[3:]) if own.startswith("nn.") and "Conv" not in own else None
            yield Finding(lints.TORCH_NAME, node, f"MindSpore has no nn.{node.attr}; it has {own}", fix)
        elif is_class(node.attr) and rules.find(f"torch.nn.{node.attr}"):
            yield Finding(lints.TORCH_NAME, node, f"MindSpore has no nn.{node.attr}")


def torch_methods(context: Context) -> Iterator[Finding]:
    program = context.program
    for _, method in context.method_calls(*_CELL_METHODS, *_OPTIMIZER_METHODS):
        makers = program.made_by(method.value)
        makers += [base for owner in program.classes_of(method.value) for base in program.outside_bases(owner) or [""]]
        may_be_a_subclass = last_name(method.value) == "self" or method.attr != "forward"
        if not makers or (may_be_a_subclass and method.attr in program.methods):
            continue
        if all(is_optimizer(api) and api[0] != ":" for api in makers) and method.attr in _OPTIMIZER_METHODS:
            message = f"an optimizer has no method `{method.attr}`; write {_OPTIMIZER_METHODS[method.attr]}"
            yield Finding(lints.TORCH_NAME, method, message)
        elif all(map(is_layer, makers)) and method.attr in _CELL_METHODS:
            yield Finding(
                lints.TORCH_NAME, method, f"a Cell has no method `{method.attr}`; write {_CELL_METHODS[method.attr]}"
            )
    for _, method in context.method_calls(*TENSOR_METHODS):
        if method.attr not in program.methods and context.is_mindspore and context.is_tensor(method.value):
            message = f"a tensor has no method `{method.attr}`; use {TENSOR_METHODS[method.attr]}"
            yield Finding(lints.TORCH_NAME, method, message)
