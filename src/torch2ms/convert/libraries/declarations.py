"""Follow a dotted name through the libraries' imports to what defines it."""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ... import rules
from ...analysis.outside import Declared
from ...project.documents import read_document
from ...project.problems import BadFile
from ...rules.libraries import NEVER_CONVERTED, library_remedy
from .cache import remembered
from .installed import Environment, Library
from .outline import Outline, outline

_DEFINITION = re.compile(rb"^(?:(?:class|def) (\w+)|(\w+)(?::[^=\n]+)? = )", re.MULTILINE)
_ALL = re.compile(rb"^__all__ = \[([^\]]*)", re.MULTILINE)
#: Of more `import *` than this, only those are read below which the name is defined.
_MOST_STARS = 20
#: Of names, and of classes' ancestors.
_DEEPEST = 40


class Found(NamedTuple):
    """`name` is the dotted name at the end of the trail of modules."""

    name: str
    trail: tuple[str, ...]
    exists: bool = True
    bases: list[str] | None = None
    is_assigned: bool = False


class Declarations:
    """Answers the analysis for the libraries that are converted. It can look into any that is installed."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.libraries: dict[str, Library] = {}
        self._found: dict[str, Found] = {}
        self.outline, self.declared = cache(self._outline), cache(self._declared)
        self.needs_pytorch, self.definers = cache(self._needs_pytorch), cache(self._find_definers)

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned worker finds the answers again, since the caches cannot be pickled."""
        return Declarations, (self.environment,), {"libraries": self.libraries}

    def covers(self, name: str) -> bool:
        return name.partition(".")[0] in self.libraries

    def lacks(self, name: str) -> bool:
        return not self.covers(name) and self.needs_pytorch(name.partition(".")[0])

    def _needs_pytorch(self, root: str) -> bool:
        if root in sys.stdlib_module_names or root in ("torch", "torchvision", "torch2ms", "builtins"):
            return False
        if root in NEVER_CONVERTED or library_remedy(root):
            return True
        library = self.environment.find(root)
        if library and not library.distribution:
            return any(self.outline(module).imports_torch for module in list(library.modules))
        return bool(library) and any(each.name == "torch" for each in library.requirements)  # type: ignore[union-attr]

    def library_of(self, name: str) -> Library | None:
        root = name.partition(".")[0]
        return None if root in sys.stdlib_module_names or rules.is_torch(name) else self.environment.find(root)

    def path_of(self, module: str) -> Path | None:
        library = self.library_of(module)
        return library.path.parent / file if library and (file := library.modules.get(module)) else None

    def package_of(self, module: str) -> str:
        path = self.path_of(module)
        return module.rpartition(".")[0] if path and path.name != "__init__.py" else module

    def _outline(self, module: str) -> Outline:
        def read(path: Path) -> dict:
            try:
                return asdict(outline(read_document(path).text, module, self.package_of(module)))
            except (BadFile, OSError):
                return {}

        path = self.path_of(module)
        return Outline(**remembered(f"outline {module} {_stamp(path)}", lambda: read(path))) if path else Outline()

    def _find_definers(self, library: Library) -> dict[str, list[str]]:
        """The modules that define each top-level name. A search of the text is ten times as fast as parsing it.

        Under `module:` come the names that the module's `__all__` lists.
        """
        paths = {module: library.path.parent / file for module, file in library.modules.items() if file}

        def search() -> dict[str, list[str]]:
            found = defaultdict(list)
            for module, path in paths.items():
                text = path.read_bytes() if path.is_file() else b""
                for name in {b"".join(match) for match in _DEFINITION.findall(text)}:
                    found[name.decode()].append(module)
                for listed in _ALL.findall(text):
                    found[f"{module}:"] += re.findall(r"""["'](\w+)["']""", listed.decode("ascii", "replace"))
            return found

        return remembered(f"definers {' '.join(map(_stamp, paths.values()))}", search)

    def follow(self, name: str) -> Found:
        if name not in self._found:
            self._found[name] = Found(name, (), exists=False)  # for imports that lead back to it
            if name.count(".") < _DEEPEST:
                self._found[name] = self._follow(name)
        return self._found[name]

    def _follow(self, name: str) -> Found:
        library = self.library_of(name)
        if library is None:
            return Found(name, ())
        module, *parts = name.split(".")
        trail: tuple[str, ...] = ()
        while parts:
            part, *parts = parts
            trail, declared, inner = (*trail, module), self.outline(module), f"{module}.{part}"
            meaning = declared.names.get(part, inner)
            if inner in library.modules and (meaning == inner or parts):
                module = inner
            elif isinstance(meaning, str):
                is_unbound = meaning == inner
                found = self._behind_stars(library, module, part) if is_unbound else self.follow(meaning)
                last = self.follow(".".join([found.name, *parts])) if parts and found.exists else found
                whole = tuple(dict.fromkeys((*trail, *found.trail, *last.trail)))
                return last._replace(trail=whole, is_assigned=found.is_assigned or part in declared.aliases)
            else:
                return Found(".".join([inner, *parts]), trail, bases=None if parts else meaning)
        return Found(module, (*trail, module))

    def _behind_stars(self, library: Library, module: str, name: str) -> Found:
        """A name that the module does not bind itself. A lazy package may give any that is defined below it."""
        declared = self.outline(module)
        stars = declared.stars[::-1]
        is_lazy = declared.loads_by_name or "__getattr__" in declared.names
        definers = self.definers(library).get(name, []) if is_lazy or len(stars) > _MOST_STARS else []
        if len(stars) > _MOST_STARS:
            stars = [star for star in stars if any(f"{each}.".startswith(f"{star}.") for each in definers)]
        below = [each for each in definers if each.startswith(f"{module}.")]
        for origin in stars + below * (len(below) == 1):
            if rules.is_torch(origin) and rules.find(f"{origin}.{name}"):
                return Found(f"{origin}.{name}", ())
            if self.library_of(origin) and (found := self.follow(f"{origin}.{name}")).exists:
                return found
        return Found(f"{module}.{name}", (), exists=False)

    def _declared(self, name: str, depth: int = 0) -> Declared:
        found = self.follow(name)
        if rules.is_torch(found.name):
            rule = rules.find(found.name)
            api = rule.api if rule else found.name
            is_layer = rules.is_layer(api)
            torch_name = "" if found.is_assigned else found.name
            return Declared(True, torch_name, is_layer, is_layer, "" if api == "torch.nn.Module" else api)
        if found.bases is None or depth > _DEEPEST:
            return Declared(found.exists)
        bases = [self.declared(base, depth + 1) for base in found.bases if self.covers(base) or rules.is_torch(base)]
        return Declared(
            exists=True,
            is_class=True,
            is_module=any(base.is_module for base in bases),
            api=next((base.api for base in bases if base.api), ""),
            has_unknown_base="" in found.bases
            or any(base.has_unknown_base or not (base.is_class or base.api) for base in bases),
        )


def _stamp(path: Path | None) -> str:
    status = path.stat() if path and path.is_file() else None
    return f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if status else ""
