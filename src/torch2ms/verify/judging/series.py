"""Arrange printed numbers in series, and tell by their names which may stand for one another."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from .reading import Message, Number

_T = TypeVar("_T")
_Key = TypeVar("_Key", bound=Hashable)
#: This many numbers with no word between them are a list.
_LIST = 3
#: Loose matching looks at no more series of one moment, or numbers of one series.
MOST = 300


@dataclass(eq=False)
class Series:
    """What one statement prints at one place of its text, in one moment."""

    messages: list[Message]
    numbers: list[Number]
    owners: list[Message]

    @property
    def width(self) -> float:
        """How many of its numbers a message has."""
        return len(self.numbers) / len(self.messages)

    @cached_property
    def is_whole(self) -> bool:
        return all(number.is_whole for number in self.numbers)

    @cached_property
    def is_counting(self) -> bool:
        """It numbers the lines or their groups, as the index of a picture does."""
        values = [number.value for number in self.numbers]
        is_steady = all(now in (before, before + 1, values[0]) for before, now in itertools.pairwise(values))
        return self.is_whole and self.width == 1 < len(values) and values[0] in (0, 1) and is_steady


#: A series of the original's and one of the port's in its place, each with the index of a number that shows it.
Rivals = tuple[Series, int, Series, int]


def grouped(things: Iterable[_T], key: Callable[[_T], _Key]) -> dict[_Key, list[_T]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return groups


def _fields(message: Message) -> list[list[Number]]:
    runs: list[list[Number]] = []
    for number in message.numbers:
        runs[-1].append(number) if runs and number.goes_on else runs.append([number])
    return [part for run in runs for part in ([run] if len(run) >= _LIST else [[number] for number in run])]


def series_of(messages: list[Message]) -> list[Series]:
    found = []
    for group in grouped(messages, lambda message: (message.place, len(_fields(message)))).values():
        for column in zip(*map(_fields, group)):
            owners = [message for message, part in zip(group, column) for _ in part]
            found.append(Series(group, [number for part in column for number in part], owners))
    return found[:MOST]


def bare(value: float, rounding: float = 0.0) -> Number:
    return Number(float(value), str(value), rounding, (), False, False)


def with_fractions(message: Message) -> list[Number]:
    """ "9 of 35" also tells 0.257."""
    pairs = zip(message.numbers[:8], message.numbers[1:8])
    return [
        *message.numbers,
        *(bare(a.value / b.value) for a, b in pairs if a.is_whole and b.is_whole and 0 <= a.value <= b.value > 0),
    ]


def may_be(theirs: Number, ours: Number) -> bool:
    if "loss" in (theirs.quantity, ours.quantity) and theirs.is_percent != ours.is_percent:
        return False
    return theirs.quantity == ours.quantity or not (theirs.quantity and ours.quantity)


def may_be_one(theirs: Series, ours: Series) -> bool:
    return may_be(theirs.numbers[0], ours.numbers[0])


def is_named_alike(theirs: Series, ours: Series) -> bool:
    first, second = theirs.numbers[0], ours.numbers[0]
    stems = [{word[:4] for word in number.label[-1:]} for number in (first, second)]
    return bool(first.quantity and first.quantity == second.quantity) or bool(stems[0] & stems[1])


def find_swapped(series: Series, same: Series, theirs: list[Series], ours: list[Series]) -> Series | None:
    """The port prints the value under the name of another, and another under its name."""
    name, other_name = series.numbers[0].label[-1:], same.numbers[0].label[-1:]
    namesakes = [
        [each for each in side if each.numbers[0].label[-1:] == label]
        for side in (theirs, ours)
        for label in (name, other_name)
    ]
    is_swapped = name and other_name and name != other_name and all(len(group) == 1 for group in namesakes)
    return namesakes[2][0] if is_swapped else None


def is_part(part: Series, wholes: list[Series], agree: Callable[[Number, Number], bool]) -> bool:
    """The other program prints these numbers, in order, within longer lists."""
    rests = (iter(whole.numbers) for whole in wholes if whole.width > part.width)
    return any(all(any(agree(number, other) for other in rest) for number in part.numbers) for rest in rests)


def unlikeness(theirs: Series, at: int, ours: Series, ours_at: int) -> tuple[bool, bool, float]:
    """Of several rivals, the least unlike are paired."""
    first, second = theirs.numbers[at], ours.numbers[ours_at]
    value = second.value * 100.0 ** (first.is_percent - second.is_percent)
    apart = abs(first.value - value) / (abs(first.value) + abs(value) or 1.0)
    return not is_named_alike(theirs, ours), len(theirs.numbers) != len(ours.numbers), apart if apart == apart else 1.0
