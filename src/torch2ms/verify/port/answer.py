"""The answer of the port's worker: the first difference, and what was and was not compared."""

from __future__ import annotations

import contextlib
import hashlib
import math
from typing import NoReturn

import mindspore as ms

from ..recording import Record
from .findings import Doubt
from .replay import Replay
from .weights import Weights


class Answer:
    def __init__(self, replay: Replay, weights: Weights) -> None:
        self.replay, self.weights = replay, weights
        self._first: Record | None = None

    def found(self, doubt: Doubt) -> None:
        if doubt.stage != "structure" and (cause := self.weights.check_structure()):
            doubt, cause.at = cause, doubt.at
        if doubt.stage in ("data", "forward"):
            self._blame_draws(doubt)
            self._blame_pairing(doubt)
        doubt.related += self.replay.loader_places if doubt.stage == "data" else []
        calls = self.replay.step["calls"]
        call = calls[doubt.call] if doubt.call is not None else {}
        is_evaluation = doubt.is_evaluation or (call and not (call["grad"] and call["training"]))
        where = {
            "step": self.replay.index + 1,
            "phase": "evaluation" if is_evaluation else "training",
            "batch": self.replay.batch,
        }
        self._first = {**doubt.as_record(), **where, "counts": dict(self.replay.counts)}

    def _blame_pairing(self, doubt: Doubt) -> None:
        pairing = self.replay.pairing
        unsure = [n for n in sorted(pairing.ambiguous) if doubt.layer is not None and pairing.holds(doubt.layer, n)]
        pairs = [
            f"{self.replay.recording.layers[n]['path']} with {self.replay.cells.name(pairing.cell_of[n])}"
            for n in unsure[:4]
        ]
        if pairs:
            doubt.causes.append(
                f"Layers of one shape and input were paired: {', '.join(pairs)}. If wrongly, use --map."
            )

    def _blame_draws(self, doubt: Doubt) -> None:
        def key(draw: Record) -> tuple[str, int]:
            return draw["kind"], math.prod(draw["shape"])

        theirs = set(map(key, self.replay.step["draws"]))
        if ours := next((draw for draw in self.replay.drawn if key(draw) not in theirs), None):
            doubt.related.append(ours["place"])
            doubt.causes.append(
                f"The port draws {ours['kind']} numbers of shape {tuple(ours['shape'])}, and the original does not."
            )

    def give(self, failure: Record | None, is_proven: bool, facts: Record) -> NoReturn:
        self.replay.session.versions["mindspore"] = ms.__version__
        self.replay.session.answer(
            {
                "first": self._first,
                "proven": is_proven,
                "failure": failure,
                "counts": self._first["counts"] if self._first else self.replay.counts,
                "errors": [
                    [number, *sizes]
                    for number, sizes in self.replay.errors.items()
                    if number not in self.replay.findings.regrouped
                ],
                **facts,
                "unstable": list(self.replay.unstable),
                "apart": self.replay.apart,
                "notes": self._notes(),
                "uncompared": [] if failure or self._first else self._uncompared(),
                "unused_mapping": [name for names in self.replay.mapping.waiting.values() for name in names],
                "versions": self.replay.session.versions,
                "device": ms.get_context("device_target"),
                "code": self._hashes(),
            }
        )

    def _notes(self) -> list[str]:
        notes = list(self.replay.findings.notes)
        if self.replay.starts:
            names = ", ".join(self.replay.starts[:3]) + (
                f" and {len(self.replay.starts) - 3} more" if len(self.replay.starts) > 3 else ""
            )
            notes.append(f"The port's random first weights have another standard deviation: {names}.")
        return notes

    def _uncompared(self) -> list[str]:
        layers, tensors = self.replay.recording.layers, self.replay.recording.tensors
        called = dict.fromkeys(
            call["layer"]
            for step in self.replay.recording.steps[: self.replay.index + 1]
            for call in step["calls"]
            if call["outputs"] and not call.get("shallow")
        )
        found = list(self.replay.uncompared)
        for number in called:
            name = layers[number]["path"] or layers[number]["label"]
            if number in self.replay.findings.regrouped:
                found.append(f"the output of {name}: the port groups this work differently, and agrees further on")
            elif number not in self.replay.errors and (layers[number]["leaf"] or not layers[number]["builtin"]):
                found.append(f"the output of {name}: no cell of the port stands for it alone")
        for number in sorted(self.weights.snapshot(self.weights.state).keys() - self.replay.pairing.links.keys()):
            found.append(f"{tensors[number]['name']}: the port has no parameter or buffer for it")
        return list(dict.fromkeys(found))

    def _hashes(self) -> dict[str, str]:
        hashes = {}
        for path, file in self.replay.program.imported_files().items():
            with contextlib.suppress(OSError), open(file, "rb") as raw:
                hashes[path] = hashlib.sha256(raw.read()).hexdigest()
        return hashes
