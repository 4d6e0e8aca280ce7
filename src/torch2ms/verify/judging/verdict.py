"""Make the result from a recording and the port's answer."""

from __future__ import annotations

import hashlib
from functools import cached_property
from pathlib import Path

from ... import __version__
from ...diagnostics.verification import RESULT, STAGES
from ...project.documents import read_sources
from ...report.outcomes.verification import Difference, Failure, LayerError, Lines, Verification
from ..compare import TOLERANCES, tolerance
from ..recording import Record, Recording
from ..stability import Stability
from .alignment import Alignment
from .causes import explain
from .coverage import coverage, idle_sources
from .flow import Flow
from .narrowing import MOST_LINES, Narrowing
from .printed import Printed
from .results import Results, Trust
from .saved import Saved
from .sides import Side


def failure_of(record: Record) -> Failure:
    trace = [Lines(frame["path"], frame["line"], frame["line"]) for frame in record["trace"]]
    return Failure(record["side"], record["message"], record["reached"], trace, record["output"])


class Judge:
    def __init__(self, recording: Recording, answer: Record, port: Path) -> None:
        """`port` is the port's folder, or its lone file."""
        self.recording, self.answer, self._port = recording, answer, port
        self.failure = failure_of(answer["failure"]) if answer.get("failure") else None
        files = [*answer.get("code", ()), *(lines.path for lines in (self.failure.trace if self.failure else ()))]
        self._sides = (
            Side(recording.index["sources"]),
            Side(read_sources(port if port.is_dir() else port.parent, files)),
        )
        self._results = Results() if self.failure or answer.get("first") else self._compare_results()
        #: The first difference, as a record. The models come before what is made of their outputs.
        self.first: Record | None = answer.get("first") or min(
            self._results.differences, key=lambda found: found["at"][1], default=None
        )

    @cached_property
    def _flow(self) -> Flow:
        return Flow(self.recording, self.answer, Alignment(*self._sides))

    def _compare_results(self) -> Results:
        results, theirs, ours = Results(), self.recording.outputs, self.answer["outputs"]
        if theirs is None:
            results.unchecked = [record for record in (*ours["messages"], *ours["files"]) if record["moment"] >= 0][
                -200:
            ]
            if results.unchecked:
                results.uncompared["what is printed and saved: a recording of version 1 lacks it, so record again"] = (
                    None
                )
        elif not self.recording.run["model"]:
            trust, shaken = Trust(self.recording, self.answer), Stability(self.recording.stability).outputs
            counts = {epoch["count"] for epoch in self.recording.epochs if not epoch.get("trains")}
            printed = Printed(results, trust, self._flow, counts if self.answer["is_rebatched"] else None)
            printed.compare(theirs["messages"], ours["messages"], [run["messages"] for run in shaken])
            Saved(results, trust, self._flow, self.recording, [run["files"] for run in shaken]).compare(
                theirs["files"], ours["files"]
            )
        return results

    def result(self) -> Verification:
        recording, answer, results = self.recording, self.answer, self._results
        counts = {**answer.get("counts", {}), **results.counts}
        result = Verification(
            "equal", failure=self.failure, compared={name: count for name, count in counts.items() if count}
        )
        result.sources = {"original": self._sides[0].sources, "port": self._sides[1].sources}
        result.first = self._difference(self.first) if self.first else None
        if result.first and answer["proven"]:
            result.verdict = "differs"
        elif result.failure:
            result.verdict = "failed"
        elif not any(name in result.compared for name in ("outputs", "losses", "gradients", "results")):
            result.verdict, result.failure = "failed", Failure("", _why_nothing(recording))
        result.notes = [*recording.run["notes"], *_precision_note(recording), *answer.get("notes", ())]
        result.notes += [
            f"The port has nothing named {name}, which the mapping names." for name in answer.get("unused_mapping", ())
        ]
        result.unstable = [*answer.get("unstable", ()), *results.unstable]
        if result.verdict == "equal":
            result.uncompared = [
                *stops(recording),
                *_gaps(recording, result),
                *results.uncompared,
                *answer["uncompared"],
            ]
            idle = Side(idle_sources(self._port, self._sides[1].sources) if self._port.is_dir() else {})
            result.coverage = coverage(self._sides[1], idle, recording, answer, results.unchecked, lambda: self._flow)
        for number, error, allowed in answer.get("errors", ()):
            layer = recording.layers[number]
            result.layers.append(LayerError(_full_name(recording, layer), layer["kind"], error, allowed))
        theirs = [sum(loss["value"] for loss in step["losses"]) for step in recording.steps if step["losses"]]
        if not recording.run["model"]:
            result.losses = {"original": theirs, "port": list(answer.get("losses", {}).values())}
        result.manifest, result.reached = _manifest(recording, answer), recording.run["lines"]
        result.modules = recording.modules
        return result

    def _difference(self, first: Record) -> Difference:
        recording = self.recording
        layer = recording.layers[first["layer"]] if first["layer"] is not None else {}
        cases = recording.run.get("cases")
        case = cases[min(first["step"], len(cases)) - 1] if cases else None
        narrowed = Narrowing(self._flow, recording, first).run()
        original, theirs = _lines(first["original"]), narrowed.theirs
        is_named = bool(
            original and theirs and original.line == original.end and theirs.line <= original.line <= theirs.end
        )
        if theirs and not is_named:
            original = Lines(theirs.path, theirs.line, min(theirs.end, theirs.line + MOST_LINES - 1))
        found = Difference(
            stage=first["stage"],
            name=first["name"],
            model=layer.get("label", ""),
            code=(RESULT if first.get("is_result") else STAGES[first["stage"]]).code,
            message=first["message"],
            step=first["step"],
            phase=case["name"] if case else first["phase"],
            original=original,
            port=next(iter(narrowed.lines), None) or _lines(first["port"] or first.get("shown_at")),
            related=narrowed.lines[1:],
            error=first["error"],
            tolerance=first["tolerance"],
            times_rounding=first["times_rounding"],
            causes=list(first["causes"]),
        )
        explain(found, narrowed, self._sides[0], first, layer)
        return found


