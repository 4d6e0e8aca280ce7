"""Merge a notebook: find each cell of the base on both sides, merge its source, and put the cells in order."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from difflib import SequenceMatcher

from . import git
from .content import Cell, fingerprints, without_end_spaces
from .lines import Clash, merge_lines

_BLANK = fingerprints([""])[0]
#: The share of their lines that two cells, or two files, have in common if one is taken for an edit of the other.
ALIKE = 0.5
_REMOVED = "a cell was removed here in the port, and the new conversion changes it"


def likeness(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def filled(cells: Iterable[Cell]) -> set[str]:
    """The fingerprints of the lines that are not blank."""
    return {key for cell in cells for key in without_end_spaces(cell.keys)} - {_BLANK}


def merge_cells(base: list[Cell], ours: list[Cell], theirs: list[Cell]) -> tuple[list[Cell], list[Clash]]:
    """Where the sides clash, the result has our cells. Our outputs, metadata and ids always stay."""
    in_ours, in_theirs = pair(base, ours), pair(base, theirs)
    twins = {in_ours[old]: in_theirs[old] for old in in_ours if old in in_theirs}
    order, clashes = _order(sorted(twins, key={here: old for old, here in in_ours.items()}.__getitem__), twins, ours)
    added = [here for here in range(len(ours)) if here not in in_ours.values()]
    arrived = [there for there in range(len(theirs)) if there not in in_theirs.values()]
    merged, refused = dict(enumerate(ours)), set()
    for old, cell in enumerate(base):
        here, there = in_ours.get(old), in_theirs.get(old)
        if here is not None and there is not None:
            merged[here], found = merge_lines(cell, ours[here], theirs[there], here)
            merged[here] = _with_attachments(merged[here], theirs[there])
            clashes += found
        elif here is not None and ours[here].keys == cell.keys:
            del merged[here]
        elif here is not None:
            what = "edited in the port, and the new conversion no longer has this cell"
            clashes.append(Clash(here, 0, ours[here].lines, (), what))
        elif there is not None and theirs[there].keys != cell.keys:
            clashes.append(Clash(_gap(old, in_ours, len(ours)).start, 0, (), theirs[there].lines, _REMOVED))
        elif there is None:  # each side may have rewritten the cell past recognition
            mine = [index for index in _gap(old, in_ours, len(ours)) if ours[index].kind == cell.kind]
            others = [index for index in _gap(old, in_theirs, len(theirs)) if theirs[index].kind == cell.kind]
            lines = tuple(line for index in mine for line in ours[index].lines)
            known = {ours[index].keys for index in mine}
            others = [index for index in others if index not in refused and theirs[index].keys not in known]
            if not mine:
                others = [index for index in others if filled([cell]) & filled([theirs[index]])]
            if others:
                place = _gap(old, in_ours, len(ours)).start
                new = tuple(line for index in others for line in theirs[index].lines)
                clashes.append(Clash(mine[0], 0, lines, new) if mine else Clash(place, 0, (), new, _REMOVED))
                refused.update(others)
    arrived = [there for there in arrived if there not in refused]
    # A new cell that the port has too, since its owner has copied it, is not added twice.
    for there, here in _alike(theirs, arrived, ours, added).items():
        twins[here] = there
        arrived.remove(there)
        clashes += merge_lines(ours[here].with_lines(()), ours[here], theirs[there], here)[1]
    following: dict[int, list[Cell]] = defaultdict(list)
    twin_of, last = {there: here for here, there in twins.items()}, -1
    for there, cell in enumerate(theirs):
        last = twin_of.get(there, last)
        following[last] += [replace(cell, number=None)] * (there in arrived)
    cells = following[-1] + [cell for here in order if here in merged for cell in (merged[here], *following[here])]
    return cells, sorted(clashes, key=lambda clash: (clash.cell, clash.line))


def _order(common: list[int], twins: dict[int, int], ours: list[Cell]) -> tuple[list[int], list[Clash]]:
    """Our cells in their new order. `common` has those that all three sides have, in the base's order."""
    mine, others = sorted(common), sorted(common, key=twins.__getitem__)
    if others in (common, mine):
        return list(range(len(ours))), []
    runs = git.merge(*([str(index) for index in side] for side in (common, mine, others)))
    order = [int(word) for word in runs[0][0]]
    if len(runs) > 1 or sorted(order) != mine:
        apart = [pair for pair in zip(mine, others) if pair[0] != pair[1]]
        firsts = (tuple("".join(ours[pair[side]].lines[:1]) for pair in apart) for side in (0, 1))
        what = "the port and the new conversion put the cells that start with these lines in different orders"
        return list(range(len(ours))), [Clash(apart[0][0], 0, next(firsts), next(firsts), what)]
    groups, last = defaultdict(list), -1  # each of our other cells stays behind the one that it follows
    for index in range(len(ours)):
        last = index if index in twins else last
        groups[last].append(index)
    return [index for first in (-1, *order) for index in groups[first]], []


