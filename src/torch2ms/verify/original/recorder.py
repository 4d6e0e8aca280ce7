"""Write down what the PyTorch program does, step by step.

A step ends when a model is next called after the weights were updated. The first steps are written in detail. Whether a
later one is worth that shows only at its end, so it is held in memory until then.
"""

from __future__ import annotations

import contextlib
import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from importlib.util import decode_source
from typing import Any, NoReturn

import torch

from ..compare import fingerprint, has_changed
from ..draws import SEED, Draws
from ..outputs import Outputs
from ..recording import Full, Record, Writer
from ..session import Session
from ..tracer import Tracer
from ..tracing import MOST_REPEATS, leaves
from .detail import Detail
from .inventory import Inventory
from .storing import Store
from .tensors import TENSORS, size_of, to_array

#: How far the program runs on after the first steps.
LIMITS = {"steps": 1000, "layer calls": 50_000, "bytes of layer outputs": 8 * 10**9, "CPU seconds": 60, "seconds": 300}
#: Of a run that was stopped, this many further steps are kept only for their learning rates.
_RATE_STEPS = 200
#: The first steps leave half of the cap to later ones, once there are this many.
_FEWEST_STEPS = 3
#: In a step after the first, the evaluation passes of one model that are in detail.
_EVALUATIONS = 2
#: In one step: notes of one kind, and passes and bytes that are not in detail.
_MOST_NOTES, _MOST_PASSES, _MOST_SHALLOW_BYTES = 1000, 2000, 2**28
#: Steps that are not in detail keep the values of their statements while there are fewer than this.
_MOST_EVENTS = 30_000


