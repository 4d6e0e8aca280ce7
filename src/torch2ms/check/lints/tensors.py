"""Tensor methods that are used as PyTorch's are."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...diagnostics import lints
from ..context import Context, Edit, Finding, end, name_start
from ..program import last_name
from .arguments import renamed_keyword

#: Most reductions take `dim` as well as `axis`. These methods do not.
METHOD_KEYWORDS = {
    "softmax": {"dim": "axis"},
    "squeeze": {"dim": "axis"},
    "expand_dims": {"dim": "axis"},
    "cummax": {"dim": "axis"},
    "cummin": {"dim": "axis"},
    "diff": {"dim": "axis"},
    "amax": {"dim": "axis", "keepdim": "keepdims"},
    "amin": {"dim": "axis", "keepdim": "keepdims"},
    "nanmean": {"dim": "axis", "keepdim": "keepdims"},
}
SILENT_IN_PLACE = ("add_", "sub_", "mul_", "div_", "exp_", "floor_divide_", "remainder_")
MISSING_IN_PLACE = ("lerp_", "addcmul_", "addcdiv_", "relu_", "unsqueeze_", "squeeze_", "pow_", "sqrt_", "neg_", "abs_")
RAISING_IN_PLACE = (
    "zero_", "fill_", "clamp_", "uniform_", "normal_", "masked_fill_", "scatter_", "scatter_add_", "index_add_",
    "fill_diagonal_", "bernoulli_", "sigmoid_", "tanh_", "log_",
)  # fmt: skip
_PARAMETER_LISTS = ("trainable_params", "get_parameters", "untrainable_params", "parameters_and_names", "parameters")


def size_call(context: Context) -> Iterator[Finding]:
    for call, method in context.method_calls("size"):
        given = [*call.args, *(keyword.value for keyword in call.keywords if keyword.arg == "dim")]
        if len(given) > 1 or len(given) < len(call.args) + len(call.keywords):
            continue
        is_tensor = context.is_tensor(method.value)
        holder = context.parents[call]
        is_unpacked = isinstance(holder, ast.Assign) and isinstance(holder.targets[0], ast.Tuple)
        has_tensor_shape = bool(given) or is_unpacked or isinstance(holder, ast.Subscript | ast.Starred)
        if is_tensor or (has_tensor_shape and context.is_mindspore and "size" not in context.program.methods):
            shape = f"shape[{context.source(given[0])}]" if given else "shape"
            is_safe = is_tensor or any(isinstance(found, ast.Constant | ast.UnaryOp) for found in given)
            fix = Edit(name_start(method), end(call), shape) if is_safe else None
            yield Finding(lints.SIZE_CALL, method, f"`size` is a number, not a method; write `.{shape}`", fix)


def method_keywords(context: Context) -> Iterator[Finding]:
    for call, method in context.method_calls(*METHOD_KEYWORDS):
        is_tensor = context.is_tensor(method.value)
        if not (is_tensor or (context.is_mindspore and method.attr not in context.program.methods)):
            continue
        for keyword in call.keywords:
            if own := METHOD_KEYWORDS[method.attr].get(keyword.arg or ""):
                fix = renamed_keyword(keyword, own) if is_tensor else None
                yield Finding(lints.KEYWORD, keyword, f"Tensor.{method.attr} calls `{keyword.arg}` `{own}`", fix)


def in_place_methods(context: Context) -> Iterator[Finding]:
    for call, method in context.method_calls(*SILENT_IN_PLACE, *MISSING_IN_PLACE, *RAISING_IN_PLACE):
        if "mend_writes" in context.mends:
            return
        if not context.is_mindspore or method.attr in context.program.methods or _is_torch(context, method.value):
            continue
        if method.attr in MISSING_IN_PLACE:
            yield Finding(lints.NO_EFFECT, method, f"MindSpore has no `{method.attr}`")
        elif method.attr in RAISING_IN_PLACE:
            yield Finding(lints.NO_EFFECT, method, f"`{method.attr}` raises on CPU")
        elif isinstance(context.parents[call], ast.Expr):
            yield Finding(lints.NO_EFFECT, method, f"on CPU `{method.attr}` leaves the tensor as it was")


def _is_torch(context: Context, node: ast.expr) -> bool:
    return any(api.startswith(":torch") for api in context.program.made_by(node))


def rebound_parameters(context: Context) -> Iterator[Finding]:
    for statement in context.module.nodes(ast.AugAssign):
        target = statement.target
        loop = context.program.modules.enclosing(statement, ast.For)
        if not isinstance(target, ast.Name) or loop is None or not _runs_over_parameters(context, loop, target.id):
            continue
        reads = [node for node in ast.walk(loop) if isinstance(node, ast.Name) and node.id == target.id]
        if not any(node.lineno > end(statement)[0] for node in reads):
            yield Finding(
                lints.NO_EFFECT, statement, f"this binds the name `{target.id}` anew; the parameter stays as it was"
            )


def _runs_over_parameters(context: Context, loop: ast.For, name: str) -> bool:
    pairs: list[tuple[ast.expr, ast.expr]] = [(loop.target, loop.iter)]
    if isinstance(loop.target, ast.Tuple) and isinstance(loop.iter, ast.Call):
        if last_name(loop.iter.func) == "zip":
            pairs = list(zip(loop.target.elts, loop.iter.args))
        elif loop.target.elts:
            pairs = [(loop.target.elts[-1], loop.iter.args[0] if loop.iter.args else loop.iter)]
    sources = [
        found
        for target, source in pairs
        if last_name(target) == name
        for found in (source, *context.program.values(source))
    ]
    names = [
        last_name(found.func if isinstance(found, ast.Call) else found)
        for found in sources
        if isinstance(found, ast.AST)
    ]
    is_listed = any(found in _PARAMETER_LISTS for found in names)
    return is_listed and context.is_mindspore and "mend_writes" not in context.mends
