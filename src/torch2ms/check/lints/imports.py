"""PyTorch that is left in a port."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...diagnostics import lints
from ..context import Context, Finding
from ..program import last_name

_PACKAGES = ("torch", "torchvision", "torchaudio")
_CHECKPOINT_CALLS = {"load", "save", "device"}


def torch_imports(context: Context) -> Iterator[Finding]:
    module = context.module
    reads = [node for node in module.nodes(ast.Name) if isinstance(node.ctx, ast.Load)]
    used = {last_name(context.parents[node]) for node in reads if node.id == "torch"}
    is_checkpoint_tool = bool(used) and used <= _CHECKPOINT_CALLS and _is_converter(context)
    found = {statement: name for statement, name in module.imported() if name.partition(".")[0] in _PACKAGES}
    for statement, name in found.items():
        if is_checkpoint_tool and name == "torch":
            continue
        bound = {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
        is_all_torch = isinstance(statement, ast.ImportFrom) or len(statement.names) == 1
        is_unused = (
            "*" not in bound and not any(node.id in bound for node in reads) and module.path.name != "__init__.py"
        )
        is_safe = is_all_torch and is_unused and context.parents[statement] is module.tree
        fix = context.removal(statement) if is_safe else None
        yield Finding(lints.TORCH_IMPORT, statement, f"{name} is PyTorch's", fix)
    for node in reads:
        is_dotted = isinstance(context.parents[node], ast.Attribute)
        if node.id in _PACKAGES and is_dotted and context.is_mindspore and not context.program.values(node):
            yield Finding(lints.TORCH_IMPORT, node, f"{node.id} is used here, though its import is gone")


def _is_converter(context: Context) -> bool:
    """The file moves checkpoints, and defines no network."""
    return not any(map(context.is_cell, context.module.nodes(ast.ClassDef)))
