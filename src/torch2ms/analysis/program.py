"""The modules, classes and functions of one program, and what the analysis found out about them."""

from __future__ import annotations

import ast
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from typing import Any, TypeVar

from .apis import Catalogue, Target
from .grouping import ModuleIndex
from .machine import PORTABLE, Machine
from .npu import name_in_project
from .outside import Outside
from .syntax import nodes_in
from .values import NOTHING, UNKNOWN, Value, join

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Node = TypeVar("Node", bound=ast.expr)


@dataclass(frozen=True)
class Package:
    """A module or folder of the project, by its stem."""

    stem: str


class Slot:
    """A value that several scopes share. A scope that read it is analysed again when it grows."""

    __slots__ = ("value", "readers")

    def __init__(self) -> None:
        self.value = NOTHING
        self.readers: dict[Scope, None] = {}


class Slots(dict[str, Slot]):
    def __missing__(self, name: str) -> Slot:
        slot = self[name] = Slot()
        return slot


@dataclass(eq=False)
class Scope:
    """The body of a function or of a module."""

    node: FunctionNode | ast.Module
    module: ModuleInfo
    parent: Scope | None = None
    owner: ClassInfo | None = None
    #: What the first parameter of a method is: "instance", "class", or "" for a plain function.
    binds: str = ""
    is_property: bool = False
    is_decorated: bool = False
    parameters: Slots = field(default_factory=Slots)
    #: The variables as inner functions and other modules see them.
    variables: Slots = field(default_factory=Slots)
    result: Slot = field(default_factory=Slot)
    defaults: dict[str, Value] = field(default_factory=dict)
    #: The body adds layers to a container that is already an attribute.
    fills_containers: bool = False
    has_inner: bool = False
    is_called: bool = False
    is_queued: bool = False
    #: The body was walked too often, so whatever it reads from other scopes counts as unknown.
    is_widened: bool = False
    runs: int = 0
    #: What the passes after the analysis have found out.
    known: dict[object, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.name: str = getattr(self.node, "name", "")

    @property
    def switches_mode(self) -> bool:
        """The method overrides `Module.train`, rather than being a training loop of the same name."""
        if self.name != "train" or not isinstance(self.node, ast.FunctionDef):
            return False
        parameters = self.positional[1:]
        members = {node.attr for node in nodes_in(self.node) if isinstance(node, ast.Attribute)}
        is_switch = len(parameters) <= 1 and bool(members & {"train", "training"}) and "backward" not in members
        return parameters == ["mode"] or is_switch

    @cached_property
    def positional(self) -> list[str]:
        assert not isinstance(self.node, ast.Module)
        return [argument.arg for argument in (*self.node.args.posonlyargs, *self.node.args.args)]


@dataclass(eq=False)
class ClassInfo:
    node: ast.ClassDef
    module: ModuleInfo
    bases: list[ClassInfo] = field(default_factory=list)
    subclasses: list[ClassInfo] = field(default_factory=list)
    #: The nearest PyTorch class among the ancestors.
    api: str | None = None
    is_module: bool = False
    has_unknown_base: bool = False
    #: The class is a converted library's, or derives from one that is.
    is_of_library: bool = False
    reads_mode: bool = False
    #: For a subclass of Sequential: the classes of the layers that may make its result.
    makers: set[Any] = field(default_factory=set)
    buffers: set[str] = field(default_factory=set)
    methods: dict[str, Scope] = field(default_factory=dict)
    attributes: Slots = field(default_factory=Slots)

    def ancestors(self) -> list[ClassInfo]:
        """This class, then the project's classes that it derives from."""
        found = [self]
        if not self.bases:
            return found
        for known in found:
            found += [base for base in known.bases if base not in found]
        return found

    def descendants(self) -> list[ClassInfo]:
        found = list(self.subclasses)
        for known in found:
            found += [child for child in known.subclasses if child not in found]
        return found

    def method(self, name: str, inherited: bool = False) -> Scope | None:
        if not self.bases:
            return None if inherited else self.methods.get(name)
        for known in self.ancestors()[inherited:]:
            if name in known.methods:
                return known.methods[name]
        return None

    @property
    def becomes_cell(self) -> bool:
        """The class is a module, or is mixed into one."""
        return self.is_module or any(child.is_module for child in self.descendants())


class ModuleInfo:
    """One file."""

    def __init__(self, path: str, tree: ast.Module, is_shipped: bool = False, package: str | None = None) -> None:
        self.path, self.tree = path, tree
        #: For a file of a library: the dotted name of its package.
        self.package = package
        #: The file is packaged for others to import, so code that is out of sight may call it.
        self.is_shipped = is_shipped
        self.scope = Scope(tree, self, has_inner=True)
        self.values: dict[ast.AST, Value] = {}
        #: What each call of a PyTorch API refers to.
        self.targets: dict[ast.Call, Target] = {}
        #: The project's function that a call reaches, and how many leading parameters the call leaves out.
        self.callees: dict[ast.Call, tuple[Scope, int]] = {}
        #: The expressions that an item is assigned to, or that stand left of `+=` and the like.
        self.written: set[ast.expr] = set()
        #: The plain assignments.
        self.assignments: set[ast.Assign] = set()
        #: What each name of an import statement binds.
        self.imports: dict[ast.alias, Value] = {}
        #: Every name that is bound anywhere in the file, but by an import of PyTorch.
        self.bound: set[str] = set()
        #: Names that are imported from PyTorch on one path and bound to something else on another.
        self.ambiguous: set[str] = set()
        #: The packages of PyTorch that the file imports `*` from.
        self.stars: list[str] = []
        #: The same for modules of converted libraries.
        self.library_stars: list[str] = []
        self.has_other_stars = False
        self.is_imported = False
        self.imports_torch = False

    def value(self, node: ast.AST) -> Value:
        return found if (found := self.values.get(node, UNKNOWN)).kinds else UNKNOWN

    @cached_property
    def nodes(self) -> dict[type, list[Any]]:
        """The expressions that the analysis met, by their class."""
        found: dict[type, list[Any]] = defaultdict(list)
        for node in self.values:
            found[type(node)].append(node)
        return found

    @cached_property
    def names(self) -> list[str]:
        """The `id` of each of `nodes[ast.Name]`."""
        return [node.id for node in self.nodes[ast.Name]]

    @cached_property
    def apis(self) -> set[str]:
        """The `api` of each value. Ask only after the analysis has settled."""
        return {value.api for value in self.values.values() if value.api}

    @cached_property
    def _is_started(self) -> bool:
        return self.path.endswith((".ipynb", "__main__.py")) or any(map(is_main_guard, self.tree.body))

    @cached_property
    def does_work(self) -> bool:
        """The file has a main guard, or loose statements."""
        if self.package is not None or self.path.rpartition("/")[2] in (
            "__init__.py",
            "setup.py",
            "conf.py",
            "conftest.py",
        ):
            return False
        return self._is_started or any(map(_does_work, self.tree.body))

    @property
    def is_script(self) -> bool:
        return self.does_work and (self._is_started or not self.is_imported)


def is_main_guard(statement: ast.stmt) -> bool:
    return (
        isinstance(statement, ast.If)
        and isinstance(statement.test, ast.Compare)
        and any(getattr(side, "id", "") == "__name__" for side in (statement.test.left, *statement.test.comparators))
        and bool(re.fullmatch(r"__name__ == '__main__'|'__main__' == __name__", ast.unparse(statement.test)))
    )


def _does_work(statement: ast.stmt) -> bool:
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return is_call or isinstance(statement, (ast.For, ast.While, ast.With))


class Program:
    """Files that import one another."""

    def __init__(
        self,
        catalogue: Catalogue,
        modules: Sequence[ModuleInfo] = (),
        index: ModuleIndex | None = None,
        outside: Outside | None = None,
        machine: Machine = PORTABLE,
    ) -> None:
        self.machine = machine
        self.catalogue, self.index, self.outside = catalogue, index or ModuleIndex(()), outside
        #: It runs with converted libraries, which may call any of its code and give it any object.
        self.is_open = outside is not None
        #: It is one file of such a library.
        self.is_library = any(module.package is not None for module in modules)
        self.modules = {module.path: module for module in modules}
        self.scopes: dict[ast.AST, Scope] = {module.tree: module.scope for module in self.modules.values()}
        self.classes: dict[ast.AST, ClassInfo] = {}
        #: The classes of libraries that the program makes instances of, by dotted name.
        self.library_classes: dict[str, ClassInfo] = {}
        #: The methods of the project's classes, by name.
        self.methods: dict[str, list[Scope]] = {}
        #: The names of the PyTorch rules that the program mentions.
        self.apis: set[str] = set()
        self.packages: dict[str, Package] = {}
        #: What the analysis found for an attribute of an imported name.
        self.library_members: dict[tuple[Value, str], Value] = {}
        #: The top packages of the libraries that the program imports.
        self.libraries: set[str] = set()
        self.attributes_read: set[str] = set()
        self.attributes_written: set[str] = set()
        #: Attributes whose value is assigned to another attribute.
        self.attributes_copied: set[str] = set()
        #: Attributes that are read on an object of unknown class; "*" if the name is computed.
        self.attributes_read_blindly: set[str] = set()
        #: Some code reads `training` of an object other than `self`.
        self.reads_mode_outside = self.is_open
        #: Some code looks a name up in one of PyTorch's packages, so it may build any layer.
        self.searches_torch = self.is_open
        #: Attributes that the project assigns on modules, and on other objects of its own.
        self.module_attributes: set[str] = set()
        self.other_attributes: set[str] = set()
        self.buffers: set[str] = set()
        #: Those that are registered on a module of unknown class.
        self.loose_buffers: set[str] = set()
        #: The calls that may be of a layer, each with the body that it is in.
        self.layer_calls: dict[ast.Call, Scope] = {}
        #: The calls that build an `inplace=True` layer; and of those, the ones whose layer goes out of sight.
        self.writers: dict[ast.Call, Scope] = {}
        self.escaped_writers: set[ast.Call] = set()
        #: For each writer in a sequence: the classes of the layers that may make its input.
        self.before_writers: dict[Any, set[Any]] = {}
        self.queue: deque[Scope] = deque()
        #: The bodies that read something for which no value had been found yet.
        self.waiting_for_values: dict[Scope, None] = {}
        #: No more values will be found: what has none by now is unknown.
        self.is_settled = False
        #: A backward pass may cross operations that an earlier one has crossed. The training pass finds that out.
        self.reuses_graphs = False
        #: The answers of `facts`.
        self.known: dict[object, Any] = {}
        self._uses: dict[tuple[str, int], bool] = {}

    def own_name(self, api: str) -> str:
        """The name under which the records know an imported one."""
        return api if self.is_library else name_in_project(self.catalogue, api)

    def uses(self, prefix: str) -> bool:
        """The program mentions an API whose name starts with `prefix`."""
        key = prefix, len(self.apis)
        if key not in self._uses:
            self._uses[key] = any(map(str.startswith, self.apis, repeat(prefix)))
        return self._uses[key]

    def defines(self, method: str) -> bool:
        return method in self.methods

    def reads(self, attribute: str) -> bool:
        return self.is_open or attribute in self.attributes_read

    def in_library(self, name: str | None) -> bool:
        return bool(name and self.outside and self.outside.covers(name))

    def writes(self, attribute: str) -> bool:
        return attribute in self.attributes_written

    def modules_define(self, method: str) -> bool:
        """One of the project's modules has this method, or one of a library's may."""
        scopes = [scope for scope in self.methods.get(method, ()) if method != "train" or scope.switches_mode]
        return self.is_open or any(scope.owner and scope.owner.becomes_cell for scope in scopes)

    @cached_property
    def has_script(self) -> bool:
        """Some file is run, and the project is not packaged for others to import."""
        modules = self.modules.values()
        return any(module.does_work for module in modules) and not any(module.is_shipped for module in modules)

    @cached_property
    def is_whole(self) -> bool:
        """The files show every caller of their functions."""
        return self.has_script and not self.is_open and any(module.is_script for module in self.modules.values())

    def every(self, kind: type[Node]) -> Iterator[tuple[ModuleInfo, Node]]:
        """The expressions of this class. Comments and docstrings are none."""
        return chain.from_iterable(zip(repeat(module), module.nodes[kind]) for module in self.modules.values())

    def release(self) -> None:
        """Let go of the trees at once. Scopes refer to one another, so they would wait for the garbage collector."""
        for owner in (*self.modules.values(), *self.scopes.values(), *self.classes.values(), self):
            vars(owner).clear()

    def grow(self, slot: Slot, value: Value) -> None:
        if value is slot.value:
            return
        grown = join(slot.value, value)
        if grown is not slot.value and grown != slot.value:
            slot.value = grown
            for reader in slot.readers:
                self.enqueue(reader)

    def enqueue(self, scope: Scope) -> None:
        if not scope.is_queued:
            scope.is_queued = True
            self.queue.append(scope)
