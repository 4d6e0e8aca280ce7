"""Write a call of PyTorch's as the call of `mint` that takes the same arguments."""

from __future__ import annotations

import ast
from functools import cache
from importlib import resources

from ... import rules
from ...analysis import facts, layer_facts
from ...analysis.binding import Argument, Signature, parse_signature
from ...analysis.program import Program
from ...analysis.values import Kind, Trait
from ..layers.forms import NotNative, flag, invoke, is_from_a_library, real, require
from ..model import ALWAYS_IGNORED, Call, Rule

#: The parameters that take tensors. `mint` refuses a tensor for any other.
_TENSORS = (
    "input", "input1", "input2", "other", "tensors", "operands", "target", "weight", "bias", "pos_weight", "index",
    "src", "source", "condition", "mask", "mat", "mat1", "mat2", "vec", "batch1", "batch2", "tensor", "tensor1",
    "tensor2", "exponent", "min", "max", "grid", "running_mean", "running_var", "indices", "x1", "x2", "abs", "angle",
    "sorted_sequence", "A",
)  # fmt: skip
_FLOATS = ("eps", "momentum", "negative_slope", "label_smoothing", "scale_factor")
#: PyTorch gives their results names, and `mint` a plain tuple.
_NAMED_RESULTS = ("max", "min", "sort", "topk", "median", "kthvalue", "cummax", "cummin", "qr")
#: With these arguments a layer of `mint` has other parameters or buffers than PyTorch's, or raises.
_OTHER_STATE = {"GroupNorm": ("affine",), "Embedding": ("_weight", "sparse"), "Loss": ("weight", "pos_weight")}


@cache
def counterparts() -> dict[str, tuple[str, tuple[Signature, ...]]]:
    """For each rule that has one: the name in `mint`, and its signatures."""
    signatures: dict[str, list[Signature]] = {}
    for line in resources.files(__package__).joinpath("signatures.txt").read_text("utf-8").splitlines()[1:]:
        name, _, parameters = line.partition("(")
        signatures.setdefault(name, []).append(parse_signature(parameters[:-1]))
    found = {}
    for rule in rules.by_name().values():
        names = [api.replace("Tensor.", "torch.", 1).replace("torch.", "mint.", 1) for api in (rule.api, *rule.aliases)]
        name = next((name for name in names if name in signatures), "")
        if name and rule.converts and rule.signature is not None and not rule.writes:
            found[rule.api] = name, tuple(signatures[name])
    return found


def suits(program: Program) -> bool:
    """Nothing in the program asks for what the samples of `mint` do not show."""
    if program.is_library or facts.differentiates_twice(program).is_shown:
        return False
    if any(map(program.uses, ("torch.set_default_dtype", "torch.set_default_tensor_type"))):
        return False
    return program.machine.device != "CPU" or not layer_facts.narrows_on_cpu(program).is_shown


def template_of(call: Call) -> str | None:
    """None if `mint` does not take these arguments."""
    name, signatures = counterparts()[call.rule.api]
    for signature in signatures:
        try:
            _require_plain_use(call)
            template = invoke(name, *_arguments(call, signature))
        except NotNative:
            continue
        return template + ".set_train()" * (call.rule.is_class and ("Dropout" in name or "BatchNorm" in name))
    return None


def _require_plain_use(call: Call) -> None:
    rule, given = call.rule, {name for name, argument in call.arguments.items() if argument.given}
    require(isinstance(call.node, ast.Call) and "generator" not in given)
    require(all(given.isdisjoint(names) for end, names in _OTHER_STATE.items() if rule.name.endswith(end)))
    if rule.name in _NAMED_RESULTS and (rule.name not in ("max", "min", "median") or "dim" in given):
        targets = getattr(call.parent, "targets", [None])
        require(isinstance(call.parent, ast.Subscript) or all(isinstance(each, ast.Tuple) for each in targets))


