"""Shapes and views: results that share memory with their input in PyTorch."""

from __future__ import annotations

import ast

from ...analysis.values import SHAPE, VIEW, Kind, Trait, Value, sequence_of
from ..model import RUNTIME, SAME, Call, Rule
from .shared import (
    DTYPE,
    both,
    function,
    is_written_as,
    kept,
    may_not_be_int,
    method,
    no_equal,
    supported,
    unless,
)

_WRITE_TRAP = "A write to the result may not reach the input."
_SHAPES = (
    "x(2, 3, 4); 6, -1",
    "x(2, 3); (3, 2)",
    "x(2, 3); [-1]",
    "x(2, 3); *(1, 6)",
    "x(2, 3); np.int64(3), ints(1, 1)[0] + 2",
)


def _views(call: Call) -> Value:
    """Several views of the input."""
    return sequence_of(VIEW.adding(call["input"].value.traits & (DTYPE | Trait.EMPTY)))


def _narrow(call: Call) -> str:
    start, length = call["start"], call["length"]
    if may_not_be_int(start, length):
        return "mint.narrow({input}, {dim}, int({start}), int({length}))"
    if call.rule.api.startswith("Tensor.") and is_written_as(call) and not isinstance(start.node, ast.UnaryOp):
        return SAME
    return "mint.narrow({input}, {dim}, {start}, {length})"


def _select(call: Call) -> str:
    dim = call["dim"].constant
    if not isinstance(dim, int) or may_not_be_int(call["index"]):
        return RUNTIME
    return f"{{input}}[{':, ' * dim}{{index}}]" if dim >= 0 else f"{{input}}[..., {{index}}{', :' * (-1 - dim)}]"


