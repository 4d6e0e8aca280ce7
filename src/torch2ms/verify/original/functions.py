"""Record the first calls of the program's plain functions of tensors."""

from __future__ import annotations

from collections import Counter
from types import CodeType
from typing import Any

import numpy as np
import torch

from ..functions import watch_functions
from .calls import Calls, readable
from .recorder import Recorder

_PER_STEP = 3


def install(recorder: Recorder, calls: Calls) -> None:
    counts: Counter[tuple[int, CodeType]] = Counter()

    def activity() -> tuple[int, ...]:
        return calls.count, recorder.backward_passes, recorder.draws.count, len(recorder.steps)

    def enter(code: CodeType, tensors: list[Any], others: list[Any]) -> Any:
        step, key = recorder.step, (len(recorder.steps), code)
        is_recorded = step["detailed"] or (step["calls"] and calls.is_recorded)
        if (
            not recorder.is_watching()
            or not is_recorded
            or counts[key] >= _PER_STEP
            or len(readable(tensors)) < len(tensors)
        ):
            return None
        counts[key] += 1
        inputs, before = [recorder.store(tensor) for tensor in tensors], activity()

        def leave(results: list[Any]) -> None:
            if activity() == before:
                outputs = [recorder.store(x if isinstance(x, torch.Tensor) else np.array(x, float)) for x in results]
                call = {"name": code.co_name, "inputs": inputs, "others": others, "outputs": outputs}
                step["functions"].append({**call, "body": recorder.program.lines_of(code)})

        return leave

    watch_functions(recorder.program, torch.Tensor, enter)
