"""Expressions and assignments whose parts have become equal, constant or doubly negated."""

from __future__ import annotations

import ast
import re

from ....analysis.syntax import COMMENT_OR_STRING
from ....analysis.values import Trait
from ....rules.templates.precedence import NOT
from ....rules.templates.rendering import Text
from ...context import Context
from .effects import has_no_effect

_DEVICE_TEST = re.compile(r"""(.*) ([=!])= (["']\w+["'])""", re.S)
_LAYOUT = re.compile(rf"{COMMENT_OR_STRING.pattern}|[ \t]*(?:#.*)?\n(?:\s|#.*)*")
_CONSTANTS = {"True": True, "False": False, "None": False}


def is_same_code(first: str, second: str) -> bool:
    """But for comments and the spaces at line breaks."""
    if first == second or "\n" not in first + second:
        return first == second
    return _LAYOUT.sub(_only_strings, first) == _LAYOUT.sub(_only_strings, second)


def _only_strings(match: re.Match[str]) -> str:
    return match[0] if match[0][0] in "\"'" else " "


def simplify_choice(context: Context, node: ast.IfExp) -> None:
    """`x.cuda() if gpu else x`."""
    editor = context.editor
    if not is_same_code(editor.text(node.body), editor.text(node.orelse)):
        return
    if ast.dump(node.body) != ast.dump(node.orelse) and has_no_effect(context, node.test):
        context.replace(node, context.text(node.body))


def negation(context: Context, node: ast.expr) -> Text:
    """`not node`. A question about the device, which compares two strings, gets the opposite operator."""
    text = context.text(node)
    if isinstance(node, (ast.Call, ast.Attribute)) and context.editor.is_edited(node):
        code = text.code[1:-1] if text.code.startswith("(") and text.code.endswith(")") else text.code
        if test := _DEVICE_TEST.fullmatch(code):
            return Text(f"{test[1]} {'!' if test[2] == '=' else '='}= {test[3]}", is_atom=False)
        if code in _CONSTANTS:
            return Text(str(not _CONSTANTS[code]))
    return Text(f"not {text.binding(NOT)}", is_atom=False)


def simplify_negation(context: Context, node: ast.UnaryOp) -> None:
    if isinstance(node.op, ast.Not) and isinstance(node.operand, (ast.Call, ast.Attribute)):
        if not (text := negation(context, node.operand)).code.startswith("not "):
            context.replace(node, text)


def _is_only_tested(context: Context) -> bool:
    """Nothing but the truth of the current node matters."""
    for inner, outer in zip(reversed(context.path), reversed(context.path[:-1])):
        if not isinstance(outer, ast.BoolOp):
            return getattr(outer, "test", None) is inner or isinstance(getattr(outer, "op", None), ast.Not)
    return False


def simplify_logic(context: Context, node: ast.BoolOp) -> None:
    """`x.is_cuda or x.is_mps`, where the second has become `False`."""
    editor, decides = context.editor, isinstance(node.op, ast.Or)
    truths = {part: _CONSTANTS.get(editor.text(part)) for part in node.values if editor.is_edited(part)}
    if all(truth is None for truth in truths.values()):
        return
    parts = node.values
    end = next((index for index, part in enumerate(parts) if truths.get(part) is decides), len(parts))
    if end + 1 < len(parts):  # the rest is never evaluated, so nothing in it is left for a person
        first, last = editor.end(parts[end]), editor.end(node)
        context.diagnostics[:] = [
            found
            for found in context.diagnostics
            if not first <= editor.line_start(found.line) + found.column - 1 < last
        ]
        parts = parts[: end + 1]
    is_tested = _is_only_tested(context)
    if is_tested and end == len(parts) - 1 and all(has_no_effect(context, part) for part in parts[:-1]):
        parts = parts[-1:]
    needed = [part for part in parts if truths.get(part) in (None, decides) or (part is parts[-1] and not is_tested)]
    if len(parts := needed or parts[-1:]) == 1:
        context.replace(node, context.text(parts[0]))
    elif len(parts) < len(node.values):
        template = (" or " if decides else " and ").join(f"{{part{index}}}" for index in range(len(parts)))
        context.replace(node, context.make(template, **{f"part{index}": part for index, part in enumerate(parts)}))


