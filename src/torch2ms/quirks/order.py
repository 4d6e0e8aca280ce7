"""Places, order, signs and draws."""

from __future__ import annotations

import ast

from ..analysis import facts
from ..analysis.binding import literal
from ..analysis.facts import Fact
from .model import Quirk, Use
from .naming import calls, spellings


def _uses_indices(use: Use) -> Fact:
    parent = use.parent
    if isinstance(parent, ast.Subscript) and isinstance(parent.value, ast.Call):
        gives_a_pair = getattr(parent.value.func, "attr", "") in ("sort", "topk", "kthvalue", "mode")
        return Fact.of(False, gives_a_pair and literal(parent.slice) == 0)
    return Fact.of(False, isinstance(parent, ast.Attribute) and parent.attr == "values")


def _depends_on_ties(use: Use) -> Fact:
    is_stable = "stable" in use.arguments and use.arguments["stable"].constant is True
    return Fact.NO if is_stable else _uses_indices(use)


INDICES = Quirk(
    "indices-are-int32",
    "The indices of `sort`, `topk` and `argmin` are int32.",
    "t([1.0]).topk(1)[1].dtype == ms.int64",
    calls("sort topk argsort argmin"),
    spellings("sort topk argsort argmin"),
    condition=_uses_indices,
    excluded_by="only the values are used",
    form="a cast to int64",
    remedy="Call `.long()` on them.",
)
TIES = Quirk(
    "order-of-equal-values",
    "Among equal values, `topk`, `kthvalue`, `mode` and a `sort` that is not `stable` may give different indices "
    "than PyTorch, which guarantees no order. In eager mode on CPU, a port's `sort`, `argsort` and `topk` give the "
    "same order as PyTorch on CPU under Linux.",
    "t([0.0] * 4).topk(3)[1].tolist() == [2, 3, 0]",
    calls("topk sort argsort kthvalue mode"),
    spellings("topk sort argsort"),
    condition=_depends_on_ties,
    excluded_by="only the values are used, or the sort is `stable`",
    remedy="Where that matters, sort with `stable=True` in PyTorch too.",
)
SIGNS = Quirk(
    "signs-of-singular-vectors",
    "Singular vectors and eigenvectors may have different signs than in PyTorch, which does not guarantee them.",
    "ops.svd(t([[1.0, 2.0], [3.0, 4.0]]))[1][0, 0].item() < 0",
    calls("svd eigh"),
    ("ops.svd",),
    remedy="Fix the signs in both versions, for example by making the largest element of each vector positive.",
)
DECOMPOSITIONS = Quirk(
    "decompositions-have-no-gradient",
    "`cholesky` and `qr` have no gradient, and `eigh` does not accept batches.",
    "bool(ms.grad(ops.cholesky)(t([[4.0]])) == 0.25)",
    calls("cholesky qr eigh eigvalsh"),
    ("ops.cholesky", "ops.qr"),
    is_silent=False,
    form="NumPy's values, with a formula for the first derivative",
    remedy="Copy those formulas from `ms_support`.",
)
FIRST_DERIVATIVES = Quirk(
    "decompositions-have-one-derivative",
    "A port computes `cholesky`, `qr`, `eigh` and `ndtri` on the host, so only their first derivatives are right.",
    "root = lambda x: t(np.sqrt(x.asnumpy())) + (x - ops.stop_gradient(x)) / 4\n"
    "bool(ms.grad(ms.grad(root))(t(4.0)) == -1 / 32)",
    calls("cholesky qr eigh eigvalsh ndtri"),
    condition=lambda use: facts.differentiates_twice(use.program),
    excluded_by="the program takes no second derivatives",
    remedy="Write the decomposition with tensor arithmetic, or keep it out of what is differentiated twice.",
)
SCATTER = Quirk(
    "scatter-keeps-strides",
    "`scatter` keeps the strides of an earlier call with a different number of axes, and writes to the wrong places. "
    "The threads of `scatter_add` lose some of the values that go to one place.",
    "ops.scatter(ops.zeros((2, 3, 4, 4)), 1, ops.zeros((2, 1, 4, 4), ms.int64), ops.ones((2, 1, 4, 4)))\n"
    "ops.scatter(ops.zeros((2, 2)), 1, t([[1], [0]]), ops.ones((2, 1))).tolist() == [[0, 1], [1, 0]]",
    calls("scatter scatter_add scatter_reduce index_add index_copy index_put put"),
    spellings("scatter"),
    form="`ops.tensor_scatter_elements`, and sums by segments",
    remedy="Use `ops.tensor_scatter_elements` to write, and `ops.unsorted_segment_sum` to add.",
)
CROSS = Quirk(
    "cross-does-not-broadcast",
    "`cross` and `polar` take operands of different shapes, and then give wrong values.",
    "ops.cross(t([[1.0, 0, 0], [0, 1, 0]]), t([[0.0, 0, 1]]), 1).tolist() == [[0, -1, 0], [1, 0, 0]]",
    calls("cross polar"),
    spellings("cross polar"),
    form="operands that are broadcast first",
    remedy="Broadcast the operands first.",
)
RANDPERM = Quirk(
    "randperm-repeats",
    "`randperm` gives the same order on every call.",
    "ops.randperm(30).tolist() != ops.randperm(30).tolist()",
    calls("randperm"),
    ("ops.randperm",),
    form="`ms_support.randperm`",
    remedy="Pass another `seed` each time, or use NumPy's `permutation`.",
)
BERNOULLI = Quirk(
    "bernoulli-ignores-its-input",
    "`bernoulli` takes only the shape from its input, and does not follow the global seed.",
    "bool(ops.bernoulli(ops.ones(99)).all())",
    calls("bernoulli bernoulli_"),
    spellings("bernoulli"),
    form="a comparison with uniform draws",
    remedy="Write `(ops.rand_like(p) < p).float()`.",
)
MULTINOMIAL = Quirk(
    "multinomial-replaces",
    "`multinomial` draws with replacement by default, and gives int32.",
    "sorted(ops.multinomial(ops.ones(30), 30).tolist()) == list(range(30))",
    calls("multinomial"),
    ("ops.multinomial",),
    form="`ms_support.multinomial`",
    remedy="Pass `replacement=False`, and call `.long()` on the result.",
)
