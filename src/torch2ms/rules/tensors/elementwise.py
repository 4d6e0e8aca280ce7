"""Functions of one tensor, element by element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...analysis.values import MASK, VIEW, Kind, Trait, Value
from ..layers.forms import differentiates_twice
from ..model import RUNTIME, SAME, Call, Rule
from .builders import (
    WHOLE,
    both,
    function,
    is_written_as,
    like_input,
    method,
    supported,
    tensor_with,
    unless,
)

#: Functions that give floats for integers too, with their other names and an input inside their domain.
_OF_FLOATS = {
    **dict.fromkeys(("sin", "cos", "tan", "sinh", "cosh", "exp", "tanh"), ("", "x")),
    **dict.fromkeys(("log", "log2", "log10", "rsqrt"), ("", "pos")),
    **{name: (f"arc{name[1:]}", "pos") for name in ("asin", "acos", "atan", "asinh", "atanh")},
    **{name: (f"special.{name}", "pos") for name in ("expm1", "log1p", "erf", "erfc", "erfinv", "sinc", "i0")},
    "acosh": ("arccosh", "2 + pos"),
    "lgamma": ("special.gammaln", "pos"),
    "digamma": ("special.digamma special.psi", "pos"),
    "sigmoid": ("", "x"),
}
#: Their functions belong with the activations.
_ONLY_METHODS = ("tanh", "sigmoid")
#: Their functions in `ops` divide two logarithms, and so miss whole results.
_QUOTIENTS = ("log2", "log10")


def floats(call: Call) -> Value:
    return tensor_with(call["input"].value.traits & (Trait.CONTAGIOUS | Trait.SCALAR))


def _real(call: Call) -> Value:
    return like_input(call).without(Trait.COMPLEX)


def _applied(name: str) -> Callable[[Call], str]:
    """MindSpore's function or method of this name."""

    def form(call: Call) -> str:
        if call.is_compiled and name in _OF_FLOATS and call["input"].has(WHOLE):
            return f"ops.{name}(ms_support.as_float({{input}}))"
        if call.rule.api.startswith("Tensor."):
            return SAME if is_written_as(call) else f"{{input}}.{name}()"
        return f"{{input}}.{name}()" if name in _QUOTIENTS else f"ops.{name}({{input}})"

    return form


def _of_floats(name: str) -> list[Rule]:
    aliases, maker = _OF_FLOATS[name]
    samples = (f"({maker}(2, 3))", "(ints(3, 4) + 1)")
    rules = both(name, "", _applied(name), *samples, aliases=aliases, returns=floats)
    return rules[name in _ONLY_METHODS :]


def _plain(name: str, *samples: str, returns: Any = like_input, aliases: str = "") -> list[Rule]:
    return both(name, "", _applied(name), *samples, returns=returns, aliases=aliases)


def _is_compiled_and_complex(call: Call) -> bool:
    input, sources = call["input"], ("torch.fft", "torch.stft", "torch.complex", "torch.view_as_complex", "torch.polar")
    may_be_complex = input.has(Trait.COMPLEX) or (input.may_be(Kind.UNKNOWN) and any(map(call.program.uses, sources)))
    return call.is_compiled and may_be_complex


def _softmax(call: Call) -> str:
    if differentiates_twice(call):
        return "ms_support.softmax({input}, {dim}, dtype={dtype?}, fused=False)"
    return SAME if is_written_as(call, "dtype") else "{input}.softmax({dim}, dtype={dtype?})"


def _log_softmax(call: Call) -> str:
    if differentiates_twice(call):
        return "ms_support.log_softmax({input}, {dim}, dtype={dtype?}, fused=False)"
    if call["dtype"].given:
        return "ms_support.log_softmax({input}, {dim}, dtype={dtype?})"
    return "ops.log_softmax({input}, {dim})"


def _clamp(call: Call) -> str:
    if is_written_as(call, "min max") and call.rule.api.startswith("Tensor."):
        return SAME
    node_keywords = {keyword.arg for keyword in getattr(call.node, "keywords", ())}
    bounds = (
        "{min}, {max}" if call["min"].given and call["max"].given and not node_keywords else "min={min?}, max={max?}"
    )
    return f"{{input}}.clamp({bounds})" if call.rule.api.startswith("Tensor.") else f"ops.clamp({{input}}, {bounds})"


def _clamped(call: Call) -> Value:
    bounds = [call[name] for name in ("min", "max") if name in call.arguments]
    return like_input(call).without(WHOLE if any(bound.is_a(Kind.FLOAT) for bound in bounds) else 0)


_EDGES = "(x(7) * 0 + torch.tensor([0.0, 1, -1, 0.5, 1.5, 2.5, -0.5]))"
_SPECIAL = "torch.tensor([1.0, math.nan, math.inf, -math.inf])"

