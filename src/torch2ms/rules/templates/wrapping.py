"""Break the lines that the rewrite made too long."""

from __future__ import annotations

import re
from collections.abc import Container

from ...analysis.syntax import COMMENT_OR_STRING, bare_code

WIDTH = 120
#: Each alternative starts with one fixed character, so the search skips other text quickly.
_TOKEN = re.compile(
    r"""[(]|[)]|\[|\]|[{]|[}]|,|l(?<!\w.)ambda\b[^:]*:|f(?<!\w.)or\b.*?\bin\b|"""
    r'''#.*|"""|\'\'\'|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|"|[']'''
)
_FROM_IMPORT = re.compile(r"(\s*from \S+ import )([^(].*)")


def wrap_lines(text: str, untouched: Container[str]) -> str:
    """Lines in `untouched` are the owner's own, and stay. So do those inside a string."""
    lines = text.split("\n")
    too_long = [index for index, line in enumerate(lines) if len(line) > WIDTH and line not in untouched]
    if not too_long:
        return text
    code = bare_code(text) if "\t" in text else ""
    unit = "\t" if len(re.findall(r"\n\t+\S", code)) > len(re.findall(r"\n  +\S", code)) else "    "
    in_strings = _lines_in_strings(text)
    depth = counted = 0
    for index in too_long:
        if index not in in_strings:
            passed = bare_code("\n".join(lines[counted:index]))
            depth, counted = depth + sum(map(passed.count, "([{")) - sum(map(passed.count, ")]}")), index
            lines[index] = "\n".join(_wrap(lines[index], unit, depth > 0))
    return "\n".join(lines)


def _lines_in_strings(text: str) -> set[int]:
    """The lines that start inside a string. One of an f-string can have been edited."""
    found: set[int] = set()
    line = offset = 0
    for match in COMMENT_OR_STRING.finditer(text):
        if breaks := match[0].count("\n"):
            line += text.count("\n", offset, match.start())
            found.update(range(line + 1, line + breaks + 1))
            line, offset = line + breaks, match.end()
    return found


def _wrap(line: str, unit: str, is_in_brackets: bool = False) -> list[str]:
    if len(line) <= WIDTH:
        return [line]
    if plain_import := _FROM_IMPORT.fullmatch(line):
        line = f"{plain_import[1]}({plain_import[2]})"
    indentation = line[: len(line) - len(line.lstrip())]
    groups, loose_commas, code_end = _brackets(line, is_in_brackets)
    if code_end <= WIDTH:
        return [line]
    if loose_commas:  # the line is itself inside brackets
        cut = max(
            (comma for comma in loose_commas if comma < WIDTH and line[comma + 1 : code_end].strip(" ,)]")), default=0
        )
        if cut:
            return [
                line[: cut + 1],
                *_wrap(indentation + line[cut + 1 :].lstrip(), unit, is_in_brackets and _stays_inside(line[:cut])),
            ]
    if not groups:
        return [line]
    opening, closing, commas = max(groups, key=lambda group: group[1] - group[0])
    if closing - opening < 12:
        return [line]
    inner = indentation + unit
    body = inner + line[opening + 1 : closing].strip()
    if len(body) <= WIDTH or not commas:
        parts = [body]
    else:
        edges = [opening, *commas, closing]
        members = [line[start + 1 : end].strip() for start, end in zip(edges, edges[1:])]
        ending = "," if line[commas[0]] == "," else ""  # else these are the clauses of a comprehension
        parts = [f"{inner}{member}{ending}" for member in members if member]
    wrapped = [piece for part in parts for piece in _wrap(part, unit)]
    return [line[: opening + 1], *wrapped, *_wrap(indentation + line[closing:], unit)]


def _stays_inside(start: str) -> bool:
    code = bare_code(start)
    return sum(map(code.count, "([{")) >= sum(map(code.count, ")]}"))


def _brackets(line: str, is_in_brackets: bool) -> tuple[list[tuple[int, int, list[int]]], list[int], int]:
    """The outermost bracket pairs with their places to break; the commas known to lie in brackets that the line
    leaves open or closes; and where the code ends."""
    groups: list[tuple[int, int, list[int]]] = []
    stack: list[tuple[int, list[int]]] = []
    outside: list[int] = []
    loose: list[int] = []
    end = len(line)
    for token in _TOKEN.finditer(line):
        symbol = token[0]
        if symbol.startswith("#"):
            end = len(line[: token.start()].rstrip())
        elif symbol in ('"""', "'''", '"', "'"):
            return [], [], 0
        elif symbol in ("(", "[", "{"):
            stack.append((token.start(), []))
        elif symbol.startswith("for") and stack:
            stack[-1][1].append(token.start() - 1)
        elif symbol == ",":
            (stack[-1][1] if stack else outside).append(token.start())
        elif symbol in (")", "]", "}") and stack:
            opening, commas = stack.pop()
            groups = [group for group in groups if group[0] < opening] + [(opening, token.start(), commas)]
        elif symbol in (")", "]", "}"):
            loose, outside = loose + outside, []
    loose += outside if is_in_brackets and _stays_inside(line) else []
    return groups, loose + [comma for _, commas in stack for comma in commas], end
