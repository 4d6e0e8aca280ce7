"""Git's comparison and three-way merge, from libgit2, on sequences of words. It reads no repository or setting."""

from __future__ import annotations

import tempfile
from bisect import bisect_right
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

from ...diagnostics import Torch2msError

Words = Sequence[str]


class Change(NamedTuple):
    """`old[start:stop]` has become `new[new_start:new_stop]`."""

    start: int
    stop: int
    new_start: int
    new_stop: int

    @property
    def is_even(self) -> bool:
        return self.stop - self.start == self.new_stop - self.new_start


def changes(old: Words, new: Words) -> list[Change]:
    found, blobs = [], (_blob(old), _blob(new))  # the patch points into these
    for hunk in _library().Patch.create_from(*blobs, context_lines=0).hunks:
        start, new_start = hunk.old_start - 1 - bool(hunk.old_lines), hunk.new_start - 1 - bool(hunk.new_lines)
        found.append(Change(start, start + hunk.old_lines, new_start, new_start + hunk.new_lines))
    return found


def hunks(old: bytes, new: bytes) -> bytes:
    """A unified diff without its header. Unlike that of `difflib`, it stays quick with many changes in a long file."""
    _, mark, rest = (_library().Patch.create_from(old, new).data or b"").partition(b"\n@@ ")
    return mark[1:] + rest


def matches(old: Words, new: Words) -> dict[int, int]:
    """The new place of each word that has stayed."""
    found: dict[int, int] = {}
    at = new_at = 0
    for change in (*changes(old, new), Change(len(old), 0, len(new), 0)):
        found.update(zip(range(at, change.start), range(new_at, change.new_start)))
        at, new_at = change.stop, change.new_stop
    return found


def moved(index: int, by: list[Change]) -> int:
    """Where a place of the old sequence lies in the new one."""
    passed = bisect_right(by, index, key=lambda change: change.stop)
    place = index + (by[passed - 1].new_stop - by[passed - 1].stop if passed else 0)
    return min(place, by[passed].new_stop) if passed < len(by) else place


def merge(base: Words, ours: Words, theirs: Words) -> list[tuple[list[str], list[str] | None]]:
    """The runs of the result: merged words and None, or else our words and their words in a conflict."""
    pygit2 = _library()
    with tempfile.TemporaryDirectory(prefix="torch2ms-") as folder:
        repository = pygit2.Repository()
        repository.set_odb(pygit2.Odb(folder))
        blobs = [repository.create_blob(_blob(words)) for words in (base, ours, theirs)]
        entries = [pygit2.IndexEntry("file", blob, pygit2.enums.FileMode.BLOB) for blob in blobs]
        result = repository.merge_file_from_index(*entries, use_deprecated=False)
    runs: list[tuple[list[str], list[str] | None]] = [([], None)]
    for word in result.contents.split("\n")[1:-1]:
        words, others = runs[-1]
        if word.startswith(("<<<<<<<", ">>>>>>>")):
            runs.append(([], None))
        elif word == "=======":
            runs[-1] = (words, [])
        else:
            (words if others is None else others).append(word)
    return runs


def _library() -> ModuleType:
    """It is slow to import, and most runs merge nothing."""
    try:
        import pygit2
    except Exception as error:  # it raises a class of its own, which cannot be imported either
        remedy = "; set SSL_CERT_DIR to any folder that exists" * ("certificates" in str(error))
        raise Torch2msError(f"pygit2, which merges edited files, cannot be imported: {error}{remedy}") from error
    return pygit2


def _blob(words: Words) -> bytes:
    """With a first line that all sides share, since pygit2 cannot give an empty result."""
    return "".join(f"{word}\n" for word in ("start", *words)).encode()
