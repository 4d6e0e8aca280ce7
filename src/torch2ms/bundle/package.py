"""Build a port's `ms_support`: the definitions that it uses, and no others."""

from __future__ import annotations

import ast
import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from .. import quirks
from ..analysis.machine import PORTABLE, Machine
from ..rules.templates.compiling import MARKED
from ..rules.templates.import_order import member_key
from ..rules.templates.libraries import import_lines
from ..rules.templates.wrapping import wrap_lines
from . import runtime_forms
from .imports import Imports, module_text
from .index import SUPPORT_FOLDER, support_index, support_sources
from .joining import CORRECTIONS, Layout
from .modules import module_of
from .reach import Reach
from .readme import readme
from .selection import select

#: The function that makes Python find the converted libraries.
START = "use_libraries"
#: The function that warns on another machine than the port is for.
CHECK = "check_machine"
_MEASURED = "on_this_device"
_FORMS = "forms"
_SAVERS = frozenset({"checkpoint.saving", "checkpoint.loading"})
_SUPPORT_NAME = re.compile("\0ms_support\0\\.(\\w+)")
_PACKAGE_TEXT = (
    '"""Helpers of this MindSpore port, where MindSpore differs from PyTorch. README.md says why each is here."""\n'
)
_FORMS_TEXT = '"""Calls that take PyTorch\'s arguments, for places where only the run shows what those are."""\n'


def _generate(names: Iterable[str], members: dict[str, list[str]]) -> dict[str, str]:
    """The generated definitions that `names` need, each after those that it uses."""
    spaces = {runtime_forms.namespace_name(package): package for package in members}
    generated: dict[str, str] = {}

    def visit(name: str) -> None:
        if name not in generated and name not in support_index():
            package = spaces.get(name)
            text = runtime_forms.namespace(package, members[package]) if package else runtime_forms.generators()[name]()
            for inner in _SUPPORT_NAME.findall(text):
                visit(inner)
            generated[name] = text

    for name in names:
        visit(name)
    return generated


def _imports_of(names: Iterable[str], layout: Layout, prefix: str = "") -> Imports:
    imports = Imports()
    for name in names:
        home = layout.home(name) if name in support_index() else _FORMS
        imports.members[f".{home}"].add(f"{name} as {prefix}{name}" if prefix else name)
    return imports


def _forms_module(definitions: Iterable[str], helpers: set[str], layout: Layout) -> str:
    body = "\n\n".join(definitions)
    # A parameter may have a helper's name, so helpers are imported under names that no signature has.
    body = _SUPPORT_NAME.sub(lambda match: f"_{match[1]}" if match[1] in helpers else match[1], body)
    imports = _imports_of(helpers, layout, "_")
    for node in ast.parse("\n".join(import_lines({name: name for name in MARKED.findall(body)}))).body:
        names = imports.members[node.module or ""] if isinstance(node, ast.ImportFrom) else imports.modules
        names.update(map(ast.unparse, getattr(node, "names", ())))
    return module_text(_FORMS_TEXT, imports, wrap_lines(body.replace("\0", ""), set()))


def _split(names: Iterable[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The names that exist, and the members wanted of each namespace."""
    members: dict[str, list[str]] = defaultdict(list)
    exported = []
    for name in sorted(set(names)):
        package, is_member, member = name.partition(":")
        if is_member:
            members[package] += [member] * bool(member)
        else:
            exported.append(name)
    spaces = set(map(runtime_forms.namespace_name, members))
    known = (support_index(), spaces)
    return [
        name for name in exported if any(name in each for each in known) or name in runtime_forms.generators()
    ], members


def _mends(exported: list[str], machine: Machine) -> list[str]:
    spare = quirks.spare_mends(machine)
    return list(dict.fromkeys(q.mend for q in quirks.by_name().values() if q.mend in exported and q.mend not in spare))


def _check(machine: Machine) -> str:
    return CHECK if machine else "check_version"


def _front(exported: list[str], mends: list[str], imported: set[str], layout: Layout, machine: Machine) -> str:
    """The text of `__init__.py`."""
    check = _check(machine)
    joined = {mend for mend in mends if layout.home(mend) == CORRECTIONS}
    imports = _imports_of(imported - joined, layout)
    imports.members.update({".": {CORRECTIONS}} if joined else {})
    first = f"from .release import {check}  # isort: skip (it refuses a MindSpore that the others would fail on)\n"
    listed = "".join(
        f'    "{name}",\n' for name in sorted(exported, key=lambda name: member_key(name)[::2]) if name not in mends
    )
    listing = f"__all__ = [\n{listed}]\n\n" if listed else ""
    made_for = ", ".join(map(json.dumps, (machine.mindspore, machine.device))) if machine else ""
    text = f"{_PACKAGE_TEXT}\n{first}{imports.text()}\n{listing}{check}({made_for})\n"
    if mends:
        calls = "".join(f"{f'{CORRECTIONS}.' * (mend in joined)}{mend}()\n" for mend in mends)
        calls = f"with {_MEASURED}():\n{textwrap.indent(calls, '    ')}" if _MEASURED in imported else calls
        text += f"\n# Each of these patches a known MindSpore bug, for the whole process.\n{calls}"
    if START in exported:
        text += f"\n# The converted libraries are imported in place of any that are installed.\n{START}()\n"
    return text


def support_package(names: Iterable[str], machine: Machine = PORTABLE, reach: Reach | None = None) -> dict[str, str]:
    """The files of an `ms_support` that has these names, by their paths inside it.

    Without a `reach`, every helper has all its features and stays in its own module.
    """
    exported, members = _split(names)
    if not exported:
        return {}
    reach = reach or Reach()
    generated = _generate(exported, members)
    helpers = {name for text in generated.values() for name in _SUPPORT_NAME.findall(text)} - set(generated)
    mends = _mends(exported, machine)
    imported = {*exported, *[_MEASURED] * (bool(mends) and machine.device not in ("", "CPU"))} - {_check(machine)}
    written = {*imported, *helpers, _check(machine)} - set(generated)
    selection = select(written, reach, generated.values())
    may_pickle = reach.may_pickle or not _SAVERS.isdisjoint(selection.modules)
    layout = Layout(selection, written, () if reach.may_join else selection.modules, may_pickle)
    files = {"__init__.py": _front(exported, mends, imported, layout, machine)}
    if generated:
        files[f"{_FORMS}.py"] = _forms_module(generated.values(), helpers, layout)
    for module in sorted(layout.files):
        *folders, _ = module.split(".")
        files[f"{module.replace('.', '/')}.py"] = layout.text(module)
        for depth in range(1, len(folders) + 1):
            marker = "/".join([*folders[:depth], "__init__.py"])
            files[marker] = (SUPPORT_FOLDER / marker).read_text("utf-8")
    return files


def support_readme(names: Iterable[str], machine: Machine = PORTABLE) -> str:
    exported, _ = _split(names)
    return readme(exported, _mends(exported, machine))


def helper_names() -> set[str]:
    """All that are written by hand."""
    index = support_index()
    return {name for name, home in index.items() if name in module_of(home, support_sources()[home]).binders}


def mends_on_import(names: Iterable[str]) -> set[str]:
    """Those that the modules of these helpers call for themselves."""
    return {mend for name in names for mend in _mends_on_import(name)}


@cache
def _mends_on_import(name: str) -> list[str]:
    package = support_package([name])
    return re.findall(
        r"^(mend_\w+)\(\)", "".join(text for path, text in package.items() if path != "__init__.py"), re.M
    )
