"""New layers start from PyTorch's distributions, and a seed repeats their draws."""

import sys

import numpy as np
import pytest
import torch
from rules.harness import agree, convert, load_support

from torch2ms.support.modules.state import state_dict

LAYERS = [
    ("Linear", "50, 3000"),
    ("Bilinear", "5, 2, 3000"),
    ("Conv1d", "8, 3000, 3, groups=2"),
    ("Conv2d", "8, 3000, 3, groups=2"),
    ("Conv3d", "2, 3000, 2"),
    ("ConvTranspose2d", "8, 3000, 3, groups=2"),
    ("Embedding", "100, 50"),
    ("EmbeddingBag", "100, 50"),
    ("BatchNorm2d", "3"),
    ("LayerNorm", "3"),
    ("GroupNorm", "1, 3"),
    ("PReLU", "3"),
]


def built_by_port(snippet, monkeypatch):
    converted = convert(snippet)
    monkeypatch.setitem(sys.modules, "ms_support", load_support(converted.support))
    namespace = {}
    exec("\n".join(line for line in converted.text.split("\n") if "sample_inputs" not in line), namespace)
    return namespace["result"]


@pytest.mark.parametrize("spelling", ["nn.{}({})", "nn.{}({}, **{{}})"], ids=["written out", "bound at run time"])
@pytest.mark.parametrize(("name", "arguments"), LAYERS)
def test_first_weights(name, arguments, spelling, monkeypatch):
    torch.manual_seed(0)
    np.random.seed(0)
    snippet = spelling.format(name, arguments)
    wanted, gotten = eval(snippet, {"nn": torch.nn}).state_dict(), state_dict(built_by_port(snippet, monkeypatch))
    assert list(gotten) == list(wanted)
    for key, tensor in wanted.items():
        want, got = (np.quantile(values, [0.05, 0.3, 0.7, 0.95]) for values in (tensor.numpy(), gotten[key].asnumpy()))
        np.testing.assert_allclose(got, want, atol=0.1 * abs(want).max(), err_msg=key)


@pytest.mark.parametrize("layer", ["Dropout", "Dropout2d", "AlphaDropout", "RReLU"])
def test_a_seed_repeats_the_draws(layer):
    agree(
        "def draw():\n"
        "    torch.manual_seed(1)\n"
        f"    layer = nn.{layer}()\n"
        "    return layer(-torch.ones(8, 8, 2, 2)), layer(-torch.ones(8, 8, 2, 2))\n"
        "first, second = draw(), draw()\n"
        "torch.equal(first[0], second[0]), torch.equal(first[0], first[1])"
    )
