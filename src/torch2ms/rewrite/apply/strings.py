"""F-strings. Before Python 3.12 their expressions may carry wrong positions, and cannot reuse the string's quotes."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from ..context import Context


def visit_f_string(context: Context, node: ast.JoinedStr, visit: Callable[[ast.AST], None]) -> None:
    editor, usual = context.editor, context.quote
    cursor = editor.start(node)
    is_spec = isinstance(context.parent, ast.FormattedValue) and context.parent.format_spec is node
    if is_spec:
        cursor = editor.end(context.parent.value)  # type: ignore[attr-defined]
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            cursor = _locate(context, part.value, cursor)
            if not is_spec:
                quote = _quote_before(editor.source[editor.start(node) : editor.start(part.value)])
                context.quote = "'" if quote == '"' else '"'
            visit(part)
            if editor.is_edited(part.value):
                code = editor.text(part.value)
                editor.replace(part.value, f"({code})" if code.startswith(("{", "lambda")) else code)
    context.quote = usual


def _quote_before(text: str) -> str:
    """The quotation mark of the last of the adjacent strings that `text` opens."""
    unclosed = re.sub(
        r'''#[^\n"']*\n|"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:\\.|[^"\\])*"(?!")|'(?:\\.|[^'\\])*'(?!')|(["'][\s\S]*)''',
        r"\1",
        text,
    )
    return next((character for character in unclosed if character in "\"'"), '"')


def _parsed(code: str) -> ast.expr | None:
    try:
        return ast.parse(f"({code})", mode="eval").body
    except (SyntaxError, ValueError):
        return None


def _locate(context: Context, node: ast.expr, cursor: int) -> int:
    """Make the positions in `node` true, and give the offset of its end."""
    editor = context.editor
    if (node.end_lineno or 0) <= len(editor.lines) and editor.start(node) > cursor:
        if isinstance(node, ast.Name) and editor.original(node) == node.id:
            return editor.end(node)
        found = _parsed(editor.original(node))
        if found and not isinstance(node, ast.Tuple) and ast.dump(found) == ast.dump(node):
            return editor.end(node)
    wanted = ast.dump(node)
    for opening in re.compile(r"\{").finditer(editor.source, cursor):
        for closing in re.compile(r"[}!:=]").finditer(editor.source, opening.end(), opening.end() + 2000):
            found = _parsed(editor.source[opening.end() : closing.start()])
            if found and ast.dump(found) == wanted:
                _move(context, node, found, opening.start())
                return closing.start()
    raise ValueError(f"cannot find an expression of the f-string on line {node.lineno}")


def _move(context: Context, node: ast.expr, parsed: ast.expr, offset: int) -> None:
    """Give `node` the positions of its twin, which was parsed from the text at `offset`."""
    before = context.editor.source[:offset]
    line, column = before.count("\n"), len(before.rpartition("\n")[2].encode())
    for ours, theirs in zip(ast.walk(node), ast.walk(parsed)):
        if isinstance(ours, (ast.expr, ast.keyword)) and isinstance(theirs, (ast.expr, ast.keyword)):
            ours.lineno, ours.end_lineno = theirs.lineno + line, (theirs.end_lineno or 0) + line
            ours.col_offset = theirs.col_offset + column * (theirs.lineno == 1)
            ours.end_col_offset = (theirs.end_col_offset or 0) + column * (theirs.end_lineno == 1)
