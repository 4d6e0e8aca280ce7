"""What the parts of an index are."""

from __future__ import annotations

import ast

from .binding import literal
from .program import ModuleInfo
from .values import UNRELATED, Kind, Trait


def is_awkward(module: ModuleInfo, node: ast.Subscript) -> bool:
    """Something shows an index that MindSpore, unmended, refuses or reads otherwise than PyTorch."""
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    pattern = "".join(_letter(module, part) for part in parts)
    if "!" in pattern:
        return True
    # A step has no gradient, but along the first or the last axis.
    if "s" in pattern[1:] and not (pattern.rstrip("n").endswith("s") and pattern.count("s") == 1 and "e" in pattern):
        return True
    # A mask of several axes is misread unless it comes last, and one that selects nothing loses the later axes.
    if "m" in pattern[:-1] or (len(pattern) > 1 and "M" in pattern):
        return True
    # An integer set apart from an index array moves that array's axis to the front, as in NumPy.
    first, last = len(pattern) - len(pattern.lstrip(":sen")), len(pattern.rstrip(":sen"))
    inner = pattern[first:last]
    return "i" in inner and bool(set(inner) & set("amM")) and bool(set(inner) & set(":sen"))


def _letter(module: ModuleInfo, part: ast.expr) -> str:
    """`:` slice, `s` with a step, `e` ellipsis, `n` None, `i` integer, `a` array, `M` mask, `m` either; `!` refused."""
    if isinstance(part, ast.Slice):
        if any(end and module.value(end).may_be(Kind.NUMPY) for end in (part.lower, part.upper, part.step)):
            return "!"
        return ":" if part.step is None or literal(part.step) == 1 else "s"
    if isinstance(part, ast.Constant):
        return "e" if part.value is ... else "n" if part.value is None else "i"
    value = module.value(part)
    may_be_empty = value.has(Trait.EMPTY) and value.has(Trait.INTEGER)  # its gradient would raise
    holds_numpy = (value.item or value).may_be(Kind.NUMPY) or value.may_be(Kind.NUMPY) or value.api == UNRELATED.api
    if holds_numpy or value.api == "builtins.range" or may_be_empty:
        return "!"
    if value.may_be(Kind.TENSOR):
        return "M" if value.has(Trait.MASK) else "a" if value.has(Trait.INTEGER) or not value.acts_as_tensor else "m"
    return "a" if value.may_be(Kind.SEQUENCE) else "i"
