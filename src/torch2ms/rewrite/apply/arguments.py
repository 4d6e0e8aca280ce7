"""The text of a call's arguments, with the user's line breaks and comments."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from ...rules.model import Call
from ...rules.templates.compiling import ALL_ARGUMENTS, Template, fill, one_per_line
from ...rules.templates.rendering import Text
from ..context import Context
from ..text.editor import Located

_OPENING = re.compile(r"(?:[\s)\\]|#.*)*\(")
_CONVERSION = re.compile(r"\0(int|tuple|list)\0\(|\(\(.* for ", re.S)


def arguments_text(context: Context, node: ast.Call) -> str:
    """Everything between the call's brackets."""
    editor = context.editor
    if len(node.args) == 1 and editor.end(node.args[0]) == editor.end(node):
        return editor.text(node.args[0])[1:-1]  # a generator that shares the brackets
    return editor.between(_opening(context, node) + 1, editor.end(node) - 1)


def _opening(context: Context, node: ast.Call) -> int:
    match = _OPENING.match(context.editor.source, context.editor.end(node.func))
    assert match is not None
    return match.end() - 1


def call_text(context: Context, node: ast.Call, callee: str, receiver: Text | None = None) -> Text:
    """A call of `callee` with the node's own arguments, after the receiver if there is one."""
    arguments = arguments_text(context, node)
    if receiver is not None:
        if node.args and isinstance(node.args[0], ast.GeneratorExp) and len(node.args) == 1 and not node.keywords:
            arguments = context.text(node.args[0]).code
        space = "" if arguments.startswith("\n") else " "
        arguments = f"{receiver.code},{space}{arguments}" if node.args or node.keywords else receiver.code + arguments
    return Text(f"{callee}({arguments})")


def with_literals(context: Context, node: ast.Call, text: Text) -> Text:
    """A template's `tuple([a, b])` becomes `(a, b)`, and its `list(a for a in b)` a comprehension.

    Nothing is converted to `int` or `tuple` twice.
    """
    code = text.code
    if not _CONVERSION.search(code):
        return text
    code = code.replace("\0tuple\0()", "()")
    for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
        for name in ("int", "tuple"):
            once = f"\0{name}\0({context.editor.text(argument)})"
            is_one = isinstance(argument, ast.Call) and context.value(argument.func).api == f"builtins.{name}"
            code = (
                code.replace(once, context.editor.text(argument))
                if is_one
                else code.replace(f"\0{name}\0({once})", once)
            )
        if type(argument) is ast.List and "\0tuple\0([" in code:
            inner = (written := context.editor.text(argument))[1:-1]
            is_lone = len(argument.elts) == 1 and not inner.rstrip().endswith(",")
            if not (is_lone and "#" in inner):
                code = code.replace(f"\0tuple\0({written})", f"({inner}{',' * is_lone})")
        elif type(argument) is ast.Tuple and "\0tuple\0((" in code:
            code = code.replace(f"\0tuple\0({(written := context.text(argument).code)})", written)
        elif type(argument) is ast.GeneratorExp:
            written = context.editor.text(argument)
            code = code.replace(f"\0list\0({written})", f"[{written[1:-1]}]")
            code = re.sub(rf"(?<=[\w\0])\({re.escape(written)}\)", lambda _, kept=written: kept, code)  # type: ignore[misc]
    return text if code == text.code else Text(code, text.is_atom)


def lay_out(
    context: Context,
    node: ast.Call,
    call: Call,
    template: Template,
    texts: list[str],
    text_of: Callable[[ast.expr], Text],
) -> Text:
    """Fill the template, keeping the line breaks and comments between the user's arguments."""
    holes = template.holes
    if template.is_one_hole and holes[0].index is None and (only := call[holes[0].name]).given and only.node:
        return text_of(only.node)
    if node.func.end_lineno == node.end_lineno or any(hole.name == ALL_ARGUMENTS for hole in holes):
        return Text(fill(template, texts), template.is_atom)
    editor = context.editor
    spaces: dict[ast.AST, str] = {}
    previous = _opening(context, node) + 1
    for argument in sorted(list[Located]([*node.args, *node.keywords]), key=editor.start):
        space = re.sub(r"^[\s)]*?,|\(+\s*$", "", editor.source[previous : editor.start(argument)])
        if "\n" in space and re.fullmatch(r"(?:\s|#.*)*", space):
            spaces[argument.value if isinstance(argument, ast.keyword) else argument] = space
        previous = editor.end(argument)
    is_one_per_line = len(spaces) == len(node.args) + len(node.keywords)
    gaps = {}
    for number, hole in sorted(enumerate(holes), key=lambda pair: template.text.find(f"\1{pair[0]}\1")):
        bound = call[hole.name]
        if bound.node is None and bound.members and hole.index is None:
            inner = [member.node for member in bound.members if member.node]
            if hole.is_spread:
                texts[number] = text_of(inner[0]).code + "".join(
                    f",{spaces.pop(n, ' ')}{text_of(n).code}" for n in inner[1:]
                )
            written: ast.AST | None = inner[0]
        else:
            written = bound.node
        if written in spaces and f"\2{number}\2" in template.text:
            gaps[number] = spaces.pop(written)
    closing = editor.source[previous : editor.end(node) - 1].lstrip(")")
    closing = closing if gaps and "\n" in closing and re.fullmatch(r",?(?:\s|#.*)*", closing) else ""
    if closing and is_one_per_line:
        template = one_per_line(template, gaps, "\n" + next(iter(gaps.values())).rpartition("\n")[2])
    return Text(fill(template, texts, gaps, closing), template.is_atom)
