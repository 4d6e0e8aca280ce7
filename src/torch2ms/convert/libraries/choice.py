"""Settle which libraries a port gets, from `--with`, the port's earlier run and what the project reaches."""

from __future__ import annotations

import json
import sys
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...diagnostics import Torch2msError
from ...rules import is_torch
from ...rules.libraries import NEVER_CONVERTED, library_remedy
from ..imports import outside_imports
from ..requirements import distributions
from ..sources import Project
from . import cache, names
from .declarations import Declarations
from .installed import Library, environment
from .outline import NEVER, outline
from .reach import Reach

FOLDER, CONTENTS = "ms_libraries/", "ms_libraries/libraries.json"
FORMAT, VERSION = "torch2ms libraries", 1


@dataclass
class Choice:
    declarations: Declarations
    modules: list[str]
    #: The libraries, and the parts of them, that were asked for by name.
    named: list[str]
    #: The names by which the project may pick a class at run time.
    words: set[str]


def named_earlier(contents: Path) -> list[str]:
    """What `--with` named when the port was last converted."""
    if not contents.is_file():
        return []
    try:
        value = json.loads(contents.read_bytes())
        if value["version"] <= VERSION and all(map(_is_dotted, value["with"])):
            return list(value["with"])
        cause = "was written by a newer torch2ms" if value["version"] > VERSION else "is damaged"
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        cause = "is damaged"
    raise Torch2msError(f"{contents}: {cause}; name the libraries with --with again, and add --force")


def _is_dotted(name: str) -> bool:
    return all(map(str.isidentifier, name.split(".")))


def choose(
    project: Project,
    wanted: Sequence[str],
    python: str | None,
    arguments: Iterable[str],
    imported: Sequence[str],
    present: Container[str],
) -> Choice:
    """Each of `wanted` is a library, a module of one, the path of one, or a recording.

    The script has `arguments`, and was seen to import the modules `imported`. The files `present` in the port stay.
    """
    recordings = [given for given in wanted if Path(given).is_file() and not given.endswith(".py")]
    imported = [*imported, *(module for given in recordings for module in _recorded_modules(given))]
    wanted = [given for given in wanted if given not in recordings]
    folders = dict(_in_folder(given) for given in wanted if not _is_named(given))
    named = sorted({*(given.replace("-", "_") for given in wanted if _is_named(given)), *folders})
    roots = list(dict.fromkeys(name.partition(".")[0] for name in named))
    declarations = Declarations(environment(python or sys.executable, [r for r in roots if r not in folders], folders))
    shown, unexplained = names.shown_by(project, arguments)
    reach = Reach(declarations, shown, unexplained)
    cache.drop_old()
    for root in roots:
        reach.add_library(_library(declarations, root, python, project))
    for name in named:
        if not declarations.follow(name).exists:
            raise Torch2msError(
                f"--with {name}: {declarations.libraries[name.partition('.')[0]].path} has no such part"
            )
    uses = {
        name
        for document in project.documents.values()
        for name, when in outline(document.text, "", "").uses.items()
        if when != NEVER
    }
    while True:  # what the project uses of a library counts once that library follows
        count = len(declarations.libraries)
        for name in sorted(filter(declarations.covers, {*uses, *named})):
            reach.show(name)
        for library in list(declarations.libraries.values()):
            for module in (module for module, file in library.modules.items() if FOLDER + file in present):
                reach.use(module, False)
        reach.settle()
        if missed := [name for name in imported if name not in reach.modules and _is_module(declarations, name)]:
            named, imported = sorted({*named, *missed}), []
        elif count == len(declarations.libraries):
            return Choice(declarations, sorted(reach.modules), named, shown)


def lacking_in(project: Project, declarations: Declarations | None, python: str | None) -> frozenset[str]:
    """The packages that the project imports, that are not converted, and whose metadata requires PyTorch."""
    texts = (document.text for document in project.documents.values())
    names = {name for name in outside_imports(texts, project.documents) if name.isidentifier()}
    names = {name for name in names if not (is_torch(name) or library_remedy(name) or distributions([name]))}
    if not names:
        return frozenset()
    declarations = declarations or Declarations(environment(python or sys.executable, [], {}))
    described = (name for name in names if (library := declarations.library_of(name)) and library.distribution)
    return frozenset(filter(declarations.lacks, described))


def _is_module(declarations: Declarations, name: str) -> bool:
    return declarations.covers(name) and declarations.path_of(name) is not None


def _recorded_modules(file: str) -> list[str]:
    from ...verify.recording import Recording  # it imports NumPy, which takes a tenth of a second

    return Recording(file).modules


def _is_named(given: str) -> bool:
    return _is_dotted(given.replace("-", "_")) and not (given.endswith(".py") and Path(given).is_file())


def _in_folder(given: str) -> tuple[str, Path]:
    """A package, a lone module, or a checkout with one package of its own name or in `src`."""
    path = Path(given).expanduser().resolve()
    if not path.exists():
        raise Torch2msError(f"--with {given}: no such folder, and not the name of a library")
    if path.is_dir() and not (path / "__init__.py").is_file():
        packages = [init.parent for init in (*path.glob("src/*/__init__.py"), *path.glob("*/__init__.py"))]
        packages = [each for each in packages if each.name not in ("tests", "test", "examples", "docs")]
        packages = [each for each in packages if each.name == path.name.replace("-", "_")] or packages
        if len(packages) != 1:
            raise Torch2msError(f"--with {given}: name the library's own folder, which holds its __init__.py")
        path = packages[0]
    if not path.name.removesuffix(".py").isidentifier():
        raise Torch2msError(f"--with {given}: Python cannot import a library named {path.name}")
    return path.name.removesuffix(".py"), path


def _library(declarations: Declarations, name: str, python: str | None, project: Project) -> Library:
    if name in NEVER_CONVERTED:
        raise Torch2msError(f"--with {name}: it is compiled, or needs PyTorch's own engine. {NEVER_CONVERTED[name]}")
    if name in ("torch", "torchvision") or name in sys.stdlib_module_names:
        raise Torch2msError(f"--with {name}: it is no library built on PyTorch, and its uses convert without --with")
    library = declarations.environment.find(name)
    if library is None:
        raise Torch2msError(
            f"--with {name}: no library of this import name is installed for {python or sys.executable}; "
            "install it, name another Python with --torch-python, or give its folder: --with path/to/library"
        )
    if name not in library.modules:
        raise Torch2msError(f"{library.path}: is compiled, or holds no Python, so it cannot be converted")
    if library.path.is_relative_to(project.root) and any(
        file.endswith(library.modules[name]) for file in project.documents
    ):
        raise Torch2msError(f"--with {name}: {library.path} is a part of the project, and converts without --with")
    return library
