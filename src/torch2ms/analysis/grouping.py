"""Which file an import refers to, and which files belong to one program."""

from __future__ import annotations

import ast
import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping

from .syntax import bare_code, callee_name, nodes_in, statements_in

_IMPORT = re.compile(
    r"\n[ \t]*(?:from[ \t]+(\.*)[ \t]*([\w.]*)[ \t]+import[ \t]*(\([^)]*\)|(?:.*\\\n)*.*)|import[ \t]+(.*))"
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
        return None if name.partition(".")[0] in sys.stdlib_module_names else self._find_elsewhere(relative)

    def _find_elsewhere(self, relative: str) -> str | None:
        """A module in a folder that is added to the path, such as `src`; or the project is itself the package."""
        candidates = self._by_last_part.get(posixpath.basename(relative), [])
        found = [stem for stem in candidates if stem.endswith(f"/{relative}")]
        found = [stem for stem in found if stem[: -len(relative) - 1] not in self.files]
        if len(found) == 1:
            return found[0]
        inner = relative.partition("/")[2]
        return inner if "" in self.files and inner and inner in self else None


def _files_of(index: ModuleIndex, path: str, level: int, name: str) -> Iterator[str]:
    """The module's file, and those of the packages around it."""
    stem = index.find(path, level, name)
    while stem is not None:
        if stem in index.files:
            yield index.files[stem]
        stem = posixpath.dirname(stem) if stem else None


def _imported_files(path: str, code: str, index: ModuleIndex) -> Iterable[str]:
    for dots, package, names, plain in _IMPORT.findall(f"\n{code}"):
        if plain:
            wanted = re.findall(r"[\w.]+", plain)
        else:
            wanted = [package, *(f"{package}.{name}".lstrip(".") for name in re.findall(r"\w+", names))]
        yield from (file for name in wanted for file in _files_of(index, path, len(dots), name))


def programs(texts: Mapping[str, str], index: ModuleIndex) -> list[list[str]]:
    """Group the paths so that no file imports one in another group. Only one group's trees are in memory at once."""
    if len(texts) > 1:
        texts = {path: bare_code(text) for path, text in texts.items()}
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


def _imports(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """The leading dots and the name of each module that may be imported by a statement at any depth."""
    for node in statements_in(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.level, node.module or ""
            yield from ((node.level, f"{node.module or ''}.{alias.name}".lstrip(".")) for alias in node.names)


def _loaded_by_name(tree: ast.Module) -> Iterator[tuple[int, str]]:
    for node in nodes_in(tree):
        if type(node) is ast.Call and callee_name(node) in ("import_module", "__import__"):
            texts = (inner.value for inner in nodes_in(node) if isinstance(inner, ast.Constant))
            yield from ((0, text) for text in texts if isinstance(text, str) and re.fullmatch(r"\w[\w.]*", text))


def concerned(
    files: Mapping[str, tuple[str, ast.Module]], index: ModuleIndex, is_pytorch: Callable[[str], bool]
) -> set[str]:
    """Of these texts and trees: those that import PyTorch, directly or not, and all that those import."""
    imported: dict[str, set[str]] = {}
    importers: dict[str, set[str]] = {}
    direct = set()
    for path, (text, tree) in files.items():
        by_name = _loaded_by_name(tree) if any(call in text for call in _LOADS_BY_NAME) else ()
        imported[path] = set()
        for level, name in {*_imports(tree), *by_name}:
            found = set(_files_of(index, path, level, name))
            imported[path] |= found
            if not level and not found and is_pytorch(name):
                direct.add(path)
        for other in imported[path]:
            importers.setdefault(other, set()).add(path)
    return _reached(_reached(direct, importers), imported)


def _reached(start: set[str], edges: Mapping[str, set[str]]) -> set[str]:
    reached, pending = set(start), list(start)
    while pending:
        fresh = edges.get(pending.pop(), set()) - reached
        reached |= fresh
        pending += fresh
    return reached
