"""Reading and writing elements by index or by mask."""

from __future__ import annotations

from ...analysis.values import INDICES, Kind, Trait, Value, sequence_of
from ..layers.forms import differentiates_twice
from ..model import RUNTIME, Call, Rule
from .builders import WHOLE, both, kept, like_input, method, supported, tensor_with, unless

_FOUND = INDICES.adding(Trait.EMPTY)
_COORDINATES = sequence_of(_FOUND).adding(Trait.EMPTY)
_SCATTER_TRAP = (
    "On CPU `scatter` keeps the strides of an earlier call with a different number of axes, and writes to the wrong "
    "places."
)


def _picked(call: Call) -> Value:
    """As many elements as there are indices."""
    return like_input(call).adding(call["index"].value.traits & Trait.EMPTY)


def _where(call: Call) -> str:
    condition = call["condition"]
    if not call["input"].given or condition.has(Trait.INTEGER):
        return RUNTIME if call.rule.api.startswith("torch.") else "ms_support.where({condition}, {input}, {other})"
    return "ops.where({condition}, {input}, {other})"


def _chosen(call: Call) -> Value:
    if not call["input"].given:
        return _COORDINATES
    first, second = call["input"], call["other"]
    whole = all(operand.has(WHOLE) or operand.is_a(Kind.INT) for operand in (first, second))
    traits = (first.value.traits | second.value.traits) & Trait.CONTAGIOUS
    return tensor_with(traits | (first.value.traits & second.value.traits & Trait.MASK or Trait.INTEGER * whole))


def _is_hard_to_fill(call: Call) -> bool:
    return call["value"].may_be(Kind.TENSOR | Kind.NUMPY)


def _is_hard_to_find(call: Call) -> bool:
    return call["as_tuple"].constant is not False or call["input"].has(Trait.SCALAR)


def _is_hard_to_select(call: Call) -> bool:
    return call["index"].has(Trait.SCALAR | Trait.EMPTY)


_SCATTERED = "x(3, 4); 1, torch.tensor([[0, 2], [3, 1]]), "
_ROWS = "x(2, 4, 3); 1, torch.tensor([2, 0])"

