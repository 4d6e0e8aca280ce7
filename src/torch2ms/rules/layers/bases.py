"""The private base classes and helpers of `torch.nn` that projects build on, and the lazy layers."""

from __future__ import annotations

from ...analysis.values import INT, STR, Kind, Value, sequence_of
from ..model import RUNTIME, Call, Rule
from .forms import FACTORY, NN, RANKS, F
from .loss import REDUCTION
from .normalization import BATCH_NORM, INSTANCE_NORM

_MODULES = NN + "modules."
_CONVOLUTION = (
    "in_channels, out_channels, kernel_size, stride, padding, dilation, transposed, output_padding, groups, bias, "
    f"padding_mode, {FACTORY}"
)


def _classes(*patterns: str) -> str:
    """The template of a tuple of classes, for `isinstance`."""
    return f"({', '.join(dict.fromkeys(pattern.format(rank) for pattern in patterns for rank in RANKS))})"


def _base(name: str, signature: str, runtime: str, native: str, sample: str, *aliases: str) -> Rule:
    return Rule(_MODULES + name, signature, RUNTIME, runtime=runtime, native=native, aliases=aliases, samples=(sample,))


def _subclass(base: str, body: str, use: str) -> str:
    return f"class Mine(nn.modules.{base}):\n    {body}\n{use}"


def _repeater(name: str, runtime: str, length: int) -> Rule:
    def form(call: Call) -> str:
        if call["x"].is_a(Kind.NUMBER):
            return f"({'{x}, ' * length})"
        return "tuple({x})" if call["x"].is_a(Kind.SEQUENCE) else RUNTIME

    return Rule(
        f"{_MODULES}utils.{name}",
        "x",
        form,
        runtime=runtime,
        returns=sequence_of(INT),
        aliases=(f"{_MODULES}conv.{name}", f"{F}{name}"),
        samples=(f"from torch.nn.modules.utils import {name}\n{name}(3), {name}([1, 2]), {name}(opaque(2))",),
    )


def _reduction(name: str, signature: str, returns: Value, arguments: str) -> Rule:
    return Rule(
        f"{NN}_reduction.{name}",
        signature,
        f"ms_support.Reduction.{name}(...)",
        returns=returns,
        aliases=(f"{F}_Reduction.{name}", f"{_MODULES}loss._Reduction.{name}"),
        samples=(f"F._Reduction.{name}({arguments})",),
    )


_LAZY = [
    "Linear",
    *(f"{kind}{rank}d" for kind in ("Conv", "ConvTranspose", "BatchNorm", "InstanceNorm") for rank in RANKS),
]
_CONVOLVE = "def forward(self, a): return F.{}2d(a, self.weight, self.bias, self.stride, self.padding)"
_WINDOW = "(3, 3), (1, 1), (1, 1), (1, 1), {}, (0, 0), 1, True, 'zeros'"

RULES = [
    _base(
        "conv._ConvNd",
        _CONVOLUTION,
        "ConvNd",
        _classes("nn.Conv{}d", "nn.Conv{}dTranspose", "ms_support.ConvNd"),
        _subclass(
            "conv._ConvNd", _CONVOLVE.format("conv"), f"same(Mine(2, 3, {_WINDOW.format(False)}))(x(1, 2, 4, 4))"
        ),
    ),
    _base(
        "conv._ConvTransposeNd",
        _CONVOLUTION,
        "ConvTransposeNd",
        _classes("nn.Conv{}dTranspose", "ms_support.ConvTransposeNd"),
        _subclass(
            "conv._ConvTransposeNd",
            _CONVOLVE.format("conv_transpose"),
            f"same(Mine(2, 3, {_WINDOW.format(True)}))(x(1, 2, 4, 4))",
        ),
        _MODULES + "conv._ConvTransposeMixin",
    ),
    _base(
        "batchnorm._BatchNorm",
        BATCH_NORM,
        "BatchNormBase",
        _classes("nn.BatchNorm{}d", "ms_support.BatchNormBase"),
        _subclass(
            "batchnorm._BatchNorm",
            "def _check_input_dim(self, input): pass",
            "same(Mine(3))(x(4, 3, 2)), isinstance(nn.BatchNorm2d(2), nn.modules.batchnorm._BatchNorm)",
        ),
    ),
    _base(
        "batchnorm._NormBase",
        BATCH_NORM,
        "NormBase",
        _classes("nn.BatchNorm{}d", "ms_support.NormBase"),
        "isinstance(nn.InstanceNorm1d(2), nn.modules.batchnorm._NormBase)",
    ),
    _base(
        "instancenorm._InstanceNorm",
        INSTANCE_NORM,
        "InstanceNormBase",
        "ms_support.InstanceNormBase",
        "[isinstance(m, nn.modules.instancenorm._InstanceNorm) for m in (nn.InstanceNorm2d(2), nn.BatchNorm2d(2))]",
    ),
    _base(
        "dropout._DropoutNd",
        "p=0.5, inplace=False",
        "DropoutNd",
        "(nn.Dropout, ms_support.DropoutNd)",
        "[isinstance(m, nn.modules.dropout._DropoutNd) for m in (nn.Dropout(), nn.Dropout2d(), nn.ReLU())]",
    ),
    _base(
        "loss._Loss",
        REDUCTION,
        "Loss",
        "nn.LossBase",
        _subclass(
            "loss._Loss",
            "def forward(self, a, b): return F.l1_loss(a, b, reduction=self.reduction)",
            "Mine(False)(x(3), x(3))",
        ),
    ),
    _base(
        "loss._WeightedLoss",
        f"weight=None, {REDUCTION}",
        "WeightedLoss",
        "ms_support.WeightedLoss",
        _subclass(
            "loss._WeightedLoss", "def forward(self, a): return a * self.weight", "Mine(torch.arange(3.0))(x(3))"
        ),
    ),
    _repeater("_single", "as_single", 1),
    _repeater("_pair", "as_pair", 2),
    _repeater("_triple", "as_triple", 3),
    _repeater("_quadruple", "as_quadruple", 4),
    Rule(
        _MODULES + "utils._ntuple",
        "n, name='parse'",
        "ms_support.as_tuple_of({n})",
        ignores=("name",),
        returns=Value(Kind.UNKNOWN),
        samples=("nn.modules.utils._ntuple(5)(2)",),
    ),
    Rule(
        _MODULES + "utils._reverse_repeat_tuple",
        "t, n",
        RUNTIME,
        runtime="reverse_repeat",
        returns=sequence_of(INT),
        samples=("nn.modules.utils._reverse_repeat_tuple((1, 2), 2)",),
    ),
    _reduction("get_enum", "reduction", INT, "'sum'"),
    _reduction("legacy_get_string", "size_average, reduce, emit_warning=True", STR, "False, None"),
    _reduction("legacy_get_enum", "size_average, reduce, emit_warning=True", INT, "True, False"),
    *(
        Rule(
            f"{NN}Lazy{name}",
            remedy=f"A Cell needs its shapes when it is built. Write `nn.{name}` with the input's size.",
        )
        for name in _LAZY
    ),
]
