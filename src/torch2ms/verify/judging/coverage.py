"""Tell which of the port's lines an `equal` speaks for."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ...project.documents import read_sources
from ...project.walk import GENERATED, is_skipped
from ...report.outcomes.verification import Coverage, Missed
from ..recording import Record, Recording
from ..statements import MODULE, Statement
from .flow import Flow, State
from .sides import Side

_USES_MINDSPORE = re.compile(r"^\s*(?:from|import) .*\b(?:mindspore|ms_support)\b", re.MULTILINE)
_MOST_FILES, _MOST_FOLDERS = 2000, 2000


def idle_sources(port: Path, known: dict[str, str]) -> dict[str, str]:
    """The port's files that use MindSpore and that did not run."""
    paths = []
    for folder, folders, names in itertools.islice(os.walk(port), _MOST_FOLDERS):
        folders[:] = sorted(name for name in folders if name not in GENERATED and not is_skipped(Path(folder, name)))
        paths += [Path(folder, name).relative_to(port).as_posix() for name in sorted(names) if name.endswith(".py")]
    texts = read_sources(port, [path for path in paths if path not in known][:_MOST_FILES])
    return {path: text for path, text in texts.items() if _USES_MINDSPORE.search(text)}


def coverage(
    port: Side, idle: Side, recording: Recording, answer: Record, unchecked: list[Record], flow: Callable[[], Flow]
) -> Coverage:
    """`unchecked` are the port's messages and files that nothing was compared with."""
    ran = {port.at(path, line): is_compared for path, line, _, is_compared in answer["ran"]}
    covered = {statement for statement, is_compared in ran.items() if is_compared}
    covered -= {port.at(place["path"], place["line"]) for place in answer["initialisers"]}
    if places := recording.run["initialisers"]:
        alignment = flow().alignment
        for theirs in filter(None, (alignment.original.at(place["path"], place["line"]) for place in places)):
            ours = alignment.ours.get(theirs) or alignment.stand_in(theirs)
            covered -= {ours, ours.guard if ours else None}
    is_confirmed = functools.cache(lambda statement: flow().is_confirmed(statement))
    for record in unchecked:
        covered -= {port.at(record["path"], record["line"]), *_feeders(flow(), record, is_confirmed)}
    statements = [*port.statements, *idle.statements]
    missed = [found for outline in port.outlines.values() for found in _missed(outline.statements, covered, ran)]
    missed += [
        Missed(path, 1, each.statements[-1].last, "file", "", False)
        for path, each in idle.outlines.items()
        if each.statements
    ]
    lines, count = (sum(each.end - each.line + 1 for each in group) for group in (statements, filter(None, covered)))
    return Coverage(lines, count, count / (lines or 1), missed)


def _feeders(flow: Flow, record: Record, is_confirmed: Callable[[Statement], bool]) -> Iterator[Statement | None]:
    """What went into a result alone: the statements behind it, back to the models and to values that agree."""
    number, until = record["at"]
    pending, seen = [] if number is None else [(flow.events[number], "")], set[object]()
    while pending and len(seen) < 500:
        event, wanted = node = pending.pop()
        statement = flow.statement(event)
        if node in seen or statement is None or statement.function == "construct":
            continue
        seen.add(node)
        if event.number != number and is_confirmed(statement):
            continue
        is_branch = event.number != number and not event.values and statement.last > statement.end
        yield None if event.is_start or event.step < record["step"] - 1 else statement
        for source, label in () if is_branch else flow.sources(event, wanted, until):
            is_object = label in source.values and source.values[label] is None
            is_loop = not label and bool(source.values)
            if not (is_object or is_loop) and flow.state(source, label) != State.AGREES:
                pending.append((source, label))


def _missed(statements: list[Statement], covered: set[Statement | None], ran: dict) -> Iterator[Missed]:
    entered = {statement.owner for statement in statements if statement in ran}
    for (is_covered, has_run), each in itertools.groupby(statements, lambda one: (one in covered, one in ran)):
        group = list(each)
        first, end = group[0], max(statement.end for statement in group)
        name = "" if first.function == MODULE else first.function
        if is_covered:
            continue
        if first.owner and first.owner not in entered:
            yield Missed(first.path, first.line, end, "function", name, False)
        else:
            yield Missed(
                first.path, first.line, end, "branch" if first.guard and not has_run else "lines", name, has_run
            )
