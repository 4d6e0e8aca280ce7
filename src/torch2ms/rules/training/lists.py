"""`torch._foreach_*`: one operation on each tensor of a list."""

from __future__ import annotations

from ...analysis.values import NONE, TENSOR, sequence_of
from ..model import Rule

_LISTS = "a, b, c = ([pos(2).detach(), pos(3).detach()] for _ in range(3))\n"
#: The arguments after the first list, for each sample.
_SAMPLES = {
    "add": (", b, alpha=-0.5", ", 2"),
    "sub": (", b", ", [1, 2.5]"),
    "mul": (", 0.9", ", b"),
    "div": (", [2, 4]", ", b"),
    "lerp": (", b, 0.25", ", b, c"),
    "addcmul": (", b, c, value=0.1", ", b, c, [1, 2]"),
    "addcdiv": (", b, c, -0.1",),
    "neg": ("",),
    "sqrt": ("",),
}


def _rule(name: str, arguments: tuple[str, ...], writes: bool) -> Rule:
    api = f"torch._foreach_{name}{'_' * writes}"
    return Rule(
        api,
        "tensors, *args, **kwargs",
        f"ms_support.for_each{'_in_place' * writes}('{name}', ...)",
        NONE if writes else sequence_of(TENSOR),
        samples=tuple(f"{_LISTS}y = {api}(a{given})\n{'a' if writes else 'y, a'}" for given in arguments),
    )


RULES = [
    *(_rule(name, arguments, writes) for name, arguments in _SAMPLES.items() for writes in (False, True)),
    _rule("copy", (", b",), writes=True),
    _rule("zero", ("",), writes=True),
]
