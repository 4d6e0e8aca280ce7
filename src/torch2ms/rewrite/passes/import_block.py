"""The block of imports that gets a port's new ones. If the source keeps it in isort's order, so does the port."""

from __future__ import annotations

import ast
import posixpath
from functools import partial
from itertools import pairwise

from ...rules.templates.import_order import Entry, from_import, origin_of, sorted_block, statement_key
from ..context import Context, comments_in
from .removal import lasting_comments

Import = ast.Import | ast.ImportFrom


def block_around(context: Context, statement: ast.stmt) -> list[Import]:
    """The top-level imports that follow one another, and one of which is `statement`."""
    body, lines = context.module.tree.body, context.editor.lines

    def are_joined(first: ast.stmt, second: ast.stmt) -> bool:
        between = lines[first.end_lineno or 0 : second.lineno - 1]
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


def _parsed(text: str) -> Import:
    node = ast.parse(text).body[0]
    assert isinstance(node, Import)
    return node


def _is_sorted(context: Context, block: list[Import]) -> bool:
    editor = context.editor
    keys = {node: statement_key(node, partial(_is_first_party, context)) for node in block}
    for first, second in pairwise(block):
        between = editor.lines[first.end_lineno or 0 : second.lineno - 1]
        blank = sum(not line.strip() for line in between)
        wanted = keys[first][0] != keys[second][0] or len(between) > blank
        if keys[first] > keys[second] or blank != wanted:
            return False
    return all(editor.starts_line(node) and not editor.after(node).lstrip().startswith(";") for node in block)


def take_sorted(context: Context, block: list[Import], marker: str) -> tuple[list[Entry], str] | None:
    """Put `marker` in the place of a sorted block. Gives the imports that stay, and the comments left at its end."""
    editor, staying = context.editor, [node for node in block if node not in context.removed]
    edited = [node for node in staying if editor.is_edited(node)]
    if any("\0" in editor.text(node) or comments_in(editor.original(node)) for node in edited):
        return None
    if "isort:" in editor.lines[block[0].lineno - 1] or not _is_sorted(context, block):
        return None
    entries, above, heading = [], "", ""
    for previous, node in zip([None, *block], block):
        between = editor.lines[previous.end_lineno or 0 : node.lineno - 1] if previous else []
        above += "".join(f"{line}\n" for line in between if line.strip())
        if node in staying:
            entries.append(entry_of(context, editor.text(node) + editor.after(node), above))
            above = ""
        else:
            above += "".join(f"{comment}\n" for comment in lasting_comments(context, node))
            heading, above = heading + above, ""
    context.removed.difference_update(block)
    end = editor.line_start((block[-1].end_lineno or 0) + 1)
    editor.replace_range(editor.line_start(block[0].lineno), end, marker)
    return entries, heading


def with_new_imports(context: Context, entries: list[Entry], lines: list[str], comments: str = "") -> str:
    """The block's text. The comments of the imports that are gone stand above the first of MindSpore's."""
    entries = list(entries)
    heir = next((line for line in lines if "mindspore" in line), lines[0] if lines else None)
    for line in lines:
        new = entry_of(context, line, comments if line is heir else "")
        twin = next((each for each in entries if each.key[:5] == new.key[:5] and _can_join(each, new)), None)
        if twin is not None:
            entries.remove(twin)
            new = _joined(context, twin, new)
        entries.append(new)
    return sorted_block(entries) + comments * (heir is None)


def _can_join(old: Entry, new: Entry) -> bool:
    is_plain = all(" as " not in text and "*" not in text for text in (old.text, new.text))
    return old.text.startswith("from") and is_plain and "#" not in old.text


def _joined(context: Context, old: Entry, new: Entry) -> Entry:
    first, second = _parsed(old.text), _parsed(new.text)
    assert isinstance(first, ast.ImportFrom)
    names = {alias.name: alias for alias in (*first.names, *second.names)}
    comment = "".join(f"  {comment}" for comment in comments_in(new.text))
    return entry_of(context, from_import(origin_of(first), names.values(), comment), old.above + new.above)
