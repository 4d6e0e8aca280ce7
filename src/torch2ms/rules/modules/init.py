"""`torch.nn.init`."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from ...analysis.values import FLOAT, INT, UNKNOWN, Kind, Trait, tuple_of
from ...quirks.modules import FILLS_NEW_MEMORY
from ..model import RUNTIME, Call, Form, Rule
from .facts import RENAMED, uses_any

_COMPUTED_WEIGHTS = tuple(f"torch.nn.utils.{name}" for name in ("weight_norm", "spectral_norm", "parametriz"))
#: The private twins that some projects call.
_PRIVATE = {"constant": "fill", "zeros": "zero", **{name: name for name in ("normal", "uniform", "trunc_normal")}}
_LOOKED_UP = ("torch.nn.BatchNorm3d", "torch.nn.modules.batchnorm._BatchNorm")
#: The names of the activations whose gain MindSpore knows.
_GAINS = ("linear", "conv1d", "conv2d", "conv3d", "sigmoid", "tanh", "relu", "leaky_relu")
#: A generator repeats its draws, goes on from them, and leaves the global stream alone.
_SEEDED = (
    "g, fill = torch.Generator().manual_seed(1), opaque(nn.init.NAME_)\ntorch.manual_seed(2)\nfirst = torch.rand(3)\n"
    "torch.manual_seed(2)\na = nn.init.NAME_(nn.Parameter(torch.zeros(4, 5)), generator=g)\n"
    "b, c = (fill(torch.zeros(4, 5), generator=h) for h in (g, torch.Generator().manual_seed(1)))\n"
    "torch.equal(a, b), torch.equal(a, c), torch.equal(first, torch.rand(3)), fill(b, generator=None) is b"
)


def _is_parameter(call: Call, node: ast.AST | None) -> bool:
    """`set_data` raises on any other tensor, so evidence is enough."""
    program = call.program
    tensor = call.value_of(node) if node else UNKNOWN
    if not isinstance(node, (ast.Name, ast.Attribute)) or tensor.has(Trait.VIEW):
        return False
    name = getattr(node, "attr", "")
    if name in program.buffers or name == "data" or uses_any(program, _COMPUTED_WEIGHTS):
        return False
    if name in ("weight", "bias") and isinstance(node, ast.Attribute):
        owner = call.value_of(node.value)
        is_known = owner.is_a(Kind.MODULE) and bool(owner.project_class or owner.api) and owner.api not in _LOOKED_UP
        if not is_known and uses_any(program, RENAMED):  # look the weight up only once
            return False
        return tensor.has(Trait.PARAMETER) or not tensor.may_be(Kind.TENSOR)
    return tensor.has(Trait.PARAMETER) and (bool(name) or not program.uses("Tensor.data"))


def _set_data(values: str, *numbers: str) -> Callable[[Call], str]:
    """Fill a parameter, or its `data`, natively. `numbers` must be Python numbers."""

    def form(call: Call) -> str:
        node, text = call["tensor"].node, values
        if any(call[name].may_be(Kind.TENSOR) for name in numbers):
            return RUNTIME
        for name in numbers:
            text = re.sub(rf"{{{name}\??}}", f"float({{{name}}})", text) if call[name].may_be(Kind.NUMPY) else text
        copy = f"copy_({text}{'.init_data()' * text.startswith('initializer')})"
        if isinstance(node, ast.Attribute) and node.attr == "data" and _is_parameter(call, node.value):
            return f"{{tensor}}.{copy}"
        if not _is_parameter(call, node):
            return RUNTIME
        return f"{{tensor}}.data.{copy}" if call.meets(FILLS_NEW_MEMORY) else f"{{tensor}}.set_data({text})"

    return form


def _uniform(call: Call) -> str:
    """MindSpore's scheme is symmetric about zero."""
    low, high = call["a"].node, call["b"].node
    if not (low and high and ast.dump(low) == ast.dump(ast.UnaryOp(ast.USub(), high))):
        return RUNTIME
    call.consume("a")
    return _set_data(_drawn("Uniform({b})"), "b")(call)


def _drawn(scheme: str) -> str:
    return f"initializer.initializer(initializer.{scheme}, {{tensor}}.shape)"


