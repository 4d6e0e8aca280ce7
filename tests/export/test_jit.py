"""`convert --jit`: what is compiled, what is left eager, and that a compiled port still follows PyTorch."""

import runpy
import sys
import warnings

import mindspore as ms
import numpy as np
import pytest
from rules.harness import load_support

from torch2ms.rewrite import Source, convert_sources
from torch2ms.support import compiling
from torch2ms.support.compiling import jit
from torch2ms.support.training.tape import start_tape

MODEL = """\
import random
import torch
import torch.nn.functional as F
from torch import nn

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)
        self.linear.load_state_dict({"weight": torch.eye(3) + 0.1, "bias": torch.ones(3)})

    def forward(self, x):
        hidden = self.linear(x.transpose(0, 2).transpose(2, 0))
        del x
        return torch.tanh(hidden)

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(Block(), Block())
        self.register_buffer("shift", torch.zeros(1))
        self.scale, self.seen = 1.0, []

    def forward(self, x):
        LINE
        y = self.blocks(x) * self.scale + (self.shift + 1)
        return y if self.training else -y

data = torch.arange(12.0).view(2, 2, 3) / 9
model = Net()
"""
CHANGES = """\
results = [model(data)]
results.append(model.eval()(data))
model.scale = 2.0
results.append(model(data))
model.load_state_dict({name: value * 0.5 + 0.2 for name, value in model.state_dict().items()})
results.append(model(data))
results[-1].sum().backward()
results = [value.detach().numpy() for value in results + [p.grad for p in model.parameters()]]
"""
TRAINING = """\
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
results = []
for step in range(10):
    optimizer.zero_grad()
    loss = F.mse_loss(model(data), data)
    loss.backward()
    optimizer.step()
    results.append(loss.item())
"""


@pytest.fixture(autouse=True)
def tape():
    """`value_and_grad` turns the tape off, and all these ports share one process."""
    start_tape()
    yield
    start_tape()


def port(source):
    (converted,) = convert_sources([Source("main.py", source)], jit=True)
    return converted


def assert_same_results(source, tmp_path, monkeypatch):
    converted = port(source)
    (tmp_path / "original.py").write_text(source)
    (tmp_path / "port.py").write_text(converted.text)
    monkeypatch.setitem(sys.modules, "ms_support", load_support(converted.support))
    wanted, got = (runpy.run_path(str(tmp_path / name))["results"] for name in ("original.py", "port.py"))
    for want, have in zip(wanted, got, strict=True):
        np.testing.assert_allclose(have, want, rtol=1e-4, atol=1e-5)


def test_compiled_code_gets_forms_where_eager_code_has_mends(tmp_path, monkeypatch):
    line = (
        "x = self.blocks(x) * 3; "
        "x = x - x.long() + x.to(torch.int32) * torch.arange(3).exp() + torch.fft.fft(x).abs() / 9"
    )
    results = "results = [model(data)]\nresults[0].sum().backward()\n"
    results += "results = [value.detach().numpy() for value in results + [p.grad for p in model.parameters()]]"
    assert "@ms_support.jit" in port(MODEL.replace("LINE", line) + results).text
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "TM352")
        assert_same_results(MODEL.replace("LINE", line) + results, tmp_path, monkeypatch)


def test_the_outermost_model_is_compiled_and_del_goes():
    text = port(MODEL.replace("LINE", "pass")).text
    assert text.count("@ms_support.jit") == 1 and "del x" not in text
    assert text.index("@ms_support.jit\n    def construct") > text.index("class Net")
    assert "jit" not in next(convert_sources([Source("main.py", MODEL.replace("LINE", "pass"))])).text


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("self.scale *= 0.9", "changes an attribute"),
        ("self.seen.append(x)", "changes an attribute"),
        ("self.shift.add_(1)", "changes an attribute"),
        ("x = x * random.random()", "run only once"),
        ("print(x)", "run only once"),
        ("x = x / x.max().item()", "reads a tensor's value"),
        ("x.mul_(2)", "can be seen elsewhere"),
        ("if torch.sum(x) > 0: z = x * 2\n        else: z = None", "different types"),
    ],
)
def test_a_side_effect_leaves_its_model_eager_and_the_layers_compiled(line, reason):
    converted = port(MODEL.replace("LINE", line) + "model(data)\n")
    (note,) = [found for found in converted.diagnostics if found.code == "TM351"]
    assert note.is_note and note.message.startswith("Net stays eager: main.py:25") and reason in note.message
    assert converted.text.index("@ms_support.jit") < converted.text.index("class Net")


