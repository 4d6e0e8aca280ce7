"""Turn a difference in the forward pass into a place and a likely cause."""

from __future__ import annotations

import inspect
from typing import Any

from ..compare import ROUNDING, Gap
from ..recording import Record
from ..settings import differing_settings
from ..tracing import Place
from . import cells as view
from .findings import Doubt
from .matches import Frame
from .replay import Replay

_MODES = ("evaluation", "training")


def name_of(layer: Record) -> str:
    return str(layer["path"] or layer["label"])


def span(start: Place | None, end: Place | None, body: Place | None) -> Place | None:
    """The lines from one place to another, if both lie in `body`. Otherwise as much of `body` as may matter."""
    if body is None:
        return end or start

    def line(place: Place | None, otherwise: int) -> int:
        is_inside = place and place["path"] == body["path"] and body["line"] <= place["line"] <= body["end"]
        return int(place["line"]) if place and is_inside else otherwise

    first, last = line(start, body["line"]), line(end, body["end"])
    return {**body, "line": first, "end": last} if first <= last else body


def _own_code(replay: Replay, cell: Any) -> Place | None:
    return replay.program.body(type(cell).construct)


def _is_in_wrong_mode(replay: Replay, call: Record, cell: Any) -> bool:
    """The mode of a cell matters only if some code in it asks for that, or if the original drops values."""
    if bool(cell.training) == call["training"]:
        return False
    is_asked = any(_reads_mode(type(member)) for _, member in view.descendants(cell))
    has_statistics = bool(call["buffers"]) and replay.recording.layers[call["layer"]]["api"] != "torch.nn.Module"
    return is_asked or has_statistics or any(dropout["rate"] for dropout in replay.step["dropouts"])


def _reads_mode(kind: Any) -> bool:
    own = [member for base in kind.__mro__ if not view.is_library(base) for member in vars(base).values()]
    functions = (inspect.unwrap(each) for each in (kind.construct, *own) if inspect.isfunction(each))
    return any("training" in getattr(getattr(each, "__code__", None), "co_names", ()) for each in functions)


def _causes(replay: Replay, call: Record, cell: Any) -> list[str]:
    layer = replay.recording.layers[call["layer"]]
    causes = differing_settings(layer["settings"], view.settings(cell), layer["kind"])
    if view.is_library(type(cell)) and layer["builtin"] and view.kind_of(cell) != layer["kind"]:
        causes.insert(0, f"The port has {type(cell).__name__} where the original has {layer['kind']}.")
    if getattr(cell, "activation_flag", False) is True:
        causes.append(f"The port's layer includes the activation {type(cell.activation).__name__}.")
    if _is_in_wrong_mode(replay, call, cell):
        causes.insert(
            0,
            f"The port's layer is in {_MODES[bool(cell.training)]} mode, and the original's is not."
            f" Call set_train({call['training']}); a new Cell starts in evaluation mode.",
        )
    return causes


def output(replay: Replay, frame: Frame, gap: Gap) -> Doubt:
    """The layer had the right input and gives a wrong output."""
    assert frame.call is not None
    call = replay.matches.recorded[frame.call]
    layer, made, body = (
        replay.recording.layers[call["layer"]],
        replay.cells.made(frame.cell),
        _own_code(replay, frame.cell),
    )
    doubt = Doubt("forward", name_of(layer), "gives another output for the same input", gap=gap, kind="layer")
    doubt.layer, doubt.call, doubt.causes = call["layer"], frame.call, _causes(replay, call, frame.cell)
    doubt.original = layer["body"] or layer["made"] or call["place"]
    doubt.port = body or made or frame.place
    doubt.related = [made] if body else [frame.place]
    if body and doubt.causes:
        doubt.related.append(replay.program.body(type(frame.cell).__init__))
    if _is_in_wrong_mode(replay, call, frame.cell):
        start = (replay.matches.stack or [frame])[0].place
        doubt.topics = ["mode"]
        doubt.related = [doubt.port, start, replay.program.body_at(start)]
        doubt.port = replay.mode_place or replay.cells.made((replay.matches.stack or [frame])[0].cell) or doubt.port
    if body and not layer["leaf"] and (missing := _missing_dropout(replay, frame.call)):
        return missing
    return doubt


def hidden_setting(replay: Replay, frame: Frame, gap: Gap) -> Doubt | None:
    """A difference that the output barely shows, or cannot show."""
    assert frame.call is not None
    call = replay.matches.recorded[frame.call]
    layer, cell = replay.recording.layers[call["layer"]], frame.cell
    if "inner_dropout" in call and abs(max(frame.rates, default=0.0) - call["inner_dropout"]) > 1e-6:
        doubt = output(replay, frame, gap)
        ours = max(frame.rates, default=0.0)
        doubt.message = f"drops {ours:.0%} between its layers, and the original {call['inner_dropout']:.0%}"
    elif gap.error > 8 * ROUNDING and layer["builtin"] and "eps" in layer["settings"] and view.is_library(type(cell)):
        if not differing_settings({"eps": layer["settings"]["eps"]}, view.settings(cell)):
            return None
        doubt = output(replay, frame, Gap(gap.error, 8 * ROUNDING, gap.expected, gap.actual))
    else:
        return None
    doubt.values = ""
    return doubt


