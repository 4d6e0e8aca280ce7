"""Lay the selected statements out in files. A module that only serves others is written into their file.

A port that needs two lines of each of ten modules would otherwise get ten files, mostly of imports. Whatever a pickle
may name stays in its own module.
"""

from __future__ import annotations

import ast
import graphlib
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from .imports import Imports, module_text
from .index import support_index
from .modules import Module, bound_by
from .selection import Selection

CORRECTIONS, WEIGHTS, HELPERS, COMMON = "corrections", "weights", "helpers", "common"
_TOPICS = {"mends.": CORRECTIONS, "checkpoint.weights_": WEIGHTS}
_HEADINGS = {
    CORRECTIONS: '"""Patches for known MindSpore bugs, applied when `ms_support` is imported."""',
    WEIGHTS: '"""Saving and loading weights in the file formats of PyTorch."""',
    HELPERS: '"""What the port calls in place of PyTorch, where MindSpore has no exact equivalent."""',
    COMMON: '"""What several helpers share."""',
}
#: Only a package whose modules were joined has one of these files.
JOINED_FILES = tuple(f"ms_support/{name}.py" for name in _HEADINGS)
_LONGEST_FILE = 800
#: `verify` or an error message names the first three, and the check of the version runs before all imports.
_FIXED = ("modules.init", "defaults", "training.tape", "release")
_PLACE_BOUND = frozenset({"__name__", "__file__", "__package__", "globals"})


@dataclass
class _File:
    #: Those that are imported come first.
    modules: list[str] = field(default_factory=list)
    #: What each global name stands for. Modules that disagree on one cannot share a file.
    meanings: dict[str, str] = field(default_factory=dict)
    lines: int = 0


