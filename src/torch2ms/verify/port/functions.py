"""Compare a plain function with its namesake in the original, when both get the same arguments."""

from __future__ import annotations

from types import CodeType
from typing import Any

import mindspore as ms
import numpy as np

from ..compare import ROUNDING, rms
from ..functions import watch_functions
from .findings import Doubt
from .private import is_differentiating
from .replay import Replay
from .tensors import to_array


def install(replay: Replay) -> None:
    recording = replay.recording

    def is_same(key: str, tensor: Any) -> bool:
        """All but exactly, since the function may sort or threshold."""
        return recording.shape(key) == tensor.shape and replay.measure(key, tensor).error <= 4 * ROUNDING

    def enter(code: CodeType, tensors: list[Any], others: list[Any]) -> Any:
        if not replay.is_watching() or replay.findings.first:
            return None
        for call in replay.step["functions"]:
            is_alike = (call["name"], call["others"], len(call["inputs"])) == (code.co_name, others, len(tensors))
            if is_alike and all(map(is_same, call["inputs"], tensors)):
                sizes = [rms(to_array(tensor)) for tensor in tensors if tensor.is_floating_point()]
                floor = 0.02 * min([1.0, *sizes])
                return lambda results: leave(code, call, results, floor)  # noqa: B023
        return None

    def leave(code: CodeType, call: dict, results: list[Any], floor: float) -> None:
        if len(results) != len(call["outputs"]):
            return
        for key, result in zip(call["outputs"], results):
            gap = replay.measure(
                key, result if isinstance(result, ms.Tensor) else np.array(result, float), "loss", floor
            )
            if not gap.agrees:
                message = "gives another result for the same arguments"
                doubt = Doubt("forward", code.co_name, message, call["body"], replay.program.lines_of(code), gap)
                doubt.kind = "function" if is_differentiating() else ""
                doubt.is_evaluation = not is_differentiating()
                replay.findings.doubt(doubt)
                return
        replay.counts["functions"] += 1

    if any(step["functions"] for step in recording.steps):
        watch_functions(replay.program, ms.Tensor, enter)
