"""Where `ms_support` lies in a port, and how each file finds it."""

from __future__ import annotations

import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..analysis.syntax import bare_code
from .imports import RELATIVE, imported_names

PLAIN_IMPORT = "import ms_support"

_HOLDER = "_port"
_NOT_SHIPPED = {"tests", "test", "testing", "examples", "docs", "scripts", "tools", "benchmarks", "demo", "configs"}
_NEVER_LOCAL = sys.stdlib_module_names | {"torch", "torchvision", "numpy"}
#: With these a file may import any other of its package or, if it is in none, of the project.
_IMPORT_ANYTHING = {RELATIVE, "importlib", "runpy"}
_TEST_FILE = re.compile(r"(?:.*/)?(?:test_[^/]*|[^/]*_test|conftest)\.py")

_POINTER = '''"""Lets programs started in this folder import the port's one ms_support package."""

import importlib.util
import sys
from pathlib import Path

if __name__ {test}:
    path = Path(__file__).resolve().parent / {path}
    spec = importlib.util.spec_from_file_location(__name__, path)
    package = sys.modules[__name__] = importlib.util.module_from_spec(spec)
'''
_LOAD = "    spec.loader.exec_module(package)\n"
_LOAD_ONCE = """    # The library knows the package by a longer name. It holds state, so both must be one module.
    sys.modules[__name__] = sys.modules.setdefault({name}, package)
    if sys.modules[__name__] is package:
        spec.loader.exec_module(package)
"""


class Earlier(NamedTuple):
    """The folder in which an earlier run put `ms_support`, and whether the port's code has been edited since."""

    home: str
    is_edited: bool


@dataclass(frozen=True)
class Layout:
    #: What each file imports.
    imports: Mapping[str, frozenset[str]]
    #: The folder that holds `ms_support`: empty for the port's root, else ending in a slash.
    home: str = ""
    #: The name of the library's top package, which is that folder. None for a program.
    package: str | None = None
    #: Some of the package's files import their neighbours by bare names, so they are also used outside it.
    is_loose: bool = False
    #: If the top package is the port's own, made to hold `ms_support`: the library's package that it is shipped with.
    beside: str | None = None
    #: The folders of the packages that the top package imports. Each has a pointer, since to import it would go round.
    guests: tuple[str, ...] = ()
    #: The project has become a library, and `ms_support` stays outside its packages.
    is_unshipped: bool = False

    def support_import(self, name: str, text: str) -> str:
        """The statement that binds `ms_support` in a file."""
        if self.package is None or name.lower().endswith(".ipynb"):
            return PLAIN_IMPORT
        if name.startswith(self.guests):
            return _relative_import(name, _package_of(name, self.imports))
        # A file that edits sys.path may not reach the package yet where the import goes.
        text = bare_code(text)
        can_name_it = "sys.path" not in text
        names_it = can_name_it and re.search(rf"^(?:from|import) {re.escape(self.package)}\b", text, re.MULTILINE)
        if name.startswith(self.home) and (RELATIVE in self.imports[name] or not names_it):
            return _relative_import(name, self.home)
        is_shipped = _package_of(name, self.imports)
        return f"from {self.package} import ms_support" if names_it or (is_shipped and can_name_it) else PLAIN_IMPORT

    def is_shipped(self, name: str) -> bool:
        """The file lies in a package of a library."""
        return self.package is not None and (name.startswith(self.home) or bool(_package_of(name, self.imports)))

    def starts_alone(self, name: str, statement: str) -> Literal["never", "as a script", "always"]:
        """When a package's file must find `ms_support` also if it is run, or imported, outside the package."""
        needs_package = RELATIVE in self.imports[name] and not self.is_loose
        is_outside = not name.startswith((self.home, *self.guests))
        if is_outside:
            needs_package |= bool({self.package, self.beside} & self.imports[name])
        if statement == PLAIN_IMPORT or needs_package or not (is_outside or statement.startswith("from .")):
            return "never"
        return "always" if self.is_loose else "as a script"

    def pointers(self, scripts: Iterable[str], plain_users: set[str], users: set[str]) -> dict[str, str]:
        """A small `ms_support.py` for each folder whose programs reach a plain import, and for guests among `users`."""
        started = {*scripts, *filter(_TEST_FILE.fullmatch, self.imports)}
        folders = {_folder(name) for name in started & self.importers_of(plain_users)}
        folders |= set(map(self._above_packages, folders))
        if plain_users and self.package is not None and self.home:
            folders.add("")
        load = _LOAD_ONCE.format(name=_quoted(f"{self.package}.ms_support")) if self.package else _LOAD
        package = f"/{self.home}ms_support/__init__.py"
        tests = dict.fromkeys(folders - {self.home}, '== "ms_support"')
        for guest in self.guests:
            if any(name.startswith(guest) for name in users):
                tests[guest] = f'in ("ms_support", {_quoted(_package_name(guest) + ".ms_support")})'
        return {
            f"{folder}ms_support.py": _POINTER.format(test=test, path=_quoted(posixpath.relpath(package, f"/{folder}")))
            + load
            for folder, test in sorted(tests.items())
        }

    def importers_of(self, names: set[str]) -> set[str]:
        """These files, and all that may import them, directly or not."""
        reached, fresh = set(names), set(names)
        concerned = {self._top_package(name) for name in names}
        while fresh:
            words = {word for name in fresh for word in name.removesuffix(".py").split("/")}
            fresh = {
                name
                for name, imports in self.imports.items()
                if name not in reached
                and (imports & words or (imports & _IMPORT_ANYTHING and self._top_package(name) in {"", *concerned}))
            }
            concerned.update(map(self._top_package, fresh))
            reached |= fresh
        return reached

    def _top_package(self, name: str) -> str:
        """The folder of the outermost package around a file; empty if it is in none."""
        above = self._above_packages(_folder(name))
        return "" if above == _folder(name) else above + name[len(above) :].partition("/")[0]

    def _above_packages(self, folder: str) -> str:
        """Where `python -m` is started for a script of this folder."""
        while folder and f"{folder}__init__.py" in self.imports:
            folder = _folder(folder[:-1])
        return folder


