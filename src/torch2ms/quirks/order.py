"""Places, order and signs."""

from __future__ import annotations

import ast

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
    "Among equal values, `topk`, `kthvalue`, `mode` and a `sort` that is not `stable` may give other indices than "
    "PyTorch, which promises no order.",
    "t([0.0] * 4).topk(3)[1].tolist() == [2, 3, 0]",
    calls("topk sort argsort kthvalue mode"),
    spellings("topk sort argsort"),
    condition=_depends_on_ties,
    excluded_by="only the values are used, or the sort is `stable`",
    remedy="Where that matters, sort with `stable=True` in PyTorch too.",
)
SIGNS = Quirk(
    "signs-of-singular-vectors",
    "Singular vectors and eigenvectors may have other signs than in PyTorch, which does not promise any.",
    "ops.svd(t([[1.0, 2.0], [3.0, 4.0]]))[1][0, 0].item() < 0",
    calls("svd eigh"),
    ("ops.svd",),
    remedy="Fix the signs in both versions, as by making the largest element of each vector positive.",
)
SCATTER = Quirk(
    "scatter-keeps-strides",
    "`scatter` keeps the strides of an earlier call of another rank, and writes to the wrong places. The threads of "
    "`scatter_add` lose some of the values that go to one place.",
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