RULES = [
    *both(
        "gather",
        "dim, index, *, sparse_grad=False",
        unless(differentiates_twice, "ops.gather_elements({input}, {dim}, {index})"),
        "x(3, 4); 1, ints(4, 3, 6)",
        "x(2, 3, 4); dim=-2, index=ints(3, 1, 2, 2)",
        method_form=unless(differentiates_twice, kept("{input}.gather({dim}, {index})", "dim index")),
        runtime="gather",
        ignores=("sparse_grad",),
        returns=_picked,
        trap="`ops.gather` is PyTorch's `index_select`.",
    ),
    *both(
        "index_select",
        "dim, index",
        unless(_is_hard_to_select, "ops.index_select({input}, {dim}, {index})"),
        "x(3, 4); 1, ints(4, 6)",
        "x(3, 4); dim=-2, index=torch.tensor(1)",
        "x(3, 4); 0, torch.zeros(3).nonzero().view(-1)",
        method_form=unless(_is_hard_to_select, kept("{input}.index_select({dim}, {index})")),
        runtime="index_select",
        returns=_picked,
    ),
    *both(
        "take",
        "index",
        "ops.gather({input}.flatten(), {index} % {input}.size, 0)",
        "x(2, 3); ints(6, 2, 2) - 2",
        returns=_picked,
    ),
    *supported(
        "take_along_dim",
        "indices, dim=None",
        "take_along_dim",
        "x(3, 4); ints(12, 2)",
        "x(3, 4); ints(4, 1, 2), dim=-1",
        returns=like_input,
    ),
    *both(
        "masked_select",
        "mask",
        "ops.masked_select({input}, {mask})",
        "x(3, 4); mask(3, 4)",
        "x(3, 4); mask=torch.zeros(4, dtype=torch.bool); .sum()",
        method_form=kept("{input}.masked_select({mask})"),
        returns=lambda call: like_input(call).adding(Trait.EMPTY),
    ),
    *both(
        "masked_fill",
        "mask, value",
        unless(_is_hard_to_fill, "{input}.masked_fill({mask}, {value})"),
        "x(3, 4); mask(4), 0",
        "x(3, 4); mask=mask(3, 1), value=-math.inf",
        "x(3, 4); mask(3, 4), torch.tensor(2)",
        "x(4).double(); torch.arange(4) > 1, -1e300",
        "mask(4); mask(4), True",
        method_form=unless(_is_hard_to_fill, kept("{input}.masked_fill({mask}, {value})", "mask value")),
        runtime="masked_fill",
        returns=like_input,
    ),
    *supported(
        "masked_scatter",
        "mask, source",
        "masked_scatter",
        "x(4); mask(3, 4), x(12)",
        "x(3, 4); mask(3, 4), x(12)",
        "x(3, 4); mask(4), source=x(4, 4)",
        returns=like_input,
    ),
    Rule(
        "torch.where",
        "condition, input=None, other=None",
        _where,
        runtime="where",
        returns=_chosen,
        samples=(
            "torch.where(mask(2, 3), x(3), x(2, 1))",
            "[torch.where(mask(3), 1, 0), torch.where(mask(3), 1.0, x(3))]",
            "torch.where(mask(3), input=ints(3, 3), other=0.5)",
            "torch.where(mask(3, 4))",
            "torch.where(ints(2, 3).byte(), x(3), x(3))",
        ),
    ),
    method(
        "where",
        "condition, other",
        _where,
        "x(2, 3); torch.arange(3) > 0, x(3)",
        "x(3); torch.arange(3) > 1, other=0.0",
        returns=_chosen,
    ),
    *both(
        "nonzero",
        "*, as_tuple=False",
        unless(_is_hard_to_find, "ops.nonzero({input})"),
        "mask(3, 4)",
        "ints(2, 3, 4); as_tuple=True",
        "torch.zeros(3); as_tuple=False",
        "torch.tensor(1)",
        method_form=unless(_is_hard_to_find, kept("{input}.nonzero()", "as_tuple")),
        runtime="nonzero",
        returns=lambda call: _FOUND if call["as_tuple"].constant is False else _COORDINATES,
        trap="`as_tuple=True` has no CPU kernel.",
    ),
    *both("argwhere", "", "ms_support.nonzero({input})", "mask(3, 4)", returns=_FOUND),
    *supported(
        "scatter",
        "dim, index, src=None, *, value=None, reduce=None",
        "scatter",
        "x(2, 3, 2, 2); 1, ints(3, 2, 1, 2, 2), x(2, 1, 2, 2)",
        f"{_SCATTERED}x(2, 2)",
        f"{_SCATTERED}x(3, 4).detach()",
        f"{_SCATTERED}1",
        "mask(3, 4); dim=-1, index=ints(4, 3, 1), value=True",
        "ints(9, 3, 4); 0, ints(3, 3, 4), 2, reduce='add'",
        "ints(9, 3, 4); 0, ints(3, 3, 4), 2, reduce='multiply'",
        returns=like_input,
        trap=_SCATTER_TRAP,
    ),
    *supported(
        "scatter_add",
        "dim, index, src",
        "scatter_add",
        "x(3, 4); 0, ints(3, 5, 4), x(5, 4)",
        "ints(9, 3, 4); dim=-1, index=ints(4, 2, 2), src=ints(9, 3, 4)",
        returns=like_input,
        trap="MindSpore's `scatter_add` takes coordinates, and no axis.",
    ),
    *supported(
        "scatter_reduce",
        "dim, index, src, reduce, *, include_self=True",
        "scatter_reduce",
        *(
            f"x(4, 2); 0, ints(3, 5, 2), x(5, 2), '{way}', include_self={own}"
            for way in ("sum", "mean", "prod", "amax", "amin")
            for own in (True, False)
        ),
        returns=like_input,
    ),
    *supported(
        "index_add",
        "dim, index, source, *, alpha=1",
        "index_add",
        "x(3, 2); 0, ints(3, 5), x(5, 2)",
        f"{_ROWS}, source=x(2, 2, 3), alpha=-2",
        "mask(2, 3); -1, ints(3, 4), mask(2, 4)",
        returns=like_input,
    ),
    *supported("index_copy", "dim, index, source", "index_copy", f"{_ROWS}, x(2, 2, 3)", returns=like_input),
    *supported(
        "index_fill",
        "dim, index, value",
        "index_fill",
        f"{_ROWS}, -1",
        "mask(3); -1, ints(3, 2), value=True",
        returns=like_input,
    ),
    *supported(
        "index_put",
        "indices, values, accumulate=False",
        "index_put",
        "x(3, 4); (torch.tensor([0, 2]), torch.tensor([1, 1])), x(2)",
        "x(3, 4); [ints(3, 5)], x(4), accumulate=True",
        "x(3, 4); (mask(3, 4),), x()",
        returns=like_input,
    ),
    *supported(
        "put",
        "index, source, accumulate=False",
        "put",
        "x(2, 3); torch.tensor([4, -1]), x(2)",
        "x(2); ints(2, 4), x(4), True",
        returns=like_input,
    ),
    method(
        "fill_diagonal_",
        "fill_value, wrap=False",
        RUNTIME,
        "(x(3, 4) * 2); 0",
        "ints(9, 7, 3); fill_value=-1, wrap=True",
        runtime="filled_diagonal",
        writes=True,
        returns=like_input,
    ),
]
