"""What real torchvision gives for each sample, kept in a file so that ports are compared with it where it is absent.

Run as a script, this checks the file against torchvision, and brings it in step with the samples. An entry depends on
the sample's text alone: inputs and weights come from seeds.
"""

import base64
import hashlib
import json
import math
import zlib
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
import torch
from PIL import Image
from rules import harness

from torch2ms import rules
from torch2ms.support.modules.members import named_parameters
from torch2ms.support.modules.state import load_state_dict, state_dict
from torch2ms.support.training import tape

FILE = Path(__file__).parents[1] / "data" / "torchvision-results.jsonl"
#: Of a larger array, only this many values are kept, drawn from all over it.
MOST_VALUES = 600

#: The rules' samples of whole networks show their keys and shapes. These show what they compute.
_NETWORKS = {
    name: f"same(torchvision.models.{name}(num_classes=3)).eval()(x(1, 3, 64, 64).detach()).detach()"
    for name in ("resnet18", "mobilenet_v2", "mobilenet_v3_small")
}
SAMPLES = _NETWORKS | {
    f"{rule.api}-{number}": sample
    for family in rules.families().values()
    for rule in family
    for number, sample in enumerate(rule.samples)
    if "torchvision" in sample
}


def key_of(sample):
    return hashlib.sha256(sample.encode()).hexdigest()[:16]


def read():
    return dict(map(json.loads, FILE.read_text("utf-8").splitlines())) if FILE.exists() else {}


def _packed(kind, array):
    values = array.ravel()
    if values.size > MOST_VALUES:
        values = values[np.random.RandomState(0).randint(values.size, size=MOST_VALUES)]
    data = base64.b85encode(zlib.compress(values.tobytes())).decode()
    return {"kind": kind, "shape": list(array.shape), "dtype": array.dtype.str, "values": data}


def _values(packed):
    return np.frombuffer(zlib.decompress(base64.b85decode(packed["values"])), packed["dtype"])


def _described(value):
    """In JSON's terms, which are the same for both frameworks."""
    if isinstance(value, torch.Tensor | ms.Tensor):
        return _packed(f"{harness._dtype_name(value.dtype)} tensor", harness._array(value))
    if isinstance(value, np.ndarray):
        return _packed("array", value)
    if isinstance(value, Image.Image):
        return {**_packed(f"{value.mode} image", np.asarray(value)), "crc": zlib.crc32(value.tobytes())}
    if isinstance(value, torch.dtype | ms.Type):
        return harness._dtype_name(value)
    return value if isinstance(value, int | float | str | None) else repr(value)


def _seeded(state):
    """Weights that keep a signal's size through many layers."""
    weights = {}
    for name, tensor in state.items():
        shape, noise = tuple(tensor.shape), np.random.RandomState(zlib.crc32(name.encode()))
        if len(shape) > 1:
            weights[name] = noise.uniform(-2, 2, shape) / math.sqrt(math.prod(shape[1:]))
        elif shape:
            weights[name] = noise.uniform(-0.2, 0.2, shape) + name.endswith(("weight", "var"))
    return {name: np.asarray(array, "float32") for name, array in weights.items()}


def _resize_across_then_down(image, size, resample, resize=Image.Image.resize):
    """Pillow rounds between the two axes, and its releases take them in different orders."""
    return resize(resize(image, (size[0], image.height), resample), size, resample)


