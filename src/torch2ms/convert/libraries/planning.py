"""Plan the port's `ms_libraries`: the converted code, the data and licences, and what the port must know of them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from ...diagnostics.conversion import UNTESTED_VERSION
from ...project.problems import report
from ...rules.libraries import NEVER_CONVERTED
from ..draft import Draft, Progress
from ..pins import is_pytorch
from ..planned import Planned
from . import readme
from .choice import CONTENTS, FOLDER, FORMAT, VERSION, Choice
from .converting import convert_modules
from .installed import Library
from .left_out import left_out_parts, placeholders
from .picking import picked_by_name
from .records import RECORDS

_LICENCE = re.compile(r"(?i)(licen[cs]e|copying|notice|authors)[^/]*")
#: A port follows these releases, whichever are installed.
_VERSIONS = {"torch": "2.13.0", "torchvision": "0.28.0"}


def add_libraries(draft: Draft, choice: Choice, progress: Progress | None) -> None:
    declarations, folder = choice.declarations, draft.layout.home + FOLDER
    libraries = declarations.libraries
    modules = [module for module in choice.modules if declarations.path_of(module)]
    before, files = len(draft.project.documents), {}
    for done, (module, converted) in enumerate(zip(modules, convert_modules(declarations, modules, draft.machine)), 1):
        file = libraries[module.partition(".")[0]].modules[module]
        files[file] = converted
        data = converted.text.encode("utf-8", "surrogatepass") or None
        draft.add_to_libraries(Planned(folder + file, data, declarations.path_of(module), converted.support))
        if progress:
            progress(before + done, before + len(modules))
    reached = set(choice.modules)
    for library in libraries.values():
        for name, original in _other_files(library, reached):
            draft.add_to_libraries(Planned(folder + name, original=original))
        if (record := RECORDS.get(library.name)) and not _is_within(library.version, record.versions):
            message = f"{library.name} {library.version or 'without a version'} is outside the tested {record.versions}"
            draft.diagnostics.append(report(UNTESTED_VERSION, FOLDER + library.name, message))
    lacking, left_out = _lacking(draft, choice), left_out_parts(choice)
    for name, text in placeholders(choice):
        draft.add_to_libraries(Planned(folder + name, text.encode()))
    picked = picked_by_name({name for converted in files.values() for name in converted.support}, choice.words)
    contents = Planned(
        draft.layout.home + CONTENTS,
        _contents(choice, lacking, left_out),
        support=picked,
    )
    draft.add_to_libraries(contents)
    installed = [name for name in lacking if declarations.environment.find(name)]
    draft.add_to_libraries(Planned(f"{folder}README.md", readme.text(libraries.values(), files, installed).encode()))
    draft.libraries = {name: library.version for name, library in sorted(libraries.items())}
    draft.converted_distributions = {_distribution(library): library.version for library in libraries.values()}
    draft.library_requirements = _requirements(choice, set(draft.converted_distributions))


def _is_within(version: str, ranges: str) -> bool:
    return bool(version) and any(SpecifierSet(each).contains(version, True) for each in ranges.split("||"))


def _distribution(library: Library) -> str:
    return canonicalize_name(library.distribution.name if library.distribution else library.name)


def _other_files(library: Library, reached: set[str]) -> Iterator[tuple[str, Path]]:
    """Its data, its licences, and the metadata from which it may read its own version."""
    for file in library.files:
        package = file.rpartition("/")[0].replace("/", ".")
        while package and package not in library.modules:
            package = package.rpartition(".")[0]
        if package in reached and not file.endswith(".py") and file not in library.compiled.values():
            if (path := library.path.parent / file).is_file():
                yield file, path
    if (folder := getattr(library.distribution, "_path", None)) and folder.is_dir():
        for path in (path for path in folder.rglob("*") if path.is_file()):
            is_licence = _LICENCE.fullmatch(path.name) or "licenses" in path.relative_to(folder).parts
            if is_licence or path.name in ("METADATA", "PKG-INFO", "top_level.txt"):
                yield path.relative_to(folder.parent).as_posix(), path
    else:
        checkout = library.path.parents[library.path.parent.name == "src"]
        licences = (path for path in checkout.iterdir() if _LICENCE.fullmatch(path.name) and path.is_file())
        yield from ((f"{library.name}.licenses/{path.name}", path) for path in licences)


def _lacking(draft: Draft, choice: Choice) -> list[str]:
    """The packages that the libraries may look for, and must not find."""
    declarations = choice.declarations
    used = {name.partition(".")[0] for module in choice.modules for name in declarations.outline(module).uses}
    own = {part for name in draft.project.documents for part in name.removesuffix(".py").split("/")}
    return sorted(name for name in {*used, *NEVER_CONVERTED} - own if declarations.lacks(name))


def _contents(choice: Choice, lacking: list[str], left_out: dict[str, set[str]]) -> bytes:
    declarations = choice.declarations
    value = {
        "format": FORMAT,
        "version": VERSION,
        "with": choice.named,
        "libraries": {name: library.version for name, library in sorted(declarations.libraries.items())},
        "helpers": sorted(name for name, library in declarations.libraries.items() if library.is_helper),
        "versions": {
            name: v for name, v in _VERSIONS.items() if name == "torch" or declarations.environment.find(name)
        },
        "lacking": lacking,
        "left_out": {module: " ".join(sorted(names)) for module, names in sorted(left_out.items())},
    }
    return json.dumps(value, indent=1).encode() + b"\n"


def _requirements(choice: Choice, converted: set[str]) -> set[str]:
    """What the libraries require, but for PyTorch and for what needs it. Bounds on one package are joined."""
    joined: dict[tuple[str, str], Requirement] = {}
    for each in (each for library in choice.declarations.libraries.values() for each in library.requirements):
        name = canonicalize_name(each.name)
        if not (name in converted or is_pytorch(name) or choice.declarations.lacks(name.replace("-", "_"))):
            first = joined.setdefault((name, str(each.marker)), each)
            first.specifier, first.extras = first.specifier & each.specifier, first.extras | each.extras
    return set(map(str, joined.values()))
