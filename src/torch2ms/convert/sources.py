"""Read a project: its code, and what its other files say about PyTorch."""

from __future__ import annotations

import ast
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..diagnostics import Diagnostic, files
from ..project.documents import Document, is_code, read_document
from ..project.notebook import Notebook, cell_path
from ..project.problems import BadFile, parse, report
from ..project.text import TextFile, decode
from . import metadata, other_files
from .imports import torch_imports
from .requirements import included_files, is_requirements_file

_LFS_START = b"version https://git-lfs"
_LFS_SIZES = range(100, 200)


@dataclass
class Project:
    root: Path
    documents: dict[str, Document] = field(default_factory=dict)
    #: Requirements files and packaging metadata, but for setup.py, which is a document.
    packaging: dict[str, TextFile] = field(default_factory=dict)
    #: All else that can be read, bad code included.
    others: list[str] = field(default_factory=list)
    #: The words of configuration files and commands.
    words: set[str] = field(default_factory=set)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    @property
    def is_packaged(self) -> bool:
        texts = {name: found.text for group in (self.documents, self.packaging) for name, found in group.items()}
        return any(metadata.declares_package(name, texts.get(name, "")) for name in metadata.NAMES)


def read_project(root: Path, names: list[str]) -> Project:
    project = Project(root)
    for name in names:
        path = root / name
        try:
            if is_code(path) and not path.name.startswith("._"):
                _read_code(project, name)
            else:
                _read_other(project, name)
        except BadFile as problem:
            project.diagnostics.append(problem.diagnostic(name))
            if not isinstance(problem.__cause__, OSError) and os.access(path, os.R_OK):
                project.others.append(name)
        except OSError as error:
            project.diagnostics.append(report(files.UNREADABLE, name, f"cannot be read: {error.strerror}"))
    pending = list(project.packaging)
    while pending:  # a requirements file may include one of any name
        name = pending.pop()
        for included in set(included_files(name, project.packaging[name].text)).intersection(project.others):
            _read_other(project, included, is_included=True)
            pending += [included] * (included in project.packaging)
    _spell_local_rank(project)
    return project


def _spell_local_rank(project: Project) -> None:
    """`torch.distributed.launch` once passed `--local_rank`, and scripts of that time take no other spelling."""
    if any("--local-rank=" in found.remedy for found in project.diagnostics):
        texts = [document.text for document in project.documents.values()]
        if not any("--local-rank" in text for text in texts):
            project.diagnostics = [
                replace(found, remedy=found.remedy.replace("--local-rank=", "--local_rank="))
                for found in project.diagnostics
            ]


def _read_code(project: Project, name: str) -> None:
    document = project.documents[name] = read_document(project.root / name)
    if isinstance(document, Notebook):
        project.diagnostics += document.problems(name)
        trees = (parse(cell.masked.text) for cell in document.cells if "torch" in cell.masked.text)
        torch_names = {name for tree in trees for name in torch_imports(ast.walk(tree))}
        for cell in document.cells:
            project.diagnostics += other_files.in_magics(cell_path(name, cell.number), cell.masked.foreign, torch_names)
            project.words |= other_files.words("\n".join(cell.masked.foreign.values()))
            lines = {**dict(enumerate(cell.masked.text.split("\n"), 1)), **cell.masked.foreign}
            project.diagnostics += other_files.visible_devices(cell_path(name, cell.number), lines.items())
        return
    project.diagnostics += other_files.visible_devices(name, enumerate(document.text.split("\n"), 1))
    if document.file.is_undeclared:
        message = f"read as {document.file.encoding}, and saved the same way; Python expects UTF-8 or a coding line"
        project.diagnostics.append(report(files.UNDECLARED_ENCODING, name, message))


def _read_other(project: Project, name: str, is_included: bool = False) -> None:
    path = project.root / name
    if is_included:
        project.others.remove(name)
    is_packaging = is_included or is_requirements_file(name) or path.name in metadata.NAMES
    is_document = other_files.is_document(path)
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        is_searched = size <= other_files.MAX_BYTES and (is_packaging or is_document or other_files.is_searched(path))
        data = file.read() if is_searched or size in _LFS_SIZES else b""
    if data.startswith(_LFS_START):
        project.diagnostics.append(report(files.LFS_POINTER, name, "is a Git LFS pointer; run `git lfs pull`"))
    try:
        found = decode(data) if is_searched else None
    except UnicodeError:
        found = None
    if found and is_packaging:
        project.packaging[name] = found
        return
    project.others.append(name)
    if found and is_document:
        project.diagnostics += other_files.in_document(name, found.text)
    elif found:
        project.words |= other_files.words(found.text)
        project.diagnostics += other_files.in_file(name, found.text)
