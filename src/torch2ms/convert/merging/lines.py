"""Merge the lines of one file, or of one cell."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from . import git
from .content import Cell, without_end_spaces


@dataclass(frozen=True)
class Clash:
    """Lines that both sides have changed. The place is in the port's file, and counts from 0."""

    cell: int
    line: int
    ours: tuple[str, ...]
    theirs: tuple[str, ...]
    what: str = "edited in the port, and the new conversion changes the same lines"


def merge_lines(base: Cell, ours: Cell, theirs: Cell, number: int) -> tuple[Cell, list[Clash]]:
    """Where the sides clash, the result has our lines."""
    if theirs.keys in (base.keys, ours.keys):
        return ours, []
    if ours.keys == base.keys:
        return ours.with_lines(theirs.lines), []
    runs = git.merge(base.keys, ours.keys, theirs.keys)
    if len(runs) > 1:
        base, theirs = _with_our_spaces(base, ours, theirs)
        base = replace(base, keys=tuple(_with_changes_taken(base, ours, theirs)))
        runs = git.merge(*_with_neighbours(base.keys, ours.keys, theirs.keys), theirs.keys)
    text = dict(zip(theirs.keys + ours.keys, theirs.lines + ours.lines))
    merged = ours.with_lines(text[key] for keys, _ in runs for key in keys)
    back, clashes, at = git.changes(merged.keys, ours.keys), [], 0
    for keys, others in runs:
        # Git joins conflicts that lie close together, with the lines between them.
        for change in [] if others is None else git.changes(keys, others):
            mine = tuple(text[key] for key in keys[change.start : change.stop])
            new = tuple(text[key] for key in (others or [])[change.new_start : change.new_stop])
            clashes.append(Clash(number, git.moved(at + change.start, back), mine, new))
        at += len(keys)
    return merged, clashes


def _with_our_spaces(base: Cell, ours: Cell, theirs: Cell) -> tuple[Cell, Cell]:
    """An editor that trims the ends of lines makes no conflict: the base and their side get those changes too."""
    keys, lines = list(base.keys), list(theirs.lines)
    in_theirs = git.matches(base.keys, theirs.keys)
    for old, here in git.matches(without_end_spaces(base.keys), without_end_spaces(ours.keys)).items():
        keys[old] = ours.keys[here]
        if old in in_theirs:
            lines[in_theirs[old]] = ours.lines[here]
    return replace(base, keys=tuple(keys)), theirs.with_lines(lines)


def _with_neighbours(base: git.Words, ours: git.Words, theirs: git.Words) -> tuple[list[str], list[str]]:
    """The base and our side, with the lines that they replace one for one, beside lines that we replace likewise.

    To Git that is a conflict, but there is no doubt about which line goes where.
    """
    new_base, new_ours, in_ours = list(base), list(ours), git.matches(base, ours)
    uneven = {at for edit in git.changes(base, ours) if not edit.is_even for at in range(edit.start, edit.stop + 1)}
    for change in git.changes(base, theirs):
        span = range(change.start, change.stop)
        if change.is_even and all(at in in_ours for at in span) and uneven.isdisjoint([*span, change.stop]):
            for at, key in zip(span, theirs[change.new_start : change.new_stop]):
                new_base[at] = new_ours[in_ours[at]] = key
    return new_base, new_ours


def _with_changes_taken(base: Cell, ours: Cell, theirs: Cell) -> list[str]:
    """The base, with those of their changes that our side has made too.

    To Git, a change that the owner has copied by hand is still in conflict with an edit on the next line.
    """
    keys, edits = list(base.keys), git.changes(theirs.keys, ours.keys)
    starts, stops = [edit.start for edit in edits], [edit.stop for edit in edits]
    own = {ours.keys[at] for edit in edits for at in range(edit.new_start, edit.new_stop) if ours.lines[at].strip()}
    for start, stop, new_start, new_stop in reversed(git.changes(base.keys, theirs.keys)):
        near = edits[bisect_left(stops, new_start) : bisect_right(starts, new_stop)]
        beside = {key for edit in near for key in ours.keys[edit.new_start : edit.new_stop]}
        if any(key in own or key in beside for key in base.keys[start:stop]):  # we still have what they took out
            continue
        if new_start == new_stop:  # a removal, so no line of ours here may be an edit of a removed one
            is_taken = all(
                _is_reworded(theirs.lines[e.start : e.stop], ours.lines[e.new_start : e.new_stop]) for e in near
            )
        else:
            is_whole = all(edit.stop <= new_start or new_stop <= edit.start for edit in near)
            is_taken = is_whole and any(line.strip() for line in theirs.lines[new_start:new_stop])
        if is_taken:
            keys[start:stop] = theirs.keys[new_start:new_stop]
    return keys


def _is_reworded(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    ratios = (SequenceMatcher(None, one[:200], other[:200]).ratio() for one, other in zip(old, new))
    return len(old) == len(new) and all(ratio > 0.6 for ratio in ratios)
