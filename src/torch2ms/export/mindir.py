"""Write MindIR, and replay it.

Graph mode refuses much that runs eagerly, so the file is made from a trace, as a Cell of plain operators. A model
whose work depends on its input's values has no trace, and is compiled from its own source instead.
"""

from __future__ import annotations

import importlib.util
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import mindspore as ms
from mindspore import nn

from ..support.export.replay import DynamicAxes, error_summary, general_trace, output_difference
from ..support.export.tracing import ExportError, TracedModel, output_tensors
from .straight_cell import StraightCell

Samples = Sequence[tuple[list, list]]


def write_mindir(cell: nn.Cell, samples: Samples, axes: DynamicAxes, path: Path) -> float:
    """Gives the file's largest difference from the samples."""
    try:
        return _write_trace(general_trace(cell, samples[0][0], axes), samples, axes, path)
    except ExportError as fault:
        return _write_source(fault, cell, samples, axes, path)


def _write_source(fault: ExportError, cell: nn.Cell, samples: Samples, axes: DynamicAxes, path: Path) -> float:
    try:
        return _write(cell, samples, axes, path)
    except Exception as error:
        raise ExportError(f"{fault}; compiling the model's source fails too: {error_summary(error)}") from error


def _write_trace(model: TracedModel, samples: Samples, axes: DynamicAxes, path: Path) -> float:
    straight = StraightCell(model)
    file = path.with_name("traced.py")  # the compiler reads source from files
    file.write_text(straight.source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(f"_torch2ms_traced_{id(straight)}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(straight.source, file, "exec"), vars(module))
    try:
        return _write(module.Traced(straight.members), samples, axes, path)
    except Exception as error:
        lines = [int(number) for number in re.findall(r"traced\.py:(\d+)", str(error))]
        steps = [straight.steps[line] for line in lines if line in straight.steps]
        steps += [step for step in model.steps if re.search(rf"\b{step.operator}\b", error_summary(error))]
        place = f"{steps[0].place} runs {steps[0].operator}, which" if steps else "the model"
        raise ExportError(f"{place} does not replay from MindIR: {error_summary(error)}") from error


def _write(cell: nn.Cell, samples: Samples, axes: DynamicAxes, path: Path) -> float:
    inputs = [ms.Tensor(array) for array in samples[0][0]]
    for index, named in enumerate(axes):
        if named:
            shape = [None if axis in named else size for axis, size in enumerate(inputs[index].shape)]
            inputs[index] = ms.Tensor(shape=shape, dtype=inputs[index].dtype)
    level = ms.get_context("jit_syntax_level")
    try:
        ms.export(cell, *inputs, file_name=str(path), file_format="MINDIR")
    finally:
        ms.set_context(jit_syntax_level=level)
    if not path.exists():
        raise ExportError("its weights are over the 1 GB that one MindIR file holds")
    replayed, largest = nn.GraphCell(ms.load(str(path))), 0.0
    for given, wanted in samples:
        got = [tensor.asnumpy() for tensor in output_tensors(replayed(*map(ms.Tensor, given)))]
        difference, fault = output_difference(wanted, got)
        if fault:
            raise ExportError(f"for a first input of {list(given[0].shape)}, {fault}")
        largest = max(largest, difference)
    return largest
