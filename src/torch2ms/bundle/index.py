"""Where each name of `ms_support` is defined."""

from __future__ import annotations

import ast
import re
from functools import cache
from pathlib import Path

SUPPORT_FOLDER = Path(__file__).parent.parent / "support"
#: The module of switches, which are decided here and never reach a port.
FEATURES = "features"
_PUBLIC_DEFINITION = re.compile(r"^(?:(?:def|class) ([A-Za-z]\w*)|([A-Za-z]\w*)(?::[^=\n]+)? = )", re.M)


@cache
def support_sources() -> dict[str, str]:
    """The text of each support module, by its dotted name inside the package."""
    files = sorted(file for file in SUPPORT_FOLDER.rglob("*.py") if file.name != "__init__.py")
    return {".".join(file.relative_to(SUPPORT_FOLDER).with_suffix("").parts): file.read_text("utf-8") for file in files}


def public_names(text: str) -> list[str]:
    return [defined or assigned for defined, assigned in _PUBLIC_DEFINITION.findall(text)]


@cache
def support_index() -> dict[str, str]:
    return {name: module for module, text in support_sources().items() for name in public_names(text)}


@cache
def parsed(text: str) -> ast.Module:
    """The tree of some support code. It is shared, and must not be changed."""
    return ast.parse(text)


def support_tree(module: str) -> ast.Module:
    return parsed(support_sources()[module])


def bases_of(name: str) -> list[str]:
    """The bases of a class of `ms_support`, as its module writes them."""
    body = support_tree(support_index()[name]).body if name in support_index() else []
    classes = (node for node in body if isinstance(node, ast.ClassDef) and node.name == name)
    return [ast.unparse(base) for node in classes for base in node.bases]
