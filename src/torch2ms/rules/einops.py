"""einops, which a port keeps: `ms_support` gives it a backend for MindSpore's tensors."""

from __future__ import annotations

from ..analysis.values import PRESUMED, SHAPE, TENSOR, UNKNOWN, Value, layer, sequence_of, tuple_of
from .model import RUNTIME, Rule


def _rule(name: str, signature: str, runtime: str, returns: Value, *samples: str) -> Rule:
    return Rule(f"einops.{name}", signature, RUNTIME, returns, runtime=runtime, samples=samples)


_LAYERS = "from einops.layers.torch import Rearrange, Reduce\n"

RULES = [
    _rule(
        "rearrange",
        "tensor, pattern, **axes_lengths",
        "rearrange",
        PRESUMED,
        "einops.rearrange(x(2, 3, 4), 'b n (h d) -> (b h) n d', h=2)",
        "einops.rearrange([x(2, 3), x(2, 3)], 'k a b -> b (k a)'), einops.rearrange(np.eye(2), 'a b -> (a b)')",
    ),
    _rule(
        "repeat",
        "tensor, pattern, **axes_lengths",
        "repeat_axes",
        PRESUMED,
        "einops.repeat(x(1, 3), '() d -> b (d k)', b=2, k=2)",
    ),
    _rule(
        "reduce",
        "tensor, pattern, reduction, **axes_lengths",
        "reduce_axes",
        PRESUMED,
        "[einops.reduce(x(2, 4, 3), 'b (n k) d -> b n', how, k=2) for how in ('mean', 'sum', 'max', 'min')]",
        "einops.reduce(x(4, 6).relu(), 'a (b k) -> a b', 'max', k=2)",
    ),
    _rule(
        "pack",
        "tensors, pattern",
        "pack_axes",
        tuple_of(TENSOR, sequence_of(SHAPE)),
        "einops.pack([x(2, 3), x(2, 2, 3)], 'b * d')[0]",
    ),
    _rule(
        "unpack",
        "tensor, packed_shapes, pattern",
        "unpack_axes",
        sequence_of(PRESUMED),
        "einops.unpack(x(2, 3, 4), [(), (2,)], 'b * d')",
    ),
    _rule(
        "einsum",
        "*tensors_and_pattern",
        "einsum_axes",
        PRESUMED,
        "einops.einsum(x(2, 3, 4), x(2, 5, 4), '... row dim, ... column dim -> ... row column')",
    ),
    _rule("parse_shape", "x, pattern", "parse_shape", UNKNOWN, "einops.parse_shape(x(2, 3, 4), 'b _ d')"),
    _rule(
        "layers.torch.Rearrange",
        "pattern, **axes_lengths",
        "Rearrange",
        layer("einops.layers.torch.Rearrange"),
        _LAYERS + "nn.Sequential(Rearrange('b (c p) -> b p c', p=2))(x(2, 6))",
    ),
    _rule(
        "layers.torch.Reduce",
        "pattern, reduction, **axes_lengths",
        "Reduce",
        layer("einops.layers.torch.Reduce"),
        _LAYERS + "Reduce('b n d -> b d', 'mean')(x(2, 3, 4))",
    ),
    Rule("einops.*", remedy="Write it with `rearrange`, `repeat`, `reduce` or `torch.einsum`, which convert."),
]
