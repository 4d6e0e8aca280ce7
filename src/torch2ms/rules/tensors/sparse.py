"""Sparse tensors. A port holds them as dense ones: the same values, in more memory."""

from __future__ import annotations

import ast

from ...analysis.values import VIEW
from ..model import Call, Rule, Unsupported
from .builders import like_input, method, no_equal

_TRAP = "MindSpore's sparse tensors lack most operations on CPU, so the port holds every zero in memory."
_REMEDY = (
    "A port holds sparse tensors as dense ones, without their lists of entries. Keep the indices and values in "
    "variables of their own, and compute with `index_select` and `index_add`, which convert."
)
_EDGES = "torch.tensor([[0, 2, 2, 1], [1, 0, 0, 1]])"
_MATRIX = f"torch.sparse_coo_tensor({_EDGES}, x(4), (3, 3))"


def _itself(call: Call) -> str:
    if isinstance(call.parent, ast.Attribute) and call.parent.attr in ("indices", "values"):
        raise Unsupported(f"a dense tensor has no `{call.parent.attr}`", _REMEDY)
    return "{input}"


RULES = [
    Rule(
        "torch.sparse_coo_tensor",
        "indices, values, size=None, *, dtype=None, device=None, check_invariants=None, is_coalesced=None",
        "ms_support.dense_from_coordinates({indices}, {values}, {size?}, dtype={dtype?})",
        ignores=("check_invariants", "is_coalesced"),
        samples=(
            f"{_MATRIX}.to_dense()",
            f"torch.sparse_coo_tensor({_EDGES}, x(4, 2)).to_dense()",
            "torch.eye(2) + torch.sparse_coo_tensor(np.eye(2, dtype='i'), torch.ones(2), (2, 2), dtype=torch.long)",
        ),
        trap=_TRAP,
    ),
    Rule(
        "torch.sparse.FloatTensor",
        "indices, values, size=None",
        "ms_support.dense_from_coordinates({indices}, {values}, {size?})",
        # Whatever the name, the result has the dtype of the values.
        aliases=tuple(f"torch.sparse.{kind}Tensor" for kind in ("Double", "Half", "Long", "Int", "Short")),
        samples=(
            f"torch.sparse.FloatTensor({_EDGES}, torch.ones(4), torch.Size([3, 2])).to_dense()",
            f"torch.sparse.IntTensor({_EDGES}, torch.ones(4).int(), torch.Size([3, 2])).to_dense()",
            f"torch.sparse.LongTensor({_EDGES}, ints(5, 4)).to_dense()",
            f"torch.sparse.DoubleTensor({_EDGES}, torch.ones(4)).to_dense()",
        ),
        trap=_TRAP,
    ),
    method("to_sparse", "", _itself, "x(2, 3); ; .to_dense()", aliases="to_sparse_coo", returns=like_input, trap=_TRAP),
    method("coalesce", "", _itself, f"{_MATRIX}; ; .to_dense()", returns=VIEW),
    method("to_dense", "", "{input}", "x(2, 3)", returns=VIEW),
    Rule(
        "torch.sparse.mm",
        "mat1, mat2",
        "ops.mm({mat1}, {mat2})",
        aliases=("torch.spmm", "torch.dsmm"),
        samples=(f"torch.sparse.mm({_MATRIX}, x(3, 2))", "torch.spmm(x(2, 3), x(3, 4))"),
    ),
    *no_equal(
        "torch.sparse.* torch.sparse_csr_tensor torch.sparse_coo torch.hspmm torch.smm Tensor._indices Tensor._values "
        "Tensor._nnz Tensor.sparse_mask Tensor.to_sparse_csr",
        _REMEDY,
    ),
]
