"""Sums, means, extremes, norms and running totals."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ...analysis.values import INDICES, TENSOR, Kind, Trait, Value, tuple_of
from ..model import RUNTIME, SAME, Call, Rule, Unsupported
from .elementwise import floats
from .shared import (
    DTYPE,
    WHOLE,
    both,
    dtype_traits,
    function,
    input_has,
    is_whole,
    is_written_as,
    kept,
    like_input,
    supported,
    tensor_with,
    unless,
    values_and_indices,
)

_AXES = ("x(2, 3)", "x(2, 3, 4); 1", "x(2, 3, 4); (0, -1), True", "x(2, 3, 4); dim=[1, 2], keepdim=True")
_NUMPY_STYLE = "x(2, 3); axis=-1, keepdims=True"
_NOTHING = "x(4)[torch.zeros(4, dtype=torch.bool)]"
_TIES = "(x(2, 3) * 0 + torch.tensor([[1.0, 1, 0], [2, 0, 2]]))"
_NAN_TRAP = "On CPU it passes over NaN, where PyTorch gives NaN."


def _reduced(call: Call, traits: int) -> Value:
    """Over all axes the result is one number, even of nothing."""
    dtype = call.arguments.get("dtype")
    traits = dtype_traits(dtype) if dtype and dtype.given else traits
    dim = call.arguments.get("dim")
    return tensor_with(traits | (call["input"].value.traits & Trait.EMPTY if dim and dim.given else Trait.SCALAR))


def _total(call: Call) -> Value:
    traits = call["input"].value.traits
    return _reduced(call, traits & (Trait.DOUBLE | Trait.COMPLEX) | Trait.INTEGER * bool(traits & WHOLE))


def _statistic(call: Call) -> Value:
    return _reduced(call, call["input"].value.traits & Trait.DOUBLE)


def _member(call: Call) -> Value:
    return _reduced(call, call["input"].value.traits & DTYPE)


def axis_text(call: Call, dim: str = "dim", keepdim: str = "keepdim") -> str:
    """The templates of `dim` and `keepdim` under MindSpore's keywords. A `dim` given by position stays so."""
    is_named = any(keyword.arg in ("dim", "axis") for keyword in getattr(call.node, "keywords", ()))
    flag = call["keepdim"]
    keep = str(bool(flag.constant)) if type(flag.constant) is int else "{keepdim?}"
    return f"{f'{dim}=' * is_named}{{dim?}}, {keepdim}={keep}"


def _is_plain(call: Call, keywords: str) -> bool:
    return is_written_as(call, keywords) and type(call["keepdim"].constant) is not int


def _sum_like(name: str, dim: str, keepdim: str) -> Callable[[Call], str]:
    def form(call: Call) -> str:
        if call["input"].has(Trait.EMPTY) or name == "prod" and call["dtype"].given:
            return RUNTIME
        if call.rule.api.startswith("torch.") and (name == "sum" or not call["dtype"].given):
            return f"ops.{name}({{input}}, {axis_text(call, dim, keepdim)}{', dtype={dtype?}' * (name == 'sum')})"
        is_numpy_style = name == "sum" and not call["dtype"].given and not getattr(call.node, "args", ())
        if call.rule.api.startswith("Tensor.") and (
            _is_plain(call, "dim keepdim dtype")
            or _is_plain(call, "axis keepdims" if is_numpy_style else "axis" * (name != "prod"))
        ):
            return SAME
        return f"{{input}}.{name}({axis_text(call)}, dtype={{dtype?}})"

    return form


def _truth(name: str) -> Callable[[Call], str]:
    def form(call: Call) -> str:
        if call["input"].has(Trait.EMPTY | Trait.INTEGER):
            return RUNTIME
        source = "{input}" if name == "all" or is_whole(call, Trait.MASK) else "{input}.bool()"
        if call.rule.api.startswith("torch."):
            return f"ops.{name}({source}, {axis_text(call, 'axis', 'keep_dims')})"
        if source == "{input}" and _is_plain(call, ""):
            return SAME
        return f"{source}.{name}({{dim?}}, keep_dims={{keepdim?}})"

    return form


def _is_pairwise(call: Call) -> bool:
    second = call["dim"]
    return call["other"].given or second.may_be(Kind.TENSOR) and not (second.may_be(Kind.INT) or call["keepdim"].given)


