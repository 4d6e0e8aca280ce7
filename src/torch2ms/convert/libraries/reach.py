"""Which libraries, and which of their modules, a project can reach."""

from __future__ import annotations

import re
from collections import deque

from packaging.utils import canonicalize_name

from ...diagnostics import Torch2msError
from ...rules.libraries import NEVER_CONVERTED
from .declarations import Declarations
from .installed import Library
from .names import suggests
from .outline import ALWAYS, MAYBE, NEVER
from .records import RECORDS, Record

#: The most code that is taken of all libraries together. It is about 1.5 million lines.
MAX_BYTES = 70 * 2**20
_WORD = re.compile(r'"([a-z][a-z0-9_-]+)"')


class Reach:
    def __init__(self, declarations: Declarations, names: set[str], unexplained: set[str]) -> None:
        self.declarations, self.libraries = declarations, declarations.libraries
        #: Each module that is reached, and whether importing the project always imports it.
        self.modules: dict[str, bool] = {}
        self._names, self._unexplained = set(names), unexplained
        self._pending: deque[str] = deque()
        #: What is used of packages that are not converted so far, and whether always.
        self._outside: dict[str, bool] = {}
        self._done: set[object] = set()
        self._of_families: set[str] = set()
        #: The modules that only a computed name could reach. What they import brings no family.
        self._spare: set[str] = set()
        self._size = 0

    def add_library(self, library: Library) -> None:
        self.libraries[library.name] = library
        self._add(library.name, True)
        for name, is_certain in list(self._outside.items()):
            if self.declarations.covers(name):
                self.use(name, is_certain)

    def show(self, name: str) -> None:
        """The project, or its owner, names this part of a library."""
        self.use(name, True)
        for module in self.declarations.follow(name.removesuffix(".*")).trail if self.declarations.covers(name) else ():
            self._add_family(module)

    def use(self, name: str, is_certain: bool) -> None:
        if not self.declarations.covers(name):
            self._outside[name] = is_certain or self._outside.get(name, False)
            return
        if name.endswith(".*"):
            name = name[:-2]
            for declared in self.declarations.outline(name).uses if not self._is_families(name) else ():
                self._add_trail(declared, is_certain)
        self._add_trail(name, is_certain)

    def _is_families(self, module: str) -> bool:
        record = RECORDS.get(module.partition(".")[0], Record(""))
        return any(f"{package}.".startswith(f"{module}.") for package in record.families)

    def _add_trail(self, name: str, is_certain: bool) -> None:
        if self.declarations.covers(name):
            package = name.rpartition(".")[0]
            for module in (*self.declarations.follow(name).trail, name, package):
                self._add(module, is_certain)

    def _add(self, module: str, is_certain: bool, is_spare: bool = False) -> None:
        library = self.libraries.get(module.partition(".")[0])
        if module in self._spare and module in self.modules and not is_spare:
            self._spare.remove(module)
            self._pending.append(module)
        if library and module in library.modules and (module not in self.modules or is_certain > self.modules[module]):
            path = self.declarations.path_of(module)
            self._size += path.stat().st_size if path and module not in self.modules and path.is_file() else 0
            if self._size > MAX_BYTES:
                limit = f"{MAX_BYTES >> 20} MB of libraries' code, which is the limit"
                raise Torch2msError(f"{library.path}: the project reaches more than {limit}")
            self.modules[module] = is_certain
            self._pending.append(module)
            self._add(module.rpartition(".")[0], is_certain, is_spare)

    def _add_family(self, family: str) -> None:
        """All that the family's package declares, and the families that its configurations name."""
        if self._family(family) != family or family in self._done:
            return
        self._done.add(family)
        self._names.add(family.rpartition(".")[2])
        for part in [name for name in self.declarations.outline(family).uses if name.startswith(f"{family}.")]:
            self._add_trail(part.removesuffix(".*"), False)
        members = [name for name in self.modules if name.startswith(f"{family}.")]
        self._of_families.update(members)
        self._pending.extend(members)
        for path in filter(None, (self.declarations.path_of(member) for member in members if "config" in member)):
            self._names.update(_WORD.findall(path.read_text("utf-8", "replace")))

    def settle(self) -> None:
        while True:
            while self._pending:
                self._read(self._pending.popleft())
            self._follow_libraries()
            self._pick_families()
            if not self._pending and not self._take_the_unforeseeable():
                return

    def _read(self, module: str) -> None:
        library, is_certain = self.libraries[module.partition(".")[0]], self.modules[module]
        for name, when in self.declarations.outline(module).uses.items():
            if when == ALWAYS and is_certain and (file := _compiled_part(library, name)):
                raise Torch2msError(f"{library.path.parent / file}: is compiled, so {library.name} cannot be converted")
            if when == MAYBE and module in self._of_families and not self.declarations.covers(name):
                self.use(name, True)  # one model may stand on another library
            elif when != NEVER and not (module in self._spare and name.startswith(f"{library.name}.")):
                self.use(name, is_certain and when == ALWAYS)

    def _follow_libraries(self) -> None:
        """Those built on PyTorch that these always import or require, and the helpers that use it."""
        required = {
            canonicalize_name(each.name) for library in self.libraries.values() for each in library.requirements
        }
        for_torch = {name for library in self.libraries.values() for name in library.needed_with_pytorch}
        asked = {name for module in self.modules for name in self.declarations.outline(module).asks_for_torch}
        for name, is_certain in list(self._outside.items()):
            root = name.partition(".")[0]
            library = (
                None if root in (*self.libraries, *NEVER_CONVERTED, "einops") else self.declarations.library_of(name)
            )
            if library is None or root not in library.modules:
                continue
            is_required = bool(library.distribution and canonicalize_name(library.distribution.name) in required)
            if self.declarations.needs_pytorch(root):
                is_required |= bool(library.distribution and canonicalize_name(library.distribution.name) in for_torch)
                if (is_certain or is_required) and not self._is_compiled(library):
                    self.add_library(library)
            elif is_required and not library.compiled:
                home = (root, *self.declarations.follow(name).trail)[-1]
                if name in asked or self.declarations.outline(home).imports_torch:
                    library.is_helper = True
                    self.add_library(library)

    def _is_compiled(self, library: Library) -> bool:
        modules = library.modules if library.compiled else ()
        uses = (use for module in modules for use in self.declarations.outline(module).uses.items())
        return any(when == ALWAYS and _compiled_part(library, name) for name, when in uses)

    def _pick_families(self) -> None:
        """A name picks the class of that name, or those that a table of the library lists for it."""
        for name in [name for name in self._names if "." in name and self.declarations.covers(name)]:
            self._once(name)
        for root in [root for root in self.libraries if root in RECORDS and RECORDS[root].families]:
            picked = [name for name in self._names if re.fullmatch(r"[A-Z]\w+", name)]
            for module in [module for module in self.modules if module.startswith(f"{root}.")]:
                for key, classes in self.declarations.outline(module).rows.items():
                    if key in self._names or self._is_suggested(key):
                        picked += classes
            for name in picked:
                self._once(f"{root}.{name}")

    def _is_suggested(self, key: str) -> bool:
        if (key, "asked") not in self._done:
            self._done.add((key, "asked"))
            self._names.update([key] * any(suggests(name, key) for name in self._unexplained))
        return key in self._names

    def _once(self, name: str) -> None:
        if (name, "shown") not in self._done:
            self._done.add((name, "shown"))
            if self.declarations.follow(name).exists:
                self.use(name, False)
                for module in self.declarations.follow(name).trail:
                    self._add_family(module)

    def _take_the_unforeseeable(self) -> bool:
        """All of a library that imports by computed names, but for the families that nothing shows."""
        for root, library in list(self.libraries.items()):
            reached = (module for module in self.modules if module.partition(".")[0] == root)
            if library.is_helper or any(self.declarations.outline(module).loads_by_name for module in reached):
                for module in [name for name in library.modules if name not in self.modules and not self._family(name)]:
                    self._spare.add(module)
                    self._add(module, False, is_spare=True)
        return bool(self._pending)

    def _family(self, module: str) -> str:
        """The family that the module belongs to, if any."""
        record = RECORDS.get(module.partition(".")[0], Record(""))
        for package in (package for package in record.families if module.startswith(f"{package}.")):
            family = f"{package}.{module[len(package) + 1 :].partition('.')[0]}"
            if family != record.tables and self.declarations.package_of(family) == family:
                return family
        return ""


def _compiled_part(library: Library, name: str) -> str:
    return library.compiled.get(name) or library.compiled.get(name.rpartition(".")[0], "")