@pytest.mark.parametrize("script", [CHANGES, TRAINING], ids=["changes", "training"])
def test_compiled_results_follow_modes_attributes_and_weights(script, tmp_path, monkeypatch):
    source = MODEL.replace("LINE", "pass") + script
    assert port(source).text.count("@ms_support.jit") == 1 + (script is TRAINING)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "TM352")
        assert_same_results(source, tmp_path, monkeypatch)


@pytest.mark.parametrize("script", [CHANGES, TRAINING], ids=["tape", "value_and_grad"])
def test_what_graph_mode_refuses_runs_eagerly_with_its_gradients(script, tmp_path, monkeypatch):
    source = MODEL.replace("LINE", "import math") + script
    with pytest.warns(RuntimeWarning, match="TM352 Net.construct runs eagerly"):
        assert_same_results(source, tmp_path, monkeypatch)


def test_a_result_of_none_leaves_the_gradients_whole(tmp_path, monkeypatch):
    source = MODEL.replace("LINE", "pass").replace("return y if self.training else -y", "return y, None")
    source += "y, nothing = model(data)\ny.sum().backward()\n"
    source += "results = [nothing is None, *(p.grad.numpy() for p in model.parameters())]\n"
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "TM352")
        assert_same_results(source, tmp_path, monkeypatch)


DRAWS_TWICE = """\
import torch
from torch import nn

def noisy(x):
    return x + torch.randn_like(x)

class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.drop = nn.Dropout()

    def forward(self, x):
        return (DRAW(x), DRAW(x)) if self.training else (x, x * 1)

torch.manual_seed(1)
model = Twice()
results = [torch.equal(*model(torch.ones(99))), torch.equal(*model.eval()(torch.ones(99)))]
"""


@pytest.mark.parametrize("draw", ["self.drop", "noisy"])
def test_two_draws_under_a_seed_differ_and_evaluation_is_compiled(draw, tmp_path, monkeypatch):
    with pytest.warns(RuntimeWarning, match="TM352 .* draws random numbers") as caught:
        assert_same_results(DRAWS_TWICE.replace("DRAW", draw), tmp_path, monkeypatch)
    assert sum("TM352" in str(warning.message) for warning in caught) == 1


class Scaled(ms.nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = ms.nn.Dense(1, 1, weight_init="ones", has_bias=False)

    @jit
    def construct(self, x):
        return self.dense(x)


def test_a_graph_follows_weights_that_get_new_memory():
    model, x = Scaled(), ms.Tensor([[1.0]])
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "TM352")
        results = [model(x).item()]
        model.dense.weight.set_data(ms.Tensor([[2.0]]))
        results.append(model(x).item())
        model.load_state_dict({"dense.weight": ms.Tensor([[3.0]])})
        results.append(model(x).item())
        ms.load_param_into_net(model, {"dense.weight": ms.Parameter([[4.0]])})
        results.append(model(x).item())
    assert results == [1, 2, 3, 4]


def test_a_function_that_each_step_defines_anew_is_compiled_once_for_what_it_captures(monkeypatch):
    made, graph_of = [], compiling._graph_of
    monkeypatch.setattr(compiling, "_graph_of", lambda *given: made.append(1) or graph_of(*given))

    def step(activation, scale, batch):
        @jit
        def forward_fn(batch):
            return activation(batch) * scale

        result = forward_fn(batch)
        activation = None
        return result.asnumpy().tolist()

    one, two = ms.Tensor([-1.0]), ms.Tensor([-1.0, 2.0])
    assert [step(ms.ops.abs, 2.0, batch) for batch in (one, one * 3, two)] == [[2], [6], [2, 4]] and len(made) == 1
    assert step(ms.ops.relu, 2.0, two) == [0, 4] and step(ms.ops.abs, 3.0, two) == [3, 6] and len(made) == 3


def test_a_function_that_captures_a_new_object_at_each_step_runs_eagerly():
    def step(settings):
        @jit
        def forward_fn(batch):
            return batch * settings["scale"]

        return forward_fn(ms.Tensor(1.0)).item()

    with pytest.warns(RuntimeWarning, match="TM352 .* keep changing"):
        assert [step({"scale": float(number)}) for number in range(7)] == list(range(7))
