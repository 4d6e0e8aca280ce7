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
from ..rules.templates.libraries import import_lines
from ..rules.templates.wrapping import wrap_lines
from . import runtime_forms
from .index import SUPPORT_FOLDER, support_index, support_sources, support_tree

#: The function that makes Python find the converted libraries.
START = "use_libraries"
#: The function that warns on another machine than the port is for.
CHECK = "check_machine"
_MEASURED = "on_this_device"
_FORMS = "forms"
_SUPPORT_NAME = re.compile("\0ms_support\0\\.(\\w+)")
_PACKAGE_TEXT = '"""Helpers of this MindSpore port, for the few things in which MindSpore differs from PyTorch."""\n'
_FORMS_TEXT = '"""Calls that take PyTorch\'s arguments, for places where only the run shows what those are."""\n'


class _Module:
    """A support module, cut into its top-level statements."""

    def __init__(self, name: str) -> None:
        self.name, self.lines = name, support_sources()[name].split("\n")
        self.body = support_tree(name).body
        self.binders: dict[str, list[ast.stmt]] = defaultdict(list)
        self.always: list[ast.stmt] = []
        for statement in self.body:
            names = _bound_by(statement)
            for bound in names:
                self.binders[bound].append(statement)
            if not names:
                self.always.append(statement)

    def origin(self, node: ast.ImportFrom) -> str:
        return ".".join([*self.name.split(".")[: -node.level], *([node.module] if node.module else [])])

    def text(self, kept: set[ast.stmt], used: set[str]) -> str:
        """The kept statements, each with the comments and blank lines above it."""
        parts: list[str] = []
        start = most_blank = 0
        for statement in self.body:
            end = statement.end_lineno or 0
            lines = self.lines[start:end]
            blank = next(index for index, line in enumerate(lines) if line.strip())
            most_blank = max(most_blank, blank)
            if statement in kept:
                is_import = isinstance(statement, ast.ImportFrom) and statement.module != "__future__"
                if is_import and isinstance(statement, ast.ImportFrom):
                    names = [alias for alias in statement.names if (alias.asname or alias.name) in used]
                    lines = [wrap_lines(ast.unparse(ast.ImportFrom(statement.module, names, statement.level)), set())]
                parts.append("\n" * (most_blank * bool(parts)) + "\n".join(lines[0 if is_import else blank :]))
                most_blank = 0
            start = end
        return "\n".join(parts) + "\n"


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        return [statement.name]
    if isinstance(statement, (ast.Import, ast.ImportFrom)) and getattr(statement, "module", "") != "__future__":
        return [(alias.asname or alias.name).partition(".")[0] for alias in statement.names]
    if isinstance(statement, (ast.Assign, ast.AnnAssign)):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
    return []


_module = cache(_Module)


class _Selection:
    def __init__(self) -> None:
        self.kept: dict[str, set[ast.stmt]] = {}
        self.used: dict[str, set[str]] = defaultdict(set)

    def need(self, module_name: str, name: str) -> None:
        if f"{module_name}.{name}".lstrip(".") in support_sources():  # a whole module, imported as a name
            whole = f"{module_name}.{name}".lstrip(".")
            for member in list(_module(whole).binders):
                self.need(whole, member)
            return
        module = _module(module_name)
        if module_name not in self.kept:
            self.kept[module_name] = set()
            for statement in module.always:
                self._keep(module, statement)
        if name in module.binders and name not in self.used[module_name]:
            self.used[module_name].add(name)
            for statement in module.binders[name]:
                self._keep(module, statement, name)

    def _keep(self, module: _Module, statement: ast.stmt, wanted: str = "") -> None:
        self.kept[module.name].add(statement)
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and node.id in module.binders:
                self.need(module.name, node.id)
            elif isinstance(node, ast.ImportFrom) and node.level:
                for alias in node.names:
                    if node is not statement or (alias.asname or alias.name) == wanted:
                        self.need(module.origin(node), alias.name)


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


