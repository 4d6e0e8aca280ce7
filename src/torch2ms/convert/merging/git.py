"""Git's comparison and three-way merge, from libgit2, on sequences of words. It reads no repository or setting."""

from __future__ import annotations

import tempfile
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


def changes(old: Words, new: Words) -> list[Change]:
    found = []
    for hunk in _library().Patch.create_from(_blob(old), _blob(new), context_lines=0).hunks:
        start, new_start = hunk.old_start - 1 - bool(hunk.old_lines), hunk.new_start - 1 - bool(hunk.new_lines)
        found.append(Change(start, start + hunk.old_lines, new_start, new_start + hunk.new_lines))
    return found


def moved(index: int, by: list[Change]) -> int:
    """Where a place of the old sequence lies in the new one."""
    shift = 0
    for change in by:
        if index < change.stop:
            return min(index + shift, change.new_stop)
        shift = change.new_stop - change.stop
    return index + shift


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
