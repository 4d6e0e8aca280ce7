"""What a recording may start by itself: a script of the port, or a model that the port's names build from literals.

A recording may come from anyone, and its command is text that the port's worker would run.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable
from pathlib import Path

from ..diagnostics import Torch2msError
from ..project.documents import read_sources
from ..project.problems import BadFile, parse
from .command import Command

#: Syntax that runs nothing but the calls that it holds.
_PLAIN = (ast.Call, ast.keyword, ast.Constant, ast.Tuple, ast.List, ast.Dict, ast.UnaryOp, ast.unaryop, ast.Load)


def check_recorded(recording: Path, command: Command, port: Path) -> None:
    """Refuse a command, taken from the recording, that reaches beyond the port in `port`."""
    if command.model:
        file, _, expression = command.model.partition(".py:")
        if not _is_plain(ast.parse(expression, mode="eval").body, _foreign_names(port, f"{file}.py")):
            raise Torch2msError(
                f"{recording}: its model, {command.model!r}, does more than call the port's own names, "
                "so it is not run; if you trust it, give it with --port-model"
            )
        return
    folder = (port / command.cwd).resolve()
    is_module = command.script[0] == "-m"
    if not folder.is_relative_to(port) or (is_module and not _has_module(command.script[1], folder, port)):
        raise Torch2msError(
            f"{recording}: its command, {command.script!r} in {command.cwd!r}, starts code outside the port, "
            "so it is not run; if you trust it, give it with --port-script"
        )


def _has_module(name: str, *folders: Path, is_there: Callable[[Path], bool] = Path.is_file) -> bool:
    path = "/".join(filter(str.isidentifier, name.split(".")))
    places = [folder / top for folder in folders for top in (".", "src")]
    return any(is_there(place / f"{path}{ending}") for place in places for ending in (".py", "/__main__.py", ""))


def _foreign_names(port: Path, file: str) -> set[str]:
    """Python's own names, and what the file imports from other libraries than MindSpore."""
    try:
        nodes = list(ast.walk(parse(read_sources(port, [file]).get(file, ""))))
    except BadFile:
        nodes = []  # the worker cannot import it either
    names = set(vars(builtins)) - {"dict", "list", "tuple", "range"}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            is_own = _has_module(node.module, port, (port / file).parent, is_there=Path.exists)
            if not is_own and node.module.partition(".")[0] != "mindspore":
                names.update(alias.asname or alias.name for alias in node.names)
    return names


def _is_plain(expression: ast.expr, foreign: set[str]) -> bool:
    """After `from library import *`, any name may be the library's."""

    def is_allowed(node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute):  # `nn.ReLU` or `Net.small`, but no path through a module to `os.system`
            owner = getattr(node.value, "id", "")
            return (owner == "nn" or owner[:1].isupper()) and not node.attr.startswith("_")
        if isinstance(node, ast.Name):
            return not ({node.id, "*"} & foreign or node.id.startswith("__"))
        return isinstance(node, _PLAIN)

    return all(map(is_allowed, ast.walk(expression)))
