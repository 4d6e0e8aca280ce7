"""Products of matrices and vectors."""

from __future__ import annotations

from collections.abc import Callable

from ...quirks.precision import SCALED_PRODUCTS
from ...quirks.widths import SUMS_OF_PRODUCTS
from ..layers.forms import differentiates_twice
from ..model import RUNTIME, SAME, Call, Rule
from .builders import both, function, is_written_as, kept, supported


def _twice_differentiable(form: str, second: str) -> Callable[[Call], str]:
    """The second derivative of `ops.matmul` is wrong."""
    return lambda call: (
        f"ms_support.twice_differentiable_matmul({{input}}, {second})" if differentiates_twice(call) else form
    )


def _matmul(call: Call) -> str:
    if differentiates_twice(call):
        return "ms_support.twice_differentiable_matmul({input}, {other})"
    return SAME if call.rule.api.startswith("Tensor.") and is_written_as(call) else "ops.matmul({input}, {other})"


def _added(product: str) -> Callable[[Call], str]:
    """`addmm` and its kin, also in the old form that puts the factors before the operands."""

    def scaled(call: Call, operands: tuple[str, str], beta: str | None, alpha: str | None) -> str:
        result = f"{product}({{{operands[0]}}}, {{{operands[1]}}})"
        scale, factor = (call[name].constant if name else 1 for name in (beta, alpha))
        if factor != 1 and call.meets(SCALED_PRODUCTS):
            given = ", ".join(f"{{{name}}}" for name in (*operands, beta, alpha))
            return f"ms_support.multiply_and_add({{input}}, {product}, {given})"
        is_plain = factor == 1 or (isinstance(factor, int) and call.rule.name != "addr")  # it takes booleans
        if scale == 1 and is_plain and not (call.rule.name.endswith("mm") and call.meets(SUMS_OF_PRODUCTS)):
            return f"{{input}} + {result}" + f" * {{{alpha}}}" * (factor != 1)
        return f"ms_support.add_product({{input}}, {result}, {{{beta}}}{f', {{{alpha}}}' * bool(alpha)})"

    def form(call: Call) -> str:
        first, second = list(call.rule.signature.split(", ")[1:3] if call.rule.signature else ())
        modern = scaled(call, (first, second), "beta", "alpha")
        if call.node is None:
            return f"{modern} if {{last}} is None else {scaled(call, ('third', 'last'), first, second)}"
        if call["last"].given:
            return scaled(call, ("third", "last"), first, second)
        return scaled(call, (second, "third"), first, None) if call["third"].given else modern

    return form


def _sum_with_product(name: str, operands: str, product: str, input: str, given: str) -> list[Rule]:
    parameters = f"{operands}, third=None, last=None, *, beta=1, alpha=1"
    samples = (
        f"{input}; {given}",
        f"{input}; {given}, beta=0.5, alpha=-2",
        f"({input} * math.nan).detach(); {given}, beta=0",
    )
    rules = both(name, parameters, _added(product), *samples)
    return [rules[0], both(name, parameters, _added(product), *samples, f"{input}; 2, -3, {given}")[1]]


