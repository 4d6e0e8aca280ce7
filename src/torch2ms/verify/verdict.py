"""Make the result from a recording and the port's answer, with the likely causes that the rules know."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

from .. import __version__, rules
from ..diagnostics.verification import STAGES
from ..project.documents import read_sources
from ..report.outcomes.verification import Difference, Failure, LayerError, Lines, Verification
from .compare import TOLERANCES
from .recording import Record, Recording
from .related import related_lines

_CALL = re.compile(r"(?:\b(torch|nn|F|optim|lr_scheduler|transforms)\.|\.)(\w+)\(")
_PREFIXES = {
    "torch": "torch.",
    "nn": "torch.nn.",
    "F": "torch.nn.functional.",
    "optim": "torch.optim.",
    "lr_scheduler": "torch.optim.lr_scheduler.",
    "transforms": "torchvision.transforms.",
    "": "Tensor.",
}
#: A trap that makes a port raise, or gives garbage, is not why its values are off.
_LOUD_TRAP = re.compile(r"\bkernel for|no (CPU )?kernel|refuses|raises|uninitialised")
_MOST_TRAPS = 2


def failure_of(record: Record) -> Failure:
    trace = [Lines(frame["path"], frame["line"], frame["line"]) for frame in record["trace"]]
    return Failure(record["side"], record["message"], record["reached"], trace, record["output"])


def judge(recording: Recording, answer: Record, port: Path) -> Verification:
    result = Verification("equal", compared={name: count for name, count in answer.get("counts", {}).items() if count})
    result.failure = failure_of(answer["failure"]) if answer.get("failure") else None
    result.sources = {"original": recording.index["sources"], "port": read_sources(port, _files(answer, result))}
    result.first = _difference(answer["first"], recording, result.sources) if answer.get("first") else None
    if result.first and answer["proven"]:
        result.verdict = "differs"
    elif result.failure:
        result.verdict = "failed"
    elif not any(name in result.compared for name in ("outputs", "losses", "gradients", "results")):
        result.verdict, result.failure = "failed", Failure("", _why_nothing(recording))
    result.notes = [*recording.run["notes"], *answer.get("notes", ())]
    result.notes += [
        f"The port has nothing named {name}, which the mapping names." for name in answer.get("unused_mapping", ())
    ]
    result.uncompared = [
        *answer.get("uncompared", ()),
        *(_gaps(recording, result) if result.verdict == "equal" else ()),
    ]
    for number, error, allowed in answer.get("errors", ()):
        layer = recording.layers[number]
        result.layers.append(LayerError(_full_name(recording, layer), layer["kind"], error, allowed))
    theirs = [sum(loss["value"] for loss in step["losses"]) for step in recording.steps if step["losses"]]
    if not recording.run["model"]:
        result.losses = {"original": theirs, "port": list(answer.get("losses", {}).values())}
    result.manifest = _manifest(recording, answer)
    return result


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
        found.append("evaluation: the runs reached none; give the script less data, or call verify --model")
    if recording.epochs and "batches" not in result.compared:
        found.append(
            "batches: the port uses no loader of MindSpore's, so they were compared only as the model's inputs"
        )
    return found


def _full_name(recording: Recording, layer: Record) -> str:
    models = {other["model"] for other in recording.layers if other["tensors"]}
    return str(f"{layer['label']}.{layer['path']}".rstrip(".") if len(models) > 1 else layer["path"] or layer["label"])


def _files(answer: Record, result: Verification) -> list[str]:
    return [*answer.get("code", ()), *(lines.path for lines in (result.failure.trace if result.failure else ()))]


def _text(lines: Lines, sources: dict[str, str]) -> str:
    return "\n".join(sources.get(lines.path, "").split("\n")[lines.line - 1 : lines.end])


def _lines(place: Record | None) -> Lines | None:
    return Lines(place["path"], place["line"], place.get("end") or place["line"]) if place else None


def _difference(first: Record, recording: Recording, sources: dict[str, dict[str, str]]) -> Difference:
    layer = recording.layers[first["layer"]] if first["layer"] is not None else {}
    cases = recording.run.get("cases")
    case = cases[min(first["step"], len(cases)) - 1] if cases else None
    port = _lines(first["port"])
    found = Difference(
        stage=first["stage"],
        name=first["name"],
        model=layer.get("label", ""),
        code=STAGES[first["stage"]].code,
        message=first["message"],
        step=first["step"],
        phase=case["name"] if case else first["phase"],
        original=_lines(first["original"]),
        port=port,
        related=[lines for lines in dict.fromkeys(map(_lines, first["related"])) if lines and lines != port],
        error=first["error"],
        tolerance=first["tolerance"],
        times_rounding=first["times_rounding"],
        causes=first["causes"],
    )
    found.causes += _traps(found, layer, first["optimizer"], sources)
    found.related += related_lines([*filter(None, [found.port]), *found.related], sources["port"])
    return found


def _traps(found: Difference, layer: Record, optimizer: str, sources: dict[str, dict[str, str]]) -> list[str]:
    """What usually goes wrong with the layer, or with the calls on the original's lines."""
    if optimizer:
        names = [f"torch.optim.{optimizer}"]
    elif layer.get("builtin") and layer["leaf"]:
        is_to_blame = found.stage in ("structure", "forward") or "running" in found.name
        names = [layer["api"]] if is_to_blame or (found.stage, layer["kind"]) == ("gradient", "Embedding") else []
    elif found.original and found.port and found.stage in ("data", "forward"):
        theirs, ours = _text(found.original, sources["original"]), _text(found.port, sources["port"])
        names = [_PREFIXES[prefix] + name for prefix, name in _CALL.findall(theirs) if f".{name}(" in ours]
    else:
        names = []
    known = [rule for name in dict.fromkeys(names) if (rule := rules.find(name)) and rule.trap]
    silent = [rule for rule in known if not _LOUD_TRAP.search(rule.trap)]
    return [f"A known trap of {rule.name}: {rule.trap}" for rule in silent[:_MOST_TRAPS]]


def _manifest(recording: Recording, answer: Record) -> Record:
    run = recording.run
    batches = [batch["fields"] for epoch in recording.epochs for batch in epoch["batches"].values()]
    inputs = [call["inputs"] for step in recording.steps for call in step["calls"] if call["root"]]
    return {
        "versions": {"torch2ms": __version__, "original": run["versions"], "port": answer.get("versions")},
        "devices": {"original": run["device"], "port": answer.get("device")},
        "command": {name: run[name] for name in ("script", "cwd", "model", "inputs", "stress", "steps")},
        "seeds": {"shared": run["seed"], "numpy": run["numpy_seeds"]},
        "tolerances": TOLERANCES,
        "hashes": {
            "code": {"original": run["code"], "port": answer.get("code", {})},
            "weights": _digest(list(recording.states[0].values())) if recording.states else None,
            "batches": [_digest(keys) for keys in batches or inputs],
        },
    }


def _digest(keys: list[str]) -> str:
    """The keys of arrays are hashes of their content."""
    return hashlib.sha256(" ".join(keys).encode()).hexdigest()
