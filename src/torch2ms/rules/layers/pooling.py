"""Pooling."""

from __future__ import annotations

from ...analysis.values import INDICES, TENSOR, Kind, Value, tuple_of
from ..model import RUNTIME, Call, Rule
from .forms import (
    NN,
    RANKS,
    F,
    as_written,
    both_sides,
    flag,
    function_rule,
    fused_unless_needed,
    invoke,
    is_zero,
    layer_rule,
    optional,
    require,
    require_defaults,
    sizes,
    spatial,
    whole,
)

_WINDOW = "kernel_size, stride=None, padding=0"
_STRIDE_TRAP = "MindSpore's stride is 1 by default; PyTorch's is the kernel size."


def _rank(call: Call) -> int:
    return int(call.rule.name[-2])


def _sizes(call: Call, name: str) -> str:
    return sizes(call, name, _rank(call))


def _stride(call: Call) -> str:
    if call["stride"].constant is None:
        return _sizes(call, "kernel_size")
    require(not call["stride"].may_be(Kind.NONE))
    return _sizes(call, "stride")


def _layer(call: Call, options: list[str], spell_padding: str) -> str:
    """Only the mode "pad" takes a padding or any of the options."""
    padding = "" if is_zero(call["padding"]) else f"padding={spell_padding}"
    return invoke(
        f"nn.{call.rule.name}",
        as_written(call, "kernel_size", _sizes(call, "kernel_size")),
        f"stride={_stride(call)}",
        any([padding, *options]) and 'pad_mode="pad"',
        padding,
        *options,
    )


def _unless(call: Call, name: str, default: object, template: str) -> str:
    return "" if call[name].constant == default else f"{name}={template}"


@fused_unless_needed
def _max_layer(call: Call) -> str:
    options = [
        _unless(call, "dilation", 1, _sizes(call, "dilation")),
        _unless(call, "return_indices", False, flag(call, "return_indices")),
        _unless(call, "ceil_mode", False, flag(call, "ceil_mode")),
    ]
    return _layer(call, options, _sizes(call, "padding"))


@fused_unless_needed
def _avg_layer(call: Call) -> str:
    require(_rank(call) == 1 or call["divisor_override"].constant is None)
    options = [
        _unless(call, "ceil_mode", False, flag(call, "ceil_mode")),
        _unless(call, "count_include_pad", True, flag(call, "count_include_pad")),
    ]
    return _layer(call, options, _sizes(call, "padding"))


@fused_unless_needed
def _max_function(call: Call) -> str:
    """`ops.max_pool2d` also finds the indices, and takes many times as long."""
    require(_rank(call) == 2 and is_zero(call["padding"]))
    require_defaults(call, dilation=1, ceil_mode=False, return_indices=False)
    return f"ops.MaxPool({_sizes(call, 'kernel_size')}, strides={_stride(call)})({{input}})"


@fused_unless_needed
def _avg_function(call: Call) -> str:
    require(_rank(call) == 2)
    require_defaults(call, divisor_override=None)
    return invoke(
        "ops.avg_pool2d",
        "{input}",
        as_written(call, "kernel_size", _sizes(call, "kernel_size")),
        f"stride={_stride(call)}",
        not is_zero(call["padding"]) and f"padding={both_sides(call, 'padding', 2)}",
        optional(call, "ceil_mode", flag),
        optional(call, "count_include_pad", flag),
    )


@fused_unless_needed
def _adaptive(call: Call) -> str:
    """In one dimension MindSpore needs a length that the output size divides."""
    rank, is_max, size = _rank(call), "max" in call.rule.name.lower(), call["output_size"]
    if is_max:
        require(rank < 3)
        require_defaults(call, return_indices=False)
    require(rank > 1 or (size.constant == 1 and call.rule.api.startswith(NN + "A")))
    template = whole(call, "output_size") if rank == 1 else _sizes(call, "output_size")
    if call.rule.api.startswith(F):
        return f"ops.{call.rule.name}({{input}}, {template})"
    return f"nn.{call.rule.name}({template})"


def _with_indices(call: Call) -> Value:
    return tuple_of(TENSOR, INDICES) if call["return_indices"].constant is True else TENSOR


