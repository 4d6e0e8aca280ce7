"""Print the result of `verify` for a person."""

from __future__ import annotations

from collections.abc import Iterator

from . import wording
from .outcomes.verification import Coverage, Difference, Failure, Lines, Verification
from .terminal import printable, shown

_MOST_LINES, _MOST_ITEMS = 8, 5


def print_verification(result: Verification) -> None:
    for line in _lines(result):
        print(printable(line))


def print_failure(failure: Failure) -> None:
    for line in _failure(failure, {}):
        print(printable(line))


def _lines(result: Verification) -> Iterator[str]:
    yield f"{result.verdict}: {wording.headline(result)}"
    if result.failure and result.verdict == "failed":
        yield from _failure(result.failure, result.sources.get(result.failure.side, {}))
    if result.first:
        yield from _difference(result.first, result.sources)
    yield from filter(None, [wording.agreed(result)])
    if result.coverage:
        yield from _coverage(result.coverage)
    lists = {"Note": result.notes, "Not compared": result.uncompared, "Too unstable to compare": result.unstable}
    for title, items in lists.items():
        yield from (f"{title}: {item}" for item in items[:_MOST_ITEMS])
        if len(items) > _MOST_ITEMS:
            yield f"{title}: {len(items) - _MOST_ITEMS} more, in the report"
    if result.report:
        yield f"Report: {shown(result.report)}"


def _coverage(coverage: Coverage) -> Iterator[str]:
    """The longest gaps of the files that ran come first."""
    yield wording.covered(coverage)
    gaps = sorted(coverage.missed, key=lambda lines: (lines.kind == "file", lines.line - lines.end))
    if gaps:
        more = f"; and {len(gaps) - _MOST_ITEMS} more, in the report" * (len(gaps) > _MOST_ITEMS)
        yield f"Not covered: {'; '.join(map(wording.missed, gaps[:_MOST_ITEMS]))}{more}"


def _excerpt(lines: Lines, sources: dict[str, str]) -> Iterator[str]:
    text = sources.get(lines.path, "").split("\n")[lines.line - 1 : lines.end]
    for number, line in enumerate(text[:_MOST_LINES], lines.line):
        yield f"  {number:5} | {line.expandtabs(4)[:160]}"
    if len(text) > _MOST_LINES:
        yield "        | ..."


def _difference(first: Difference, sources: dict[str, dict[str, str]]) -> Iterator[str]:
    place = f"{first.port.path}:{first.port.line}:1: " if first.port else ""
    yield f"{place}{first.code} {wording.finding(first)}"
    for side, lines in (("original", first.original), ("port", first.port)):
        if lines:
            yield f"  {side}, {lines}"
            yield from _excerpt(lines, sources[side])
    if first.related:
        yield "  Also look at " + ", ".join(map(str, first.related))
    yield from (f"  {line}" for line in filter(None, [wording.size(first)]))
    yield from (f"  Likely cause: {cause}" for cause in first.causes)
    if first.batch:
        yield f"  The batch that shows it: {shown(first.batch)}"


def _failure(failure: Failure, sources: dict[str, str]) -> Iterator[str]:
    for lines in failure.trace[-4:]:
        yield f"  {lines}"
        yield from _excerpt(lines, sources)
    yield from (f"  {line}" for line in failure.message.splitlines()[:_MOST_LINES])
    if not failure.trace:
        yield from (f"  > {line}" for line in failure.output.splitlines()[-_MOST_LINES:])
    yield from (f"  {line}" for line in filter(None, [wording.stopped(failure)]))
