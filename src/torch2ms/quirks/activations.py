"""Activations and losses."""

from __future__ import annotations

from .model import EVERY_DEVICE, Quirk

_SLOPE = "ms.grad(lambda x: {}(x).sum())(t([{}])).item()"
_NOT_FINITE = "Check the inputs for NaN, and not only the loss."

RELU6 = Quirk(
    "relu6-drops-nan",
    "ReLU6 turns NaN into 0, passes the gradient at exactly 6, and does not accept float64.",
    f"bool(ops.relu6(t([np.nan])).isnan().all()) and {_SLOPE.format('ops.relu6', 6.0)} == 0",
    ("torch.nn.ReLU6", "*.relu6", "torchvision.models.*"),
    ("nn.ReLU6", "ops.relu6"),
    mend="mend_relu6",
    remedy=_NOT_FINITE,
)
HARDSWISH = Quirk(
    "hardswish-gradient-at-3",
    "At exactly 3 and -3, Hardswish has the gradient of its curved part, where PyTorch has the gradient of the linear "
    "part.",
    f"{_SLOPE.format('ops.hardswish', 3.0)} == 1",
    ("torch.nn.Hardswish", "*.hardswish", "torchvision.models.*"),
    ("nn.HSwish", "ops.hardswish"),
    mend="mend_hardswish",
    remedy="Write `ops.where(x.abs() >= 3, ops.relu(x), ops.hardswish(x))`.",
)
SOFTPLUS = Quirk(
    "softplus-loses-small-results",
    "Softplus rounds 1 + exp(x) first, so it is 0 below -17 and its logarithm is -inf. It turns NaN into infinity.",
    "ops.softplus(t([-20.0])).item() > 0 and bool(ops.softplus(t([np.nan])).isnan().all())",
    ("*.[sS]oftplus", "*.[lL]og[sS]igmoid", "*[wW]ith*[lL]ogits*", "*[sS]oft*[mM]argin*", "torch.distributions.*"),
    ("ops.softplus", "ops.Softplus"),
    mend="mend_softplus",
    remedy="Below -10, use `ops.exp(x)`.",
)
ELU = Quirk(
    "elu-loses-small-results",
    "ELU computes exp(x) - 1, which has an error of 20% at x = -1e-7.",
    "ops.elu(t([-1e-7] * 16)).max().item() > -1.01e-7",
    ("torch.nn.ELU", "*.elu"),
    ("nn.ELU", "ops.elu"),
    mend="mend_elu",
    remedy="Near 0, use x itself.",
)
SHRINKS = Quirk(
    "shrinks-drop-nan",
    "Hardshrink and Softshrink turn NaN into 0.",
    "bool(ops.softshrink(t([np.nan])).isnan().all())",
    ("*.hardshrink", "*.softshrink", "*.Hardshrink", "*.Softshrink"),
    ("nn.HShrink", "nn.SoftShrink", "ops.hardshrink", "ops.softshrink"),
    mend="mend_shrinks",
    remedy=_NOT_FINITE,
)
THRESHOLD = Quirk(
    "threshold-drops-nan",
    "Threshold replaces NaN too.",
    "bool(ops.threshold(t([np.nan]), 0, 1).isnan().all())",
    ("torch.nn.Threshold", "*.threshold"),
    ("nn.Threshold", "ops.threshold"),
    form="`masked_fill`",
    remedy="Write `x.masked_fill(x <= threshold, value)`.",
)
LEAKY_RELU = Quirk(
    "leaky-relu-gradient-at-0",
    "At exactly 0, which is common with zero padding and new biases, LeakyReLU's gradient is the mean of its two "
    "slopes.",
    f"{_SLOPE.format('nn.LeakyReLU(0.5)', 0.0)} == 0.5",
    ("torch.nn.LeakyReLU",),
    ("nn.LeakyReLU", "ops.leaky_relu"),
    devices=EVERY_DEVICE,
    mend="mend_leaky_relu",
    remedy="Write `ops.where(x > 0, x, x * slope)`.",
)
HARDTANH = Quirk(
    "hardtanh-gradient-at-bounds",
    "Exactly at a bound, Hardtanh passes half of the gradient, where PyTorch passes none.",
    f"{_SLOPE.format('ops.hardtanh', 1.0)} == 0",
    ("torch.nn.Hardtanh", "*.hardtanh"),
    ("nn.Hardtanh", "ops.hardtanh"),
    devices=EVERY_DEVICE,
    form="`masked_fill` for each bound",
    remedy="Write `x.masked_fill(x <= low, low).masked_fill(x >= high, high)`.",
)
SELU = Quirk(
    "selu-gradient",
    "The gradient of SELU is wrong for negative inputs.",
    f"abs({_SLOPE.format('ops.selu', -1.0)} - 0.6468) < 1e-3",
    ("torch.nn.SELU", "*.selu"),
    ("nn.SeLU", "ops.selu"),
    form="a scaled ELU",
    remedy="Write `1.0507 * ops.where(x > 0, x, 1.67326 * ops.elu(x))`.",
)
MISH = Quirk(
    "mish-overflows",
    "Mish is NaN for inputs above 88.",
    "ops.mish(t([100.0])).item() == 100",
    ("torch.nn.Mish", "*.mish"),
    ("nn.Mish", "ops.mish"),
    form="the same function in terms of the sigmoid",
    remedy="Write `x * ops.tanh(ops.softplus(x))`.",
)
LOG_SIGMOID = Quirk(
    "logsigmoid-overflows",
    "LogSigmoid is infinite for inputs below -88.",
    "nn.LogSigmoid()(t([-100.0])).item() == -100",
    ("torch.nn.LogSigmoid", "*.logsigmoid"),
    ("nn.LogSigmoid", "ops.logsigmoid"),
    form="`-softplus(-x)`",
    remedy="Write `-ops.softplus(-x)`.",
)
CROSS_ENTROPY = Quirk(
    "cross-entropy-of-masked-logits",
    "The cross-entropy is NaN as soon as one logit is -inf.",
    "ops.cross_entropy(t([[0.0, -np.inf]]), t([0], ms.int32)).item() == 0",
    ("*.cross_entropy", "*.nll_loss", "torch.nn.CrossEntropyLoss", "torch.nn.NLLLoss"),
    ("ops.cross_entropy", "nn.CrossEntropyLoss"),
    form="`log_softmax`, and the score of each label",
    remedy="Mask with a large finite number in place of -inf.",
)
BINARY_CROSS_ENTROPY = Quirk(
    "binary-cross-entropy-bound",
    "For a probability of exactly 0 or 1, the binary cross-entropy is capped at 27.6, and at 100 in PyTorch.",
    "ops.binary_cross_entropy(t([0.0]), t([1.0])).item() == 100",
    ("*.binary_cross_entropy", "torch.nn.BCELoss"),
    ("ops.binary_cross_entropy", "nn.BCELoss"),
    form="the two logarithms, each with PyTorch's bound",
    remedy="Use the loss that takes logits.",
)
LOGITS_MEAN = Quirk(
    "logits-loss-keeps-its-first-size",
    "The gradient of the mean binary cross-entropy with logits divides by the size of the first batch that it saw. "
    "Small losses become 0.",
    "slope = lambda n: ms.grad(ops.binary_cross_entropy_with_logits)(ops.zeros(n), ops.zeros(n)).sum().item()\n"
    "slope(2) == slope(4)",
    ("*.binary_cross_entropy_with_logits", "torch.nn.BCEWithLogitsLoss"),
    ("ops.binary_cross_entropy_with_logits", "nn.BCEWithLogitsLoss"),
    form="two softplus terms, and their mean",
    remedy='Pass `reduction="none"`, and take the mean yourself.',
)
KL_DIVERGENCE = Quirk(
    "kl-div-gradient-of-target",
    "`kl_div` computes no gradient for its target.",
    "ms.grad(lambda target: ops.kl_div(t([[0.0]]), target, 'sum'))(t([[1.0]])).item() == 1",
    ("*.kl_div", "torch.nn.KLDivLoss"),
    ("ops.kl_div", "nn.KLDivLoss"),
    form="the formula",
    remedy="Write `target * (ops.log(target) - input)`.",
)
SMOOTH_L1 = Quirk(
    "smooth-l1-does-not-broadcast",
    "`smooth_l1_loss` raises an error for operands of different shapes, and does not reduce by default.",
    "ops.smooth_l1_loss(t([2.0, 2.0]), t([0.0]), reduction='mean').item() == 1.5",
    ("*.smooth_l1_loss", "torch.nn.SmoothL1Loss"),
    ("ops.smooth_l1_loss", "nn.SmoothL1Loss"),
    is_silent=False,
    devices=EVERY_DEVICE,
    form="the formula",
    remedy='Broadcast the operands first, and pass `reduction="mean"`.',
)
