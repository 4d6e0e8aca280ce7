"""`if` statements with a branch that has become empty, or equal to the other."""

from __future__ import annotations

import ast
import re

from ....analysis.program import is_main_guard
from ....rules.templates.precedence import AND
from ...context import Context, comments_in
from ..removal import remove_statements
from .effects import has_no_effect
from .expressions import is_same_code, negation

#: Later passes edit these, so their text cannot be moved yet.
_EDITED_LATER = (ast.FunctionDef, ast.ClassDef, ast.Delete, ast.Import, ast.ImportFrom)


def _is_elif(context: Context, node: ast.stmt) -> bool:
    return context.editor.source.startswith("elif", context.editor.start(node)) and isinstance(node, ast.If)


def _is_emptied(context: Context, block: list[ast.stmt]) -> bool:
    return bool(block) and context.removed.issuperset(block)


def drop_empty_branches(context: Context) -> None:
    """`if use_cuda: model.cuda()` has nothing left to do. Inner statements come first in `context.branches`."""
    for node in context.branches:
        if node.body[0] in context.removed and context.removed.issuperset(node.body + node.orelse):
            if node not in context.removed and not is_main_guard(node) and has_no_effect(context, node.test):
                context.removed.add(node)


def simplify_branches(context: Context) -> None:
    without_else: set[ast.stmt] = set()
    for node in context.branches:
        if node in context.removed or not context.editor.starts_line(node) or is_main_guard(node):
            continue
        if _is_emptied(context, node.orelse):
            _drop_else(context, node)
            without_else.add(node)
        if node.orelse and not _is_elif(context, node.orelse[0]):
            (_invert if _is_emptied(context, node.body) else _join_equal)(context, node)
        elif not node.orelse and (len(node.body) > 1 or not without_else.isdisjoint((node, node.body[0]))):
            _join_nested(context, node)


def _forget(context: Context, block: list[ast.stmt]) -> None:
    """These statements' text has been taken over, so they are not to be deleted later."""
    context.removed.difference_update(inner for statement in block for inner in ast.walk(statement))


def _lines(context: Context, first: int, last: int) -> tuple[int, int]:
    return context.editor.line_start(first), context.editor.line_start(last + 1)


def _comments(context: Context, node: ast.If, start: int, end: int) -> str:
    indentation = context.editor.indentation(node)
    return "".join(f"{indentation}{comment}\n" for comment in comments_in(context.editor.source[start:end]))


def _else_line(context: Context, node: ast.If) -> int:
    lines = range((node.body[-1].end_lineno or 0) + 1, node.orelse[0].lineno + 1)
    return next(line for line in lines if context.editor.lines[line - 1].lstrip().startswith(("else", "elif")))


def _drop_else(context: Context, node: ast.If) -> None:
    editor = context.editor
    start, end = _lines(context, _else_line(context, node), node.end_lineno or 0)
    following = editor.inserted_at(editor.end(node) + len(editor.after(node)))
    editor.replace_range(start, end, _comments(context, node, start, end) + f"{following[1:]}\n" * bool(following))
    _forget(context, node.orelse)
    node.orelse = []


def _invert(context: Context, node: ast.If) -> None:
    """`if a: pass`, with an `else`, becomes `if not a:`."""
    editor, test = context.editor, node.test
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        if editor.is_covered(test.operand):
            return
        opposite = context.text(test.operand).code
    elif isinstance(test, ast.Compare):
        if len(test.ops) > 1 or not isinstance(test.ops[0], (ast.Is, ast.IsNot)):
            return
        word = "is not" if isinstance(test.ops[0], ast.Is) else "is"
        opposite = f"{context.text(test.left).operand} {word} {context.text(test.comparators[0]).operand}"
    else:
        opposite = negation(context, test).code
    if test.lineno != test.end_lineno or editor.is_covered(test):
        return
    line = _else_line(context, node)
    start, end = editor.line_start(node.lineno), editor.source.index(":", editor.line_start(line))
    heading = f"{editor.indentation(node)}{'elif' if _is_elif(context, node) else 'if'} {opposite}"
    editor.replace_range(start, end, _comments(context, node, start, end) + heading)
    _forget(context, node.body)


def _can_move(context: Context, node: ast.If) -> bool:
    if context.jit or context.editor.inserted_at(context.editor.end(node) + len(context.editor.after(node))):
        return False
    for inner in ast.walk(node):
        is_long_text = isinstance(inner, (ast.Constant, ast.JoinedStr)) and inner.lineno != inner.end_lineno
        is_training = inner in context.planned or getattr(inner, "attr", "") == "backward"
        if is_long_text or is_training or (isinstance(inner, _EDITED_LATER) and inner not in context.removed):
            return False
    return "# torch2ms-" not in context.editor.original(node)


def _moved(context: Context, block: list[ast.stmt], first_line: int, indentation: str) -> str:
    """The block's lines, from `first_line` on, at another depth."""
    editor = context.editor
    remove_statements(context, block, is_module=False)
    _forget(context, block)
    text = editor.between(*_lines(context, first_line, block[-1].end_lineno or 0))
    return re.sub(f"(?m)^{editor.indentation(block[0])}", indentation, text)


def _join_equal(context: Context, node: ast.If) -> None:
    """Both branches now do the same, as `torch.cuda.FloatTensor(x)` and `torch.FloatTensor(x)` do."""
    editor = context.editor
    body, otherwise = ([each for each in block if each not in context.removed] for block in (node.body, node.orelse))
    if len(body) != len(otherwise) or not all(map(is_same_code, map(editor.text, body), map(editor.text, otherwise))):
        return
    if [*map(ast.dump, node.body)] == [*map(ast.dump, node.orelse)] or _is_elif(context, node):
        return
    is_simple = not any(hasattr(statement, "body") or hasattr(statement, "cases") for statement in body)
    if (
        is_simple
        and editor.starts_line(node.body[0])
        and has_no_effect(context, node.test)
        and _can_move(context, node)
    ):
        start, end = _lines(context, node.lineno, node.end_lineno or 0)
        body_start, body_end = _lines(context, node.body[0].lineno, node.body[-1].end_lineno or 0)
        comments = _comments(context, node, start, body_start) + _comments(context, node, body_end, end)
        editor.replace_range(
            start, end, comments + _moved(context, node.body, node.body[0].lineno, editor.indentation(node))
        )
        _forget(context, node.orelse)


def _join_nested(context: Context, node: ast.If) -> None:
    """An `if` is all that is left inside another."""
    editor, (inner, *others) = context.editor, [each for each in node.body if each not in context.removed] or [node]
    if others or inner is node or not isinstance(inner, ast.If) or inner.orelse or editor.is_covered(inner.test):
        return
    is_plain = all(test.lineno == test.end_lineno for test in (node.test, inner.test))
    if is_plain and editor.starts_line(inner.body[0]) and _can_move(context, node):
        start, end = _lines(context, node.lineno, node.end_lineno or 0)
        body_start, body_end = _lines(context, inner.body[0].lineno, inner.body[-1].end_lineno or 0)
        tests = " and ".join(context.text(test).binding(AND) for test in (node.test, inner.test))
        heading = f"{editor.indentation(node)}{'elif' if _is_elif(context, node) else 'if'} {tests}:\n"
        body = _moved(context, inner.body, inner.body[0].lineno, editor.indentation(inner))
        before, after = _comments(context, node, start, body_start), _comments(context, node, body_end, end)
        editor.replace_range(start, end, before + heading + body + after)
        _forget(context, node.body)
