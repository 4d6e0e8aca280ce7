"""Counters, shapes and names that code reads in ways that the converter cannot tell from the text."""

import mindspore as ms
import numpy as np
import pytest
import torch
from rules.harness import agree, convert, load_support, port_of

from torch2ms.support.modules.attention import MultiheadAttention
from torch2ms.support.modules.state import load_state_dict


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_a_native_batch_norm_counts(rank):
    batch = f"x(4, 2{', 2' * rank})"
    snippet = (
        f"net = same(nn.Sequential(nn.BatchNorm{rank}d(2)))\nkept = list(net.buffers())\n"
        f"net({batch}), net.eval()({batch}), net.train()({batch})\n"
        "twin, saved = copy.deepcopy(net), copy.deepcopy(net.state_dict())\n"
        f"twin({batch}), net({batch}), net.load_state_dict(saved), net({batch}[:0])\n"
        "kept, dict(twin.state_dict()), getattr(net[0], 'num_' + 'batches_tracked')"
    )
    assert f"nn.BatchNorm{rank}d" in port_of(snippet)
    agree(snippet)


def test_a_batch_norm_counts_when_forward_is_called():
    agree("norm = nn.BatchNorm1d(2)\nnorm.forward(x(4, 2))\nlist(norm.buffers())")


CONV = "print()\nnet = same(nn.Sequential(nn.Conv1d(2, 3, 2), nn.ConvTranspose1d(3, 2, 2)))\n"


@pytest.mark.parametrize(
    "look",
    [
        "[p.dim() for p in net.parameters()]",
        "weights = [p for name, p in net.named_parameters() if 'weight' in name]\n"
        "sum(w.norm(dim=2).sum() for w in weights)",
        "getattr(net[0], 'weight').shape",
        "[p.shape for p in torch.optim.Adam(net.parameters()).param_groups[0]['params']]",
        "torch.autograd.grad(net(x(2, 2, 4)).sum(), list(net.parameters()))",
        "len(list(filter(lambda p: p.ndim == 3, net.parameters())))",
    ],
)
def test_the_weight_of_a_1d_convolution_has_three_axes(look):
    agree(CONV + look)


def test_a_1d_convolution_stays_native_while_no_shape_is_seen():
    port = port_of(
        CONV + "trained = filter(lambda p: p.requires_grad, net.parameters())\n"
        "torch.optim.SGD([{'params': trained}], 0.1), nn.utils.clip_grad_norm_(net.parameters(), 1)\n"
        "sum(p.numel() for p in net.parameters()), net.state_dict()"
    )
    assert "nn.Conv1d(" in port and "nn.Conv1dTranspose(" in port


def test_a_checkpoint_of_the_native_layer_loads_into_the_one_with_three_axes():
    native = ms.nn.Conv1d(2, 3, 4, has_bias=True)
    support = load_support(convert("nn.Conv1d(2, 3, 4).weight.shape").support)
    for load in (ms.load_param_into_net, load_state_dict):
        layer = support.Conv1d(2, 3, 4)
        load(layer, native.parameters_dict())
        np.testing.assert_array_equal(layer.weight.asnumpy(), native.weight.asnumpy()[:, :, 0])


@pytest.mark.parametrize("norm", ["weight_norm", "spectral_norm"])
@pytest.mark.parametrize("home", ["nn.utils", "nn.utils.parametrizations"])
def test_names_and_order_under_a_computed_weight(home, norm):
    agree(
        f"net = same(nn.Sequential({home}.{norm}(nn.Conv1d(3, 4, 2)), {home}.{norm}(nn.Linear(3, 2))))\n"
        "optimizer = torch.optim.SGD(net.parameters(), 0.1)\n"
        "net(x(2, 3, 4).detach()).sum().backward()\noptimizer.step()\n"
        "[(name, p.shape) for name, p in net.named_parameters()], list(net.state_dict().items()), "
        "net[1].weight.detach(), [(name, type(m).__name__) for name, m in net.named_modules()]"
    )


def test_a_byte_mask_masks_as_it_did_in_older_releases_of_pytorch():
    theirs, ours = torch.nn.MultiheadAttention(4, 2), MultiheadAttention(4, 2)
    load_state_dict(ours, {name: value.numpy() for name, value in theirs.state_dict().items()})
    data, mask = torch.randn(3, 2, 4), np.array([[0, 0, 1], [0, 1, 0]], "uint8")
    wanted = theirs(data, data, data, torch.from_numpy(mask).bool())[0]
    found = ours(*[ms.Tensor(data.numpy())] * 3, ms.Tensor(mask))[0]
    np.testing.assert_allclose(found.asnumpy(), wanted.detach().numpy(), atol=1e-5)


@pytest.mark.parametrize("name", ["Adam", "NAdam", "Adagrad", "ASGD"])
def test_an_optimizers_state_has_tensors_and_follows_later_steps(name):
    agree(
        f"net = same(nn.Linear(3, 2))\noptimizer = torch.optim.{name}(net.parameters(), 0.1)\nstates = []\n"
        "for step in range(3):\n    optimizer.zero_grad()\n    net(torch.ones(2, 3)).square().sum().backward()\n"
        "    optimizer.step()\n    states.append(optimizer.state_dict()['state'][0])\n"
        "sorted(optimizer.state[net.bias].items()), sorted(states[0].items())"
    )


@pytest.mark.parametrize(
    ("snippet", "told"),
    [
        ("a = x(2, 2)\nnn.Parameter(a[0])", "parameter-copies-a-view"),
        ("with torch.autocast('cpu'):\n    a = x(2).prod()\na", "autocast-takes-other-dtypes"),
        ("nn.MSELoss()(x(2).double(), x(2).double())", "layers-round-float64"),
    ],
)
def test_the_owner_is_told_what_stays_different(snippet, told):
    assert told in convert(snippet).differences
