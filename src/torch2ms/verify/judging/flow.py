"""How values flowed through the port's statements, and which of them the original had too."""

from __future__ import annotations

import ast
import bisect
import enum
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import cached_property

from .. import sketch
from ..compare import tolerance
from ..recording import Record, Recording
from ..sketch import Sketch
from ..statements import MODULE, RETURN, Statement, label_of
from ..tracer import Event
from .alignment import Alignment, shared_names
from .sides import parts_of

_MOST_VISITED, _MOST_CALLS = 3000, 64


class State(enum.IntEnum):
    AGREES = enum.auto()
    #: It is an object, or there is nothing to compare it with.
    UNKNOWN = enum.auto()
    #: The original has no such value in any variable.
    STRANGE = enum.auto()
    #: The original's statement left another value.
    DIFFERS = enum.auto()


#: An event, and the label of one of its values, or `return N` for a part of a tuple. Without one, the whole event.
Node = tuple[Event, str]


class Flow:
    def __init__(self, recording: Recording, answer: Record, alignment: Alignment) -> None:
        self.alignment, self._steps = alignment, recording.steps
        self._allowed = tolerance("loss", recording.run["precision"])
        self.events = [Event(*fields) for fields in answer.get("events", ())]
        self._confirmed = set(map(tuple, answer.get("confirmed", ())))
        self._statements = [alignment.port.at(event.path, event.line) for event in self.events]
        self._confirm_regrouped(answer.get("regrouped", ()))
        self.runs: dict[Statement | None, list[Event]] = defaultdict(list)
        self._children: dict[int | None, list[Event]] = defaultdict(list)
        #: The numbers of the events that wrote a label: by call and label, and by a label's last part.
        self._writers: dict[tuple[int | None, str], list[int]] = defaultdict(list)
        self._ordinals: list[int] = []
        counts: Counter[tuple] = Counter()
        for event, statement in zip(self.events, self._statements):
            self.runs[statement].append(event)
            self._children[event.caller].append(event)
            self._ordinals.append(counts[key := (statement, event.step, event.is_start)])
            counts[key] += 1
            for label in (*event.values, *_options(statement)):
                self._writers[event.call, label].append(event.number)
                self._writers[None, _last_part(label)].append(event.number)
        #: For each statement that ran, the step in which it first did.
        self.ran = {alignment.port.at(path, line): step for path, line, step, _ in answer.get("ran", ())}
        self._their_runs: dict[int, dict[tuple[Statement | None, bool], list[Record]]] = {}
        self._pools: dict[int, dict[int, list[Sketch]]] = {}
        self._states: dict[Node, State] = {}

    def _confirm_regrouped(self, places: Iterable[Record]) -> None:
        """What a layer gives in another form, as when the loss does its log-softmax, agreed further on."""
        statements = {statement for place in places for statement in self.alignment.port.within(place)}
        for event, statement in zip(self.events, self._statements):
            if statement in statements and RETURN in event.values:
                self._confirmed.add(sketch.identity(event.values[RETURN]))

    def is_confirmed(self, statement: Statement | None) -> bool:
        """In some run it gave a value that the worker compared itself, such as a loss."""
        values = (value for event in self.runs.get(statement, ()) for value in event.values.values())
        return any(sketch.is_distinctive(value) and sketch.identity(value) in self._confirmed for value in values)

    def stop_at(self, number: int | None) -> None:
        """A difference was seen during this event. What it and its callers went on to compute tells nothing."""
        while number is not None:
            event = self.events[number]
            event.values, number = {}, event.caller
        self._states.clear()

    def statement(self, event: Event) -> Statement | None:
        return self._statements[event.number]

    def their_runs(self, step: int) -> dict[tuple[Statement | None, bool], list[Record]]:
        """The values that the original's statements left in a step, by statement and by whether a call began there."""
        if step not in self._their_runs:
            found = self._their_runs[step] = defaultdict(list)
            for path, line, is_start, values in self._steps[step]["events"] if 0 <= step < len(self._steps) else ():
                found[self.alignment.original.at(path, line), is_start].append(values)
        return self._their_runs[step]

    def their_values(self, step: int) -> dict[int, list[Sketch]]:
        """All that the original's variables held in a step and the one before it, by size."""
        if step not in self._pools:
            pool = self._pools[step] = defaultdict(list)
            runs = [run for near in (step, step - 1) for each in self.their_runs(near).values() for run in each]
            for value in (value for run in runs for value in run.values() if value is not None):
                pool[sketch.size(value)].append(value)
        return self._pools[step]

    @cached_property
    def our_numbers(self) -> dict[int, list[float]]:
        found: dict[int, list[float]] = defaultdict(list)
        for event in self.events:
            found[event.step] += [value for value in event.values.values() if isinstance(value, int | float)]
        return found

    def state(self, event: Event, label: str = "") -> State:
        if (event, label) not in self._states:
            if label:
                state = self._compare(event, label)
            else:
                known = [name for name, value in event.values.items() if value is not None]
                state = max((self.state(event, name) for name in known), default=State.UNKNOWN)
            self._states[event, label] = state
        return self._states[event, label]

    def _compare(self, event: Event, label: str) -> State:
        statement = self.statement(event)
        if (value := event.values.get(label)) is None or statement is None:
            return State.UNKNOWN
        counterpart, ordinal = self.alignment.theirs.get(statement), self._ordinals[event.number]
        key, is_distinctive = (counterpart, event.is_start), sketch.is_distinctive(value)
        runs = self.their_runs(event.step).get(key, []) if counterpart else []
        theirs = runs[ordinal].get(label) if ordinal < len(runs) else None
        # The values that it may equal. A statement that drops an operation leaves one that the original had before.
        others = [theirs]
        is_prefetched = event.caller is None and statement.function != MODULE  # in a thread, at a pace of its own
        if counterpart and (is_prefetched or is_distinctive):
            steps = range(event.step - 1, event.step + 3) if is_prefetched else [event.step]
            others += [run.get(label) for step in steps for run in self.their_runs(step).get(key, ())]
        if is_distinctive and (theirs is None or (counterpart and shared_names(counterpart, statement) < 0.5)):
            others += self.their_values(event.step)[sketch.size(value)]
        is_confirmed = is_distinctive and sketch.identity(value) in self._confirmed
        if is_confirmed or any(other is not None and sketch.agree(other, value, self._allowed) for other in others):
            return State.UNKNOWN if event.is_partial and not event.is_start else State.AGREES
        is_computed_text = isinstance(value, str) and bool(statement.reads)
        is_setting = is_computed_text and event.step == 0 and statement.function in (MODULE, "main")
        is_paired = counterpart is not None and (is_distinctive or shared_names(counterpart, statement) >= 0.4)
        if is_paired and theirs is not None and isinstance(theirs, str) == isinstance(value, str) and not is_setting:
            return State.DIFFERS if is_distinctive or not is_prefetched else State.UNKNOWN
        is_trivial = value in ("", -1, 0, 1) or (is_prefetched and not is_distinctive)
        if is_setting or is_trivial or not self.their_runs(event.step):
            return State.UNKNOWN
        pool = () if is_distinctive else self.their_values(event.step)[sketch.size(value)]
        if not any(sketch.agree(other, value, self._allowed) for other in pool):
            return State.STRANGE
        return State.AGREES if isinstance(value, str) and len(value) > 2 else State.UNKNOWN  # a count, by chance

    def _writer(self, key: tuple[int | None, str], before: int) -> Iterator[Event]:
        """Latest first."""
        numbers = self._writers.get(key, [])
        return (self.events[numbers[at]] for at in range(bisect.bisect_left(numbers, before) - 1, -1, -1))

    def _source_of(self, event: Event, label: str) -> Node | None:
        if "." in label:  # any function may have set the attribute
            found = next(self._writer((None, _last_part(label)), event.number), None)
            names = [name for name in (found.values if found else ()) if _last_part(name) == _last_part(label)]
            return (found, names[0] if names else "") if found else None
        if found := next(self._writer((event.call, label), event.number), None):
            return found, label
        statement, scopes = self.statement(event), []
        while statement := statement and statement.owner:
            scopes.append(statement)
        outer = [
            other
            for other in list(self._writer((None, label), event.number))[:500]
            if self._scope(other) in (*scopes[1:], None)
        ]
        outer.sort(key=lambda other: other.path != event.path)
        return (outer[0], label) if outer else None

    def _scope(self, event: Event) -> Statement | None:
        statement = self.statement(event)
        return statement if event.is_start or statement is None else statement.owner

    def sources(self, event: Event, label: str, until: int) -> Iterator[Node]:
        """What an event's values came from: variables, the calls that it made, and the branch that it lies in."""
        if event.is_start:
            caller = self.events[event.caller] if event.caller is not None else None
            yield from [(caller, f"before {event.number}")] if caller else ()
            return
        if (statement := self.statement(event)) is None:
            return
        member = _member_of(statement, label)
        reads = statement.reads if member is None else [label_of(node) for node in ast.walk(member)]
        yield from filter(None, (self._source_of(event, name) for name in statement.reads if name in reads))
        calls = [child for child in self._children[event.number] if RETURN in child.values and child.number < until]
        for child in calls[-_MOST_CALLS:]:
            if child.values[RETURN] is not None or child.step == event.step:
                inner = self.statement(child)
                is_unpacked = label in statement.unpacked and not statement.members
                is_parted = is_unpacked and inner and len(inner.members) == len(statement.unpacked)
                yield child, f"{RETURN} {statement.unpacked.index(label)}" if is_parted else RETURN
        guards = self.runs.get(statement.guard, []) if statement.guard else []
        at = bisect.bisect_left(guards, event.number, key=lambda other: other.number)
        yield from [(guards[at - 1], "")] if at else ()

    def behind(self, roots: Iterable[Node], until: int) -> dict[Node, tuple[int, list[Node]]]:
        """All that the roots came from, up to values that agree: each with its distance and its own sources."""
        found: dict[Node, tuple[int, list[Node]]] = {}
        pending = deque((root, 0) for root in roots)
        while pending and len(found) < _MOST_VISITED:
            node, depth = pending.popleft()
            if node not in found:
                event, label = node
                limit = int(label.split()[1]) if label.startswith("before ") else until
                sources = [
                    source for source in self.sources(event, label, limit) if self.state(*source) != State.AGREES
                ]
                found[node] = depth, sources
                pending += [(source, depth + 1) for source in sources]
        return found


def _member_of(statement: Statement, label: str) -> ast.expr | None:
    """The part of a tuple that a value comes from."""
    if label.startswith(f"{RETURN} "):
        return statement.members[int(label.split()[1])]
    is_parallel = label in statement.unpacked and len(statement.members) == len(statement.unpacked)
    return statement.members[statement.unpacked.index(label)] if is_parallel else None


def _last_part(label: str) -> str:
    return label[label.rfind(".") :] if "." in label else label


def _options(statement: Statement | None) -> list[str]:
    """The attribute that a call of `add_argument` gives a default to."""
    if (
        statement is None
        or not isinstance(statement.node, ast.Expr)
        or ".add_argument" not in parts_of(statement).calls
    ):
        return []
    return [f".{text[2:].replace('-', '_')}" for text in parts_of(statement).texts if text.startswith("--")]
