"""What a port has that its source has not: `ms_support`, requirements and notes."""

from __future__ import annotations

import posixpath
import re
from functools import partial
from pathlib import Path

from ..bundle import Reach, support_package, support_readme
from ..diagnostics import Diagnostic, Torch2msError
from ..diagnostics.files import SUPPORT_OUTSIDE
from ..project.problems import report
from . import metadata, requirements
from .draft import Draft
from .imports import imported_names
from .libraries.cache import remembered
from .manifest import Entry
from .notes import NOTES_NAME, library_section, target_section, write_notes
from .pins import Revision
from .port import Port
from .support_reach import reach_of

_REQUIREMENTS, _SPARE_REQUIREMENTS = "requirements.txt", "requirements-mindspore.txt"
#: The one private function of MindSpore that the eager tape is built on.
_TAPE_CALL = "run_backward("
_HOLDER = '"""Holds ms_support for the packages beside this one, which import each other."""\n'


def add_support(draft: Draft, staying: list[Entry], by_hand: set[str], port: Port | None) -> dict[str, str]:
    """Plan the package for this run's files, those `staying` from earlier runs, and the names used `by_hand`."""
    names = by_hand | {name for planned in draft.files.values() for name in planned.support}
    names.update(name for entry in staying for name in entry.support)
    package = _package(draft, names, reach_of(draft, port))
    users = {name for name, planned in draft.files.items() if planned.support}
    pointers = draft.layout.pointers(draft.scripts.names, draft.plain_users, users) if package else {}
    if package:
        _refuse_namesakes(draft, {draft.layout.home, *(name.removesuffix("ms_support.py") for name in pointers)}, port)
    for name, text in package.items():
        draft.generate(f"{draft.layout.home}ms_support/{name}", text)
    if package:
        draft.generate(f"{draft.layout.home}ms_support/README.md", support_readme(names, draft.machine))
    if package and draft.layout.is_unshipped:
        draft.diagnostics.append(
            report(SUPPORT_OUTSIDE, "ms_support", "stays in the port's root, outside its packages")
        )
    if package and draft.layout.beside:
        draft.generate(f"{draft.layout.home}__init__.py", _HOLDER)
    for name, text in pointers.items():
        draft.generate(name, text)
    return package


def _package(draft: Draft, names: set[str], reach: Reach | None = None) -> dict[str, str]:
    """That of converted libraries is large, and seldom changes."""
    build = partial(support_package, names, draft.machine)
    return remembered(f"support {sorted(names)} {draft.machine!r}", build) if draft.libraries else build(reach)


def _refuse_namesakes(draft: Draft, folders: set[str], port: Port | None) -> None:
    """A module of the project's named `ms_support` would hide the port's, or be hidden by it."""
    own = {name: draft.project.root / name for name in draft.files}
    if port and port.is_foreign(name := f"{draft.layout.home}ms_support.py"):
        own[name] = port.root / name
    if (
        "ms_support" in draft.layout.imports.get(draft.target.lone, ())
        and (draft.project.root / "ms_support.py").exists()
    ):
        own["ms_support.py"] = draft.project.root / "ms_support.py"
    for name, path in own.items():
        match = re.fullmatch(r"(.*/|)ms_support(?:\.(?:py[cdw]?|(?:.*\.)?so)|/.*\.py)", name, re.DOTALL)
        if match and match[1] in folders:
            raise Torch2msError(f"{path}: the port needs the name ms_support for its helpers; rename this module")


def uses_tape(draft: Draft, package: dict[str, str], staying: list[Entry]) -> bool:
    """A lone file is not answerable for what its neighbours have put in the package."""
    if draft.target.lone and staying:
        package = support_package(draft.files[draft.target.lone_in_port].support)
    return any(_TAPE_CALL in text for text in package.values())


def add_packaging(draft: Draft, package: dict[str, str], staying: list[Entry], port: Port | None) -> None:
    """Plan the requirements files and packaging metadata."""
    is_port = bool(draft.changed or draft.apis or package)
    own = [planned for name, planned in draft.files.items() if name not in draft.library_files]
    used = _package(draft, {name for planned in own for name in planned.support}) if draft.libraries else package
    needed = requirements.distributions(name for text in used.values() for name in imported_names(text))
    needed |= draft.library_requirements
    folders = sorted({posixpath.dirname(f"ms_support/{name}") for name in package})
    for name, (document, text) in draft.packaging.items():
        file_name, revision = Path(name).name, Revision(converted=draft.converted_distributions, machine=draft.machine)
        if is_port or "torch" in text.lower():
            if file_name not in metadata.NAMES:
                text = requirements.rewrite(text, needed if name == _REQUIREMENTS and is_port else None, revision)
            else:
                text = metadata.rewrite(file_name, text, revision)
            draft.diagnostics += revision.diagnostics(name, document.text)
        if package and draft.layout.package and name in metadata.NAMES:
            text = metadata.ship_support(file_name, text, draft.layout.package, folders, draft.layout.beside)
        earlier = draft.files.get(draft.target.port_name(name))
        planned = draft.add(name, document, text)
        planned.support = earlier.support if earlier else []
    if is_port and _REQUIREMENTS not in draft.files:
        needed.update(name for entry in staying for name in entry.requires)
        needed.update(name for planned in draft.files.values() for name in planned.requires)
        if name := _requirements_name(draft, port):
            draft.generate(
                name, requirements.rewrite("", needed, Revision(machine=draft.machine)), lone=bool(draft.target.lone)
            )


def _requirements_name(draft: Draft, port: Port | None) -> str:
    """A lone file's port may lie among other work, whose requirements are left alone."""
    if not (draft.target.lone and port):
        return _REQUIREMENTS
    if _REQUIREMENTS in port.manifest.files and not port.manifest.files[_REQUIREMENTS].lone:
        return ""
    is_taken = port.is_foreign(_REQUIREMENTS) or port.root == draft.target.source_root
    return _SPARE_REQUIREMENTS if is_taken else _REQUIREMENTS


def notes_name(draft: Draft) -> str:
    return f"{draft.target.lone_in_port}.notes.md" if draft.target.lone else NOTES_NAME


def add_notes(draft: Draft, diagnostics: list[Diagnostic], has_tape: bool, command: str, more: list[str]) -> None:
    name, more = notes_name(draft), [*target_section(draft.machine), *library_section(draft.libraries), *more]
    if (text := write_notes(diagnostics, has_tape, command, more)) and name not in draft.files:
        draft.generate(name, text, lone=bool(draft.target.lone))
