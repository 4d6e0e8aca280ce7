"""tensorboardX, which stays in a port. It takes PyTorch's tensors and arrays, and not MindSpore's tensors."""

from __future__ import annotations

import ast

from ..analysis.values import Kind
from .context import Context

METHODS = frozenset(
    f"add_{kind}"
    for kind in ("scalar", "scalars", "image", "images", "histogram", "embedding", "audio", "video", "pr_curve")
)


def rewrite_logging(context: Context, node: ast.Call) -> None:
    if context.program.mentions("tensorboardX"):
        for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
            value = context.value(argument)
            if (value.item or value).may_be(Kind.TENSOR) and not isinstance(argument, ast.Starred):
                context.replace(argument, context.make("ms_support.as_logged({value})", value=argument))
