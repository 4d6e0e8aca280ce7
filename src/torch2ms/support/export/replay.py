"""Inputs for tracing and replay, and the comparison that an exported file must pass."""

from __future__ import annotations

import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import mindspore as ms
import numpy as np
from mindspore import nn

from ..internals import _unrecorded
from .generalising import generalised
from .tracing import ExportError, TracedModel, layer_at, output_tensors, trace_model

#: The largest difference from the live model that a file may show, as a share of the output's largest value.
REPLAY_TOLERANCE = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-4}

#: For each input, the name of each axis whose size may change.
DynamicAxes = Sequence[Mapping[int, str]]


@contextmanager
def evaluation_mode(model: nn.Cell) -> Iterator[None]:
    modes = [(cell, cell.training) for _, cell in model.cells_and_names()]
    model.set_train(False)
    try:
        yield
    finally:
        for cell, mode in modes:  # parents come first, so each child has the last word
            cell.set_train(mode)


def varied_inputs(inputs: Sequence[np.ndarray], axes: DynamicAxes, turn: int) -> list[np.ndarray]:
    """Inputs with other values, drawn from the given ones. Each `turn` gives the dynamic axes other sizes."""
    random = np.random.default_rng(turn)
    names = list(dict.fromkeys(name for named in axes for name in named.values()))
    varied = []
    for array, named in zip(inputs, axes):
        for axis, name in named.items():
            size, index = array.shape[axis], names.index(name)
            batches = (max(size, 2), max(size, 2) + 1, max(size, 2) + 3, 1, 2 * size + 5)
            wanted = batches[turn] if index == 0 else size * (1 + (turn * index + turn // 2) % 3)
            array = np.take(array, np.arange(wanted) % size, axis)
        if array.dtype.kind == "f":
            array = (array * random.uniform(0.5, 1, array.shape) + array.mean() * random.uniform(0, 0.1)).astype(
                array.dtype
            )
        elif array.ndim and turn:
            array = np.roll(array, turn, -1)
        varied.append(np.asarray(array, order="C"))
    return varied


def live_outputs(model: nn.Cell, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    try:
        with _unrecorded():
            tensors = output_tensors(model(*(ms.Tensor(array) for array in inputs)))
        return [tensor.asnumpy().copy() for tensor in tensors]
    except ExportError:
        raise
    except Exception as error:
        place = layer_at(list(traceback.walk_tb(error.__traceback__))[::-1], model)
        shapes = ", ".join("x".join(map(str, array.shape)) for array in inputs)
        raise ExportError(f"{place} fails on inputs of {shapes}: {error_summary(error)}") from error


def error_summary(error: BaseException) -> str:
    """MindSpore's message without its call stacks."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith("-")]
    return (lines[0] if lines else type(error).__name__)[:400]


def replay_samples(model: nn.Cell, inputs: Sequence[np.ndarray], axes: DynamicAxes) -> list[tuple[list, list]]:
    """Inputs with the live model's outputs: those given, and two that no trace sees."""
    batches = [list(inputs), varied_inputs(inputs, axes, 3), varied_inputs(inputs, axes, 4)]
    samples = [(batch, live_outputs(model, batch)) for batch in batches]
    if not samples[0][1]:
        raise ExportError("the model returns no tensor")
    if output_difference(samples[0][1], live_outputs(model, inputs))[1]:
        steps = trace_model(model, inputs).steps
        drawn = [s for s in steps if any(word in s.operator for word in ("Normal", "Uniform", "Rand", "Drop", "Bern"))]
        place = drawn[0].place if drawn else "the model"
        raise ExportError(f"{place} gives another result on each call, even in evaluation mode")
    return samples


def general_trace(model: nn.Cell, inputs: Sequence[np.ndarray], axes: DynamicAxes) -> TracedModel:
    turns = range(3 if any(axes) else 2)
    try:
        return generalised([trace_model(model, varied_inputs(inputs, axes, turn)) for turn in turns])
    except ExportError:
        raise
    except Exception as error:
        place = layer_at(list(traceback.walk_tb(error.__traceback__))[::-1], model)
        raise ExportError(f"{place} cannot be traced: {error_summary(error)}") from error


def output_difference(wanted: Sequence[np.ndarray], got: Sequence[np.ndarray]) -> tuple[float, str]:
    """The largest relative difference, and what is wrong if anything is."""
    if len(wanted) != len(got):
        return np.inf, f"there are {len(got)} outputs instead of {len(wanted)}"
    largest = 0.0
    for index, (want, have) in enumerate(zip(wanted, got)):
        if (want.shape, want.dtype) != (have.shape, have.dtype):
            return np.inf, f"output {index} is {have.dtype}{list(have.shape)} instead of {want.dtype}{list(want.shape)}"
        differs = (want != have) & ~(np.isnan(want) & np.isnan(have))  # NaN counts as equal to NaN
        if differs.any():
            scale = np.abs(want[np.isfinite(want)].astype(complex)).max(initial=0) or 1.0
            error = float(np.abs(want[differs].astype(complex) - have[differs]).max() / scale)
            if not error <= REPLAY_TOLERANCE.get(want.real.dtype.name, 0):
                return error, f"output {index} is off by {error:.2g} of its scale"
            largest = max(largest, error)
    return largest, ""
