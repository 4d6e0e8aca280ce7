"""Loss of precision."""

from __future__ import annotations

import ast

from ..analysis.facts import Fact
from .model import EVERY_DEVICE, Quirk, Use
from .naming import calls, operators, spellings
from .nan import SOFTMAXES
from .widths import _NARROW, _narrows


def _may_be_whole(use: Use) -> Fact:
    exponent = use.arguments.get("exponent") or use.arguments.get("other")
    return Fact.of(False, exponent and isinstance(exponent.constant, float) and exponent.constant != 0)


def _may_add_numbers(use: Use) -> Fact:
    return Fact.of(False, "input" in use.arguments and isinstance(use.arguments["input"].node, ast.Compare))


def _takes_logarithms(use: Use) -> Fact:
    names = (f"{owner}.log{base}" for owner in ("torch", "Tensor") for base in ("", "_", "2", "10"))
    return Fact.of(any(name in use.program.apis for name in names), use.program.is_whole)


LOGARITHMS = Quirk(
    "logarithms-are-coarse",
    "`log1p` and `expm1` round 1 + x first, so small results become 0. `log`, `log2` and `log10` are a little low, so "
    "`log2(2)` is below 1.",
    "t([1e-8]).log1p().item() > 0 and t([2.0] * 16).log2().floor().tolist() == [1] * 16",
    (
        *calls("log log_ log2 log10 log1p* expm1 logaddexp logsumexp logcumsumexp logit logdet xlog* entr"),
        *calls("binary_cross_entropy BCELoss kl_div KLDivLoss elu ELU selu SELU"),
        "torch.distributions.*",
    ),
    spellings("log log2 log10 log1p expm1"),
    mend="mend_logarithms",
    remedy="Compute in float64, and use a series where the result is tiny.",
)
SUBNORMALS = Quirk(
    "subnormals-become-zero",
    "A float32 result below 1.2e-38, such as `exp(-90)`, can be 0, and its logarithm -inf. PyTorch keeps values down "
    "to 1e-45.",
    "t([-95.0] * 16).exp().asnumpy().all()",
    calls("exp exp_ prod"),
    spellings("exp prod"),
    condition=_takes_logarithms,
    excluded_by="the program takes no logarithm",
    remedy="Use `logsumexp`, or add logarithms in place of multiplying.",
)
TANH = Quirk(
    "tanh-saturates-early",
    "`tanh` has an error of up to 1e-4 near 1, which its gradient and `log(1 - tanh(x) ** 2)` magnify.",
    "bool((t([5.5] * 16).tanh() < 1).all())",
    ("*.tanh", "*.[tT]anhshrink", "torch.nn.Tanh", "torch.nn.GRU*", "torch.nn.LSTM*", "torch.nn.RNN*"),
    (*spellings("tanh"), "nn.Tanh"),
    mend="mend_tanh",
    remedy="Write `1 - 2 * ops.sigmoid(-2 * x)` where the distance from 1 matters.",
)
SPECIAL = Quirk(
    "erfinv-tails",
    "`erfinv` has an error of 0.2% in its tails, and `digamma` is no better in float64 than in float32.",
    "abs(ops.erfinv(t([0.998])).item() - 2.185124) < 1e-4",
    (*calls("erfinv digamma"), "torch.distributions.Normal"),
    spellings("erfinv digamma"),
    mend="mend_special_functions",
    remedy="Use `scipy.special` where no gradient is needed.",
)
LOG_SOFTMAX = Quirk(
    "log-softmax-of-float64",
    "`log_softmax` of float64 has only five or six digits.",
    "abs(ops.log_softmax(t([[0.0, 3.0]], ms.float64))[0, 1].item() + np.log1p(np.exp(-3))) < 1e-12",
    tuple(api for api in SOFTMAXES if "log" in api.lower()),
    ("ops.log_softmax", "nn.LogSoftmax"),
    mend="mend_softmax",
    remedy="Subtract `ops.logsumexp`.",
)
DIVISION = Quirk(
    "remainder-is-coarse",
    "`//` and `%` convert integers to floats internally. `%` subtracts a rounded product, and gives NaN for `x % inf`.",
    "(t([2**60 + 1]) % 7).item() == (2**60 + 1) % 7 and (t([2**60 + 3]) // 2).item() == 2**59 + 1",
    (*operators("floordiv mod"), *calls("floor_divide remainder fmod div scatter_reduce")),
    spellings("floor_divide remainder fmod"),
    mend="mend_division",
    remedy="Use NumPy for integers beyond 2 ** 53.",
)
POWER = Quirk(
    "power-is-coarse",
    "`**` converts integers to float64 internally, and the gradient of 0 to the power of 0 is NaN.",
    "(t([3]) ** 39).item() == 3**39 and bool(ms.grad(lambda x: x**0)(t(0.0)) == 0)",
    (*operators("pow"), *calls("pow float_power vander")),
    spellings("pow"),
    condition=_may_be_whole,
    excluded_by="the exponent is a float literal other than 0",
    mend="mend_power",
    remedy="Multiply instead, and leave out a power of 0.",
)
SUMS = Quirk(
    "sums-are-coarse",
    "`sum` adds int64 in float64, and a long axis of float32 one by one.",
    "t([2**60, 1]).sum().item() == 2**60 + 1",
    calls("sum sum_to_size trace vdot vecdot mean nansum nanmean var_mean std std_mean norm vector_norm"),
    spellings("sum mean"),
    condition=_may_add_numbers,
    excluded_by="the input is a comparison",
    mend="mend_sums",
    remedy="Add floats in float64, and large integers with NumPy.",
)
FLOAT16 = Quirk(
    "var-overflows-float16",
    "`var` and `sinc` of float16 compute in float16, so a variance overflows or becomes 0.",
    "bool(t([-200, 200, -200, 200], ms.float16).var().isfinite())",
    calls("var sinc"),
    spellings("var sinc"),
    mend="mend_float16",
    remedy="Call `.float()` first.",
)
FLOAT16_ACTIVATIONS = Quirk(
    "activations-round-float16",
    "`sigmoid`, `softmax` and `log_softmax` of float16 round each of their steps.",
    "t([2.0]).half().sigmoid().item() == t([2.0]).sigmoid().half().item()",
    (*calls("sigmoid Sigmoid expit"), *SOFTMAXES),
    spellings("sigmoid softmax"),
    condition=_narrows,
    excluded_by=_NARROW,
    mend="mend_float16_activations",
    remedy="Call `.float()` first.",
)
SCALED_PRODUCTS = Quirk(
    "scaled-product-overflows-float16",
    "A product of float16 can overflow before `alpha` scales it. PyTorch's `baddbmm` and similar functions scale in "
    "float32.",
    "bool((t([[300.0]]).half() @ t([[300.0]]).half() * 0.5).isfinite())",
    calls("addmm addmv addr addbmm baddbmm"),
    condition=_narrows,
    excluded_by=_NARROW,
    form="`ms_support.multiply_and_add`",
    remedy="Scale an operand, or call `.float()` first.",
)
FORMULAS = Quirk(
    "formulas-round-float16",
    "A port writes this function as several operations. In float16 each of them rounds its result, while PyTorch "
    "rounds only once.",
    "(t([2048.0]).half() + t([1.0]).half() + t([1.0]).half()).item() == 2050",
    calls("addcmul addcdiv lerp logit logsumexp logaddexp xlogy mvlgamma cov trapezoid renorm cdist matrix_power"),
    condition=_narrows,
    excluded_by=_NARROW,
    remedy="Where the last digit matters, call `.float()` first.",
)
CUMSUM = Quirk(
    "cumsum-drifts",
    "`cumsum` keeps its total in the input's dtype. PyTorch keeps floats in a wider one, and integers in int64.",
    "ops.ones(4096, ms.float16).cumsum(0)[-1].item() == 4096",
    calls("cumsum"),
    spellings("cumsum"),
    form="`ms_support.cumsum`",
    remedy="Cast to float64 or int64 first.",
)
RANGES = Quirk(
    "ranges-in-float32",
    "`linspace` can miss its end point, and `arange` rounds its bounds to float32 before it counts.",
    "len(ops.arange(0.1 * 3 * 10)) == 4",
    calls("linspace arange"),
    ("ops.linspace", "ops.arange"),
    devices=EVERY_DEVICE,
    form="`ms_support.linspace`, and `ms_support.arange` unless the bounds and the step are integers",
    remedy="Make the values with NumPy.",
)
RAND = Quirk(
    "rand-gives-one",
    "About one value from `rand` in 30 million is exactly 1.",
    "ops.rand(1813556, seed=14).asnumpy().max() < 1",
    calls("rand rand_like uniform_"),
    ("ops.rand", "ops.rand_like"),
    mend="mend_rand",
    remedy="Clamp the values to `1 - 2**-24`.",
)
GAMMA_GRADIENT = Quirk(
    "coarse-float64-gradients",
    "In float64, the gradients of `lgamma`, `digamma`, `hypot` and `pinv` have no more digits than in float32.",
    "abs(ms.grad(ops.lgamma)(t(1.0, ms.float64)).item() + np.euler_gamma) < 1e-12",
    calls("lgamma mvlgamma digamma hypot pinv* lstsq"),
    spellings("lgamma digamma hypot pinv"),
    remedy="Where those digits matter, give the function a backward pass of its own.",
)
