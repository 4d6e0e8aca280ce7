"""Find the statement of the original that each statement of the port stands for."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator

from ..statements import Statement
from .sides import Side, parts_of, plain

_LEAST_LIKENESS = 0.75
#: A name that more statements have does not lead to candidates.
_COMMON = 200


def shared_names(theirs: Statement, ours: Statement) -> float:
    first, second = parts_of(theirs).names, parts_of(ours).names
    return len(first & second) / (len(first | second) or 1)


def _likeness(theirs: Statement, ours: Statement) -> float:
    first, second = parts_of(theirs), parts_of(ours)
    if (theirs.last > theirs.end) != (ours.last > ours.end) and type(theirs.node) is not type(ours.node):
        return 0.0
    shared = shared_names(theirs, ours)
    is_same_target = theirs.binds.keys() == ours.binds.keys() and (theirs.binds or type(theirs.node) is type(ours.node))
    is_same_function = _home(theirs) == _home(ours)
    details = (first.numbers == second.numbers) + (first.operators == second.operators) + (first.texts == second.texts)
    is_return = isinstance(theirs.node, ast.Return) and isinstance(ours.node, ast.Return)
    is_namesake = _home(theirs)[-1:] == _home(ours)[-1:] and len(_home(theirs)) == len(_home(ours))
    target = (0.5 if theirs.binds or (is_return and is_namesake) else 0.3 if is_return else 0.15) * bool(is_same_target)
    return shared + target + 0.2 * is_same_function + 0.1 * is_namesake + 0.03 * details


def _home(statement: Statement) -> tuple[str, ...]:
    return (*_home(statement.owner), plain(statement.function)) if statement.owner else ()


class Alignment:
    def __init__(self, original: Side, port: Side) -> None:
        self.original, self.port = original, port
        self.theirs: dict[Statement, Statement] = {}
        self.ours: dict[Statement, Statement] = {}
        shared = original.outlines.keys() & port.outlines.keys()
        for path in shared:
            self._align(original.outlines[path].statements, port.outlines[path].statements)
        self._align(*([each for each in side.statements if each.path not in shared] for side in (original, port)))

    def _align(self, theirs: list[Statement], ours: list[Statement]) -> None:
        """The most alike first. Of equal ones, those at the same place in their functions."""
        by_name: dict[str, list[Statement]] = defaultdict(list)
        for statement in theirs:
            for name in _keys(statement):
                by_name[name].append(statement)
        order = {each: number for side in (theirs, ours) for number, each in enumerate(side)}

        def place(statement: Statement) -> int:
            return order[statement] - (order[statement.owner] if statement.owner else 0)

        ranked = []
        for second in ours:
            for first in {each for name in _keys(second) if len(by_name[name]) <= _COMMON for each in by_name[name]}:
                if (likeness := _likeness(first, second)) >= _LEAST_LIKENESS:
                    apart = min(abs(place(first) - place(second)), 20) / 200
                    ranked.append((apart - likeness, order[first], order[second]))
        for _, first_number, second_number in sorted(ranked):
            first, second = theirs[first_number], ours[second_number]
            if first not in self.ours and second not in self.theirs:
                self.ours[first], self.theirs[second] = second, first

    def stand_in(self, missing: Statement) -> Statement | None:
        """Where the port would have a statement that it lacks: between those that stand for its neighbours."""
        statements = self.original.outlines[missing.path].statements
        at = statements.index(missing)
        before = next((self.ours[each] for each in reversed(statements[:at]) if each in self.ours), None)
        after = next((self.ours[each] for each in statements[at + 1 :] if each in self.ours), None)
        if before is None:
            return after
        following = self.port.outlines[before.path].statements
        between = following[following.index(before) + 1 :][:1]
        is_free = between and between[0] not in self.theirs
        return between[0] if is_free or (between and after is between[0] and after.owner is before.owner) else before


def _keys(statement: Statement) -> Iterator[str]:
    yield from parts_of(statement).names
    yield f"{type(statement.node).__name__} in {_home(statement)}"
