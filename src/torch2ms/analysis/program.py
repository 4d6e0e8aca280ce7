"""The modules, classes and functions of one program, and what the analysis found out about them."""

from __future__ import annotations

import ast
import re
from collections import deque
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING

from .seeding import repeats_its_run
from .values import NOTHING, UNKNOWN, Value, join

if TYPE_CHECKING:
    from .attributes import Package
    from .frame import Frame
    from .grouping import ModuleIndex
    from .members import Target

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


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
    parameters: Slots = field(default_factory=Slots)
    #: The variables as inner functions and other modules see them.
    variables: Slots = field(default_factory=Slots)
    result: Slot = field(default_factory=Slot)
    defaults: dict[str, Value] = field(default_factory=dict)
    #: The parameters whose tensors the function writes to.
    written: set[str] = field(default_factory=set)
    #: The parameters for which some caller passes a view.
    given_views: set[str] = field(default_factory=set)
    #: Each expression that is written to, with the variable that it is, or is a view of.
    writes: dict[ast.expr, ast.Name] = field(default_factory=dict)
    #: Pairs of variables of which the first was bound to the second, or to a view of it.
    aliases: set[tuple[str, str]] = field(default_factory=set)
    #: The body adds layers to a container that is already an attribute.
    fills_containers: bool = False
    has_inner: bool = False
    is_called: bool = False
    is_queued: bool = False
    #: The walk of this body that is under way, if any.
    frame: Frame | None = None
    runs: int = 0

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "")

    @property
    def switches_mode(self) -> bool:
        """The method overrides `Module.train`, rather than being a training loop of the same name."""
        if self.name != "train" or not isinstance(self.node, ast.FunctionDef):
            return False
        parameters = self.positional[1:]
        return parameters == ["mode"] or (
            len(parameters) <= 1
            and bool(re.search(r"\.train\(|\.training\b", ast.unparse(self.node)))
            and "backward" not in ast.unparse(self.node)
        )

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
    reads_mode: bool = False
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

    def __init__(self, path: str, text: str, tree: ast.Module) -> None:
        self.path, self.text, self.tree = path, text, tree
        self.scope = Scope(tree, self, has_inner=True)
        self.values: dict[ast.AST, Value] = {}
        #: What each call of a PyTorch API refers to.
        self.targets: dict[ast.Call, Target] = {}
        #: The project's function that a call reaches, and how many leading parameters the call leaves out.
        self.callees: dict[ast.Call, tuple[Scope, int]] = {}
        #: What each name of an import statement binds.
        self.imports: dict[ast.alias, Value] = {}
        #: Every name that is bound anywhere in the file, but by an import of PyTorch.
        self.bound: set[str] = set()
        #: Names that are imported from PyTorch on one path and bound to something else on another.
        self.ambiguous: set[str] = set()
        #: The packages of PyTorch that the file imports `*` from.
        self.stars: list[str] = []
        self.has_other_stars = False
        self.is_imported = False

    def value(self, node: ast.AST) -> Value:
        return found if (found := self.values.get(node, UNKNOWN)).kinds else UNKNOWN

    @cached_property
    def is_script(self) -> bool:
        """The file does its work when run: it has a main guard, or nobody imports it and it has loose statements."""
        if self.path.endswith((".ipynb", "__main__.py")):
            return True
        if self.path.rpartition("/")[2] in ("__init__.py", "setup.py", "conf.py", "conftest.py"):
            return False
        if any(is_main_guard(statement) for statement in self.tree.body):
            return True
        return not self.is_imported and any(map(_does_work, self.tree.body))


def is_main_guard(statement: ast.stmt) -> bool:
    return (
        isinstance(statement, ast.If)
        and isinstance(statement.test, ast.Compare)
        and bool(re.fullmatch(r"__name__ == '__main__'|'__main__' == __name__", ast.unparse(statement.test)))
    )


def _does_work(statement: ast.stmt) -> bool:
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return is_call or isinstance(statement, (ast.For, ast.While, ast.With))


@cache
def _alternatives(pattern: str) -> list[re.Pattern[str]]:
    """`re` finds a pattern that starts with plain text ten times as fast as a choice between several."""
    parts, depth = [""], 0
    for token in re.findall(r"\\.|\[[^]]*\]|.", pattern):
        depth += (token == "(") - (token == ")")
        parts[-1:] = [parts[-1], ""] if token == "|" and not depth else [parts[-1] + token]
    flags = re.compile(pattern).flags
    return [re.compile(part, flags) for part in parts]


