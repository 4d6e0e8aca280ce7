"""Decide the switches of `support/features.py` in a module's text, and take out the code that they turn off."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from ..analysis.syntax import children_of, spans_any
from .index import FEATURES, parsed, support_sources, support_tree

#: Whose code each of the functions looks at: the port's, and that of its helpers.
_QUESTIONS = {"_used": (True, True), "_used_by_port": (True, False), "_used_by_helpers": (False, True)}
_METHOD_MARK = "_if_used"


class Question(NamedTuple):
    """Whether any of these names is used."""

    names: str
    in_port: bool = True
    in_helpers: bool = True


Ask = Callable[[Question], bool]
#: Where some text starts and ends, as lines from 1 and columns, and what takes its place.
_Edit = tuple[tuple[int, int], tuple[int, int], str]


@cache
def _switches() -> dict[str, ast.expr]:
    assignments = (node for node in support_tree(FEATURES).body if isinstance(node, ast.Assign))
    found = {ast.unparse(node.targets[0]): node.value for node in assignments}
    return {name: value for name, value in found.items() if name.isupper()}


def _decide(node: ast.expr, ask: Ask) -> bool | None:
    """None if it is no switch."""
    if isinstance(node, ast.Name) and node.id in _switches():
        return _decide(_switches()[node.id], ask)
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in _QUESTIONS:
        return ask(Question(ast.literal_eval(node.args[0]), *_QUESTIONS[ast.unparse(node.func)]))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return None if (answer := _decide(node.operand, ask)) is None else not answer
    return None


def _start(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _end(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def _lines(first: int, last: int | None, text: str = "") -> _Edit:
    return (first, 0), ((last or 0) + 1, 0), text


def _edits(node: ast.AST, lines: list[str], marked: list[int], ask: Ask) -> Iterator[_Edit]:
    """The outermost ones. Only the `marked` lines name a switch."""
    if isinstance(node, (ast.If, ast.IfExp)):
        is_joined = isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.And)
        first, *rest = getattr(node.test, "values", []) if is_joined else [node.test]
        if (is_on := _decide(first, ask)) is not None:
            yield (_start(first), _start(rest[0]), "") if is_on and rest else _branch(node, is_on, lines)
            return
    if isinstance(node, ast.FunctionDef):
        for decorator in node.decorator_list:
            if getattr(decorator, "id", "") != _METHOD_MARK:
                continue
            if not ask(Question(node.name)):
                first = node.decorator_list[0].lineno
                yield _lines(first - (not lines[first - 2].strip()), node.end_lineno)
                return
            yield _lines(decorator.lineno, decorator.end_lineno)
    for child in children_of(node):
        if spans_any(child, marked):
            yield from _edits(child, lines, marked, ask)


@cache
def _marks() -> re.Pattern[str]:
    return re.compile("|".join([*_switches(), *_QUESTIONS, _METHOD_MARK]))


def _branch(node: ast.If | ast.IfExp, is_on: bool, lines: list[str]) -> _Edit:
    if isinstance(node, ast.IfExp):
        chosen = node.body if is_on else node.orelse
        return _start(node), _end(node), ast.get_source_segment("".join(lines), chosen) or ""
    body_end = node.body[-1].end_lineno or 0
    first, last = (node.test.end_lineno or 0, body_end) if is_on else (body_end + 1, node.end_lineno)
    kept = "".join(line[4:] or line for line in lines[first:last]).lstrip("\n")
    is_set_apart = not lines[node.lineno - 2].strip() and not "".join(lines[node.end_lineno :][:1]).strip()
    return _lines(node.lineno - (is_set_apart and not kept), node.end_lineno, kept)


def _fold(text: str, ask: Ask) -> str:
    while True:
        lines = text.splitlines(keepends=True)
        marked = [number for number, line in enumerate(lines, 1) if _marks().search(line)]
        edits = sorted(_edits(parsed(text), lines, marked, ask), reverse=True)
        if not edits:
            return text
        lines.append("")
        for (first, start), (last, end), new in edits:
            lines[first - 1 : last] = [lines[first - 1][:start] + new + lines[last - 1][end:], *[""] * (last - first)]
        text = "".join(lines)


#: For each module, the texts made so far, each with the answers that gave it.
_folded: dict[str, list[tuple[dict[Question, bool], str]]] = {}


def folded(module: str, ask: Ask) -> str:
    text = support_sources()[module]
    if f"{FEATURES} import" not in text:
        return text
    for answers, made in _folded.setdefault(module, []):
        if all(ask(question) == answer for question, answer in answers.items()):
            return made
    given: dict[Question, bool] = {}
    text = _fold(text, lambda question: given.setdefault(question, ask(question)))
    _folded[module].append((given, text))
    return text
