"""Joining, repeating and rearranging: results with memory of their own."""

from __future__ import annotations

import ast
from functools import reduce
from operator import and_, or_

from ...analysis import facts
from ...analysis.values import TENSOR, VIEW, Kind, Trait, Value, sequence_of
from ..model import RUNTIME, SAME, Call, Rule
from .builders import (
    DTYPE,
    WHOLE,
    both,
    function,
    int_text,
    is_written_as,
    kept,
    like_input,
    may_not_be_int,
    method,
    shape_text,
    supported,
    tensor_with,
    unless,
)


def _member_traits(call: Call) -> list[int]:
    """The traits of each tensor in a display. Of a list built elsewhere, those of any member, and of none."""
    tensors = call["tensors"]
    if tensors.members and not any(isinstance(member.node, ast.Starred) for member in tensors.members):
        return [member.value.traits for member in tensors.members]
    return [(tensors.value.item or TENSOR).traits, 0]


def _differ_in(call: Call, traits: int) -> bool:
    return len({member & traits for member in _member_traits(call)}) > 1


def _joined(call: Call) -> Value:
    members = _member_traits(call)
    whole = reduce(and_, members) if call["tensors"].members else members[0]
    return tensor_with(whole & (WHOLE | Trait.EMPTY) | reduce(or_, members) & (Trait.DOUBLE | Trait.COMPLEX))


def _as_tuple(call: Call, name: str) -> str | None:
    """The template of a `*sizes` parameter as a tuple; None if only the run can tell what its lone member is."""
    members = call[name].members or []
    if call.node is None:
        return shape_text(call, name)
    if len(members) != 1 or isinstance(members[0].node, ast.Starred):
        return f"{{{name}}}"
    (lone,) = members
    if lone.is_a(Kind.INT):
        return f"({{{name}}},)"
    if isinstance(lone.node, ast.Tuple) or lone.value.api == "torch.Size":
        return f"{{{name}}}"
    return f"tuple({{{name}}})" if lone.is_a(Kind.SEQUENCE) else None


def _tile(call: Call) -> str:
    name = "repeats" if "repeats" in call.arguments else "dims"
    if call["input"].has(Trait.EMPTY) or facts.selects_rows(call.program).is_shown:
        return f"ms_support.tile({{input}}, {{*{name}}})"
    if sizes := _as_tuple(call, name):
        return f"{{input}}.tile({sizes})"
    may_be_list = (call[name].members or [])[0].may_be(Kind.SEQUENCE)
    return f"{{input}}.tile(ms_support.as_shape({{{name}}}))" if may_be_list else f"{{input}}.tile({{{name}}})"


def _flip(call: Call) -> str:
    members = call["dims"].members or []
    axes = "{dims}" if len(members) == 1 and members[0].is_a(Kind.SEQUENCE) else _as_tuple(call, "dims")
    if axes is None or call["input"].has(Trait.EMPTY):
        return "ms_support.flip({input}, {*dims})"
    if call.rule.api.startswith("torch."):
        return f"ops.flip({{input}}, {axes})"
    return SAME if len(members) == 1 and axes == "{dims}" and is_written_as(call, "dims") else f"{{input}}.flip({axes})"


def _is_hard_to_repeat(call: Call) -> bool:
    return not call["repeats"].given or may_not_be_int(call["repeats"]) or call["input"].has(Trait.MASK | Trait.EMPTY)


def _grid_traits(tensors: Value) -> int:
    """The dtype of the tensors, which may come in one list."""
    return _grid_traits(tensors.item) if tensors.item else tensors.traits & DTYPE


def _triangle(call: Call) -> str:
    name, diagonal = call.rule.name, int_text(call, "diagonal", optional=True)
    if call.rule.api.startswith("torch."):
        return f"ops.{name}({{input}}, diagonal={diagonal})"
    return SAME if is_written_as(call, "diagonal") and "int" not in diagonal else f"{{input}}.{name}({diagonal})"


def _of_one_dtype(call: Call) -> str:
    return "ms_support.promote({tensors})" if _differ_in(call, DTYPE) or not call.node else "{tensors}"


def _stacked(name: str, aliases: tuple[str, ...] = ()) -> Rule:
    return Rule(
        f"torch.{name}",
        "tensors",
        lambda call: f"ops.{name}({_of_one_dtype(call)})",
        aliases=aliases,
        returns=_joined,
        samples=(f"torch.{name}([x(3), x(3)])", f"torch.{name}((x(2, 3), ints(3, 2, 3)))"),
    )


