"""The order and the layout that isort and ruff give to imports by default."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

FUTURE, STANDARD, THIRD_PARTY, FIRST_PARTY, RELATIVE = range(5)
_WIDTH = 88


class Entry(NamedTuple):
    """One import statement. `text` may end in a comment, and `above` has the comment lines before it."""

    key: tuple
    text: str
    above: str = ""

    @property
    def section(self) -> int:
        return self.key[0]


@lru_cache(maxsize=4096)
def _natural(text: str) -> list[Any]:
    """A number sorts by its value, where a digit would stand among the characters."""
    return [("0", int(part)) if part.isdecimal() else (part, 0) for part in re.findall(r"\d+|.", text)]


def member_key(name: str) -> tuple:
    """Constants, then classes, then the rest."""
    kind = -1 if name == "*" else 0 if len(name) > 1 and name.isupper() else 1 if name[0].isupper() else 2
    return kind, _natural(name.lower()), _natural(name)


def statement_key(node: ast.Import | ast.ImportFrom, is_first_party: Callable[[str], bool]) -> tuple:
    first, is_from = node.names[0], isinstance(node, ast.ImportFrom)
    module, level = (node.module or "", node.level) if isinstance(node, ast.ImportFrom) else (first.name, 0)
    if level or module == "__future__":
        section = RELATIVE if level else FUTURE
    elif module.partition(".")[0] in sys.stdlib_module_names:
        section = STANDARD
    else:
        section = FIRST_PARTY if is_first_party(module) else THIRD_PARTY
    member = member_key(first.name) if is_from else ()
    return section, is_from, -level, _natural(module.lower()), module, member, first.asname or ""


def from_import(origin: str, aliases: Iterable[ast.alias], comment: str = "") -> str:
    """The statement on one line if that fits, and otherwise with a line for each name."""
    names = [ast.unparse(alias) for alias in sorted(aliases, key=lambda alias: member_key(alias.name))]
    line = f"from {origin} import {', '.join(names)}"
    if len(line + comment) <= _WIDTH:
        return line + comment
    return f"from {origin} import ({comment}\n" + "".join(f"    {name},\n" for name in names) + ")"


def origin_of(node: ast.ImportFrom) -> str:
    return "." * node.level + (node.module or "")


def sorted_block(entries: Iterable[Entry], is_spaced: bool = True) -> str:
    """If it `is_spaced`, a blank line goes between sections, and above a comment."""
    parts: list[str] = []
    section = None
    for entry in sorted(entries, key=lambda entry: entry.key):
        gap = "\n" * bool(is_spaced and parts and (entry.section != section or entry.above))
        parts.append(f"{gap}{entry.above}{entry.text}\n")
        section = entry.section
    return "".join(parts)
