"""Convolutions, plain and transposed."""

from __future__ import annotations

from ...analysis import facts
from ...quirks.layers import CONV1D_WEIGHT
from ..model import Call, Rule
from .forms import (
    FACTORY,
    RANKS,
    as_written,
    both_sides,
    casts_as_pytorch,
    dtype_argument,
    flag,
    function_rule,
    invoke,
    is_zero,
    layer_rule,
    native_or_runtime,
    optional,
    require,
    require_defaults,
    sizes,
    spatial,
    whole,
)

_CHANNELS = "in_channels, out_channels, kernel_size, stride=1, padding=0"


def _rank(call: Call) -> int:
    return int(call.rule.name[-2])


def _sizes(call: Call, name: str) -> str:
    return sizes(call, name, _rank(call))


def _padding(call: Call) -> str:
    if call["padding"].constant in ("same", "valid"):
        return f'pad_mode="{call["padding"].constant}"'
    if is_zero(call["padding"]):
        return 'pad_mode="valid"'
    return f'pad_mode="pad", padding={both_sides(call, "padding", _rank(call))}'


def _layer(call: Call, callee: str, padding: str) -> str:
    require_defaults(call, padding_mode="zeros")
    require(casts_as_pytorch(call))
    has_bias = flag(call, "bias")
    return invoke(
        callee,
        as_written(call, "in_channels", whole(call, "in_channels")),
        as_written(call, "out_channels", whole(call, "out_channels")),
        as_written(call, "kernel_size", _sizes(call, "kernel_size")),
        optional(call, "stride", _sizes),
        padding,
        optional(call, "dilation", _sizes),
        optional(call, "groups", whole, "group"),
        f"has_bias={has_bias}",
        dtype_argument(call),
    )


@native_or_runtime
def _convolution(call: Call) -> str:
    require(_rank(call) > 1 or not call.meets(CONV1D_WEIGHT))
    return _layer(call, f"nn.{call.rule.name}", _padding(call))


def _cropped_less(call: Call) -> str:
    """The output padding of a 2-D layer, written as less padding after each axis."""
    require(call["padding"].is_constant and call["output_padding"].is_constant)
    require(not call.program.reads("padding") and not call.program.reads("output_padding"))
    amounts = (call["padding"].constant, call["output_padding"].constant)
    padding, extra = (amount if isinstance(amount, tuple) else (amount, amount) for amount in amounts)
    sides = tuple(side for before, more in zip(padding, extra) for side in (before, before - more))
    require(len(sides) == 4 and min(sides) >= 0)
    return f'pad_mode="pad", padding={sides}'


@native_or_runtime
def _transposed(call: Call) -> str:
    rank = _rank(call)
    require(not facts.passes(call.program, "output_size"))
    require(rank > 1 or not call.meets(CONV1D_WEIGHT))
    # The mode "valid" would lengthen the output where the stride exceeds the kernel.
    padding = (
        f'pad_mode="pad", padding={both_sides(call, "padding", rank)}' if call["padding"].given else 'pad_mode="pad"'
    )
    if rank == 3:
        require_defaults(call, dilation=1)
        padding = ", ".join(filter(None, (padding, optional(call, "output_padding", _sizes))))
    elif not is_zero(call["output_padding"]):
        require(rank == 2)
        padding = _cropped_less(call)
    return _layer(call, f"nn.Conv{rank}dTranspose", padding)


def _rules(rank: int) -> list[Rule]:
    batch, one = f"x(2, 4, {spatial(rank)})", f"x(4, {spatial(rank)})"
    kernel, uneven, ones = (f"({spatial(rank, *lengths)},)" for lengths in ((2, 3, 2), (1, 0, 2), (1, 1, 1)))
    conv, transposed = f"nn.Conv{rank}d", f"nn.ConvTranspose{rank}d"
    return [
        layer_rule(
            f"Conv{rank}d",
            f"{_CHANNELS}, dilation=1, groups=1, bias=True, padding_mode='zeros', {FACTORY}",
            _convolution,
            f"Conv{rank}d",
            trap='By default MindSpore\'s convolution has no bias and pads to keep the size (`pad_mode="same"`).',
            samples=(
                f"same({conv}(4, 3, 3))({batch})",
                f"same({conv}(4, 6, 3, 2, 4, 2, 2, False))({batch})",
                f"same({conv}(4, 4, kernel_size={kernel}, padding={uneven}, groups=4))({batch})",
                f"same({conv}(4, 2, list({kernel}), padding='same', dilation=2))({batch})",
                f"same({conv}(4, 2, 4, padding='same'))({batch})",
                f"same({conv}(4, 4, np.int64(3), 2, opaque(1), 2, 4, bias=None))({batch})",
                f"same({conv}(4, 2, 3, padding={uneven}, padding_mode='reflect'))({batch})",
                f"same({conv}(4, 2, 2, padding='same', padding_mode='circular'))({one})",
                f"same({conv}(4, 2, 4))({one})",
            ),
        ),
        layer_rule(
            f"ConvTranspose{rank}d",
            f"{_CHANNELS}, output_padding=0, groups=1, bias=True, dilation=1, padding_mode='zeros', {FACTORY}",
            _transposed,
            f"Conv{rank}dTranspose",
            trap="In two dimensions MindSpore fills `output_padding` with zeros, where PyTorch computes those values.",
            samples=(
                f"same({transposed}(4, 3, 2, 3))({batch})",
                f"same({transposed}(4, 6, 3, 2, 1, 1, 2, False))({batch})",
                f"same({transposed}(4, 2, {kernel}, stride=2, padding={uneven}))({batch})",
                f"same({transposed}(4, 2, 3, stride=2, output_padding={ones}))({batch})",
                f"same({transposed}(4, 4, 3, padding=1, output_padding=1, dilation=2, groups=4))({batch})",
                f"same({transposed}(4, 2, 3, 2, 1))({one}, output_size=[{spatial(rank, 8, 9, 14)}])",
            ),
        ),
        function_rule(
            f"conv{rank}d",
            "input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1",
            runtime="convolve",
            aliases=(f"torch.conv{rank}d",),
            trap='The fifth argument is `pad_mode`, and `padding` needs `pad_mode="pad"`.',
            samples=(
                f"F.conv{rank}d({batch}, x(3, 4, {spatial(rank)}), x(3))",
                f"F.conv{rank}d({batch}, x(6, 2, *{kernel}), None, 2, {uneven}, 2, 2)",
                f"torch.conv{rank}d({batch}, x(3, 4, *{kernel}), bias=x(3), padding='same')",
                f"F.conv{rank}d({batch}, weight=x(3, 4, *{kernel}), stride=list({kernel}), padding=list({ones}))",
            ),
        ),
        function_rule(
            f"conv_transpose{rank}d",
            "input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1",
            runtime="conv_transpose",
            aliases=(f"torch.conv_transpose{rank}d",),
            samples=(
                f"F.conv_transpose{rank}d({batch}, x(4, 3, *{kernel}))",
                f"F.conv_transpose{rank}d({batch}, x(4, 3, *{kernel}), x(6), 3, {uneven}, 2, 2, dilation=2)",
            ),
        ),
    ]


RULES = [
    *(rule for rank in RANKS for rule in _rules(rank)),
    Rule(
        "torch.conv_tbc",
        aliases=("torch.nn.functional.conv_tbc",),
        remedy="Use `conv1d(x.permute(1, 2, 0), weight.permute(2, 1, 0), bias, padding=pad).permute(2, 0, 1)`.",
    ),
]
