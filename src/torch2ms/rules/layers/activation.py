"""Activations."""

from __future__ import annotations

from collections.abc import Callable

from ...analysis.values import Trait
from ..model import RUNTIME, Call, Rule
from .forms import (
    NN,
    F,
    differentiates_twice,
    function_rule,
    fused_unless_needed,
    has_no_narrow_floats,
    invoke,
    layer_rule,
    native_or_runtime,
    real,
    require,
    require_defaults,
    squashes_samples,
)

#: Ordinary values, and values that overflow a careless kernel.
WIDE = "(pos(9) + torch.tensor([-500, -100, -7, -2, -0.5, 1, 7, 100, 500]))"
AT_ZERO = "a = x(6)\nzero = a - a.detach() + torch.zeros(6)\n"


def _plain(layer: str, native_layer: str, function: str, native: str, inplace: bool, *aliases: str) -> list[Rule]:
    """An activation with no arguments, for which MindSpore has an equal."""
    flag = "inplace=False" if inplace else ""
    return [
        Rule(
            NN + layer,
            flag,
            f"nn.{native_layer}({'' if inplace else '...'})",
            ignores=("inplace",) * inplace,
            samples=(f"nn.{layer}()({WIDE})", *[f"nn.{layer}(inplace=True)(x(2, 3) * 4)"] * inplace),
        ),
        Rule(
            F + function,
            f"input, {flag}",
            _on_floats(native) if function in ("sigmoid", "tanh") else f"{native}({{input}})",
            aliases=aliases,
            samples=(f"F.{function}({WIDE})", *[f"F.{function}(x(2, 3) * 4, inplace=True)"] * inplace),
        ),
    ]


def _on_floats(native: str) -> Callable[[Call], str]:
    def form(call: Call) -> str:
        if squashes_samples(call):
            return "ms_support.exact_tanh({input})"
        is_whole = call.node is not None and call["input"].has(Trait.INTEGER | Trait.MASK)
        return f"{native}({{input}} * 1.0)" if is_whole else f"{native}({{input}})"

    return form


@native_or_runtime
def _elu(call: Call) -> str:
    require_defaults(call, alpha=1)
    require(not differentiates_twice(call))
    return "nn.ELU()" if call.rule.name == "ELU" else "ops.elu({input})"


@native_or_runtime
def _gelu_layer(call: Call) -> str:
    require(call["approximate"].is_constant)
    return f"nn.GELU(approximate={call['approximate'].constant == 'tanh'})"


def _gelu(call: Call) -> str:
    require(has_no_narrow_floats(call))
    return "ops.gelu({input}, approximate={approximate?})"


def _with_real(callee: str, name: str) -> Callable[[Call], str]:
    return lambda call: invoke(callee, "input" in call.arguments and "{input}", call[name].given and real(call, name))


def _written(name: str, arguments: str, form: str, *aliases: str) -> Rule:
    sample = f"a = x(2, 3) * 1\n{aliases[0] if name in ('sigmoid', 'tanh') else f'F.{name}_'}(a)\na"
    api, *others = aliases if name in ("sigmoid", "tanh") else (f"{F}{name}_", *aliases)
    return Rule(api, f"input, {arguments}", form, aliases=tuple(others), writes=True, samples=(sample,))


