"""Watch the program's own statements: which of them run, and the values that each leaves behind."""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from .sketch import Sketch
from .statements import MODULE, RETURN, Outline, Statement
from .tracing import Program
from .values import Tensors, look_up

#: In one step: the runs of a statement that leave an event, and all events.
_MOST_RUNS, _MOST_EVENTS = 64, 5000
#: Tracing slows plain Python, so a function called more often in one step, or a longer loop, runs unwatched.
_HOT_FUNCTION, _HOT_LOOP = 5000, 500_000

#: A statement, and the one that ran before it in the same call.
Arc = tuple[Statement | None, Statement]


@dataclass(eq=False)
class Event:
    """One run of a statement, or the start of a call: that is at its `def`, and its values are the arguments."""

    number: int
    path: str
    line: int
    step: int
    #: The number of the call that it lies in, and of the event that made that call.
    call: int
    caller: int | None
    is_start: bool = False
    #: How many events had begun when it ended. None if it never did.
    ended: int | None = None
    values: dict[str, Sketch] = field(default_factory=dict)
    #: The statement ran again later in the step, without an event.
    is_partial: bool = False


class Tracer:
    def __init__(self, program: Program, tensors: Tensors) -> None:
        self.program, self.tensors = program, tensors
        self.events: list[Event] = []
        self.step = 0
        self.keeps_events = True
        #: No model has run yet, so the weights are still each framework's own.
        self.is_setting_up = True
        self.numbers = itertools.count()
        #: Gets the frame of each call, and may give a function that takes its result.
        self.on_call: Callable[[FrameType], Callable[[Any], None] | None] = lambda frame: None
        self.arcs: set[Arc] = set()
        self._outlines: dict[str, Outline] = {}
        self._watched: dict[CodeType, Outline | None] = {}
        self.start_step(0)

    def start(self) -> None:
        sys.settrace(self._called)

    @contextlib.contextmanager
    def switched(self, is_on: bool) -> Iterator[None]:
        """For calls that begin in this thread meanwhile."""
        before = sys.gettrace()
        sys.settrace(self._called if is_on else None)
        try:
            yield
        finally:
            sys.settrace(before)

    def start_step(self, step: int) -> None:
        self.step, self._first = step, len(self.events)
        self.runs: Counter[Statement | CodeType] = Counter()
        self._latest: dict[Statement, Event] = {}
        for call in _calls(sys._getframe()):
            call.frame.f_trace_lines = True

    def take_arcs(self) -> set[Arc]:
        """What has run since this was last asked."""
        arcs, self.arcs = self.arcs, set()
        return arcs

    def running(self) -> Call | None:
        return next(_calls(sys._getframe()), None)

    def position(self) -> tuple[int | None, int]:
        """The innermost event that is under way, and how many events there are."""
        events = (call.event or self._latest.get(call.statement) for call in _calls(sys._getframe()) if call.statement)
        return next((event.number for event in events if event), None), len(self.events)

    def begin(self, statement: Statement, call: int, caller: int | None) -> Event | None:
        if not self.keeps_events or self.runs[statement] > _MOST_RUNS or len(self.events) > self._first + _MOST_EVENTS:
            if latest := self._latest.get(statement):
                latest.is_partial = True
            return None
        event = Event(len(self.events), statement.path, statement.line, self.step, call, caller)
        self.events.append(event)
        self._latest[statement] = event
        return event

    def _outline(self, code: CodeType) -> Outline | None:
        """Lambdas and comprehensions belong to the statement that they stand in or that calls them."""
        path = self.program.path_of(code.co_filename) if code.co_name.isidentifier() or code.co_name == MODULE else None
        if path and path not in self._outlines:
            with contextlib.suppress(OSError), open(code.co_filename, "rb") as file:
                self._outlines[path] = Outline(path, file.read())
        return self._outlines.get(path or "")

    def _called(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        try:
            outline = self._watched[code]
        except KeyError:
            outline = self._watched[code] = self._outline(code)
        if outline is None:
            return None
        self.runs[code] += 1
        call = getattr(frame.f_trace, "__self__", None)  # a generator that resumes has one
        if not isinstance(call, Call):
            if self.runs[code] > _HOT_FUNCTION:
                return None
            call = Call(self, outline, frame)
        call.enter(frame)
        return call.trace


class Call:
    """One call of a function of the program's, or the run of a module or of a class's body."""

    def __init__(self, tracer: Tracer, outline: Outline, frame: FrameType) -> None:
        self._tracer, self._by_line = tracer, outline.by_line
        self.statement: Statement | None = None
        self.event: Event | None = None
        #: How many statements have begun in it.
        self.count = 0
        self.number = next(tracer.numbers)
        self._leave = tracer.on_call(frame)

    def enter(self, frame: FrameType) -> None:
        tracer, code = self._tracer, frame.f_code
        self.frame: Any = frame
        outer = next(_calls(frame.f_back), None)
        self._caller = outer.event.number if outer and outer.event else None
        definition = self._by_line.get(code.co_firstlineno)
        if self.count or code.co_name == MODULE or definition is None or not definition.is_function:
            return
        tracer.runs[definition] += 1
        if event := tracer.begin(definition, self.number, self._caller):
            names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            event.values = {name: tracer.tensors.sketch(frame.f_locals.get(name)) for name in names}
            event.ended, event.is_start = len(tracer.events), True

    def trace(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line":
            statement = self._by_line.get(frame.f_lineno)
            if statement is not self.statement and statement is not None:
                self._advance(frame, statement)
        elif event == "return":
            if self.event:
                self.event.values[RETURN] = self._tracer.tensors.sketch(argument)
            self._end(frame)
            self.frame = None
            if self._leave:
                self._leave(argument)
        return self.trace

    def _advance(self, frame: FrameType, statement: Statement) -> None:
        tracer = self._tracer
        self._end(frame)
        tracer.arcs.add((self.statement, statement))
        tracer.runs[statement] += 1
        if tracer.runs[statement] > _HOT_LOOP:
            frame.f_trace_lines = False
        self.statement, self.count = statement, self.count + 1
        self.event = tracer.begin(statement, self.number, self._caller)

    def _end(self, frame: FrameType) -> None:
        event, statement, self.event = self.event, self.statement, None
        if event is None or statement is None:
            return
        for label, node in (*statement.binds.items(), *statement.touches.items()):
            is_write = label in statement.reads and statement.last == statement.end and not self._tracer.is_setting_up
            event.values[label] = self._tracer.tensors.sketch(look_up(node, frame), with_weights=is_write)
        event.ended = len(self._tracer.events)


def _calls(frame: FrameType | None) -> Iterator[Call]:
    while frame is not None:
        if isinstance(call := getattr(frame.f_trace, "__self__", None), Call):
            yield call
        frame = frame.f_back
