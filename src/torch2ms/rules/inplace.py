"""Writes that have no out-of-place twin. Each form gives the new value; `rewrite.writes` decides how it is stored."""

from __future__ import annotations

import ast

from ..analysis.syntax import callee_name
from ..analysis.values import VIEW, Kind, Trait
from .model import SAME, Call, Rule


def _fill(call: Call) -> str:
    value = call["value"]
    if value.is_constant and value.constant in (0, 1):
        return "ops.ones_like({self})" if value.constant else "ops.zeros_like({self})"
    if value.may_be(Kind.TENSOR | Kind.NUMPY):
        return "ms_support.copy_into(ops.zeros_like({self}), {value}, record=True)"
    return "ops.full_like({self}, {value})"


def _store_data(call: Call) -> str:
    """A parameter that holds one of MindSpore's views can no longer be written to."""
    assert isinstance(call.parent, (ast.Assign, ast.AnnAssign, ast.AugAssign)) and call.parent.value is not None
    value = call.value_of(call.parent.value)
    if callee_name(call.parent.value) == "clone" and not value.has(Trait.STRIDED):
        return SAME
    return (
        "{self}.data = ms_support.snapshot({value})"
        if value.has(Trait.STRIDED) or _is_slice(call.parent.value)
        else SAME
    )


def _is_slice(node: ast.expr) -> bool:
    return any(isinstance(inner, ast.Slice) for inner in ast.walk(node))


RULES = [
    Rule(
        "Tensor.data",
        form=SAME,
        store=_store_data,
        returns=VIEW,
        trap="`p.data[i] = v` and `p.data.mul_(2)` leave `p` unchanged; `p.data.copy_(...)` writes.",
        samples=(
            "a = x(3)\na.data * a",
            "m = same(nn.Embedding(4, 7))\nm(ints(4, 9)), torch.zeros_like(m.weight)\n"
            "m.weight.data = torch.ones(6, 7)\ntorch.zeros_like(m.weight), m(torch.tensor([5]))",
            "m = same(nn.Linear(3, 2))\nm.weight.data[0] = 2\nm.bias.data.mul_(0.5).add_(1)\nm(x(2, 3))",
            "m = same(nn.Linear(3, 2))\nm.weight.data -= 0.5\nm.bias.data = m.bias.data * 2\nm(x(2, 3))",
            "m = same(nn.Embedding(4, 2))\nm.weight.data[1].zero_()\nm(ints(4, 9))",
        ),
    ),
    Rule(
        "Tensor.fill_",
        "self, value",
        _fill,
        writes=True,
        trap="`fill_` has no CPU kernel.",
        samples=(
            "torch.zeros(2, 3).fill_(2.5)",
            "a = x(2, 3) * 1\nb = a\nb.fill_(1)\na",
            "ints(5, 3).fill_(opaque(2))",
            "torch.zeros(2).fill_(x(3).sum())",
        ),
    ),
    Rule(
        "Tensor.zero_",
        "self",
        "ops.zeros_like({self})",
        writes=True,
        trap="`zero_` has no CPU kernel.",
        samples=("a = x(2, 3) * 1\na[0].zero_()\na", "a = x(2, 3) * 1\nrow = a[1]\nrow.zero_()\na"),
    ),
    Rule(
        "Tensor.copy_",
        "self, src, non_blocking=False",
        "ms_support.copy_into(ops.zeros_like({self}), {src}, record=True)",
        writes=True,
        trap="`copy_` on a slice or a transposed view does not reach the base.",
        samples=(
            "a = torch.zeros(2, 3)\na[:, 1].copy_(x(2))\na",
            "a = torch.zeros(2, 3)\na.t().copy_(x(3, 2))\na",
            "torch.zeros(2, 3).copy_(ints(5, 3))",
        ),
    ),
    Rule(
        "Tensor.resize_",
        "self, *sizes",
        "ms_support.resized_copy({self}, {*sizes})",
        writes=True,
        samples=("a = torch.arange(6.0)\nb = a\nb.resize_(2, 2)\na", "torch.zeros(0).resize_((2, 3)).fill_(1)"),
    ),
    Rule(
        "Tensor.resize_as_",
        "self, other",
        "ms_support.resized_copy({self}, {other}.shape)",
        writes=True,
        samples=("torch.arange(6.0).resize_as_(x(3, 2))",),
    ),
    Rule("Tensor.set_", remedy="MindSpore cannot point a tensor at other memory. Rebind the variable, or use `copy_`."),
]
