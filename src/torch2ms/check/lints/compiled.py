"""What MindSpore's compiler refuses."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...diagnostics import lints
from ..context import Context, Edit, Finding
from ..mindspore_api import GRADIENTS
from ..modules import Module
from ..program import Program

_COMPILERS = ("ms.jit", "ms.ms_function")


def delete(context: Context) -> Iterator[Finding]:
    statements = context.module.nodes(ast.Delete)
    compiled = _compiled_functions(context) if statements else set()
    for statement in statements:
        if (function := context.program.modules.enclosing(statement, ast.FunctionDef)) and function in compiled:
            yield Finding(
                lints.DELETE,
                statement,
                f"{function.name} is compiled, and cannot use `del`",
                _removal(context, statement),
            )


def set_data(context: Context) -> Iterator[Finding]:
    methods = [method for _, method in context.method_calls("set_data")]
    compiled = _compiled_functions(context) if methods else set()
    for method in methods:
        if (function := context.program.modules.enclosing(method, ast.FunctionDef)) and function in compiled:
            yield Finding(lints.COMPILED_SET_DATA, method, f"{function.name} is compiled, and cannot use `set_data`")


def _removal(context: Context, statement: ast.Delete) -> Edit | None:
    """Dropping the `del` of a plain name changes no result."""
    if not all(isinstance(target, ast.Name) for target in statement.targets):
        return None
    return context.removal(statement)


def _compiled_functions(context: Context) -> set[ast.AST]:
    program, modules = context.program, context.modules
    known = program.answers.setdefault("compiled", {})
    if (key := frozenset(modules)) in known:
        return known[key]
    pending = [found for module in modules for found in _given_to_jit(program, module)]
    if _is_in_graph_mode(program, modules):
        owners = [owner for module in modules for owner in module.nodes(ast.ClassDef) if context.is_cell(owner)]
        pending += [
            found for owner in owners for found in program.member(owner, "construct") if isinstance(found, ast.AST)
        ]
    compiled = known[key] = set()
    while pending:
        if (function := pending.pop()) not in compiled:
            compiled.add(function)
            for call in (node for node in ast.walk(function) if isinstance(node, ast.Call)):
                pending += _functions(program, call.func)
    return compiled


def _given_to_jit(program: Program, module: Module) -> Iterator[ast.AST]:
    for function in module.nodes(ast.FunctionDef):
        for decorator in function.decorator_list:
            if set(program.apis(decorator.func if isinstance(decorator, ast.Call) else decorator)) & set(_COMPILERS):
                yield function
    for call in module.nodes(ast.Call):
        if call.args and set(program.apis(call.func)) & set(_COMPILERS):
            yield from _functions(program, call.args[0])


def _functions(program: Program, callee: ast.expr) -> list[ast.AST]:
    """What a call of `callee` runs, also through a gradient transform."""
    callees = [callee]
    for value in program.values(callee):
        if isinstance(value, ast.Call) and value.args and set(program.apis(value.func)) & set(GRADIENTS):
            callees.append(value.args[0])
    return [found for one in callees for found in program.callees(one)]


def _is_in_graph_mode(program: Program, modules: set[Module]) -> bool:
    calls = [
        call for module in modules for call in module.nodes(ast.Call) if "ms.set_context" in program.apis(call.func)
    ]
    modes = [keyword.value for call in calls for keyword in call.keywords if keyword.arg == "mode"]
    return any("ms.GRAPH_MODE" in program.apis(mode) or ast.unparse(mode) == "0" for mode in modes)
