"""Match each call of a cell with a recorded call, compare the outputs, and go on with the recorded ones."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable
from typing import Any

import mindspore as ms

from ..compare import DRIFT, Gap, measure, tolerance
from ..recording import Record
from ..sketch import agree
from ..tracing import LOSS_NAME, MOST_REPEATS, MOST_TENSORS, leaves, replaced
from . import blame
from . import cells as view
from .matches import Frame, is_training
from .private import cells_of, is_differentiating, no_grad
from .rounding import allow_for_rounding, output_gap
from .steps import Steps
from .tensors import TENSORS, like, overwrite, substitute, to_array

#: How many recorded calls are tried for one call of the port.
_WINDOW = 12


class Calls:
    def __init__(self, steps: Steps) -> None:
        self.steps, self.replay, self.weights = steps, steps.replay, steps.weights
        self.pairing, self.findings, self.matches = self.replay.pairing, self.replay.findings, self.replay.matches
        self.layers, self.stack = self.replay.recording.layers, self.matches.stack
        #: The first weighted layer of this pass did not agree, and the rest is not looked at.
        self._is_astray = False
        self._repeats: Counter[int] = Counter()
        #: The layers whose output has agreed. Only these are judged where their insides were not recorded.
        self._trusted: set[int] = set()
        self._is_probing = False

    @property
    def recorded(self) -> list[Record]:
        return self.matches.recorded

    def call(self, real: Callable[..., Any], cell: Any, /, *arguments: Any, **options: Any) -> Any:
        replay = self.replay
        if not replay.is_watching() or (self.stack and self._is_inside(cell)) or view.is_machinery(cell):
            return real(cell, *arguments, **options)
        frame = Frame(cell, replay.program.place())
        if not self.stack:
            self._start_pass(cell)
            self._probe(cell, arguments, options)
        layer = self.pairing.layer_of.get(id(cell))
        name = replay.cells.name(cell) if layer is None else self.layers[layer]["path"] or self.layers[layer]["label"]
        replay.program.reached(name)
        if LOSS_NAME.search(type(cell).__name__) and view.is_library(type(cell)):
            replay.loss_place = replay.cells.made(cell)
        self._repeats[id(cell)] += 1
        is_looking = self.recorded and not self._is_astray and self._repeats[id(cell)] <= MOST_REPEATS
        is_looking = is_looking and not any(map(self._is_shallow, self.stack))
        if is_looking and (self.findings.first is None or self.matches.is_on_track):
            frame.inputs = leaves((arguments, options), ms.Tensor)[:MOST_TENSORS]
            self._match(frame)
        if self.steps.graph and frame.call is not None and frame.inputs_agree and self.recorded[frame.call]["root"]:
            if replay.job["model"] or self.matches.is_weighted_model(self.recorded[frame.call]["layer"]):
                self.steps.graph.watch_model(cell, arguments, options)
        arguments, options = self._with_recorded_inputs(frame, (arguments, options))
        self.stack.append(frame)
        try:
            output = real(cell, *arguments, **options)
        except Exception:
            if frame.call is not None and not frame.inputs_agree and not self._is_astray:
                self.findings.doubt(blame.upstream(replay, frame))
            raise
        finally:
            self.stack.pop()
        if frame.call is not None and not self._is_astray:
            output = self._compare(frame, output, lambda x: real(cell, x, *arguments[1:], **options))
        elif self.matches.guides and self.matches.guides[0]["layer"] == layer:
            output = self._guided(leaves((arguments, options), ms.Tensor), output)
        if self.stack:
            replay.program.reached(f"the code after {name}")
        else:
            self.steps.end_pass()
        return output

    def _is_shallow(self, frame: Frame) -> bool:
        return frame.call is not None and bool(self.recorded[frame.call].get("shallow"))

    def _guided(self, inputs: list[Any], output: Any) -> Any:
        """In a step that is not compared, the recorded outputs keep the program's own sums and choices on course."""
        guide, outputs = self.matches.guides[0], leaves(output, ms.Tensor)[:MOST_TENSORS]
        recording = self.replay.recording
        is_alike = list(map(recording.shape, guide["outputs"])) == [tensor.shape for tensor in outputs]
        if (
            not is_alike
            or guide["layer"] not in self._trusted
            or not agree(guide["input"], TENSORS.sketch(inputs[:1]), 1e-2)
        ):
            return output
        self.matches.guides.popleft()
        pairs = [
            (tensor, key) for tensor, key in zip(outputs, guide["outputs"]) if not isinstance(tensor, ms.Parameter)
        ]
        return replaced(output, {id(tensor): substitute(tensor, recording.array(key)) for tensor, key in pairs})

    def _probe(self, cell: Any, arguments: tuple, options: dict) -> None:
        """A port that evaluates in batches of another size is first given the original's, to compare its layers."""
        numbers = self.matches.open.get(self.pairing.layer_of.get(id(cell), -1))
        if (
            not numbers
            or self._is_probing
            or options
            or not all(isinstance(x, ms.Tensor) and x.ndim for x in arguments)
        ):
            return
        recording = self.replay.recording

        def is_alike(number: int) -> bool:
            call = self.recorded[number]
            shapes = [recording.shape(key)[1:] for key in call["inputs"]]
            return call["root"] and not is_training(call) and shapes == [x.shape[1:] for x in arguments] != []

        first = next(iter(numbers))
        if not is_alike(first) or recording.shape(key := self.recorded[first]["inputs"][0]) == arguments[0].shape:
            return
        theirs, ours = recording.array(key), to_array(arguments[0])
        if not measure(theirs[: len(ours)], ours[: len(theirs)], tolerance("forward", *self.replay.coarse)).agrees:
            return
        self._is_probing = self.replay.is_rebatched = True
        for number in list(itertools.takewhile(is_alike, numbers)):
            with no_grad():
                cell(*(like(x, recording.array(key)) for x, key in zip(arguments, self.recorded[number]["inputs"])))
        self._is_probing = False
        self._start_pass(cell)

    def _is_inside(self, cell: Any) -> bool:
        outer = self.stack[-1].cell
        return cell is outer or any(cells_of(outer).get(name) is cell for name in view.inner_names(outer))

    def _start_pass(self, cell: Any) -> None:
        self._repeats.clear()
        if id(cell) in self.pairing.layer_of and self.matches.is_weighted(self.pairing.layer_of[id(cell)]):
            has_weights = True
        else:
            has_weights = any(view.own_tensors(member) for _, member in view.descendants(cell))
        if has_weights:
            self.matches.is_on_track = self._is_astray = False
            self.steps.start_pass()
            if id(cell) not in self.pairing.layer_of:  # perhaps a model that was made or loaded in this step
                layers = (self.recorded[number] for number in self.matches.waiting())
                if call := next((call for call in layers if call["layer"] not in self.pairing.cell_of), None):
                    self.weights.reach(call["state"])

    def _first_gap(self, number: int, frame: Frame) -> Gap | None:
        keys = self.recorded[number]["inputs"]
        return self.replay.measure(keys[0], frame.inputs[0]) if keys and frame.inputs else None

    def _try(self, numbers: list[int], frame: Frame) -> bool:
        """Take the first of these calls that had the same input."""
        for number in numbers:
            if (gap := self._first_gap(number, frame)) is None or gap.agrees:
                frame.call, frame.gap, frame.is_repeat = number, gap, number in self.matches.used
                return True
        return False

    def _open_calls(self, layer: int) -> list[int]:
        return list(itertools.islice(self.matches.open[layer], _WINDOW))

    def _match(self, frame: Frame) -> None:
        cell, pairing = frame.cell, self.pairing
        if pairing.layer_of.get(id(cell)) in pairing.guessed:
            pairing.correct(cell, lambda layer: self._rank(layer, frame))
        if (layer := pairing.layer_of.get(id(cell))) is None:
            if not view.children(cell) and not view.own_tensors(cell):
                self._match_unpaired(frame)
            return
        waiting = self._open_calls(layer)
        done = self.matches.done[layer][: -_WINDOW - 1 : -1]
        # The same batch may be evaluated and trained on, so the mode comes before the order.
        likely = [number for number in waiting if self._same_mode(self.recorded[number], cell)]
        is_inference = not (self.replay.step["losses"] or self.replay.step["updates"])
        possible = [n for n in waiting if is_inference or self.recorded[n]["training"] == cell.training]
        if not self._try(list(dict.fromkeys(likely + possible * self.replay.step["followed"])) + done, frame):
            if not (
                fallback := likely or possible * (self.matches.is_on_track or (is_inference and self.replay.index == 0))
            ):
                # A pass that was not recorded. Its layers must not be taken for others, even if an input is the same.
                self._is_astray = not self.stack and self.matches.is_weighted_model(layer)
                return
            frame.call, frame.gap = fallback[0], self._first_gap(fallback[0], frame)
        assert frame.call is not None
        call = self.recorded[frame.call]
        self.weights.reach(call["state"], is_checked=frame.inputs_agree)
        if frame.inputs_agree:
            self.replay.confirm(frame.inputs[:1] if frame.gap and self.matches.has_weights(call) else ())
            self._check_other_inputs(frame, call)
        if call["root"] and self.matches.is_weighted_model(layer) and not self.replay.batch_is_fed:
            self.replay.batch = call["inputs"]

    def _rank(self, layer: int, frame: Frame) -> float | None:
        trial = Frame(frame.cell, None, frame.inputs)
        return trial.call if self._try(self._open_calls(layer)[:2], trial) else None

    def _same_mode(self, call: Record, cell: Any) -> bool:
        if not self.replay.step["followed"] and is_differentiating() and cell.training:
            return False
        return call["grad"] == is_differentiating() or not (call["training"] or is_differentiating())

    def _match_unpaired(self, frame: Frame) -> None:
        """A layer without weights is one that comes before the next weighted layer and had the same input."""
        near = []
        for number in range(self.matches.cursor + 1, min(self.matches.cursor + 1 + _WINDOW, len(self.recorded))):
            layer = self.recorded[number]["layer"]
            if self.matches.is_weighted(layer):
                break
            if number not in self.matches.used and self.layers[layer]["leaf"] and self.recorded[number]["inputs"]:
                near.append(number)
        kind = view.kind_of(frame.cell)
        near.sort(key=lambda number: self.layers[self.recorded[number]["layer"]]["kind"] != kind)
        if frame.inputs and self.matches.is_on_track:
            self._try(near, frame)

    def _check_other_inputs(self, frame: Frame, call: Record) -> None:
        """Later inputs count only where they are plainly the same thing: masks and lengths have other conventions."""
        recording = self.replay.recording
        gaps = {id(frame.inputs[0]): frame.gap} if frame.gap else {}
        others = zip(call["inputs"][1:], frame.inputs[1:]) if len(call["inputs"]) == len(frame.inputs) else ()
        for key, tensor in others:
            if recording.shape(key) == tensor.shape:
                if not (gap := gaps.setdefault(id(tensor), self.replay.measure(key, tensor))).agrees:
                    frame.gap = gap
                    return
        frame.gaps = gaps

    def _with_recorded_inputs(self, frame: Frame, given: tuple[tuple, dict]) -> tuple[tuple, dict]:
        inputs = [x for x in frame.inputs if id(x) in frame.gaps and not isinstance(x, ms.Parameter)]
        drifted = [x for x in inputs if frame.gaps[id(x)].error > DRIFT and not self.findings.first]
        return replaced(given, {id(x): substitute(x, frame.gaps[id(x)].expected) for x in drifted})

    def _compare(self, frame: Frame, output: Any, again: Callable[[Any], Any]) -> Any:
        assert frame.call is not None
        replay, call = self.replay, self.recorded[frame.call]
        layer, outputs = call["layer"], leaves(output, ms.Tensor)[:MOST_TENSORS]
        gaps = [
            output_gap(replay, frame, key, tensor, self._is_shallow(frame))
            for key, tensor in zip(call["outputs"], outputs)
        ]
        if len(gaps) > 1 and layer not in self.pairing.by_path and not all(gap.fits for gap in gaps):
            gaps = gaps[:1]
        worst = next((gap for gap in gaps if not gap.agrees), max(gaps, key=lambda gap: gap.error, default=None))
        if worst is None:
            self.matches.use(frame.call)
            return output
        if not worst.agrees and frame.inputs_agree:
            allow_for_rounding(replay, frame, gaps, outputs, again)
        is_agreed = all(gap.agrees for gap in gaps)
        if (frame.inputs_agree or is_agreed) and not frame.is_repeat:
            self.matches.is_on_track |= self.matches.has_weights(call) or (is_agreed and not self.layers[layer]["leaf"])
        if is_agreed:
            self._agreed(frame, call, worst)
        else:
            self._disagreed(frame, call, worst, is_partial=any(gap.agrees for gap in gaps))
        is_measured = frame.inputs_agree and not self._is_shallow(frame) and not worst.is_excused
        if is_measured and (is_agreed or self.findings.doubts or self.findings.first):
            replay.errors[layer] = max(replay.errors.get(layer, (0.0, 0.0)), (min(worst.error, 1e3), worst.allowed))
        if not is_agreed or self.findings.first:
            return output
        inputs = set(map(id, frame.inputs))
        # The gradients of MindSpore's weighted layers do not look at their outputs, so no copy is needed.
        write = overwrite if self.matches.is_weighted(layer) and view.is_library(type(frame.cell)) else substitute
        changes = {
            id(tensor): write(tensor, gap.expected)
            for tensor, gap in zip(outputs, gaps)
            if gap.error and id(tensor) not in inputs and not isinstance(tensor, ms.Parameter)
        }
        return replaced(output, changes)

    def _agreed(self, frame: Frame, call: Record, gap: Gap) -> None:
        assert frame.call is not None
        replay, number, layer = self.replay, frame.call, call["layer"]
        self.findings.drop(lambda doubt: doubt.kind == "stray" and doubt.call == number and not frame.is_repeat)
        self._trusted.add(layer)
        if self.matches.has_weights(call):
            upstream = self.matches.ancestors(number) if self.findings.doubts else set()
            self.findings.forgive(
                lambda doubt: doubt.kind == "data" or (doubt.kind != "stray" and doubt.call in upstream)
            )
            if doubt := blame.hidden_setting(replay, frame, gap):
                self.findings.settle(doubt)
        if call["buffers"]:
            self.weights.check_buffers(call, frame.cell, is_judged=not frame.is_repeat)
        if frame.is_repeat and call["buffers"] and call["training"]:
            self.findings.note(
                "The port runs a layer twice on one batch, so its running statistics move twice as fast."
            )
        self.matches.use(number)
        self.matches.verified[number], self.matches.cursor = frame.place, number
        replay.counts["outputs"] += not frame.is_repeat
        replay.counts["evaluation outputs"] += not (frame.is_repeat or is_training(call))

    def _disagreed(self, frame: Frame, call: Record, gap: Gap, is_partial: bool) -> None:
        assert frame.call is not None
        layer, findings = self.layers[call["layer"]], self.findings
        is_weighted = self.matches.has_weights(call)
        if frame.is_repeat or findings.first:
            return
        if self._is_shallow(frame) and (call["layer"] in findings.regrouped or call["layer"] not in self._trusted):
            self.matches.use(frame.call)
            return
        if not frame.inputs_agree and not is_weighted:
            if self.matches.is_on_track:
                self.matches.use(frame.call)
            return
        if not frame.inputs_agree and not self.matches.is_on_track:  # perhaps a pass that only the port makes
            self._is_astray = True
            for doubt in findings.doubts:  # a batch that differs stands or falls with this pass
                if doubt.kind in ("data", "labels"):
                    doubt.kind, doubt.call = "stray", frame.call
            if not any(doubt.call == frame.call for doubt in findings.doubts):
                doubt = blame.upstream(self.replay, frame)
                doubt.kind, doubt.call = "stray", frame.call
                findings.doubt(doubt)
            return
        self.matches.use(frame.call)
        self.matches.cursor = frame.call
        if not frame.inputs_agree:
            findings.settle(blame.upstream(self.replay, frame))
            return
        is_same_layer = layer["builtin"] and layer["leaf"] and view.kind_of(frame.cell) == layer["kind"]
        is_fused = getattr(frame.cell, "activation_flag", False) is True or LOSS_NAME.search(layer["kind"])
        is_certain = (is_same_layer and not is_fused) or (is_partial and call["layer"] in self.pairing.by_path)
        if is_certain:
            doubt = blame.output(self.replay, frame, gap)
            findings.forgive(lambda earlier: earlier.call in self.matches.ancestors(doubt.call or 0))
            findings.settle(doubt)
        elif call["layer"] not in findings.regrouped:
            findings.doubt(blame.output(self.replay, frame, gap))
