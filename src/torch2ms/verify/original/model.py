"""Record one model on given inputs, with no script. Each case is a step."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch

from ... import specs
from ..recording import Record
from ..tracing import leaves
from .recorder import Recorder
from .tensors import to_array

_LARGE, _FGSM_STEP = 1000.0, 0.03


def run(recorder: Recorder) -> None:
    job = recorder.job
    model = specs.build_model(specs.parse_model(job["model"], Path.cwd()))
    if not isinstance(model, torch.nn.Module):
        is_cell = any(kind.__module__.startswith("mindspore.") for kind in type(model).__mro__)
        found = "MindSpore Cell: name the PyTorch project first" if is_cell else f"{type(model).__name__}, not a module"
        recorder.session.answer({"refusal": f"--model {job['model']} gives a {found}"})
    with np.load(job["inputs"]) as file:
        inputs = [file[name] for name in file.files]
    cases = recorder.run["cases"] = []
    job["steps"] = 100

    def case(name: str, arrays: list[np.ndarray], training: bool = False, grad: bool = False) -> list[Any]:
        if cases:
            recorder.turn(is_forced=True)
        model.train(training)
        record = {"name": name, "training": training, "inputs": [recorder.store(array) for array in arrays]}
        tensors = [torch.tensor(array, requires_grad=grad and array.dtype.kind == "f") for array in arrays]
        try:
            with torch.set_grad_enabled(grad):
                outputs = leaves(model(*(tensor.clone() for tensor in tensors)), torch.Tensor)
        except Exception as error:
            if not cases:
                raise
            recorder.run["notes"].append(f"The original cannot run the case '{name}': {str(error).splitlines()[:1]}")
            recorder.step.update(calls=[], dropouts=[], functions=[])
            cases.append(None)
            return []
        record["outputs"] = [recorder.store(output) for output in outputs]
        cases.append(record | (_backward(recorder, model, tensors, outputs) if grad else {}))
        return [tensor.grad for tensor in tensors]

    gradients = case("evaluation", inputs, grad=True)
    case("training", inputs, training=True, grad=True)
    case("evaluation after training", inputs)
    if job["stress"]:
        for name, arrays in _hard_inputs(inputs, gradients).items():
            case(name, arrays)


def _backward(recorder: Recorder, model: Any, inputs: list[Any], outputs: list[Any]) -> Record:
    """Differentiate a weighted sum of the outputs; a plain sum has no gradient through softmax or a norm."""
    random = np.random.default_rng(0)
    weights = {
        place: torch.tensor(random.standard_normal(tuple(output.shape))).to(output)
        for place, output in enumerate(outputs)
        if output.requires_grad and output.is_floating_point()
    }
    if not weights:
        return {}
    model.zero_grad()
    try:
        torch.autograd.backward([outputs[place] for place in weights], list(weights.values()))
    except RuntimeError as error:
        note = f"The original has no gradients to compare: {str(error).partition(':')[0][:200]}."
        recorder.run["notes"] += [note] * (note not in recorder.run["notes"])
        return {}
    finally:
        recorder.step["losses"].clear()
    return {
        "weights": {place: recorder.store(weight) for place, weight in weights.items()},
        "gradients": {place: recorder.store(x.grad) for place, x in enumerate(inputs) if x.grad is not None},
    }


def _hard_inputs(inputs: list[np.ndarray], gradients: list[Any]) -> dict[str, list[np.ndarray]]:
    def attacked(array: np.ndarray, gradient: Any) -> np.ndarray:
        if gradient is None:
            return array
        return (array + _FGSM_STEP * (array.std() or 1.0) * np.sign(to_array(gradient))).astype(array.dtype)

    batch = inputs[0].shape[:1]
    cases = {
        "zeros": [np.zeros_like(array) for array in inputs],
        "large values": [np.asarray(x * x.dtype.type(_LARGE)) if x.dtype.kind == "f" else x for x in inputs],
        "a batch of one": [array[:1] if batch and array.shape[:1] == batch else array for array in inputs],
    }
    if any(gradient is not None for gradient in gradients):
        cases["FGSM"] = [attacked(array, gradient) for array, gradient in zip(inputs, gradients)]
    return cases
