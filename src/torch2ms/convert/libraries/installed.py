"""Find a library in a Python environment or a folder, without importing it."""

from __future__ import annotations

import importlib.machinery
import json
import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ...diagnostics import Torch2msError
from ...project.walk import MAX_DEPTH, MAX_FILES

#: Asks a Python where it looks. Finding a top-level name imports nothing, and also serves editable installs.
_ASK = """
import importlib.util, json, sys
del sys.path[:not sys.path[0]]
specs = filter(None, map(importlib.util.find_spec, sys.argv[1:]))
places = {s.name: next(iter(s.submodule_search_locations or ()), s.origin) for s in specs}
print(json.dumps([sys.path, places]))
"""
_COMPILED = re.compile(r".*\.(so|pyd|dll|dylib)(\.[\d.]+)?")
_NOT_TAKEN = (".pyc", ".pyi", ".pyx")


@dataclass(eq=False)
class Library:
    """One top-level package or module."""

    name: str
    path: Path
    distribution: metadata.Distribution | None = None
    #: It is not built on PyTorch, and is converted only since a part of it uses PyTorch for a library that is.
    is_helper: bool = False

    @cached_property
    def version(self) -> str:
        return self.distribution.version if self.distribution else ""

    @cached_property
    def files(self) -> list[str]:
        """Relative to the folder that holds the library."""
        found, start = [] if self.path.is_dir() else [self.path.name], len(str(self.path.parent)) + 1
        for folder, folders, names in os.walk(self.path):
            folders[:] = [name for name in folders if name != "__pycache__" and not name.startswith(".")]
            found += [
                f"{folder[start:]}/{name}".replace(os.sep, "/") for name in names if not name.endswith(_NOT_TAKEN)
            ]
            if len(found) > MAX_FILES or folder[start:].count(os.sep) > MAX_DEPTH:
                limits = f"{MAX_FILES:,} files or {MAX_DEPTH} levels of folders"
                raise Torch2msError(f"{self.path}: has more than {limits}, the limit for a library")
        return sorted(found)

    @cached_property
    def modules(self) -> dict[str, str]:
        """Each module's file, by dotted name. A package without `__init__.py` has an empty one."""
        found: dict[str, str] = {}
        for file in (file for file in self.files if file.endswith(".py")):
            parts = file.removesuffix(".py").removesuffix("/__init__").split("/")
            found |= {name: found.get(name, "") for name in (".".join(parts[:n]) for n in range(1, len(parts)))}
            found[".".join(parts)] = file
        return found

    @cached_property
    def compiled(self) -> dict[str, str]:
        return {file.partition(".")[0].replace("/", "."): file for file in self.files if _COMPILED.fullmatch(file)}

    @cached_property
    def requirements(self) -> list[Requirement]:
        """What it needs with no extra."""
        return [each for each in self._listed if "extra" not in str(each.marker)]

    @cached_property
    def needed_with_pytorch(self) -> set[str]:
        """The distributions that `pip install NAME[torch]` adds."""
        return {canonicalize_name(each.name) for each in self._listed if 'extra == "torch"' in str(each.marker)}

    @cached_property
    def _listed(self) -> list[Requirement]:
        try:
            return list(map(Requirement, (self.distribution.requires if self.distribution else None) or ()))
        except InvalidRequirement:
            return []


@dataclass
class Environment:
    paths: list[str]
    #: Where some libraries are, as the user or the environment's own finders say.
    places: dict[str, str]
    _found: dict[str, Library | None] = field(default_factory=dict)

    def find(self, name: str) -> Library | None:
        if name not in self._found:
            spec = importlib.machinery.PathFinder.find_spec(name, self.paths)
            place = self.places.get(name) or (spec and next(iter(spec.submodule_search_locations or ()), spec.origin))
            path = Path(place) if place and os.path.exists(place) else None
            self._found[name] = Library(name, path, self._distribution(name, path)) if path else None
        return self._found[name]

    def _distribution(self, name: str, path: Path) -> metadata.Distribution | None:
        beside = _owners(str(path.parent), self._folders).get(name)
        if beside or name not in self.places:
            return beside
        named = metadata.distributions(name=name, path=self.paths)  # an editable install
        return next((each for each in named if path.parent.name and _is_installed_from(each, path)), None)

    @cached_property
    def _folders(self) -> dict[str, dict[str, metadata.Distribution]]:
        return {}


def _is_installed_from(distribution: metadata.Distribution, path: Path) -> bool:
    origin = distribution.read_text("direct_url.json") or ""
    return any(f'"{folder.as_uri()}"' in origin for folder in path.parents[:3])


def _owners(folder: str, known: dict[str, dict[str, metadata.Distribution]]) -> dict[str, metadata.Distribution]:
    """The distribution of each top-level name in a folder."""
    if folder not in known:
        known[folder] = {}
        for each in metadata.distributions(path=[folder]):
            names = re.findall(r"^(\w+)(?:/|\.py,)", each.read_text("RECORD") or "", re.MULTILINE)
            names += (each.read_text("top_level.txt") or "").split()
            names = names or [canonicalize_name(each.metadata["Name"] or "").replace("-", "_")]
            known[folder] |= dict.fromkeys(names, each)
    return known[folder]


def environment(python: str, names: list[str], folders: Mapping[str, Path]) -> Environment:
    """`folders` has the libraries whose place the user has named."""
    try:
        run = subprocess.run([python, "-c", _ASK, *names], capture_output=True, text=True, check=True, timeout=60)
        paths, places = json.loads(run.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError, subprocess.SubprocessError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it does not answer as a Python does"
        raise Torch2msError(f"{python}: cannot tell where its libraries are: {cause}") from error
    beside = [str(folder.parent) for folder in folders.values()]
    return Environment([*beside, *paths], places | {name: str(folder) for name, folder in folders.items()})
