"""Resizing, sampling at a grid, and the rearrangement of pixels."""

from __future__ import annotations

from ...analysis.values import Kind
from ..model import RUNTIME, Call, Rule
from .forms import (
    BOXED,
    NN,
    F,
    as_written,
    flag,
    function_rule,
    fused_unless_needed,
    invoke,
    is_outside_autocast,
    layer_rule,
    native_or_runtime,
    optional,
    real,
    require,
    require_defaults,
)

_RESIZE = "size=None, scale_factor=None, mode='nearest', align_corners=None"
_WINDOW = "kernel_size, dilation=1, padding=0, stride=1"
_TRAP = (
    "MindSpore needs a float scale with `recompute_scale_factor=True`, which gives different values unless the scale "
    "is a whole number. Its bicubic mode uses another kernel."
)


def _scale(call: Call, mode: str) -> str:
    """The ratio of the sizes, which MindSpore uses, is the scale only if that is whole."""
    scale = call["scale_factor"]
    require(not scale.may_be(Kind.NONE))
    factors = scale.constant if isinstance(scale.constant, tuple) else (scale.constant,)
    is_whole = all(factor % 1 == 0 for factor in factors) if scale.is_constant else scale.is_a(Kind.INT)
    recomputes = "recompute_scale_factor" in call.arguments and call["recompute_scale_factor"].constant is True
    require(is_whole or (mode != "linear" and (recomputes or call["align_corners"].constant is True)))
    if "recompute_scale_factor" in call.arguments:
        call.consume("recompute_scale_factor")
    if isinstance(scale.constant, tuple):
        return repr(tuple(map(float, factors)))
    require(scale.is_a(Kind.NUMBER))
    return real(call, "scale_factor")


def _resize(call: Call) -> str:
    mode, size = call["mode"].constant, call["size"]
    require(mode in ("nearest", "linear", "bilinear", "trilinear"))
    if "antialias" in call.arguments:
        require_defaults(call, antialias=False)
    if size.constant is None:
        target = f"scale_factor={_scale(call, mode)}"
    else:
        require(mode != "linear" and call["scale_factor"].constant is None)  # MindSpore's is wrong for a size of 1

        require(not size.may_be(BOXED) and not (size.value.item and size.value.item.may_be(BOXED)))
        target = as_written(call, "size", "{size}")
    return invoke(
        "nn.Upsample" if call.rule.name == "Upsample" else "ops.interpolate",
        "input" in call.arguments and "{input}",
        target,
        "mode={mode?}",
        "align_corners={align_corners?}",
        size.constant is None and "recompute_scale_factor=True",
    )


@native_or_runtime
def _grid_sample(call: Call) -> str:
    require(is_outside_autocast(call))
    require(call["mode"].constant == "bilinear" and call["padding_mode"].constant in ("zeros", "border"))
    return invoke(
        "ops.grid_sample", "{input}, {grid}, padding_mode={padding_mode?}", optional(call, "align_corners", flag)
    )


_IMAGE = "x(2, 2, 5, 7)"
_RESIZINGS = (
    "scale_factor=2",
    "(8, 3)",
    "size=[10, 4], mode='bilinear'",
    "None, (2, 3), 'bilinear', True",
    "scale_factor=1.5, mode='bilinear', align_corners=False",
    "scale_factor=0.5",
    "scale_factor=2, mode='bicubic'",
    "size=4, mode='area'",
)

