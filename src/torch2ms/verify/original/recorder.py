"""Write down what the PyTorch program does, step by step.

A step ends when a model is next called after the weights were updated. The first steps are recorded in detail. The
program then runs on for a while with only batches, losses and learning rates noted, to reach its first evaluations.
"""

from __future__ import annotations

import contextlib
import hashlib
from collections import Counter
from collections.abc import Iterator
from importlib.util import decode_source
from typing import Any, NoReturn

import torch

from ..compare import fingerprint, has_changed
from ..draws import SEED, Draws
from ..recording import Full, Record, Writer
from ..session import Session
from .inventory import Inventory, to_array

#: How far the program runs on after the detailed steps: in steps, layer calls, and bytes of layer outputs.
MORE_STEPS, MORE_CALLS, MORE_BYTES = 200, 20_000, 2**31
_EVALUATIONS_PER_STEP, _LATE_EVALUATIONS, _MOST_NOTES = 2, 6, 1000


class Recorder:
    def __init__(self, session: Session) -> None:
        self.session, self.program, self.job = session, session.program, session.job
        self.inventory = Inventory(self.program)
        self.writer = Writer(self.job["recording"], self.job["cap"])
        self.draws = Draws(lambda kind, shape: self.note("draws", kind=kind, shape=shape))
        self.steps: list[Record] = []
        self.states: list[dict[int, str]] = []
        self.epochs: list[Record] = []
        #: Facts about the whole run.
        self.run: Record = {"numpy_seeds": [], "numpy_draws": False, "notes": [], "device": "cpu"}
        #: Above zero while the program is not watched: inside a data loader, or inside the recorder's own work.
        self.paused = 0
        self.backward_passes = 0
        self.has_optimizer = self.is_updated = False
        self._is_recorded = True
        self._weights_at_backward: dict[int, int] | None = None
        self._versions: list[tuple[int, int]] | None = None
        self._evaluations: Counter[int] = Counter()
        self._late_evaluations: Counter[int] = Counter()
        self._spent_calls = self._spent_bytes = self._size_at_step = 0
        self._open_step(detailed=True)

    @property
    def step(self) -> Record:
        return self.steps[-1]

    def is_watching(self) -> bool:
        return not self.paused and self.program.is_home()

    @contextlib.contextmanager
    def pause(self) -> Iterator[None]:
        self.paused += 1
        try:
            yield
        finally:
            self.paused -= 1

    def store(self, tensor: Any) -> str:
        try:
            return self.writer.add(to_array(tensor), "bfloat16" if tensor.dtype is torch.bfloat16 else "")
        except Full:
            self._overflow()

    def note(self, name: str, **facts: Any) -> None:
        if len(self.step[name]) < _MOST_NOTES:
            self.step[name].append({**facts, "place": self.program.place()})

    def _open_step(self, detailed: bool) -> None:
        lists: Record = {name: [] for name in ("calls", "losses", "updates", "dropouts", "draws", "functions")}
        self.steps.append({"detailed": detailed, "state": None, "passes": 0, "gradients": {}, "slack": {}, **lists})
        self._evaluations.clear()
        self._versions = None

    def backward_done(self) -> None:
        self.backward_passes += 1
        self._weights_at_backward = self._fingerprints()

    def _fingerprints(self) -> dict[int, int]:
        live = self.inventory.live(parameters_only=True)
        return {number: fingerprint(to_array(tensor)) for number, tensor in live if tensor.requires_grad}

    def turn(self, is_forced: bool = False, is_last: bool = False) -> None:
        """Begin the next step if the weights were updated, by an optimizer or by hand."""
        before, self._weights_at_backward = self._weights_at_backward, None
        if not (is_forced or self.is_updated or (before is not None and has_changed(before, self._fingerprints()))):
            return
        self.is_updated = False
        was_detailed, step_size = self.step["detailed"], self.writer.size - self._size_at_step
        has_room = self.writer.size + step_size < self.writer.cap
        is_wanted = was_detailed and len(self.steps) < self.job["steps"] and not is_last
        if is_wanted and not has_room:
            self.run["notes"].append(f"The size cap of the recording left room for {len(self.steps)} steps in detail.")
        self._size_at_step = self.writer.size
        self._open_step(detailed=is_wanted and has_room)
        if was_detailed:
            self.snapshot()
            self.step["state"] = len(self.states) - 1
        if not is_last and len(self.steps) > self.job["steps"] + MORE_STEPS:
            self.finish(None, is_cut=True)

    def snapshot(self) -> None:
        """Store all weights, unless they are as in the last snapshot."""
        self.inventory.survey()
        versions = [(t._version, t.data_ptr()) for _, t in self.inventory.live(True) if not t.is_inference()]
        versions.append((len(self.inventory.tensors), 0))
        if versions != self._versions:
            self.states.append({number: self.store(tensor) for number, tensor in self.inventory.live()})
            self._versions = versions

    def start_pass(self, number: int, module: Any) -> bool:
        """A module is called from outside any other. Whether to record this pass."""
        has_weights = any(True for _ in module.parameters()) or any(True for _ in module.buffers())
        self.step["passes"] += 1
        if not has_weights:
            return bool(self.step["detailed"]) and self.step["passes"] < _MOST_NOTES and self._is_recorded
        self.turn()
        self._is_recorded = self._wants(number, is_evaluation=not (torch.is_grad_enabled() and module.training))
        if self._is_recorded:
            self.snapshot()
            if len(self.steps) == 1 and self.step["state"] is None:
                self.step["state"] = len(self.states) - 1
            self.run["device"] = str(next((tensor.device for _, tensor in self.inventory.live()), "cpu"))
        return self._is_recorded

    def _wants(self, number: int, is_evaluation: bool) -> bool:
        if not is_evaluation or self.job["model"]:
            return bool(self.step["detailed"])
        self._evaluations[number] += 1
        if self._evaluations[number] > (self.job["steps"] if len(self.steps) == 1 else _EVALUATIONS_PER_STEP):
            return False
        self._late_evaluations[number] += not self.step["detailed"]
        return self._late_evaluations[number] <= _LATE_EVALUATIONS

    def spend(self, size: int) -> None:
        """Count work that is not recorded, and stop the program when it has done enough of it."""
        if self.step["detailed"] and (self.has_optimizer or len(self.steps) > 1):
            return
        self._spent_calls += 1
        self._spent_bytes += size
        if self._spent_calls > MORE_CALLS or self._spent_bytes > MORE_BYTES:
            self.finish(None, is_cut=True)

    def _overflow(self) -> NoReturn:
        """Keep what is whole: earlier steps, and this step's finished evaluations."""
        calls = self.step["calls"]
        while calls and (calls[-1]["grad"] or not calls[-1]["root"]):
            calls.pop()
        if len(self.steps) == 1 and not calls:
            size = f"{self.writer.cap / 2**20:,.0f} MB"
            self.session.answer({"refusal": f"one step needs more than {size}: use a smaller batch, or --max-size"})
        self.step.update(detailed=False, gradients={}, losses=[], updates=[])
        self.run["notes"].append(f"The recording reached its size cap in step {len(self.steps)}.")
        self.finish(None, is_cut=True)

    def finish(self, failure: Record | None, is_cut: bool = False) -> NoReturn:
        if failure:
            self.session.answer({"failure": failure})
        if is_cut:
            self._trim()
        else:
            self.turn(is_last=True)
        self.session.versions["torch"] = str(torch.__version__)
        self.run.update(cut=is_cut, seed=SEED, versions=self.session.versions, **self.job["facts"])
        sources, self.run["code"] = self._sources()
        lists = {"layers": self.inventory.layers, "tensors": self.inventory.tensors, "states": self.states}
        self.writer.close({"run": self.run, **lists, "steps": self.steps, "epochs": self.epochs, "sources": sources})
        self.session.answer({})

    def _trim(self) -> None:
        """Drop the steps after the last one that shows something new, so that the port need not run them."""
        keep = 1
        rates: dict[int, float] = {}
        for count, step in enumerate(self.steps, 1):
            now = {number: rate for update in step["updates"] for number, rate in update["rates"].items()}
            is_new = any(rates.get(number, rate) != rate for number, rate in now.items())
            if step["calls"] or step["state"] is not None or is_new:
                keep = count
            rates.update(now)
        if keep < len(self.steps) and self.steps[keep - 1]["state"] is not None and not self.steps[keep - 1]["calls"]:
            self.steps[keep - 1].update(updates=[], losses=[])
        del self.steps[keep:]

    def _sources(self) -> tuple[dict[str, str], dict[str, str]]:
        texts, hashes = {}, {}
        for path, file in self.program.imported_files().items():
            with contextlib.suppress(OSError, SyntaxError, UnicodeError), open(file, "rb") as raw:
                content = raw.read()
                texts[path], hashes[path] = decode_source(content), hashlib.sha256(content).hexdigest()
        return texts, hashes
