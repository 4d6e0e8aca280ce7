"""Shapes and views: results that share memory with their input in PyTorch."""

from __future__ import annotations

import ast

from ...analysis.values import SHAPE, VIEW, Kind, Trait, sequence_of
from ..model import RUNTIME, SAME, Call, Rule, Unsupported
from .builders import both, function, is_written_as, kept, method, no_equal, shape_text, supported

_WRITE_TRAP = "A write to the result may not reach the input."
_SHAPES = (
    "x(2, 3, 4); 6, -1",
    "x(2, 3); (3, 2)",
    "x(2, 3); [-1]",
    "x(2, 3); *(1, 6)",
    "x(2, 3); np.int64(3), ints(1, 1)[0] + 2",
)


def _expand(call: Call) -> str:
    members = call["size"].members or []
    is_one_length = len(members) == 1 and members[0].is_a(Kind.INT) and not isinstance(members[0].node, ast.Starred)
    return "{input}.broadcast_to(({size},))" if is_one_length else f"{{input}}.broadcast_to({shape_text(call)})"


def _transpose(call: Call) -> str:
    """What may be an array keeps its call: MindSpore's method does the same as PyTorch's unless it is compiled."""
    is_tensor = call["input"].may_be(Kind.TENSOR) or {call["dim0"].constant, call["dim1"].constant} != {0, 1}
    return SAME if is_written_as(call) and not is_tensor else "{input}.swapaxes({dim0}, {dim1})"


def _squeezed_axes(call: Call) -> str:
    if call.node is None:
        return "({dim}, {*others}) if {others} else {dim}"
    if call["dim"].members == []:
        raise Unsupported("MindSpore takes no axes for all of them", "Leave out this call, which has no effect.")
    return "({dim}, {*others})" if call["others"].given else "{dim?}"


RULES = [
    method(
        "view",
        "*size",
        kept("{input}.view({*size})"),
        *_SHAPES,
        "x(2, 3); size=(6,)",
        "x(2).detach(); torch.int32",
        returns=VIEW,
        trap=_WRITE_TRAP,
    ),
    method("reshape", "*shape", kept("{input}.reshape({*shape})"), *_SHAPES, "x(2, 3).t(); shape=(6,)", returns=VIEW),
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
        _expand,
        "x(3, 1); 2, -1, 4",
        "x(1); (2, 3)",
        "x(); [2]",
        "mask(1, 3); size=(2, 3)",
        returns=VIEW,
        trap="In compiled code `expand` takes a tensor of sizes; `broadcast_to` works in both modes.",
    ),
    function(
        "broadcast_to", "size", "{input}.broadcast_to({size})", "x(3, 1); (2, 3, 4)", "x(3); size=[2, 3]", returns=VIEW
    ),
    method("broadcast_to", "*size", _expand, "x(3, 1); (2, 3, 4)", "x(3); size=[2, 3]", "x(3); 2, 3", returns=VIEW),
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
        "dim=None, *others",
        lambda call: f"ops.squeeze({{input}}, {_squeezed_axes(call)})",
        "x(1, 3, 1)",
        "x(1, 3, 1); -1",
        "x(1, 3); dim=1",
        "x(1, 3, 1); (0, 2)",
        method_form=lambda call: (
            SAME if is_written_as(call) and not call["others"].given else f"{{input}}.squeeze({_squeezed_axes(call)})"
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
        method_form=_transpose,
        only_tensors=lambda call: {call["dim0"].constant, call["dim1"].constant} != {0, 1},
        aliases="swapdims",
        returns=VIEW,
        trap=f"`ops.transpose` takes the order of all axes, and in compiled code so does the method. {_WRITE_TRAP}",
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
    *both("ravel", "", "{input}.ravel()", "x(2, 3)", method_form=SAME, returns=VIEW),
    *supported(
        "unflatten", "dim, sizes", "unflatten", "x(2, 6); 1, (2, -1)", "x(6, 2); dim=-2, sizes=[3, 2]", returns=VIEW
    ),
    *(
        function(f"atleast_{rank}d", "", f"ops.atleast_{rank}d({{input}})", "x()", "x(3)", "x(2, 3)", returns=VIEW)
        for rank in (1, 2, 3)
    ),
    *both(
        "diagonal",
        "offset=0, dim1=0, dim2=1",
        "ops.diagonal({input}, offset={offset?}, dim1={dim1?}, dim2={dim2?})",
        "x(3, 4)",
        "x(2, 3, 4); 1, dim1=-2, dim2=-1",
        returns=VIEW,
    ),
    *supported(
        "as_strided",
        "size, stride, storage_offset=None",
        "as_strided",
        "x(3, 4); (2, 3), (1, 2)",
        "x(3, 4).t(); size=[2, 2], stride=[4, 1], storage_offset=1",
        returns=VIEW,
    ),
    Rule("Tensor.as_strided_", remedy="Rebind the variable to the result of `as_strided`, which converts."),
    *no_equal(
        "Tensor.rename Tensor.refine_names Tensor.align_to Tensor.align_as",
        "MindSpore's axes have no names. Use `permute` and `unsqueeze` with the axes' positions.",
    ),
]
