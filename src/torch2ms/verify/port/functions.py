"""Compare a plain function with its namesake in the original, when both get the same arguments."""

from __future__ import annotations

import math
from types import CodeType
from typing import Any

import mindspore as ms
import numpy as np

from ..compare import ROUNDING, Gap, measure, rms
from ..functions import numbers_of, symbols_of, watch_functions
from .findings import Doubt
from .private import is_differentiating
from .replay import Replay
from .tensors import to_array


def install(replay: Replay) -> None:
    recording = replay.recording

    def is_same(key: str, tensor: Any) -> bool:
        """All but exactly, since the function may sort or threshold."""
        return (
            recording.shape(key) == tensor.shape
            and measure(recording.array(key), to_array(tensor), 4 * ROUNDING).agrees
        )

    def enter(code: CodeType, tensors: list[Any], others: list[Any]) -> Any:
        if not replay.is_watching() or replay.findings.first:
            return None
        for call in replay.step["functions"]:
            is_alike = (call["name"], call["others"], len(call["inputs"])) == (code.co_name, others, len(tensors))
            if is_alike and all(map(is_same, call["inputs"], tensors)):
                sizes = [rms(to_array(tensor)) for tensor in tensors if tensor.is_floating_point()]
                floor = 0.02 * min([1.0, *sizes])
                return lambda result: leave(code, call, result, floor)  # noqa: B023
        return None

    def leave(code: CodeType, call: dict, result: Any, floor: float) -> None:
        results, theirs, ours = numbers_of(result, ms.Tensor), call.get("symbols"), symbols_of(result)
        if theirs is not None and type(theirs) is type(ours):
            key = f"symbols {call['inputs'][0]}"
            gaps = [replay.excused(key, measure(np.array(0), np.array(int(theirs != ours)), 0.0))]
        elif results and len(results) == len(call["outputs"]):
            gaps = [compare(key, result, floor) for key, result in zip(call["outputs"], results)]
        else:
            return
        if (gap := next((gap for gap in gaps if not gap.agrees), None)) is None:
            replay.counts["functions"] += 1
            return
        message = "gives another result for the same arguments"
        doubt = Doubt("forward", code.co_name, message, call["body"], replay.program.lines_of(code), gap)
        if gap.key.startswith("symbols"):
            doubt.error, doubt.values = math.inf, f"The port gives {ours!r:.80}, and the original {theirs!r:.80}."
        doubt.kind, doubt.is_evaluation = "function" if is_differentiating() else "", not is_differentiating()
        replay.findings.doubt(doubt)

    def compare(key: str, result: Any, floor: float) -> Gap:
        """A metric may be a percentage on one side only. What is printed of it is compared too."""
        values = result if isinstance(result, ms.Tensor) else np.array(result, float)
        gap = replay.measure(key, values, "loss", floor)
        if not gap.agrees and gap.fits and gap.actual.size == 1 and recording.outputs is not None:
            scaled = (measure(gap.expected * factor, gap.actual, gap.allowed) for factor in (100, 0.01))
            return next((other for other in scaled if other.agrees), gap)
        return gap

    if any(step["functions"] for step in recording.steps):
        watch_functions(replay.tracer, enter)
