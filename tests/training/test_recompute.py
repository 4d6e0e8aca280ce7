"""Activation checkpointing frees memory, and leaves the gradients as they were."""

import subprocess
import sys

import mindspore as ms
import numpy as np
import pytest
from rules.harness import agree

from torch2ms.convert.job import convert
from torch2ms.support.training import tape
from torch2ms.support.training.recompute import activation_checkpoint

HEAD = "from torch.utils.checkpoint import checkpoint\n"
BLOCKS = {
    "one inside another": "net = same(nn.Linear(3, 3))\n"
    "def inner(a):\n    return net(a).tanh()\n"
    "checkpoint(lambda a: checkpoint(inner, a.sin(), use_reentrant=False).exp(), x(2, 3), use_reentrant=False)",
    "a tensor from outside, keywords and a dict": "b = x(3).exp()\n"
    "checkpoint(lambda a, power: {'y': (a * b) ** power}, x(3), power=2, use_reentrant=False), b * b",
    "autograd.grad": "net = same(nn.Linear(3, 3))\n"
    "y = checkpoint(lambda a: net(a).tanh(), x(2, 3), use_reentrant=False)\n"
    "torch.autograd.grad(y.sum(), net.weight), net.weight.grad",
    "a second derivative": "a = x(3)\ny = checkpoint(lambda a: a.sin() * a, a, use_reentrant=False)\n"
    "torch.autograd.grad(y.sum(), a, create_graph=True)",
    "two passes": "norm, a = nn.BatchNorm1d(3), x(5, 3)\ny = checkpoint(norm, a, use_reentrant=False)\n"
    "y[0].sum().backward(retain_graph=True)\ny[1].sum().backward()\na.grad, norm.running_mean",
    "dropout": "a = torch.ones(200, requires_grad=True)\n"
    "y = checkpoint(nn.Sequential(nn.Dropout(), nn.Dropout()), a, use_reentrant=False)\n"
    "state = torch.get_rng_state()\ny.sum().backward()\n"
    "torch.equal(a.grad, y.detach()), torch.equal(state, torch.get_rng_state())",
}


@pytest.mark.filterwarnings("error:TM604")
@pytest.mark.parametrize("name", BLOCKS)
def test_gradients(name):
    agree(HEAD + BLOCKS[name])


def test_a_block_with_native_dropout_keeps_its_mask():
    tape.start_tape()
    ones = tape.requires_grad_(ms.Tensor(np.ones(200, np.float32)))
    with pytest.warns(UserWarning, match="TM604"):
        result = activation_checkpoint(ms.nn.Dropout(p=0.5).set_train(), ones)
    tape.backward(result.sum())
    assert tape.grad(ones).tolist() == result.tolist()


DEEP = f"""\
import re
import sys
import torch
{HEAD}
def block(value):
    for _ in range(8):
        value = value.tanh()
    return value

value = start = torch.ones(2000, 1000, requires_grad=True)
for _ in range(8):
    value = checkpoint(block, value, use_reentrant=False) if sys.argv[1:] else block(value)
value.sum().backward()
print(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1], start.grad[0, 0].item())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_activations_are_freed(tmp_path):
    (tmp_path / "deep.py").write_text(DEEP)
    convert(tmp_path / "deep.py", tmp_path / "port")
    (plain, wanted), (checkpointed, gradient) = (
        subprocess.check_output([sys.executable, tmp_path / "port" / "deep.py", *flag], text=True).split()
        for flag in ([], ["checkpoint"])
    )
    assert gradient == wanted
    assert int(plain) - int(checkpointed) > 32 * 8000, "of 64 activations of 8 MB, at most 16 are needed at once"
