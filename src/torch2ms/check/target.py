"""What a program runs on: the device that it asks for, and the mends that its `ms_support` makes."""

from __future__ import annotations

import ast
from contextlib import suppress

from ..project.documents import read_document
from ..project.problems import BadFile, parse
from .modules import Module
from .program import Program, last_name

_DEVICES = ("CPU", "GPU", "Ascend")


def devices(program: Program, modules: set[Module]) -> set[str]:
    """Those that it sets, or has as an option's default. The CPU if it names none."""
    given: list[ast.expr] = []
    for call in (call for module in modules for call in module.nodes(ast.Call)):
        given += [keyword.value for keyword in call.keywords if keyword.arg in ("device_target", "default")]
        given += call.args[:1] if last_name(call.func) == "set_device" else []
    return {name for node in given for value in program.values(node) for name in _named(value)} or {"CPU"}


def is_guarded(program: Program, node: ast.AST) -> bool:
    """It runs only on some devices, or its failure is caught."""
    for outer in program.modules.ancestors(node):
        if isinstance(outer, ast.Try) and outer.handlers:
            return True
        if isinstance(outer, ast.If | ast.IfExp):
            tested = (value for part in ast.walk(outer.test) for value in program.values(part))
            if any(_named(part) for value in tested if isinstance(value, ast.expr) for part in ast.walk(value)):
                return True
    return False


def _named(value: object) -> list[str]:
    return [name for name in _DEVICES if isinstance(value, ast.Constant) and value.value == name]


def mends(modules: set[Module]) -> set[str]:
    """The functions that the program's `ms_support` calls when it is imported."""
    importers = [module for module in modules if imports_support(module)]
    found = set()
    for path in {folder / "ms_support/__init__.py" for module in importers for folder in module.path.parents}:
        with suppress(BadFile):
            statements = parse(read_document(path).text).body if path.is_file() else []
            found |= {last_name(getattr(each.value, "func", each)) for each in statements if type(each) is ast.Expr}
    return found


def imports_support(module: Module) -> bool:
    return any("ms_support" in name.split(".") for _, name in module.imported())