class Program:
    """Files that import one another."""

    def __init__(self, modules: list[ModuleInfo] | None = None, index: ModuleIndex | None = None) -> None:
        self.modules = {module.path: module for module in modules or []}
        self.index = index
        self.scopes: dict[ast.AST, Scope] = {module.tree: module.scope for module in self.modules.values()}
        self.classes: dict[ast.AST, ClassInfo] = {}
        #: The methods of the project's classes, by name.
        self.methods: dict[str, list[Scope]] = {}
        #: The names of the PyTorch rules that the program mentions.
        self.apis: set[str] = set()
        self.packages: dict[str, Package] = {}
        self.attributes_read: set[str] = set()
        self.attributes_written: set[str] = set()
        self.attributes_written_in_place: set[str] = set()
        #: Some code reads `training` of an object other than `self`.
        self.reads_mode_outside = False
        #: Some code looks a name up in one of PyTorch's packages, so it may build any layer.
        self.searches_torch = False
        #: Attributes that the project assigns on modules, and on other objects of its own.
        self.module_attributes: set[str] = set()
        self.other_attributes: set[str] = set()
        self.buffers: set[str] = set()
        #: Those that are registered on a module of unknown class.
        self.loose_buffers: set[str] = set()
        #: Calls of layers that write to their input, with the calls that built those layers.
        self.writing_calls: dict[ast.Call, tuple[Scope, frozenset[ast.Call]]] = {}
        #: The calls that build an `inplace=True` layer whose write can be seen.
        self.visible_writers: set[ast.Call] = set()
        self.queue: deque[Scope] = deque()
        #: The bodies that read something for which no value had been found yet.
        self.waiting_for_values: dict[Scope, None] = {}
        #: No more values will be found: what has none by now is unknown.
        self.is_settled = False
        #: A backward pass may cross operations that an earlier one has crossed. The training pass finds that out.
        self.reuses_graphs = False
        self._matches: dict[str, bool] = {}
        self._uses: dict[tuple[str, int], bool] = {}

    def uses(self, prefix: str) -> bool:
        """The program mentions an API whose name starts with `prefix`."""
        key = prefix, len(self.apis)
        if key not in self._uses:
            self._uses[key] = any(api.startswith(prefix) for api in self.apis)
        return self._uses[key]

    def defines(self, method: str) -> bool:
        return method in self.methods

    def reads(self, attribute: str) -> bool:
        return attribute in self.attributes_read

    def writes(self, attribute: str) -> bool:
        return attribute in self.attributes_written

    def modules_define(self, method: str) -> bool:
        """One of the project's modules has this method."""
        scopes = [scope for scope in self.methods.get(method, ()) if method != "train" or scope.switches_mode]
        return any(scope.owner and scope.owner.becomes_cell for scope in scopes)

    def mentions(self, word: str) -> bool:
        """The word stands somewhere in the text, in any case: as a name, in a string or in a comment."""
        return word.lower() in self._lowered and word.lower() in self._words

    def matches(self, pattern: str) -> bool:
        """The text of some file matches a regular expression."""
        if pattern not in self._matches:
            texts = [module.text for module in self.modules.values()]
            self._matches[pattern] = any(part.search(text) for part in _alternatives(pattern) for text in texts)
        return self._matches[pattern]

    @cached_property
    def _lowered(self) -> str:
        return "\n".join(module.text for module in self.modules.values()).lower()

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self._lowered))

    def value_of(self, node: ast.AST) -> Value:
        return next((module.value(node) for module in self.modules.values() if node in module.values), UNKNOWN)

    @property
    def is_whole(self) -> bool:
        """The files include a script, so they show every caller of their functions."""
        return self._has_script

    @cached_property
    def _has_script(self) -> bool:
        return any(module.is_script for module in self.modules.values())

    @cached_property
    def is_repeatable(self) -> bool:
        """The program counts on the same random numbers, and so the same results, in each run."""
        return repeats_its_run(self)

    @property
    def handles_boxes(self) -> bool:
        """It detects objects, so an image without any gives tensors of no rows."""
        return self.mentions("boxes") or self.mentions("bboxes")

    @property
    def shares_numpy_stream(self) -> bool:
        """It seeds NumPy, draws from it, and builds layers, which in MindSpore draw from it too."""
        return all(map(self.uses, ("numpy.random.seed", "numpy.random.draw", "torch.nn.")))

    def release(self) -> None:
        """Let go of the trees at once. Scopes refer to one another, so they would wait for the garbage collector."""
        for owner in (*self.modules.values(), *self.scopes.values(), *self.classes.values(), self):
            vars(owner).clear()

    def grow(self, slot: Slot, value: Value) -> None:
        grown = join(slot.value, value)
        if grown is not slot.value and grown != slot.value:
            slot.value = grown
            for reader in slot.readers:
                self.enqueue(reader)

    def enqueue(self, scope: Scope) -> None:
        if not scope.is_queued:
            scope.is_queued = True
            self.queue.append(scope)
