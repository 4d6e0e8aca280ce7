"""What the parts of the port's worker share: the recording, the place in it, the pairs and the findings."""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..compare import COARSE_ROUNDING, Gap, measure, tolerance
from ..draws import Draws
from ..recording import Record, Recording
from ..session import Session
from ..sketch import identity
from ..stability import Stability
from ..tracer import Tracer
from ..tracing import Place
from .cells import Cells
from .findings import Doubt, Findings
from .mapping import Mapping
from .matches import Matches
from .pairing import Pairing
from .tensors import TENSORS, precision, to_array


class Replay:
    def __init__(self, session: Session) -> None:
        self.session, self.program, self.job = session, session.program, session.job
        self.recording = Recording(self.job["recording"])
        self.cells = Cells(self.program)
        self.pairing = Pairing(self.recording, self.cells)
        self.mapping = Mapping(self.pairing, self.job["mapping"])
        self.matches = Matches(self.recording.layers)
        self.tracer = Tracer(self.program, TENSORS)
        self.findings = Findings(self.tracer)
        self.stability = Stability(self.recording.stability)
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
        #: The port evaluates in batches of another size.
        self.is_rebatched = False
        self.loader_places: list[Place | None] = []
        #: The half-precision dtypes that layers have computed in.
        self.coarse = {self.recording.run["precision"]} & COARSE_ROUNDING.keys()
        #: The last line that called `set_train`, and the lines that made learning-rate schedules.
        self.mode_place: Place | None = None
        self.schedule_places: list[Place | None] = []
        #: The line that last computed a loss, or that made its layer.
        self.loss_place: Place | None = None
        #: The line of the last backward pass, and the function that it differentiated.
        self.backward_place: Place | None = None
        self.function: Place | None = None
        #: The id of that function, and by such ids, the lines that called `ms.grad` or `ms.value_and_grad`.
        self.backward_function = 0
        self.gradient_makers: dict[int, Place | None] = {}
        self.uncompared: dict[str, None] = {}
        #: The places that differ by no more than the original does from itself.
        self.unstable: dict[str, None] = {}
        #: By key, the distances of the values that disagreed up to the first finding. Any of them may be its cause.
        self.apart: dict[str, float] = {}
        #: The step from which the port has trained on its own weights, and that from which it went by its own outputs.
        self.drifted: int | None = None
        self.lost: int | None = None
        self.confirmed: set[tuple] = set()
        self.drawn: list[Record] = []
        self.matches.start_step(self.step)

    @property
    def step(self) -> Record:
        return self.recording.steps[self.index]

    @property
    def moment(self) -> int:
        """How many steps are done."""
        return self.index + self.is_updated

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
        self.coarse.update({self.recording.precision(key), precision(tensor)} & COARSE_ROUNDING.keys())
        allowed = tolerance(kind, *self.coarse)
        if self.recording.size(key) != math.prod(tensor.shape):
            return Gap(math.inf, allowed, np.broadcast_to(0.0, self.recording.shape(key)), to_array(tensor))
        return self.excused(key, measure(self.recording.array(key), to_array(tensor), allowed, floor))

    def excused(self, key: str, gap: Gap) -> Gap:
        """Allow a gap if the original's value moves as far under rounding."""
        gap.key = key
        if gap.agrees or not gap.fits:
            return gap
        if name := self.stability.excuse(key, gap.distance):
            gap.allowed, gap.is_excused = gap.error, True
            self.unstable[name] = None
        elif not self.findings.first:
            self.apart[key] = min(gap.distance, self.apart.get(key, math.inf))
        return gap

    def confirm(self, values: Iterable[Any]) -> None:
        """These agree with the original's, so the statements that made them are not to blame for a later difference."""
        if self.tracer.keeps_events:
            self.confirmed.update(identity(TENSORS.sketch(value)) for value in values)

    def lose_track(self) -> None:
        self.lost = self.index if self.lost is None else self.lost

    def _drawn(self, kind: str, shape: tuple[int, ...]) -> None:
        if len(self.drawn) < 1000:
            self.drawn.append({"kind": kind, "shape": shape, "place": self.program.place()})
