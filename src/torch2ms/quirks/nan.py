"""NaN and infinity."""

from __future__ import annotations

from ..analysis.facts import Fact
from .model import Quirk, Use
from .naming import calls, operators, spellings

#: What is built on the largest or smallest element, and on sorting.
EXTREMES = (
    *calls("max min amax amin aminmax argmax argmin maximum minimum median reduce Adamax"),
    *calls("norm vector_norm matrix_norm renorm dist cdist"),
)
SORTING = calls("sort argsort msort kthvalue median quantile")
SOFTMAXES = (*calls("softmax log_softmax softmin"), "torch.nn.Softm*", "torch.nn.LogSoftmax")

RELU = Quirk(
    "relu-drops-nan",
    "ReLU turns NaN into 0, so a check for a loss that is not finite never triggers.",
    "bool(nn.ReLU()(t([np.nan])).isnan().all())",
    ("torch.nn.ReLU", "*.relu", "*.relu_", "torch.nn.RNN*", "torch.nn.Transformer*", "torchvision.models.*"),
    ("nn.ReLU", "ops.relu", "mint.nn.functional.relu"),
    mend="mend_relu",
    remedy="Check the inputs for NaN, and not only the loss.",
)
SOFTMAX = Quirk(
    "softmax-after-masked-row",
    "After a row that is all -inf, softmax leaves the later rows unwritten. It may give 0 for a row with NaN.",
    "rows = ops.softmax(t([[-np.inf, -np.inf], [0.3, 0.3]]), -1)\nbool(rows[0].isnan().all() & (rows[1] == 0.5).all())",
    (*SOFTMAXES, *calls("cross_entropy CrossEntropyLoss gumbel_softmax *[aA]ttention*"), "torch.nn.Transformer*"),
    ("nn.Softmax", "ops.softmax", "Tensor.softmax", "mint.softmax", "mint.nn.functional.softmax"),
    mend="mend_softmax",
    remedy="Mask with the lowest finite number of the dtype in place of -inf.",
)
SOFTMAX_OF_ONE = Quirk(
    "softmax-gradient-after-one-element",
    "If the first softmax for a given number of axes runs over one element, the gradients of all later ones are wrong.",
    "slope = lambda n: ms.grad(lambda x: ops.softmax(x, -1).sum())(ops.zeros((1,) * 6 + (n,))).abs().max().item()\n"
    "slope(1) == slope(2) == 0",
    SOFTMAX.apis,
    SOFTMAX.natives,
    mend="mend_softmax",
    remedy="Leave out a softmax over one element.",
)
EXTREME = Quirk(
    "extremes-drop-nan",
    "`max`, `min`, `maximum`, `argmax` and similar functions ignore NaN, while PyTorch selects it.",
    "x = t([1.0, np.nan, 2.0])\nbool(x.max().isnan() & (x.argmax() == 1) & ops.minimum(x, t(0.0))[1].isnan())",
    EXTREMES,
    spellings("max min amax amin argmax argmin maximum minimum"),
    mend="mend_extremes",
    remedy="Test the input with `isnan`.",
)
CLAMP = Quirk(
    "clamp-drops-nan",
    "`clamp` turns NaN into a bound, and rounds the bounds of float64 to float32.",
    "bool(t([np.nan]).clamp(0, 1).isnan().all()) and t([0.0], ms.float64).clamp(0.1).item() == 0.1",
    (*calls("clamp clamp_ clamp_min* clamp_max* logit cov corrcoef clip_grad_value_"), "torch.distributions.*"),
    spellings("clamp clip"),
    mend="mend_clamp",
    remedy="Write `ops.where(x < low, low, x)`.",
)
SORT = Quirk(
    "sort-misorders",
    "`sort` rounds float64 to float32, and leaves rows with NaN out of order.",
    "ops.sort(t([1 + 1e-12, 1], ms.float64))[0].tolist() == [1, 1 + 1e-12]",
    SORTING,
    spellings("sort argsort"),
    mend="mend_sort",
    remedy="Take the order from `np.argsort(x.asnumpy(), kind='stable')`, and gather.",
)
TOPK = Quirk(
    "topk-drops-nan",
    "`topk` does not count NaN as the largest value.",
    "bool(t([1.0, 2.0, np.nan, 0.0]).topk(1)[0].isnan().all())",
    calls("topk"),
    spellings("topk"),
    mend="mend_topk",
    remedy="Test the input with `isnan`.",
)
MATRICES = Quirk(
    "matrices-drop-nan",
    "`inverse` and `slogdet` give numbers for a matrix with NaN, and `svd` returns uninitialized memory.",
    "bool(ops.slogdet(t([[1.0, np.nan], [2.0, 3.0]]))[1].isnan())",
    calls("inverse det logdet slogdet matrix_power pinv* svd* matrix_norm linalg.norm lstsq"),
    spellings("inverse slogdet svd"),
    mend="mend_matrices_with_nan",
    remedy="Test the input with `isfinite`.",
)
LOG_SUM = Quirk(
    "logsumexp-of-infinities",
    "`logsumexp`, `logaddexp` and `logcumsumexp` give NaN for a row of -inf.",
    "ops.logsumexp(t([-np.inf, -np.inf]), 0).item() == -np.inf",
    calls("logsumexp logaddexp logcumsumexp"),
    spellings("logsumexp logaddexp logcumsumexp"),
    form="a formula that shifts by a finite number",
    remedy="Mask with the lowest finite number of the dtype in place of -inf.",
)
GRADIENT_AT_ZERO = Quirk(
    "nan-gradient-at-zero",
    "The gradients of `std`, `norm`, `cumprod` and `atan2` are NaN at zeros, where PyTorch's are finite.",
    "bool(ms.grad(lambda x: ops.atan2(x, x))(t(0.0)) == 0)",
    calls("std std_mean norm vector_norm cumprod atan2 angle"),
    spellings("std norm cumprod atan2"),
    form="formulas that keep zeros away from the division",
    remedy="Replace the zeros with `ops.where` before the operation.",
)


def _may_be_zero(use: Use) -> Fact:
    divisor = use.arguments["other"].constant if "other" in use.arguments else None
    return Fact.of(False, isinstance(divisor, int | float) and divisor != 0)


DIVISION_BY_ZERO = Quirk(
    "division-by-zero",
    "NaN divided by zero gives -inf, and division by -0.0 gives an infinity of the wrong sign.",
    "found = t([np.nan, 1.0]) / t([0.0, -0.0])\nbool(found[0].isnan() & (found[1] < 0))",
    (*operators("truediv"), *calls("div div_ true_divide")),
    spellings("div"),
    condition=_may_be_zero,
    excluded_by="the divisor is a literal other than zero",
    mend="mend_division_by_zero",
    remedy="Multiply by the reciprocal.",
)
