"""Which classes and functions a checkpoint may refer to: the project's own, and MindSpore's layers and operators."""

from __future__ import annotations

import ast
import importlib
import os
import sys
import sysconfig
import types
from pathlib import Path
from typing import Any

_SUPPORT = __name__.rsplit(".", 2)[0]
_FRAMEWORK = tuple(
    f"mindspore.{part}" for part in ("nn", "ops", "mint", "numpy", "experimental.optim", "common.init", "common.param")
)
_RUN_CODE = ("Custom", "PyFunc", "PyExecute")  # operators that take code as an argument
#: What the program has declared safe, by its dotted name in a file.
_declared: dict[str, Any] = {}


def is_support_code(module: str) -> bool:
    return module.startswith(f"{_SUPPORT}.") and not module.startswith(f"{_SUPPORT}.checkpoint")


def find_definition(module: str, name: str) -> Any:
    """The class or function that a checkpoint names, or None if there is none that it may use."""
    found: Any = _declared.get(f"{module}.{name}")
    if found is None:
        if module not in sys.modules and _project_defines(module, name):
            importlib.import_module(module)
        found = sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, "__dict__", {}).get(part)
    if not isinstance(found, (type, types.FunctionType)):
        return None
    home = found.__module__ or ""
    if home.startswith(_FRAMEWORK):
        return None if found.__name__.startswith(_RUN_CODE) else found
    if home.startswith(f"{_SUPPORT}."):
        return found if is_support_code(home) else None
    is_mapping = isinstance(found, type) and issubclass(found, dict)  # EasyDict and the like
    return found if is_mapping or _is_project(home) else None


def _is_project(module: str) -> bool:
    if module == "__main__" or ("." in _SUPPORT and module.partition(".")[0] == _SUPPORT.partition(".")[0]):
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None:
        return False
    path = Path(file).resolve()
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not is_installed and Path(sysconfig.get_path("stdlib")).resolve() not in path.parents


def _project_defines(module: str, name: str) -> bool:
    """A file beside the script, or beside this package, has the class. A script may load a model it never imports."""
    if not all(part.isidentifier() for part in module.split(".")):
        return False
    for folder in (Path(sys.path[0] or os.curdir), Path(__file__).parents[_SUPPORT.count(".") + 2]):
        stem = folder.joinpath(*module.split("."))
        for file in (stem.with_suffix(".py"), stem / "__init__.py"):
            is_ours = folder.name not in ("site-packages", "dist-packages") or module.startswith(_SUPPORT.split(".")[0])
            if is_ours and file.is_file():
                nodes = ast.walk(ast.parse(file.read_bytes()))
                return any(isinstance(node, ast.ClassDef) and node.name == name.split(".")[0] for node in nodes)
    return False
