"""How much of a difference in a layer's output is rounding."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np

from ..compare import DRIFT, ROUNDING, Gap, measure, rms
from ..tracing import LOSS_NAME, leaves
from . import cells as view
from .matches import Frame
from .private import no_grad
from .replay import Replay
from .tensors import like, overwrite, to_array

_SMALL = 64


def output_gap(replay: Replay, frame: Frame, key: str, tensor: Any, is_shallow: bool) -> Gap:
    """A few numbers may be small by cancellation, so they are measured against the input too."""
    is_few = tensor.size < _SMALL and frame.inputs and frame.inputs[0].is_floating_point()
    floor = min(0.02 * rms(to_array(frame.inputs[0])), 1.0) if is_few else 0.0
    is_loss = tensor.size == 1 or LOSS_NAME.search(type(frame.cell).__name__)
    kind = "whole model" if is_shallow else "loss" if is_loss else "forward"
    gap = replay.measure(key, tensor, kind, floor if floor == floor else 0.0)
    if frame.gap is not None and frame.gap.agrees:
        gap.allowed += 4 * min(frame.gap.error, DRIFT)
    return gap


def allow_for_rounding(replay: Replay, frame: Frame, gaps: list[Gap], outputs: list[Any], again: Callable) -> None:
    """Measure how much this layer magnifies rounding, by shaking the last bit of its input."""
    cell, first = frame.cell, frame.inputs[0] if frame.inputs else None
    is_plain = view.is_library(type(cell)) and not view.children(cell) and all(gap.error < 0.05 for gap in gaps)
    if not is_plain or first is None or first.dtype != ms.float32 or any(first is tensor for tensor in outputs):
        return
    kept = {name: to_array(tensor).copy() for name, tensor in view.own_tensors(cell).items()}
    values = to_array(first)
    shaken = like(first, values * (1 + ROUNDING * np.random.mtrand.RandomState(0).choice([-1, 1], values.shape)))
    try:
        with replay.pause(), no_grad():
            others = leaves(again(shaken), ms.Tensor)
    except TypeError:  # the input was given by keyword
        return
    for name, tensor in view.own_tensors(cell).items():
        overwrite(tensor, kept[name])
    for gap, other in zip(gaps, others):
        if (noise := measure(gap.actual, to_array(other), 0.0).error) < 0.05:
            gap.allowed += 16 * noise