def _outcome(inputs, text, support, parameters_of, tracks, backward, gradient_of):
    """The result, and the gradients of a weighted sum of it."""
    modules = []

    def same(module):
        inputs.leaves |= {f"{name} of module {len(modules)}": leaf for name, leaf in parameters_of(module)}
        modules.append(module)
        return module

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Image.Image, "resize", _resize_across_then_down)
        leaves = harness._flatten(inputs.run(text, same, support))
    outcome = {"paths": zlib.crc32(repr([path for path, _ in leaves]).encode())}
    outcome["result"] = [_described(value) for _, value in leaves]
    tensors = [value for _, value in leaves if isinstance(value, torch.Tensor | ms.Tensor)]
    if live := [tensor for tensor in tensors if tracks(tensor) and tensor.numel()]:
        weights = [np.random.RandomState(1).uniform(0.5, 1.5, tensor.shape) for tensor in live]
        backward(live, [inputs.from_numpy(np.asarray(weight, "float32")) for weight in weights])
    for name, leaf in inputs.leaves.items():
        if (gradient := gradient_of(leaf)) is not None and (array := harness._array(gradient)).any():
            outcome[f"gradient of {name}"] = _packed("gradient", array.ravel())
    return outcome


def by_torchvision(sample):
    def parameters_of(module):
        weights = {name: torch.from_numpy(array) for name, array in _seeded(module.state_dict()).items()}
        module.load_state_dict(weights, strict=False)
        return module.named_parameters()

    torch.manual_seed(0)
    inputs, text = harness._Inputs(torch.from_numpy, torch.Tensor.requires_grad_), harness._program(sample)
    return _outcome(
        inputs, text, None, parameters_of, lambda t: t.requires_grad, torch.autograd.backward, lambda t: t.grad
    )


def by_the_port(sample):
    def parameters_of(cell):
        load_state_dict(cell, _seeded(state_dict(cell)), strict=False)
        return named_parameters(cell)

    converted = harness.convert(sample)
    assert not [found for found in converted.diagnostics if not found.is_note], converted.diagnostics
    ms.set_seed(0)
    tape.start_tape()
    tape.switch_grad(True)
    inputs, support = harness._Inputs(ms.Tensor, tape.requires_grad_), harness.load_support(converted.support)
    return _outcome(inputs, converted.text, support, parameters_of, tape.requires_grad, tape.backward, tape.grad)


def assert_same(got, want, path="the outcome"):
    """With the harness's tolerances."""
    if isinstance(want, dict) and "values" in want:
        assert isinstance(got, dict) and {**got, "values": ""} == {**want, "values": ""}, f"{path}: another kind"
        ours, theirs = _values(got), _values(want)
        if theirs.dtype.kind not in "fc":
            return np.testing.assert_array_equal(ours, theirs, err_msg=path)
        scale = float(np.abs(theirs).max(initial=1)) if want["kind"] == "gradient" else 1
        np.testing.assert_allclose(ours, theirs, harness.RTOL, harness.ATOL * scale, err_msg=path)
    elif isinstance(want, dict):
        for key in got.keys() | want.keys():
            if key.startswith("gradient") and not (key in got and key in want):  # the other is zero
                np.testing.assert_allclose(_values(got.get(key) or want[key]), 0, atol=harness.ATOL, err_msg=key)
            else:
                assert_same(got[key], want[key], key)
    elif isinstance(want, list):
        assert len(got) == len(want), path
        for index, (ours, theirs) in enumerate(zip(got, want)):
            assert_same(ours, theirs, f"{path}[{index}]")
    else:
        close = pytest.approx(want, rel=harness.RTOL, abs=harness.ATOL) if isinstance(want, float) else want
        assert got == close, f"{path}: want {want!r}, got {got!r}"


def main():
    """An entry that still holds is left as it is, so that rounding on another machine changes no file."""
    stored, results = read(), {}
    for name, sample in SAMPLES.items():
        key, outcome = key_of(sample), by_torchvision(sample)
        results[key] = stored.get(key, outcome)
        try:
            assert_same(outcome, results[key])
        except AssertionError as error:
            raise SystemExit(f"{name}: torchvision no longer gives entry {key} of {FILE.name}: {error}") from None
    FILE.write_text("".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in sorted(results.items())))
    print(f"{len(results.keys() & stored)} results checked, {len(results.keys() - stored)} added")


if __name__ == "__main__":
    main()