RULES = [
    *_plain("ReLU", "ReLU", "relu", "ops.relu", True, "torch.relu"),
    *_plain("ReLU6", "ReLU6", "relu6", "ops.relu6", True),
    *_plain("Sigmoid", "Sigmoid", "sigmoid", "ops.sigmoid", False, "torch.sigmoid"),
    *_plain("Tanh", "Tanh", "tanh", "ops.tanh", False, "torch.tanh"),
    *_plain("SiLU", "SiLU", "silu", "ops.silu", True),
    *_plain("Hardswish", "HSwish", "hardswish", "ops.hardswish", True),
    *_plain("Hardsigmoid", "HSigmoid", "hardsigmoid", "ops.hardsigmoid", True),
    *_plain("Softsign", "Softsign", "softsign", "ops.softsign", False),
    *_plain("Tanhshrink", "Tanhshrink", "tanhshrink", "ops.tanhshrink", False),
    _written("relu", "", "ops.relu({input})", "torch.relu_"),
    _written("sigmoid", "", "ops.sigmoid({input})", "torch.sigmoid_"),
    _written("tanh", "", "ops.tanh({input})", "torch.tanh_"),
    _written("leaky_relu", "negative_slope=0.01", "ms_support.leaky_relu(...)"),
    _written("elu", "alpha=1.0", "ms_support.elu(...)"),
    _written("selu", "", "ms_support.selu({input})", "torch.selu_"),
    _written("celu", "alpha=1.0", "ops.celu({input}, float({alpha}))", "torch.celu_"),
    _written("hardtanh", "min_val=-1.0, max_val=1.0", "ms_support.hardtanh(...)"),
    layer_rule(
        "ELU",
        "alpha=1.0, inplace=False",
        _elu,
        "ELU",
        samples=(f"nn.ELU()({WIDE})", f"nn.ELU(alpha=0.5, inplace=True)({WIDE})"),
    ),
    function_rule(
        "elu", "input, alpha=1.0, inplace=False", _elu, samples=(f"F.elu({WIDE})", AT_ZERO + "F.elu(zero, 2)")
    ),
    layer_rule(
        "SELU",
        "inplace=False",
        RUNTIME,
        "SeLU",
        trap="The gradient of MindSpore's SELU is wrong for negative inputs.",
        samples=(f"nn.SELU()({WIDE})",),
    ),
    function_rule("selu", "input, inplace=False", aliases=("torch.selu",), samples=(f"F.selu({WIDE})",)),
    Rule(
        NN + "CELU",
        "alpha=1.0, inplace=False",
        _with_real("nn.CELU", "alpha"),
        native="nn.CELU",
        ignores=("inplace",),
        samples=(f"nn.CELU()({WIDE})", "nn.CELU(alpha=2)(x(5))"),
    ),
    Rule(
        F + "celu",
        "input, alpha=1.0, inplace=False",
        _with_real("ops.celu", "alpha"),
        aliases=("torch.celu",),
        samples=("F.celu(x(5))", "F.celu(x(5), 0.3)"),
    ),
    layer_rule(
        "GELU",
        "approximate='none'",
        fused_unless_needed(_gelu_layer),
        "GELU",
        trap="`nn.GELU` is the tanh approximation by default; PyTorch's is exact.",
        samples=(f"nn.GELU()({WIDE})", "nn.GELU('tanh')(x(20) * 2)", "nn.GELU(approximate=opaque('none'))(x(20) * 2)"),
    ),
    Rule(
        F + "gelu",
        "input, approximate='none'",
        fused_unless_needed(_gelu),
        runtime="gelu",
        samples=(f"F.gelu({WIDE})", "F.gelu(x(20) * 2, approximate='tanh')"),
    ),
    layer_rule(
        "Mish",
        "inplace=False",
        RUNTIME,
        "Mish",
        trap="MindSpore's Mish is NaN for inputs above 88.",
        samples=(f"nn.Mish()({WIDE})",),
    ),
    function_rule("mish", "input, inplace=False", samples=(f"F.mish({WIDE})",)),
    layer_rule(
        "Hardtanh",
        "min_val=-1.0, max_val=1.0, inplace=False",
        RUNTIME,
        "Hardtanh",
        trap="At exactly a bound MindSpore passes half of the gradient; PyTorch passes none.",
        samples=(f"nn.Hardtanh()({WIDE})", AT_ZERO + "nn.Hardtanh(0, max_val=20)(zero)"),
    ),
    function_rule(
        "hardtanh",
        "input, min_val=-1.0, max_val=1.0, inplace=False",
        samples=("F.hardtanh(x(9))", "F.hardtanh(x(9), -0.5, max_val=0.25)"),
    ),
    layer_rule(
        "Softplus", "beta=1.0, threshold=20.0", samples=(f"nn.Softplus()({WIDE})", "nn.Softplus(2, threshold=1)(x(9))")
    ),
    Rule(
        F + "softplus",
        "input, beta=1, threshold=20",
        "ops.softplus(...)",
        samples=(f"F.softplus({WIDE})", "F.softplus(x(9), beta=2, threshold=1)"),
    ),
    layer_rule(
        "LogSigmoid",
        "",
        RUNTIME,
        "LogSigmoid",
        trap="MindSpore's result is infinite for inputs below -88.",
        samples=(f"nn.LogSigmoid()({WIDE})",),
    ),
    function_rule("logsigmoid", "input", samples=(f"F.logsigmoid({WIDE})",)),
    layer_rule(
        "Threshold",
        "threshold, value, inplace=False",
        RUNTIME,
        "Threshold",
        samples=("nn.Threshold(0.1, value=-2)(x(9))",),
    ),
    function_rule(
        "threshold",
        "input, threshold, value, inplace=False",
        aliases=("torch.threshold",),
        samples=("F.threshold(x(9), 0, 0.5)",),
    ),
    Rule(
        NN + "Hardshrink",
        "lambd=0.5",
        _with_real("nn.HShrink", "lambd"),
        native="nn.HShrink",
        samples=("nn.Hardshrink()(x(9))", "nn.Hardshrink(1)(x(9))"),
    ),
    Rule(
        F + "hardshrink",
        "input, lambd=0.5",
        _with_real("ops.hardshrink", "lambd"),
        samples=("F.hardshrink(x(9), lambd=0.2)",),
    ),
    Rule(
        NN + "Softshrink",
        "lambd=0.5",
        _with_real("nn.SoftShrink", "lambd"),
        native="nn.SoftShrink",
        samples=("nn.Softshrink()(x(9))", "nn.Softshrink(1)(x(9))"),
    ),
    Rule(
        F + "softshrink",
        "input, lambd=0.5",
        _with_real("ops.softshrink", "lambd"),
        samples=("F.softshrink(x(9), lambd=0.2)",),
    ),
    Rule(NN + "GLU", "dim=-1", "nn.GLU(axis={dim?})", samples=("nn.GLU()(x(2, 4))", "nn.GLU(dim=1)(x(2, 4, 3))")),
    Rule(
        F + "glu", "input, dim=-1", "ops.glu({input}, axis={dim?})", samples=("F.glu(x(2, 4))", "F.glu(x(2, 4, 3), 1)")
    ),
]
