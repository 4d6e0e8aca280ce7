"""Which file an import refers to, and which files belong to one program."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Mapping

_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+(\.*)[ \t]*([\w.]*)[ \t]+import[ \t]*(\([^)]*\)|(?:.*\\\n)*.*)|import[ \t]+(.*))", re.M
)
_LOADS_BY_NAME = ("import_module(", "__import__(", "spec_from_file_location(")
#: A project with more characters than this is never analysed as one program merely because it imports by name.
_LARGEST_GUESS = 3_000_000


class ModuleIndex:
    """The project's modules and packages, by their paths without `.py`."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.files: dict[str, str] = {}
        self.folders: set[str] = set()
        self._by_last_part: dict[str, list[str]] = {}
        for path in paths:
            stem = path.removesuffix(".py")
            self.files[posixpath.dirname(stem) if posixpath.basename(stem) == "__init__" else stem] = path
            while path := posixpath.dirname(path):
                self.folders.add(path)
        for stem in sorted({*self.files, *self.folders}):
            self._by_last_part.setdefault(posixpath.basename(stem), []).append(stem)

    def __contains__(self, stem: str) -> bool:
        return stem in self.files or stem in self.folders

    def find(self, importer: str, level: int, name: str) -> str | None:
        """The stem of the module that `importer` gets by importing `name` with `level` leading dots."""
        relative = name.replace(".", "/")
        folder = posixpath.dirname(importer)
        if level:
            for _ in range(level - 1):
                folder = posixpath.dirname(folder)
            stem = posixpath.join(folder, relative).rstrip("/")
            return stem if stem in self or not relative else None
        if name.partition(".")[0] in ("torch", "torchvision"):
            return None
        while True:  # a script's own folder, or one above it, is on the path
            if (stem := posixpath.join(folder, relative)) in self and self.files.get(stem) != importer:
                return stem
            if not folder:
                break
            folder = posixpath.dirname(folder)
        return self._find_elsewhere(relative)

    def _find_elsewhere(self, relative: str) -> str | None:
        """A module in a folder that is added to the path, such as `src`; or the project is itself the package."""
        candidates = self._by_last_part.get(posixpath.basename(relative), [])
        found = [stem for stem in candidates if stem.endswith(f"/{relative}")]
        found = [stem for stem in found if stem[: -len(relative) - 1] not in self.files]
        if len(found) == 1:
            return found[0]
        inner = relative.partition("/")[2]
        return inner if "" in self.files and inner and inner in self else None


def _imported_files(path: str, text: str, index: ModuleIndex) -> Iterable[str]:
    for dots, package, names, plain in _IMPORT.findall(text):
        if plain:
            wanted = re.findall(r"[\w.]+", plain.partition("#")[0])
        else:
            wanted = [package, *(f"{package}.{name}".lstrip(".") for name in re.findall(r"\w+", names))]
        for name in wanted:
            stem = index.find(path, len(dots), name)
            while stem is not None:
                if stem in index.files:
                    yield index.files[stem]
                stem = posixpath.dirname(stem) if stem else None


def programs(texts: Mapping[str, str], index: ModuleIndex) -> list[list[str]]:
    """Group the paths so that no file imports one in another group. Only one group's trees are in memory at once."""
    if sum(map(len, texts.values())) < _LARGEST_GUESS and any(
        call in text for text in texts.values() for call in _LOADS_BY_NAME
    ):
        return [list(texts)]
    leader = {path: path for path in texts}

    def root(path: str) -> str:
        while leader[path] != path:
            leader[path] = path = leader[leader[path]]
        return path

    for path, text in texts.items():
        for other in _imported_files(path, text, index):
            leader[root(other)] = root(path)
    groups: dict[str, list[str]] = {}
    for path in texts:
        groups.setdefault(root(path), []).append(path)
    return list(groups.values())
