"""Loops over a network's layers, as MindSpore code writes them."""

from __future__ import annotations

import ast
import re

from ...analysis.syntax import callee_name
from ..context import Context

_ALL_CELLS = re.compile(r"\0dict\0\((.*\.cells_and_names\(\))\)\.values\(\)")
_CHILDREN = ".name_cells().items()"


def rewrite_loop(context: Context, node: ast.For) -> None:
    if node.iter not in context.module.targets:
        return
    editor, target = context.editor, node.target
    code = editor.text(node.iter)
    if isinstance(target, ast.Name) and (cells := _ALL_CELLS.fullmatch(code)):
        if not _reads(context.scope.node, "_") and not any(
            _may_replace_a_layer(context, part) for part in ast.walk(node)
        ):
            editor.replace(target, f"_, {target.id}")
            editor.replace(node.iter, cells[1])
    elif code.endswith(_CHILDREN) and isinstance(target, ast.Tuple) and len(target.elts) == 2:
        name, layer = target.elts
        for unread, kept, view in ((name, layer, "values"), (layer, name, "keys")):
            if isinstance(unread, ast.Name) and not _reads(context.scope.node, unread.id) and context.scope.parent:
                editor.replace(target, editor.text(kept))
                editor.replace(
                    node.iter, f"{code.removesuffix(_CHILDREN)}.name_cells(){f'.{view}()' * (view != 'keys')}"
                )
                return


def _reads(holder: ast.AST, name: str) -> bool:
    return any(
        isinstance(node, ast.Name) and node.id == name and type(node.ctx) is not ast.Store for node in ast.walk(holder)
    )


def _may_replace_a_layer(context: Context, node: ast.AST) -> bool:
    """The loop then needs the list of layers as it was before the first round."""
    if isinstance(node, (ast.Attribute, ast.Subscript)) and type(node.ctx) is not ast.Load:
        return getattr(node, "attr", "") not in ("data", "requires_grad")
    if not isinstance(node, ast.Call):
        return False
    target = context.module.targets.get(node)
    if target is not None:
        return not (target.api.startswith(("torch.nn.init.", "Tensor.")) or target.api == "Module.modules")
    return callee_name(node) == "setattr" or not (context.value(node.func).api or "").startswith(
        ("builtins.", "math.", "numpy.")
    )
