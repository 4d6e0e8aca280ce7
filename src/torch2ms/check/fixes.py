"""Apply the safe repairs of a file's findings."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate

from .context import Finding, Place


def repaired(text: str, findings: Iterable[Finding]) -> tuple[str, int]:
    """The new text, and the number of repairs. One that overlaps another waits for the next round."""
    data = text.encode()
    starts = [0, *accumulate(len(line) + 1 for line in data.split(b"\n"))]

    def offset(place: Place) -> int:
        return starts[place[0] - 1] + place[1]

    pieces, at = [], 0
    for edit in sorted({finding.fix for finding in findings if finding.fix}, key=lambda edit: edit.start):
        if offset(edit.start) >= at:
            pieces.append(data[at : offset(edit.start)] + edit.text.encode())
            at = offset(edit.end)
    return b"".join([*pieces, data[at:]]).decode(), len(pieces)