RULES = [
    Rule(
        "torch.cat",
        "tensors, dim=0",
        "ops.cat({tensors}, axis={dim?})",
        aliases=("torch.concat", "torch.concatenate"),
        runtime="cat",
        returns=_joined,
        samples=(
            "torch.cat([x(2, 3), x(1, 3)])",
            "torch.cat((x(2, 3), x(2, 1)), -1)",
            "torch.concat(tensors=[x(2, n) for n in (1, 2)], dim=1)",
            "torch.cat([x(2), ints(3, 2), mask(1), x(1).double()])",
            "joined = torch.tensor([])\nfor _ in range(2):\n    joined = torch.cat([joined, x(2, 3)], 1)\njoined",
        ),
    ),
    Rule(
        "torch.stack",
        "tensors, dim=0",
        unless(lambda call: _differ_in(call, DTYPE | Trait.PARAMETER), "ops.stack({tensors}, axis={dim?})"),
        runtime="stack",
        returns=_joined,
        samples=(
            "torch.stack([x(2, 3), x(2, 3)])",
            "torch.stack((x(), x()), dim=-1)",
            "torch.stack([x(2), ints(3, 2)], 1)",
            "torch.stack([nn.Parameter(torch.ones(2)), x(2)])",
        ),
        trap="`ops.stack` does not accept a mix of Parameters and plain tensors.",
    ),
    _stacked("hstack"),
    _stacked("vstack", ("torch.row_stack",)),
    _stacked("dstack"),
    _stacked("column_stack"),
    method(
        "repeat",
        "*repeats",
        _tile,
        "x(2, 3); 2, 1, 2",
        "x(3); 2",
        "mask(3); (2, 2)",
        "x(3); [2, 1]",
        "x(3); *[1, 2]",
        "x(3); opaque(2)",
        "x(2, 3)[torch.zeros(2) > 0].detach(); 3, 1, 2",
        returns=like_input,
        only_tensors=lambda call: len(call["repeats"].members or ()) > 2,
        trap="`repeat` has no CPU kernel; `tile` is the same thing.",
    ),
    *both("tile", "*dims", _tile, "x(2, 3); (2,)", "x(3); dims=[2, 2]", returns=like_input),
    *both(
        "repeat_interleave",
        "repeats=None, dim=None, *, output_size=None",
        unless(_is_hard_to_repeat, "{input}.repeat_interleave({repeats}, dim={dim?})"),
        "x(2, 3); 2",
        "x(2, 3); repeats=2, dim=-1",
        "x(3, 2); torch.tensor([2, 0, 1]), 0",
        "mask(2, 3); 2, 1",
        "torch.from_numpy(opaque(np.eye(2) > 0)); 2",
        method_form=unless(_is_hard_to_repeat, kept("{input}.repeat_interleave({repeats}, dim={dim?})", "repeats dim")),
        runtime="repeat_interleave",
        ignores=("output_size",),
        returns=like_input,
    ),
    function(
        "flip", "*dims", _flip, "x(2, 3); [0, -1]", "x(2, 3); dims=(1,)", "x(2, 3); opaque([1])", returns=like_input
    ),
    method(
        "flip",
        "*dims",
        _flip,
        "x(2, 3); [0, -1]",
        "x(2, 3); 1",
        "x(2, 3); 0, 1",
        "x(2, 3); opaque(1)",
        returns=like_input,
    ),
    function("constant_pad_nd", "pad, value=0", "ms_support.pad({input}, {pad}, value={value})", "x(2, 3); (1, -1), 2"),
    *both("fliplr", "", "ops.fliplr({input})", "x(2, 3)", method_form=SAME, returns=like_input),
    *both("flipud", "", "ops.flipud({input})", "x(2, 3)", method_form=SAME, returns=like_input),
    *supported(
        "roll",
        "shifts, dims=None",
        "roll",
        "x(2, 3); 1",
        "x(2, 3, 4); shifts=(-1, 6), dims=(1, -1)",
        "mask(2, 3); 3, 1",
        returns=like_input,
        trap="`roll` has no CPU kernel.",
    ),
    *both(
        "rot90",
        "k=1, dims=(0, 1)",
        lambda call: (
            "ops.rot90({input}, {k}, {dims})"
            if isinstance(call["k"].constant, int) and call["k"].constant % 4
            else "ops.deepcopy(ops.rot90({input}, int({k}), {dims}))"
        ),
        "x(2, 3)",
        "x(2, 3, 4); -1, dims=[1, 2]",
        "x(2, 3); opaque(4)",
        returns=like_input,
    ),
    *(
        rule
        for name in ("tril", "triu")
        for rule in both(
            name,
            "diagonal=0",
            _triangle,
            "x(2, 3, 4)",
            "mask(3, 3); 1",
            "x(3, 3); diagonal=-1",
            "x(3, 3); np.prod([1, 1])",
            returns=like_input,
        )
    ),
    *supported(
        "diag",
        "diagonal=0",
        "diag",
        "x(3)",
        "x(3, 4)",
        "ints(5, 2); 1",
        "x(3, 3); diagonal=-1",
        returns=like_input,
        trap="`ops.diag` of a matrix is a 4-D tensor, not its diagonal.",
    ),
    *both(
        "diag_embed",
        "offset=0, dim1=-2, dim2=-1",
        "ops.diag_embed({input}, offset={offset?}, dim1={dim1?}, dim2={dim2?})",
        "x(2, 3)",
        "x(2, 3); 1, dim1=0, dim2=2",
        returns=like_input,
    ),
    *both(
        "diagflat",
        "offset=0",
        "ops.diag_embed({input}.flatten(), {offset?})",
        "x(2, 2)",
        "x(3); offset=1",
        returns=like_input,
    ),
    Rule(
        "torch.meshgrid",
        "*tensors, indexing=None",
        "mint.meshgrid({*tensors}, indexing={indexing?})",
        returns=lambda call: sequence_of(VIEW.adding(_grid_traits(call["tensors"].value))),
        samples=(
            "torch.meshgrid(x(2), x(3))",
            "torch.meshgrid([torch.arange(2), torch.arange(3)], indexing='xy')",
            "torch.meshgrid(*[x(2), x(3), x(1)], indexing='ij')",
        ),
        trap="`ops.meshgrid` defaults to 'xy', and PyTorch to 'ij'.",
    ),
    *(
        Rule(f"torch.{name}", "*tensors", RUNTIME, runtime=name, samples=(f"torch.{name}({sample})",))
        for name, sample in (("block_diag", "x(2, 3), x(2), x(1, 1)"), ("cartesian_prod", "x(2), x(3)"))
    ),
    function(
        "combinations",
        "r=2, with_replacement=False",
        RUNTIME,
        "x(4)",
        "ints(9, 3); 3, with_replacement=True",
        runtime="combinations",
        returns=like_input,
    ),
]
