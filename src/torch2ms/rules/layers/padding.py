"""Padding."""

from __future__ import annotations

import ast

from ...analysis.values import Kind
from ..model import Call, Rule
from .forms import RANKS, as_written, function_rule, invoke, layer_rule, native_or_runtime, require, sizes, spatial

_BOXED = Kind.NUMPY | Kind.TENSOR


@native_or_runtime
def _layer(call: Call) -> str:
    padding = call["padding"]
    if call.rule.name.startswith("Reflection"):  # MindSpore's layer cannot crop
        require(not any(isinstance(node, ast.USub) for node in ast.walk(padding.node or ast.Pass())))
    has_value = "value" in call.arguments
    require(not has_value or not call["value"].may_be(_BOXED))
    return invoke(f"nn.{call.rule.name}", sizes(call, "padding", 2 * int(call.rule.name[-2])), has_value and "{value}")


@native_or_runtime
def _function(call: Call) -> str:
    pad, mode, value = call["pad"], call["mode"], call["value"]
    item = pad.value.item
    require(not pad.may_be(_BOXED) and not (item and item.may_be(_BOXED)) and not value.may_be(_BOXED))
    if mode.constant != "constant":
        require(value.constant is None)
        may_reflect = mode.constant == "reflect" or not mode.is_constant
        is_flat = pad.members is not None and len(pad.members) <= 4
        require(not may_reflect or is_flat)
    return invoke("ops.pad", "{input}", as_written(call, "pad", "{pad}", "padding"), "mode={mode?}", "value={value?}")


def _rules(rank: int) -> list[Rule]:
    batch, one = f"x(2, 3, {spatial(rank)})", f"x(3, {spatial(rank)})"
    sides = ", ".join(["1", "2", "0", "3", "2", "1"][: 2 * rank])
    rules = []
    for kind in ("Constant", "Zero", "Reflection", "Replication", "Circular"):
        name, value = f"{kind}Pad{rank}d", ", 1.5" * (kind == "Constant")
        samples = (
            f"nn.{name}(2{value})({batch})",
            f"nn.{name}([{sides}]{value})({one})",
            f"nn.{name}(list((-{sides})){value})({batch})",
        )
        signature = "padding, value" if value else "padding"
        if kind == "Circular" or name in ("ZeroPad1d", "ZeroPad3d"):
            rules.append(layer_rule(name, signature, samples=samples))
        else:
            rules.append(layer_rule(name, signature, _layer, name, samples=samples))
    return rules


RULES = [
    *(rule for rank in RANKS for rule in _rules(rank)),
    function_rule(
        "pad",
        "input, pad, mode='constant', value=None",
        _function,
        samples=(
            "F.pad(x(2, 3), (1, 2))",
            "F.pad(x(2, 3, 4, 4), [0, 1, -1, 2, 1, 0, 0, 1], 'constant', 0.5)",
            "F.pad(ints(5, 2, 3), pad=(1, 0), value=-1)",
            "F.pad(x(2, 3), (np.int64(1), 2), value=torch.tensor(2.0))",
            "F.pad(x(2, 3, 4, 5), (1, 2, 0, 3), mode='reflect')",
            "F.pad(x(1, 2, 3, 4, 5), (1, 2, 0, 3, 2, 1), mode='reflect')",
            "F.pad(x(2, 3, 4), (1, 5), 'replicate', 0)",
            "F.pad(x(2, 3, 4, 5), opaque((1, 2, 0, 3)), opaque('circular'))",
        ),
    ),
]
