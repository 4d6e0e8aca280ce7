"""How tightly expressions bind, so that a port gets brackets only where it needs them."""

from __future__ import annotations

import ast
from functools import lru_cache

LOOSEST, CONDITIONAL, OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, SIGN, POWER = range(14)
#: A number is an atom, but that a dot after it would be read as its own.
NUMBER, ATOM = 14, 15

_OPERATORS = {
    ast.Or: OR, ast.And: AND, ast.Not: NOT, ast.BitOr: BIT_OR, ast.BitXor: BIT_XOR, ast.BitAnd: BIT_AND,
    ast.LShift: SHIFT, ast.RShift: SHIFT, ast.Add: SUM, ast.Sub: SUM, ast.Mult: PRODUCT, ast.Div: PRODUCT,
    ast.FloorDiv: PRODUCT, ast.Mod: PRODUCT, ast.MatMult: PRODUCT, ast.UAdd: SIGN, ast.USub: SIGN, ast.Invert: SIGN,
    ast.Pow: POWER,
}  # fmt: skip
_OTHERS = {ast.Compare: COMPARISON, ast.IfExp: CONDITIONAL, ast.Constant: NUMBER}
#: Parents under which any expression may stand.
_ROOMY = (ast.stmt, ast.keyword, ast.Tuple, ast.List, ast.Set, ast.withitem, ast.ListComp, ast.GeneratorExp, ast.Lambda)


@lru_cache(4096)
def binding_of(code: str) -> int:
    """How tightly the text of an expression that is no atom binds."""
    try:
        node = ast.parse(code.replace("\0", ""), mode="eval").body
    except SyntaxError:  # it spans lines, so it needs brackets in any case
        return LOOSEST
    return _OPERATORS[type(node.op)] if hasattr(node, "op") else _OTHERS.get(type(node), LOOSEST)


def binding_needed(parent: ast.AST, child: ast.AST) -> int:
    """How tightly an expression must bind to stand, without brackets, where `child` does."""
    if isinstance(parent, _ROOMY) or (isinstance(parent, ast.Call) and parent.func is not child):
        return LOOSEST
    if isinstance(parent, ast.Subscript) and parent.slice is child:
        return LOOSEST
    if isinstance(parent, ast.BinOp):
        level = _OPERATORS[type(parent.op)]
        return level + (parent.right is child or level == POWER)
    if isinstance(parent, (ast.BoolOp, ast.UnaryOp)):
        return _OPERATORS[type(parent.op)] + 1
    if isinstance(parent, ast.Compare):
        return BIT_OR
    return OR if isinstance(parent, (ast.IfExp, ast.Dict, ast.Slice, ast.comprehension)) else ATOM
