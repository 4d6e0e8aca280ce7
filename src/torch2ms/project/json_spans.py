"""Find where a value lies in JSON text, so that it can be replaced and the rest kept byte for byte."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[\s,:]*")


def members(text: str, start: int = 0) -> Iterator[tuple[str | None, int, int]]:
    """The key, start and end of each member of the valid object or array at `start`. An array's have no key."""
    at = _skip(text, start)
    is_object = text[at] == "{"
    at = _skip(text, at + 1)
    while text[at] not in "]}":
        key = None
        if is_object:
            key, at = _DECODER.raw_decode(text, at)
            at = _skip(text, at)
        end = _DECODER.raw_decode(text, at)[1]
        yield key, at, end
        at = _skip(text, end)


def member(text: str, start: int, key: str) -> tuple[int, int]:
    return [(begin, end) for name, begin, end in members(text, start) if name == key][-1]


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at
