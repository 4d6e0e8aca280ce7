"""The `check` job: find the files, run the lints, make the repairs."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..diagnostics import Diagnostic, Torch2msError
from ..project import atomic
from ..project.documents import is_code
from ..project.notebook import Notebook
from ..project.problems import BadFile, parse, report, unparsable
from ..project.walk import GENERATED, is_skipped
from .context import Context, Finding, end, name_start, start
from .fixes import repaired
from .lints import LINTS
from .modules import Modules
from .program import Program
from .settings import Comments, Settings, codes, settings_for

_FIX_ROUNDS = 4


@dataclass
class Findings:
    """The outcome of one `check`."""

    #: What is still there, in order of file and line. Files that cannot be parsed are among them.
    diagnostics: list[Diagnostic] = field(default_factory=list)
    files: int = 0
    #: How many of the diagnostics `fix` would repair, and how many repairs were made.
    fixable: int = 0
    fixed: int = 0


def check(
    paths: Sequence[Path], *, fix: bool = False, select: Sequence[str] = (), ignore: Sequence[str] = ()
) -> Findings:
    """Lint files and folders. `select` turns on opt-in lints, and `ignore` silences any."""
    selected, ignored = codes(select, "--select"), codes(ignore, "--ignore")
    known: dict[Path, Settings] = {}
    silenced = {}
    for absolute, path in _files(paths).items():
        settings = settings_for(absolute.parent, known)
        if not settings.excludes(absolute):
            silenced[path] = (settings.silenced(absolute) - selected) | ignored
    fixed = 0
    for _ in range(_FIX_ROUNDS if fix else 0):
        result = _run(silenced, fix=True)
        if not result.fixed:
            break
        fixed += result.fixed
    else:
        result = _run(silenced, fix=False)
    result.fixed = fixed
    return result


def _files(paths: Sequence[Path]) -> dict[Path, Path]:
    """By their absolute paths, so that each comes once."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise Torch2msError(f"{path}: no such file or folder")
        inside = sorted(_walk(path)) if path.is_dir() else [path] if path.is_file() and is_code(path) else []
        if not inside:
            raise Torch2msError(f"{path}: {'holds' if path.is_dir() else 'is'} no Python file or notebook")
        found += inside
    return {Path(os.path.abspath(path)): path for path in found}


def _walk(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in GENERATED and not is_skipped(Path(folder, name))]
        paths = (Path(folder, name) for name in names if not name.startswith("._"))
        yield from (path for path in paths if path.is_file() and is_code(path))


def _run(silenced: dict[Path, frozenset[str]], *, fix: bool) -> Findings:
    result, modules = Findings(files=len(silenced)), Modules()
    for path in silenced:
        with suppress(BadFile):
            modules.load(path)
    modules.load_imports()
    program = Program(modules)
    for path, off in silenced.items():
        try:
            context = Context(modules.load(path), program)
            findings = _lint(context, off)
        except BadFile as problem:
            result.diagnostics += [problem.diagnostic(str(path))] if problem.code.code not in off else []
            continue
        if isinstance(document := context.module.document, Notebook):
            result.diagnostics += [found for found in document.problems(str(path)) if found.code not in off]
        result.diagnostics += [_diagnostic(context, str(path), finding) for finding in findings]
        result.fixable += sum(finding.fix is not None for finding in findings)
        result.fixed += _repair(context, findings) if fix else 0
    return result


def _lint(context: Context, off: frozenset[str]) -> list[Finding]:
    try:
        found = {(_place(finding), finding.code.code): finding for lint in LINTS for finding in lint(context)}
    except RecursionError as error:
        raise unparsable(error) from None
    comments = Comments(context.module.document.text) if found else Comments("")
    return [
        finding
        for (_, code), finding in sorted(found.items())
        if code not in off and not comments.silence(code, _lines(context, finding))
    ]


def _place(finding: Finding) -> tuple[int, int]:
    return name_start(finding.node) if isinstance(finding.node, ast.Attribute) else start(finding.node)


def _lines(context: Context, finding: Finding) -> list[int]:
    """Where a comment silences a finding: on its own line, or the first or last of a simple statement."""
    node = finding.node
    statement = node if isinstance(node, ast.stmt) else context.program.modules.enclosing(node, ast.stmt)
    is_simple = statement is not None and not hasattr(statement, "body")
    return [_place(finding)[0], *((start(statement)[0], end(statement)[0]) if is_simple else ())]


def _diagnostic(context: Context, path: str, finding: Finding) -> Diagnostic:
    line, offset = _place(finding)
    text = context.lines[line - 1]
    column = len(text.encode()[:offset].decode(errors="ignore")) + 1
    found = report(finding.code, path, finding.message, line, column, text)
    return context.module.document.place(replace(found, remedy=finding.remedy or found.remedy))


def _repair(context: Context, findings: list[Finding]) -> int:
    """A file is written only if it still parses."""
    document = context.module.document
    text, count = repaired(document.text, findings)
    if not count:
        return 0
    try:
        parse(text)
        data = document.encode(text)
    except BadFile:
        return 0
    atomic.write_bytes(context.module.path.resolve(), data)
    return count
