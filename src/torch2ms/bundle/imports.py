"""The imports of a generated file, in the order and the layout that isort and ruff expect by default."""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Callable

_WIDTH = 88


def by_type(name: str, fold: Callable[[str], str] = str.lower) -> tuple[int, list[str | int]]:
    """Sorts constants before classes, and classes before functions."""
    rank = 0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2
    return rank, _naturally(fold(name))


def _naturally(text: str) -> list[str | int]:
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", text)]


def _by_distance(module: str) -> tuple[int, list[str | int]]:
    name = module.lstrip(".")
    return len(name) - len(module), _naturally(name.lower())


class Imports:
    def __init__(self) -> None:
        #: As they follow `import`, with their aliases.
        self.modules: set[str] = set()
        self.members: dict[str, set[str]] = defaultdict(set)

    def text(self) -> str:
        """The standard library, other packages, and `ms_support` itself."""
        blocks: list[str] = ["", "", "", ""]
        lines = [(name, f"import {name}\n") for name in sorted(self.modules, key=_by_distance)]
        lines += [(name, _from(name, self.members[name])) for name in sorted(self.members, key=_by_distance)]
        for name, line in lines:
            package = name.partition(" ")[0].partition(".")[0]
            blocks[
                0 if package == "__future__" else 1 if package in sys.stdlib_module_names else 3 - bool(package)
            ] += line
        return "\n".join(filter(None, blocks))


def _from(module: str, names: set[str]) -> str:
    """A name with an alias has a statement of its own."""
    plain = sorted((name for name in names if " " not in name), key=by_type)
    groups = [plain] * bool(plain) + [[name] for name in names if " " in name]
    text = ""
    for group in sorted(groups, key=lambda group: by_type(group[0].partition(" ")[0])):
        line = f"from {module} import {', '.join(group)}"
        listed = "".join(f"    {name},\n" for name in group)
        text += f"{line}\n" if len(line) <= _WIDTH else f"from {module} import (\n{listed})\n"
    return text


def module_text(docstring: str, imports: Imports, body: str) -> str:
    first = next((line for line in body.split("\n") if not line.startswith("#")), "")
    gap = "\n\n" if first.startswith(("def ", "class ", "@")) else "\n"
    head = "\n".join(filter(None, [f"{docstring.strip()}\n", imports.text()]))
    return head + gap + body if body.strip() else head
