"""`torch.library`: operators that are defined in Python."""

from __future__ import annotations

from ...analysis.values import NONE, UNKNOWN
from ..model import RUNTIME, Rule

_BODY = """def scaled(a: torch.Tensor, by: float = 3.0) -> torch.Tensor:
    return a * by
def setup(ctx, inputs, output):
    ctx.save_for_backward(output)
def backward(ctx, gradient):
    return gradient * ctx.saved_tensors[0], None
"""
_BY_NAME = (
    _BODY + "op = torch.library.custom_op('sample::{0}', scaled, mutates_args=())\n"
    "torch.library.register_fake('sample::{0}', lambda a, by=3.0: torch.empty_like(a))\n"
    "torch.library.register_autograd('sample::{0}', backward, setup_context=setup)\nop(x(3), 2.0), op(x(2), by=0.5)"
)
_DECORATED = (
    f"@torch.library.custom_op('sample::decorated', mutates_args=())\n{_BODY}"
    "@scaled.register_fake\ndef _(a, by=3.0):\n    return torch.empty_like(a)\n"
    "scaled.register_autograd(backward, setup_context=setup)\nscaled(x(3), 2.0), scaled(torch.ones(2))"
)
_WRITES = """@torch.library.custom_op('sample::writes', mutates_args=['out'])
def fill(out: torch.Tensor, *, by: float) -> None:
    out.add_(by)
a = torch.ones(2)
fill(a, by=2.0), a"""
_WITHOUT_GRADIENT = f"""@torch.library.custom_op('sample::plain', mutates_args=())
{_BODY}try:
    refused = scaled(x(2)).sum().backward()
except RuntimeError:
    refused = True
refused"""

RULES = [
    Rule(
        "torch.library.custom_op",
        "name, fn=None, *, mutates_args, **options",
        RUNTIME,
        UNKNOWN,
        runtime="custom_op",
        trap="Call the object that this returns. A call through `torch.ops` does not convert.",
        samples=(_DECORATED, _WRITES, _WITHOUT_GRADIENT),
    ),
    Rule(
        "torch.library.register_fake",
        "op, func=None, **options",
        RUNTIME,
        UNKNOWN,
        runtime="register_fake",
        samples=(_BY_NAME.format("faked"),),
    ),
    Rule(
        "torch.library.register_autograd",
        "op, backward, *, setup_context=None, lib=None",
        RUNTIME,
        NONE,
        runtime="register_autograd",
        samples=(_BY_NAME.format("derived"),),
    ),
]
