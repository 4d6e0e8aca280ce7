"""New layers start from PyTorch's distributions, and a seed repeats their draws."""

import sys

import numpy as np
import pytest
import torch
from rules.harness import agree, convert, load_support, port_of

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


@pytest.mark.parametrize(
    "restart",
    ["torch.manual_seed(1)", "torch.set_rng_state(state)"],
)
@pytest.mark.parametrize(
    "layer",
    ["nn.Dropout()", "nn.Sequential(nn.Embedding(9, 8), nn.GRU(8, 8, 2, dropout=0.5))"],
    ids=["Dropout", "GRU"],
)
def test_a_layer_that_is_already_built_follows_the_seed(layer, restart):
    given = "ints(9, 4, 4)" if "Embedding" in layer else "torch.ones(2, 64)"
    agree(
        f"layer, given, state = {layer}, {given}, torch.get_rng_state()\n"
        f"{restart}\nfirst, second = layer(given)[0], layer(given)[0]\n"
        f"{restart}\nagain = layer(given)[0]\n"
        "torch.equal(first, again), torch.equal(first, second)"
    )


@pytest.mark.parametrize(
    ("program", "is_native"),
    [
        ("model = nn.Dropout()\n[model(x(2)) for _ in range(9)]", True),
        ("torch.manual_seed(0)\nmodel = nn.Dropout()\nmodel(x(2))", True),
        ("model = nn.Dropout()\ntorch.manual_seed(0)\nmodel(x(2))", False),
        ("torch.manual_seed(0)\nmodel = nn.Dropout()\n[model(x(2)) for _ in range(9)]", False),
        ("torch.manual_seed(0)\nmodel = nn.Dropout()\ntorch.optim.SGD([x(1)], 0.1)", False),
    ],
)
def test_dropout_is_native_unless_a_seed_needs_more(program, is_native):
    assert ("nn.Dropout(" in port_of(program)) == is_native