def simplify_union(context: Context, node: ast.Subscript | ast.BinOp) -> None:
    """`Union[str, torch.device]`, or the same with `|`. A device is a string in the port."""
    members = _alternatives(node) if isinstance(node, ast.BinOp) else getattr(node.slice, "elts", [])
    if not any(context.value(member).has(Trait.IMPORTED) and context.editor.is_edited(member) for member in members):
        return
    texts = list({text.replace("\0", ""): text for text in map(context.editor.text, members)}.values())
    if len(texts) == len(members):
        return
    if isinstance(node, ast.BinOp) or len(texts) == 1:
        context.replace(node, Text(" | ".join(texts), is_atom=len(texts) == 1))
    else:
        context.replace(node, Text(f"{context.editor.text(node.value)}[{', '.join(texts)}]"))


def _alternatives(node: ast.expr) -> list[ast.expr]:
    is_union = isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr)
    return [*_alternatives(node.left), node.right] if isinstance(node, ast.BinOp) and is_union else [node]


def assigns_itself(context: Context, target: ast.expr, value: ast.expr) -> bool:
    """As `x = x.to(device)` does once it is rewritten."""
    code = context.editor.text(value)
    is_same = len(code) < 200 and code == context.editor.original(target) != context.editor.original(value)
    return is_same and "(" not in code


def pairs_of(statement: ast.stmt) -> list[tuple[ast.Name, ast.expr]]:
    """The variables and values of `a, b = c, d`, if they are all different and match one to one."""
    if not isinstance(statement, ast.Assign) or len(statement.targets) > 1:
        return []
    left, right = statement.targets[0], statement.value
    if not (isinstance(left, ast.Tuple) and isinstance(right, ast.Tuple)) or len(left.elts) != len(right.elts):
        return []
    names = {name.id: name for name in left.elts if isinstance(name, ast.Name)}
    is_plain = len(names) == len(left.elts) and not any(isinstance(value, ast.Starred) for value in right.elts)
    return list(zip(names.values(), right.elts)) if is_plain else []


def drop_pairs(context: Context, statement: ast.stmt, names: set[ast.Name]) -> None:
    """Take these variables, and their values, out of `a, b = c, d`. The other values keep their own edits."""
    editor, pairs = context.editor, pairs_of(statement)
    names = context.dropped_targets.setdefault(statement, set()).union(names)
    context.dropped_targets[statement] = names
    if len(names) == len(pairs):
        context.removed.add(statement)
        return
    for side in (0, 1):
        members = [pair[side] for pair in pairs]
        kept = [index for index, (name, _) in enumerate(pairs) if name not in names]
        editor.replace_range(editor.start(members[0]), editor.start(members[kept[0]]), "")
        for before, after in zip(kept, kept[1:]):
            editor.replace_range(editor.start(members[before + 1]), editor.start(members[after]), "")
        editor.replace_range(editor.end(members[kept[-1]]), editor.end(members[-1]), "")


def can_drop_pairs(context: Context, statement: ast.stmt) -> bool:
    """Only a comma, and perhaps a line break, lies between the members, and none follows the last."""
    editor, pairs = context.editor, pairs_of(statement)
    if not pairs or not isinstance(statement, ast.Assign):
        return False
    for side, whole in enumerate((statement.targets[0], statement.value)):
        members = [pair[side] for pair in pairs]
        gaps = [editor.source[editor.end(a) : editor.start(b)] for a, b in zip(members, members[1:])]
        ending = editor.source[editor.end(members[-1]) : editor.end(whole)]
        if "," in ending or not all(re.fullmatch(r"\s*,[\s\\]*", gap) for gap in gaps):
            return False
    return True


def drop_self_assignments(context: Context, statement: ast.Assign) -> None:
    """`x, y = f(x), y.to(device)` loses its second pair."""
    idle = {name for name, value in pairs_of(statement) if assigns_itself(context, name, value)}
    if idle and can_drop_pairs(context, statement):
        drop_pairs(context, statement, idle)
