"""Record the first calls of the program's plain functions of tensors."""

from __future__ import annotations

from collections import Counter
from types import CodeType
from typing import Any

import numpy as np
import torch

from ..functions import numbers_of, symbols_of, watch_functions
from .calls import Calls
from .recorder import Recorder
from .tensors import is_readable, size_of

#: The calls of one function in one step: if its arguments are large, and if they are small.
_PER_STEP, _SMALL_PER_STEP, _SMALL_BYTES = 3, 24, 2**16


def install(recorder: Recorder, calls: Calls) -> None:
    counts: Counter[tuple[int, CodeType]] = Counter()

    def activity() -> tuple[int, ...]:
        return calls.count, recorder.backward_passes, recorder.draws.count, len(recorder.steps)

    def enter(code: CodeType, tensors: list[Any], others: list[Any]) -> Any:
        step, key = recorder.step, (len(recorder.steps), code)
        if not recorder.is_watching() or not (recorder.holds_training or calls.is_deep):
            return None
        if not all(map(is_readable, tensors)) or counts[key] >= (
            _PER_STEP if size_of(tensors) > _SMALL_BYTES else _SMALL_PER_STEP
        ):
            return None
        counts[key] += 1
        inputs, before = [recorder.store(tensor) for tensor in tensors], activity()

        def leave(result: Any) -> None:
            numbers, symbols = numbers_of(result, torch.Tensor), symbols_of(result)
            if activity() == before and (numbers or symbols is not None):
                outputs = [recorder.store(x if isinstance(x, torch.Tensor) else np.array(x, float)) for x in numbers]
                call = {
                    "name": code.co_name,
                    "inputs": inputs,
                    "others": others,
                    "outputs": outputs,
                    "symbols": symbols,
                }
                step["functions"].append({**call, "body": recorder.program.lines_of(code)})

        return leave

    watch_functions(recorder.tracer, enter)
