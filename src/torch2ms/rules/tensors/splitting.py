"""Cutting a tensor into views."""

from __future__ import annotations

import ast

from ...analysis.values import VIEW, Kind, Trait, Value, sequence_of
from ..model import RUNTIME, SAME, Call, Rule
from .builders import DTYPE, both, int_text, is_written_as, kept, may_not_be_int, method, unless


def _views(call: Call) -> Value:
    """Several views of the input."""
    return sequence_of(VIEW.adding(call["input"].value.traits & (DTYPE | Trait.EMPTY)))


def _narrow(call: Call) -> str:
    start, length = call["start"], call["length"]
    if may_not_be_int(start, length):
        return f"mint.narrow({{input}}, {{dim}}, {int_text(call, 'start')}, {int_text(call, 'length')})"
    if call.rule.api.startswith("Tensor.") and is_written_as(call) and not isinstance(start.node, ast.UnaryOp):
        return SAME
    return "mint.narrow({input}, {dim}, {start}, {length})"


def _select(call: Call) -> str:
    dim = call["dim"].constant
    if not isinstance(dim, int) or may_not_be_int(call["index"]):
        return RUNTIME
    return f"{{input}}[{':, ' * dim}{{index}}]" if dim >= 0 else f"{{input}}[..., {{index}}{', :' * (-1 - dim)}]"


RULES = [
    *both(
        "narrow",
        "dim, start, length",
        _narrow,
        "x(2, 5); 1, 1, 3",
        "x(2, 5); dim=-1, start=-2, length=2",
        "x(4, 2); 0, ints(2, 1)[0], np.int64(2)",
        returns=VIEW,
        trap="A write to the result does not reach the input.",
    ),
    *both(
        "select",
        "dim, index",
        _select,
        "x(2, 3, 4); 1, -1",
        "x(2, 3, 4); dim=-2, index=0",
        "x(2, 3); opaque(1), 2",
        runtime="select",
        returns=VIEW,
        trap="`select` has no working gradient on CPU.",
    ),
    method(
        "unfold",
        "dimension, size, step",
        RUNTIME,
        "x(2, 7, 3); 1, 3, 2",
        "ints(9, 5); dimension=-1, size=2, step=1",
        runtime="sliding_windows",
        returns=VIEW,
        trap="MindSpore's `unfold` method cuts image patches, like `F.unfold`.",
    ),
    Rule(
        "torch.split",
        "input, split_size_or_sections, dim=0",
        unless(
            lambda call: may_not_be_int(call["split_size_or_sections"]),
            "ops.split({input}, {split_size_or_sections}, axis={dim?})",
        ),
        aliases=("torch.unsafe_split",),
        runtime="split",
        returns=_views,
        samples=(
            "torch.split(x(5, 2), 2), torch.unsafe_split(x(3), 2)",
            "torch.split(x(2, 5), split_size_or_sections=[1, 4], dim=-1)",
            "torch.split(x(2, 5), [np.int64(2), 3], 1)",
            "[piece.permute(2, 0, 1) * 2 for piece in torch.split(x(2, 3, 4), [np.int64(2), 2], 2)]",
        ),
    ),
    method(
        "split",
        "split_size, dim=0",
        lambda call: (
            "ms_support.split({input}, {split_size}, dim={dim?})"
            if may_not_be_int(call["split_size"])
            else kept("{input}.split({split_size}, {dim?})")(call)
        ),
        "x(5, 2); 2",
        "x(2, 5); split_size=[1, 4], dim=-1",
        "x(2, 5); [np.int64(2), 3], 1",
        returns=_views,
        only_tensors=lambda call: call["split_size"].is_a(Kind.INT | Kind.SEQUENCE),
    ),
    *both(
        "split_with_sizes",
        "split_sizes, dim=0",
        "ms_support.split({input}, {split_sizes}, dim={dim?})",
        "x(2, 5); [1, 4], 1",
        returns=_views,
    ),
    *both(
        "chunk",
        "chunks, dim=0",
        lambda call: f"{{input}}.chunk({int_text(call, 'chunks')}, {{dim?}})",
        "x(5, 2); 2",
        "x(2, 5); chunks=4, dim=-1",
        "x(4); np.prod([1, 2])",
        aliases="unsafe_chunk",
        returns=_views,
    ),
    *both(
        "unbind",
        "dim=0",
        "ops.unbind({input}, dim={dim?})",
        "x(2, 3)",
        "x(2, 3); dim=-1",
        method_form=kept("{input}.unbind({dim?})", "dim"),
        returns=_views,
    ),
    *both(
        "tensor_split",
        "indices_or_sections, dim=0",
        RUNTIME,
        "x(5, 2); 3",
        "x(2, 5); [1, 3], dim=1",
        "x(5); torch.tensor([2])",
        runtime="tensor_split",
        returns=_views,
    ),
    *(
        rule
        for name, axis, shape in (
            ("hsplit", "min(1, {input}.ndim - 1)", "2, 4"),
            ("vsplit", "0", "4, 2"),
            ("dsplit", "2", "1, 2, 4"),
        )
        for rule in both(
            name,
            "sections",
            f"ms_support.tensor_split({{input}}, {{sections}}, {axis})",
            f"x({shape}); 2",
            f"x({shape}); [1]",
            returns=_views,
        )
    ),
]
