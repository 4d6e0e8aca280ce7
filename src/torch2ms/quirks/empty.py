"""Empty tensors and unusual shapes."""

from __future__ import annotations

from ..analysis.facts import Fact
from .model import EVERY_DEVICE, Quirk, Use
from .naming import calls, operators, spellings
from .nan import EXTREMES, SOFTMAXES, SORTING

_PRODUCTS = (
    *operators("matmul"),
    *calls("matmul mm bmm mv dot inner tensordot einsum multi_dot chain_matmul addmm addmv addbmm baddbmm cov"),
)


def _trains(use: Use) -> Fact:
    return Fact.of(use.program.uses("torch.optim."), use.program.is_whole)


REDUCTIONS = Quirk(
    "reductions-of-nothing",
    "The sum, mean, product or `any` of an empty tensor returns uninitialized memory.",
    "x = t([[7] * 9])\nall((x * 1).asnumpy().all() and not x[:0].sum(0).asnumpy().any() for _ in range(20))",
    calls("sum mean prod var any cov trace vecdot vdot addbmm trapezoid reduce mse_loss l1_loss MSELoss L1Loss"),
    spellings("sum mean prod var any"),
    mend="mend_empty_reductions",
    remedy="Test `x.size` first, or write `ops.where(mask, x, 0).sum()` for `x[mask].sum()`.",
)
PRODUCTS = Quirk(
    "product-over-nothing",
    "A matrix product over an axis of length 0 returns uninitialized memory.",
    "a, b = ops.ones((9, 0)), ops.ones((0, 9))\n"
    "all(ops.ones((9, 9)).asnumpy().all() and not (a @ b).asnumpy().any() for _ in range(20))",
    _PRODUCTS,
    spellings("matmul mm bmm"),
    mend="mend_empty_products",
    remedy="Test the length of that axis first.",
)
REFUSED = Quirk(
    "kernels-refuse-nothing",
    "`max`, `argmax`, `maximum` and `tril` raise an error for a tensor with no rows, as do the gradients of sorting.",
    "ops.ones((0, 3)).max(dim=1)[0].shape == (0,)",
    (*EXTREMES, *SORTING, *SOFTMAXES, *calls("topk tril triu cholesky solve_triangular")),
    spellings("max min argmax argmin maximum minimum tril triu"),
    is_silent=False,
    mend="mend_empty_operands",
    remedy="Test `x.size` first.",
)
CAT = Quirk(
    "cat-refuses-mixed-members",
    "`cat` raises an error for tensors of different dtypes, and for the `tensor([])` that a loop starts from.",
    "ops.cat([t([]), t([[1]])], 1).tolist() == [[1.0]]",
    calls("cat hstack vstack"),
    ("ops.cat", "ops.concat"),
    is_silent=False,
    devices=EVERY_DEVICE,
    mend="mend_cat",
    remedy="Cast the tensors to one dtype, and leave out the empty ones.",
)
CHUNK = Quirk(
    "one-chunk-of-nothing",
    "`chunk` and `tensor_split` return one piece for an axis of length 0, regardless of the requested number.",
    "len(ops.ones((0, 3)).chunk(2)) == 2",
    calls("chunk"),
    spellings("chunk tensor_split"),
    devices=EVERY_DEVICE,
    mend="mend_chunk",
    remedy="Test the length of that axis first.",
)
TILE = Quirk(
    "tile-refuses-nothing",
    "`tile` raises an error for a tensor with no elements.",
    "ops.ones((0, 3)).tile((2, 1)).shape == (0, 3)",
    calls("repeat tile"),
    spellings("tile"),
    is_silent=False,
    form="`ms_support.tile`, in a program that selects rows by a mask",
    remedy="Test `x.size` first.",
)
NO_GRADIENT = Quirk(
    "no-gradient-through-nothing",
    "No gradient passes through an empty selection. A parameter that is reached only through it gets `None` in place "
    "of zeros, so momentum and weight decay skip it in that step.",
    "x = ms.Parameter(t([1.0]))\n(x * 2)[t([False])]._requires_grad",
    calls("masked_select nonzero argwhere"),
    devices=EVERY_DEVICE,
    condition=_trains,
    excluded_by="the program has no optimizer",
    remedy="Add `0 * prediction.sum()` to the loss.",
)
BATCHES = Quirk(
    "matmul-gradient-of-broadcast",
    "The gradient of a matrix product raises an error if the operand with fewer batch axes has a batch axis of length "
    "1.",
    "ms.grad(lambda a: a @ ops.ones((2, 2, 3, 4)))(ops.ones((1, 3, 3))).shape == (1, 3, 3)",
    (*operators("matmul"), "*.matmul"),
    spellings("matmul"),
    is_silent=False,
    mend="mend_batched_products",
    remedy="Give both operands the same number of axes.",
)
LONE_ROWS = Quirk(
    "matmul-gradient-of-one-row",
    "The gradient of a matrix product is wrong, or raises an error, if an operand is a batch of one matrix of one row.",
    "row = ops.ones((1, 1, 2))\ngrads = ms.grad(lambda a, b: (a @ b).sum(), (0, 1))(t([[1.0], [2.0]]), row)\n"
    "grads[1].tolist() == [[[3, 3]]]",
    (*operators("matmul"), "*.matmul", "torch.einsum", "*.scaled_dot_product_attention"),
    spellings("matmul"),
    mend="mend_lone_rows",
    remedy="Reshape that operand to two axes.",
)
EINSUM_BROADCAST = Quirk(
    "matmul-does-not-broadcast-its-sum",
    "The matrix product that replaces an `einsum` raises an error if one operand has length 1 along the summed axis.",
    "ops.matmul(t([[1.0, 2.0]]), t([[3.0]])).item() == 9",
    ("torch.einsum",),
    is_silent=False,
    devices=EVERY_DEVICE,
    mend="mend_summed_axis",
    remedy="Expand that operand first.",
)
SMALL_MATRICES = Quirk(
    "small-matrices-refused",
    "`inverse` and `det` raise an error for matrices of one element. A solver crashes the process for an empty matrix.",
    "ops.det(t([[2.0]])).item() == 2",
    calls("inverse det logdet slogdet matrix_power pinv* *solve* cholesky_* svd* matrix_norm linalg.norm lstsq"),
    spellings("inverse det slogdet"),
    is_silent=False,
    mend="mend_small_matrices",
    remedy="Handle such matrices separately.",
)