def _extreme(name: str) -> Callable[[Call], str]:
    def form(call: Call) -> str:
        second, is_method = call["dim"], call.rule.api.startswith("Tensor.")
        if call["other"].given or second.is_a(Kind.TENSOR):
            return f"ops.{name}imum({{input}}, {'{other}' if call['other'].given else '{dim}'})"
        if _is_pairwise(call):
            return f"mint.{name}({{input}}, {{dim}})"
        if call["input"].has(Trait.MASK if second.given else Trait.MASK | Trait.EMPTY):
            return RUNTIME
        if not is_method or second.may_be(Kind.TENSOR):
            return f"mint.{name}({{input}}, {axis_text(call)})"
        return SAME if _is_plain(call, "dim keepdim") else f"{{input}}.{name}({axis_text(call)})"

    return form


def _extreme_result(call: Call) -> Value:
    second = call["dim"]
    if _is_pairwise(call):
        other = call["other"] if call["other"].given else second
        first = call["input"].value.traits
        return tensor_with(first & other.value.traits & WHOLE | (first | other.value.traits) & Trait.CONTAGIOUS)
    if not second.given:
        return _member(call)
    pair = values_and_indices(call)
    is_named = any(keyword.arg for keyword in getattr(call.node, "keywords", ()))
    is_axis = second.may_be(Kind.INT) or is_named or call["keepdim"].given or isinstance(call.parent, ast.Subscript)
    return pair if is_axis else Value(Kind.TENSOR | Kind.SEQUENCE, item=TENSOR, fields=pair.fields)


def _argument_of(name: str) -> Callable[[Call], str]:
    def form(call: Call) -> str:
        if not call["dim"].given and call["keepdim"].constant is not False:
            raise Unsupported(f"`{name}` over all axes keeps none", f"Reshape the result of `{name}()`.")
        if name == "argmin":
            return f"{{input}}.argmin({axis_text(call)}).long()"
        if call.rule.api.startswith("torch."):
            return f"ops.argmax({{input}}, {axis_text(call)})"
        return (
            SAME
            if _is_plain(call, "dim keepdim") or _is_plain(call, "axis")
            else f"{{input}}.argmax({axis_text(call)})"
        )

    return form


def _var(call: Call) -> str:
    dim, unbiased, correction = call["dim"], call["unbiased"], call["correction"]
    is_list = dim.may_be(Kind.SEQUENCE) and dim.members is None
    if (
        call["input"].has(Trait.EMPTY)
        or is_list
        or dim.may_be(Kind.BOOL)
        or correction.given
        and not correction.is_a(Kind.INT)
    ):
        return RUNTIME
    ddof = (
        "{correction}"
        if correction.given
        else str(int(unbiased.constant))
        if unbiased.is_constant
        else "int({unbiased})"
    )
    axes = "({*dim},)" if dim.members and isinstance(dim.node, ast.List) else "{dim?}"
    return f"{{input}}.var({axes}, ddof={ddof}, keepdims={{keepdim?}})"


def _norm_rule(name: str, signature: str, runtime: str, *samples: str) -> Rule:
    samples = tuple(f"torch.linalg.{name}({sample})" for sample in samples)
    return Rule(f"torch.linalg.{name}", signature, RUNTIME, runtime=runtime, samples=samples)


_SPREAD = "dim=None, unbiased=True, keepdim=False, *, correction=None"
_SPREADS = (
    *_AXES[:2],
    "x(2, 3, 4); [0, -1], False, True",
    "x(2, 4); False",
    "x(2, 4); dim=1, correction=2, keepdim=True",
)
_ZEROS = "(x(2, 3) * torch.tensor([[0.0], [1.0]]))"
_MATRIX_ORDERS = ("'fro'", "'nuc'", "1", "-1", "2", "math.inf")