def _arguments(call: Call, theirs: Signature) -> list[str]:
    ours = parse_signature(call.rule.signature or "")
    order = [*ours.positional, *filter(None, [ours.rest])]
    places = [*theirs.positional, *filter(None, [theirs.rest])]
    # A parameter that the two name differently stands at the same place.
    renamed = {a: b for a, b in zip(order, places) if a not in (*theirs.names, theirs.rest) and b not in call.arguments}
    keywords = {keyword.arg for keyword in getattr(call.node, "keywords", ())}
    given = {
        renamed.get(name, name): name
        for name in dict.fromkeys((*order, *call.arguments))
        if call[name].given and not _is_dropped(call, name)
    }
    if call.rule.name.startswith("AvgPool"):  # `mint` would keep None, where PyTorch keeps the kernel's size
        require("stride" in given or not call.program.reads("stride"))
    require(all(name in given or name in theirs.defaults for name in theirs.names))
    written: list[str] = []
    for place in places:
        if place not in given or (given[place] in keywords and place != theirs.rest):
            break
        name = given.pop(place)
        require(name == ours.rest or place != theirs.rest)
        if place == theirs.rest:
            _require_plain_types(call, name)
        written.append(f"{{*{name}}}" if place == theirs.rest else _spelled(call, name, ours))
    require(given.keys() <= set(theirs.names))
    return written + [f"{place}={_spelled(call, name, ours)}" for place, name in given.items()]


def _is_dropped(call: Call, name: str) -> bool:
    return name in ALWAYS_IGNORED or name in call.rule.ignores or (name == "requires_grad" and not call[name].constant)


def _require_plain_types(call: Call, name: str) -> None:
    """`mint` checks types strictly. A miss raises, so a lack of signs is enough."""

    def is_refused(argument: Argument) -> bool:
        kinds = Kind.NUMPY if name in _TENSORS else Kind.NUMPY | Kind.TENSOR
        item = argument.value.item
        return (
            argument.may_be(kinds) or bool(item and item.may_be(kinds)) or any(map(is_refused, argument.members or ()))
        )

    require(not is_refused(call[name]) and (name in _TENSORS or not is_from_a_library(call, name)))


def _spelled(call: Call, name: str, ours: Signature) -> str:
    argument, rule = call[name], call.rule
    _require_plain_types(call, name)
    if name == "dtype":  # MindSpore reads Python's `float` as float32
        is_torchs = argument.has(Trait.IMPORTED) and (argument.value.api or "").startswith("torch.")
        require(is_torchs or getattr(argument.node, "attr", "") == "dtype")
    elif name == ours.rest and name != "size" and len(argument.members or ()) == 1:
        require(isinstance((argument.members or [])[0].node, ast.Tuple))
    elif name == "dim" or name == ours.rest:
        require(not argument.may_be(Kind.BOOL) and argument.constant not in ((), ((),)))
    if name not in (*_TENSORS, ours.rest) and argument.may_be(Kind.SEQUENCE):
        return _as_tuple(call, name)
    if name in _FLOATS or (name == "p" and rule.name != "norm"):
        return f"{{{name}}}" if argument.constant is None else real(call, name)
    if rule.is_class and isinstance(getattr(ours.defaults.get(name), "value", None), bool):
        return flag(call, name)
    return f"{{{name}}}"


def _as_tuple(call: Call, name: str) -> str:
    """Many functions of `mint` refuse a list."""
    argument = call[name]
    require(name not in _FLOATS or all(each.is_a(Kind.FLOAT) for each in argument.members or [argument]))
    if isinstance(argument.node, ast.List) and not any(isinstance(each, ast.Starred) for each in argument.node.elts):
        members = [f"{{{name}[{index}]}}" for index in range(len(argument.node.elts))]
        return f"({', '.join(members)}{',' * (len(members) == 1)})"
    is_tuple = isinstance(argument.node, ast.Tuple) or argument.value.api == "torch.Size"
    return f"tuple({{{name}}})" if argument.is_a(Kind.SEQUENCE) and not is_tuple else f"{{{name}}}"


def is_method(rule: Rule) -> bool:
    return rule.api.startswith("Tensor.")
