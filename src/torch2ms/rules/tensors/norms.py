"""Norms, distances and measures of spread."""

from __future__ import annotations

import ast

from ...analysis.values import TENSOR, Kind, tuple_of
from ..model import RUNTIME, Call, Rule
from .builders import both, function, supported
from .reductions import AXES, statistic


def _var(call: Call) -> str:
    dim, unbiased, correction = call["dim"], call["unbiased"], call["correction"]
    is_list = dim.may_be(Kind.SEQUENCE) and dim.members is None
    if is_list or dim.may_be(Kind.BOOL) or (correction.given and not correction.is_a(Kind.INT)):
        return RUNTIME
    ddof = (
        "{correction}"
        if correction.given
        else str(int(unbiased.constant))
        if unbiased.is_constant
        else "int({unbiased})"
    )
    members = dim.members if isinstance(dim.node, ast.List) else None
    axes = "({dim[0]}, {dim[1]})" if members and len(members) == 2 else "({*dim},)" if members else "{dim?}"
    return f"{{input}}.var({axes}, ddof={ddof}, keepdims={{keepdim?}})"


def _norm_rule(name: str, signature: str, runtime: str, *samples: str) -> Rule:
    samples = tuple(f"torch.linalg.{name}({sample})" for sample in samples)
    return Rule(f"torch.linalg.{name}", signature, RUNTIME, runtime=runtime, samples=samples)


_SPREAD = "dim=None, unbiased=True, keepdim=False, *, correction=None"
_SPREADS = (
    *AXES[:2],
    "x(2, 3, 4); [0, -1], False, True",
    "x(2, 4); False",
    "x(2, 4); dim=1, correction=2, keepdim=True",
)
_ZEROS = "(x(2, 3) * torch.tensor([[0.0], [1.0]]))"
_MATRIX_ORDERS = ("'fro'", "'nuc'", "1", "-1", "2", "math.inf")

RULES = [
    *both(
        "var",
        _SPREAD,
        _var,
        *_SPREADS,
        runtime="var",
        returns=statistic,
        trap="It divides by n, and PyTorch by n - 1.",
    ),
    *supported(
        "std",
        _SPREAD,
        "std",
        *_SPREADS,
        f"({_ZEROS} + 0.1); 1",
        returns=statistic,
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
        returns=statistic,
        trap="`norm` treats two axes as a matrix, and gives 1e-12 or a gradient of NaN for zeros.",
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
        "cov",
        "*, correction=1, fweights=None, aweights=None",
        "covariance",
        "x(3, 5)",
        "x(2, 5); correction=0",
        "x(2, 5); fweights=ints(3, 5) + 1, aweights=pos(5)",
        "ints(9, 5)",
    ),
]
