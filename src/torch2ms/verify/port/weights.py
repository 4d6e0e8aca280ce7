"""Compare the port's weights with the original's, then set them to the original's so that errors do not add up."""

from __future__ import annotations

from typing import Any

import numpy as np
from mindspore import nn

from ..compare import distance, measure, rms, tolerance
from ..recording import Record
from ..settings import differing_settings
from . import cells as view
from .findings import Doubt
from .mapping import BadMapping
from .replay import Replay
from .tensors import TENSORS, overwrite, precision, to_array


class Weights:
    def __init__(self, replay: Replay) -> None:
        self.replay, self.recording, self.pairing = replay, replay.recording, replay.pairing
        #: The snapshot that the port was last set to, and for each tensor the key of what it was set to.
        self.state = -1
        self.keys: dict[int, str] = {}
        #: Buffers that were compared after their layer's call in this step.
        self.followed: set[int] = set()
        self._seen: set[int] = set()

    def snapshot(self, state: int) -> dict[int, str]:
        return {int(number): key for number, key in self.recording.states[state].items()} if state >= 0 else {}

    def early_call(self, name: str, is_method: bool) -> None:
        """See `first_use`."""
        if self.replay.is_watching() and name == self.recording.run.get("first_use"):
            self.reach(0)

    def reach(self, state: int, is_checked: bool = False) -> None:
        """Move on to a later snapshot, and give new pairs their values.

        `is_checked`: no update has led there, so the original set its weights itself, as from a checkpoint.
        """
        is_later = state > self.state
        if not (is_later or self.pairing.fresh or self.replay.cells.has_news) or self.replay.findings.first:
            return
        self.state = max(state, self.state)
        keys = self.snapshot(self.state)
        if self.replay.cells.has_news or (is_later and keys.keys() - self._seen):
            self._seen.update(keys)
            self.pairing.survey()
            try:
                self.replay.mapping.apply()
            except BadMapping as error:
                self.replay.session.answer({"refusal": str(error)})
            self.pairing.update(set(keys))
        step, first = self.replay.step, []
        is_checked = is_checked and is_later and self.replay.drifted is None and step["followed"]
        is_checked = is_checked and not any(update["closure"] or update["state"] < state for update in step["updates"])
        for number, link in self.pairing.links.items():
            if number in keys and (is_later or number in self.pairing.fresh):
                values = self.recording.array(keys[number])
                if number not in self.keys:
                    self._check_start(number, values)
                    first += (
                        [(to_array(part).copy(), new) for part, new in zip(link.parts, link.split(values))]
                        if link.is_possible
                        else []
                    )
                elif is_checked and keys[number] != self.keys[number]:
                    self._check_change(number, keys[number])
                link.write(values)
                self.keys[number] = keys[number]
        self.pairing.fresh.clear()
        for copy, values in TENSORS.copies(first, self.replay.program.scopes(), nn.Cell) if first else ():
            overwrite(copy, values)

    def _check_change(self, number: int, key: str) -> None:
        link = self.pairing.links[number]
        if self.recording.tensors[number]["parameter"] and link.is_possible:
            expected = self.recording.array(key)
            change = distance(self.recording.array(self.keys[number]), expected)
            # A copy that the port took straight after an update has that update's own small error.
            allowed = 0.1 * change / (rms(expected) or 1.0) + tolerance("statistics", *self.replay.coarse)
            if not (gap := self.replay.excused(key, measure(expected, link.read(), allowed))).agrees:
                doubt = self.doubt("update", number, "is set to other values between two passes", gap=gap)
                doubt.port, doubt.topics = self.replay.program.place(), ["load"]
                doubt.causes.append("The original loads or swaps weights at this point.")
                self.replay.findings.settle(doubt)

    def doubt(self, stage: str, number: int, message: str, **more: Any) -> Doubt:
        record = self.recording.tensors[number]
        layer = self.recording.layers[record["layer"]] if record["layer"] is not None else {}
        cell = self.pairing.cell_of.get(record["layer"])
        places = {"original": layer.get("made"), "port": self.replay.cells.made(cell)}
        if cell is not None and not view.is_library(type(cell)) and stage == "structure":
            more["related"] = [self.replay.program.body(type(cell).__init__)]
        return Doubt(stage, record["name"], message, layer=record["layer"], **{**places, **more})

    def _check_start(self, number: int, expected: np.ndarray) -> None:
        """Random first values are simply replaced. Others must be right already."""
        record, link = self.recording.tensors[number], self.pairing.links[number]
        actual = link.read()
        if record["origin"] == "computed" or (record["origin"] and not self.replay.job["model"]):
            is_table = record["origin"] == "computed" and expected.size > 1000
            gap = measure(expected, actual, tolerance("table" if is_table else "statistics", precision(link.parts[0])))
            if not gap.agrees and not self._suits_a_rival(number, actual, gap.allowed):
                how = "loads from a checkpoint" if record["origin"] == "loaded" else "computes"
                message = f"starts with other values than the original {how}"
                self.replay.findings.doubt(self.doubt("structure", number, message, gap=gap))
        elif record["trainable"] and expected.size >= 100 and not self.replay.job["model"]:
            theirs, ours = float(expected.std()), float(actual.std())
            if theirs and actual.min() == actual.max() and expected.squeeze().ndim > 1:
                message = f"starts as all {actual.flat[0]:g} in the port, and with random values in the original"
                self.replay.findings.doubt(self.doubt("structure", number, message, topics=["start"]))
            elif not theirs / 1.5 <= ours <= theirs * 1.5:
                self.replay.starts.append(f"{record['name']} ({ours:.2g} against {theirs:.2g})")

    def _suits_a_rival(self, number: int, actual: np.ndarray, allowed: float) -> bool:
        """While a pair is a guess, the right first values of another layer will do."""
        tensors, guessed = self.recording.tensors, self.pairing.guessed
        rivals = {n: key for n, key in self.snapshot(self.state).items() if tensors[n]["layer"] in guessed}
        keys = [key for n, key in rivals.items() if tensors[n]["shape"] == tensors[number]["shape"]]
        return number in rivals and any(measure(self.recording.array(key), actual, allowed).agrees for key in keys)

    def check_structure(self) -> Doubt | None:
        """The first weight that the original uses in this step and the port lacks, or the other way round."""
        step, pairing = self.replay.step, self.pairing
        used = [t for call in step["calls"] for t in pairing.weights(call["layer"]).values()]
        for number in dict.fromkeys([*used, *map(int, step["gradients"])]):
            if number not in pairing.links and number in self._seen:
                return self._missing(number)
        taken = pairing.taken()
        for layer in dict.fromkeys(call["layer"] for call in step["calls"]):
            cell, record = pairing.cell_of.get(layer), self.recording.layers[layer]
            for name, tensor in view.own_tensors(cell).items() if cell is not None and record["tensors"] else ():
                if view.is_trainable(tensor) and id(tensor) not in taken:
                    is_tied = name in record["tensors"]
                    message = "is tied to another weight in the original only" if is_tied else "exists only in the port"
                    path, made = f"{record['path']}.{name}".lstrip("."), self.replay.cells.made(cell)
                    return Doubt("structure", path, message, record["made"], made, layer=layer)
        return None

    def _missing(self, number: int) -> Doubt:
        record, pairing = self.recording.tensors[number], self.pairing
        layer = self.recording.layers[record["layer"]] if record["layer"] is not None else {}
        doubt = self.doubt("structure", number, f"of shape {tuple(record['shape'])} has no counterpart in the port")
        cell = pairing.cell_of.get(record["layer"])
        if cell is None:
            spare = [cell for cell in pairing.known if id(cell) not in pairing.layer_of and view.own_tensors(cell)]
            cell = next((cell for cell in spare if view.kind_of(cell) == layer.get("kind")), None)
            doubt.port = self.replay.cells.made(cell)
            doubt.causes.append("If the port keeps this weight under another name or in parts, say so with --map.")
        if cell is not None:
            shapes = ", ".join(f"{name} {tensor.shape}" for name, tensor in view.own_tensors(cell).items())
            hints = differing_settings(layer["settings"], view.settings(cell), layer["kind"])
            doubt.causes[:0] = [*hints, f"The port's {self.replay.cells.name(cell)} has {shapes or 'no weights'}."]
        return doubt

    def check_buffers(self, call: Record, cell: Any, is_judged: bool) -> None:
        """Running statistics, straight after the call that changed them."""
        keys = {int(number): key for number, key in call["buffers"].items() if int(number) in self.pairing.links}
        arrays = {number: self.recording.array(key) for number, key in keys.items()}
        floor = 0.05 * min(max(map(rms, arrays.values()), default=0.0), 1.0)
        for number, expected in arrays.items():
            link = self.pairing.links[number]
            allowed = tolerance("statistics", precision(link.parts[0]), *self.replay.coarse)
            gap = self.replay.excused(keys[number], measure(expected, link.read(), allowed, floor))
            if is_judged and not gap.agrees:
                layer = self.recording.layers[call["layer"]]
                causes = differing_settings(layer["settings"], view.settings(cell), layer["kind"])
                doubt = self.doubt("update", number, "differs after the layer's call", gap=gap, causes=causes)
                if not view.is_library(type(cell)):
                    doubt.port = self.replay.program.body(type(cell).construct)
                self.replay.findings.settle(doubt)
            if self.replay.findings.first is None:
                link.write(expected)
            self.followed.add(number)
            self.keys[number] = keys[number]
