"""Layers in float16, bfloat16 and float64."""

from __future__ import annotations

from ..analysis import layer_facts
from ..analysis.facts import Fact
from .model import Quirk, Use
from .naming import calls

_CASTS = ("*autocast", "Module.to", "Module.type", "Tensor.to", "Tensor.type", "torch.set_default_*")
_IN_FLOAT32 = ("torch.nn.Conv*", "*.conv*d", "*AvgPool?d", "*.avg_pool?d", "*.PReLU", "*.prelu", "*[dt]shrink")
_ROUNDED = ("*.BatchNorm?d", "*.LayerNorm", "*.MSELoss", "*.L1Loss", "*.mse_loss", "*.l1_loss", "*.CELU", "*.celu")
_FLOAT64 = "the program names no float64"
_AUTOCAST = "the program has no `autocast` for the CPU"
_NARROW = "the program names no float16 or bfloat16, and has no `autocast` for the CPU"


def _narrows(use: Use) -> Fact:
    return Fact.of(layer_facts.narrows_on_cpu(use.program).is_shown, True)


def _autocasts(use: Use) -> Fact:
    return Fact.of(layer_facts.autocasts_on_cpu(use.program).is_shown, True)


def _has_float64(use: Use) -> Fact:
    return Fact.of(layer_facts.names_float64(use.program).is_shown, True)


FLOAT64_KERNELS = Quirk(
    "layers-refuse-float64",
    "Convolutions, PReLU, the shrink activations and the gradient of average pooling raise an error for float64.",
    "ops.conv2d(ops.ones((1, 1, 1, 1), ms.float64), ops.ones((1, 1, 1, 1), ms.float64)).dtype == ms.float64",
    _IN_FLOAT32,
    ("nn.Conv2d", "nn.PReLU"),
    is_silent=False,
    condition=_has_float64,
    excluded_by=_FLOAT64,
    mend="mend_float64_layers",
    remedy="Cast to float32 around the layer.",
)
FLOAT64_DIGITS = Quirk(
    "layers-round-float64",
    "This layer or loss computes float64 input with the seven digits of float32.",
    "nn.MSELoss()(t(np.array([0.1])), t(np.array([0.0]))).item() == 0.1 * 0.1",
    (*_IN_FLOAT32, *_ROUNDED, "*.[sS]oftplus", "*.grid_sample"),
    ("nn.MSELoss", "nn.LayerNorm", "nn.AvgPool2d", "ops.softplus"),
    condition=_has_float64,
    excluded_by=_FLOAT64,
    remedy="Where those digits matter, write the formula with tensor arithmetic.",
)
NARROW_LAYERS = Quirk(
    "layers-round-each-step",
    "In float16 a layer rounds after each of its steps, and under `autocast` most stay in float32. PyTorch casts the "
    "operands of each product, computes a layer in float32 and rounds once.",
    "x = ops.arange(-99, 99).half() / 32\nlayer = nn.GELU(False)\nbool((layer(x) == layer(x.float()).half()).all())",
    (*_CASTS, "*.half", "*.bfloat16", "torch.float16"),
    ("nn.Dense", "nn.LayerNorm", "nn.GELU"),
    condition=_narrows,
    excluded_by=_NARROW,
    mend="mend_narrow_layers",
    remedy="Compare with the original in float32.",
)
LAST_DIGIT = Quirk(
    "narrow-floats-round-otherwise",
    "On a CPU, normalization layers, recurrent layers and some losses in float16 or bfloat16 can differ from "
    "PyTorch's in their last digit.",
    "x = ops.arange(999).astype(ms.float16) / 7\nbool((ops.softsign(x) == x / (1 + x)).all())",
    ("*autocast", "Module.half", "Module.bfloat16"),
    condition=_narrows,
    excluded_by=_NARROW,
    remedy="Compare with the original in float32.",
)
SUMS_OF_PRODUCTS = Quirk(
    "autocast-misses-added-products",
    "Under `autocast`, a float32 bias plus a 16-bit product is float32, while PyTorch's `addmm` returns 16 bits.",
    "(t([1.0]) + t([[1.0]]).half() @ t([[1.0]]).half()).dtype == ms.float16",
    calls("addmm addbmm baddbmm"),
    condition=_autocasts,
    excluded_by=_AUTOCAST,
    form="`ms_support.add_product`",
    remedy="Cast the sum to the product's dtype.",
)
OTHER_CASTS = Quirk(
    "autocast-takes-other-dtypes",
    "Inside `autocast` on a CPU, this function's result can have another dtype than PyTorch's.",
    "t([2.0]).half().prod().dtype == ms.float32",
    (*calls("prod cdist *quantile trace mv addmv addr *inverse *cholesky* polar"), "torch.linalg.*"),
    condition=_autocasts,
    excluded_by=_AUTOCAST,
    remedy="Call it outside the block, on operands of the dtype that you want.",
)
BFLOAT16 = Quirk(
    "bfloat16-has-few-kernels",
    "Nearly every operation raises an error for bfloat16.",
    "(t([[2.0]], ms.bfloat16) @ t([[3.0]], ms.bfloat16)).exp().dtype == ms.bfloat16",
    (*_CASTS, "*.bfloat16"),
    ("bfloat16",),
    is_silent=False,
    condition=lambda use: Fact.of(layer_facts.has_bfloat16(use.program).is_shown, True),
    excluded_by="the program names no bfloat16, and has no `autocast` for the CPU",
    mend="mend_bfloat16",
    remedy="Use float32 on CPU.",
)
