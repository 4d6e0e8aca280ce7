"""What the parts of the port's worker share: the recording, the place in it, the pairs and the findings."""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..compare import Gap, measure, tolerance
from ..draws import Draws
from ..recording import Record, Recording
from ..session import Session
from ..tracing import Place
from .cells import Cells
from .findings import Doubt, Findings
from .mapping import Mapping
from .matches import Matches
from .pairing import Pairing
from .tensors import precision, to_array


class Replay:
    def __init__(self, session: Session) -> None:
        self.session, self.program, self.job = session, session.program, session.job
        self.recording = Recording(self.job["recording"])
        self.cells = Cells(self.program)
        self.pairing = Pairing(self.recording, self.cells)
        self.mapping = Mapping(self.pairing, self.job["mapping"])
        self.matches = Matches(self.recording.layers)
        self.findings = Findings()
        self.draws = Draws(self._drawn)
        self.index = 0
        self.paused = self.passes = 0
        self.is_updated = False
        self.counts: Counter[str] = Counter()
        #: The largest error of each layer's output, and the error that was allowed, by its number.
        self.errors: dict[int, tuple[float, float]] = {}
        #: Weights whose first values are spread differently.
        self.starts: list[str] = []
        #: What differs only if nothing else does.
        self.afterthought: Doubt | None = None
        #: The keys of the batch or the inputs that were last given to the port.
        self.batch: list[str] = []
        self.batch_is_fed = False
        self.loader_places: list[Place | None] = []
        #: The half-precision dtypes that layers have computed in.
        self.coarse: set[str] = set()
        #: The last line that called `set_train`, and the lines that made learning-rate schedules.
        self.mode_place: Place | None = None
        self.schedule_places: list[Place | None] = []
        #: The line that last computed a loss, or that made its layer.
        self.loss_place: Place | None = None
        #: The line of the last backward pass, and the function that it differentiated.
        self.backward_place: Place | None = None
        self.function: Place | None = None
        self.uncompared: dict[str, None] = {}
        self.drawn: list[Record] = []
        self.matches.start_step(self.step)

    @property
    def step(self) -> Record:
        return self.recording.steps[self.index]

    def is_watching(self) -> bool:
        return not self.paused and self.program.is_home()

    @contextlib.contextmanager
    def pause(self) -> Iterator[None]:
        self.paused += 1
        try:
            yield
        finally:
            self.paused -= 1

    def measure(self, key: str, tensor: Any, kind: str = "forward", floor: float = 0.0) -> Gap:
        self.coarse.update({self.recording.precision(key), precision(tensor)} & {"float16", "bfloat16"})
        allowed = tolerance(kind, *self.coarse)
        if self.recording.size(key) != math.prod(tensor.shape):
            return Gap(math.inf, allowed, np.broadcast_to(0.0, self.recording.shape(key)), to_array(tensor))
        return measure(self.recording.array(key), to_array(tensor), allowed, floor)

    def _drawn(self, kind: str, shape: tuple[int, ...]) -> None:
        if len(self.drawn) < 1000:
            self.drawn.append({"kind": kind, "shape": shape, "place": self.program.place()})
