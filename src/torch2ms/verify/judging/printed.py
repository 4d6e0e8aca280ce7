"""Compare what the programs print and log. The port may word it in another way, and may say more or less.

Lines of one wording are compared number by number. Of the others, a number of the original's agrees if the port prints
it anywhere at that moment. If it does not, that is a difference only where the port prints another number in its place.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property

from ..recording import Record
from ..stability import MARGIN
from .flow import Flow
from .reading import Message, Number, Reader, fixed_words
from .results import Results, Trust
from .series import (
    MOST,
    Rivals,
    Series,
    bare,
    find_swapped,
    grouped,
    is_named_alike,
    is_part,
    may_be,
    may_be_one,
    series_of,
    unlikeness,
    with_fractions,
)
from .sides import Side, parts_of

#: Whether two series are of one kind is judged by this many numbers.
_MOST_KIN = 100
#: A shaken run's clock is a thousand times as fast. A number that changes by this factor is taken to follow it.
_TIMED = 100


class Printed:
    def __init__(self, results: Results, trust: Trust, flow: Flow, batch_counts: set[int] | None) -> None:
        """`batch_counts` are the lengths of the original's evaluations, if the port's have batches of another size."""
        self._results, self._trust, self._flow, self._batch_counts = results, trust, flow, batch_counts
        self._sides = flow.alignment.original, flow.alignment.port
        #: The statements whose output has been paired with the other side's, and the pairs that have agreed.
        self._paired: set[tuple[int, Hashable]] = set()
        self._agreed: set[Hashable] = set()
        #: By statement of the original, the names of its numbers that nothing stands for.
        self._loose_ends: dict[Hashable, dict[str, None]] = defaultdict(dict)
        self._allowed = 0.0

    @cached_property
    def _settings(self) -> list[set[float]]:
        return [_literals(side) for side in self._sides]

    def compare(self, theirs: list[Record], ours: list[Record], shaken: list[list[Record]]) -> None:
        fixed = fixed_words(list(self._sides))
        reader = Reader(self._sides[0], fixed)
        messages = reader.read(theirs), Reader(self._sides[1], fixed).read(ours)
        for run in shaken:
            _add_noise(messages[0], reader.read(run))
        kept = [
            [each for each in side if each.moment <= self._trust.last and (each.numbers or each.words)]
            for side in messages
        ]
        self._by_moment = [grouped(side, lambda message: message.moment) for side in kept]
        self._moments = [
            {place: {each.moment for each in group} for place, group in grouped(side, lambda m: m.place).items()}
            for side in kept
        ]
        self._all = [grouped(side, lambda message: message.moment) for side in messages]
        for moment in sorted(self._by_moment[0]):
            if moment >= 0:
                self._allowed = self._trust.allowed("printed", moment)
                self._compare_loosely(moment, *self._compare_alike(moment))
                self._compare_words(moment)
        for side, group in enumerate(kept):
            for place, alike in grouped((each for each in group if each.moment >= 0), lambda m: m.place).items():
                if (side, place) in self._paired:
                    if names := [] if side else list(self._loose_ends[place])[:3]:
                        what = f"{', '.join(names)}, as the original prints at {_text(alike[0])}"
                        self._results.uncompared[f"{what}: no number of the port was paired with it"] = None
                    continue
                if not any(each.words for each in alike) and all(series.is_counting for series in series_of(alike)):
                    continue
                if side:
                    self._results.unchecked.append(alike[-1].record)
                elif any(each.words or not all(number.is_timed for number in each.numbers) for each in alike):
                    self._results.uncompared[
                        f"what the original prints at {_text(alike[0])}: no output of the port was paired with it"
                    ] = None

    def _agree(self, theirs: Number, ours: Number, may_scale: bool = True, with_noise: bool = False) -> bool:
        may_scale &= not (theirs.is_percent and ours.is_percent) and "loss" not in (theirs.quantity, ours.quantity)
        may_scale &= not (theirs.is_whole and ours.is_whole)
        for factor in (1.0, 100.0, 0.01) if may_scale else (1.0,):
            if theirs.is_percent != ours.is_percent and factor == (100.0 if theirs.is_percent else 0.01):
                continue
            value = ours.value / factor
            slack = (
                self._allowed * abs(theirs.value) * (not (theirs.is_whole and ours.is_whole) or self._allowed > 1e-3)
            )
            slack += 1.001 * (theirs.rounding + ours.rounding / factor) + MARGIN * theirs.noise * with_noise
            if (
                value == theirs.value
                or abs(value - theirs.value) <= slack < math.inf
                or (slack == math.inf and math.isfinite(theirs.value))
            ):
                return True
        return math.isnan(theirs.value) and math.isnan(ours.value)

    def _is_agreed_by(self, ours: Number, theirs: Number) -> bool:
        return self._agree(theirs, ours)

    def _pair(self, theirs: Message, ours: Message, count: int = 0) -> None:
        self._paired.update([(0, theirs.place), (1, ours.place)])
        self._results.counts["printed"] += count
        self._agreed.update([(theirs.place, ours.place)] if count else [])

    def _differ(self, theirs: Message, ours: Message, name: str, message: str, error: float, is_unstable: bool) -> None:
        if is_unstable or theirs.is_unsteady:
            self._pair(theirs, ours)
            self._results.unstable[f"what the original prints at {_text(theirs)}"] = None
        elif why := self._why_incomparable(theirs, ours):
            self._results.uncompared[f"what the original prints at {_text(theirs)}: {why}"] = None
            self._results.unchecked.append(ours.record)
            self._paired.add((0, theirs.place))
        else:
            found = self._results.differ(name, message, (theirs.record, ours.record), error, self._allowed)
            if self._batch_counts is not None:
                found["causes"].append("The port evaluates in batches of another size, which moves a mean of means.")

    def _why_incomparable(self, theirs: Message, ours: Message) -> str:
        """Lines that are printed at other intervals may be means over other steps."""
        if not self._trust.is_judged(theirs.moment):
            return "the port was on its own weights by then"
        if ours.record["is_stock"]:
            return "the port's line is from a callback of MindSpore's, which may tell another quantity"
        if self._batch_counts is not None:
            is_repeated = sum(each.place == theirs.place for each in self._by_moment[0][theirs.moment]) > 1
            is_listed = len(ours.numbers) != len(theirs.numbers) and len(theirs.numbers) in self._batch_counts - {1}
            if is_repeated or is_listed:
                return "it is told for each batch, and the port's batches have another size"
        moments = self._moments[0].get(theirs.place)
        is_in_step = moments == self._moments[1].get(ours.place, moments)
        return "" if is_in_step or (theirs.place, ours.place) in self._agreed else "the port prints it at other steps"

    def _differ_in(self, theirs: Message, ours: Message, first: Number, second: Number) -> None:
        if first.is_timed:
            return
        shown = [number.text + "%" * number.is_percent for number in (first, second)]
        error = (
            abs(second.value - first.value) / (abs(first.value) or math.nan)
            if first.is_percent == second.is_percent
            else math.inf
        )
        message = f"is printed as {shown[1]} by the port, and as {shown[0]} by the original"
        self._differ(
            theirs,
            ours,
            theirs.name_of(first),
            message,
            error,
            self._agree(first, second, with_noise=True),
        )

    def _differ_in_count(self, theirs: Message, ours: Message, their_count: int, our_count: int) -> None:
        if self._trust.is_complete(theirs.moment):
            message = f"is printed with {our_count} numbers by the port, and with {their_count} by the original"
            self._differ(theirs, ours, " ".join(theirs.template[-2:]) or "a result", message, math.inf, False)

    def _is_next_door(self, message: Message, number: Number) -> bool:
        """One program may print before the update, and the other after it."""
        moments = self._moments[0][message.place]
        near = [other for step in (-1, 1) for other in self._by_moment[1].get(message.moment + step, ())]
        shifted = [other for other in near if self._moments[1][other.place] != moments]
        return any(self._agree(number, ours) for other in shifted for ours in other.numbers[:MOST])

    def _compare_alike(self, moment: int) -> tuple[list[Message], list[Message]]:
        """Compare the lines that have one wording. Gives the rest."""
        groups = [grouped(side.get(moment, ()), lambda message: message.template) for side in self._all]
        for template in [template for template in groups[0] if template in groups[1]]:
            theirs, ours = groups[0][template], groups[1][template]
            first, second = (
                [(message, number) for message in side for number in message.numbers] for side in (theirs, ours)
            )
            is_same_form = {len(each.numbers) for each in theirs} == {len(each.numbers) for each in ours}
            is_listed = all("[" in each.record["text"] for each in (*theirs, *ours)) and len(theirs) == len(ours)
            if len(first) == len(second) and (template or is_same_form):
                for (their_message, number), (our_message, other) in zip(first, second):
                    if self._agree(number, other) or self._is_next_door(their_message, number):
                        self._pair(their_message, our_message, 1)
                    else:
                        self._differ_in(their_message, our_message, number, other)
            elif template and (is_same_form or is_listed) and self._trust.is_complete(moment):
                self._differ_in_count(
                    next((m for m in theirs if m.is_unsteady), theirs[0]), ours[0], len(first), len(second)
                )
            else:
                continue
            del groups[0][template], groups[1][template]
        rest = [{id(message) for group in side.values() for message in group} for side in groups]
        return tuple([each for each in side.get(moment, ()) if id(each) in ids] for side, ids in zip(self._all, rest))  # type: ignore[return-value]

    def _compare_loosely(self, moment: int, their_messages: list[Message], our_messages: list[Message]) -> None:
        theirs, ours = series_of(their_messages), series_of(our_messages)
        everything = [series_of(side.get(moment, [])) for side in self._all]
        spare = [series for series in ours if not any(self._is_same(other, series) for other in everything[0])]
        pairs: list[Rivals] = []
        for series in theirs:
            alike = sorted(everything[1], key=lambda other: other.numbers[0].label != series.numbers[0].label)
            if same := next((other for other in alike if self._is_same(series, other)), None):
                if swapped := find_swapped(series, same, theirs, ours):
                    self._differ_in(series.owners[0], swapped.owners[0], series.numbers[0], swapped.numbers[0])
                else:
                    self._pair(series.owners[0], same.owners[0], len(series.numbers))
            else:
                pairs += self._rivals(series, spare, everything, moment)
        taken: set[Series] = set()
        for series, at, other, ours_at in sorted(pairs, key=lambda pair: unlikeness(*pair)):
            if taken.isdisjoint((series, other)):
                taken.update((series, other))
                first, second = series.numbers[at], other.numbers[ours_at]
                if not self._agree(first, second):
                    self._differ_in(series.owners[at], other.owners[ours_at], first, second)
                else:
                    self._differ_in_count(series.owners[0], other.owners[0], len(series.numbers), len(other.numbers))

    def _rivals(self, series: Series, spare: list[Series], everything: list[list[Series]], moment: int) -> list[Rivals]:
        """The port's series that may stand in this one's place, each with the places of two numbers that show it."""
        alike = [other for other in spare if may_be_one(series, other) and other.is_whole == series.is_whole]
        parallel = [
            other
            for other in alike
            if len(other.numbers) == len(series.numbers) > 1
            if is_named_alike(series, other) or not (series.is_counting or other.is_counting)
            if not (is_part(other, everything[0], self._is_agreed_by) or is_part(series, everything[1], self._agree))
        ]
        if parallel:
            return [self._first_unlike(series, other) for other in parallel]
        missing = self._missing(series, moment)
        for other in alike:
            if self._is_kin(series, other) and (missing or self._first_spare(other, everything[0]) is not None):
                return [self._first_unlike(series, other)]
        rivals = [other for other in spare if missing and self._stands_for(series, missing[0], other, everything[0])]
        if (missing and not rivals and not series.is_counting) or len(series.numbers) > MOST:
            self._leave_out(series, missing[0] if missing else MOST, spare)
        return [(series, missing[0], other, self._first_spare(other, everything[0]) or 0) for other in rivals]

    def _leave_out(self, series: Series, at: int, spare: list[Series]) -> None:
        """Any series of the port's that is spare may be meant for this one, so it is not covered either."""
        if not (number := series.numbers[at]).is_timed:
            self._loose_ends[series.owners[at].place][series.owners[at].name_of(number)] = None
            alike = [other for other in spare if may_be_one(series, other) and other.is_whole == series.is_whole]
            self._results.unchecked += [other.owners[-1].record for other in alike[:8]]

    def _first_unlike(self, theirs: Series, ours: Series) -> Rivals:
        pairs = enumerate(zip(theirs.numbers, ours.numbers))
        at = next((at for at, pair in pairs if not self._agree(*pair)), 0)
        return theirs, at, ours, at

    def _is_kin(self, theirs: Series, ours: Series) -> bool:
        """Two lists of results, such as boxes, that have much in common. Losses are also printed to show progress."""
        is_one_list = len(theirs.messages) == len(ours.messages) == 1 and min(theirs.width, ours.width) > 1
        if not (theirs.width == ours.width or is_one_list) or theirs.numbers[0].quantity == "loss":
            return False
        first, second = ([each for each in side.numbers if each.is_telling][:_MOST_KIN] for side in (theirs, ours))
        shared = sum(any(self._agree(number, other) for other in second) for number in first)
        return min(shared, len(second)) >= max(2, min(len(first), len(second)) / 2)

    def _is_same(self, theirs: Series, ours: Series) -> bool:
        is_possible = len(theirs.numbers) == len(ours.numbers) and may_be_one(theirs, ours)
        return is_possible and all(map(self._agree, theirs.numbers, ours.numbers))

    def _missing(self, series: Series, moment: int) -> list[int]:
        """The numbers of a series that the port prints in no form: in another grouping, as a fraction, or later."""
        near = [
            (message, number) for message in self._by_moment[1].get(moment, ()) for number in with_fractions(message)
        ]
        later = (message for step, group in self._by_moment[1].items() if step > moment for message in group)
        far = list(itertools.islice(((m, n) for m in later for n in m.numbers if len(n.text) > 5), 10 * MOST))
        missing = []
        for at, (message, number) in enumerate(zip(series.owners, series.numbers[:MOST])):
            pool = near[: 10 * MOST] + far * (len(number.text) > 5)
            found = next((pair for pair in pool if may_be(number, pair[1]) and self._agree(number, pair[1])), None)
            if found or self._is_next_door(message, number):
                self._pair(message, found[0] if found else message, 1)
                near = [pair for pair in near if pair is not found or len(series.numbers) == 1]
            else:
                missing.append(at)
        return missing

    def _first_spare(self, ours: Series, theirs: list[Series]) -> int | None:
        """The first number of the port's series that the original prints in no form."""
        messages = dict.fromkeys(message for series in theirs for message in series.messages)
        known = [number for message in messages for number in with_fractions(message)][: 10 * MOST]
        spare = (
            at
            for at, number in enumerate(ours.numbers[:MOST])
            if not any(may_be(other, number) and self._agree(other, number) for other in known)
        )
        return next(spare, None)

    def _stands_for(self, theirs: Series, at: int, ours: Series, all_theirs: list[Series]) -> bool:
        """Whether the port prints this series in place of the original's, and does not just tell something else."""
        if not may_be_one(theirs, ours) or (ours_at := self._first_spare(ours, all_theirs)) is None:
            return False
        first, second = theirs.numbers[at], ours.numbers[ours_at]
        if (theirs.is_counting or ours.is_counting) and not is_named_alike(theirs, ours):
            return False
        if first.label and first.label[-1:] == second.label[-1:] and not (second.goes_on or first.goes_on):
            return True
        if first.is_whole != second.is_whole:
            return False
        if is_named_alike(theirs, ours):
            return True
        step = theirs.owners[at].record["step"]
        their_values = [value for value in self._flow.their_values(step)[1] if isinstance(value, int | float)]
        our_values = [value for near in (step, step - 1) for value in self._flow.our_numbers[near]]
        computed = [*self._settings[0], *our_values], [*self._settings[1], *their_values]
        complement = (100 if second.is_percent else 1) - second.value
        if self._agree(first, bare(complement, second.rounding)):
            return False
        return not any(
            self._agree(number, bare(value), may_scale=not number.is_whole)
            for number, values in zip((first, second), computed)
            for value in values
            if number.is_whole or isinstance(value, float)
        )

    def _compare_words(self, moment: int) -> None:
        theirs, ours = (grouped(side.get(moment, ()), lambda message: message.place) for side in self._all)
        their_words, our_words = ([word for each in side.get(moment, ()) for word in each.words] for side in self._all)

        def words(group: list[Message]) -> list[str]:
            return [word for message in group for word in message.words]

        for group in theirs.values():
            if not (wanted := words(group)):
                continue
            if same := next((other for other in ours.values() if words(other) == wanted), None):
                self._pair(group[0], same[0], len(wanted))
                continue
            wording = self._wording(0, group[0])
            rivals = [other for other in ours.values() if wording and self._wording(1, other[0]) == wording]
            if not rivals and _holds(our_words, wanted):
                self._pair(
                    group[0], next(other[0] for other in ours.values() if wanted[0] in words(other)), len(wanted)
                )
                continue
            rivals = rivals or [other for other in ours.values() if not _holds(their_words, words(other))]
            rivals = rivals or [
                other
                for other in ours.values()
                if len(other) == len(group)
                and words(other)
                and _holds(wanted, words(other))
                and len(words(other)) % len(other)
            ]
            for other in rivals[:1] if self._trust.is_complete(moment) else ():
                (first, _), (second, _) = pair = _first_other_word(group, other)
                shown = [repr(" ".join(message.words[at : at + 6])[:80]) for message, at in pair]
                text = f"is printed as {shown[1]} by the port, and as {shown[0]} by the original"
                self._differ(first, second, "the text", text, math.inf, any(each.is_unsteady for each in group))

    def _wording(self, side: int, message: Message) -> tuple[str, ...]:
        """The literal texts of the statement that printed it."""
        statement = self._sides[side].at(*message.place)
        return tuple(text for text in parts_of(statement).texts if text.strip()) if statement else ()


