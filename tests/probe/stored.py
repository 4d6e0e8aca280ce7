"""What PyTorch gives for each sample that `probe` runs. Run as a script, this brings the shipped file in step."""

import json
import sys

import pytest
import torch
from rules import references

from torch2ms.probe import outcomes, samples


class PyTorch:
    """`outcomes.Framework`."""

    def tensor(self, array, is_leaf=False):
        return torch.from_numpy(array).requires_grad_(is_leaf)

    def is_tensor(self, value):
        return isinstance(value, torch.Tensor)

    def is_dtype(self, value):
        return isinstance(value, torch.dtype)

    def array(self, tensor):
        tensor = tensor.detach().to_dense().resolve_conj().resolve_neg()
        return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy().copy()

    def weights(self, module):
        return module.state_dict()

    def load(self, module, weights):
        module.load_state_dict(weights, strict=False)
        return module.named_parameters()

    def has_history(self, tensor):
        return tensor.requires_grad

    def backward(self, tensors, gradients):
        torch.autograd.backward(tensors, [gradient.to(tensor.dtype) for tensor, gradient in zip(tensors, gradients)])

    def gradient(self, leaf):
        return leaf.grad

    def run(self, sample, describe=None):
        torch.manual_seed(0)
        with torch.enable_grad(), pytest.MonkeyPatch.context() as patch:
            references.install(patch)
            return outcomes.outcome_of(samples.program_of(sample), self, outcomes.Inputs(self.tensor), describe)


def current(stored, texts, run):
    """An entry that still holds is left as it is, so that rounding on another machine changes no file."""
    results = {}
    for sample in texts:
        key, outcome = samples.key_of(sample), run(sample)
        results[key] = stored[key] if key in stored and not outcomes.difference(outcome, stored[key]) else outcome
    return results


def write(file, results):
    file.write_text("".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in sorted(results.items())))


def probed_samples():
    return dict.fromkeys(sample for each in samples.probed().values() for sample in each)


if __name__ == "__main__":
    before = samples.stored_results()
    write(samples.RESULTS, results := current(before, probed_samples(), PyTorch().run))
    print(f"{len(results)} results, {sum(results[key] is not before.get(key) for key in results)} new", file=sys.stderr)
