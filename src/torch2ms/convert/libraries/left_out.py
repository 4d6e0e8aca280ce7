"""The parts of the libraries that a port does not get. Reaching one must raise, and say how to add it."""

from __future__ import annotations

from collections.abc import Container, Iterator

from .choice import Choice

_PLACEHOLDER = '''"""Left out of this port. It only lists its names, for a package that searches its folder for them."""

__all__ = [
{names}]
'''


def _outermost(module: str, reached: Container[str]) -> str:
    while module.rpartition(".")[0] not in reached:
        module = module.rpartition(".")[0]
    return module


def left_out_parts(choice: Choice) -> dict[str, set[str]]:
    """The outermost of them, each with the names that are defined in it."""
    reached, found = set(choice.modules), dict[str, set[str]]()
    for library in choice.declarations.libraries.values():
        parts = {module: _outermost(module, reached) for module in library.modules if module not in reached}
        found |= {part: set() for part in parts.values()}
        for name, modules in choice.declarations.definers(library).items() if parts else ():
            for module in modules if name.isidentifier() and not name.startswith("__") else ():
                if module in parts:
                    found[parts[module]].add(name)
    return found


def placeholders(choice: Choice) -> Iterator[tuple[str, str]]:
    """A file for each that a lazy package would export names from."""
    declarations, reached = choice.declarations, set(choice.modules)
    exported: dict[str, set[str]] = {}
    for library in declarations.libraries.values():
        for module in (module for module in library.modules if module not in reached):
            stars = declarations.outline(_outermost(module, reached).rpartition(".")[0]).stars
            if (part := _outermost(module, reached)) in stars:
                exported.setdefault(part, set()).update(declarations.definers(library).get(f"{module}:", ()))
    for part, names in exported.items():
        listing = "".join(f'    "{name}",\n' for name in sorted(names))
        yield f"{part.replace('.', '/')}.py", _PLACEHOLDER.format(names=listing)
