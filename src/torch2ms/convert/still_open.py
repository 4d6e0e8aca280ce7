"""Which places left for a person are still to do, in a port that its owner has worked on."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from ..diagnostics import Diagnostic, files
from ..project.notebook import split_path
from .draft import Draft
from .edits import read_planned
from .merging import git
from .merging.content import Unmergeable, fingerprints
from .planned import Planned
from .port import Port

#: The arguments of the call that stands for a line which did not convert.
_MARK = re.compile(r"""["'](TM\d{3})["'],\s*["']([^"'\n]*)["']""")
_ABOUT_A_LINE = (
    "TM1",
    "TM6",
    *(
        code.code
        for code in (files.CONFIGURATION, files.LAUNCH, files.INSTALL, files.EMBEDDED_CODE, files.NEEDS_PYTORCH)
    ),
)


def still_open(draft: Draft, port: Port | None) -> list[Diagnostic]:
    """In an edited file, a place is left only while its mark, or else its line, is there after the merge."""
    if not port or port.force:
        return draft.diagnostics
    by_file = defaultdict(list)
    for found in draft.diagnostics:
        if found.code.startswith(_ABOUT_A_LINE):
            by_file[draft.target.port_name(split_path(found.path)[0])].append(found)
    solved: set[Diagnostic] = set()
    for name, places in by_file.items():
        if name in draft.files and port.edits.is_edited(port.edits.renamed.get(name, name)):
            solved.update(_solved_in(draft.files[name], places, port))
    return [found for found in draft.diagnostics if found not in solved]


def _solved_in(file: Planned, places: list[Diagnostic], port: Port) -> list[Diagnostic]:
    merge, name = port.edits.merged(file), port.edits.renamed.get(file.name, file.name)
    try:
        lines = merge.lines if merge and merge.lines is not None else port.edits.read(name).lines
        return list(_solved(places, read_planned(file).lines, lines))
    except Unmergeable:
        data = (port.root / name).read_bytes()
        return [found for found in places if found.code.encode() not in data and not found.code.startswith("TM2")]


def _solved(places: list[Diagnostic], converted: list[str], lines: list[str]) -> Iterator[Diagnostic]:
    written, present = _marks(converted), _marks(lines)
    #: A mark that this conversion does not write may be one of its own, as an older release worded it.
    unknown = {code for code, _ in present.keys() - written.keys()}
    before, after = "\n".join(converted), "\n".join(lines)
    marked = defaultdict(list)
    for found in sorted(places, key=lambda found: (split_path(found.path)[1] or 0, found.line, found.column)):
        key, line = (found.code, _words(found.message)), found.source_line.strip()
        if key in written:
            marked[key].append(found)
        elif line and line in before:
            yield from [found] * (line not in after)
        elif found.code in before and found.code not in after:
            yield found
    for key, group in marked.items():
        if key[0] in unknown:
            continue
        if key not in present:
            yield from group
        elif len(present[key]) < len(written[key]) == len(group):
            changes = git.changes(fingerprints(converted), fingerprints(lines))
            gone = [
                found
                for found, line in zip(group, written[key])
                for change in changes
                if change.start <= line < change.stop
                and not any(change.new_start <= other < change.new_stop for other in present[key])
            ]
            yield from gone[: len(group) - len(present[key])]


def _marks(lines: list[str]) -> dict[tuple[str, str], list[int]]:
    """The lines of the marks, by code and message."""
    text, marks, line, at = "\n".join(lines), defaultdict(list), 0, 0
    for match in _MARK.finditer(text):
        line, at = line + text.count("\n", at, match.start()), match.start()
        marks[match[1], _words(match[2])].append(line)
    return dict(marks)


def _words(message: str) -> str:
    """A mark has its message without quotes, braces and the like."""
    return re.sub(r"\W", "", message)