class Layout:
    def __init__(self, selection: Selection, named: set[str], fixed: Iterable[str], may_pickle: bool) -> None:
        """The port imports the helpers that are `named`. The modules that are `fixed` must keep their path."""
        self.selection, self.named = selection, named
        self._imports = {name: self._imported(name) for name in sorted(selection.modules)}
        self._alone = set(filter(self._stands_alone, self._imports))
        self._fixed = {*fixed, *_FIXED, *self._alone}
        if may_pickle or not self._join(HELPERS) or self._has_a_circle():  # many helpers read better apart
            self._fixed.update(filter(self._may_be_pickled, self._imports))
            self._join(COMMON)
        if self._has_a_circle():
            self._fixed.update(self._imports)
            self._join(COMMON)

    def _join(self, shared: str) -> bool:
        """Give each module a file, after those that import it. Tells whether all fitted into the file they wanted."""
        imports, fits = self._imports, True
        self.files: dict[str, _File] = {}
        self.file_of: dict[str, str] = {}
        order = list(graphlib.TopologicalSorter({name: sorted(imports[name]) for name in imports}).static_order())
        free = {"release"}  # of fixed modules, which may import the shared file
        for name in order:
            free.update([name] * (name not in self._fixed and imports[name] <= free and not _is_a_mend(name)))
        for name in reversed(order):
            users = {self.file_of[user] for user, imported in imports.items() if name in imported}
            if name in self._fixed or users & self._alone:
                wanted = name
            else:
                users |= self._topic(name)
                wanted = users.pop() if len(users) == 1 else shared if name in free else name
                wanted = name if _is_a_mend(name) and wanted != CORRECTIONS else wanted
            self._place(name, wanted)
            fits = fits and self.file_of[name] == wanted
        return fits

    def _has_a_circle(self) -> bool:
        """A module that did not join the file of its user may import from that file."""
        graph: dict[str, set[str]] = defaultdict(set)
        for name, imported in self._imports.items():
            graph[self.file_of[name]] |= {self.file_of[each] for each in imported} - {self.file_of[name]}
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError:
            return True
        return False

    def _statements(self, name: str) -> list[ast.stmt]:
        return [each for each in self.selection.modules[name].body if each in self.selection.kept[name]]

    def _aliases(self, name: str, node: ast.Import | ast.ImportFrom) -> list[ast.alias]:
        used = self.selection.used[name]
        return [alias for alias in node.names if (alias.asname or alias.name).partition(".")[0] in used]

    def _relative_imports(self, name: str) -> list[ast.ImportFrom]:
        return [node for node in self._statements(name) if isinstance(node, ast.ImportFrom) and node.level]

    def _imported(self, name: str) -> set[str]:
        return set(map(self.selection.modules[name].origin, self._relative_imports(name)))

    def _stands_alone(self, name: str) -> bool:
        """It asks which module it is, or imports a helper under another name."""
        reads = (read for each in self._statements(name) for read in self.selection.modules[name].reads(each))
        aliases = (alias for node in self._relative_imports(name) for alias in self._aliases(name, node))
        return not _PLACE_BOUND.isdisjoint(reads) or any(alias.asname for alias in aliases)

    def _may_be_pickled(self, name: str) -> bool:
        has_a_class = any(isinstance(statement, ast.ClassDef) for statement in self._statements(name))
        is_stored = not name.startswith(("checkpoint.", "mends.")) and name != "memory"
        return self._topic(name) == {HELPERS} or (has_a_class and is_stored)

    def _topic(self, name: str) -> set[str]:
        """The file for a module that the port imports from, if it need not keep its own."""
        if self.named.isdisjoint(bound for each in self._statements(name) for bound in _defined_by(each)):
            return set()
        return {next((file for prefix, file in _TOPICS.items() if name.startswith(prefix)), HELPERS)}

    def _meanings(self, name: str) -> dict[str, str]:
        module = self.selection.modules[name]
        found: dict[str, str] = {}
        for statement in self._statements(name):
            found |= {read: "built in" for read in module.reads(statement) if read not in module.binders}
            found |= dict.fromkeys(_defined_by(statement), name)
            if isinstance(statement, ast.Import):
                for alias in self._aliases(name, statement):
                    found[(alias.asname or alias.name).partition(".")[0]] = alias.name if alias.asname else "package"
            elif isinstance(statement, ast.ImportFrom):
                names = (alias.asname or alias.name for alias in self._aliases(name, statement))
                found |= dict.fromkeys(names, _source(module, statement))
        return found

    def _place(self, name: str, wanted: str) -> None:
        meanings, lines = self._meanings(name), self._body(name).count("\n")
        file = self.files.get(wanted, _File())
        if file.lines + lines > _LONGEST_FILE or any(file.meanings.get(k, v) != v for k, v in meanings.items()):
            wanted, file = name, _File()
        file.modules.insert(0, name)
        file.meanings |= meanings
        file.lines += lines
        self.files[wanted], self.file_of[name] = file, wanted

    def home(self, helper: str) -> str:
        return self.file_of[support_index()[helper]]

    def _body(self, name: str) -> str:
        statements = self._statements(name)[bool(self._docstring(name)) :]
        code = {each for each in statements if not isinstance(each, (ast.Import, ast.ImportFrom))}
        return self.selection.modules[name].text(code) if code else ""

    def _docstring(self, name: str) -> str:
        return ast.get_docstring(ast.Module(self.selection.modules[name].body, [])) or ""

    def text(self, file: str) -> str:
        imports, bodies = Imports(), []
        for name in self.files[file].modules:
            self._add_imports(imports, name)
            said, body = self._docstring(name), self._body(name)
            if name != file and "\n\n" in said and body:  # it gives a reason
                body = textwrap.indent(textwrap.fill(" ".join(said.split()), 118), "# ") + "\n" + body
            bodies += [body] * bool(body)
        module = self.selection.modules.get(file)
        return module_text(module.text(module.body[:1]) if module else _HEADINGS[file], imports, "\n\n".join(bodies))

    def _add_imports(self, imports: Imports, name: str) -> None:
        file = self.file_of[name]
        for node in self._statements(name):
            if isinstance(node, ast.Import):
                imports.modules.update(map(ast.unparse, self._aliases(name, node)))
            elif isinstance(node, ast.ImportFrom):
                source = _source(self.selection.modules[name], node)
                aliases = node.names if source == "__future__" else self._aliases(name, node)
                if not node.level or self.file_of[source] != file:
                    source = _relative(self.file_of[source], file) if node.level else source
                    imports.members[source].update(map(ast.unparse, aliases))


def _is_a_mend(module: str) -> bool:
    """The tracer of an export tells corrections by their file, since they may read values that a model may not."""
    return module.startswith("mends.")


def _defined_by(statement: ast.stmt) -> list[str]:
    return [] if isinstance(statement, (ast.Import, ast.ImportFrom)) else bound_by(statement)


def _source(module: Module, node: ast.ImportFrom) -> str:
    return module.origin(node) if node.level else node.module or ""


def _relative(module: str, user: str) -> str:
    folders, parts = user.split(".")[:-1], module.split(".")
    while folders and len(parts) > 1 and folders[0] == parts[0]:
        folders, parts = folders[1:], parts[1:]
    return "." * (len(folders) + 1) + ".".join(parts)
