"""Checks that PyTorch's compilers can read. A port drops the hint and keeps the check."""

from __future__ import annotations

from ..analysis.values import NONE
from .model import RUNTIME, Rule

_TRIED = """seen = []
for n in (1, -1):
    try:
        seen.append(torch.{}({}))
    except Exception as error:
        seen.append((type(error).__name__, str(error)))
seen"""
_ALL = "torch.tensor([n, 1]) > 0"


def _check(name: str, signature: str, runtime: str, condition: str, message: str = "lambda: f'got {n}'") -> Rule:
    sample = _TRIED.format(name, f"{condition}, {message}")
    return Rule(f"torch.{name}", signature, RUNTIME, NONE, runtime=runtime, samples=(sample,))


RULES = [
    _check("_check", "cond, message=None", "check_true", "n > 0"),
    _check("_check_with", "error_type, cond, message", "check_with", "ValueError, n > 0"),
    _check("_check_is_size", "i, message=None, *, max=None", "check_is_size", "n"),
    _check("_check_tensor_all", "cond, message=None", "check_all", _ALL),
    _check("_check_tensor_all_with", "error_type, cond, message=None", "check_all_with", f"KeyError, {_ALL}"),
    _check("_assert_async", "input, assert_msg=''", "check_tensor", "torch.tensor(n > 0)", "'negative'"),
    *(
        Rule(
            f"torch._check_{name}",
            "cond, message=None",
            f"ms_support.check_with({name.title()}Error, {{cond}}, {{message?}})",
            NONE,
            samples=(_TRIED.format(f"_check_{name}", "n > 0, lambda: 'negative'"),),
        )
        for name in ("value", "index", "type")
    ),
]
