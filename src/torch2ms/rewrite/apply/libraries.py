"""Calls of libraries that stay in a port, where MindSpore's tensors and layers would not do as PyTorch's did."""

from __future__ import annotations

import ast
import re

from ...analysis import facts
from ...analysis.binding import literal
from ...analysis.libraries import is_dataset
from ...analysis.values import Kind, may_be_a_tensor
from ...diagnostics.conversion import LIBRARY
from ...quirks.layers import PICKLED_LAYERS
from ...quirks.protocols import SHALLOW_COPY, UFUNCS
from ...rules.libraries import conversion_remedy
from ...rules.templates.compiling import support
from ..context import Context
from . import quirks
from .arguments import call_text

LOGGING_METHODS = frozenset(
    f"add_{kind}"
    for kind in ("scalar", "scalars", "image", "images", "histogram", "embedding", "audio", "video", "pr_curve")
)
_DTYPE = re.compile(r"torch\.(dtype|b?float\d*|double|half|u?int\d*|long|short|bool|complex\d+)")
_UFUNC = re.compile(
    r"numpy\.(abs(olute)?|sqrt|square|power|exp(2|m1)?|log(2|10|1p)?|(arc)?(sin|cos|tan)h?|arctan2|hypot|floor|ceil|rint"
    r"|sign|m(ax|in)imum|add|subtract|multiply|(true_|floor_)?divide|mod|is(nan|inf|finite)|logical_\w+|deg2rad|rad2deg)"
)
_PICK_ROWS = ("sklearn.model_selection.train_test_split", "sklearn.utils.shuffle", "sklearn.utils.resample")


def rewrite_call(context: Context, node: ast.Call, function: str) -> None:
    if function in _PICK_ROWS:
        for argument in node.args:
            value = context.value(argument)
            if (value.may_be(Kind.TENSOR) or is_dataset(value)) and not isinstance(argument, ast.Starred):
                context.replace(argument, context.make("ms_support.indexable_by_numpy({value})", value=argument))
    elif function == "copy.copy" and node.args and may_be_a_tensor(context.value(node.args[0])):
        if facts.writes_in_place(context.program).is_possible:
            quirks.meet(context, node, SHALLOW_COPY)
    elif (
        function in ("builtins.str", "builtins.repr") and len(node.args) == 1 and _may_be_a_dtype(context, node.args[0])
    ):
        otherwise = ", repr" if function == "builtins.repr" else ""
        context.replace(node, context.make(f"ms_support.dtype_text({{dtype}}{otherwise})", dtype=node.args[0]))
    elif _UFUNC.fullmatch(function) and (
        context.program.is_open or any(context.value(part).may_be(Kind.TENSOR) for part in node.args)
    ):
        quirks.meet(context, node, UFUNCS)
    elif function in ("pickle.dump", "pickle.dumps", "joblib.dump") and node.args:
        if context.program.is_open or context.value(node.args[0]).may_be(Kind.MODULE):
            quirks.meet(context, node, PICKLED_LAYERS)
    elif function == "numpy.random.seed" and (context.program.is_open or facts.shares_numpy_stream(context.program)):
        context.replace(node, call_text(context, node, support("seed_numpy")))


def _may_be_a_dtype(context: Context, node: ast.expr) -> bool:
    if isinstance(node, ast.Attribute) and node.attr == "dtype":
        return not context.value(node.value).is_a(Kind.NUMPY | Kind.FOREIGN)
    value = context.value(node)
    is_unclear = value.may_be(Kind.UNKNOWN | Kind.OBJECT | Kind.NAME) and not value.target
    return bool(_DTYPE.fullmatch(value.api or "")) or (context.program.is_library and is_unclear)


def rewrite_formatting(context: Context, node: ast.Call) -> None:
    """A data set of `datasets` that is told to give PyTorch's tensors."""
    program = context.program
    asks = any(literal(part) in ("torch", "pt") for part in (*node.args[:1], *(word.value for word in node.keywords)))
    if asks and "datasets" in program.libraries and not (program.is_library or program.in_library("datasets")):
        message = "datasets would make PyTorch's tensors here"
        failure = context.failure(node, LIBRARY, message, conversion_remedy("datasets"))
        context.replace(node, call_text(context, node, failure.code))


def rewrite_logging(context: Context, node: ast.Call) -> None:
    """tensorboardX takes PyTorch's tensors, and arrays."""
    if "tensorboardX" in context.program.libraries:
        for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
            value = context.value(argument)
            if (value.item or value).may_be(Kind.TENSOR) and not isinstance(argument, ast.Starred):
                context.replace(argument, context.make("ms_support.tensors_to_numpy({value})", value=argument))
