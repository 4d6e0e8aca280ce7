"""The import statements for the libraries that templates name."""

from __future__ import annotations

MODULES = {"ms": "mindspore", "mnp": "mindspore.numpy", "np": "numpy"}
MODULES |= {name: name for name in ("builtins", "contextlib", "math", "multiprocessing")}
_FROM_MINDSPORE = ("amp", "mint", "nn", "ops")


def import_lines(aliases: dict[str, str]) -> list[str]:
    """The statements that bind each of these libraries to its alias."""

    def named(name: str, alias: str) -> str:
        return name if name == alias else f"{name} as {alias}"

    lines = sorted(f"import {named(module, aliases[name])}" for name, module in MODULES.items() if name in aliases)
    members = [named(name, aliases[name]) for name in _FROM_MINDSPORE if name in aliases]
    groups = [", ".join(filter(str.isidentifier, members)), *(member for member in members if " as " in member)]
    lines += [f"from mindspore import {group}" for group in sorted(groups) if group]
    if "initializer" in aliases:
        lines.append(f"from mindspore.common import {named('initializer', aliases['initializer'])}")
    return lines
