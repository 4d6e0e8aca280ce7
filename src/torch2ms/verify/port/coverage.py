"""Which of the port's statements ran while their effects were compared."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from mindspore import dataset as ds
from mindspore.common import initializer

from ..recording import Record
from ..statements import Statement
from ..tracing import Place
from . import private
from .replay import Replay

#: Steps that are not in detail keep their events while there are fewer than this.
_MOST_EVENTS = 30_000


class Coverage:
    def __init__(self, replay: Replay) -> None:
        self.replay, self._tracer = replay, replay.tracer
        self._compared: set[Statement] = set()
        #: Those that count if the step is compared.
        self._pending: set[Statement] = set()
        #: For each statement, the step in which it first ran.
        self._first: dict[Statement, int] = {}
        self._initialisers: list[Place | None] = []
        self._is_in_pass = False

    def install(self) -> None:
        session, patches = self.replay.session, self.replay.session.patches
        # Pipelines call the program in threads of their own, which only this way are traced; other processes never are.
        for owner, name in private.ROW_GENERATORS:
            patches.wrap(owner, name, self._traced_rows)
        patches.wrap(*private.MAP_FUNCTION, self._traced)
        patches.wrap(ds.GeneratorDataset, "prepare_multiprocessing", _in_this_process)
        for kind in (ds.MapDataset, ds.BatchDataset):
            patches.wrap(kind, "parse", _in_this_process)
        patches.wrap(initializer, "initializer", self._initialise)
        session.imports.after(r"(.*\.)?ms_support\.modules\.init", self._watch_initialisers)

    def _traced(self, real: Callable[..., Any], *arguments: Any) -> Any:
        with self._tracer.switched(True):
            return real(*arguments)

    def _traced_rows(self, real: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        rows, end = real(*arguments), object()
        while (row := self._traced(next, rows, end)) is not end:
            yield row

    def _watch_initialisers(self, module: ModuleType) -> None:
        for name, value in list(vars(module).items()):
            if name.endswith("_") and inspect.isfunction(value) and value.__module__ == module.__name__:
                self.replay.session.patches.wrap(module, name, self._initialise)

    def _initialise(self, real: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """First weights are replaced, so a line that chooses them is not compared."""
        program = self.replay.program
        if program.path_of(sys._getframe(2).f_code.co_filename) and program.place() not in self._initialisers:
            self._initialisers.append(program.place())
        return real(*arguments, **options)

    def _take(self) -> set[Statement]:
        statements = {statement for _, statement in list(self._tracer.take_arcs())}
        for statement in statements:
            self._first.setdefault(statement, self.replay.index)
        return statements

    def start_pass(self) -> None:
        self._pending |= self._take()
        self._is_in_pass = True

    def end_pass(self) -> None:
        """A pass that only the port makes is not compared, unless it is trained on."""
        statements = self._take()
        if self.replay.matches.is_on_track:
            self._compared |= statements
        elif not self._is_in_pass or private.is_differentiating():
            self._pending |= statements
        self._is_in_pass = False

    def close_step(self) -> None:
        self._pending |= self._take()
        if self.replay.step["followed"]:
            self._compared |= self._pending
        self._pending = set()

    def start_step(self) -> None:
        step, tracer = self.replay.step, self._tracer
        tracer.start_step(self.replay.index)
        is_wanted = step["detailed"] or len(tracer.events) < _MOST_EVENTS
        tracer.keeps_events = is_wanted and self.replay.findings.first is None

    def as_record(self) -> Record:
        self._take()
        return {
            "ran": [[each.path, each.line, step, each in self._compared] for each, step in self._first.items()],
            "confirmed": list(self.replay.confirmed),
            "regrouped": self.replay.findings.regrouped_code,
            "initialisers": self._initialisers,
            "events": [list(vars(event).values()) for event in list(self._tracer.events)],
        }


def _in_this_process(real: Callable[..., Any], node: Any, *arguments: Any, **options: Any) -> Any:
    node.python_multiprocessing = False
    if isinstance(node, ds.GeneratorDataset):
        node.num_parallel_workers = 1
    return real(node, *arguments, **options)
