"""Limits on Ascend.

Each is read from the docstrings or the source of MindSpore 2.10, and none was run there. On CPU each reproducer is
true, so `probe` can tell whether a machine has the limit.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from ..analysis import facts
from ..analysis.binding import Argument
from ..analysis.facts import Fact
from ..analysis.values import Kind, Trait
from .model import ASCEND, Quirk, Use
from .naming import calls, operators, spellings

_limit = partial(Quirk, devices=ASCEND, is_silent=False)


def _where(may_exceed: Callable[[Use], object]) -> Callable[[Use], Fact]:
    """A note costs the port nothing, so a line that may exceed a limit counts as one that does."""
    return lambda use: Fact.YES if may_exceed(use) else Fact.NO


def _anywhere(use: Use) -> Fact:
    return Fact.YES


def _is_not_one(use: Use, name: str) -> bool:
    """The option may be other than 1. Where the call is out of sight, a keyword of that name is the sign."""
    if name not in use.arguments:
        return facts.passes(use.program, name, but=(1,))
    return use.arguments[name].constant not in (1, (1,), (1, 1, 1))


def _are_equal(*arguments: Argument) -> bool:
    nodes = [argument.node for argument in arguments if argument.node is not None]
    has_call = any(isinstance(inner, ast.Call) for node in nodes for inner in ast.walk(node))
    return len(nodes) == len(arguments) and not has_call and len({ast.dump(node) for node in nodes}) == 1


def _has_groups(use: Use) -> bool:
    sizes = [use.arguments[name] for name in ("in_channels", "out_channels", "groups") if name in use.arguments]
    return _is_not_one(use, "groups") and not (len(sizes) == 3 and _are_equal(*sizes))


def _has_odd_hidden_size(use: Use) -> bool:
    size = use.arguments["hidden_size"].constant if use.arguments else None
    return not isinstance(size, int) or size % 16 != 0


def _takes_an_inner_axis(use: Use) -> bool:
    return "dim" not in use.arguments or use.arguments["dim"].constant not in (-1, None)


def _pads_in_a_circle(use: Use) -> bool:
    mode = use.arguments.get("mode") or use.arguments.get("padding_mode")
    if mode is not None and mode.is_constant:
        return bool(mode.constant == "circular")
    if mode is None and use.arguments:  # a layer that has no other mode
        return True
    return "circular" in facts.names_in_reach(use.program) or use.program.uses("torch.nn.CircularPad")


def _crops_by_a_mode(use: Use) -> bool:
    amounts, mode = use.arguments.get("pad") or use.arguments.get("padding"), use.arguments.get("mode")
    if amounts is None or amounts.node is None or (mode is not None and mode.constant == "constant"):
        return False
    return any(isinstance(node, ast.USub) for node in ast.walk(amounts.node))


def _may_not_be_single(use: Use) -> bool:
    target = next(iter(use.arguments.values()), None)
    return target is None or target.has(Trait.INTEGER | Trait.MASK | Trait.DOUBLE) or target.may_be(Kind.UNKNOWN)


def _draws_after_a_seed(use: Use) -> bool:
    rate = use.arguments.get("p")
    seeds = ("torch.manual_seed", "torch.set_rng_state", "torch.Generator")
    return (rate is None or rate.constant != 0) and (use.program.is_open or any(map(use.program.uses, seeds)))


def _has_float64(use: Use) -> bool:
    dtype = use.arguments.get("dtype")
    if dtype is not None and dtype.value.api in ("torch.float64", "torch.double"):
        return True
    return any(argument.has(Trait.DOUBLE) for argument in use.arguments.values())


def _layers(names: str) -> tuple[str, ...]:
    return tuple(f"torch.nn.{name}" for name in names.split())


def _distributions(names: str) -> tuple[str, ...]:
    return tuple(f"torch.distributions.{name}" for name in names.split())


_SEQUENCE = "ops.ones((2, 1, 16))"
_SUPPORT_LAYER = "The port uses the layer from `ms_support`, which computes step by step."
_VOLUME = "ops.ones((1, 2, 3, 3, 3))"

GRU_SIZE = _limit(
    "gru-hidden-size-on-ascend",
    "On Ascend `nn.GRU` accepts only a hidden size that is a multiple of 16.",
    f"nn.GRU(16, 5)({_SEQUENCE})[0].asnumpy().shape == (2, 1, 5)",
    _layers("GRU"),
    ("nn.GRU",),
    condition=_where(_has_odd_hidden_size),
    only_if_native=True,
    excluded_by=f"The size is a literal multiple of 16. {_SUPPORT_LAYER}",
    remedy="Write `ms_support.GRU` with PyTorch's arguments and convert again, or loop over `nn.GRUCell`.",
)
RECURRENT_PRECISION = _limit(
    "recurrent-layers-in-float16-on-ascend",
    "On Ascend `nn.LSTM` and `nn.GRU` compute in float16, whatever their dtype.",
    f"x = {_SEQUENCE}\n"
    "all(bool((layer(x)[0] != layer(x + 1e-4)[0]).any()) for layer in (nn.LSTM(16, 16), nn.GRU(16, 16)))",
    _layers("LSTM GRU"),
    ("nn.LSTM", "nn.GRU"),
    is_silent=True,
    only_if_native=True,
    excluded_by=_SUPPORT_LAYER,
    remedy="For float32, write `ms_support.LSTM` or `ms_support.GRU` with PyTorch's arguments and convert again.",
)
GROUPS = _limit(
    "grouped-convolution-on-ascend",
    "On Ascend a convolution with groups must be depthwise: as many groups as input and output channels.",
    "bool((ops.conv2d(ops.ones((1, 4, 2, 2)), ops.ones((6, 2, 1, 1)), groups=2) == 2).all())",
    (*_layers("Conv1d Conv2d Conv3d"), *calls("conv1d conv2d")),
    ("nn.Conv1d", "nn.Conv2d", "nn.Conv3d", "ops.conv1d", "ops.conv2d"),
    condition=_where(_has_groups),
    excluded_by="`groups` is 1, or a layer has the same expression for it and both channel counts.",
    remedy="Use `mint.nn.Conv2d` or `mint.nn.functional.conv2d` there, or convolve each group and concatenate the "
    "results.",
)
TRANSPOSED_GROUPS = _limit(
    "grouped-transposed-convolution-on-ascend",
    "On Ascend `nn.Conv1dTranspose` does not support groups.",
    "nn.Conv1dTranspose(4, 4, 1, group=2)(ops.ones((1, 4, 2))).asnumpy().shape == (1, 4, 2)",
    (*_layers("ConvTranspose1d"), *calls("conv_transpose1d")),
    ("nn.Conv1dTranspose",),
    condition=_where(lambda use: _is_not_one(use, "groups")),
    excluded_by="`groups` is 1.",
    remedy="Convolve each group and concatenate the results.",
)
VOLUME_PRECISION = _limit(
    "3d-convolution-in-float16-on-ascend",
    "On Ascend a 3-D convolution, ordinary or transposed, accepts only float16.",
    f"x = {_VOLUME}\nall(np.isfinite(kind(2, 2, 1)(x).asnumpy()).all() for kind in (nn.Conv3d, nn.Conv3dTranspose))",
    (*_layers("Conv3d ConvTranspose3d"), *calls("conv3d conv_transpose3d")),
    ("nn.Conv3d", "nn.Conv3dTranspose", "ops.conv3d", "ops.Conv3DTranspose"),
    condition=_where(lambda use: "dtype" not in use.arguments or use.arguments["dtype"].value.api != "torch.float16"),
    excluded_by="The layer is built with `dtype=torch.float16`.",
    remedy="Use `mint.nn.Conv3d` there, or call `to_float(ms.float16)` on the layer.",
)
VOLUME_OPTIONS = _limit(
    "3d-convolution-options-on-ascend",
    "On Ascend `ops.conv3d` supports neither groups nor dilation.",
    f"x, weight = {_VOLUME}, ops.ones((2, 1, 2, 2, 2))\nbool((ops.conv3d(x, weight, dilation=2, groups=2) == 8).all())",
    (*_layers("Conv3d"), *calls("conv3d")),
    ("ops.conv3d",),
    condition=_where(lambda use: _is_not_one(use, "groups") or _is_not_one(use, "dilation")),
    excluded_by="`groups` and `dilation` are 1.",
    remedy="Use `mint.nn.functional.conv3d` there.",
)
SORT_AXIS = _limit(
    "sort-axis-on-ascend",
    "On Ascend `sort` and `argsort` support only the last axis. Medians and quantiles sort too.",
    "x = t([[2.0, 0.0], [1.0, 3.0]])\n"
    "ops.sort(x, 0)[0].tolist() == [[1, 0], [2, 3]] and ops.argsort(x, 0).tolist() == [[1, 0], [0, 1]]",
    calls("sort argsort msort kthvalue median quantile"),
    spellings("sort argsort"),
    condition=_where(_takes_an_inner_axis),
    excluded_by="`dim` is -1, or the call is over the whole tensor.",
    remedy="Use `mint.sort` there, or swap the axis with the last one before and after.",
)
CIRCULAR_PADDING = _limit(
    "circular-padding-on-ascend",
    "On Ascend `ops.pad` has no circular mode.",
    "ops.pad(t([[[1.0, 2.0]]]), (1, 0), 'circular').tolist() == [[[2, 1, 2]]]",
    ("torch.nn.functional.pad", *_layers("CircularPad?d Conv?d")),
    ("ops.pad",),
    condition=_where(_pads_in_a_circle),
    excluded_by='The mode is another literal, or the word "circular" is nowhere in the project.',
    remedy="Join slices with `ops.cat`.",
)
NEGATIVE_PADDING = _limit(
    "negative-padding-on-ascend",
    "On Ascend `ops.pad` does not accept negative padding.",
    "ops.pad(t([[[1.0, 2.0, 3.0]]]), (1, -1), 'replicate').tolist() == [[[1, 1, 2]]]",
    ("torch.nn.functional.pad", *_layers("ReflectionPad?d ReplicationPad?d CircularPad?d")),
    ("ops.pad",),
    condition=_where(_crops_by_a_mode),
    excluded_by="No amount has a minus sign, or the mode is constant, where the port crops by slicing.",
    remedy="Crop with a slice.",
)
SCATTER_DTYPES = _limit(
    "scatter-dtypes-on-ascend",
    "On Ascend `ops.tensor_scatter_elements` writes only to float16 and float32.",
    "ops.tensor_scatter_elements(t([0, 0]), t([1]), t([7]), 0).tolist() == [0, 7]",
    (
        "torch.scatter",
        "Tensor.scatter",
        *calls("index_copy index_put put slice_scatter select_scatter diagonal_scatter"),
    ),
    ("ops.tensor_scatter_elements",),
    condition=_where(_may_not_be_single),
    excluded_by="The converter sees where the tensor is created, and finds no integers, booleans or float64.",
    remedy="Use `mint.scatter` there, or scatter into float32 and cast the result.",
)
SEEDS = _limit(
    "seeds-on-ascend",
    "On Ascend a seed does not give reproducible results for dropout, `rand`, `randn`, `randint`, `normal` or "
    "`multinomial`.",
    "def draws():\n"
    "    ms.set_seed(3)\n"
    "    return [ops.rand(8).tolist(), ops.randn(8).tolist(), ops.dropout(ops.ones(64), 0.5).tolist()]\n"
    "draws() == draws()",
    (
        *_layers("Dropout Dropout?d AlphaDropout FeatureAlphaDropout RReLU"),
        *(f"torch.nn.init.{name}_" for name in ("*normal", "*uniform", "orthogonal")),
        *calls("dropout dropout?d alpha_dropout feature_alpha_dropout rrelu gumbel_softmax multinomial bernoulli"),
        *(f"torch.{name}{like}" for name in ("rand", "randn", "randint") for like in ("", "_like")),
        *("torch.normal", "torch.poisson"),
        *(f"Tensor.{name}_" for name in ("normal", "uniform", "random", "bernoulli", "exponential")),
        *_distributions("Normal Uniform Categorical Bernoulli MultivariateNormal OneHotCategorical Gumbel Laplace"),
        *_distributions("Exponential Gamma Beta Dirichlet"),
    ),
    ("nn.Dropout", "ops.dropout", "ops.rand", "ops.randn", "ops.randint", "ops.normal", "ops.multinomial"),
    is_silent=True,
    condition=_where(_draws_after_a_seed),
    excluded_by="The program sets no seed, or the rate is 0.",
    remedy="The distribution is the same. For reproducible runs, use the equivalent in `mint` there.",
)
FLOAT64_PRODUCTS = _limit(
    "float64-products-on-ascend",
    "On Ascend a matrix product does not accept float64.",
    "x = ops.ones((2, 2), ms.float64)\nops.mm(x, x).tolist() == [[2, 2], [2, 2]]",
    (*calls("mm bmm matmul addmm linear einsum cdist"), *operators("matmul"), *_layers("Linear"), "Module.double"),
    ("ops.mm", "ops.MatMul", "ops.cdist"),
    condition=_where(lambda use: list(use.arguments) == ["self"] or _has_float64(use)),
    excluded_by="The converter finds no float64 among the operands.",
    remedy="Compute in float32.",
)


def _unlisted(name: str, reproducer: str, apis: tuple[str, ...], remedy: str = "") -> Quirk:
    return _limit(
        f"no-{name.replace('_', '-')}-on-ascend",
        f"MindSpore does not list Ascend among the devices of `ops.{name}`.",
        reproducer,
        apis,
        spellings(name),
        condition=_anywhere,
        remedy=remedy or "If you need no gradient, compute it with NumPy or SciPy.",
    )


_GAMMAS = _distributions("Gamma Beta Dirichlet")
_DIAGONAL = "t([[2.0, 0.0], [0.0, 4.0]])"

LGAMMA = _unlisted(
    "lgamma", "abs(ops.lgamma(t([3.0])).item() - np.log(2)) < 1e-3", (*calls("lgamma mvlgamma"), *_GAMMAS)
)
DIGAMMA = _unlisted("digamma", "abs(ops.digamma(t([1.0])).item() + 0.5772) < 1e-3", (*calls("digamma"), *_GAMMAS))
BESSEL = _unlisted("i0", "abs(ops.i0(t([0.0])).item() - 1) < 1e-3", calls("i0"))
INVERSE = _unlisted(
    "inverse",
    f"np.allclose(ops.inverse({_DIAGONAL}).asnumpy(), np.diag([0.5, 0.25]))",
    (*calls("inverse"), "torch.linalg.inv_ex", *_distributions("MultivariateNormal")),
    "Use `mint.linalg.inv` there.",
)
PSEUDO_INVERSE = _unlisted(
    "pinv",
    f"np.allclose(ops.pinv({_DIAGONAL}).asnumpy(), np.diag([0.5, 0.25]))",
    (*calls("pinverse"), "torch.linalg.pinv", "torch.linalg.lstsq"),
)
IS_REAL = _unlisted("isreal", "bool(ops.isreal(t([1.0])))", calls("isreal"), "Compare the imaginary part with 0.")
ADAPTIVE_MAXIMUM = _unlisted(
    "adaptive_max_pool3d",
    f"ops.adaptive_max_pool3d({_VOLUME}, (1, 1, 1)).sum().item() == 2",
    (*_layers("AdaptiveMaxPool3d"), *calls("adaptive_max_pool3d")),
    "Where the sizes divide evenly, use `ops.max_pool3d`.",
)
REPLICATION = _limit(
    "no-replication-layers-on-ascend",
    "MindSpore does not list Ascend among the devices of `nn.ReplicationPad1d`, `2d` and `3d`.",
    "nn.ReplicationPad1d((1, 0))(t([[[1.0, 2.0]]])).tolist() == [[[1, 1, 2]]]",
    _layers("ReplicationPad?d"),
    tuple(f"nn.ReplicationPad{rank}d" for rank in (1, 2, 3)),
    condition=_anywhere,
    only_if_native=True,
    excluded_by="The port uses the layer from `ms_support`, which calls `ops.pad`.",
    remedy='Call `ops.pad` with the mode "replicate".',
)