def _constant(call: Call) -> str:
    values: dict[float, str] = {0: "ops.zeros_like({tensor})", 1: "ops.ones_like({tensor})"}
    literal = call["val"].constant
    fill = values.get(literal) if isinstance(literal, (int, float)) else None
    return _set_data(fill or "ops.full_like({tensor}, {val})", "val")(call)


def _kaiming(scheme: str) -> Form:
    def form(call: Call) -> str:
        mode, activation = call["mode"], call["nonlinearity"]
        if getattr(activation.node, "value", None) not in _GAINS or not isinstance(mode.node, ast.Constant):
            return RUNTIME
        return _set_data(_drawn(scheme + "(negative_slope={a?}, mode={mode?}, nonlinearity={nonlinearity?})"), "a")(
            call
        )

    return form


def _spread(call: str, std: str, mean: float = 0.0) -> tuple[str, ...]:
    """Samples that fill a parameter and a plain tensor, and test the mean and the standard deviation."""
    test = f"\nabs(w.std().item() / ({std}) - 1) < 0.05, abs(w.mean().item() - {mean}) < 0.1 * ({std})"
    statement = f"nn.init.{call}"
    return (
        f"conv = nn.Conv2d(20, 40, 3)\n{statement.replace('(w', '(conv.weight')}\nw = conv.weight{test}",
        f"w = torch.zeros(40, 20, 3, 3)\n{statement}{test}",
    )


def _exact(call: str, *shape: int) -> tuple[str, ...]:
    sizes = ", ".join(map(str, shape))
    return (
        f"w = nn.Parameter(torch.full(({sizes},), 7.0))\nnn.init.{call}\nw, w.requires_grad",
        f"w = torch.full(({sizes},), 7.0)\nnn.init.{call} is w, w",
    )


def _rule(name: str, parameters: str, form: Form, samples: tuple[str, ...], trap: str = "") -> Rule:
    aliases = (f"torch.nn.init.{name}",) * (name not in ("zeros", "ones", "trunc_normal"))
    aliases += (f"torch.nn.init._no_grad_{_PRIVATE[name]}_",) if name in _PRIVATE else ()

    is_random = name not in ("constant", "zeros", "ones", "eye", "dirac")
    # PyTorch's `sparse_` picks its zeros with the global stream.
    samples += (_SEEDED.replace("NAME", name),) * (is_random and name != "sparse")

    def seeded_globally(call: Call) -> str:
        if is_random and call["generator"].given:
            return RUNTIME
        return form if isinstance(form, str) else form(call)

    return Rule(
        f"torch.nn.init.{name}_",
        ", ".join(filter(None, ("tensor", parameters, "generator=None" * is_random))),
        seeded_globally,
        returns=lambda call: call["tensor"].value,
        aliases=aliases,
        runtime=f"init_{name}",
        trap=trap,
        samples=samples,
    )


_HE = "a=0, mode='fan_in', nonlinearity='leaky_relu'"

