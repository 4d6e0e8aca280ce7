"""Padding."""

from __future__ import annotations

import ast

from ...analysis.binding import Argument
from ..model import Call, Rule
from .forms import (
    BOXED,
    RANKS,
    as_written,
    function_rule,
    fused_unless_needed,
    invoke,
    is_outside_autocast,
    layer_rule,
    require,
    sizes,
    spatial,
)


def _never_crops(amounts: Argument) -> bool:
    literal = amounts.constant
    return amounts.is_constant and min(literal if isinstance(literal, tuple) else (literal,), default=0) >= 0


@fused_unless_needed
def _layer(call: Call) -> str:
    padding = call["padding"]
    if call.rule.name.startswith("Reflection"):  # MindSpore's layer refuses to crop
        require(not any(isinstance(node, ast.USub) for node in ast.walk(padding.node or ast.Pass())))
    elif not call.rule.name.startswith("Replication"):
        require(_never_crops(padding))
    has_value = "value" in call.arguments
    require(not has_value or not call["value"].may_be(BOXED))
    return invoke(f"nn.{call.rule.name}", sizes(call, "padding", 2 * int(call.rule.name[-2])), has_value and "{value}")


@fused_unless_needed
def _function(call: Call) -> str:
    pad, mode, value = call["pad"], call["mode"], call["value"]
    item = pad.value.item
    require(not pad.may_be(BOXED) and not (item and item.may_be(BOXED)) and not value.may_be(BOXED))
    require(_never_crops(pad) or mode.constant in ("reflect", "replicate", "circular"))
    if mode.constant != "constant":
        require(value.constant is None and is_outside_autocast(call))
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
            f"crop = nn.{name}((-{sides}){value})\ncrop({batch}), crop({batch})",
        )
        signature = "padding, value" if value else "padding"
        if kind == "Circular" or name in ("ZeroPad1d", "ZeroPad3d"):
            rules.append(layer_rule(name, signature, fused_unless_needed(), samples=samples))
        else:
            rules.append(layer_rule(name, signature, _layer, name, samples=samples))
    return rules


RULES = [
    *(rule for rank in RANKS for rule in _rules(rank)),
    function_rule(
        "pad",
        "input, pad, mode='constant', value=None",
        _function,
        trap="With a negative amount, constant padding on a CPU is right only the first time that it runs.",
        samples=(
            "[F.pad(x(2, 3, 4), (n, 1, 0, -1)) for n in (-1, -1, 2)]",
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
