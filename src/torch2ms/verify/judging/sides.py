"""The source of one of the two programs, and what its statements are made of."""

from __future__ import annotations

import ast
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ..recording import Record
from ..statements import Outline, Statement, label_of

_SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.MatMult: "@", ast.USub: "-", ast.Invert: "~", ast.Not: "not", ast.And: "and", ast.Or: "or", ast.BitAnd: "&",
    ast.BitOr: "|", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
_PACKAGES = frozenset({"torch", "ms", "mindspore", "ms_support", "nn", "ops", "mint", "F", "np", "optim", "self"})
#: MindSpore's word, and PyTorch's.
_SYNONYMS = {
    "construct": "forward", "Dense": "Linear", "SequentialCell": "Sequential", "CellList": "ModuleList",
    "Cell": "Module", "axis": "dim", "stop_gradient": "detach", "learning_rate": "lr", "reshape": "view",
    "swapaxes": "transpose", "shape": "size", "trainable_params": "parameters", "asnumpy": "numpy", "tile": "repeat",
    "expand_dims": "unsqueeze", "set_train": "train", "eval": "train", "keepdims": "keepdim", "concat": "cat",
}  # fmt: skip


def plain(name: str) -> str:
    """One spelling for the names that the frameworks have for a thing."""
    return re.sub(r"^_|^reduce_|_$", "", _SYNONYMS.get(name, name))


@dataclass(frozen=True)
class Parts:
    names: frozenset[str]
    #: As they are written, outermost first: `ops.relu`, or `.sum` for a method.
    calls: tuple[str, ...]
    operators: Counter[str]
    numbers: Counter[float | str]
    texts: tuple[str, ...]


def number_in(node: ast.AST) -> float | str | None:
    """The value of a literal. A truth value is given as its name, since `True` is equal to 1."""
    if not isinstance(node, ast.Constant) or not isinstance(node.value, int | float):
        return None
    return str(node.value) if isinstance(node.value, bool) else node.value


@lru_cache(maxsize=2**16)
def parts_of(statement: Statement) -> Parts:
    names, calls, operators, numbers, texts = set(), [], Counter[str](), Counter[float | str](), []
    for node in statement.walk():
        name = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "arg", None)
        names.update([plain(name)] if name and name not in _PACKAGES else [])
        if isinstance(node, ast.Call):
            calls.append(_called(node.func))
        elif isinstance(node, ast.AugAssign):
            operators["="] += 1
        elif type(node) in _SYMBOLS:
            operators[_SYMBOLS[type(node)]] += 1
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            texts.append(node.value)
        elif (number := number_in(node)) is not None:
            numbers[number] += 1
    names.update([plain(statement.node.name)] if isinstance(statement.node, ast.FunctionDef | ast.ClassDef) else [])
    return Parts(frozenset(names), tuple(filter(None, calls)), operators, numbers, tuple(texts))


def _called(node: ast.expr) -> str:
    label = label_of(node)
    if isinstance(node, ast.Attribute) and label.partition(".")[0] not in _PACKAGES:
        return f".{node.attr}"
    return "" if isinstance(node, ast.Subscript) else label


class Side:
    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources
        self.outlines = {path: Outline(path, text) for path, text in sources.items()}

    @cached_property
    def statements(self) -> list[Statement]:
        return [statement for outline in self.outlines.values() for statement in outline.statements]

    def at(self, path: str, line: int) -> Statement | None:
        return self.outlines[path].by_line.get(line) if path in self.outlines else None

    def within(self, place: Record) -> list[Statement]:
        lines = range(place["line"], (place.get("end") or place["line"]) + 1)
        return list(dict.fromkeys(found for line in lines if (found := self.at(place["path"], line))))

    def text(self, statement: Statement) -> str:
        return "\n".join(self._lines[statement.path][statement.line - 1 : statement.end]).strip()

    @cached_property
    def _lines(self) -> dict[str, list[str]]:
        return {path: text.split("\n") for path, text in self.sources.items()}