def _text(message: Message) -> str:
    return "{}:{}".format(*message.place)


def _first_other_word(theirs: list[Message], ours: list[Message]) -> tuple[tuple[Message, int], ...]:
    """On each side, the message and the place in it of the first word that differs."""
    sides = [[(message, at) for message in side for at in range(len(message.words))] for side in (theirs, ours)]
    unlike = (pair for pair in zip(*sides) if len({message.words[at] for message, at in pair}) > 1)
    return next(unlike, ((theirs[-1], 0), (ours[-1], 0)))


def _literals(side: Side) -> set[float]:
    """Those that a program may print as a setting. Every program has the small integers."""
    return {
        number
        for statement in side.statements
        for number in parts_of(statement).numbers
        if not isinstance(number, str) and (number % 1 or number > 20)
    }


def _holds(words: list[str], part: list[str]) -> bool:
    rest = iter(words)
    return all(word in rest for word in part)


def _add_noise(messages: list[Message], shaken: list[Message]) -> None:
    """A number that moves by half of itself, as a time does, is not compared at all."""
    others = grouped(shaken, lambda message: (message.place, message.moment))
    for key, group in grouped(messages, lambda message: (message.place, message.moment)).items():
        for message, other in itertools.zip_longest(group, others[key][: len(group)]):
            if (
                len(group) != len(others[key])
                or len(message.numbers) != len(other.numbers)
                or message.words != other.words
            ):
                message.is_unsteady = True
                continue
            for number, moved in zip(message.numbers, other.numbers):
                if number.text != moved.text:
                    apart = abs(moved.value - number.value)
                    small, large = sorted(abs(each.value) + (each.rounding or 0.5) for each in (number, moved))
                    number.is_timed |= large > _TIMED * small
                    number.noise = max(number.noise, apart if apart < 0.5 * abs(number.value) else math.inf)
