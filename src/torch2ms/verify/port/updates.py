"""Compare how the weights changed in a step."""

from __future__ import annotations

import numpy as np

from ..compare import Gap, measure, relation, rms, rounding, tolerance
from .findings import Doubt
from .replay import Replay
from .tensors import TENSORS, precision, to_array
from .training import Training
from .weights import Weights

_DRIFTED = "the optimizer's updates from step {} on: the recording had no room to keep its state on course"
_SHARED = "It shares its memory with another weight: load_param_into_net and set_data do not copy. Use ops.assign."


class Updates:
    def __init__(self, replay: Replay, weights: Weights, training: Training) -> None:
        self.replay, self.recording, self.pairing = replay, replay.recording, replay.pairing
        self.weights, self.training = weights, training

    def check(self, state: int) -> bool:
        """Compare the change of each weight in the step that has ended. Whether the original changed any."""
        replay, keys, has_changed = self.replay, self.weights.snapshot(state), False
        for number, link in self.pairing.links.items():
            if number not in keys or number not in self.weights.keys or number in self.weights.followed:
                continue
            before, after = self.recording.array(self.weights.keys[number]), self.recording.array(keys[number])
            is_changed = keys[number] != self.weights.keys[number]
            has_changed |= is_changed
            if replay.drifted is not None and self.training.is_optimized(number):
                replay.uncompared[_DRIFTED.format(replay.drifted + 1)] = None
                continue
            gap = replay.excused(keys[number], self._change(number, before, after, link.read()))
            replay.counts["updates"] += is_changed
            if not gap.agrees:
                replay.findings.settle(self._update_doubt(number, gap, is_changed))
                break
        self.weights.followed.clear()
        return has_changed

    def _change(self, number: int, before: np.ndarray, after: np.ndarray, actual: np.ndarray) -> Gap:
        if after.dtype.kind not in "fc" or not before.shape == after.shape == actual.shape:
            return measure(after, actual, tolerance("statistics"))
        training, key = self.training, self.weights.keys[number]
        precisions = self.recording.precision(key), precision(self.pairing.links[number].parts[0])
        allowed = tolerance("update", *precisions) * training.looseness(number)
        allowed = allowed if self.replay.drifted is None else 0.5  # it may follow from the optimizer's update
        noise = 2 * rounding(*precisions) * rms(after) + training.slack(number)
        if not self.recording.tensors[number]["parameter"]:
            noise += tolerance("statistics", *precisions, *self.replay.coarse) * max(rms(after), 0.05)
        with np.errstate(invalid="ignore"):
            change = np.asarray(after - before)
            scale = max(rms(change), noise)
            gap = measure(change, np.asarray(actual - before), allowed + noise / (scale or 1.0), scale)
        return gap

    def _update_doubt(self, number: int, gap: Gap, is_changed: bool) -> Doubt:
        if not is_changed:
            message = "changes in the port, and not in the original"
        else:
            message = (
                "is updated differently" if gap.actual.any() else "is updated in the original, and not in the port"
            )
        doubt = self.weights.doubt("update", number, message, gap=gap)
        doubt.values = relation(gap).replace("values", "changes") if is_changed and gap.actual.any() else ""
        doubt.weight = TENSORS.sketch(self.pairing.links[number].parts[0], with_weights=True)
        doubt = self.training.explain_update(number, doubt)
        if self._shares_memory(number):
            doubt.causes.insert(0, _SHARED)
            doubt.port, doubt.related, doubt.topics = None, [doubt.port], ["alias"]
            doubt.weight = None
        return doubt

    def _shares_memory(self, number: int) -> bool:
        """With a weight that is a tensor of its own in the original."""
        arrays = {other: to_array(link.parts[0]) for other, link in self.pairing.links.items()}
        return any(np.may_share_memory(arrays[number], arrays[other]) for other in arrays if other != number)
