"""Switches for recording gradients."""

from __future__ import annotations

import ast

from ...analysis.values import (
    BOOL,
    instance_of,
)  # fmt: skip
from ..model import RUNTIME, Call, Rule

_CONTEXT = instance_of("torch.autograd.grad_mode")


def _no_grad(call: Call) -> str:
    """`ms._no_grad()` remembers one state, so it cannot decorate a function that is entered twice."""
    if isinstance(function := call.parent, (ast.FunctionDef, ast.AsyncFunctionDef)):
        for node in ast.walk(function):
            name = getattr(node, "id", None) or getattr(node, "attr", None)
            if name == function.name or isinstance(node, (ast.Yield, ast.YieldFrom)):
                return RUNTIME
        return RUNTIME if function.name in ("forward", "__call__") else "ms._no_grad()"
    return "ms._no_grad()" if isinstance(call.parent, ast.withitem) else RUNTIME


def _inference_mode(call: Call) -> str:
    is_asked = call.program.uses("torch.is_inference_mode_enabled")
    return _no_grad(call) if call["mode"].constant is True and not is_asked else RUNTIME


RULES = [
    Rule(
        "torch.no_grad",
        "",
        _no_grad,
        runtime="no_grad",
        aliases=("torch.autograd.no_grad",),
        returns=_CONTEXT,
        samples=(
            "a = x(3)\nwith torch.no_grad():\n    b = a * 2\na * b",
            "@torch.no_grad()\ndef twice(a):\n    return a * 2\na = x(3)\na * twice(a)",
            "@torch.no_grad\ndef twice(a):\n    return a * 2\na = x(3)\na * twice(a)",
            "@torch.no_grad()\ndef power(a, n):\n    return a * power(a, n - 1) if n else a\na = x(3)\npower(a, 2) * a",
            "@torch.no_grad()\ndef parts(a):\n    yield a * 2\n    yield a * 3\na = x(3)\n[a * b for b in parts(a)]",
        ),
    ),
    Rule(
        "torch.inference_mode",
        "mode=True",
        _inference_mode,
        runtime="inference_mode",
        returns=_CONTEXT,
        aliases=("torch.autograd.inference_mode",),
        samples=(
            "a = x(3)\nwith torch.inference_mode():\n    b = a * 2\na + b",
            "a = x(3)\nwith torch.inference_mode(False):\n    b = a * 2\na + b",
        ),
    ),
    Rule(
        "torch.is_inference_mode_enabled",
        "",
        RUNTIME,
        runtime="is_inference_mode_enabled",
        returns=BOOL,
        samples=(
            "@torch.inference_mode\ndef ask():\n    return torch.is_inference_mode_enabled()\n"
            "with torch.inference_mode():\n    a = torch.is_inference_mode_enabled()\n"
            "    with torch.inference_mode(False):\n        b = torch.is_inference_mode_enabled()\n"
            "a, b, ask(), torch.is_inference_mode_enabled()",
        ),
    ),
    Rule(
        "torch.enable_grad",
        "",
        RUNTIME,
        runtime="enable_grad",
        aliases=("torch.autograd.enable_grad",),
        returns=_CONTEXT,
        samples=("a = x(3)\nwith torch.no_grad(), torch.enable_grad():\n    b = a * 2\na * b",),
    ),
    Rule(
        "torch.set_grad_enabled",
        "mode",
        RUNTIME,
        runtime="set_grad_enabled",
        returns=_CONTEXT,
        aliases=("torch.autograd.set_grad_enabled", "torch._C.set_grad_enabled", "torch._C._set_grad_enabled"),
        samples=(
            "a = x(3)\nwith torch.set_grad_enabled(False):\n    b = a * 2\na * b",
            "a = x(3)\ntorch.set_grad_enabled(False)\nb = a * 2\ntorch.set_grad_enabled(True)\na * b",
            "@torch.set_grad_enabled(False)\ndef twice(a):\n    return a * 2\na = x(3)\na * twice(a)",
        ),
    ),
    Rule(
        "torch.is_grad_enabled",
        "",
        RUNTIME,
        runtime="is_grad_enabled",
        returns=BOOL,
        samples=("with torch.no_grad():\n    inside = torch.is_grad_enabled()\n(inside, torch.is_grad_enabled())",),
    ),
    Rule(
        "torch.autograd.set_detect_anomaly",
        "mode, check_nan=True",
        RUNTIME,
        runtime="unchanged_context",
        returns=_CONTEXT,
        aliases=("torch.set_anomaly_enabled",),
        trap="The port does not look for NaN in gradients.",
        samples=("with torch.autograd.set_detect_anomaly(False):\n    a = x(3) * 2\na",),
    ),
    Rule(
        "torch.autograd.detect_anomaly",
        "check_nan=True",
        RUNTIME,
        runtime="unchanged_context",
        returns=_CONTEXT,
        trap="The port does not look for NaN in gradients.",
        samples=("with torch.autograd.detect_anomaly():\n    a = x(3) * 2\na",),
    ),
    Rule(
        "torch.autograd._is_checkpoint_valid",
        "",
        "True",
        returns=BOOL,
        samples=("torch.autograd._is_checkpoint_valid()",),
    ),
]
