"""Which expressions can go unevaluated."""

from __future__ import annotations

import ast

from ....analysis.syntax import callee_name
from ....analysis.values import Kind
from ...context import Context

_QUESTIONS = (
    "torch.device", "torch.is_tensor", "torch.get_default_device", "Tensor.get_device", "Tensor.size", "Tensor.dim",
    "Tensor.stride", "Tensor.is_contiguous", "Module.parameters", "Module.buffers",
)  # fmt: skip
_DEVICE_QUESTIONS = (".is_available", ".device_count", ".current_device", ".current_accelerator", ".is_built")
_BUILTINS = {f"builtins.{name}" for name in ("isinstance", "hasattr", "len", "str", "int", "bool", "type")}
_ACTIVE = (ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom, ast.comprehension, ast.Starred)


def has_no_effect(context: Context, node: ast.expr) -> bool:
    """It changes nothing, draws no random number, and is not left for a person."""
    if any(node.lineno <= found.line <= (node.end_lineno or 0) for found in context.diagnostics if not found.is_note):
        return False
    inner = list(ast.walk(node))
    calls = (each for each in inner if isinstance(each, ast.Call))
    return not any(isinstance(each, _ACTIVE) for each in inner) and all(_only_asks(context, call) for call in calls)


def _only_asks(context: Context, call: ast.Call) -> bool:
    if target := context.module.targets.get(call):
        api = target.rule.api if target.rule else ""
        return api in _QUESTIONS or api.endswith(_DEVICE_QUESTIONS)
    function = context.value(call.func).api
    if function == "builtins.next":  # of an iterator that nothing else has
        return len(call.args) == 1 and call.args[0] in context.module.targets
    is_text = isinstance(call.func, ast.Attribute) and context.value(call.func.value).is_a(Kind.STR)
    return function in _BUILTINS or (is_text and callee_name(call) in ("format", "startswith"))
