"""A quick look at what a file imports, for choices that are made without the analysis."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable

from ..rules import is_torch

RELATIVE = "."

_IMPORT = re.compile(r"\n[ \t]*(?:from[ \t]+(\.|\w+)[\w.]*[ \t]+import\b|import[ \t]+([\w., \t]+))")


def imported_names(text: str) -> frozenset[str]:
    """The first part of each imported name, and RELATIVE if the file has a relative import."""
    names = set()
    for origin, listed in _IMPORT.findall(f"\n{text}"):
        names.update(
            [origin] if origin else [part.split()[0].split(".")[0] for part in listed.split(",") if part.strip()]
        )
    return frozenset(names)


def outside_imports(texts: Iterable[str], files: Iterable[str]) -> set[str]:
    """The `imported_names` that are not NumPy, the standard library, or one of the project's `files` or folders."""
    own = {part for name in files for part in name.removesuffix(".py").split("/")}
    return {name for text in texts for name in imported_names(text)} - own - sys.stdlib_module_names - {"numpy"}


def torch_imports(nodes: Iterable[ast.AST]) -> dict[str, str]:
    """The names that imports of PyTorch bind, each with its dotted name."""
    bound = {}
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name = alias.asname or alias.name.partition(".")[0]
            origin = "." * node.level + f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            bound[name] = origin + (alias.name if alias.asname else name)
    return {name: api for name, api in bound.items() if is_torch(api) and name != "*"}
