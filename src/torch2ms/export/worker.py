"""The MindSpore side of `export`."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn

from ..diagnostics import Torch2msError
from ..specs import make_inputs
from ..support.checkpoint.errors import checkpoint_errors
from ..support.checkpoint.tensors import tensor_from_stored
from ..support.export.onnx_file import checked_onnx, onnx_names
from ..support.export.replay import evaluation_mode, general_trace, replay_samples
from ..support.export.tracing import ExportError, left_out_of
from ..support.memory import _store
from ..support.tuning import tune_cpu
from ..weights.ckpt import Ckpt
from ..weights.convert import read_checkpoint, source_file, state_dict_of
from ..weights.layout import build_cell, slots_of
from ..weights.matching import pair_keys, unpaired
from ..weights.worker import report, serve
from .mindir import write_mindir


def load_weights(cell: nn.Cell, path: Path) -> None:
    """Fill the model from a checkpoint of either framework, which must fit it exactly."""
    tensors = dict(slots_of(cell))
    with ExitStack() as files:
        content = read_checkpoint(source_file(path), files)
        with checkpoint_errors(path):
            state = state_dict_of(content, list(tensors)) if isinstance(content, Ckpt) else content
            pairs = pair_keys(state.tensors, list(tensors))
            faults = [
                found.message for found in unpaired(state.tensors, pairs, list(tensors)) if found.code.code == "TM302"
            ]
            if faults:
                raise Torch2msError(
                    f"{path}: {faults[0]}" + (f", nor for {len(faults) - 1} more" if faults[1:] else "")
                )
            for key, slot in pairs.items():
                value = tensor_from_stored(state.tensors[key]).astype(tensors[slot].dtype)
                _store(tensors[slot], value.reshape(slot.shape))


def export_cell(cell: nn.Cell, inputs: Sequence[np.ndarray], kind: str, folder: Path, dynamic_batch: bool) -> dict:
    """Write `model.<kind>` and `samples.npz` in `folder`. Gives what the manifest says of them."""
    if dynamic_batch and not inputs[0].ndim:
        raise ExportError("a dynamic batch needs a first input with at least one axis")
    axes = [{0: "batch"} if dynamic_batch and array.shape[:1] == inputs[0].shape[:1] else {} for array in inputs]
    names = onnx_names(None, len(inputs), list(inspect.signature(cell.construct).parameters), "input")
    with evaluation_mode(cell):
        samples = replay_samples(cell, inputs, axes)
        left_out = left_out_of(cell(*map(ms.Tensor, inputs)))
        outputs = onnx_names(None, len(samples[0][1]), [], "output")
        if kind == "onnx":
            content, difference = checked_onnx(general_trace(cell, inputs, axes), samples, axes, names, outputs)
            (folder / "model.onnx").write_bytes(content)
        else:
            difference = write_mindir(cell, samples, axes, folder / "model.mindir")
    arrays: dict[str, Any] = {}
    for index, (given, wanted) in enumerate(samples):
        arrays.update({f"{index}/inputs/{name}": array for name, array in zip(names, given)})
        arrays.update({f"{index}/outputs/{name}": array for name, array in zip(outputs, wanted)})
    np.savez(folder / "samples.npz", **arrays)
    return {
        "mindspore": ms.__version__,
        "inputs": _described(names, [given for given, _ in samples]),
        "outputs": _described(outputs, [wanted for _, wanted in samples]),
        **({"left_out": list(map(str, left_out))} if left_out else {}),
        "sample_count": len(samples),
        "difference": difference,
    }


def _described(names: Sequence[str], samples: Sequence[Sequence[np.ndarray]]) -> list[dict[str, Any]]:
    """Each tensor's name, type and shape; a size that differs between the samples is null."""
    return [
        {
            "name": name,
            "dtype": arrays[0].dtype.name,
            "shape": [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*(array.shape for array in arrays))],
        }
        for name, *arrays in zip(names, *samples)
    ]


def _job(model: str, kind: str, folder: str, inputs: list[str], weights: str | None, dynamic_batch: bool) -> dict:
    tune_cpu()
    report(progress="building the model")
    cell = build_cell(model)
    if weights is not None:
        load_weights(cell, Path(weights))
    report(progress=f"exporting {type(cell).__name__}")
    try:
        return export_cell(cell, make_inputs(inputs), kind, Path(folder), dynamic_batch)
    except ExportError as error:
        raise Torch2msError(f"cannot export: {error}") from error


if __name__ == "__main__":
    serve(_job)