RULES = [
    _rule(
        "constant",
        "val",
        _constant,
        (
            *_exact("constant_(w, 0.5)", 2, 3),
            *_exact("constant_(w, val=0)", 2),
            "bn = nn.BatchNorm1d(4)\nnn.init.constant(bn.weight.data, 3)\nnn.init.constant_(bn.bias[1:3], 2)\n"
            "bn.weight, bn.bias",
        ),
    ),
    _rule("zeros", "", _set_data("ops.zeros_like({tensor})"), _exact("zeros_(w)", 2, 3)),
    _rule("ones", "", _set_data("ops.ones_like({tensor})"), _exact("ones_(w)", 2, 3)),
    _rule(
        "normal",
        "mean=0.0, std=1.0",
        _set_data(_drawn("Normal(sigma={std}, mean={mean?})"), "mean", "std"),
        (
            *_spread("normal_(w.data, 0, np.sqrt(4.0))", "2"),
            *_spread("normal_(w)", "1"),
            *_spread("normal_(w, 1, std=0.02)", "0.02", 1),
        ),
        trap="`initializer.Normal` takes the standard deviation first, and its default is 0.01.",
    ),
    _rule(
        "uniform",
        "a=0.0, b=1.0",
        _uniform,
        (
            *_spread("uniform_(w, -0.3, 0.3)", "0.6 * 12 ** -0.5"),
            *_spread("uniform_(w)", "12 ** -0.5", 0.5),
            *_spread("uniform_(w, -1, b=3)", "4 * 12 ** -0.5", 1),
        ),
    ),
    _rule(
        "trunc_normal",
        "mean=0.0, std=1.0, a=-2.0, b=2.0",
        RUNTIME,
        (*_spread("trunc_normal_(w)", "0.8796"), *_spread("trunc_normal_(w, std=0.02)", "0.02")),
        trap="The bounds of `initializer.TruncatedNormal` are not those of PyTorch for a small `std`.",
    ),
    _rule(
        "xavier_uniform",
        "gain=1.0",
        _set_data(_drawn("XavierUniform({gain?})"), "gain"),
        (*_spread("xavier_uniform_(w)", "270 ** -0.5"), *_spread("xavier_uniform_(w, gain=2)", "2 * 270 ** -0.5")),
    ),
    _rule(
        "xavier_normal",
        "gain=1.0",
        _set_data(_drawn("XavierNormal({gain?})"), "gain"),
        (*_spread("xavier_normal_(w)", "270 ** -0.5"), *_spread("xavier_normal_(w, 2.0)", "2 * 270 ** -0.5")),
    ),
    _rule(
        "kaiming_uniform",
        _HE,
        _kaiming("HeUniform"),
        (*_spread("kaiming_uniform_(w)", "90 ** -0.5"), *_spread("kaiming_uniform_(w, a=5 ** 0.5)", "540 ** -0.5")),
    ),
    _rule(
        "kaiming_normal",
        _HE,
        _kaiming("HeNormal"),
        (
            *_spread("kaiming_normal_(w, 1)", "180 ** -0.5"),
            *_spread("kaiming_normal_(w, mode='fan_out', nonlinearity='relu')", "180 ** -0.5"),
            *_spread("kaiming_normal_(w, nonlinearity='selu')", "0.75 * 180 ** -0.5"),
        ),
    ),
    _rule(
        "orthogonal",
        "gain=1",
        RUNTIME,
        (
            "w = nn.init.orthogonal_(torch.zeros(3, 2, 4), gain=2).reshape(3, 8)\n(w @ w.t()).round()",
            "w = nn.init.orthogonal_(torch.zeros(5, 2))\n(w.t() @ w).round()",
        ),
    ),
    _rule("eye", "", RUNTIME, _exact("eye_(w)", 2, 3)),
    _rule("dirac", "groups=1", RUNTIME, (*_exact("dirac_(w)", 3, 2, 3), *_exact("dirac_(w, groups=2)", 4, 2, 2, 3))),
    _rule(
        "sparse",
        "sparsity, std=0.01",
        RUNTIME,
        (
            "(nn.init.sparse_(torch.zeros(10, 3), 0.25) == 0).sum(0)",
            "(nn.init.sparse_(torch.zeros(10, 3), 0.5, generator=torch.Generator()) == 0).sum(0)",
        ),
    ),
    Rule(
        "torch.nn.init.calculate_gain",
        "nonlinearity, param=None",
        RUNTIME,
        returns=FLOAT,
        runtime="calculate_gain",
        samples=(
            "[nn.init.calculate_gain(name) for name in ('linear', 'conv2d', 'tanh', 'relu', 'selu', 'leaky_relu')]",
            "nn.init.calculate_gain('leaky_relu', param=0.2)",
        ),
    ),
    Rule(
        "torch.nn.init._calculate_fan_in_and_fan_out",
        "tensor",
        RUNTIME,
        returns=tuple_of(INT, INT),
        runtime="fan_in_and_out",
        samples=("nn.init._calculate_fan_in_and_fan_out(torch.zeros(2, 3, 4, 5))",),
    ),
    Rule(
        "torch.nn.init._calculate_correct_fan",
        "tensor, mode",
        RUNTIME,
        returns=INT,
        runtime="fan_for_mode",
        samples=("nn.init._calculate_correct_fan(torch.zeros(2, 3, 4), mode='fan_out')",),
    ),
]
