"""What both workers need to watch a program: patches, places in its source, and tensors inside containers."""

from __future__ import annotations

import ast
import contextlib
import copy
import dataclasses
import functools
import importlib.abc
import importlib.machinery
import inspect
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FrameType, ModuleType
from typing import Any

#: Lines of the user's source: `path` relative to the project, `line`, and `end` if there are several.
Place = dict[str, Any]

LOSS_NAME = re.compile(r"loss|entropy|kl_div", re.IGNORECASE)
SUPPORT_MODULES = r"(.*\.)?ms_support(\..*)?"
#: A layer that is called once for each element of a sequence is compared this many times in a pass.
MOST_REPEATS = 64
#: Of a call's inputs, and of its outputs, both sides take this many.
MOST_TENSORS = 32
_NOT_THE_USERS = re.compile(r"(^|/)(ms_support|ms_libraries|site-packages)/")
_NEVER_CONVERTED = ("torch", "torchvision", "torch2ms")
_ABSENT = object()
_DEEPEST_CONTAINER = 6


class Patches:
    """Replacements of attributes that can be taken back."""

    def __init__(self) -> None:
        self._made: dict[tuple[Any, str], tuple[Any, Any]] = {}

    def set(self, owner: Any, name: str, value: Any) -> None:
        before = self._made.get((owner, name), (vars(owner).get(name, _ABSENT),))[0]
        self._made[owner, name] = before, value
        setattr(owner, name, value)

    def has(self, owner: Any, name: str) -> bool:
        return (owner, name) in self._made

    def wrap(self, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        """Send calls through `wrapper`, which gets the real function first. A name that is missing is skipped."""
        if (real := getattr(owner, name, None)) is None:
            return

        @functools.wraps(real)
        def wrapped(*arguments: Any, **options: Any) -> Any:
            return wrapper(real, *arguments, **options)

        self.set(owner, name, wrapped)

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        for (owner, name), (before, _) in self._made.items():
            delattr(owner, name) if before is _ABSENT else setattr(owner, name, before)
        try:
            yield
        finally:
            for (owner, name), (_, value) in self._made.items():
                setattr(owner, name, value)


class Imports(importlib.abc.MetaPathFinder):
    """Calls back when a module has been imported, so that it can be patched."""

    def __init__(self) -> None:
        self._callbacks: list[tuple[re.Pattern[str], Callable[[ModuleType], None]]] = []
        sys.meta_path.insert(0, self)

    def after(self, names: str, callback: Callable[[ModuleType], None]) -> None:
        """`names` is a pattern for the module's full name."""
        self._callbacks.append((re.compile(names), callback))
        for name, module in list(sys.modules.items()):
            if module is not None and re.fullmatch(names, name):
                callback(module)

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        callbacks = [callback for names, callback in self._callbacks if names.fullmatch(name)]
        found: Any = importlib.machinery.PathFinder.find_spec(name, path) if callbacks else None
        if found is not None and found.loader is not None:
            run = found.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                run(module)
                for callback in callbacks:
                    callback(module)

            found.loader.exec_module = exec_module
        return found


class Program:
    """The user's program as it runs in this process."""

    def __init__(self, roots: Sequence[str], progress: str) -> None:
        self._roots = [os.path.join(root, "") for root in roots]
        self._progress = os.open(progress, os.O_WRONLY | os.O_CREAT)
        self._beats = 0
        self._paths: dict[str, str | None] = {}
        self._home = os.getpid(), threading.get_ident()
        #: The files that some place lies in, by their path in the project.
        self.files: dict[str, str] = {}

    def is_home(self) -> bool:
        """Only the main thread of the worker itself is watched."""
        return (os.getpid(), threading.get_ident()) == self._home

    def reached(self, what: str) -> None:
        """Leave a sign of life, which outlasts a crash."""
        self._beats += 1
        os.lseek(self._progress, 0, os.SEEK_SET)
        os.write(self._progress, f"{self._beats} {what}".encode(errors="replace")[:400].ljust(400))

    def path_of(self, file: str) -> str | None:
        if file not in self._paths:
            full = file if file.startswith("<") else os.path.abspath(file)
            inside = [full[len(root) :].replace(os.sep, "/") for root in self._roots if full.startswith(root)]
            is_users = inside and not _NOT_THE_USERS.search(inside[0]) and not full.startswith(_OWN_FOLDER)
            self._paths[file] = inside[0] if is_users else None
            if is_users:
                self.files[inside[0]] = full
        return self._paths[file]

    def library_modules(self) -> list[str]:
        """The modules that have run, of packages that use PyTorch. A port may need them converted."""
        found, users = [], set()
        for name, module in list(sys.modules.items()):
            members, root = getattr(module, "__dict__", {}), name.partition(".")[0]
            if (
                root not in _NEVER_CONVERTED
                and isinstance(file := members.get("__file__"), str)
                and not self.path_of(file)
            ):
                found += [name] * ("__path__" not in members)
                if any(type(value) is ModuleType and value.__name__.startswith("torch") for value in members.values()):
                    users.add(root)
        return sorted(name for name in found if name.partition(".")[0] in users)

    def imported_files(self) -> dict[str, str]:
        """Every file of the user's that has run."""
        for module in list(sys.modules.values()):
            if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str) and os.path.isabs(file):
                self.path_of(file)
        return {path: file for path, file in self.files.items() if os.path.isfile(file)}

    def place(self) -> Place | None:
        """The innermost line of the user's that is running."""
        for frame in frames():
            if path := self.path_of(frame.f_code.co_filename):
                return {"path": path, "line": frame.f_lineno}
        return None

    def running(self) -> list[Place]:
        """All lines of the user's that are running, innermost first."""
        paths = ((self.path_of(frame.f_code.co_filename), frame.f_lineno) for frame in frames())
        return [{"path": path, "line": line} for path, line in paths if path]

    def maker(self, thing: Any) -> Place | None:
        """The line that is building `thing`, outside its own constructors, and the `caller` that gave it its values."""
        places: list[Place] = []
        for frame in frames():
            if len(places) < 2 and (path := self.path_of(frame.f_code.co_filename)):
                is_own = frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is thing
                is_inline = places and places[0] == {"path": path, "line": frame.f_lineno}  # a comprehension
                if not is_own and not is_inline and (not places or frame.f_code.co_name != "<module>"):
                    places.append({"path": path, "line": frame.f_lineno})
        return {**places[0], "caller": places[1] if len(places) > 1 else None} if places else None

    def body(self, function: Any) -> Place | None:
        """The lines of a function, if it is the user's."""
        code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
        return self.lines_of(code) if isinstance(code, CodeType) else None

    def lines_of(self, code: CodeType) -> Place | None:
        if not (path := self.path_of(code.co_filename)):
            return None
        last = max(line or 0 for _, _, line in code.co_lines())
        return {"path": path, "line": code.co_firstlineno, "end": last}

    def body_at(self, place: Place | None) -> Place | None:
        """The innermost loop or function around a line."""
        if place is None:
            return None
        try:
            with open(self.files[place["path"]], "rb") as file:
                tree = ast.parse(file.read())
        except (OSError, SyntaxError, ValueError):
            return None
        blocks = [node for node in ast.walk(tree) if isinstance(node, (ast.FunctionDef, ast.For, ast.While))]
        spans = [(node.lineno, node.end_lineno or node.lineno) for node in blocks]
        first, last = max((span for span in spans if span[0] <= place["line"] <= span[1]), default=(0, 0))
        return {"path": place["path"], "line": first, "end": last} if first else None

    def scopes(self) -> list[dict[str, Any]]:
        """The variables of the running functions and of their modules."""
        own = [frame for frame in frames() if self.path_of(frame.f_code.co_filename)]
        return [scope for frame in own for scope in (frame.f_locals, frame.f_globals)]

    def variables(self) -> dict[int, str]:
        """The names that the running functions have for objects, by their id. Outer functions win."""
        names: dict[int, str] = {}
        for frame in frames():
            if self.path_of(frame.f_code.co_filename):
                attributes = getattr(frame.f_locals.get("self"), "__dict__", {})
                for scope in (attributes, frame.f_locals, frame.f_globals):
                    names.update({id(value): name for name, value in reversed(list(scope.items())) if name != "self"})
        return names


_OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def leaves(value: Any, kinds: Any, depth: int = 0) -> list[Any]:
    """The members of these kinds, in order, through tuples, lists, dicts and dataclasses."""
    if isinstance(value, kinds):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    if not isinstance(value, (tuple, list)) or depth > _DEEPEST_CONTAINER:
        return []
    return [leaf for member in value for leaf in leaves(member, kinds, depth + 1)]


def replaced(value: Any, changes: dict[int, Any], depth: int = 0) -> Any:
    """`value` with some leaves exchanged, by their id. Containers that hold none stay the same objects."""
    if id(value) in changes:
        return changes[id(value)]
    if not changes or not isinstance(value, (dict, tuple, list)) or depth > _DEEPEST_CONTAINER:
        return value
    old = list(value.values() if isinstance(value, dict) else value)
    new = [replaced(member, changes, depth + 1) for member in old]
    if all(before is after for before, after in zip(old, new)):
        return value
    if isinstance(value, dict):
        changed = copy.copy(value)
        for key, member in zip(list(value), new):  # the outputs of transformers refuse `update`
            changed[key] = member
        return changed
    return type(value)(*new) if hasattr(value, "_fields") else type(value)(new)


def settings_of(attributes: dict[str, Any]) -> dict[str, Any]:
    """The attributes that are plain values, such as a stride or a rate."""

    def is_plain(value: Any) -> bool:
        return type(value) in (bool, int, float) or (type(value) is str and len(value) < 40)

    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in attributes.items()
        if not name.startswith("_") and name != "training"
        if is_plain(value) or (isinstance(value, tuple) and 0 < len(value) <= 6 and all(map(is_plain, value)))
    }
