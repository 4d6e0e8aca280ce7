"""Code that a helper is to run on a value, written as a function and its arguments where it can be."""

from __future__ import annotations

import ast
import re

from ...analysis.syntax import COMMENT_OR_STRING, bare_code, is_comment
from ...rules.templates.compiling import mark
from ..context import Context, is_bracketed

_CALL = re.compile(r"([\w\0.]+)(\(.*\))", re.S)
_LOOPS = (ast.For, ast.AsyncFor, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def split_call(code: str) -> tuple[str, str]:
    """The callee and the arguments, if the code is one call of a dotted name."""
    match = _CALL.fullmatch(code)
    return (match[1], match[2][1:-1]) if match and is_bracketed(match[2]) else ("", "")


def function_and_arguments(context: Context, node: ast.AST, variable: str, code: str) -> str:
    """`f, a` for the code `f(variable, a)`, `ms.Tensor.f, a` for `variable.f(a)`, and otherwise a lambda."""
    code = COMMENT_OR_STRING.sub(lambda match: "" if is_comment(match) else match[0], code)  # they move up
    callee, arguments = split_call(code)
    if len(re.findall(rf"(?<![\w.]){variable}\b", bare_code(code))) == 1:
        if re.fullmatch(rf"{variable}\.\w+", callee):
            return f"{mark('ms')}.Tensor{callee.removeprefix(variable)}, {arguments.strip()}".rstrip(", \n")
        if first := re.match(rf"\s*{variable}\s*(,|$)", arguments):
            return f"{callee}, {arguments[first.end() :].strip()}".rstrip(", \n")
    return lambda_of(context, node, variable, code)


def lambda_of(context: Context, node: ast.AST, variable: str, code: str) -> str:
    """The variables of a loop around it are bound as defaults, which is what linters ask for."""
    loop = next((outer for outer in context.path if isinstance(outer, _LOOPS)), None)
    names = (each for each in ast.walk(loop) if isinstance(each, ast.Name)) if loop else ()
    varying = {name.id for name in names if isinstance(name.ctx, ast.Store)} - {variable}
    hidden = (*_LOOPS, ast.Lambda, ast.IfExp, ast.BoolOp)  # a variable that these read may be their own, or unbound
    if any(isinstance(inner, hidden) for inner in ast.walk(node)):
        varying = set()
    read = {name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load)}
    bound = sorted(name for name in varying & read if re.search(rf"(?<![\w.]){name}\b", code))
    return f"lambda {', '.join([variable, *(f'{name}={name}' for name in bound)])}: {code}"
