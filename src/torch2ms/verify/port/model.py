"""Run one model of the port through the recorded cases."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import mindspore as ms
from mindspore import nn

from ... import specs
from ..compare import Gap, rms
from ..recording import Record
from ..tracing import leaves
from . import cells as view
from .findings import Doubt
from .private import is_differentiating, no_grad, start_tape
from .replay import Replay
from .steps import Steps
from .tensors import like, precision, to_array


def run(steps: Steps) -> None:
    replay = steps.replay
    model = specs.build_model(specs.parse_model(replay.job["model"], Path.cwd()))
    if not isinstance(model, nn.Cell):
        replay.session.answer(
            {"refusal": f"the port's {replay.job['model']} gives a {type(model).__name__}, not a Cell"}
        )
    for number, case in enumerate(replay.recording.run["cases"]):
        if number:
            steps.turn(is_forced=True)
        if replay.findings.first:
            return
        if case is not None:
            model.set_train(case["training"])
            _run_case(steps, model, case)


def _run_case(steps: Steps, model: Any, case: Record) -> None:
    replay, recording = steps.replay, steps.replay.recording
    inputs = [ms.Tensor(recording.array(key)) for key in case["inputs"]]
    weights = {int(place): recording.array(key) for place, key in case.get("weights", {}).items()}
    wanted = tuple(int(place) for place in case.get("gradients", {}))

    def forward(*tensors: Any) -> Any:
        # The model may write to its inputs, which is not allowed on the leaves of a gradient.
        outputs = leaves(model(*(x * 1 if x.is_floating_point() else x for x in tensors)), ms.Tensor)
        _check_outputs(replay, model, case, outputs)
        is_comparable = replay.findings.first is None
        terms = [(outputs[place] * like(outputs[place], w)).sum() for place, w in weights.items() if is_comparable]
        return sum(terms[1:], terms[0]) if terms else ms.Tensor(0.0)

    parameters = [t for _, cell in view.descendants(model) for t in view.own_tensors(cell).values()]
    parameters = list({id(tensor): tensor for tensor in parameters if view.is_trainable(tensor)}.values())
    if not weights or not (wanted or parameters):
        with no_grad():
            forward(*inputs)
        return
    uses_tape = is_differentiating()
    gradients = ms.grad(forward, wanted or None, parameters or None)(*inputs)
    if uses_tape:
        start_tape()
    steps.training.judge_gradients(were_confirmed=False)
    for place, gradient in zip(wanted, leaves(gradients, ms.Tensor)):
        key = case["gradients"][str(place)]
        largest = max(rms(recording.array(other)) for other in [*case["gradients"].values()])
        gap = replay.measure(key, gradient, "gradient", max(0.02 * largest, 1e-3) if math.isfinite(largest) else 0.0)
        replay.counts["gradients"] += gap.agrees
        if not gap.agrees:
            replay.findings.settle(
                _doubt(replay, model, "gradient", f"input {place + 1}", "gets another gradient", gap)
            )


def _check_outputs(replay: Replay, model: Any, case: Record, outputs: list[Any]) -> None:
    """The model's own outputs must match in number, shape and kind of dtype, however the layers were paired."""
    keys, recording = case["outputs"], replay.recording
    if len(keys) != len(outputs):
        message = f"gives {len(outputs)} tensors in the port and {len(keys)} in the original"
        replay.findings.settle(_doubt(replay, model, "forward", "", message, None))
    for place, (key, output) in enumerate(zip(keys, outputs), 1):
        floor = 0.02 * min(rms(recording.array(case["inputs"][0])), 1.0) if output.size < 64 and case["inputs"] else 0.0
        gap, which = replay.measure(key, output, "loss", floor), f"output {place}" if len(keys) > 1 else "output"
        is_cast = recording.run["autocast"] and output.is_floating_point()  # each device has its own rules
        is_integer = recording.dtype(key).kind in "iu" and to_array(output).dtype.kind in "iu"
        if recording.shape(key) != output.shape:
            message = f"gives its {which} the shape {output.shape}, and the original {recording.shape(key)}"
        elif recording.precision(key) != precision(output) and not (is_integer or is_cast):
            message = f"gives its {which} as {precision(output)}, and the original as {recording.precision(key)}"
        else:
            message = "" if gap.agrees else f"gives another {which} for the same input"
        if message:
            replay.findings.settle(_doubt(replay, model, "forward", "", message, None if gap.agrees else gap))
        replay.counts["results"] += 1
    if replay.findings.first is None:
        replay.findings.forgive(lambda doubt: True)


def _doubt(replay: Replay, model: Any, stage: str, name: str, message: str, gap: Gap | None) -> Doubt:
    calls = replay.step["calls"]
    layer = replay.recording.layers[calls[-1]["layer"]]
    port = replay.program.body(type(model).construct)
    return Doubt(stage, name or layer["label"], message, layer["body"], port, gap, layer=calls[-1]["layer"])
