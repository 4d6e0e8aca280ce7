"""The block of imports that gets a port's new ones. If the source keeps it in isort's order, so does the port."""

from __future__ import annotations

import ast
import posixpath
import re
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import pairwise

from ...rules.templates.import_order import FUTURE, Entry, from_import, origin_of, sorted_block, statement_key
from ..context import Context, comments_in
from .removal import lasting_comments

Import = ast.Import | ast.ImportFrom
_ONE_IMPORT = re.compile(r"(from|import) [^;\0]*")


def block_around(context: Context, statement: ast.stmt) -> list[Import]:
    """The top-level imports that follow one another, and one of which is `statement`."""
    body, lines = context.module.tree.body, context.editor.lines

    def are_joined(first: ast.stmt, second: ast.stmt) -> bool:
        between = _lines_between(context, first, second)
        is_one_cell = not any(line.startswith("# torch2ms-") for line in between)
        is_pinned = any("isort:" in line for line in (*between, lines[first.lineno - 1], lines[second.lineno - 1]))
        return isinstance(first, Import) and isinstance(second, Import) and is_one_cell and not is_pinned

    start = end = body.index(statement)
    while start and are_joined(body[start - 1], body[start]):
        start -= 1
    while end + 1 < len(body) and are_joined(body[end], body[end + 1]):
        end += 1
    return [each for each in body[start : end + 1] if isinstance(each, Import)]


def _is_first_party(context: Context, module: str) -> bool:
    """As a linter judges it that is started in the project's root."""
    index, stem = context.program.index, module.replace(".", "/")
    folder, package = posixpath.dirname(context.source.path), ""
    while folder and index.files.get(folder, "").endswith("__init__.py"):
        folder, package = posixpath.split(folder)
    return module.partition(".")[0] in ("ms_support", package) or stem in index or f"src/{stem}" in index


def entry_of(context: Context, text: str, above: str = "") -> Entry:
    return Entry(statement_key(_parsed(text), partial(_is_first_party, context)), text, above)


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Import:
    """The node is shared, and must not be changed."""
    node = ast.parse(text).body[0]
    assert isinstance(node, Import)
    return node


@dataclass
class SortedBlock:
    """The imports that stay in a block which is in isort's order."""

    entries: list[Entry] = field(default_factory=list)
    #: The comments of the imports that are gone.
    comments: str = ""
    #: It also has isort's blank lines. Otherwise each entry keeps those that it has.
    is_spaced: bool = True

    def text(self, context: Context, lines: list[str]) -> str:
        """With these statements added. The comments that have lost theirs stand above the first of MindSpore's."""
        entries = list(self.entries)
        heir = next((line for line in lines if "mindspore" in line), lines[0] if lines else None)
        for line in lines:
            new = entry_of(context, line, self.comments if line is heir else "")
            twin = next((each for each in entries if each.key[:5] == new.key[:5] and _can_join(each, new)), None)
            if twin is not None:
                entries.remove(twin)
                new = _joined(context, twin, new)
            entries.append(new)
        return sorted_block(entries, self.is_spaced).lstrip("\n") + self.comments * (heir is None)

    def take_future(self) -> str:
        """Take out the imports that nothing may come before, and give their text."""
        future = [entry for entry in self.entries if entry.section == FUTURE]
        del self.entries[: len(future)]
        return sorted_block(future, self.is_spaced)


def _lines_between(context: Context, first: ast.stmt, second: ast.stmt) -> list[str]:
    return context.editor.lines[first.end_lineno or 0 : second.lineno - 1]


def _is_spaced(context: Context, block: list[Import], keys: list[tuple]) -> bool:
    for (first, second), (key, next_key) in zip(pairwise(block), pairwise(keys)):
        between = _lines_between(context, first, second)
        blank = sum(not line.strip() for line in between)
        if blank != (key[0] != next_key[0] or len(between) > blank):
            return False
    return True


def take_sorted(context: Context, block: list[Import], marker: str) -> SortedBlock | None:
    """Put `marker` in the place of the block, if it is sorted and nothing but imports is left of it."""
    editor, staying = context.editor, [node for node in block if node not in context.removed]
    keys = [statement_key(node, partial(_is_first_party, context)) for node in block]
    if keys != sorted(keys) or "isort:" in editor.lines[block[0].lineno - 1]:
        return None
    if any(not editor.starts_line(node) or editor.after(node).lstrip().startswith(";") for node in block):
        return None
    if not all(_ONE_IMPORT.fullmatch(editor.text(node)) for node in staying if editor.is_edited(node)):
        return None
    taken, above = SortedBlock(is_spaced=_is_spaced(context, block, keys)), ""
    for previous, node in zip([None, *block], block):
        between = _lines_between(context, previous, node) if previous else []
        above += "".join(f"{line}\n" for line in between if line.strip() or not taken.is_spaced)
        if node in staying:
            above += editor.inserted_at(editor.line_start(node.lineno)) if previous else ""
            taken.entries.append(entry_of(context, editor.text(node) + editor.after(node), above))
        else:
            taken.comments += above + "".join(f"{comment}\n" for comment in lasting_comments(context, node))
        above = ""
    taken.comments = re.sub(r"\n{3,}|^\n{2,}", lambda match: match[0][: 1 + bool(match.start())], taken.comments)
    context.removed.difference_update(block)
    end = editor.line_start((block[-1].end_lineno or 0) + 1)
    editor.replace_range(editor.line_start(block[0].lineno), end, marker)
    return taken


def _can_join(old: Entry, new: Entry) -> bool:
    is_plain = not any(alias.asname or alias.name == "*" for each in (old, new) for alias in _parsed(each.text).names)
    return old.text.startswith("from") and is_plain


def _joined(context: Context, old: Entry, new: Entry) -> Entry:
    first, second = _parsed(old.text), _parsed(new.text)
    assert isinstance(first, ast.ImportFrom)
    names = {alias.name: alias for alias in (*first.names, *second.names)}
    comment = "".join(f"  {comment}" for comment in comments_in(f"{new.text}\n{old.text}"))
    return entry_of(context, from_import(origin_of(first), names.values(), comment), old.above + new.above)
