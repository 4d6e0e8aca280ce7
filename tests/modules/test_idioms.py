"""Things that real projects do with modules."""

import pytest
from rules.harness import agree, convert

STATE = "{k: v for k, v in net.state_dict().items() if 'tracked' not in k}"
NET = "net = same(nn.Sequential(nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2), nn.Flatten(), nn.Linear(6, 2)))\n"
MLP = "net = same(nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 2)))\n"
WORDS = "words = same(nn.Embedding(5, 3))(ints(5, 2, 4))\n"
CASES = {
    "items of the state are assigned": NET
    + f"for key in net.state_dict():\n    net.state_dict()[key][...] = 1\n{STATE}",
    "entries of the state are copied into": NET + "own = net.state_dict()\nfor key, value in own.items():\n"
    f"    own[key].copy_(value * 2)\n{STATE}",
    "entries of the state are initialised": NET + "for key in ('0.weight', '1.bias'):\n"
    f"    nn.init.constant_(net.state_dict()[key], 3)\n{STATE}",
    "part of a checkpoint is loaded": NET + "state = net.state_dict()\n"
    "state.update({k: v + 1 for k, v in state.items() if k.startswith('1.')})\n"
    "net.load_state_dict(state)\ndict(net.state_dict())",
    "a target network follows": MLP + "target = copy.deepcopy(net)\ntarget.load_state_dict(net.state_dict())\n"
    "net[0].bias.data.add_(1)\nfor old, new in zip(target.parameters(), net.parameters()):\n"
    "    old.data.copy_(0.5 * old.data + 0.5 * new.data)\ntarget[0].bias.detach(), net[0].bias.detach()",
    "a state kept before loading shows the new values": MLP + "kept = net.state_dict()\n"
    "net.load_state_dict({k: v * 2 for k, v in kept.items()})\ndict(kept)",
    "a forget gate is initialised": "net = same(nn.LSTM(2, 2))\nfor name, p in net.named_parameters():\n"
    f"    if 'bias' in name:\n        nn.init.constant_(p[2:4], 1)\n    else:\n        nn.init.zeros_(p)\n{STATE}",
    "each gate is initialised": "net = same(nn.GRU(2, 2))\nfor part in net.weight_hh_l0.chunk(3):\n"
    f"    nn.init.eye_(part)\n{STATE}",
    "a view is initialised": "w = nn.Parameter(torch.zeros(4))\nnn.init.eye_(w.view(2, 2))\nw",
    "a native recurrent layer is initialised": WORDS + "net = same(nn.LSTM(3, 2, batch_first=True))\n"
    "nn.init.constant_(net.weight_hh_l0, 0.3)\nnet.bias_ih_l0.data[2:4].fill_(1)\nnet(words)",
    "a native recurrent layer is copied": WORDS + "net = same(nn.GRU(3, 2, 2))\ntwin = copy.deepcopy(net)\n"
    "twin.weight_ih_l0.data.zero_()\ntwin(words)[0].detach(), net(words)",
    "a weight of a recurrent layer is replaced": WORDS + "net = same(nn.GRU(3, 2))\n"
    "net.weight_hh_l0 = nn.Parameter(torch.ones(6, 2))\nnet(words)[0].detach()",
    "a state is a list": WORDS + "same(nn.LSTM(3, 2))(words, [x(1, 4, 2), x(1, 4, 2)])",
    "a state is carried over": WORDS + "net = same(nn.LSTM(3, 2, 2))\nout, state = net(words)\n"
    "net(words, tuple(part.detach() for part in state))[1][1], out",
    "weight dropout": "net = same(nn.LSTM(2, 2))\nraw = net.weight_hh_l0\ndel net._parameters['weight_hh_l0']\n"
    "net.register_parameter('raw', raw)\nsetattr(net, 'weight_hh_l0', net.raw * 0.5)\nnet(x(3, 1, 2))",
    "layers are swapped by a walk": NET + "def swap(parent):\n    for name, child in parent.named_children():\n"
    "        if isinstance(child, nn.BatchNorm1d):\n            setattr(parent, name, nn.Tanh())\n"
    "        else:\n            swap(child)\nswap(net)\nnet(x(4, 2, 3))",
    "a head is cut off": NET + "nn.Sequential(*list(net.children())[:-1])(x(4, 2, 3))",
    "children are run by name": MLP + "a = x(3, 2)\nfor name, child in net._modules.items():\n    a = child(a)\na",
    "groups for weight decay": NET + "[[n for n, p in m.named_parameters(recurse=False) if p.ndim > 1]"
    " for m in net.modules()], sum(p.numel() for p in net.parameters() if p.requires_grad)",
    "norm layers are frozen": NET + "for m in net.modules():\n    if isinstance(m, nn.modules.batchnorm._BatchNorm):\n"
    "        m.eval()\n        m.weight.requires_grad = False\n        m.bias.requires_grad_(False)\n"
    "net(x(4, 2, 3)), [p.requires_grad for p in net.parameters()]",
    "a norm is folded into a convolution": "conv, bn = same(nn.Conv2d(2, 2, 1, bias=False)), same(nn.BatchNorm2d(2))\n"
    "scale = bn.weight / (bn.running_var + bn.eps).sqrt()\n"
    "conv.weight = nn.Parameter(conv.weight * scale.view(-1, 1, 1, 1))\n"
    "conv.bias = nn.Parameter(bn.bias - bn.running_mean * scale)\n"
    "conv(x(1, 2, 2, 2)).sum().backward()\nconv.weight.grad, conv.bias.grad, bn.weight.grad",
    "a parameter is made from another's data": "a = same(nn.Linear(2, 2))\np = nn.Parameter(a.weight.data)\n"
    "a.weight.data.mul_(2)\np.detach()",
    "containers take NumPy and tensor indices": MLP + "layers = nn.ModuleList(net)\n"
    "[layers[i](x(1, 2)) for i in np.arange(3)], net[torch.tensor(0)](x(1, 2))",
    "containers are added": MLP + "layers = nn.ModuleList([nn.ReLU()])\nlayers += (nn.Tanh(),)\n"
    "layers += net\n[layer(x(1, 2)) for layer in layers]",
    "a parameter list is filled late": "holder = nn.Module()\nholder.ps = nn.ParameterList()\n"
    "holder.ps.append(nn.Parameter(torch.ones(2)))\nholder.ps += [nn.Parameter(torch.ones(1))]\n"
    "dict(holder.state_dict())",
    "a normalised layer is copied": "net = same(nn.utils.spectral_norm(nn.Linear(2, 3)))\ntwin = copy.deepcopy(net)\n"
    f"twin(x(4, 2)).detach(), {STATE}",
    "a normalised layer is in a Sequential": "net = same(nn.Sequential(nn.utils.weight_norm(nn.Conv2d(2, 2, 1))))\n"
    "net(x(1, 2, 2, 2)), net(x(1, 2, 2, 2)), [name for name, _ in net.named_parameters()]",
    "attention with a query that sees nothing": "a = x(2, 1, 4).detach()\nblind = torch.ones(1, 2, dtype=torch.bool)\n"
    "net = same(nn.MultiheadAttention(4, 2))\n"
    "[net(a, a, a, key_padding_mask=blind, need_weights=need)[0].detach() for need in (True, False)]",
    "a transformer's own weights": "net = same(nn.TransformerEncoderLayer(4, 2, 6))\n"
    "net.norm1.weight, net.linear1.in_features, net.self_attn.out_proj.weight, net.dropout.p",
    "a policy's action": "d = torch.distributions.Categorical(F.softmax(x(3), dim=0))\naction = d.sample()\n"
    "action.shape, 0 <= action.item() < 3, d.log_prob(action * 0), d.log_prob(action).shape",
    "a normal in one dimension": "d = torch.distributions.MultivariateNormal(x(4, 1), pos(4, 1, 1))\n"
    "d.log_prob(x(4, 1)), d.entropy(), d.sample().shape",
    "the spread of samples": "d = torch.distributions.Normal(torch.tensor([0.0, 5.0]), torch.tensor([1.0, 3.0]))\n"
    "d.rsample((20000,)).std(0).round(), (d.sample() != d.sample()).all()",
}


