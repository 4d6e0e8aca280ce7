"""Narrow a difference from a layer or a function to a few lines.

The best evidence is a statement whose inputs are the original's and whose result is not. Statements also gain weight
if the worker named them, if they differ from their counterparts in a number or an operator, and if they are of the kind
that the difference points to.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...report.outcomes.verification import Lines
from .. import sketch
from ..recording import Record, Recording
from ..statements import Statement
from ..tracer import Event
from .alignment import shared_names
from .contrast import computing_calls, contrast, name_of
from .flow import Flow, Node, State
from .sides import parts_of
from .topics import is_about

MOST_LINES = 5
#: A port rightly lacks what moves a tensor to a device.
_MOVES = re.compile(r"\.to\(\w*\.?device|\.cuda\(")
#: The weight of each kind of evidence. A statement gets its best one, and a little for each other.
_ORIGIN, _LATER_ORIGIN, _STRANGE, _UNKNOWN, _OBJECT = 100, 55, 45, 34, 20
_FIRST_STRANGE, _MADE_STRANGE, _AROUND_STRANGE, _BEFORE_STRANGE = 80, 65, 55, 40
_NAMED, _ALSO_NAMED, _MISSING, _OTHER_COURSE, _ON_TOPIC = 70, 36, 100, 45, 20
#: These are added. A statement whose values all agree keeps only a share of its weight.
_TOPIC, _CONTRAST, _NEW, _CLEARED = 28, 30, 25, 0.4
#: A statement that only hands a value on keeps this share.
_HANDED_ON = 0.7
#: Lines are shown down to this share of the best one's weight.
_SHOWN = 0.35


@dataclass
class Narrowed:
    #: The likeliest first.
    lines: list[Lines] = field(default_factory=list)
    #: The likeliest statement, and the original's that it stands for.
    ours: Statement | None = None
    theirs: Statement | None = None
    #: The variable that goes wrong there, or the original's statement that the port lacks there.
    variable: str = ""
    is_missing: bool = False


class Narrowing:
    def __init__(self, flow: Flow, recording: Recording, first: Record) -> None:
        self.flow, self.alignment, self.first = flow, flow.alignment, first
        self.port, self.original = self.alignment.port, self.alignment.original
        self._step, self._topics = first["step"] - 1, first["topics"]
        self._ran = flow.ran
        self._functions = {each.function for each in self.port.statements}
        self._their_lines = recording.run["lines"]
        at: tuple[int | None, int] = first["at"] or (None, len(flow.events))
        self._root, self._until = at
        flow.stop_at(self._root)
        self._weights: dict[Statement, float] = defaultdict(float)
        #: The one line that matters of a statement that has several.
        self._lines: dict[Statement, int] = {}
        self._variables: dict[Statement, str] = {}
        self._missing: dict[Statement, Statement] = {}
        #: The variables that go into the first wrong value, each with its function.
        self._read: set[tuple[Statement | None, str]] = set()

    def _suspect(self, statement: Statement | None, weight: float) -> None:
        """More evidence adds a little."""
        if statement is not None:
            old = self._weights[statement]
            self._weights[statement] = max(old, weight) + 0.15 * min(old, weight)

    def run(self) -> Narrowed:
        self._weigh_values(self._weigh_places())
        self._weigh_course()
        on_topic = {
            statement: weight for statement in self._ran if statement and (weight := self._topic_weight(statement))
        }
        for statement in on_topic:
            self._suspect(statement, _ON_TOPIC / len(on_topic) ** 0.25)
        name = self.first["name"].rpartition(".")[2] if self.first["stage"] == "structure" else ""
        for statement in self._weights:
            theirs = self.alignment.theirs.get(statement)
            is_new = self._ran.get(statement) == self._step > 0 and self.first["phase"] == "training"
            self._weights[statement] += _TOPIC * (on_topic.get(statement, 0) + (f"self.{name}" in statement.binds))
            self._weights[statement] += (
                _CONTRAST * (contrast(theirs, statement).weight if theirs else 0.2) + _NEW * is_new
            )
        self._weigh_missing(is_replaced=any(statement not in self.alignment.theirs for statement in on_topic))
        return self._choose()

    def _topic_weight(self, statement: Statement) -> float:
        """More if only one of the two sides is about it."""
        theirs = self.alignment.theirs.get(statement)
        is_ours = not statement.is_function and is_about(self._topics, self.port.text(statement))
        is_theirs = theirs is not None and not theirs.is_function and is_about(self._topics, self.original.text(theirs))
        return 1.5 if theirs and is_ours != is_theirs else float(is_ours)

    def _latest(self, statement: Statement) -> list[Event]:
        """Its runs in the last step in which it ran before the difference."""
        runs = [event for event in self.flow.runs.get(statement, ()) if event.number < self._until]
        return [event for event in runs if event.step >= runs[-1].step - (event.caller is None)]

    def _weigh_places(self) -> list[Node]:
        """The places that the worker named. Gives their events."""
        roots: list[Node] = [] if self._root is None else [(self.flow.events[self._root], "")]
        places = [self.first["port"], *self.first["related"]]
        for number, place in enumerate(places):
            if place is None:
                continue
            statements = [each for each in self.port.within(place) if each in self._ran]
            statements = [each for each in statements if not each.is_function] or statements
            if "end" not in place and statements:
                self._lines.setdefault(statements[0], place["line"])
            for statement in statements:
                runs = self._latest(statement)
                states = {self.flow.state(event) for event in runs}
                weight = (_ALSO_NAMED if number else _NAMED) / min(len(statements), 9) ** 0.5
                is_cleared = states == {State.AGREES} and self.first["stage"] != "gradient" and not self._topics
                self._suspect(statement, weight * (_CLEARED if is_cleared else 1))
                roots += [
                    (event, "") for event in runs if len(statements) == 1 or self.flow.state(event) >= State.STRANGE
                ][:20]
        if (wrong := self.first["weight"]) is not None:
            events = (event for event in self.flow.events[: self._until] if event.step == self._step)
            writes = [
                (e, label) for e in events for label, value in e.values.items() if sketch.distance(wrong, value) < 1e-9
            ]
            for event, _ in writes[:1]:
                self._suspect(self.flow.statement(event), _ORIGIN - 10)
            roots += [(event, "") for event, _ in writes[:1]]
        roots = roots[:1] if self.first["stage"] == "gradient" else roots  # the forward pass agreed
        return [root for root in roots if self.flow.state(*root) != State.AGREES]

    def _weigh_values(self, roots: list[Node]) -> None:
        flow = self.flow
        graph = flow.behind(roots, self._until)
        graph = flow.behind([*roots, *self._unseen_writes(graph)], self._until)
        wrong = [node for node in graph if flow.state(*node) == State.DIFFERS]
        wrong.sort(key=lambda node: (node[0].ended or len(flow.events), -node[0].number))
        origins = [node for node in wrong[:50] if not self._has_wrong_source(node, graph)]
        weights: dict[Statement | None, float] = defaultdict(float)
        for (event, label), (depth, _) in (flow.behind(origins[:1], self._until) if origins else graph).items():
            is_object = bool(event.values) and all(value is None for value in event.values.values()) and depth > 0
            weight: float = (
                _OBJECT if is_object else _STRANGE if flow.state(event, label) == State.STRANGE else _UNKNOWN
            )
            statement = flow.statement(event)
            weight *= 1 if statement is None or self._computes(statement) else _HANDED_ON
            if origins and statement and depth < 3:
                self._read.update((statement.owner, label) for label in statement.reads)
            if not event.is_start and (depth or not origins):
                weights[statement] = max(weights[statement], weight * 0.93**depth)
        for statement, weight in () if origins or self._topics else self._strange_ones(graph):
            weights[statement] = max(weights[statement], weight)
        for number, (event, label) in enumerate(origins):
            for statement, share in self._writers(event, label):
                weights[statement] = max(weights[statement], share * (_LATER_ORIGIN if number else _ORIGIN))
        for statement, weight in weights.items():
            self._suspect(statement, weight)
        for statement in self._unwatched_writers(origins[0][0]) if origins else ():
            self._suspect(statement, _LATER_ORIGIN)

    def _unwatched_writers(self, event: Event) -> Iterator[Statement]:
        """Statements that write what this one reads, and that ran too often for all their values to be kept."""
        reader = self.flow.statement(event)
        for statement, runs in self.flow.runs.items():
            if reader and statement and statement is not reader and statement.owner is reader.owner:
                is_feeding = not {*statement.binds, *statement.touches}.isdisjoint(reader.reads)
                if is_feeding and any(run.is_partial and run.number < event.number for run in runs):
                    yield statement

    def _strange_ones(self, graph: dict[Node, tuple[int, list[Node]]]) -> Iterator[tuple[Statement | None, float]]:
        """A port with its own variables shows only which values the original never has. The fault is in making one."""
        for (event, label), (_, sources) in graph.items():
            statement = self.flow.statement(event)
            if not statement or event.is_start or self.flow.state(event, label) != State.STRANGE:
                continue
            if self._computes(statement):
                is_first = not any(self.flow.state(*source) == State.STRANGE for source in sources)
                yield statement, _FIRST_STRANGE if is_first else _MADE_STRANGE
                if statement.guard and isinstance(statement.guard.node, ast.If):
                    yield statement.guard, _AROUND_STRANGE
                for source, _ in self.flow.sources(event, label, self._until) if is_first else ():
                    if (
                        (earlier := self.flow.statement(source))
                        and source.call == event.call
                        and self._computes(earlier)
                    ):
                        yield earlier, _BEFORE_STRANGE  # the original may have its value in another role

    def _computes(self, statement: Statement) -> bool:
        """It does more than hand a value on."""
        parts = parts_of(statement)
        calls = (
            {name_of(call) for call in computing_calls(statement)} - self._functions - {"enumerate", "zip", "append"}
        )
        is_constant = bool(statement.binds) and not statement.reads
        is_slicing = any(isinstance(node, ast.Subscript) for node in statement.walk())
        return bool(calls or parts.operators or is_slicing or is_constant)

    def _unseen_writes(self, graph: dict[Node, tuple[int, list[Node]]]) -> list[Node]:
        """A wrong value may be written through another name, or move a random stream on. It lies in the same call."""
        wrong = [event for event, label in graph if self.flow.state(event, label) == State.DIFFERS]
        latest = {event.call: event for event in sorted(wrong, key=lambda event: event.number, reverse=True)}
        earlier = [e for e in self.flow.events[: self._until] if e.call in latest and e.number < latest[e.call].number]
        near = [event for event in earlier if event.step == latest[event.call].step and not event.is_start]
        found = [(e, label) for e in near for label, value in e.values.items() if not isinstance(value, float | str)]
        return [node for node in found if self.flow.state(*node) == State.DIFFERS][:20]

    def _has_wrong_source(self, node: Node, graph: dict[Node, tuple[int, list[Node]]]) -> bool:
        seen, pending = {node}, list(graph[node][1])
        while pending:
            if (source := pending.pop()) not in seen and source in graph:
                if self.flow.state(*source) == State.DIFFERS and source[0] is not node[0]:
                    return True
                seen.add(source)
                pending += graph[source][1]
        return False

    def _writers(self, event: Event, label: str) -> list[tuple[Statement | None, float]]:
        """The statements that may have given a value, each with its share of the blame. An argument has two."""
        statement = self.flow.statement(event)
        label = label or next(name for name in event.values if self.flow.state(event, name) == State.DIFFERS)
        if statement is None:
            return []
        if not event.is_start:
            self._variables.setdefault(statement, label)
            return [(statement, 1.0)]
        caller = self.flow.statement(self.flow.events[event.caller]) if event.caller is not None else None
        if caller:
            self._variables.setdefault(caller, label)
        if (default := _default(statement, label)) is None:
            return [(caller, 1.0)]
        self._lines[statement] = default.lineno
        self._variables.setdefault(statement, label)
        is_default = not isinstance(default, ast.Constant) or default.value == event.values[label]
        return [(statement, 0.9 if is_default else 0.0), (caller, 0.8 if is_default else 1.0)]

    def _weigh_course(self) -> None:
        """A statement that runs more or less often than the original's points to the branch or loop around it."""
        for step in range(max(self._step - 1, 0), self._step + 1):
            their_runs = self.flow.their_runs(step)
            for ours, theirs in self.alignment.theirs.items() if their_runs else ():
                if ours.guard is None or theirs.guard is None or ours.guard not in self._ran:
                    continue
                if shared_names(theirs, ours) < 0.6:  # a port made by hand may do another amount of work in it
                    continue
                runs = [event for event in self.flow.runs.get(ours, ()) if event.step == step and not event.is_start]
                guards = [event for event in self.flow.runs.get(ours.guard, ()) if event.step == step]
                count = len(their_runs.get((theirs, False), ()))
                is_over = step < self._step or (guards and not any(self._is_open(guard, ours) for guard in guards[-1:]))
                if guards and (len(runs) > count or (len(runs) < count and is_over)):
                    self._weights[ours.guard] = max(self._weights[ours.guard], _OTHER_COURSE)

    def _is_open(self, guard: Event, statement: Statement) -> bool:
        """The port stopped being watched before it had left this block."""
        later = (event for event in self.flow.events[guard.number + 1 :] if event.call == guard.call)
        block = statement.guard
        return block is None or all(block.line <= event.line <= block.last for event in later)

    def _weigh_missing(self, is_replaced: bool) -> None:
        """Statements that the original ran and that the port lacks. `is_replaced`: the port has one of its own."""
        for theirs in self.original.statements:
            has_run = self._their_lines is None or theirs.line in self._their_lines.get(theirs.path, ())
            is_simple = isinstance(theirs.node, ast.Expr | ast.Assign | ast.AugAssign)
            text = self.original.text(theirs)
            if theirs in self.alignment.ours or not has_run or not is_simple or _MOVES.search(text):
                continue
            owner = self.alignment.ours.get(theirs.owner) if theirs.owner else None
            changed = {*theirs.touches, *(theirs.binds.keys() & set(theirs.reads))}
            is_feeding = any((owner, label) in self._read and self._has_values(theirs, label) for label in changed)
            if (is_feeding or is_about(self._topics, text)) and (ours := self.alignment.stand_in(theirs)) in self._ran:
                assert ours is not None
                weight = _MISSING * (1.15 if is_feeding else 0.45 if is_replaced else 1.0)
                if weight > self._weights[ours]:
                    self._weights[ours], self._missing[ours] = weight, theirs

    def _has_values(self, theirs: Statement, label: str) -> bool:
        runs = (
            run
            for step in {0, self._step - 1, self._step}
            for run in self.flow.their_runs(step).get((theirs, False), ())
        )
        return any(run.get(label) is not None for run in runs)

    def _choose(self) -> Narrowed:
        ranked = sorted(self._weights, key=lambda each: (-self._weights[each], each.path, each.line))
        ranked = [each for each in ranked if self._weights[each] >= _SHOWN * self._weights[ranked[0]] > 0]
        if not ranked:
            return Narrowed()
        best, found, room = ranked[0], [], MOST_LINES
        for statement in ranked:
            lines = self._lines_of(statement)
            if statement is best or lines.end - lines.line < room:
                found.append(Lines(lines.path, lines.line, min(lines.end, lines.line + room - 1)))
                room -= found[-1].end - found[-1].line + 1
        theirs = self._missing.get(best) or self.alignment.theirs.get(best)
        return Narrowed(found, best, theirs, self._variables.get(best, ""), best in self._missing)

    def _lines_of(self, statement: Statement) -> Lines:
        """Of a long statement, the lines that the original's does not have, if that tells anything."""
        if (statement in self._lines and statement not in self._missing and self._weights[statement] < _ORIGIN) or (
            statement.is_function and statement in self._lines
        ):
            return Lines(statement.path, self._lines[statement], self._lines[statement])
        theirs = self.alignment.theirs.get(statement)
        lines = contrast(theirs, statement).lines if theirs and statement.end > statement.line else []
        if statement in self._lines and not lines:
            lines = [self._lines[statement]]
        return Lines(statement.path, min(lines, default=statement.line), max(lines, default=statement.end))


def _default(definition: Statement, name: str) -> ast.expr | None:
    assert isinstance(definition.node, ast.FunctionDef | ast.AsyncFunctionDef)
    signature = definition.node.args
    positional = zip(reversed([*signature.posonlyargs, *signature.args]), reversed(signature.defaults))
    pairs = [*positional, *zip(signature.kwonlyargs, signature.kw_defaults)]
    return next((default for argument, default in pairs if argument.arg == name), None)