class Recorder:
    def __init__(self, session: Session) -> None:
        self.session, self.program, self.job = session, session.program, session.job
        self.inventory = Inventory(self.program)
        self.tracer = Tracer(self.program, TENSORS)
        self.outputs = Outputs(session, self.tracer, lambda: self.moment, self.inventory.live)
        self.storage = Store(Writer(self.job["recording"], self.job["cap"]))
        self.draws = Draws(lambda kind, shape: self.note("draws", kind=kind, shape=shape))
        self.steps: list[Record] = []
        self.states: list[dict[int, str]] = []
        self.epochs: list[Record] = []
        self.detail = Detail(self.storage, self.states)
        #: Facts about the whole run.
        self.run: Record = {"numpy_seeds": [], "numpy_draws": False, "notes": [], "device": "cpu", "stop": None}
        self.run.update(precision="float32", autocast=False, initialisers=[])
        #: Above zero while the program is not watched: inside a data loader, or inside the recorder's own work.
        self.paused = 0
        self.backward_passes = 0
        self.has_optimizer = self.is_updated = self.is_epoch_new = self.was_denied_cuda = False
        #: Whether the layers of the running pass are recorded, and its training steps at all.
        self.is_deep = self.holds_training = True
        self._weights_at_backward: dict[int, int] | None = None
        self._first_layers = self._size_at_step = self._step_size = self._first_state = self._events = 0
        self._spent: dict[str, float] = dict.fromkeys(LIMITS, 0)
        self._since: dict[str, float] = {}
        #: By name, the calls before the first snapshot that were given a module: the weights' marks at their start,
        #: and which of them may have computed with the weights.
        self._early_marks: dict[str, set[tuple]] = {}
        self._early_uses: set[str] = set()
        self._open_step(is_first=True)

    @property
    def step(self) -> Record:
        return self.steps[-1]

    @property
    def moment(self) -> int:
        """How many steps are done."""
        return len(self.steps) - 1 + self.is_updated

    def is_watching(self) -> bool:
        return not self.paused and self.program.is_home()

    @contextlib.contextmanager
    def pause(self) -> Iterator[None]:
        self.paused += 1
        try:
            yield
        finally:
            self.paused -= 1

    def store(self, tensor: Any, is_sure: bool = False) -> str:
        """`is_sure`: it is needed whatever becomes of the step."""
        add = self.storage.write if is_sure or self.step["detailed"] else self.storage.hold
        try:
            return add(to_array(tensor), "bfloat16" if tensor.dtype is torch.bfloat16 else "")
        except Full:
            self._overflow()

    def note(self, name: str, **facts: Any) -> None:
        if len(self.step[name]) < _MOST_NOTES:
            self.step[name].append({**facts, "place": self.program.place()})

    def entered(self, call: Record, arguments: Any) -> Any:
        """A recorded call begins. Gives the arguments that the module gets."""
        return arguments

    def returned(self, call: Record, output: Any) -> Any:
        """A recorded call has ended. Gives the output that the program goes on with."""
        return output

    def initialised(self, tensor: Any) -> None:
        """A weight has got its random first values."""

    def early_call(self, name: str, is_method: bool) -> Callable[[Any], None] | None:
        """See `first_use`. A function that is no method counts only if it returns a tensor."""
        if not self.is_watching() or self.states:
            return None
        self._early_marks[name] = self.inventory.marks()
        self._early_uses.update([name] * is_method)
        return lambda result: self._early_uses.update([name] * bool(leaves(result, torch.Tensor)))

    def _note_first_use(self) -> None:
        if self._early_uses:
            now = self.inventory.marks()
            uses = (name for name, marks in self._early_marks.items() if name in self._early_uses and now <= marks)
            self.run["first_use"] = next(uses, None)

    def got_gradient(self, number: int, tensor: Any) -> None:
        if self.holds_training:
            self.step["gradients"][number] = self.store(tensor.grad)

    def _open_step(self, is_first: bool) -> None:
        names = ("calls", "losses", "updates", "dropouts", "draws", "functions", "guides", "events")
        step = {"detailed": is_first, "followed": is_first, "state": None, "passes": 0, "serial": 0}
        self.steps.append({**step, "gradients": {}, "slack": {}, **{name: [] for name in names}})
        self._is_late = not is_first
        self.holds_training = is_first or self._step_size < self.storage.room
        self.tracer.start_step(len(self.steps) - 1)
        self.detail.start_step()
        self._versions: list[tuple[int, int]] | None = None
        self._shallow_bytes = 0

    def _close_step(self) -> None:
        step, tracer = self.step, self.tracer
        self.detail.ran(tracer.take_arcs())
        step["events"] = [[event.path, event.line, event.is_start, event.values] for event in tracer.events]
        tracer.events.clear()
        if not step["detailed"]:
            self.detail.settle(step, len(self.steps), self.holds_training)
            if not step["detailed"] and self._events > _MOST_EVENTS:
                step["events"] = []
        self._events += len(step["events"])
        self._forget_states(step)
        if step["detailed"] and step["losses"]:
            self._step_size = self.storage.writer.size - self._size_at_step
        self._size_at_step = self.storage.writer.size
        self.storage.release()

    def _forget_states(self, step: Record) -> None:
        """The snapshots that were only held."""
        for state in self.states[self._first_state :]:
            if not self.storage.keep(state.values(), 0):
                state.clear()
        if step["state"] is not None and not self.states[step["state"]]:
            step["state"] = None
        self._first_state = len(self.states)

    def backward_done(self) -> None:
        self.backward_passes += 1
        self.tracer.is_setting_up = False
        self.inventory.pin()
        self._weights_at_backward = self._fingerprints()

    def _fingerprints(self) -> dict[int, int]:
        live = self.inventory.live(parameters_only=True)
        return {number: fingerprint(to_array(tensor)) for number, tensor in live if tensor.requires_grad}

    def _has_moved(self, before: dict[int, int] | None) -> bool:
        return before is not None and has_changed(before, self._fingerprints())

    def turn(self, is_forced: bool = False, is_last: bool = False) -> None:
        """Begin the next step if the weights were updated, by an optimizer or by hand."""
        before, self._weights_at_backward = self._weights_at_backward, None
        if not (is_forced or self.is_updated or self._has_moved(before)):
            return
        self.is_updated = False
        self._close_step()
        count, room, was_followed = len(self.steps), self.storage.room, self.step["followed"]
        is_wanted = not self._is_late and count < self.job["steps"] and not is_last
        has_room = self._step_size < room - (self.storage.writer.cap / 2 if count >= _FEWEST_STEPS else 0)
        if is_wanted and not (has_room or self.job["model"]):
            self.run["notes"].append(f"The size cap of the recording left room for the first {count} steps in detail.")
        self._open_step(is_first=is_wanted and (has_room or bool(self.job["model"])))
        if was_followed or self.holds_training:
            self.snapshot(is_sure=was_followed)
            self.step["state"] = len(self.states) - 1
        if not is_last:
            self.spend({"steps": 1})

    def snapshot(self, is_sure: bool = False) -> None:
        """Store all weights, unless they are as in the last snapshot."""
        self.inventory.survey()
        versions = [(t._version, t.data_ptr()) for _, t in self.inventory.live(True) if not t.is_inference()]
        versions.append((len(self.inventory.tensors), 0))
        if not self.states:
            self._note_first_use()
        if versions != self._versions:
            self.states.append({number: self.store(tensor, is_sure) for number, tensor in self.inventory.live()})
            self._versions = versions

    def start_pass(self, number: int, module: Any, inputs: list[Any]) -> bool:
        """A module is called from outside any other. Whether to record the call."""
        has_weights = any(True for _ in module.parameters()) or any(True for _ in module.buffers())
        self.step["passes"] += 1
        if not has_weights:
            is_wanted = self.holds_training or not torch.is_grad_enabled()
            return is_wanted and self.is_deep and self.step["passes"] < _MOST_NOTES
        self.turn()
        self.tracer.is_setting_up = False
        self.detail.ran(self.tracer.take_arcs())
        if self.is_epoch_new:
            self.is_epoch_new = False
            self.detail.news.add("epoch")
        is_training = torch.is_grad_enabled() and module.training
        flags = [member.training for member in module.modules()], [p.requires_grad for p in module.parameters()]
        mode = torch.is_grad_enabled(), *map(tuple, flags)
        shapes = tuple(tensor.shape for tensor in inputs)
        most = MOST_REPEATS if is_training else self.job["steps"] if len(self.steps) == 1 else _EVALUATIONS
        self.is_deep = self.detail.is_deep(self._model_of(number), mode, shapes, most)
        self._shallow_bytes += 0 if self.is_deep else size_of(inputs)
        has_room = self._shallow_bytes < min(_MOST_SHALLOW_BYTES, self.storage.writer.cap / 8)
        if (is_training and not self.holds_training) or not (
            self.is_deep or (has_room and self.step["passes"] < _MOST_PASSES)
        ):
            self.is_deep = False
            return False
        self.snapshot()
        if len(self.steps) == 1 and self.step["state"] is None:
            self.step["state"] = len(self.states) - 1
        self.run["device"] = str(next((tensor.device for _, tensor in self.inventory.live()), "cpu"))
        return True

    def _model_of(self, number: int) -> Hashable:
        """Copies that the program makes as it goes count as one model."""
        self._first_layers = self._first_layers or len(self.inventory.layers)
        layer = self.inventory.layers[number]
        return number if number < self._first_layers else (layer["label"], layer["path"], layer["kind"])

    def end_pass(self, number: int, serial: int, inputs: list[Any], outputs: list[Any], is_recorded: bool) -> None:
        self.detail.ran(self.tracer.take_arcs(), was_shallow=not self.is_deep)
        self._shallow_bytes += size_of(outputs) if is_recorded and not self.is_deep else 0
        guides, layer = self.step["guides"], self.inventory.layers[number]
        is_needed = not self.step["detailed"] and (self.holds_training or not is_recorded)
        if is_needed and (layer["tensors"] or not layer["leaf"]) and len(guides) < _MOST_PASSES:
            keys = [self.store(tensor) for tensor in outputs]
            guides.append({"layer": number, "serial": serial, "input": TENSORS.sketch(inputs[:1]), "outputs": keys})

    def spend(self, costs: dict[str, int]) -> None:
        """Count the work after the first steps, and stop the program when it has done enough of it."""
        if not self._is_late and (self.has_optimizer or len(self.steps) > 1):
            return
        for name, now in (("CPU seconds", time.thread_time()), ("seconds", time.monotonic())):
            self._spent[name] = now - self._since.setdefault(name, now)
        for name, limit in LIMITS.items():
            self._spent[name] += costs.get(name, 0)
            if self._spent[name] > limit:
                self._stop(f"the limit of {limit:,} further {name}")

    def _overflow(self) -> NoReturn:
        """Keep what is whole: earlier steps, and this step's finished evaluations."""
        calls = self.step["calls"]
        while calls and (calls[-1]["grad"] or not calls[-1]["root"]):
            calls.pop()
        if len(self.steps) == 1 and not calls:
            size = f"{self.storage.writer.cap / 10**6:,.0f} MB"
            self.session.answer({"refusal": f"one step needs more than {size}: use a smaller batch, or --max-size"})
        self._stop("the size cap of the recording")

    def _stop(self, limit: str) -> NoReturn:
        self.step.update(gradients={}, losses=[], updates=[], guides=[])
        self.run["stop"] = {"step": len(self.steps), "limit": limit}
        self.finish(None)

    def finish(self, failure: Record | None) -> NoReturn:
        if failure:
            self.session.answer({"failure": failure, "was_denied_cuda": self.was_denied_cuda})
        if not self.run["stop"]:
            self.turn(is_last=True)
        self._close_step()
        if self.run["stop"]:
            self._trim()
        self.session.versions["torch"] = str(torch.__version__)
        self.run.update(cut=bool(self.run["stop"]), seed=SEED, versions=self.session.versions, **self.job["facts"])
        sources, self.run["code"] = self._sources()
        lines: dict[str, set[int]] = defaultdict(set)
        for _, statement in self.detail.arcs:
            lines[statement.path].update(range(statement.line, statement.end + 1))
        self.run.update(lines={path: sorted(numbers) for path, numbers in lines.items()}, lost=self.detail.lost)
        self.run["modules"] = self.program.library_modules()
        lists = {"layers": self.inventory.layers, "tensors": self.inventory.tensors, "states": self.states}
        outputs = self.outputs.as_record(len(self.steps) - 1)
        index = {"run": self.run, **lists, "steps": self.steps, "epochs": self.epochs, "sources": sources}
        self.storage.writer.close({**index, "outputs": outputs})
        self.session.answer({})

    def _trim(self) -> None:
        """Drop the steps after the last one that shows something new, so that the port need not run them."""
        keep = 1
        rates: dict[int, float] = {}
        for count, step in enumerate(self.steps, 1):
            now = {number: rate for update in step["updates"] for number, rate in update["rates"].items()}
            is_new = any(rates.get(number, rate) != rate for number, rate in now.items())
            is_deep = step["detailed"] or not all(call.get("shallow") for call in step["calls"])
            if is_deep or (is_new and count <= self.job["steps"] + _RATE_STEPS):
                keep = count
            rates.update(now)
        if keep < len(self.steps):  # the next one only shows the weights after it
            del self.steps[keep + 1 :]
            self.step.update(detailed=False, followed=False, calls=[], updates=[], losses=[], gradients={}, guides=[])

    def _sources(self) -> tuple[dict[str, str], dict[str, str]]:
        texts, hashes = {}, {}
        for path, file in self.program.imported_files().items():
            with contextlib.suppress(OSError, SyntaxError, UnicodeError), open(file, "rb") as raw:
                content = raw.read()
                texts[path], hashes[path] = decode_source(content), hashlib.sha256(content).hexdigest()
        return texts, hashes
