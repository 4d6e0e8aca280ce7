"""Rectifiers with a slope below zero."""

from __future__ import annotations

import ast

from ...analysis import facts
from ...analysis.values import Kind
from ..model import RUNTIME, Call, Rule
from .activation import AT_ZERO, WIDE
from .forms import (
    BOXED,
    FACTORY,
    F,
    as_written,
    function_rule,
    fused_unless_needed,
    invoke,
    is_always_called,
    layer_rule,
    native_or_runtime,
    optional,
    real,
    require,
    require_defaults,
    whole,
)


@native_or_runtime
def _leaky_layer(call: Call) -> str:
    require(is_always_called(call) and not call["negative_slope"].may_be(BOXED))
    return f"nn.LeakyReLU({real(call, 'negative_slope')})"


@native_or_runtime
def _leaky_relu(call: Call) -> str:
    """No code shows that an input is never exactly 0, where the gradient of MindSpore's own differs."""
    require(isinstance(call["input"].node, ast.Name) and not call["negative_slope"].may_be(BOXED | Kind.BOOL))
    return "ops.where({input} > 0, {input}, {input} * {negative_slope})"


def _prelu_layer(call: Call) -> str:
    require_defaults(call, dtype=None)
    if facts.is_repeatable(call.program):  # the fused kernel sums the slope's gradient in an order that varies
        return "ms_support.PReLU(...).unfused()"
    count = call["num_parameters"].given and as_written(
        call, "num_parameters", whole(call, "num_parameters"), "channel"
    )
    return invoke("nn.PReLU", count, optional(call, "init", real, "w"))


RULES = [
    layer_rule(
        "LeakyReLU",
        "negative_slope=0.01, inplace=False",
        _leaky_layer,
        "LeakyReLU",
        trap="MindSpore's slope is 0.2 by default, not 0.01, and at exactly 0 its gradient is the mean of both slopes.",
        samples=(f"nn.LeakyReLU()({WIDE})", AT_ZERO + "nn.LeakyReLU(0.2, True)(zero)", "nn.LeakyReLU(True)(x(4))"),
    ),
    function_rule(
        "leaky_relu",
        "input, negative_slope=0.01, inplace=False",
        _leaky_relu,
        trap="MindSpore's slope is 0.2 by default, not 0.01, and at exactly 0 its gradient is the mean of both slopes.",
        samples=(
            f"F.leaky_relu({WIDE})",
            AT_ZERO + "F.leaky_relu(zero, 0.2)",
            "F.leaky_relu(x(4), negative_slope=2)",
        ),
    ),
    layer_rule(
        "PReLU",
        f"num_parameters=1, init=0.25, {FACTORY}",
        fused_unless_needed(_prelu_layer),
        "PReLU",
        samples=(
            "nn.PReLU()(x(2, 3, 4))",
            "same(nn.PReLU(3))(x(2, 3, 4, 4))",
            "nn.PReLU(num_parameters=3, init=1)(x(2, 3))",
            "same(nn.PReLU(3, dtype=torch.float64))(x(2, 3, 2).double())",
        ),
    ),
    Rule(
        F + "prelu",
        "input, weight",
        RUNTIME,
        runtime="prelu",
        aliases=("torch.prelu",),
        samples=("F.prelu(x(2, 3, 4), x(3))", "F.prelu(x(2, 3), x())"),
    ),
    layer_rule(
        "RReLU",
        "lower=1 / 8, upper=1 / 3, inplace=False",
        RUNTIME,
        "RReLU",
        trap="MindSpore's slope stays random in evaluation mode.",
        samples=(
            "nn.RReLU().eval()(x(9))",
            "slopes = -nn.RReLU(0.1, upper=0.3)(-torch.ones(999))\n"
            "0.1 <= slopes.min().item() < 0.11, 0.29 < slopes.max().item() <= 0.3",
        ),
    ),
    function_rule(
        "rrelu",
        "input, lower=1 / 8, upper=1 / 3, training=False, inplace=False",
        aliases=("torch.rrelu",),
        samples=("F.rrelu(x(9))", "F.rrelu(x(9), 0.2, 0.2, training=True)"),
    ),
]
