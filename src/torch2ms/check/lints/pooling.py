"""Pooling that moves by 1 where PyTorch's would move by its kernel."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ...diagnostics import lints
from ..context import Context, Finding, Use
from ..program import last_name
from .arguments import POOLING_LAYER, is_all, literal

_POOLING = re.compile(rf"{POOLING_LAYER.pattern}|ops\.(?:avg_pool[123]d|(?:Max|Avg)Pool(?:3D)?)")
_FLATTENING = ("flatten", "Flatten", "view", "reshape", "squeeze", "Squeeze")
#: Smaller kernels are what networks shrink their images by.
_LEAST_GLOBAL_KERNEL = 4


def pooling_stride(context: Context) -> Iterator[Finding]:
    for use in context.uses:
        kernel = use["kernel_size"] if _POOLING.fullmatch(use.api) and not use.is_open else None
        if kernel is None or (use["stride"] or use["strides"]) is not None:
            continue
        sizes = [size for value in context.program.values(kernel) for size in _sizes(value)]
        if not (is_all(kernel, 1) or _keeps_the_size(context, use, sizes) or _is_global(context, use, kernel, sizes)):
            message = f"{use.api} moves by 1 here; PyTorch would move by {context.source(kernel)}"
            yield Finding(lints.POOLING_STRIDE, use.call, message)


def _sizes(value: object) -> list[int]:
    found = literal(value) if isinstance(value, ast.expr) else None
    return [size for size in (found if isinstance(found, tuple | list) else [found]) if isinstance(size, int)]


def _keeps_the_size(context: Context, use: Use, sizes: list[int]) -> bool:
    """Padding around a kernel that is not known to be even is there to give as many outputs as inputs."""
    padding = use["padding"]
    is_padded = str(literal(use["pad_mode"])).lower() == "same" or (padding is not None and not is_all(padding, 0))
    before = [*_neighbours(context, use.call, -1), *use.positional[:1]]
    is_padded = is_padded or any("pad" in api.lower() for node in before for api in context.program.made_by(node))
    return is_padded and all(size % 2 for size in sizes)


def _is_global(context: Context, use: Use, kernel: ast.expr, sizes: list[int]) -> bool:
    """The kernel is as large as the input, so there is one window."""
    parts = [part for node in context.program.origins(kernel) for part in ast.walk(node)]
    if any(last_name(part) == "shape" for part in parts):
        return True
    if any(isinstance(part, ast.BinOp) and re.fullmatch(r".+ - .+ \+ 1", ast.unparse(part)) for part in parts):
        return True  # the length of a convolution's output
    if max(sizes, default=_LEAST_GLOBAL_KERNEL) < _LEAST_GLOBAL_KERNEL or not (sizes or "avg" in use.api.lower()):
        return False
    readers = _readers(context, use)
    return bool(readers) and all(_flattens(context, reader) for reader in readers) and not _expects_a_grid(context, use)


def _neighbours(context: Context, layer: ast.expr, step: int) -> list[ast.expr]:
    """The layer before or after, in a list of layers."""
    holder = context.parents[layer]
    layers = getattr(holder, "elts", None) or getattr(holder, "args", [])
    index = layers.index(layer) + step if layer in layers else -1
    return layers[index : index + 1] if index >= 0 else []


def _readers(context: Context, use: Use) -> list[ast.expr]:
    """The calls that take what the pool gives."""
    program, calls = context.program, context.module.nodes(ast.Call)
    results = {call for call in calls if use.call in program.values(call.func)} or {use.call}
    return _neighbours(context, use.call, 1) or [
        call
        for call in calls
        for given in (*call.args[:1], getattr(call.func, "value", call.func))
        if not results.isdisjoint(program.values(given)) and call not in results
    ]


def _flattens(context: Context, node: ast.expr) -> bool:
    callee = getattr(node, "func", node)
    names = [last_name(callee), *(api.rpartition(".")[2] for api in context.program.made_by(callee))]
    return any(name in _FLATTENING for name in names)


def _expects_a_grid(context: Context, use: Use) -> bool:
    """A Dense layer nearby takes `channels * height * width` features."""
    scope = context.program.modules.enclosing(use.call, ast.ClassDef) or context.module.tree
    widths = [other["in_channels"] for other in context.uses if other.api == "nn.Dense"]
    nearby = [ast.unparse(width) for width in widths if width and scope in context.program.modules.ancestors(width)]
    return any(re.search(r"\* (?!1\b)\w+ \* (?!1\b)|\*\* 2|^\w+ \* \w+ \* [^1]", text) for text in nearby)