@pytest.mark.parametrize("snippet", CASES.values(), ids=CASES)
def test_idiom(snippet):
    agree(snippet)


@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
def test_an_optimizer_moves_a_parameter_however_it_was_made(optimizer):
    """A Parameter that takes over a view is left as it is by MindSpore's kernels."""
    agree(
        "whole = torch.ones(4, 2)\nrows, fc = whole.t()[1], nn.Linear(2, 2)\n"
        "ps = [nn.Parameter(torch.ones(4).view(2, 2)), nn.Parameter(whole[2:]), nn.Parameter(rows * 1)]\n"
        "named = torch.ones(2, 3).t()\n"
        "ps += [nn.Parameter(named), nn.Parameter(opaque(torch.ones(2)).unsqueeze(0)), nn.Parameter(fc.bias.data)]\n"
        "ps += [nn.Parameter(torch.randn(2, 3)), nn.Parameter(torch.rand(2)), nn.Parameter(torch.eye(2))]\n"
        "ps += [nn.Parameter(torch.Tensor(2, 2).uniform_()), nn.Parameter(torch.full((2,), 3.0))]\n"
        "ps += [nn.Parameter(torch.linspace(0, 1, 3)), nn.Parameter(torch.FloatTensor(2).fill_(1))]\n"
        "ps += [nn.Parameter(torch.from_numpy(np.ones((2, 3), 'float32').T)), nn.Parameter(torch.tensor(1.0))]\n"
        "ps += [*nn.utils.spectral_norm(nn.Linear(2, 2)).parameters(), *nn.ParameterList([torch.ones(1, 2)[0]])]\n"
        "a, b = nn.Linear(2, 2), nn.Linear(2, 2)\nnn.init.constant_(a.weight, 0.5)\nnn.init.zeros_(a.bias)\n"
        "nn.init.xavier_normal_(b.weight)\nnn.init.uniform_(b.bias)\nps += [a.weight, a.bias, b.weight, b.bias]\n"
        "before = [p.detach().clone() for p in ps]\n"
        f"optimizer = torch.optim.{optimizer}(ps, lr=0.5)\nsum(p.sum() for p in ps).backward()\noptimizer.step()\n"
        "[old - p.detach() for old, p in zip(before, ps)]"
    )


def test_a_tie_to_a_transposed_weight_is_flagged():
    converted = convert(
        "class Net(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.fc = nn.Linear(2, 3)\n"
        "        self.back = nn.Parameter(self.fc.weight.t())\nNet()"
    )
    assert [diagnostic.code for diagnostic in converted.diagnostics] == ["TM103"]


@pytest.mark.parametrize("restart", ["net.load_state_dict({'weight': torch.ones(2, 2)})", "nn.init.ones_(net.weight)"])
def test_training_goes_on_after_the_weights_are_replaced(restart):
    """A compiled optimizer keeps the address of each parameter."""
    agree(
        "net = same(nn.Linear(2, 2, bias=False))\noptimizer = torch.optim.SGD(net.parameters(), lr=0.1)\n"
        f"for step in range(3):\n    if step == 1:\n        {restart}\n    optimizer.zero_grad()\n"
        "    loss = net(torch.ones(1, 2)).sum()\n    loss.backward()\n    optimizer.step()\nnet.weight.detach()"
    )


def test_a_parameter_is_initialised_in_its_own_precision():
    agree("fc = nn.Linear(2, 2).double()\nnn.init.normal_(fc.weight.data, 3, 1e-9)\nfc.weight.detach()")