RULES = [
    method(
        "view",
        "*size",
        kept("{input}.view({size})"),
        *_SHAPES,
        "x(2, 3); size=(6,)",
        "x(2).detach(); torch.int32",
        returns=VIEW,
        trap=_WRITE_TRAP,
    ),
    method("reshape", "*shape", kept("{input}.reshape({shape})"), *_SHAPES, "x(2, 3).t(); shape=(6,)", returns=VIEW),
    function(
        "reshape", "shape", "ops.reshape({input}, {shape})", "x(2, 3); (3, -1)", "x(2, 3); shape=[6]", returns=VIEW
    ),
    method("resize", "*sizes", SAME, "x(2, 3); 3, 2", returns=VIEW),
    *(
        method(
            f"{name}_as",
            "other",
            kept(f"{{input}}.{name}_as({{other}})"),
            f"x({given}); x(2, 3)",
            f"x({given}); other=x(2, 3)",
            returns=VIEW,
        )
        for name, given in (("view", "6"), ("reshape", "3, 2"), ("expand", "1, 3"))
    ),
    method(
        "expand",
        "*size",
        kept("{input}.expand({size})"),
        "x(3, 1); 2, -1, 4",
        "x(1); (2, 3)",
        "x(); [2]",
        "mask(1, 3); size=(2, 3)",
        returns=VIEW,
    ),
    *both(
        "broadcast_to", "size", "{input}.broadcast_to({size})", "x(3, 1); (2, 3, 4)", "x(3); size=[2, 3]", returns=VIEW
    ),
    Rule(
        "torch.broadcast_tensors",
        "*tensors",
        RUNTIME,
        runtime="broadcast_tensors",
        returns=sequence_of(VIEW),
        samples=("torch.broadcast_tensors(x(3, 1), ints(3, 4), x())",),
    ),
    Rule(
        "torch.broadcast_shapes",
        "*shapes",
        "np.broadcast_shapes({*shapes})",
        returns=SHAPE,
        samples=("list(torch.broadcast_shapes((3, 1), x(4).shape))",),
    ),
    method(
        "contiguous",
        "memory_format=None",
        kept("{input}.contiguous()"),
        "x(2, 3).t()",
        "x(2); memory_format=torch.contiguous_format",
        returns=VIEW,
    ),
    *both(
        "unsqueeze",
        "dim",
        "ops.unsqueeze({input}, {dim})",
        "x(2, 3); 1",
        "x(); dim=-1",
        method_form=kept("{input}.unsqueeze({dim})", "dim"),
        returns=VIEW,
    ),
    *both(
        "squeeze",
        "*dim",
        "ops.squeeze({input}, {*dim})",
        "x(1, 3, 1)",
        "x(1, 3, 1); -1",
        "x(1, 3); dim=1",
        "x(1, 3, 1); (0, 2)",
        method_form=lambda call: (
            SAME if is_written_as(call) and len(call["dim"].members or ()) < 2 else "{input}.squeeze({dim})"
        ),
        returns=VIEW,
    ),
    *both(
        "transpose",
        "dim0, dim1",
        "ops.swapaxes({input}, {dim0}, {dim1})",
        "x(2, 3, 4); 0, -1",
        "x(2, 3); 0, 1",
        "x(2, 3, 4); dim0=1, dim1=2",
        method_form=kept("{input}.transpose({dim0}, {dim1})", "dim0 dim1"),
        aliases="swapdims",
        returns=VIEW,
        trap=f"`ops.transpose` takes the order of all axes. {_WRITE_TRAP}",
    ),
    *both(
        "swapaxes",
        "axis0, axis1",
        "ops.swapaxes({input}, {axis0}, {axis1})",
        "x(2, 3, 4); 0, axis1=-1",
        method_form=SAME,
        returns=VIEW,
    ),
    method(
        "permute", "*dims", SAME, "x(2, 3, 4); 2, 0, 1", "x(2, 3, 4); [-1, 0, 1]", "x(2, 3); dims=(1, 0)", returns=VIEW
    ),
    function(
        "permute",
        "dims",
        "ops.permute({input}, {dims})",
        "x(2, 3, 4); (2, 0, 1)",
        "x(2, 3); dims=[-1, 0]",
        returns=VIEW,
    ),
    *both(
        "movedim",
        "source, destination",
        "ops.movedim({input}, {source}, {destination})",
        "x(2, 3, 4); 0, -1",
        "x(2, 3, 4); (0, 1), destination=(2, 0)",
        method_form=kept("{input}.movedim({source}, {destination})", "source destination"),
        aliases="moveaxis",
        returns=VIEW,
    ),
    *both("t", "", "ops.t({input})", "x(2, 3)", "x(3)", method_form=kept("{input}.t()"), returns=VIEW),
    *both("adjoint", "", "{input}.adjoint()", "x(2, 3, 4)", returns=VIEW),
    *(
        Rule(f"Tensor.{name}", form=SAME, returns=VIEW.adding(Trait.STRIDED), samples=(f"x({shape}).{name}",))
        for name, shape in (("T", "2, 3"), ("H", "2, 3"), ("mT", "2, 3, 4"), ("mH", "2, 3, 4"))
    ),
    *both(
        "flatten",
        "start_dim=0, end_dim=-1",
        "ops.flatten({input}, start_dim={start_dim}, end_dim={end_dim?})",
        "x(2, 3, 4)",
        "x(2, 3, 4); 1",
        "x(2, 3, 4); start_dim=0, end_dim=-2",
        "x()",
        method_form=SAME,
        returns=VIEW,
        trap="`ops.flatten` starts at axis 1, and PyTorch at axis 0.",
    ),
    *both("ravel", "", "ops.ravel({input})", "x(2, 3)", method_form=SAME, returns=VIEW),
    *supported(
        "unflatten", "dim, sizes", "unflatten", "x(2, 6); 1, (2, -1)", "x(6, 2); dim=-2, sizes=[3, 2]", returns=VIEW
    ),
    *(
        function(f"atleast_{rank}d", "", f"ops.atleast_{rank}d({{input}})", "x()", "x(3)", "x(2, 3)", returns=VIEW)
        for rank in (1, 2, 3)
    ),
    *both(
        "narrow",
        "dim, start, length",
        _narrow,
        "x(2, 5); 1, 1, 3",
        "x(2, 5); dim=-1, start=-2, length=2",
        "x(4, 2); 0, ints(2, 1)[0], np.int64(2)",
        returns=VIEW,
        trap=_WRITE_TRAP,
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
    *both(
        "diagonal",
        "offset=0, dim1=0, dim2=1",
        "ops.diagonal({input}, offset={offset?}, dim1={dim1?}, dim2={dim2?})",
        "x(3, 4)",
        "x(2, 3, 4); 1, dim1=-2, dim2=-1",
        returns=VIEW,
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
    *supported(
        "as_strided",
        "size, stride, storage_offset=None",
        "as_strided",
        "x(3, 4); (2, 3), (1, 2)",
        "x(3, 4).t(); size=[2, 2], stride=[4, 1], storage_offset=1",
        returns=VIEW,
    ),
    Rule(
        "torch.split",
        "input, split_size_or_sections, dim=0",
        unless(
            lambda call: may_not_be_int(call["split_size_or_sections"]),
            "ops.split({input}, {split_size_or_sections}, axis={dim?})",
        ),
        runtime="split",
        returns=_views,
        samples=(
            "torch.split(x(5, 2), 2)",
            "torch.split(x(2, 5), split_size_or_sections=[1, 4], dim=-1)",
            "torch.split(x(2, 5), [np.int64(2), 3], 1)",
        ),
    ),
    method(
        "split",
        "split_size, dim=0",
        lambda call: (
            "ms_support.split({input}, {split_size}, dim={dim?})"
            if may_not_be_int(call["split_size"])
            else kept("{input}.split({split_size}, dim={dim?})", "dim")(call)
        ),
        "x(5, 2); 2",
        "x(2, 5); split_size=[1, 4], dim=-1",
        "x(2, 5); np.int64(2), 1",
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
        "ops.chunk({input}, {chunks}, axis={dim?})",
        "x(5, 2); 2",
        "x(2, 5); chunks=4, dim=-1",
        method_form=kept("{input}.chunk({chunks}, dim={dim?})", "chunks dim"),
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
        lambda call: (
            "ops.tensor_split({input}, "
            + (
                "{indices_or_sections}.tolist()"
                if call["indices_or_sections"].is_a(Kind.TENSOR)
                else "{indices_or_sections}"
            )
            + ", axis={dim?})"
        ),
        "x(5, 2); 3",
        "x(2, 5); [1, 3], dim=1",
        "x(5); torch.tensor([2])",
        returns=_views,
    ),
    *(
        rule
        for name, shape in (("hsplit", "2, 4"), ("vsplit", "4, 2"), ("dsplit", "1, 2, 4"))
        for rule in both(name, "sections", f"ops.{name}({{input}}, {{sections}})", f"x({shape}); 2", returns=_views)
    ),
    *no_equal(
        "Tensor.rename Tensor.refine_names Tensor.align_to Tensor.align_as",
        "MindSpore's axes have no names. Use `permute` and `unsqueeze` with the axes' positions.",
    ),
]
