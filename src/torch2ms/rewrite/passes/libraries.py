"""The imports of a converted library, and those of a project that stands on one."""

from __future__ import annotations

import ast

from ... import rules
from ...analysis import facts
from ...bundle.package import START
from ...diagnostics.conversion import LIBRARY, NO_RULE
from ...quirks.layers import NEW_LAYER_MODE
from ..context import Context


def add_start(context: Context) -> None:
    module, program = context.module, context.program
    if program.is_open and not program.is_library:
        if module.is_script or any(program.in_library(value.api) for value in module.imports.values()):
            context.mends.update((START, NEW_LAYER_MODE.mend))


def is_exported(context: Context, name: str, api: str) -> bool:
    """Other code may take the name from this file without showing where it comes from."""
    if not context.program.is_library or context.scope.parent is not None or rules.is_package(api):
        return False
    if _searches_itself(context) and getattr(rules.find(api), "converts", False):
        return True
    return name in context.module.bound or (
        "__all__" in context.module.bound and name in facts.strings(context.program)
    )


def _searches_itself(context: Context) -> bool:
    """`globals()[name]` or `getattr(sys.modules[__name__], name)`."""
    nodes = context.module.nodes
    return any(getattr(node.slice, "id", "") == "__name__" for node in nodes[ast.Subscript]) or any(
        getattr(node.func, "id", "") in ("globals", "eval") for node in nodes[ast.Call]
    )


def _has_fallback(context: Context, node: ast.stmt) -> bool:
    holder = context.parent
    return isinstance(holder, ast.Try) and node in holder.body and bool(holder.handlers)


def refused_import(context: Context, node: ast.stmt, alias: ast.alias, api: str) -> str:
    """A library that tries a part of PyTorch can do without it. Gives the statement that tells it to, if it must."""
    api = alias.name if isinstance(node, ast.Import) else api
    rule = rules.find(api)
    if not _has_fallback(context, node) or (rule and (rule.converts or rule.native)) or rules.is_package(api):
        return ""
    return f"raise ImportError({context.string(f'{NO_RULE.code} the port has no {api}')})" if "." in api else ""


def lacking_import(context: Context, node: ast.stmt, alias: ast.alias, api: str) -> str:
    """What binds a name of a package that the port lacks, where importing the library must not fail on it.

    Inside a function or a `try` the import stays, and the port refuses it when it runs.
    """
    outside, root = context.program.outside, api.partition(".")[0]
    is_part = api.startswith("safetensors.torch.")
    if not (is_part or (outside and outside.lacks(api))):
        return ""
    if _has_fallback(context, node):
        return f"raise ImportError({context.string(f'{LIBRARY.code} {api} needs PyTorch')})" if is_part else ""
    if context.scope.parent is not None and not is_part:
        return ""
    gap = context.failure(alias, LIBRARY, f"{root} is built on PyTorch, and was not converted").code
    return "pass" if alias.name == "*" else f"{alias.asname or alias.name.partition('.')[0]} = {gap}"
