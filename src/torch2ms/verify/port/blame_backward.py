"""Turn wrong gradients into a place and a likely cause."""

from __future__ import annotations

import numpy as np

from ..compare import Gap, measure
from ..settings import differing_settings
from . import cells as view
from .findings import Doubt
from .replay import Replay


def blame_gradient(replay: Replay, wrong: dict[int, Gap], right: set[int], floor: float) -> Doubt:
    """Blame the wrong gradient that is nearest to the loss. `right` are the sizeable ones that agree."""
    tensors, calls = replay.recording.tensors, replay.matches.recorded
    last_call = {call["layer"]: at for at, call in enumerate(calls) if call["grad"]}
    order = sorted(wrong, key=lambda number: (-last_call.get(tensors[number]["layer"], -1), number))
    # Clipping spreads one wrong gradient over all of them, as a common factor.
    unexplained = order if right else _not_scaled(order, wrong, floor)
    number = (unexplained or order)[0]
    layer, gap = tensors[number]["layer"], wrong[number]
    doubt = Doubt("gradient", tensors[number]["name"], "gets another gradient", gap=gap, layer=layer)
    doubt.values = doubt.values.replace("values", "gradients")
    doubt.topics = ["detach"]
    is_local = bool(unexplained) and (bool(right) or number != order[0])
    if (at := last_call.get(layer)) is not None:
        doubt.original, doubt.port = calls[at]["place"], replay.matches.verified.get(at)
        _add_users(replay, doubt, at)
    if not is_local or at is None:
        theirs, step = replay.step["losses"], replay.program.body_at(replay.backward_place)
        doubt.original = theirs[-1]["place"] if theirs else doubt.original
        doubt.related = [replay.function, step, *([doubt.port, *doubt.related] if unexplained else [])]
        doubt.port = replay.backward_place or doubt.port
    if not gap.actual.any():
        doubt.causes.append("No gradient reaches it: look for stop_gradient, asnumpy(), or a pass made outside.")
    elif not unexplained:
        doubt.topics = ["clip", "backward"]
        doubt.causes.append("All gradients differ by one factor: look at clipping, accumulation and loss scaling.")
    elif is_local:
        doubt.causes.append("Later layers get the right gradient: look for a missing or extra stop_gradient after it.")
    elif replay.index:
        doubt.topics = ["clear", "detach"]
        doubt.causes.append("The first step agreed: look at whether gradients are cleared between steps.")
    return doubt


def _not_scaled(order: list[int], wrong: dict[int, Gap], floor: float) -> list[int]:
    first = wrong[order[0]]
    theirs, ours = first.expected.astype(np.float64).ravel(), first.actual.astype(np.float64).ravel()
    if (
        not all(gap.fits for gap in wrong.values())
        or not theirs.any()
        or not (factor := float(ours @ theirs / (theirs @ theirs)))
    ):
        return order
    gaps = {number: wrong[number] for number in order}
    return [n for n, gap in gaps.items() if not measure(gap.expected, gap.actual / factor, gap.allowed, floor).agrees]


def _add_users(replay: Replay, doubt: Doubt, at: int) -> None:
    """The backward pass went wrong in the layer, or in the code that uses its output."""
    calls, layers, cells = replay.matches.recorded, replay.recording.layers, replay.pairing.cell_of
    near, blamed = {at}, [calls[at]["layer"], calls[at]["parent"]]
    for number, call in enumerate(calls[at + 1 :], at + 1):
        if near.intersection(call["sources"] + call["inner"]):
            blamed += [call["layer"], call["parent"]]
            if not layers[call["layer"]]["tensors"] and (layers[call["layer"]]["leaf"] or near & set(call["inner"])):
                near.add(number)
    if (cell := cells.get(calls[at]["layer"])) is not None:
        doubt.related.append(replay.cells.made(cell))
        doubt.causes += differing_settings(layers[calls[at]["layer"]]["settings"], view.settings(cell))
    bodies = [replay.program.body(type(cells[layer]).construct) for layer in dict.fromkeys(blamed) if layer in cells]
    doubt.related += [body for body in bodies if body][:4]