def upstream(replay: Replay, frame: Frame) -> Doubt:
    """The layer had a wrong input, although no layer before it is known to be wrong."""
    assert frame.call is not None
    calls, layers = replay.matches, replay.recording.layers
    # The fault lies before the outermost call that had a wrong input.
    frames = [*calls.stack, frame] if frame not in calls.stack else list(calls.stack)
    depth = len(frames) - 1
    while depth and frames[depth - 1].call is not None and not frames[depth - 1].inputs_agree:
        depth -= 1
    victim = frames[depth]
    assert victim.call is not None
    call = calls.recorded[victim.call]
    owner = next((outer for outer in reversed(frames[:depth]) if _own_code(replay, outer.cell)), None)
    inner = frames[frames.index(owner) + 1] if owner else victim
    body = _own_code(replay, owner.cell) if owner else replay.program.body_at(victim.place)

    unchecked, good = _trace_back(replay, victim.call)
    start = calls.verified[max(good)] if good else None
    receiver = name_of(layers[call["layer"]])
    doubt = Doubt("forward", receiver, f"gives {receiver} another input", gap=victim.gap, call=victim.call)
    doubt.port = span(start if len(good) == 1 else None, inner.place, body)
    if unchecked:
        doubt.layer = calls.recorded[min(unchecked)]["layer"]
        layer = layers[doubt.layer or 0]
        doubt.name, doubt.original = name_of(layer), layer["body"] or calls.recorded[min(unchecked)]["place"]
        doubt.message = f"or the code around it gives {receiver} another input"
        doubt.related = [replay.cells.made(replay.pairing.cell_of.get(doubt.layer or 0))]
    elif call["parent"] is not None:
        doubt.layer = call["parent"]
        theirs = calls.recorded[max(good)]["place"] if len(good) == 1 else None
        doubt.name, doubt.original = (
            name_of(layers[call["parent"]]),
            span(theirs, call["place"], layers[call["parent"]]["body"]),
        )
    else:
        doubt.stage, doubt.original = "forward" if call["sources"] else "data", call["place"]
        doubt.message = "is given another input"
        doubt.related += replay.program.running()[: 2 + len(frames)]
    doubt.related += [start]
    if owner is not None and owner.call is not None:
        doubt.causes = _causes(replay, calls.recorded[owner.call], owner.cell)
        doubt.related += [replay.program.body(type(owner.cell).__init__)] if doubt.causes else []
    return _missing_dropout(replay, frame.call) or doubt


def _trace_back(replay: Replay, number: int) -> tuple[set[int], set[int]]:
    """The calls behind this one's input that were not compared, and the nearest ones that agreed."""
    calls, unchecked, good = replay.matches, set(), set()
    pending, seen = list(calls.recorded[number]["sources"]), set()
    while pending:
        source = pending.pop()
        if source in calls.verified:
            good.add(source)
        elif source not in seen:
            seen.add(source)
            call = calls.recorded[source]
            pending += call["inner"] or call["sources"]
            handed_on = [call["inputs"], *(calls.recorded[inner]["outputs"] for inner in call["inner"])]
            if call["outputs"] not in handed_on:
                unchecked.add(source)
    return unchecked, good


def _holds(replay: Replay, frame: Frame, layer: int | None) -> bool:
    outer = replay.pairing.layer_of.get(id(frame.cell))
    return outer is not None and layer is not None and (outer == layer or replay.pairing.holds(outer, layer))


def _missing_dropout(replay: Replay, before: int) -> Doubt | None:
    """A dropout of the original, since the last call that agreed, that the port has not made."""
    calls, layers = replay.matches, replay.recording.layers
    last = max((number for number in calls.verified if number < before), default=-1)
    for number, dropout in enumerate(replay.step["dropouts"]):
        if dropout["rate"] and last < dropout["at"] <= before and number not in calls.dropouts_used:
            layer = dropout["layer"]
            doubt = Doubt("forward", "dropout" if layer is None else name_of(layers[layer]), "", dropout["place"])
            doubt.message = f"drops {dropout['rate']:.0%} in the original, and nothing in the port"
            doubt.layer, doubt.call, doubt.kind, doubt.topics = layer, before, "layer", ["dropout"]
            frames = [frame for frame in calls.stack if _holds(replay, frame, layer)] or calls.stack
            outer = [body for frame in frames if (body := _own_code(replay, frame.cell))]
            cell = replay.pairing.cell_of.get(layer)
            own = _own_code(replay, cell) if cell is not None else None
            doubt.port = span(calls.verified.get(last), None, own or (outer[-1] if outer else None))
            doubt.related = [replay.cells.made(cell)]
            if not all(frame.cell.training for frame in calls.stack) or (cell is not None and not cell.training):
                doubt.causes.append("The port is in evaluation mode, as a new Cell is. Call set_train().")
                doubt.topics = ["mode"]
                doubt.related.append(replay.mode_place)
            return doubt
    return None