def _window_rules(rank: int) -> list[Rule]:
    batch, one, kernel = f"x(2, 3, {spatial(rank)})", f"x(3, {spatial(rank)})", f"({spatial(rank, 2, 3, 2)},)"
    ties = f"torch.relu({batch} - 0.5) + 0 * {batch}"
    padding = f"[{spatial(rank, 1, 0, 1)}]"
    average = f"{_WINDOW}, ceil_mode=False, count_include_pad=True" + ", divisor_override=None" * (rank > 1)
    n = f"{rank}d"
    return [
        layer_rule(
            f"MaxPool{n}",
            f"{_WINDOW}, dilation=1, return_indices=False, ceil_mode=False",
            _max_layer,
            f"MaxPool{n}",
            trap=_STRIDE_TRAP,
            samples=(
                f"nn.MaxPool{n}(2)({ties})",
                f"nn.MaxPool{n}(3, 2, 1)({one})",
                f"nn.MaxPool{n}(kernel_size={kernel}, stride=1, padding={padding}, dilation=1)({batch})",
                f"nn.MaxPool{n}(2, stride=2, ceil_mode=True)({batch})",
                f"nn.MaxPool{n}(2, 1, 1, 2, True)({batch})",
                f"nn.MaxPool{n}(list({kernel}), None, ceil_mode=True, return_indices=True)({one})",
            ),
        ),
        function_rule(
            f"max_pool{n}",
            f"input, {_WINDOW}, dilation=1, ceil_mode=False, return_indices=False",
            _max_function,
            aliases=(f"torch.max_pool{n}",),
            returns=_with_indices,
            samples=(
                f"F.max_pool{n}({ties}, 2)",
                f"F.max_pool{n}({batch}, kernel_size={kernel}, stride=1)",
                f"F.max_pool{n}({batch}, 3, 2, {padding}, 1, True)",
                f"F.max_pool{n}({one}, 2, dilation=2, return_indices=True)",
                f"a = {batch}\nF.max_pool{n}(a, a.shape[2:])",
            ),
        ),
        layer_rule(
            f"AvgPool{n}",
            average,
            _avg_layer,
            f"AvgPool{n}",
            trap=_STRIDE_TRAP,
            samples=(
                f"nn.AvgPool{n}(2)({batch})",
                f"nn.AvgPool{n}(3, 2, 1, True)({one})",
                f"nn.AvgPool{n}({kernel}, stride=1, padding={padding}, count_include_pad=False)({batch})",
                f"nn.AvgPool{n}(list({kernel}), ceil_mode=True)({batch})",
                *[f"nn.AvgPool{n}(2, divisor_override=3)({batch})"] * (rank > 1),
            ),
        ),
        function_rule(
            f"avg_pool{n}",
            f"input, {average}",
            _avg_function,
            trap=_STRIDE_TRAP,
            aliases=("torch.avg_pool1d",) if rank == 1 else (),
            samples=(
                f"F.avg_pool{n}({batch}, 2)",
                f"F.avg_pool{n}({batch}, 3, 2, {padding}, True, False)",
                f"F.avg_pool{n}({one}, kernel_size=list({kernel}), stride=1)",
                f"a = {batch}\nF.avg_pool{n}(a, a.size()[2:])",
            ),
        ),
    ]


def _other_rules(rank: int) -> list[Rule]:
    batch, one, size = f"x(2, 3, {spatial(rank)})", f"x(3, {spatial(rank)})", f"[{spatial(rank, 3, 8, 3)}]"
    kept = "(" + "None, " * (rank - 1) + "3,)"
    n = f"{rank}d"
    pooled = f"values, indices = F.max_pool{n}({batch}, 2, return_indices=True)\n"
    return [
        layer_rule(
            f"AdaptiveAvgPool{n}",
            "output_size",
            _adaptive,
            f"AdaptiveAvgPool{n}",
            samples=tuple(
                f"nn.AdaptiveAvgPool{n}{rest}"
                for rest in (f"(1)({one})", f"(output_size={kept})({batch})", f"(list({size}))({one})")
            ),
        ),
        layer_rule(
            f"AdaptiveMaxPool{n}",
            "output_size, return_indices=False",
            _adaptive,
            f"AdaptiveMaxPool{n}",
            samples=tuple(
                f"nn.AdaptiveMaxPool{n}{rest}"
                for rest in (f"(1)({one})", f"(output_size={kept})({batch})", f"({size}, True)({one})")
            ),
        ),
        function_rule(
            f"adaptive_avg_pool{n}",
            "input, output_size",
            _adaptive,
            aliases=("torch.adaptive_avg_pool1d",) if rank == 1 else (),
            samples=(f"F.adaptive_avg_pool{n}({batch}, 1)", f"F.adaptive_avg_pool{n}({one}, output_size={size})"),
        ),
        function_rule(
            f"adaptive_max_pool{n}",
            "input, output_size, return_indices=False",
            _adaptive,
            returns=_with_indices,
            samples=(
                f"F.adaptive_max_pool{n}({batch}, 1)",
                f"F.adaptive_max_pool{n}({batch}, {size}, return_indices=True)",
            ),
        ),
        layer_rule(
            f"LPPool{n}",
            "norm_type, kernel_size, stride=None, ceil_mode=False",
            samples=(f"nn.LPPool{n}(2, 2)({batch})", f"nn.LPPool{n}(2, 3, stride=2, ceil_mode=True)({one})"),
        ),
        function_rule(
            f"lp_pool{n}",
            "input, norm_type, kernel_size, stride=None, ceil_mode=False",
            samples=(f"F.lp_pool{n}({batch}.abs(), 3, 2, stride=1)", f"F.lp_pool{n}({batch}.relu(), 2, 1)"),
        ),
        layer_rule(
            f"MaxUnpool{n}",
            _WINDOW,
            samples=(f"{pooled}nn.MaxUnpool{n}(2, stride=2)(values, indices, output_size=(2, 3, {spatial(rank)}))",),
        ),
        function_rule(
            f"max_unpool{n}",
            f"input, indices, {_WINDOW}, output_size=None",
            RUNTIME,
            samples=(f"F.max_unpool{n}(*F.max_pool{n}(x(2, 3, {spatial(rank, 2, 4, 6)}), 2, return_indices=True), 2)",),
        ),
    ]


_FRACTIONAL = "Its windows are random. Use adaptive max pooling for the same output size."

RULES = [
    *(
        Rule(f"{F}{name}{rank}d_with_indices", remedy=f"Call `{name}{rank}d` with `return_indices=True`.")
        for name in ("max_pool", "adaptive_max_pool")
        for rank in RANKS
    ),
    *(rule for rank in RANKS for rule in _window_rules(rank) + _other_rules(rank)),
    *(Rule(f"{NN}FractionalMaxPool{rank}d", remedy=_FRACTIONAL) for rank in (2, 3)),
    *(Rule(f"{F}fractional_max_pool{rank}d", remedy=_FRACTIONAL) for rank in (2, 3)),
]