def _from_imports(names: Iterable[str], prefix: str = "") -> str:
    by_module = defaultdict(list)
    for name in sorted(names):
        by_module[support_index().get(name, _FORMS)].append(f"{name} as {prefix}{name}" if prefix else name)
    return "".join(f"from .{module} import {', '.join(group)}\n" for module, group in sorted(by_module.items()))


def _forms_module(definitions: Iterable[str], helpers: set[str]) -> str:
    body = "\n\n".join(definitions)
    # A parameter may have a helper's name, so helpers are imported under names that no signature has.
    body = _SUPPORT_NAME.sub(lambda match: f"_{match[1]}" if match[1] in helpers else match[1], body)
    libraries = "".join(f"{line}\n" for line in import_lines({name: name for name in MARKED.findall(body)}))
    imports = _from_imports(helpers, "_")
    return "\n".join(part for part in (_FORMS_TEXT, libraries, imports) if part) + "\n\n" + body.replace("\0", "")


def support_package(names: Iterable[str], machine: Machine = PORTABLE) -> dict[str, str]:
    """The files of an `ms_support` that has these names, by their paths inside it."""
    members: dict[str, list[str]] = defaultdict(list)
    exported = []
    for name in sorted(set(names)):
        package, is_member, member = name.partition(":")
        if is_member:
            members[package] += [member] * bool(member)
        else:
            exported.append(name)
    spaces = set(map(runtime_forms.namespace_name, members))
    exported = [
        name for name in exported if name in support_index() or name in spaces or name in runtime_forms.generators()
    ]
    if not exported:
        return {}
    generated = _generate(exported, members)
    helpers = {name for text in generated.values() for name in _SUPPORT_NAME.findall(text)} - set(generated)
    spare = quirks.spare_mends(machine)
    mends = dict.fromkeys(q.mend for q in quirks.by_name().values() if q.mend in exported and q.mend not in spare)
    imported = {*exported, *[_MEASURED] * (bool(mends) and machine.device not in ("", "CPU"))} - {CHECK}
    selection = _Selection()
    for name in sorted({*imported, *helpers, CHECK} - set(generated)):
        selection.need(support_index()[name], name)
    listing = "".join(f'    "{name}",\n' for name in exported)
    first = _from_imports([CHECK]).rstrip() + "  # isort: skip (it refuses a MindSpore that the others would fail on)\n"
    made_for = ", ".join(map(json.dumps, (machine.mindspore, machine.device))) if machine else ""
    text = f"{_PACKAGE_TEXT}\n{first}{_from_imports(imported)}\n__all__ = [\n{listing}]\n\n{CHECK}({made_for})\n"
    if mends:
        calls = "".join(f"{mend}()\n" for mend in mends)
        calls = f"with {_MEASURED}():\n{textwrap.indent(calls, '    ')}" if _MEASURED in imported else calls
        text += f"\n# Each of these corrects a defect of MindSpore, for the whole process.\n{calls}"
    if START in exported:
        text += f"\n# The converted libraries are imported in place of any that are installed.\n{START}()\n"
    files = {"__init__.py": wrap_lines(text, set())}
    if generated:
        files[f"{_FORMS}.py"] = wrap_lines(_forms_module(generated.values(), helpers), set())
    for module, kept in sorted(selection.kept.items()):
        *folders, _ = module.split(".")
        files[f"{module.replace('.', '/')}.py"] = _module(module).text(kept, selection.used[module])
        for depth in range(1, len(folders) + 1):
            marker = "/".join([*folders[:depth], "__init__.py"])
            files[marker] = (SUPPORT_FOLDER / marker).read_text("utf-8")
    return files


def helper_names() -> set[str]:
    """All that are written by hand."""
    return {name for name, module in support_index().items() if name in _module(module).binders}


def mends_on_import(names: Iterable[str]) -> set[str]:
    """Those that the modules of these helpers call for themselves."""
    return {mend for name in names for mend in _mends_on_import(name)}


@cache
def _mends_on_import(name: str) -> list[str]:
    package = support_package([name])
    return re.findall(
        r"^(mend_\w+)\(\)", "".join(text for path, text in package.items() if path != "__init__.py"), re.M
    )