RULES = [
    layer_rule(
        "Upsample",
        f"{_RESIZE}, recompute_scale_factor=None",
        fused_unless_needed(_resize),
        "Upsample",
        trap=_TRAP,
        samples=(
            *(f"nn.Upsample({arguments})({_IMAGE})" for arguments in _RESIZINGS),
            "nn.Upsample(scale_factor=3, mode='linear')(x(2, 2, 5))",
            "nn.Upsample(scale_factor=2, mode='trilinear')(x(1, 2, 2, 3, 4))",
        ),
    ),
    function_rule(
        "interpolate",
        f"input, {_RESIZE}, recompute_scale_factor=None, antialias=False",
        fused_unless_needed(_resize),
        trap=_TRAP,
        samples=(
            *(f"F.interpolate({_IMAGE}, {arguments})" for arguments in _RESIZINGS),
            f"F.interpolate({_IMAGE}, scale_factor=0.7, mode='bilinear', recompute_scale_factor=True)",
            f"F.interpolate({_IMAGE}, size=x(1, 1, 9, 3).shape[2:], mode='bicubic', align_corners=True)",
            f"F.interpolate({_IMAGE}, size=(2, 9), mode='bilinear', antialias=True)",
            f"F.interpolate({_IMAGE}, size=(np.int64(3), 9), mode='nearest-exact')",
            "F.interpolate(x(2, 2, 6), 1, mode='linear')",
        ),
    ),
    function_rule(
        "upsample",
        f"input, {_RESIZE}",
        fused_unless_needed(_resize),
        runtime="interpolate",
        samples=(f"F.upsample({_IMAGE}, scale_factor=2)", f"F.upsample({_IMAGE}, (3, 9), mode='bilinear')"),
    ),
    function_rule(
        "upsample_nearest",
        "input, size=None, scale_factor=None",
        runtime="interpolate",
        samples=(f"F.upsample_nearest({_IMAGE}, scale_factor=2)",),
    ),
    function_rule(
        "upsample_bilinear", "input, size=None, scale_factor=None", samples=(f"F.upsample_bilinear({_IMAGE}, (3, 9))",)
    ),
    layer_rule(
        "UpsamplingNearest2d",
        "size=None, scale_factor=None",
        samples=(f"nn.UpsamplingNearest2d(scale_factor=2)({_IMAGE})",),
    ),
    layer_rule(
        "UpsamplingBilinear2d",
        "size=None, scale_factor=None",
        samples=(f"nn.UpsamplingBilinear2d(scale_factor=2)({_IMAGE})", f"nn.UpsamplingBilinear2d((3, 9))({_IMAGE})"),
    ),
    function_rule(
        "grid_sample",
        "input, grid, mode='bilinear', padding_mode='zeros', align_corners=None",
        _grid_sample,
        trap="Halfway between two pixels, MindSpore's nearest mode picks the other one.",
        samples=(
            f"F.grid_sample({_IMAGE}, x(2, 3, 4, 2))",
            "F.grid_sample(x(1, 2, 1, 4, 5), x(1, 2, 3, 2, 3), 'bilinear', 'border', True)",
            "F.grid_sample(x(1, 2, 1, 5), x(1, 3, 4, 2), padding_mode='reflection', align_corners=True)",
            "F.grid_sample(x(1, 1, 4, 4), (ints(9, 1, 5, 5, 2) - 4) / 4, mode='nearest')",
            f"F.grid_sample({_IMAGE}, x(2, 3, 4, 2), mode='bicubic', padding_mode='reflection')",
        ),
    ),
    function_rule(
        "affine_grid",
        "theta, size, align_corners=None",
        samples=(
            "F.affine_grid(x(2, 2, 3), [2, 1, 4, 5])",
            "F.affine_grid(x(2, 3, 4), torch.Size((2, 1, 2, 3, 4)), align_corners=True)",
        ),
    ),
    Rule(
        NN + "PixelShuffle",
        "upscale_factor",
        "nn.PixelShuffle({upscale_factor})",
        samples=("nn.PixelShuffle(2)(x(2, 8, 3, 2))",),
    ),
    Rule(
        F + "pixel_shuffle",
        "input, upscale_factor",
        "ops.pixel_shuffle({input}, {upscale_factor})",
        aliases=("torch.pixel_shuffle",),
        samples=("F.pixel_shuffle(x(9, 3, 2), upscale_factor=3)",),
    ),
    Rule(
        NN + "PixelUnshuffle",
        "downscale_factor",
        "nn.PixelUnshuffle({downscale_factor})",
        samples=("nn.PixelUnshuffle(2)(x(2, 3, 4, 2))",),
    ),
    Rule(
        F + "pixel_unshuffle",
        "input, downscale_factor",
        "ops.pixel_unshuffle({input}, {downscale_factor})",
        aliases=("torch.pixel_unshuffle",),
        samples=("F.pixel_unshuffle(x(2, 3, 6), 3)",),
    ),
    layer_rule("ChannelShuffle", "groups", RUNTIME, "ChannelShuffle", samples=("nn.ChannelShuffle(2)(x(2, 6, 2, 2))",)),
    function_rule(
        "channel_shuffle",
        "input, groups",
        aliases=("torch.channel_shuffle",),
        samples=("F.channel_shuffle(x(2, 6, 2), groups=3)",),
    ),
    layer_rule(
        "Unfold",
        _WINDOW,
        samples=(f"nn.Unfold(3)({_IMAGE})", "nn.Unfold([2, 3], 2, padding=(1, 0), stride=2)(x(2, 5, 7))"),
    ),
    function_rule(
        "unfold",
        f"input, {_WINDOW}",
        samples=(f"F.unfold({_IMAGE}, 2)", f"F.unfold({_IMAGE}, (3, 1), padding=1, stride=(2, 1))"),
    ),
    layer_rule(
        "Fold",
        f"output_size, {_WINDOW}",
        samples=("nn.Fold((4, 5), 2)(x(2, 8, 12))", "nn.Fold(4, kernel_size=2, stride=2)(x(8, 4))"),
    ),
    function_rule(
        "fold",
        f"input, output_size, {_WINDOW}",
        samples=("F.fold(x(2, 12, 15), [4, 5], (2, 3), 1, (1, 0), stride=(1, 1))",),
    ),
]
