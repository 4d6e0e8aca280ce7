"""Einstein summation: one matrix product where that stays readable, and `ms_support.einsum` elsewhere."""

from __future__ import annotations

import ast
import re

from ...analysis.values import TENSOR, VIEW, Kind
from ..layers.forms import differentiates_twice
from ..model import RUNTIME, Call, Rule

_MOST_MOVES = 2


def _moved(text: str, labels: str, order: str) -> str:
    """The template that puts the axes of `text` in another order."""
    places = [labels.index(label) for label in order]
    changed = [axis for axis, place in enumerate(places) if axis != place]
    if len(changed) == 2:
        return f"{text}.T" if len(places) == 2 else f"{text}.swapaxes({changed[0]}, {changed[1]})"
    return f"{text}.permute({', '.join(map(str, places))})" if changed else text


def _product(operands: tuple[str, str], left: str, right: str, output: str) -> tuple[int, str] | None:
    """The number of moves and the template of `left @ right`, if the equation is such a product."""
    summed = "".join(label for label in left if label not in output)
    batch = "".join(label for label in output if label in left and label in right)
    rows = "".join(label for label in output if label not in right)
    columns = "".join(label for label in output if label not in left)
    if len(summed) != 1 or summed != "".join(label for label in right if label not in output):
        return None
    if len(columns) > 1 or (batch and (len(rows), len(columns)) != (1, 1)):
        return None
    orders = batch + rows + summed, batch + summed + columns
    first, second = _moved(operands[0], left, orders[0]), _moved(operands[1], right, orders[1])
    result = batch + rows + columns
    moves = (left != orders[0]) + (right != orders[1]) + (result != output)
    return moves, _moved(f"ops.matmul({first}, {second})", result, output)


def _einsum(call: Call) -> str:
    equation, members = call["equation"].constant, call["operands"].members or []
    if (
        differentiates_twice(call)
        or not isinstance(equation, str)
        or any(isinstance(m.node, ast.Starred) or m.may_be(Kind.SEQUENCE) for m in members)
    ):
        return RUNTIME
    match = re.fullmatch(r"([a-zA-Z]+)(?:,([a-zA-Z]+))?->([a-zA-Z]*)", equation.replace(" ", ""))
    terms = [term for term in match.groups() if term is not None] if match else []
    if len(terms) != len(members) + 1 or any(len(set(term)) < len(term) for term in terms):
        return RUNTIME
    if len(terms) == 2:
        return _moved("{operands[0]}", *terms) if sorted(terms[0]) == sorted(terms[1]) else RUNTIME
    left, right, output = terms
    if len(left) == len(right) == 1 and output == left + right:
        return "ops.outer({operands[0]}, {operands[1]})"
    products = [_product(("{operands[0]}", "{operands[1]}"), left, right, output)]
    if all(isinstance(member.node, (ast.Name, ast.Attribute)) for member in members):  # the order of evaluation is free
        products.append(_product(("{operands[1]}", "{operands[0]}"), right, left, output))
    moves, template = min(filter(None, products), key=lambda product: product[0], default=(0, RUNTIME))
    return template if moves <= _MOST_MOVES else RUNTIME


_SIZES = {"b": 2, "h": 3, "i": 4, "j": 5, "d": 2, "k": 3}


def _sample(equation: str) -> str:
    terms = equation.replace(" ", "").replace("...", "bh").partition("->")[0].split(",")
    operands = (f"x({', '.join(str(_SIZES[label]) for label in term)})" for term in terms)
    return f"torch.einsum({equation!r}, {', '.join(operands)})"


_EQUATIONS = (
    *("bhid,bhjd->bhij", "b h i j, b h j d -> b h i d", "bihd,bjhd->bhij", "bhij,bjhd->bihd", "bijd,dk->bijk"),
    *("ij,kj->ik", "i,j->ij", "i,i->", "ij,j->i", "bij->jbi", "bij->b", "ii->i", "ii", "ij,jk", "bi,bi->b"),
    *("bij,bijd->bid", "bhd,bjd->bhjd", "...id,...jd->...ij", "...i,ij", "bi,kij,bj->bk", "bij,jk->b"),
)

RULES = [
    Rule(
        "torch.einsum",
        "equation, *operands",
        _einsum,
        runtime="einsum",
        returns=lambda call: VIEW if "," not in str(call["equation"].constant) else TENSOR,
        samples=(
            *map(_sample, _EQUATIONS),
            "torch.einsum('ij,jk->ik', [x(2, 3), x(3, 4)])",
            "torch.einsum('bij,bjk->bik', x(1, 2, 3), x(4, 3, 2))",
            "torch.einsum('ij,jk->ik', x(2, 3), x(1, 4))",
            "torch.einsum(opaque('bij,bij->bj'), x(1, 2, 3), x(4, 1, 3))",
            "torch.einsum(x(2, 3), [0, 1], x(3, 4), [1, 2], [2, 0])",
        ),
        trap="`einsum` has no CPU kernel, in `ops` or in `mint`.",
    ),
]