RULES = [
    *(rule for name in _OF_FLOATS for rule in _of_floats(name)),
    *_plain("sqrt", "pos(2, 3)", "ints(9, 4)", returns=floats),
    *_plain("reciprocal", "pos(2, 3)", "(ints(9, 4) + 1)", returns=floats),
    *_plain("neg", "x(2, 3)", "ints(9, 4)", aliases="negative"),
    *_plain("square", "x(2, 3)", "ints(9, 4)"),
    *_plain("trunc", _EDGES, aliases="fix"),
    *_plain("frac", _EDGES),
    *_plain("sign", _EDGES, "(ints(3, 4) - 1)"),
    *_plain("sgn", f"{_EDGES}.detach()"),
    *_plain("signbit", _EDGES, returns=MASK),
    *_plain("isnan", _SPECIAL, "ints(3, 2)", returns=MASK),
    *_plain("isfinite", _SPECIAL, "ints(3, 2)", returns=MASK),
    *_plain("logical_not", "mask(2, 3)", _EDGES, returns=MASK),
    *(
        rule
        for name in ("isinf", "isposinf", "isneginf")
        for rule in both(name, "", _applied(name), _SPECIAL, "ints(3, 2)", returns=MASK)
    ),
    *both("exp2", "", "ops.exp2({input})", "x(2, 3)", "ints(3, 2)", aliases="special.exp2", returns=floats),
    *both(
        "abs",
        "",
        unless(_is_compiled_and_complex, _applied("abs")),
        _EDGES,
        "(ints(5, 4) - 2)",
        "torch.fft.rfft(x(2, 4))",
        "opaque(torch.fft.rfft(x(4)))",
        aliases="absolute",
        runtime="absolute",
        returns=_real,
    ),
    *_plain("floor", _EDGES, "ints(5, 3)"),
    *_plain("ceil", _EDGES, "ints(5, 3)"),
    *both("deg2rad", "", "{input} * (math.pi / 180)", "x(2, 3)", "ints(9, 3)", returns=floats),
    *both("rad2deg", "", "{input} * (180 / math.pi)", "x(2, 3)", "ints(9, 3)", returns=floats),
    *both(
        "round",
        "*, decimals=0",
        unless(lambda call: call["decimals"].constant != 0, _applied("round")),
        _EDGES,
        "(x(5) * 30); decimals=1",
        "(x(5) * 30); decimals=-1",
        runtime="round_decimals",
        returns=like_input,
    ),
    *both(
        "clamp",
        "min=None, max=None",
        _clamp,
        f"{_EDGES}; 0, 1",
        "x(2, 3); min=0",
        "x(2, 3); max=0.5",
        "x(2, 3); -pos(3), pos(2, 1)",
        "ints(9, 5); 2, max=5.5",
        "ints(9, 5); None, 4",
        aliases="clip",
        returns=_clamped,
    ),
    *both("clamp_min", "min", "{input}.clamp(min={min})", f"{_EDGES}; 0", "x(3); min=x(3)", returns=_clamped),
    *both("clamp_max", "max", "{input}.clamp(max={max})", f"{_EDGES}; 1", "x(3); max=x(3)", returns=_clamped),
    *supported(
        "logit",
        "eps=None",
        "logit",
        "pos(2, 3)",
        "pos(5000, 3)",
        f"{_EDGES}; eps=1e-3",
        aliases="special.logit",
        trap="The gradient of `ops.logit` can crash the process once its input has changed size.",
        returns=floats,
    ),
    function("special.expit", "", "ops.sigmoid({input})", "x(2, 3)", returns=floats),
    function("special.ndtr", "", "(1 + ops.erf({input} / math.sqrt(2))) / 2", "x(2, 3)", returns=floats),
    function(
        "special.ndtri", "", RUNTIME, "pos(2, 3)", "(pos(3) * 1e-9).detach()", runtime="normal_quantile", returns=floats
    ),
    *both(
        "nan_to_num",
        "nan=0.0, posinf=None, neginf=None",
        RUNTIME,
        _SPECIAL,
        f"({_SPECIAL} + x(4)); 1.0, posinf=2, neginf=-2",
        f"{_SPECIAL}.double(); nan=3",
        runtime="nan_to_num",
        returns=like_input,
    ),
    *supported("bitwise_not", "", "bitwise_not", "mask(3)", "ints(9, 3)", "ints(9, 3).byte()", returns=like_input),
    method("relu", "", "ops.relu({input})", _EDGES, returns=like_input),
    method(
        "softmax",
        "dim, dtype=None",
        _softmax,
        "x(2, 3, 4); 1",
        "x(2, 3); dim=-1, dtype=torch.float64",
        "x(3, 4).masked_fill(torch.arange(3)[:, None] == 1, -math.inf); 1; [::2].detach()",
        returns=floats,
    ),
    method(
        "log_softmax",
        "dim, dtype=None",
        _log_softmax,
        "x(2, 3, 4); 1",
        "x(2, 3); dim=-1, dtype=torch.float64",
        "x(3, 4).masked_fill(torch.arange(3)[:, None] == 1, -math.inf); 1; [::2].detach()",
        returns=floats,
    ),
    *both("angle", "", RUNTIME, "torch.complex(x(3), x(3))", "x(3)", runtime="angle", returns=_real),
    *both(
        "conj",
        "",
        RUNTIME,
        "torch.complex(x(3), x(3)); ; .imag * 1",
        "x(3)",
        aliases="conj_physical",
        runtime="conjugate",
        returns=lambda call: like_input(call).adding(Trait.VIEW),
    ),
    *both("resolve_conj", "", "{input}", "x(3)", returns=VIEW),
    function(
        "real",
        "",
        RUNTIME,
        "torch.fft.fft(x(4))",
        "x(3)",
        runtime="real_part",
        returns=lambda call: _real(call).adding(Trait.VIEW),
    ),
    function("imag", "", "ops.imag({input})", "torch.fft.fft(x(4))", returns=_real),
    Rule(
        "Tensor.real",
        form="ms_support.real_part({self})",
        returns=VIEW,
        samples=("torch.fft.fft(x(4)).real", "x(3).real"),
        trap="`real` is a method, and its gradient is complex even for a real tensor.",
    ),
    Rule("Tensor.imag", form="{self}.imag()", samples=("torch.fft.fft(x(4)).imag",), trap="`imag` is a method."),
]
