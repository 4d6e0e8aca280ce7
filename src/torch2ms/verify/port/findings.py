"""Differences, from the first doubt to the verdict.

A port made by hand may group its work differently, so a difference is a doubt at first. It is dropped if the values
agree again further on. When they cannot, the earliest doubt that still stands is the finding.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..compare import ROUNDING, Gap, relation
from ..recording import Record
from ..sketch import Sketch
from ..tracer import Tracer
from ..tracing import Place

#: Regrouping changes values by far more than this. A smaller difference that fades is a fault that is hard to see.
_REGROUPED = 1e-2


@dataclass(eq=False)
class Doubt:
    stage: str
    name: str
    message: str
    original: Place | None = None
    port: Place | None = None
    gap: Gap | None = None
    causes: list[str] = field(default_factory=list)
    #: Other lines of the port that may hold the fault.
    related: list[Place | None] = field(default_factory=list)
    #: The number of the original's layer, and of its call in this step.
    layer: int | None = None
    call: int | None = None
    #: What the doubt is about, for those who may drop it: "layer", "stray", "data", "labels", "loss" or "dropout".
    kind: str = ""
    #: PyTorch's class, if an optimizer is to blame.
    optimizer: str = ""
    is_evaluation: bool = False
    #: The kinds of statement that may be to blame, as `judging.topics` names them.
    topics: list[str] = field(default_factory=list)
    #: Where the program was, as the tracer gives it, and the sketch of a weight's wrong value.
    at: tuple[int | None, int] | None = None
    weight: Sketch = None
    #: The shape of a sample, if a column of batches is in doubt.
    column: tuple | None = None

    def __post_init__(self) -> None:
        """Keep what the values tell, since the program may change them later."""
        self.error = self.gap.error if self.gap else math.inf
        self.allowed = self.gap.allowed if self.gap else None
        self.values = relation(self.gap) if self.gap else ""
        self.is_finite = not self.gap or all(np.isfinite(side).all() for side in (self.gap.expected, self.gap.actual))
        self.gap = None

    def as_record(self) -> Record:
        is_measured = math.isfinite(self.error)
        places = [*self.related, *(place.get("caller") for place in (self.port, *self.related) if place)]
        related = [place for at, place in enumerate(places) if place not in (None, self.port, *places[:at])]
        return {
            "stage": self.stage,
            "name": self.name,
            "message": self.message,
            "original": self.original,
            "port": self.port,
            "related": related,
            "error": self.error if is_measured else None,
            "tolerance": self.allowed if is_measured else None,
            "times_rounding": self.error / ROUNDING if is_measured else None,
            "causes": [cause for cause in dict.fromkeys([*self.causes, self.values]) if cause],
            "layer": self.layer,
            **{name: getattr(self, name) for name in ("optimizer", "topics", "at", "weight", "is_finite")},
        }


class Findings:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self.doubts: list[Doubt] = []
        self.first: Doubt | None = None
        #: Layers whose work the port splits in another way.
        self.regrouped: set[int] = set()
        #: The port's code for those layers.
        self.regrouped_code: list[Place] = []
        #: Columns of batches that the port keeps in another form.
        self.recoded: set[tuple | None] = set()
        self.notes: dict[str, None] = {}
        self.on_first: Callable[[Doubt], None] = lambda doubt: None

    def note(self, text: str) -> None:
        self.notes[text] = None

    def doubt(self, doubt: Doubt) -> None:
        if self.first is None and len(self.doubts) < 100:
            doubt.at = doubt.at or self._tracer.position()
            self.doubts.append(doubt)

    def settle(self, doubt: Doubt | None = None) -> None:
        """The values differ for good. Blame the earliest doubt, or else this one."""
        if self.first is None and (first := self.doubts[0] if self.doubts else doubt):
            self.first, first.at = first, first.at or self._tracer.position()
            self.on_first(first)

    def drop(self, is_dropped: Callable[[Doubt], bool]) -> None:
        self.doubts = [doubt for doubt in self.doubts if not is_dropped(doubt)]

    def forgive(self, is_upstream: Callable[[Doubt], bool]) -> None:
        """Values that were made from these doubtful ones agree."""
        for doubt in list(self.doubts):
            if doubt.kind and doubt.error > _REGROUPED and is_upstream(doubt):
                self.doubts.remove(doubt)
                self.recoded.add(doubt.column)
                if doubt.kind == "layer" and doubt.layer is not None:
                    is_new = doubt.layer not in self.regrouped
                    self.regrouped_code += [doubt.port] if is_new and doubt.port and "end" in doubt.port else []
                    self.regrouped.add(doubt.layer)
