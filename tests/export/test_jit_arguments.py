"""Compiled code with containers of tensors, with changing shapes, and with the faster operators for a CPU."""

from collections import namedtuple

import mindspore as ms
import pytest
from export.test_jit import assert_same_results, tape  # noqa: F401 (a fixture)
from mindspore import nn, ops

from torch2ms.support import compiling

pytestmark = pytest.mark.filterwarnings("error:TM352")


@pytest.fixture
def compiled_calls(monkeypatch):
    """The arguments of each call that ran as a graph."""
    calls = []

    def counting(function):
        return lambda *args: calls.append(args) or function(*args)

    monkeypatch.setattr(ms, "jit", counting)
    return calls


def test_later_shapes_are_compiled_if_they_come_back_and_up_to_a_limit(compiled_calls, monkeypatch):
    monkeypatch.setattr(compiling, "_FIRST_SHAPES", 2)
    monkeypatch.setattr(compiling, "_MOST_SHAPES", 3)
    double = compiling.jit(lambda x: x * 2)
    lengths = [1, 2, 3, 4, 1, 4, 3, 3]
    assert [double(ops.ones(n)).sum().item() for n in lengths] == [2 * n for n in lengths]
    assert [len(x) for (x,) in compiled_calls] == [1, 2, 1, 4]


def test_a_named_tuple_runs_eagerly(compiled_calls):
    scale = compiling.jit(lambda pair: pair[0] * pair[1])
    assert scale(namedtuple("Pair", "x y")(ms.Tensor(2.0), 3)).item() == 6 and not compiled_calls
    assert scale((ms.Tensor(2.0), 4)).item() == 8 and len(compiled_calls) == 1


CONTAINERS = """\
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(2))

    def forward(self, past, batch, sizes=()):
        return past[0][0] * past[0][1] * self.scale + batch["x"] * sizes[1] + len(batch["none"])

model, results = Net(), []
for step in range(3):
    leaf = torch.full((2,), step + 1.0, requires_grad=True)
    output = model([(leaf * 2, leaf + 1)], {"x": leaf * 5, "y": None, "none": []}, sizes=(2, 3))
    output.sum().backward()
    results += [output.detach().numpy(), leaf.grad.numpy()]
results.append(model.scale.grad.numpy())
"""
OPERATORS = """\
import torch
import torch.nn.functional as F
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.pool, self.overlapping, self.gelu = nn.MaxPool2d(2), nn.MaxPool2d(3, 1), nn.GELU()

    def forward(self, x):
        pooled = F.max_pool2d(x, 2), F.max_pool2d(x, 4), F.max_pool2d(x, (2, 3)), self.pool(x), self.overlapping(x)
        return torch.cat([y.flatten() for y in pooled + (self.gelu(x), F.gelu(x, approximate="tanh"))])

leaf = (torch.arange(144.0).view(2, 2, 6, 6) * 7 % 5 * 1.5 - 3).requires_grad_()
output = Net()(leaf)
(output * torch.linspace(1, 2, len(output))).sum().backward()
results = [output.detach().numpy(), leaf.grad.numpy()]
"""


def test_tensors_in_containers_get_their_gradients(tmp_path, monkeypatch):
    assert_same_results(CONTAINERS, tmp_path, monkeypatch)


def test_new_tensors_in_a_container_need_no_new_graph():
    times_compiled = []

    @ms.constexpr(reuse_result=False)
    def note():
        times_compiled.append(1)
        return 0

    def first(past):
        return past[0] + note()

    run = compiling.jit(first)
    assert run((ms.Tensor([0.0]),)).item() == 0
    once = len(times_compiled)
    assert [run((ms.Tensor([n], ms.float32),)).item() for n in (1, 2)] == [1, 2]
    assert len(times_compiled) == once > 0


def test_the_faster_operators_give_pytorchs_results_and_are_put_back(tmp_path, monkeypatch):
    usual = ops.gelu, ops.MaxPool, nn.MaxPool2d.construct
    assert_same_results(OPERATORS, tmp_path, monkeypatch)
    assert (ops.gelu, ops.MaxPool, nn.MaxPool2d.construct) == usual