RULES = [
    *(
        rule
        for name, keywords, returns, samples, trap in (
            ("sum", ("dim", "keepdim"), _total, ("mask(2, 3)", "x(2, 3); 1, 1", _NUMPY_STYLE, *_AXES), "0"),
            ("mean", ("axis", "keep_dims"), _statistic, (_NUMPY_STYLE, *_AXES), "NaN"),
            ("prod", ("axis", "keep_dims"), _total, (f"{_TIES}; dim=1, keepdim=True", "ints(5, 3)", *_AXES[:2]), "1"),
        )
        for rule in both(
            name,
            "dim=None, keepdim=False, *, dtype=None",
            _sum_like(name, *keywords),
            *samples,
            "ints(5, 2, 3); 1, dtype=torch.float32",
            _NOTHING,
            runtime=f"reduce_{name}",
            returns=returns,
            trap=f"On CPU the {name} of an empty tensor is uninitialised memory, and {trap} in PyTorch.",
        )
    ),
    *(
        rule
        for name in ("any", "all")
        for rule in both(
            name,
            "dim=None, keepdim=False",
            _truth(name),
            "mask(2, 3)",
            "mask(2, 3, 2); dim=(0, 2), keepdim=True",
            "torch.tensor([[0.0, -1], [0.5, 2], [0, 0]]); 1",
            "ints(2, 2, 3).byte(); dim=-1",
            f"({_NOTHING} > 0)",
            runtime=f"reduce_{name}",
            returns=lambda call: _reduced(call, Trait.MASK),
            trap="On CPU `any` is wrong for numbers and for an empty tensor." if name == "any" else "",
        )
    ),
    *(
        rule
        for name in ("max", "min")
        for rule in (
            *both(
                name,
                "dim=None, keepdim=False, *, other=None",
                _extreme(name),
                _TIES,
                f"{_TIES}; 1",
                "x(2, 3, 4); dim=-2, keepdim=True; .values",
                "x(2, 3); axis=0; .indices",
                "x(2, 3); opaque(1); [0]",
                "x(2, 3); x(3)",
                "x(2, 3); other=x()",
                "mask(2, 3)",
                "mask(2, 3); 1",
                runtime=f"reduce_{name}",
                returns=_extreme_result,
                trap=f"With `axis=` the method gives no indices; `ops.{name}` always gives a pair. {_NAN_TRAP}",
            ),
            *both(
                f"a{name}",
                "dim=None, keepdim=False",
                f"ops.a{name}({{input}}, {{dim?}}, keepdims={{keepdim?}})",
                *_AXES,
                f"{_TIES}; 1",
                method_form=kept(f"{{input}}.a{name}({{dim?}}, keepdims={{keepdim?}})"),
                returns=_member,
                trap=_NAN_TRAP,
            ),
            *both(
                f"arg{name}",
                "dim=None, keepdim=False",
                _argument_of(f"arg{name}"),
                "x(2, 3)",
                f"{_TIES}; 1",
                "x(2, 3, 4); dim=-2, keepdim=True",
                "ints(9, 2, 3); axis=0",
                returns=lambda call: _reduced(call, Trait.INTEGER),
                trap="The indices are int32." if name == "min" else "",
            ),
            *both(
                f"cum{name}",
                "dim",
                f"ms_support.cumulative_extreme(ops.cum{name}, {{input}}, {{dim}})",
                "x(2, 5); 1",
                f"{_TIES}; dim=-1; .indices",
                returns=values_and_indices,
            ),
        )
    ),
    *both(
        "aminmax",
        "*, dim=None, keepdim=False",
        "(ops.amin({input}, {dim?}, keepdims={keepdim?}), ops.amax({input}, {dim?}, keepdims={keepdim?}))",
        "x(2, 3).detach()",
        "x(2, 3).detach(); dim=1, keepdim=True; .max",
        returns=tuple_of(TENSOR, TENSOR, fields=("min", "max")),
    ),
    *both(
        "var",
        _SPREAD,
        _var,
        *_SPREADS,
        runtime="var",
        returns=_statistic,
        trap="It divides by n, and PyTorch by n - 1.",
    ),
    *supported(
        "std",
        _SPREAD,
        "std",
        *_SPREADS,
        f"({_ZEROS} + 0.1); 1",
        returns=_statistic,
        trap="It divides by n, and PyTorch by n - 1. Where all values are equal its gradient is NaN, and 0 in PyTorch.",
    ),
    *(
        function(name, _SPREAD, RUNTIME, *_SPREADS, runtime=name, returns=tuple_of(TENSOR, TENSOR))
        for name in ("var_mean", "std_mean")
    ),
    *supported(
        "norm",
        "p='fro', dim=None, keepdim=False, dtype=None",
        "norm",
        "x(2, 3)",
        "x(2, 3); 2",
        "x(2, 3, 4); p=2, dim=(1, 2), keepdim=True",
        *(f"{_ZEROS}; {p}, -1" for p in ("2", "1", "3", "1.5", "0", "math.inf")),
        f"{_ZEROS}; dim=1; == 0",
        "x(3, 3); 'nuc'",
        "torch.fft.fft(x(4)); p=2",
        returns=_statistic,
        trap="`norm` takes two axes as a matrix, and gives 1e-12 or a gradient of NaN for zeros.",
    ),
    _norm_rule(
        "vector_norm",
        "x, ord=2, dim=None, keepdim=False, *, dtype=None",
        "vector_norm",
        "x(2, 3)",
        "x(2, 3, 4), ord=1, dim=(0, 2), keepdim=True, dtype=torch.float64",
        "x(2, 3), -2, 1",
    ),
    _norm_rule(
        "matrix_norm",
        "A, ord='fro', dim=(-2, -1), keepdim=False, *, dtype=None",
        "matrix_norm",
        *(f"x(2, 3, 4), {order}" for order in _MATRIX_ORDERS),
        "x(2, 3, 4), ord=1, dim=(2, 0), keepdim=True",
    ),
    _norm_rule(
        "norm",
        "A, ord=None, dim=None, keepdim=False, *, dtype=None",
        "linalg_norm",
        "x(2, 3, 4)",
        "x(2, 3), 2",
        "x(2, 3), ord=1, dim=1, keepdim=True",
    ),
    *both("dist", "other, p=2", "ms_support.norm({input} - {other}, {p?})", "x(2, 3); x(3)", "x(3); x(3), p=1"),
    *supported("renorm", "p, dim, maxnorm", "renorm", "x(4, 3); 2, 0, 1", "x(2, 3, 4); p=1, dim=-1, maxnorm=4.5"),
    *supported(
        "logsumexp",
        "dim, keepdim=False",
        "logsumexp",
        *_AXES[1:],
        "torch.tensor([[0, -math.inf], [-math.inf, -math.inf], [math.inf, 1]]); 1",
        "ints(5, 2, 3); 0",
        aliases="special.logsumexp",
        returns=floats,
        trap="A row of -inf gives NaN.",
    ),
    *(
        rule
        for name in ("nansum", "nanmean")
        for rule in supported(
            name,
            "dim=None, keepdim=False, *, dtype=None",
            name,
            "(x(2, 3) + torch.tensor([0, math.nan, 0]))",
            "(x(2, 3) + torch.tensor([0, math.nan, 0])); dim=1, keepdim=True",
            returns=_statistic,
        )
    ),
    *supported("count_nonzero", "dim=None", "count_nonzero", _TIES, "mask(2, 3); dim=1", returns=INDICES),
    *both(
        "cumsum",
        "dim, *, dtype=None",
        unless(input_has(WHOLE | Trait.EMPTY), "{input}.cumsum({dim}, dtype={dtype?})"),
        "x(2, 3); 1",
        "x(2, 3); dim=-2, dtype=torch.float64",
        "mask(2, 3); 1",
        "(ints(99, 9) + 99).byte(); 0",
        f"{_NOTHING}; 0",
        method_form=unless(input_has(WHOLE | Trait.EMPTY), kept("{input}.cumsum({dim}, dtype={dtype?})", "dim dtype")),
        runtime="cumsum",
        returns=_total,
        trap="Booleans and small integers add up in int32 or in their own dtype, and in int64 in PyTorch.",
    ),
    *supported(
        "cumprod",
        "dim, *, dtype=None",
        "cumprod",
        "x(2, 7); 1",
        f"{_TIES}; dim=-1, dtype=torch.float64",
        "ints(4, 5); 0",
        returns=_total,
        trap="The gradient is NaN where the input has a zero.",
    ),
    *both("logcumsumexp", "dim", "ops.logcumsumexp({input}, {dim})", "x(2, 3); 1", "x(2, 3); dim=-2", returns=floats),
    *both(
        "diff",
        "n=1, dim=-1, prepend=None, append=None",
        "ops.diff({input}, n={n?}, axis={dim?}, prepend={prepend?}, append={append?})",
        "x(2, 4)",
        "x(3, 2); dim=0, prepend=x(1, 2), append=x(2, 2)",
        returns=like_input,
    ),
    *both("trace", "", "ops.trace({input})", "x(3, 4)", "ints(5, 2, 2)", method_form=SAME, returns=like_input),
    *both("cov", "*, correction=1", "ops.cov({input}, correction={correction?})", "x(3, 5)", "x(2, 5); correction=0"),
]