def lone(texts: Mapping[str, str]) -> Layout:
    """A file that is converted on its own has `ms_support` beside it."""
    return Layout({name: imported_names(text) for name, text in texts.items()})


def plan(texts: Mapping[str, str], root_name: str, is_packaged: bool, earlier: Earlier | None = None) -> Layout:
    """`is_packaged` says that the root holds packaging metadata.

    `ms_support` stays where it was, since edited files name it. It moves only out of a package that has left the
    source, and only if nothing is edited.
    """
    imports = {name: imported_names(text) for name, text in texts.items()}
    fresh = _choose(imports, root_name, is_packaged)
    if earlier is None or earlier.home == fresh.home:
        return fresh
    home, package = earlier.home, _package_name(earlier.home)
    if not home:
        return Layout(imports, is_unshipped=True)
    if f"{home}__init__.py" in imports:
        return Layout(imports, home, package, _is_loose(imports, home, package), guests=_imported_by(imports, home))
    if f"{home.removesuffix(f'{_HOLDER}/')}/__init__.py" in imports:
        return Layout(imports, home, package, beside=package.removesuffix(_HOLDER))
    return (
        Layout(imports, home, package, beside=fresh.beside or fresh.package or package) if earlier.is_edited else fresh
    )


def _choose(imports: Mapping[str, frozenset[str]], root_name: str, is_packaged: bool) -> Layout:
    """Tell a library from a program."""
    if "__init__.py" in imports and not is_packaged:
        at_root = frozenset().union(*(names for name, names in imports.items() if "/" not in name))
        is_used_as_package = RELATIVE in at_root or any(root_name in names for names in imports.values())
        is_loose = _is_loose(imports, "", root_name)
        if root_name not in _children(imports, "") and (is_used_as_package or not is_loose):
            return Layout(imports, "", root_name, is_loose)
    elif is_packaged:
        return _library(imports)
    return Layout(imports)


def _library(imports: Mapping[str, frozenset[str]]) -> Layout:
    """Choose a package that uses PyTorch and imports no other such package, so that those can import it in their turn.

    If they all import each other, one more import among them could go round, so `ms_support` gets a package of its own.
    """
    needs = _needs(imports)
    homes = sorted(home for home in needs if needs[home] & {"torch", "torchvision"})
    packages = set(map(_package_name, homes))
    for home in homes:
        if not needs[home] & packages:
            return Layout(imports, home, _package_name(home), _is_loose(imports, home, _package_name(home)))
    if not homes:
        return Layout(imports)
    first = _package_name(homes[0])
    return Layout(imports, f"{homes[0][:-1]}{_HOLDER}/", first + _HOLDER, beside=first)


def _needs(imports: Mapping[str, frozenset[str]]) -> dict[str, set[str]]:
    """What each top package imports, by its folder."""
    needs: dict[str, set[str]] = defaultdict(set)
    for name, names in imports.items():
        if home := _package_of(name, imports):
            needs[home] |= names - {_package_name(home)}
    return needs


def _imported_by(imports: Mapping[str, frozenset[str]], home: str) -> tuple[str, ...]:
    """The folders of the other top packages that this one imports, directly or not."""
    needs, reached = _needs(imports), [home]
    for folder in reached:
        reached += [other for other in list(needs) if other not in reached and _package_name(other) in needs[folder]]
    return tuple(reached[1:])


def _package_name(folder: str) -> str:
    return posixpath.basename(folder[:-1])


def _relative_import(name: str, home: str) -> str:
    return f"from {'.' * (name[len(home) :].count('/') + 1)} import ms_support"


def _package_of(name: str, files: Container[str]) -> str:
    """The folder of the top package that a distribution would ship a file in; empty for other files."""
    for match in (re.match(r"(\w+)/", name), re.match(r"(?:src|lib|python)/(\w+)/", name)):
        if match and match[1] not in _NOT_SHIPPED and f"{match[0]}__init__.py" in files:
            return match[0]
    return ""


def _is_loose(imports: Mapping[str, frozenset[str]], home: str, package: str) -> bool:
    neighbours = _children(imports, home) - _NEVER_LOCAL - {package}
    return any(names & neighbours for name, names in imports.items() if name.startswith(home))


def _children(names: Iterable[str], folder: str) -> set[str]:
    return {name[len(folder) :].partition("/")[0].removesuffix(".py") for name in names if name.startswith(folder)}


def _folder(name: str) -> str:
    return name[: name.rfind("/") + 1]


def _quoted(text: str) -> str:
    return f'"{text}"' if re.fullmatch(r"[\w./-]*", text) else ascii(text)
