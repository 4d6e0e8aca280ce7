"""Annotations that need more than a new name: those in strings, and those beside a default of None."""

from __future__ import annotations

import ast
import re

from ... import rules
from ...analysis.program import FunctionNode
from ..context import Context
from .names import annotation_of

_TAKE_VALUES = (".Literal", ".Annotated")
_BUILTINS = ("\0str\0", "\0tuple\0")


def rewrite_signature(context: Context, node: FunctionNode) -> None:
    """`device: torch.device = None` becomes `device: str | None = None`, since linters know that a str is not None."""
    spec, editor = node.args, context.editor
    defaults = dict(zip(reversed(spec.args), reversed(spec.defaults))) | dict(zip(spec.kwonlyargs, spec.kw_defaults))
    for parameter in (*spec.posonlyargs, *spec.args, *spec.kwonlyargs):
        if (hint := parameter.annotation) is not None:
            rewrite_quoted(context, hint)
            if getattr(defaults.get(parameter), "value", hint) is None and editor.text(hint) in _BUILTINS:
                editor.replace(hint, f"{editor.text(hint)} | None")
    rewrite_quoted(context, getattr(node, "returns", None))


def rewrite_quoted(context: Context, annotation: ast.expr | None) -> None:
    """An annotation in a string, as in `"Optional[torch.Tensor]"`, names what the port no longer imports."""
    if isinstance(annotation, ast.Subscript) and not (context.value(annotation.value).api or "").endswith(_TAKE_VALUES):
        for member in getattr(annotation.slice, "elts", [annotation.slice]):
            rewrite_quoted(context, member)
    if not (isinstance(annotation, ast.Constant) and isinstance(annotation.value, str)):
        return
    imports = {
        alias.asname or alias.name.partition(".")[0]: value.api for alias, value in context.module.imports.items()
    }

    def in_the_port(match: re.Match[str]) -> str:
        api = imports.get(match[1]) or ""
        return annotation_of(rules.find(api + match[2])).code if rules.is_torch(api) else match[0]

    editor = context.editor
    if not editor.is_covered(annotation):
        editor.replace(annotation, re.sub(r"(?<![\w.])(\w+)((?:\.\w+)*)", in_the_port, editor.original(annotation)))