def pair(base: list[Cell], side: list[Cell]) -> dict[int, int]:
    """Where each cell of the base is on one side. Sources count first, since editors and scripts renumber ids."""
    old, new = ([(cell.kind, cell.keys) for cell in cells] for cells in (base, side))
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()
    pairs = {start + step: other + step for start, other, size in blocks for step in range(size)}
    ids = {(cell.kind, cell.id): index for index, cell in enumerate(side) if cell.id}
    counts = Counter(cell.id for cell in side)
    # Ids tell a cell from a copy of it, unless the unchanged cells show that they were given anew.
    places = {key: index for index, key in enumerate(new)}
    unique = [index for index, key in enumerate(old) if key in places and old.count(key) == new.count(key) == 1]
    if all(base[index].id == side[places[old[index]]].id for index in unique):
        named = {i: ids[c.kind, c.id] for i, c in enumerate(base) if (c.kind, c.id) in ids and counts[c.id] == 1}
        named = {i: j for j, i in {j: i for i, j in named.items()}.items()}
        taken = set(named.values())
        pairs = {i: j for i, j in pairs.items() if j not in taken} | named
    taken = set(pairs.values())
    unpaired = [index for index in range(len(base)) if index not in pairs]
    pairs |= _alike(base, unpaired, side, [index for index in range(len(side)) if index not in taken])
    gaps = defaultdict(list)
    for index in (index for index in range(len(base)) if index not in pairs):
        gaps[_gap(index, pairs, len(side)), base[index].kind].append(index)
    for (gap, kind), lost in gaps.items():  # short cells have no line in common after an edit
        found = [index for index in gap if side[index].kind == kind and index not in pairs.values()]
        if len(found) == len(lost):
            pairs |= dict(zip(lost, found))
    return pairs


def _alike(cells: list[Cell], chosen: list[int], others: list[Cell], free: list[int]) -> dict[int, int]:
    """Pair the `chosen` cells with the `free` ones, the most alike first."""
    lines = {index: filled([others[index]]) for index in free}
    scores = []
    for index in chosen:
        cell, own = cells[index], filled([cells[index]])
        for other in (other for other in free if others[other].kind == cell.kind):
            score = 2 if cell.keys == others[other].keys else likeness(own, lines[other])
            if score >= ALIKE:
                scores.append((-score, abs(index - other), index, other))
    pairs, taken = {}, set()
    for _, _, index, other in sorted(scores):
        if index not in pairs and other not in taken:
            pairs[index] = other
            taken.add(other)
    return pairs


def _gap(old: int, pairs: dict[int, int], count: int) -> range:
    """The unpaired cells of a side that follow the last paired cell before `old`."""
    start = stop = next((pairs[index] + 1 for index in range(old, -1, -1) if index in pairs), 0)
    taken = set(pairs.values())
    while stop < count and stop not in taken:
        stop += 1
    return range(start, stop)


def _with_attachments(cell: Cell, theirs: Cell) -> Cell:
    """The pictures that the new lines of a Markdown cell show."""
    new, own = theirs.value.get("attachments"), cell.value.get("attachments") or {}
    if not (isinstance(new, dict) and isinstance(own, dict)):
        return cell
    wanted = {name: value for name, value in new.items() if name not in own and name in "".join(cell.lines)}
    return replace(cell, value={**cell.value, "attachments": own | wanted}) if wanted else cell
