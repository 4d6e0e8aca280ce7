"""The saved form of a generator's state, and the independence of seeded draws."""

from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
import torch
from rules.harness import agree

from torch2ms.support.tensors.sampling import randperm
from torch2ms.support.tensors.seeding import Generator

SAVED = Path(__file__).parents[1] / "data" / "formats" / "random-state-1.json"


def test_a_state_of_version_1_still_loads():
    generator = Generator().set_state(ms.Tensor(np.fromfile(SAVED, np.uint8)))
    assert generator.initial_seed() == 7
    wanted = torch.randperm(12, generator=torch.Generator().manual_seed(7))
    assert randperm(12, generator=generator).tolist() == wanted.tolist()


def test_a_state_saved_by_pytorch_is_a_seed_and_any_other_is_refused():
    states = [ms.Tensor(torch.Generator().manual_seed(seed).get_state().numpy()) for seed in (1, 1, 2)]
    with pytest.warns(UserWarning, match="draws other numbers"):
        first, again, other = (randperm(12, generator=Generator().set_state(state)).tolist() for state in states)
    assert first == again != other
    with pytest.raises(RuntimeError, match="not saved by a port"):
        Generator().set_state(states[0][:100])


DRAWS = {
    "rand": "torch.rand(n)",
    "rand_like": "torch.rand_like(torch.ones(n))",
    "randn": "torch.randn(n)",
    "randn_like": "torch.randn_like(torch.ones(n))",
    "randint": "torch.randint(1000, (n,))",
    "dropout": "F.dropout(torch.ones(n))",
    "multinomial": "torch.multinomial(torch.ones(50), n, True)",
    "without replacement": "torch.multinomial(torch.ones(n), n).argsort()",
    "poisson": "torch.poisson(torch.ones(n) * 3)",
}


def test_functions_draw_independently_under_a_seed():
    agree(
        f"torch.manual_seed(5)\nn = 4000\ndraws = [{', '.join(DRAWS.values())}]\n"
        "np.abs(np.corrcoef([draw.double().numpy() for draw in draws])) > 0.1"
    )


def test_the_streams_of_python_and_numpy_are_left_alone():
    agree(
        "import random\nrandom.seed(1)\nnp.random.seed(2)\ntorch.manual_seed(3)\n"
        "layers = nn.Embedding(4, 3), nn.LSTM(3, 3), nn.Conv2d(1, 1, 1), nn.Linear(3, 3)\n"
        "[float(weight.sum()) for layer in layers for weight in layer.parameters()]\n"
        "random.random(), np.random.rand(3)"
    )


def test_first_weights_follow_the_seed_beside_numpy():
    agree(
        "def weights(seed):\n    np.random.seed(0)\n    np.random.rand()\n    torch.manual_seed(seed)\n"
        "    return torch.cat([nn.Embedding(2, 3).weight, nn.GRU(3, 1).weight_ih_l0, nn.Linear(3, 2).weight])\n"
        "a, b, c = weights(1), weights(1), weights(2)\ntorch.equal(a, b), (a == c).any()"
    )
