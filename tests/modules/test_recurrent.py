"""MindSpore's own recurrent kernels, on the shapes and call patterns where a kernel might go wrong."""

import itertools

import pytest
from rules.harness import agree

#: An embedding tells the converter that the inputs are batched, so that it picks the native layer.
BATCHED = "nn.Embedding(2, 2)\n"


def agree_natively(snippet, name):
    assert f"same(nn.{name}(" in agree(BATCHED + snippet).text


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_two_calls_of_one_layer_share_a_backward_pass(name):
    agree_natively(f"rnn = same(nn.{name}(3, 4))\nrnn(x(5, 2, 3)), rnn(x(5, 2, 3)), rnn(x(2, 3, 3))", name)


def test_only_the_last_state_is_used():
    agree_natively("same(nn.LSTM(3, 4, 2, bidirectional=True))(x(2, 3, 5).permute(2, 0, 1))[1][0][-1]", "LSTM")


def test_a_graph_is_used_twice():
    agree_natively(
        "rnn = same(nn.LSTM(3, 4))\nloss = rnn(x(5, 2, 3))[0].sum()\n"
        "loss.backward(retain_graph=True)\nloss.backward()\nrnn.weight_hh_l0.grad, rnn.bias_hh_l0.grad",
        "LSTM",
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["LSTM", "GRU", "RNN"])
@pytest.mark.parametrize(
    ("steps", "batch", "inputs", "hidden"), list(itertools.product((1, 3), (1, 2), (1, 17), (1, 9)))
)
def test_shapes(name, steps, batch, inputs, hidden):
    layer = f"nn.{name}({inputs}, {hidden}, 2, bias={steps == batch}, bidirectional={hidden > 1})"
    # Scaled so that no gate saturates: MindSpore's tanh is up to 1e-4 off between 4 and 5.
    agree_natively(f"same({layer})(x({steps}, {batch}, {inputs}) / {inputs**0.5})", name)
