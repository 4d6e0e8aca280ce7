"""Turn a project into the files of its port, in memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..analysis.machine import PORTABLE, Machine
from ..analysis.outside import Outside
from ..diagnostics import Diagnostic, Torch2msError
from ..project.documents import Document
from ..project.notebook import Notebook
from ..project.problems import BadFile, unparsable
from ..project.script import Script
from ..rewrite import convert_sources
from ..rewrite.records import Converted, Source
from . import layout, metadata, remarks, requirements
from .launching import Scripts
from .planned import Planned
from .sources import Project
from .target import Target

Progress = Callable[[int, int], None]


@dataclass
class Draft:
    project: Project
    target: Target
    layout: layout.Layout
    wants_diff: bool
    machine: Machine = PORTABLE
    #: By their names in the port.
    files: dict[str, Planned] = field(default_factory=dict)
    changed: dict[str, str] = field(default_factory=dict)
    generated: list[str] = field(default_factory=list)
    scripts: Scripts = field(default_factory=Scripts)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    apis: Counter[str] = field(default_factory=Counter)
    differences: dict[str, list[Diagnostic]] = field(default_factory=dict)
    #: For each changed file: a diff to read, and one to apply.
    diffs: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    #: The files that bind `ms_support` by its bare name.
    plain_users: set[str] = field(default_factory=set)
    #: Packaging files, which wait until it is known what the port needs.
    packaging: dict[str, tuple[Script, str]] = field(default_factory=dict)
    #: The converted libraries with their versions, their distributions, and what they require.
    libraries: dict[str, str] = field(default_factory=dict)
    converted_distributions: dict[str, str] = field(default_factory=dict)
    library_requirements: set[str] = field(default_factory=set)
    library_files: set[str] = field(default_factory=set)
    weight_names: set[str] = field(default_factory=set)

    def add(self, name: str, document: Document | None = None, text: str = "") -> Planned:
        """Plan a file of the source: `text` if that differs from its document's, else a copy."""
        port_name = self.target.port_name(name)
        planned = Planned(port_name, original=self.project.root / name, lone=bool(self.target.lone))
        if document and text != document.text:
            planned.data = document.encode(text)
            self.changed[name] = port_name
            if self.wants_diff:
                self.diffs[name] = (
                    document.diff(text, name, port_name),
                    document.file.patch(planned.data, name, port_name),
                )
        self.files[port_name] = planned
        return planned

    def generate(self, name: str, text: str, *, lone: bool = False) -> None:
        self._add_new(Planned(name, text.encode("utf-8", "backslashreplace"), lone=lone))
        self.generated.append(name)

    def add_to_libraries(self, planned: Planned) -> None:
        if planned.name not in self.library_files:  # two packages may have one distribution
            self._add_new(planned)
            self.library_files.add(planned.name)

    def _add_new(self, planned: Planned) -> None:
        if planned.name in self.files:
            raise Torch2msError(
                f"{self.project.root / planned.name}: the port needs this name for a file of its own; rename it"
            )
        self.files[planned.name] = planned


def draft_port(
    project: Project,
    target: Target,
    earlier: layout.Earlier | None,
    *,
    jit: bool,
    diff: bool,
    progress: Progress | None,
    outside: Outside | None = None,
    lacking: frozenset[str] = frozenset(),
    machine: Machine = PORTABLE,
) -> Draft:
    texts = {name: document.text for name, document in project.documents.items()}
    plan = (
        layout.plan(texts, project.root.name, project.is_packaged, earlier) if not target.lone else layout.lone(texts)
    )
    draft = Draft(project, target, plan, diff, machine, diagnostics=list(project.diagnostics))
    sources = {name: _source(name, document, plan) for name, document in project.documents.items()}
    if progress:
        progress(0, len(sources))
    results = convert_sources(
        list(sources.values()), jit=jit, names=project.words, outside=outside, lacking=lacking, machine=machine
    )
    for done, converted in enumerate(results, 1):
        _take(draft, sources[converted.path], converted)
        if progress:
            progress(done, len(sources))
    for name in project.others:
        draft.add(name)
    draft.packaging |= {name: (Script(file), file.text) for name, file in project.packaging.items()}
    return draft


def _source(name: str, document: Document, plan: layout.Layout) -> Source:
    statement = plan.support_import(name, document.text)
    is_notebook = isinstance(document, Notebook)
    return Source(
        name, document.text, statement, is_notebook, plan.is_shipped(name), plan.starts_alone(name, statement)
    )


def _take(draft: Draft, source: Source, converted: Converted) -> None:
    name, document = source.path, draft.project.documents[source.path]
    text = converted.text
    is_plain = source.support_import == layout.PLAIN_IMPORT or source.needs_fallback(converted.is_script)
    if converted.support and is_plain:
        draft.plain_users.add(name)
    try:
        if converted.error:
            raise unparsable(converted.error, source.text)
        planned = draft.add(name, document, text)
    except BadFile as problem:
        draft.diagnostics.append(document.place(problem.diagnostic(name)))
        draft.add(name)
        return
    if Path(name).name in metadata.NAMES and isinstance(document, Script):
        draft.packaging[name] = (document, text)
    planned.support = sorted(converted.support)
    planned.requires = sorted(requirements.distributions(draft.layout.imports[name]))
    draft.diagnostics += map(document.place, remarks.completed(source, converted))
    draft.apis.update(converted.apis)
    draft.weight_names |= converted.weight_names
    for quirk, places in converted.differences.items():
        draft.differences.setdefault(quirk, []).extend(map(document.place, places))
    draft.scripts.add(source, converted)
