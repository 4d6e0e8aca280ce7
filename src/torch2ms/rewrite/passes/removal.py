"""Delete the statements that the passes gave up. Their comments stay, and an emptied block gets `pass`."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left, bisect_right

from ...analysis.syntax import blocks_of
from ..context import Context, comments_in

_FOR_A_TOOL = re.compile(r"#\s*(noqa|type:|pylint)")
#: Stands for the count of blank lines above the first statement of a block, which needs none.
_AT_THE_START = 1 << 30


def remove_statements(context: Context, block: list[ast.stmt], is_module: bool = True) -> None:
    _remove(context, block, sorted(statement.lineno for statement in context.removed), is_module)


def lasting_comments(context: Context, statement: ast.stmt) -> list[str]:
    text = context.editor.original(statement) + context.editor.after(statement)
    return [comment for comment in comments_in(text) if not _FOR_A_TOOL.match(comment)]


def _remove(context: Context, block: list[ast.stmt], lines: list[int], is_module: bool) -> None:
    editor, removed = context.editor, context.removed
    gap_left: dict[int, int] = {}
    for statement in block:
        if statement not in removed:
            if bisect_left(lines, statement.lineno) < bisect_right(lines, statement.end_lineno or 0):
                for inner in blocks_of(statement):
                    _remove(context, inner, lines, False)
            continue
        is_needed = not is_module and statement is block[-1] and removed.issuperset(block)
        if is_needed or not editor.starts_line(statement) or editor.after(statement).lstrip().startswith(";"):
            editor.replace(statement, "pass")
            continue
        start, end = editor.line_start(statement.lineno), editor.line_start((statement.end_lineno or 0) + 1)
        text = "".join(f"{editor.indentation(statement)}{each}\n" for each in lasting_comments(context, statement))
        if following := editor.inserted_at(editor.end(statement) + len(editor.after(statement))):
            text += following.removeprefix("\n") + "\n"
        editor.replace_range(start, end, text)
        if not (text or editor.inserted_at(start) or editor.inserted_at(end)):
            _close_gap(context, statement, statement is block[0], gap_left)


def _close_gap(context: Context, statement: ast.stmt, is_first: bool, gap_left: dict[int, int]) -> None:
    """Of the blank lines above and below a deleted statement, the longer run stays.

    `gap_left` has the length of that run, by the line that follows it.
    """
    editor, last = context.editor, statement.end_lineno or 0
    lines, above, below = editor.lines, 0, 0
    while above < statement.lineno - 1 and not lines[statement.lineno - 2 - above].strip():
        above += 1
    while last + below < len(lines) - 1 and not lines[last + below].strip():
        below += 1
    before = lines[statement.lineno - 2 - above].strip() if above < statement.lineno - 1 else ":"
    if is_first and before.endswith(":") and not before.startswith("#"):
        above = _AT_THE_START
    above = gap_left.get(statement.lineno, above)
    gap_left[last + below + 1] = max(above, below)
    if surplus := min(above, below):
        editor.replace_range(editor.line_start(last + 1), editor.line_start(last + 1 + surplus), "")
