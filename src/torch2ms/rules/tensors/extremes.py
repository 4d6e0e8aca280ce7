"""The largest and smallest elements, and their places."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ...analysis.values import TENSOR, Kind, Trait, Value, may_be_a_tensor, tuple_of
from ..model import RUNTIME, SAME, Call, Unsupported
from .builders import DTYPE, WHOLE, both, is_written_as, kept, tensor_with, values_and_indices
from .reductions import AXES, TIES, axis_text, reduced

_NO_ROWS = "x(2, 3)[torch.zeros(2, dtype=torch.bool)]"


def _member(call: Call) -> Value:
    return reduced(call, call["input"].value.traits & DTYPE)


def _is_pairwise(call: Call) -> bool:
    second = call["dim"]
    return call["other"].given or (
        second.may_be(Kind.TENSOR) and not (second.may_be(Kind.INT) or call["keepdim"].given)
    )


def _names_an_axis(call: Call) -> bool:
    return call["keepdim"].given or any(keyword.arg for keyword in getattr(call.node, "keywords", ()))


def _is_whole(second: Value) -> bool:
    """It is an int and no tensor. A value such as `size / 2`, where `size` is unknown, can be either."""
    return second.may_be(Kind.INT) and not may_be_a_tensor(second)


def _extreme(name: str) -> Callable[[Call], str]:
    def form(call: Call) -> str:
        second, is_method = call["dim"], call.rule.api.startswith("Tensor.")
        if call["other"].given or second.is_a(Kind.TENSOR):
            return f"ops.{name}imum({{input}}, {'{other}' if call['other'].given else '{dim}'})"
        if second.may_be(Kind.TENSOR) or (second.given and not (_is_whole(second.value) or _names_an_axis(call))):
            return RUNTIME
        # Compiled, the method takes an axis by position as NumPy does, and gives no indices.
        is_by_position = bool(getattr(call.node, "args", ())) and call["input"].may_be(Kind.TENSOR)
        if is_method and is_written_as(call, "dim keepdim") and not is_by_position:
            return SAME
        return f"{{input}}.{name}(dim={{dim?}}, keepdim={{keepdim?}})"

    return form


def _extreme_result(call: Call) -> Value:
    second = call["dim"]
    if _is_pairwise(call):
        other = call["other"] if call["other"].given else second
        first = call["input"].value.traits
        return tensor_with(first & other.value.traits & WHOLE | (first | other.value.traits) & Trait.CONTAGIOUS)
    if not second.given:
        return _member(call)
    pair = values_and_indices(call)
    is_axis = _is_whole(second.value) or _names_an_axis(call) or isinstance(call.parent, ast.Subscript)
    return pair if is_axis else Value(Kind.TENSOR | Kind.SEQUENCE, item=TENSOR, fields=pair.fields)


def _argument_of(name: str) -> Callable[[Call], str]:
    def form(call: Call) -> str:
        if not call["dim"].given and call["keepdim"].constant is not False:
            raise Unsupported(f"`{name}` over all axes keeps none", f"Reshape the result of `{name}()`.")
        if name == "argmin":
            return "ops.argmin({input}, axis={dim?}, keepdims={keepdim?}).long()"
        if call.rule.api.startswith("torch."):
            return f"ops.argmax({{input}}, {axis_text(call)})"
        return (
            SAME
            if is_written_as(call, "dim keepdim") or is_written_as(call, "axis")
            else f"{{input}}.argmax({axis_text(call)})"
        )

    return form


RULES = [
    *(
        rule
        for name in ("max", "min")
        for rule in (
            *both(
                name,
                "dim=None, keepdim=False, *, other=None",
                _extreme(name),
                TIES,
                f"{TIES}; 1",
                "x(2, 3, 4); dim=-2, keepdim=True; .values",
                "x(2, 3); axis=0; .indices",
                "x(2, 3); opaque(1); [0]",
                "x(2, 3); x(3)",
                "x(2, 3); opaque(x(3)) / 2",
                "x(2, 3); 1 - opaque(x(3)); .size(0)",
                "x(2, 3); opaque(0) + 1; .indices",
                "x(2, 3); other=x()",
                "mask(2, 3)",
                "mask(2, 3); 1",
                f"{_NO_ROWS}; 1",
                f"{_NO_ROWS}[:, None]; x(4, 3)",
                runtime=f"reduce_{name}",
                returns=_extreme_result,
                trap="The method gives no indices with `axis=`, or compiled with no keyword.",
            ),
            *both(
                f"a{name}",
                "dim=None, keepdim=False",
                f"ops.a{name}({{input}}, {{dim?}}, keepdims={{keepdim?}})",
                *AXES,
                f"{TIES}; 1",
                method_form=kept(f"{{input}}.a{name}({{dim?}}, keepdims={{keepdim?}})"),
                returns=_member,
            ),
            *both(
                f"arg{name}",
                "dim=None, keepdim=False",
                _argument_of(f"arg{name}"),
                "x(2, 3)",
                f"{TIES}; 1",
                "x(2, 3, 4); dim=-2, keepdim=True",
                "ints(9, 2, 3); axis=0",
                f"{_NO_ROWS}; 1",
                returns=lambda call: reduced(call, Trait.INTEGER),
                trap="The indices are int32." if name == "min" else "",
            ),
            *both(
                f"cum{name}",
                "dim",
                f"ms_support.cumulative_extreme(ops.cum{name}, {{input}}, {{dim}})",
                "x(2, 5); 1",
                f"{TIES}; dim=-1; .indices",
                returns=values_and_indices,
            ),
        )
    ),
    *both(
        "aminmax",
        "*, dim=None, keepdim=False",
        "(ops.amin({input}, {dim?}, keepdims={keepdim?}), ops.amax({input}, {dim?}, keepdims={keepdim?}))",
        "x(2, 3).detach()",
        "x(2, 3).detach(); dim=1, keepdim=True; .max",
        returns=tuple_of(TENSOR, TENSOR, fields=("min", "max")),
    ),
]
