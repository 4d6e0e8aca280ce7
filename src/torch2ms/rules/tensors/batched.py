"""Work on many groups at once: mapped functions, grouped products and masked reductions."""

from __future__ import annotations

from ...analysis.values import UNKNOWN
from ..model import RUNTIME, Rule
from .builders import function

_ENDS = "torch.tensor([4, 4, 12], dtype=torch.int32)"
_MASK = "mask=torch.tensor([True, False, True, True])"

RULES = [
    Rule(
        "torch.vmap",
        "func, in_dims=0, out_dims=0, randomness='error', *, chunk_size=None",
        RUNTIME,
        UNKNOWN,
        ("torch.func.vmap",),
        "vmap",
        trap="It runs as a loop, which is slow for a long axis.",
        samples=(
            "f = torch.vmap(torch.dot)\nf(x(3, 4), x(3, 4))",
            "f = torch.vmap(lambda a, b, k=1: (a * b * k, {'s': a.sum()}), (-1, None), (1, 0))\nf(x(3, 4), x(3), k=2)",
            "f = torch.func.vmap(lambda d: d['a'] + d['b'], in_dims=({'a': 1, 'b': 0},))\n"
            "f({'a': x(2, 3), 'b': x(3, 2)})",
            "m = mask(2, 4)\nf = lambda b, q, k: (k <= q) & m.flatten().gather(0, (b * 4 + k)[None])[0]\n"
            "for dims in ((None, None, 0), (None, 0, None), (0, None, None)):\n"
            "    f = torch.vmap(f, in_dims=dims, out_dims=0)\nf(torch.arange(2), torch.arange(3), torch.arange(4))",
        ),
    ),
    Rule(
        "torch.nn.functional.grouped_mm",
        "mat_a, mat_b, offs=None, bias=None, out_dtype=None",
        RUNTIME,
        aliases=("torch._grouped_mm",),
        runtime="grouped_mm",
        samples=(
            f"F.grouped_mm(x(12, 4), x(3, 4, 8), offs={_ENDS})",
            f"torch._grouped_mm(x(16, 4).detach(), x(3, 8, 4).detach().transpose(1, 2), {_ENDS})[:12]",
            f"F.grouped_mm(x(3, 4, 8), x(8, 12), offs={_ENDS})",
            f"F.grouped_mm(x(4, 12), x(12, 8), offs={_ENDS})[::2]",
            "F.grouped_mm(x(2, 4, 8), x(2, 8, 4))",
        ),
    ),
    function(
        "masked.mean",
        "dim=None, *, keepdim=False, dtype=None, mask=None",
        RUNTIME,
        f"x(2, 3, 4); dim=(1, 2), keepdim=True, {_MASK}",
        "x(2, 3)",
        f"x(2, 4).detach(); 0, dtype=torch.float64, {_MASK}",
        runtime="masked_mean",
    ),
    function(
        "masked.var",
        "dim=None, unbiased=None, *, correction=None, keepdim=False, dtype=None, mask=None",
        RUNTIME,
        f"x(2, 3, 4); dim=(1, 2), keepdim=True, unbiased=False, {_MASK}",
        "x(2, 3)",
        f"x(2, 4); -1, correction=2, {_MASK}",
        f"ints(9, 3, 4); 0, {_MASK}",
        runtime="masked_var",
    ),
]
