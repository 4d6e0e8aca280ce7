"""Follow the recording from step to step while the port runs."""

from __future__ import annotations

import math
from typing import Any, NoReturn

from ..compare import fingerprint, has_changed
from ..outputs import Outputs
from ..recording import Record
from .answer import Answer
from .cells import is_trainable
from .coverage import Coverage
from .findings import Doubt
from .graph import Graph
from .matches import is_training
from .replay import Replay
from .tensors import to_array
from .training import Training
from .updates import Updates
from .weights import Weights

#: After a difference, the port runs on for the loss curve, up to this many steps in all.
_CURVE_STEPS = 20


class Steps:
    def __init__(self, replay: Replay) -> None:
        self.replay, self.findings = replay, replay.findings
        self.weights = Weights(replay)
        self.training = Training(replay, self.weights)
        self.updates = Updates(replay, self.weights, self.training)
        self.graph = Graph(replay) if replay.job["graph"] else None
        self.coverage = Coverage(replay)
        self.outputs = Outputs(replay.session, replay.tracer, lambda: replay.moment, self._linked)
        self._writer = Answer(replay, self.weights)
        replay.findings.on_first = self._found
        self._next_doubts: list[Doubt] = []
        self._weights_at_backward: dict[int, int] | None = None

    def _linked(self) -> list[tuple[int, Any]]:
        return [(number, part) for number, link in self.replay.pairing.links.items() for part in link.parts]

    def _found(self, doubt: Doubt) -> None:
        """Where the two runs cannot be on one course, a difference tells nothing, and the comparison ends."""
        replay = self.replay
        if doubt.stage != "structure" and replay.stability.is_fork(replay.index):
            replay.unstable[f"the run from step {replay.index + 1} on, where the original may take another course"] = (
                None
            )
        elif doubt.kind == "stray" and replay.lost is not None and replay.recording.version > 1:
            replay.uncompared[
                f"the run from step {replay.index + 1} on: the port's own weights have led to other inputs"
            ] = None
        else:
            self._writer.found(doubt)
            return
        self.findings.first = None
        self._writer.give(None, True, self._facts(replay.index - 1))

    def _facts(self, last: int) -> Record:
        """`last` is the last moment whose results are whole."""
        replay = self.replay
        facts = {"losses": self.training.curve, "outputs": self.outputs.as_record(last), "last_moment": last}
        return {
            **facts,
            "drifted": replay.drifted,
            "lost": replay.lost,
            "is_rebatched": replay.is_rebatched,
            **self.coverage.as_record(),
        }

    def data_doubt(self, doubt: Doubt) -> None:
        """A batch that is fetched after an update belongs to the next step."""
        self._next_doubts.append(doubt)

    def withdraw(self, doubts: list[Doubt]) -> None:
        self._next_doubts = [doubt for doubt in self._next_doubts if doubt not in doubts]
        self.findings.drop(lambda doubt: doubt in doubts)

    def backward_done(self) -> None:
        self.replay.tracer.is_setting_up = False
        self._weights_at_backward = self._fingerprints()

    def _fingerprints(self) -> dict[int, int]:
        links = [
            link
            for number, link in self.replay.pairing.links.items()
            if self.replay.recording.tensors[number]["parameter"]
        ]
        return {id(part): fingerprint(to_array(part)) for link in links for part in link.parts if is_trainable(part)}

    def start_pass(self) -> None:
        """A model is called from outside any other."""
        self.turn()
        self.replay.passes += 1
        self.replay.tracer.is_setting_up = False
        self.coverage.start_pass()
        for doubt in self._next_doubts:
            self.findings.doubt(doubt)
        self._next_doubts.clear()
        if self.replay.step["state"] is not None:
            self.weights.reach(self.replay.step["state"])
        if self.replay.passes > 10 * self.replay.step["passes"] + 10_000:
            self.finish(
                {"message": f"the port stays in step {self.replay.index + 1} far longer than the original", "trace": []}
            )

    def end_pass(self) -> None:
        """A recording that was cut short ends with its last call."""
        self.coverage.end_pass()
        if (
            self.replay.recording.run["cut"]
            and self.replay.step is self.replay.recording.steps[-1]
            and not self.replay.step["updates"]
        ):
            if not self.replay.matches.waiting():
                self.finish(None)

    def turn(self, is_forced: bool = False, is_last: bool = False) -> None:
        """Begin the next step if the weights were updated, by an optimizer or by hand."""
        before, self._weights_at_backward = self._weights_at_backward, None
        if not (
            is_forced or self.replay.is_updated or (before is not None and has_changed(before, self._fingerprints()))
        ):
            return
        steps, run = self.replay.recording.steps, self.replay.recording.run
        self._close_step(steps[self.replay.index + 1]["state"] if self.replay.step is not steps[-1] else None)
        if self.replay.step is steps[-1]:
            if not run["cut"]:
                self._other_length(f"the port goes on training after step {self.replay.index}, where the original ends")
            self._answer(None)
        self.replay.index += 1
        self.replay.is_updated, self.replay.passes, self.replay.drawn = False, 0, []
        self.replay.matches.start_step(self.replay.step)
        self.training.start_step()
        self.coverage.start_step()
        is_idle = (
            run["cut"]
            and self.replay.step is steps[-1]
            and not (self.replay.step["calls"] or self.replay.step["updates"])
        )
        if not is_last and (is_idle or (self.findings.first and self.replay.index >= _CURVE_STEPS)):
            self._answer(None)

    def _close_step(self, next_state: int | None) -> None:
        if self.findings.first:
            return
        self.findings.settle(self.weights.check_structure() if self.replay.passes else None)
        if self.replay.step["followed"] and next_state is not None and not self.findings.first:
            self.training.judge_gradients(self.updates.check(next_state))
        elif self.replay.step["followed"]:
            self.training.judge_gradients(False)
        self._note_skipped_evaluation()
        self._note_drift()
        self.coverage.close_step()
        self.replay.counts["steps"] += bool(
            self.replay.step["detailed"] and (self.replay.step["losses"] or self.replay.step["gradients"])
        )

    def _other_length(self, message: str) -> None:
        """Once the port has drifted on its own weights, a loop that ends by a threshold may end elsewhere."""
        before = self.replay.recording.steps[max(self.replay.index - 1, 0)]
        their_loss, our_loss = (
            sum(loss["value"] for loss in before["losses"]),
            self.training.curve.get(self.replay.index - 1),
        )
        if (before["followed"] and self.replay.lost is None) or (
            our_loss is not None and math.isclose(their_loss, our_loss, rel_tol=1e-4)
        ):
            theirs = [update["place"] for step in self.replay.recording.steps for update in step["updates"][:1]]
            port = self.training.last_place
            doubt = Doubt(
                "update", "steps", f"differ in number: {message}", next(iter(theirs), None), port, topics=["loop"]
            )
            doubt.related = [self.replay.program.body_at(port)]
            self.findings.settle(doubt)
        else:
            self.findings.note(message[0].upper() + message[1:] + ".")

    def finish(self, failure: Record | None) -> NoReturn:
        """The program has ended, or the recording has."""
        if failure and self.findings.first is None:
            self.findings.settle(self.weights.check_structure() if self.replay.passes else None)
            self._answer(failure, is_proven=False)
        if not failure:
            self.turn(is_last=True)
            self.training.check_ended()
            self._close_step(None)
            unmade = self.replay.recording.steps[self.replay.index + (self.replay.index in self.training.curve) :]
            if any(step["updates"] or step["losses"] for step in unmade):
                self._other_length(
                    f"the port ends after {self.replay.index} updates of its weights, and the original goes on"
                )
        self._answer(failure)

    def _note_drift(self) -> None:
        replay, step = self.replay, self.replay.step
        is_trained = bool(step["losses"] or step["updates"])
        replay.counts["followed steps"] += step["followed"] and not step["detailed"] and is_trained
        if is_trained and not step["followed"]:
            replay.drifted = replay.index if replay.drifted is None else replay.drifted
            if step["guides"] is None or replay.matches.guides or not step["passes"]:
                replay.lose_track()

    def _note_skipped_evaluation(self) -> None:
        matches = self.replay.matches
        is_made = any(not is_training(matches.recorded[number]) for number in matches.used)
        if not is_made and any(not is_training(matches.recorded[number]) for number in matches.waiting()):
            self.replay.uncompared["an evaluation of the original, which the port does not make at that point"] = None

    def _answer(self, failure: Record | None, is_proven: bool = True) -> NoReturn:
        if not failure and self.findings.first is None:
            self.findings.settle(self.replay.afterthought)
            if self.graph:
                self.graph.check()
        self._writer.give(failure, is_proven, self._facts(self.replay.moment))
