"""Make one list of operators that holds for all inputs, from traces on several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .tracing import TracedModel, TracedStep, TracedTensor, UntraceableError, members_of, needed_steps


@dataclass(frozen=True)
class TracedSize:
    """An integer that is `of.shape[axis] * scale + offset` when the model runs."""

    of: TracedTensor
    axis: int
    scale: int = 1
    offset: int = 0


class _Differs(Exception):
    pass


def generalised(traces: Sequence[TracedModel]) -> TracedModel:
    """The first trace, with each integer that differs between traces tied to a shape, and constant steps folded."""
    first = traces[0]
    for other in traces[1:]:
        for ours, theirs in zip([*first.steps, None], [*other.steps, None]):
            is_same = ours and theirs and ours.operator == theirs.operator and len(ours.results) == len(theirs.results)
            if not is_same and (step := ours or theirs):
                raise UntraceableError(f"{step.place} runs other operators for another input")
    twins = [tuple(tensors) for tensors in zip(*(trace.inputs for trace in traces))]
    for steps in zip(*(trace.steps for trace in traces)):
        _generalise_step(steps, twins)
        if steps[0].results[0].constant is None:
            twins += zip(*(step.results for step in steps))
    for outputs in zip(*(trace.outputs for trace in traces)):
        if outputs[0].constant is not None and not _are_equal(outputs):
            raise UntraceableError("one of the model's outputs is computed outside MindSpore's operators")
    return needed_steps(first)


def _generalise_step(steps: Sequence[TracedStep], twins: list[tuple[TracedTensor, ...]]) -> None:
    step = steps[0]
    settings = [repr(getattr(other.primitive, "init_attrs", None)) for other in steps]
    try:
        if len(set(settings)) > 1:
            raise _Differs
        if step.operator == "Reshape":
            _leave_one_size_free(steps)
        step.args = _merged([other.args for other in steps], twins)
    except _Differs:
        raise UntraceableError(
            f"{step.place} gives {step.operator} a value that changes with the input and is computed in Python"
        ) from None
    args = members_of(step.args)
    varies = any(isinstance(a, TracedSize) or (isinstance(a, TracedTensor) and a.constant is None) for a in args)
    for result in step.results:
        if varies:
            result.constant = None
        else:
            result.step = None


def _leave_one_size_free(steps: Sequence[TracedStep]) -> None:
    """A shape with one changing size needs no arithmetic: that size is -1."""
    shapes = [step.results[0].shape for step in steps]
    changing = [axis for axis, sizes in enumerate(zip(*shapes)) if len(set(sizes)) > 1]
    if len(changing) == 1 and 0 not in shapes[0]:
        for step in steps:
            step.args = (step.args[0], tuple(-1 if axis in changing else n for axis, n in enumerate(shapes[0])))


def _are_equal(tensors: Sequence[TracedTensor]) -> bool:
    first: Any = tensors[0].constant
    return all(
        other.shape == first.shape and np.asarray(other.constant).tobytes() == first.tobytes() for other in tensors[1:]
    )


def _merged(values: Sequence[Any], twins: list[tuple[TracedTensor, ...]]) -> Any:
    first = values[0]
    if any(type(value) is not type(first) for value in values):
        raise _Differs
    if isinstance(first, slice):
        return slice(*_merged([(value.start, value.stop, value.step) for value in values], twins))
    if isinstance(first, tuple):
        if any(len(value) != len(first) for value in values):
            raise _Differs
        return tuple(_merged(members, twins) for members in zip(*values))
    if isinstance(first, TracedTensor):
        if first.constant is None or first.name or _are_equal(values):
            return first
        if first.constant.dtype.kind == "i" and first.constant.size <= 8 and first.constant.ndim <= 1:  # a shape
            sizes = [value.constant.tolist() for value in values]
            return _merged([tuple(size) if isinstance(size, list) else size for size in sizes], twins)
        raise _Differs
    if len({repr(value) for value in values}) == 1:
        return first
    if not isinstance(first, int):
        raise _Differs
    return _size_like(values, twins)


def _size_like(values: Sequence[int], twins: list[tuple[TracedTensor, ...]]) -> TracedSize:
    """The simplest function of an earlier tensor's shape that gives each trace's value."""
    fitting = []
    for tensors in twins:
        for axis, sizes in enumerate(zip(*(tensor.shape for tensor in tensors))):
            if sizes[1] != sizes[0]:
                scale = (values[1] - values[0]) // (sizes[1] - sizes[0])
                offset = values[0] - scale * sizes[0]
                if all(size * scale + offset == value for size, value in zip(sizes, values)):
                    fitting.append(TracedSize(tensors[0], axis, scale, offset))
    if not fitting:
        raise _Differs
    return min(fitting, key=lambda size: (size.offset != 0, size.scale != 1))
