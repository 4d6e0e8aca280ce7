"""Follow the recording step by step while the port runs, and give the answer."""

from __future__ import annotations

import contextlib
import hashlib
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NoReturn

import mindspore as ms
import numpy as np

from ..compare import Gap, fingerprint, has_changed, measure, tolerance
from ..draws import Draws
from ..recording import Record, Recording
from ..session import Session
from ..tracing import Place
from .calls import Calls
from .cells import Cells, is_trainable
from .findings import Doubt, Findings
from .pairing import Pairing
from .tensors import precision, to_array
from .training import Training
from .weights import Weights

#: After a difference, the port runs on for the loss curve, up to this many steps in all.
_CURVE_STEPS = 20


class Replay:
    def __init__(self, session: Session) -> None:
        self.session, self.program, self.job = session, session.program, session.job
        self.recording = Recording(self.job["recording"])
        self.cells = Cells(self.program)
        self.pairing = Pairing(self.recording, self.cells, self.job["mapping"])
        self.findings = Findings(self._found)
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
        self.graph: Any = None
        self._next_doubts: list[Doubt] = []
        self.uncompared: dict[str, None] = {}
        self.drawn: list[Record] = []
        #: Runs before the answer, while the program's cells are still there.
        self.last_check = lambda: None
        self._first: Record | None = None
        self._weights_at_backward: dict[int, int] | None = None
        self.weights, self.training, self.calls = Weights(self), Training(self), Calls(self)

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

    def data_doubt(self, doubt: Doubt) -> None:
        """A batch that is fetched after an update belongs to the next step."""
        self._next_doubts.append(doubt)

    def withdraw(self, doubts: list[Doubt]) -> None:
        self._next_doubts = [doubt for doubt in self._next_doubts if doubt not in doubts]
        self.findings.drop(lambda doubt: doubt in doubts)

    def backward_done(self) -> None:
        self._weights_at_backward = self._fingerprints()

    def _fingerprints(self) -> dict[int, int]:
        links = [link for number, link in self.pairing.links.items() if self.recording.tensors[number]["parameter"]]
        return {id(part): fingerprint(to_array(part)) for link in links for part in link.parts if is_trainable(part)}

    def start_pass(self) -> None:
        """A model is called from outside any other."""
        self.turn()
        self.passes += 1
        for doubt in self._next_doubts:
            self.findings.doubt(doubt)
        self._next_doubts.clear()
        if self.step["state"] is not None:
            self.weights.reach(self.step["state"])
        if self.passes > 10 * self.step["passes"] + 10_000:
            self.finish(
                {"message": f"the port stays in step {self.index + 1} far longer than the original", "trace": []}
            )

    def end_pass(self) -> None:
        """A recording that was cut short ends with its last call."""
        if self.recording.run["cut"] and self.step is self.recording.steps[-1] and not self.step["updates"]:
            if not self.calls.waiting():
                self.finish(None)

    def turn(self, is_forced: bool = False, is_last: bool = False) -> None:
        """Begin the next step if the weights were updated, by an optimizer or by hand."""
        before, self._weights_at_backward = self._weights_at_backward, None
        if not (is_forced or self.is_updated or (before is not None and has_changed(before, self._fingerprints()))):
            return
        steps, run = self.recording.steps, self.recording.run
        self._close_step(steps[self.index + 1]["state"] if self.step is not steps[-1] else None)
        if self.step is steps[-1]:
            if not run["cut"]:
                self._other_length(f"the port goes on training after step {self.index}, where the original ends")
            self._answer(None)
        self.index += 1
        self.is_updated, self.passes, self.drawn = False, 0, []
        self.calls.start_step()
        self.training.start_step()
        is_idle = run["cut"] and self.step is steps[-1] and not (self.step["calls"] or self.step["updates"])
        if not is_last and (is_idle or (self.findings.first and self.index >= _CURVE_STEPS)):
            self._answer(None)

    def _close_step(self, next_state: int | None) -> None:
        if self.findings.first:
            return
        self.findings.settle(self.weights.check_structure() if self.passes else None)
        if self.step["detailed"] and next_state is not None and not self.findings.first:
            self.training.judge_gradients(self.weights.check_update(next_state))
        elif self.step["detailed"]:
            self.training.judge_gradients(False)
        self.calls.close_step()
        self.counts["steps"] += bool(self.step["detailed"] and (self.step["losses"] or self.step["gradients"]))

    def _other_length(self, message: str) -> None:
        """Once the port has drifted on its own weights, a loop that ends by a threshold may end elsewhere."""
        before = self.recording.steps[max(self.index - 1, 0)]
        their_loss, our_loss = sum(loss["value"] for loss in before["losses"]), self.training.curve.get(self.index - 1)
        if before["detailed"] or (our_loss is not None and math.isclose(their_loss, our_loss, rel_tol=1e-4)):
            theirs = [update["place"] for step in self.recording.steps for update in step["updates"][:1]]
            port = self.training.last_place
            doubt = Doubt("update", "steps", f"differ in number: {message}", next(iter(theirs), None), port)
            doubt.related = [self.program.body_at(port)]
            self.findings.settle(doubt)
        else:
            self.findings.note(message[0].upper() + message[1:] + ".")

    def _found(self, doubt: Doubt) -> None:
        if doubt.stage != "structure" and (cause := self.weights.check_structure()):
            doubt = cause
        if doubt.stage in ("data", "forward"):
            self._blame_draws(doubt)
            self._blame_pairing(doubt)
        doubt.related += self.loader_places if doubt.stage == "data" else []
        calls = self.step["calls"]
        call = calls[doubt.call] if doubt.call is not None else {}
        is_evaluation = doubt.is_evaluation or (call and not (call["grad"] and call["training"]))
        where = {"step": self.index + 1, "phase": "evaluation" if is_evaluation else "training", "batch": self.batch}
        self._first = {**doubt.as_record(), **where, "counts": dict(self.counts)}

    def _blame_pairing(self, doubt: Doubt) -> None:
        pairing = self.pairing
        unsure = [n for n in sorted(pairing.ambiguous) if doubt.layer is not None and pairing.holds(doubt.layer, n)]
        pairs = [f"{self.recording.layers[n]['path']} with {self.cells.name(pairing.cell_of[n])}" for n in unsure[:4]]
        if pairs:
            doubt.causes.append(
                f"Layers of one shape and input were paired: {', '.join(pairs)}. If wrongly, use --map."
            )

    def _blame_draws(self, doubt: Doubt) -> None:
        def key(draw: Record) -> tuple[str, int]:
            return draw["kind"], math.prod(draw["shape"])

        theirs = set(map(key, self.step["draws"]))
        if ours := next((draw for draw in self.drawn if key(draw) not in theirs), None):
            doubt.related.append(ours["place"])
            doubt.causes.append(
                f"The port draws {ours['kind']} numbers of shape {tuple(ours['shape'])}, and the original does not."
            )

    def finish(self, failure: Record | None) -> NoReturn:
        """The program has ended, or the recording has."""
        if failure and self.findings.first is None:
            self.findings.settle(self.weights.check_structure() if self.passes else None)
            self._answer(failure, is_proven=False)
        if not failure:
            self.turn(is_last=True)
            self.training.check_ended()
            self._close_step(None)
            unmade = self.recording.steps[self.index + (self.index in self.training.curve) :]
            if any(step["updates"] or step["losses"] for step in unmade):
                self._other_length(f"the port ends after {self.index} updates of its weights, and the original goes on")
        self._answer(failure)

    def _answer(self, failure: Record | None, is_proven: bool = True) -> NoReturn:
        if not failure and self.findings.first is None:
            self.findings.settle(self.afterthought)
            self.last_check()
        self.session.versions["mindspore"] = ms.__version__
        self.session.answer(
            {
                "first": self._first,
                "proven": is_proven,
                "failure": failure,
                "counts": self._first["counts"] if self._first else self.counts,
                "errors": [
                    [number, *sizes] for number, sizes in self.errors.items() if number not in self.findings.regrouped
                ],
                "losses": self.training.curve,
                "notes": self._notes(),
                "uncompared": [] if failure or self._first else self._uncompared(),
                "unused_mapping": [name for names in self.pairing.mapping.waiting.values() for name in names],
                "versions": self.session.versions,
                "device": ms.get_context("device_target"),
                "code": self._hashes(),
            }
        )

    def _notes(self) -> list[str]:
        notes = list(self.findings.notes)
        if self.starts:
            names = ", ".join(self.starts[:3]) + (f" and {len(self.starts) - 3} more" if len(self.starts) > 3 else "")
            notes.append(f"The port's random first weights have another standard deviation: {names}.")
        return notes

    def _uncompared(self) -> list[str]:
        layers, tensors = self.recording.layers, self.recording.tensors
        called = dict.fromkeys(
            call["layer"] for step in self.recording.steps[: self.index + 1] for call in step["calls"]
        )
        found = list(self.uncompared)
        for number in called:
            name = layers[number]["path"] or layers[number]["label"]
            if number in self.findings.regrouped:
                found.append(f"the output of {name}: the port groups this work differently, and agrees further on")
            elif number not in self.errors and (layers[number]["leaf"] or not layers[number]["builtin"]):
                found.append(f"the output of {name}: no cell of the port stands for it alone")
        for number in sorted(self.weights.snapshot(self.weights.state).keys() - self.pairing.links.keys()):
            found.append(f"{tensors[number]['name']}: the port has no parameter or buffer for it")
        return list(dict.fromkeys(found))

    def _hashes(self) -> dict[str, str]:
        hashes = {}
        for path, file in self.program.imported_files().items():
            with contextlib.suppress(OSError), open(file, "rb") as raw:
                hashes[path] = hashlib.sha256(raw.read()).hexdigest()
        return hashes
