"""Calls of libraries that stay in a port, where MindSpore's tensors and layers would not do as PyTorch's did."""

from __future__ import annotations

import ast
import re

from ...analysis import facts
from ...analysis.libraries import is_dataset
from ...analysis.values import Kind
from ...quirks.writes import WRITES_ARE_LOST
from ...rules.templates.compiling import support
from ..context import Context
from ..text.arguments import call_text

LOGGING_METHODS = frozenset(
    f"add_{kind}"
    for kind in ("scalar", "scalars", "image", "images", "histogram", "embedding", "audio", "video", "pr_curve")
)
_PICK_ROWS = ("sklearn.model_selection.train_test_split", "sklearn.utils.shuffle", "sklearn.utils.resample")


def rewrite_call(context: Context, node: ast.Call, function: str) -> None:
    if function in _PICK_ROWS:
        for argument in node.args:
            value = context.value(argument)
            if (value.may_be(Kind.TENSOR) or is_dataset(value)) and not isinstance(argument, ast.Starred):
                context.replace(argument, context.make("ms_support.splittable({value})", value=argument))
    elif re.fullmatch(r"operator\.(i(?!s_|n)\w+|setitem)", function):
        context.mends.add(WRITES_ARE_LOST.mend)
    elif function == "numpy.random.seed" and facts.shares_numpy_stream(context.program):
        context.replace(node, call_text(context, node, support("seed_numpy")))


def rewrite_logging(context: Context, node: ast.Call) -> None:
    """tensorboardX takes PyTorch's tensors, and arrays."""
    if "tensorboardX" in context.program.libraries:
        for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
            value = context.value(argument)
            if (value.item or value).may_be(Kind.TENSOR) and not isinstance(argument, ast.Starred):
                context.replace(argument, context.make("ms_support.as_logged({value})", value=argument))
