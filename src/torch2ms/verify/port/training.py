"""Compare losses, gradients and learning rates. Gradients that agree are replaced by the recorded ones, because
optimizers such as Adam turn the rounding of a tiny gradient into a whole step."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compare import TOLERANCES, Gap, measure, rms, rounding, tolerance
from ..recording import Record
from ..settings import differing_settings
from ..tracing import Place
from .blame_backward import blame_gradient
from .findings import Doubt
from .replay import Replay
from .tensors import like, precision, to_array
from .weights import Weights

#: A gradient that is zero on paper is pure rounding, so each is also measured against the largest of the step.
_FLOOR = 0.02
_LONG_SUM = 50_000


@dataclass
class Update:
    """One call of an optimizer of the port."""

    kind: str
    made: Place | None
    place: Place | None
    settings: Record
    #: By the id of each parameter.
    rates: dict[int, float | None]
    is_native: bool


class Training:
    def __init__(self, replay: Replay, weights: Weights) -> None:
        self.replay, self.recording, self.weights = replay, replay.recording, weights
        self.pairing, self.findings = replay.pairing, replay.findings
        #: The sum of the port's losses in each step.
        self.curve: dict[int, float] = {}
        self.last_place: Place | None = None
        self.has_optimizer = False
        #: For each set of parameters that gradients were taken for, their order then. All by id.
        self.orders: dict[frozenset[int], list[int]] = {}
        self._comparable_rates: set[int] = set()
        self.start_step()

    def start_step(self) -> None:
        self._losses: list[float] = []
        self._updates: list[Update] = []
        self._exact: set[int] = set()
        self._gradient_doubt: Doubt | None = None

    def _their_update(self, number: int) -> Record | None:
        return next((update for update in self.replay.step["updates"] if str(number) in update["rates"]), None)

    def _our_update(self, number: int) -> Update | None:
        return next(
            (update for update in self._updates if id(self.pairing.links[number].parts[0]) in update.rates), None
        )

    def _is_judging(self) -> bool:
        return bool(self.replay.step["followed"]) and self.findings.first is None

    def loss(self, tensors: list[Any], function: Any = None) -> None:
        """The port differentiates these for its weights."""
        replay = self.replay
        value = sum(float(to_array(tensor).real.astype(np.float64).sum()) for tensor in tensors)
        self._losses.append(value)
        self.curve[replay.index] = sum(self._losses)
        self.replay.backward_place = self.last_place = replay.program.place()
        self.replay.function = replay.program.body(getattr(function, "construct", function))
        replay.backward_function = id(function)
        made, self.replay.loss_place = self.replay.loss_place, None
        recorded = replay.step["losses"]
        if not self._is_judging() or replay.job["model"]:
            return
        values = [loss["value"] for loss in recorded]
        kind = "loss" if replay.step["detailed"] and not replay.matches.is_shallow else "whole model"
        allowed = max(tolerance(kind, *map(precision, tensors)), rounding("float32", *replay.coarse))
        floor = 0.01 * max(map(abs, [1.0, *values])) * (10 if replay.coarse else 1)
        gaps = [measure(np.array(theirs), np.array(value), allowed, floor) for theirs in [*values, sum(values)]]
        if not any(gap.agrees for gap in gaps) and len(self._losses) <= len(recorded):
            replay.excused(f"loss {replay.index} {len(self._losses) - 1}", gaps[len(self._losses) - 1])
        if recorded and any(gap.agrees for gap in gaps):
            replay.counts["losses"] += 1
            replay.confirm(tensors)
            self.findings.forgive(lambda doubt: doubt.kind != "loss" and self._is_trained_on(doubt))
        elif len(self._losses) > len(recorded) and (replay.step["updates"] or replay.step["gradients"]):
            self.findings.settle(self._no_update())
        elif recorded:
            at = min(len(self._losses), len(recorded)) - 1
            original = recorded[at]["made"] or recorded[at]["place"]
            message = f"is {value:.6g} in the port and {values[at]:.6g} in the original"
            doubt = Doubt("forward", "loss", message, original, gap=gaps[at], kind="loss")
            doubt.port = made or self.replay.function or self.replay.backward_place
            doubt.related = [self.replay.function or replay.program.body_at(self.replay.backward_place)]
            ratio = max(abs(value), abs(values[at])) / (min(abs(value), abs(values[at])) or math.nan)
            if math.isfinite(ratio) and ratio > 1.5 and abs(ratio / round(ratio) - 1) < 1e-4:
                doubt.kind = "scale"
            self.findings.doubt(doubt)

    def is_optimized(self, number: int) -> bool:
        return self._their_update(number) is not None

    def _is_trained_on(self, doubt: Doubt) -> bool:
        return doubt.kind != "stray" and (doubt.call is None or self.replay.matches.recorded[doubt.call]["grad"])

    def _no_update(self) -> Doubt:
        step = self.replay.step
        numbers = [int(number) for number in step["gradients"]]
        name = self.recording.tensors[numbers[0]]["name"] if numbers else "steps"
        original = (step["updates"] or step["losses"] or [{"place": None}])[-1]["place"]
        message = f"is updated after backward pass {len(step['losses'])} in the original, and not in the port"
        doubt = Doubt("update", name, message, original, self.replay.backward_place or self.last_place)
        after = doubt.port and {**doubt.port, "line": doubt.port["line"] + 1}
        doubt.related = [after, self.replay.program.body_at(doubt.port)]
        doubt.topics = ["step", "backward"] if doubt.port else ["call"]
        doubt.causes = ["The optimizer is not called, or the weights are written by an in-place call with no effect."]
        return doubt

    def check_ended(self) -> None:
        """The port has ended inside a step that the original finished with an update."""
        step, is_begun = self.replay.step, self._losses or not self.replay.index
        if (
            is_begun
            and self._is_judging()
            and step is not self.recording.steps[-1]
            and (step["updates"] or step["losses"])
        ):
            self.findings.settle(self._no_update())

    def backward(self, gradients: dict[int, Any]) -> dict[int, Any]:
        """Gradients by the id of their parameter, straight from a backward pass. Gives replacements."""
        step = self.replay.step
        is_later = self.has_optimizer and step["updates"] and not any(update["closure"] for update in step["updates"])
        if not self._is_judging() or not step["gradients"] or is_later:
            return {}
        self._gradient_doubt, changes = self._compare(gradients, 1.0)
        if self._gradient_doubt:
            self._gradient_doubt.at = self.replay.tracer.position()
        return changes

    def update(
        self, update: Update, parameters: list[Any], gradients: list[Any] | None, scale: float
    ) -> dict[int, Any]:
        """An optimizer is about to use these gradients. Gives replacements."""
        replay = self.replay
        self._updates.append(update)
        self.last_place = update.place
        self.pairing.adopt(parameters)
        if replay.step["followed"]:
            # The state of a later optimizer in this step may already hold this one's update.
            made_so_far = replay.step["updates"][: len(self._updates)]
            numbers = [n for n, link in self.pairing.links.items() if id(link.parts[0]) in update.rates]
            matching = [theirs for theirs in map(self._their_update, numbers) if theirs]
            self.weights.reach(max((theirs["state"] for theirs in matching or made_so_far), default=-1))
        self._check_rates(update)
        theirs = replay.step["updates"]
        if not self._is_judging() or gradients is None or not theirs or any(other["closure"] for other in theirs):
            return {}
        doubt, changes = self._compare(dict(zip(map(id, parameters), gradients)), scale)
        if doubt:
            doubt = self._misordered(update, parameters, gradients, scale) or doubt
            if replay.step["losses"] and not self._losses:
                doubt.port, doubt.related, doubt.topics = update.place, [], ["backward"]
                doubt.causes = ["The port makes no backward pass for its weights before this update."]
            doubt.related += [update.place, replay.program.body_at(update.place)]
            self.findings.settle(doubt)
        elif changes:
            is_regrouped = len(self._losses) != len(replay.step["losses"])
            self.findings.forgive(lambda doubt: doubt.kind != "loss" and self._is_trained_on(doubt))
            self.findings.drop(lambda doubt: doubt.kind == "scale" or (doubt.kind == "loss" and is_regrouped))
        return changes

    def _misordered(self, update: Update, parameters: list[Any], gradients: list[Any], scale: float) -> Doubt | None:
        """The gradients were taken for the same parameters in another order, and are right in that one."""
        ours = list(map(id, parameters))
        order = self.orders.get(frozenset(ours), ours)
        is_misshapen = any(g is not None and g.shape != p.shape for p, g in zip(parameters, gradients))
        if order == ours or not (is_misshapen or self._compare(dict(zip(order, gradients)), scale)[0] is None):
            return None
        numbers = {id(part): number for number, link in self.pairing.links.items() for part in link.parts}
        wrong = [pair for pair in zip(ours, order) if pair[0] != pair[1] and numbers.keys() >= set(pair)]
        if not wrong:
            return None
        first, second = (self.recording.tensors[numbers[key]] for key in wrong[0])
        message = (
            f"gets the gradient of {second['name']}: the gradients are in another order than the optimizer's parameters"
        )
        doubt = Doubt("gradient", first["name"], message, self.replay.step["updates"][0]["made"], layer=first["layer"])
        doubt.port, doubt.related = self.replay.gradient_makers.get(self.replay.backward_function), [update.made]
        doubt.port, doubt.topics = doubt.port or update.place, ["order"]
        doubt.causes.append("An optimizer with groups keeps their order. Take the gradients for optimizer.parameters.")
        return doubt

    def _check_rates(self, update: Update) -> None:
        """In the first steps the update itself shows a wrong rate. Later, this tells it more plainly."""
        for number, link in self.pairing.links.items():
            theirs, ours = self._their_update(number), update.rates.get(id(link.parts[0]))
            if theirs is None or ours is None or (rate := theirs["rates"][str(number)]) is None:
                continue
            floor = 0.1 * max(abs(theirs["settings"].get("initial_lr", 0.0)), abs(self._first_rate(number)))
            gap = measure(np.array(rate), np.array(ours), TOLERANCES["rate"], floor)
            if self.replay.step["detailed"] and self.replay.index < self.recording.run["steps"]:
                self._comparable_rates.update([number] if gap.agrees else [])
            elif number in self._comparable_rates and not gap.agrees:
                message = f"is {ours:.6g} in the port and {rate:.6g} in the original"
                doubt = Doubt("update", "learning rate", message, theirs["made"], update.made, gap=gap, topics=["rate"])
                doubt.related = [*self.replay.schedule_places, self.replay.program.body_at(update.place)]
                self.findings.settle(doubt)
                return
        self.replay.counts["learning rates"] += 1

    def _first_rate(self, number: int) -> float:
        updates = (update for step in self.recording.steps[:4] for update in step["updates"])
        return float(next((update["rates"][str(number)] for update in updates if str(number) in update["rates"]), 0.0))

    def _compare(self, gradients: dict[int, Any], scale: float) -> tuple[Doubt | None, dict[int, Any]]:
        recorded = {int(number): key for number, key in self.replay.step["gradients"].items()}
        links = {n: link for n, link in self.pairing.links.items() if all(id(part) in gradients for part in link.parts)}
        expected = {number: self.recording.array(key) for number, key in recorded.items() if number in links}
        sizes = [size for size in map(rms, expected.values()) if math.isfinite(size)]
        floor, wrong, changes = _FLOOR * max(sizes, default=0.0), {}, {}
        for number, link in links.items():
            ours = [gradients[id(part)] for part in link.parts]
            if number not in expected and (not self._their_update(number) or all(part is None for part in ours)):
                continue
            arrays = [np.zeros(p.shape, "float32") if g is None else to_array(g) for p, g in zip(link.parts, ours)]
            if [array.size for array in arrays] != [part.size for part in link.parts]:
                wrong[number] = Gap(math.inf, 0.0, expected.get(number, np.zeros(link.shape)), arrays[0])
                continue
            actual = link.join(arrays) if scale == 1 else link.join(arrays) / scale
            theirs = expected[number] if number in expected else np.zeros_like(actual)
            coarsest = [precision(link.parts[0]), *self.replay.coarse]
            if self.replay.matches.is_shallow or not self.replay.step["detailed"]:
                allowed = tolerance("whole gradient", *coarsest)
            else:
                allowed = max(tolerance("gradient") * self._length_factor(number), tolerance("gradient", *coarsest))
            gap = self.replay.excused(recorded.get(number, ""), measure(theirs, actual, allowed, floor))
            if not gap.agrees:
                wrong[number] = gap
            elif number in expected:
                pieces = zip(link.parts, ours, link.split(theirs if scale == 1 else theirs * scale))
                changes.update({id(part): like(old, piece) for part, old, piece in pieces if old is not None})
        if wrong:
            right = {number for number, array in expected.items() if number not in wrong and rms(array) > floor}
            return blame_gradient(self.replay, wrong, right, floor), {}
        self.replay.counts["gradients"] += len(set(expected) - self._exact)
        self._exact.update(expected)
        return None, changes

    def _length_factor(self, number: int) -> float:
        """A weight's gradient is a sum over the batch and all positions. PyTorch's own is 5e-4 off at 300,000 terms."""
        record = self.recording.tensors[number]
        outputs = [call["outputs"][:1] for call in self.replay.matches.recorded if call["layer"] == record["layer"]]
        terms = sum(self.recording.size(key) for keys in outputs for key in keys) / max([*record["shape"][:1], 1])
        return min(max(terms / _LONG_SUM, 1.0), 40.0)

    def judge_gradients(self, were_confirmed: bool) -> None:
        """At the end of a step. Gradients from before a hand-written update may differ if the update agrees."""
        if not were_confirmed:
            self.findings.settle(self._gradient_doubt)

    def looseness(self, number: int) -> float:
        """An update from the recorded gradient is nearly exact. One from the port's own, or by L-BFGS, is not."""
        theirs = self._their_update(number)
        is_searched = any(
            update["closure"] for step in self.recording.steps[: self.replay.index + 1] for update in step["updates"]
        )
        return 50.0 if is_searched else 1.0 if theirs and number in self._exact else 5.0

    def slack(self, number: int) -> float:
        """What MindSpore's Adam may differ by. A moving average inherits that from the weights of its shape."""
        slacks, tensors = self.replay.step["slack"], self.recording.tensors
        if not any(update.is_native for update in self._updates):
            return 0.0
        alike = [size for other, size in slacks.items() if tensors[int(other)]["shape"] == tensors[number]["shape"]]
        return 1.1 * float(slacks.get(str(number), max(alike, default=0.0)))

    def explain_update(self, number: int, doubt: Doubt) -> Doubt:
        if self._gradient_doubt:
            return self._gradient_doubt
        theirs, ours = self._their_update(number), self._our_update(number)
        if theirs:
            doubt.original = theirs["made"] or theirs["place"]
        if ours:
            doubt.port, doubt.related, doubt.topics = ours.made or ours.place, [ours.place], ["optimizer"]
        elif theirs and self._updates:
            doubt.port, doubt.topics = self._updates[-1].made, ["optimizer", "step"]
            doubt.related = [self.replay.program.body_at(self.last_place)]
        else:  # it is written by hand
            doubt.port, doubt.topics = (
                self.replay.program.body_at(self.last_place),
                ["write"] if not theirs else ["step"],
            )
        if theirs and not ours and self._updates:
            doubt.causes.append("No optimizer of the port holds this parameter.")
        if theirs and ours:
            doubt.optimizer = theirs["kind"]
            rate, our_rate = theirs["rates"][str(number)], ours.rates[id(self.pairing.links[number].parts[0])]
            if rate is not None and our_rate is not None and not math.isclose(rate, our_rate, rel_tol=1e-5):
                doubt.causes.append(f"The learning rate is {our_rate:.6g} in the port and {rate:.6g} in the original.")
                doubt.related += [*self.replay.schedule_places, self.replay.program.body_at(ours.place)]
                doubt.topics.append("rate")
            if ours.kind != theirs["kind"]:
                doubt.causes.append(f"The port uses {ours.kind} where the original uses {theirs['kind']}.")
            doubt.causes += differing_settings(theirs["settings"], ours.settings)
            if ours.kind == "Momentum" and ours.settings.get("use_nesterov"):
                doubt.causes.append("On CPU, nn.Momentum ignores use_nesterov.")
        return doubt