RULES = [
    *both(
        "matmul",
        "other",
        _matmul,
        "x(2, 3); x(3, 4)",
        "x(3); x(2, 3, 4)",
        "x(2, 1, 3, 4); other=x(5, 4, 2)",
        "x(3, 3).unsqueeze(0); x(2, 2, 3, 4)",
        "ints(5, 2, 3); ints(5, 3)",
        aliases="linalg.matmul",
        runtime="matmul",
    ),
    *both(
        "mm",
        "mat2",
        "ops.mm({input}, {mat2})",
        "x(2, 3); x(3, 4)",
        "x(2, 3); mat2=x(3, 1)",
        method_form=kept("{input}.mm({mat2})"),
    ),
    *both(
        "bmm",
        "mat2",
        "ops.bmm({input}, {mat2})",
        "x(2, 3, 4); x(2, 4, 2)",
        "x(1, 3, 1); mat2=x(1, 1, 2)",
        method_form=kept("{input}.bmm({mat2})", "mat2"),
    ),
    *both("mv", "vec", _twice_differentiable("ops.mv({input}, {vec})", "{vec}"), "x(2, 3); x(3)", "x(1, 3); vec=x(3)"),
    *both(
        "dot",
        "tensor",
        _twice_differentiable("ops.matmul({input}, {tensor})", "{tensor}"),
        "x(3); x(3)",
        "ints(5, 3); ints(5, 3)",
        trap="MindSpore's `dot` does not accept vectors.",
    ),
    *both("inner", "other", "ops.inner({input}, {other})", "x(3); x(3)", "x(2, 3); other=x(4, 3)"),
    *both("outer", "vec2", "ops.outer({input}, {vec2})", "x(2); x(3)", "ints(5, 2); vec2=x(3)", aliases="ger"),
    *both("kron", "other", "ops.kron({input}, {other})", "x(2, 3); x(2, 2)"),
    *_sum_with_product("addmm", "mat1, mat2", "ops.mm", "x(2, 4)", "x(2, 3), x(3, 4)"),
    *_sum_with_product("addmv", "mat, vec", "ops.mv", "x(2)", "x(2, 3), x(3)"),
    *_sum_with_product("addr", "vec1, vec2", "ops.outer", "x(2, 3)", "x(2), x(3)"),
    *_sum_with_product("baddbmm", "batch1, batch2", "ops.bmm", "x(2, 2, 4)", "x(2, 2, 3), x(2, 3, 4)"),
    *_sum_with_product("addbmm", "batch1, batch2", "ms_support.sum_of_products", "x(2, 4)", "x(2, 2, 3), x(2, 3, 4)"),
    Rule(
        "torch.tensordot",
        "a, b, dims=2",
        RUNTIME,
        runtime="tensordot",
        samples=tuple(
            f"torch.tensordot(x(2, 3, 4), {rest})"
            for rest in ("x(3, 4, 2)", "x(4, 2), 1", "x(4, 5, 2), dims=([0, -1], [2, 0])", "x(2), dims=0")
        ),
    ),
    *supported(
        "cross",
        "other, dim=None",
        "cross",
        "x(2, 3); x(2, 3)",
        "x(3, 3); x(1, 3), dim=-1",
        trap="With operands of different shapes `ops.cross` gives wrong values.",
    ),
    function("linalg.cross", "other, *, dim=-1", "ms_support.cross({input}, {other}, {dim})", "x(3, 3); x(3, 3)"),
    function("linalg.vecdot", "y, *, dim=-1", "({input} * {y}).sum({dim})", "x(2, 3); x(3)", "x(2, 3); x(2, 3), dim=0"),
    Rule(
        "torch.cdist",
        "x1, x2, p=2.0, compute_mode=None",
        RUNTIME,
        runtime="cdist",
        samples=(
            "torch.cdist(x(3, 4), x(2, 4))",
            "torch.cdist(x(2, 3, 4), x(5, 4), p=1)",
            "y = x(2, 3, 4)\ntorch.cdist(y, y, 2)",
        ),
    ),
    *supported(
        "matrix_power",
        "n",
        "matrix_power",
        "x(2, 3, 3); 3",
        "(x(2, 2) + 4 * torch.eye(2)); n=-2",
        "x(2, 2); 0",
        aliases="linalg.matrix_power",
    ),
    *supported("matrix_exp", "", "matrix_exp", "x(2, 3, 3)", aliases="linalg.matrix_exp"),
    Rule(
        "torch.linalg.multi_dot",
        "tensors",
        RUNTIME,
        runtime="multi_dot",
        samples=("torch.linalg.multi_dot([x(2, 3), x(3, 4), x(4)])",),
    ),
    Rule(
        "torch.chain_matmul",
        "*matrices",
        "ms_support.multi_dot([{*matrices}])",
        samples=("torch.chain_matmul(x(2, 3), x(3, 4), x(4, 2))",),
    ),
]