def _precision_note(recording: Recording) -> list[str]:
    if (precision := recording.run["precision"]) == "float32":
        return []
    allowed = tolerance("forward", precision)
    return [f"The original computed in {precision}, so a layer may be {allowed:.1e} off; float32 allows a finer check."]


def stops(recording: Recording) -> list[str]:
    """Where the recording ends before the program does, or is thinner than the program's news."""
    run, found = recording.run, []
    if run["cut"]:
        count = sum(bool(step["losses"] or step["updates"]) for step in recording.steps)
        where = f"after step {count}" if count else f"after {recording.steps[-1]['passes']} passes"
        stop = run["stop"]
        why = (
            f"the original was stopped in step {stop['step']}, at {stop['limit']}"
            if stop
            else "the recording ends there"
        )
        idle = ", and had done nothing new since" if stop and stop["step"] > len(recording.steps) else ""
        found.append(f"the run {where}: {why}{idle}")
    if run["lost"]:
        found.append(f"the layers in step {run['lost'][0]}, which runs new lines: --max-size left no room for them")
    return found


def _why_nothing(recording: Recording) -> str:
    if not any(step["calls"] or step["losses"] for step in recording.steps):
        return "nothing was compared: the original called no module and made no backward pass in its main process"
    return "nothing was compared: the port called no cell that stands for a module of the original"


def _gaps(recording: Recording, result: Verification) -> list[str]:
    """What an `equal` does not cover."""
    found = []
    if "gradients" not in result.compared:
        found.append("gradients and updates: the runs made none that could be paired")
    if "evaluation outputs" not in result.compared and "results" not in result.compared:
        found.append(f"evaluation: {_why_no_evaluation(recording)}")
    if recording.epochs and "batches" not in result.compared:
        found.append(
            "batches: the port uses no loader of MindSpore's, so they were compared only as the model's inputs"
        )
    return found


def _why_no_evaluation(recording: Recording) -> str:
    calls = [call for step in recording.steps for call in step["calls"]]
    if any(not (call["grad"] and call["training"]) for call in calls):
        return "the port made none that could be paired with the original's"
    trains = any(epoch.get("trains") for epoch in recording.epochs)
    if trains and any(not epoch.get("trains") and epoch["ended"] and epoch["count"] for epoch in recording.epochs):
        return "the original validates without eval(), so its layers were compared in training mode only"
    if recording.run["cut"]:
        return "the runs reached none; give the script less data, or call verify --model"
    return "the original never calls eval(); verify --model compares that mode"


def _full_name(recording: Recording, layer: Record) -> str:
    models = {other["model"] for other in recording.layers if other["tensors"]}
    return str(f"{layer['label']}.{layer['path']}".rstrip(".") if len(models) > 1 else layer["path"] or layer["label"])


def _lines(place: Record | None) -> Lines | None:
    return Lines(place["path"], place["line"], place.get("end") or place["line"]) if place else None


def _manifest(recording: Recording, answer: Record) -> Record:
    run = recording.run
    batches = [batch["fields"] for epoch in recording.epochs for batch in epoch["batches"].values()]
    inputs = [call["inputs"] for step in recording.steps for call in step["calls"] if call["root"]]
    return {
        "versions": {"torch2ms": __version__, "original": run["versions"], "port": answer.get("versions")},
        "devices": {"original": run["device"], "port": answer.get("device")},
        "command": {name: run[name] for name in ("script", "cwd", "model", "inputs", "stress", "steps")},
        "seeds": {"shared": run["seed"], "numpy": run["numpy_seeds"]},
        "tolerances": {kind: tolerance(kind, run["precision"]) for kind in TOLERANCES},
        "hashes": {
            "code": {"original": run["code"], "port": answer.get("code", {})},
            "weights": _digest(list(recording.states[0].values())) if recording.states else None,
            "batches": [_digest(keys) for keys in batches or inputs],
        },
    }


def _digest(keys: list[str]) -> str:
    """The keys of arrays are hashes of their content."""
    return hashlib.sha256(" ".join(keys).encode()).hexdigest()
