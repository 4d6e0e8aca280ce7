"""The ways in which a Cell silently differs from a Module, each run on both frameworks."""

import pytest
import torch
from mindspore import nn
from rules.harness import agree, port_of

from torch2ms.support.layer_names import RESERVED_NAMES


def module(*members, forward="return a"):
    """The source of a class `Net` whose constructor has these lines."""
    lines = "".join(f"        {line}\n" for line in members)
    body = forward.replace("\n", "\n        ")
    return (
        f"class Net(nn.Module):\n    def __init__(self):\n        super().__init__()\n{lines}"
        f"    def forward(self, a):\n        {body}\n"
    )


STATE = "list(net.state_dict().items())"
NAMED = "from collections import OrderedDict\nnamed = nn.Sequential(OrderedDict(fc=nn.Linear(2, 2), act=nn.ReLU()))\n"
CASES = {
    "lists filled after assignment": module(
        "self.a, self.b = nn.ModuleList(), nn.ModuleList()",
        "self.a.append(nn.Linear(2, 2))",
        "self.b.append(nn.Linear(2, 2))",
        forward="return self.b[0](self.a[0](a))",
    )
    + f"net = same(Net())\nnet(x(3, 2)), {STATE}",
    "slicing inside forward": module(
        "self.layers = nn.ModuleList([nn.Linear(2, 2) for _ in range(3)])",
        forward="for layer in self.layers[1:]:\n    a = layer(a)\nreturn a",
    )
    + f"net = same(Net())\nnet(x(3, 2)), {STATE}",
    "one optimizer over like-named layers": "g, d = same(nn.Linear(2, 2)), same(nn.Linear(2, 2))\n"
    "optimizer = torch.optim.SGD([*g.parameters(), *d.parameters()], lr=0.1)\n"
    "d(g(torch.ones(3, 2))).sum().backward()\noptimizer.step()\ng.weight.detach(), d.weight.detach()",
    "a child of a Sequential is replaced": NAMED + "named.act = nn.Tanh()\nsame(named)(x(3, 2))",
    "a child of an unknown Sequential is replaced": NAMED + "opaque(named).act = nn.Tanh()\nsame(named)(x(3, 2))",
    "a child is replaced by name": NAMED + "setattr(named, 'a' + 'ct', nn.Tanh())\nsame(named)(x(3, 2))",
    "a child is deleted": NAMED + "del named.act\nsame(named)(x(3, 2))",
    "a child is deleted by name": NAMED + "delattr(named, 'act')\nsame(named)(x(3, 2))",
    "a shared layer": module("self.a = nn.Linear(2, 2)", "self.b = self.a", forward="return self.b(self.a(a))")
    + f"net = same(Net())\nnet(x(3, 2)), {STATE}, list(dict(net.named_parameters()))",
    "tied weights": module(
        "self.embed, self.out = nn.Embedding(5, 2), nn.Linear(2, 5)",
        "self.out.weight = self.embed.weight",
        forward="return self.out(self.embed(a))",
    )
    + f"net = same(Net())\nnet(ints(5, 3)), {STATE}, list(dict(net.named_parameters()))",
    "buffers are assigned": module(
        "self.register_buffer('mean', torch.zeros(2))",
        "self.register_buffer('count', torch.tensor(0))",
        "self.register_buffer('cache', None, persistent=False)",
        forward="self.mean = 0.5 * self.mean + a.detach().mean(0)\nself.count += 1\nself.cache = a * 2\n"
        "return self.cache - self.mean",
    )
    + f"net = Net()\nnet(x(3, 2)), net(x(3, 2)), {STATE}",
    "a buffer has a second name": module("self.register_buffer('a', torch.ones(2))", "self.b = self.a")
    + f"net = Net()\n{STATE}",
    "a deep copy has its own buffers": module("self.register_buffer('a', torch.ones(2))", "self.fc = nn.Linear(2, 2)")
    + f"net = same(Net())\ntwin = copy.deepcopy(net)\ntwin.a.mul_(3)\ntwin.fc.bias.data.zero_()\n{STATE}, twin.a",
    "a copy of the state stays as it was": "net = same(nn.BatchNorm1d(2))\nbest = copy.deepcopy(net.state_dict())\n"
    f"net(x(3, 2))\nnet.weight.data.mul_(2)\nnet.load_state_dict(best)\n{STATE}",
    "a deep copy trains on its own": "net = same(nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)))\n"
    "twin = copy.deepcopy(net)\ntwin(x(3, 2)), net[1].running_mean, twin[1].running_mean",
    "a moving average through state_dict": "net, average = same(nn.Conv1d(2, 2, 2)), same(nn.Conv1d(2, 2, 2))\n"
    "for key, value in average.state_dict().items():\n    value.mul_(0.5).add_(net.state_dict()[key])\n"
    "dict(average.state_dict())",
    "reserved names": module(
        "self.cells = nn.ModuleList([nn.Linear(2, 2)])",
        "self.phase = 'test'",
        "self.shard = nn.Parameter(torch.ones(2))",
        forward="return self.cells[0](a) * self.shard",
    )
    + f"net = same(Net()).train()\nnet(x(3, 2)), net.phase, getattr(net, 'pha' + 'se'), {STATE}",
    "names that are not ASCII": module("self.全连接 = nn.Linear(2, 2)", forward="return self.全连接(a)")
    + f"net = same(Net())\nnet(x(3, 2)), {STATE}",
    "a list of like-named parameters": module(
        "self.a, self.b = nn.Linear(2, 2), nn.Linear(2, 2)", "self.decayed = [self.a.weight, self.b.weight]"
    )
    + f"net = same(Net())\nlen(net.decayed), {STATE}",
    "a child overrides state_dict": "class Bare(nn.Linear):\n"
    "    def state_dict(self, *args, **kwargs):\n"
    "        state = super().state_dict(*args, **kwargs)\n"
    "        del state[kwargs.get('prefix', '') + 'bias']\n"
    "        return state\n"
    "net = nn.Sequential(Bare(2, 2), nn.LayerNorm(2))\nlist(net.state_dict()), list(net[0].state_dict())",
    "a class of the user's has a layer's name": "class LayerNorm(nn.Module):\n"
    "    def __init__(self):\n        super().__init__()\n        self.gamma = nn.Parameter(torch.ones(2))\n"
    "list(nn.Sequential(LayerNorm(), nn.LayerNorm(2)).state_dict())",
    "init by class": "net = nn.Sequential(nn.Conv1d(2, 2, 1), nn.BatchNorm3d(2), nn.GroupNorm(1, 2), nn.ReLU())\n"
    "for m in net.modules():\n"
    "    if isinstance(m, (nn.BatchNorm3d, nn.GroupNorm)):\n        nn.init.constant_(m.weight, 3)\n"
    "    elif hasattr(m, 'weight'):\n        m.weight.data.fill_(2)\n"
    "    if getattr(m, 'bias', None) is not None:\n        nn.init.ones_(m.bias)\n" + STATE,
    "what can be reset": "[hasattr(m, 'reset_parameters') for m in (nn.Linear(2, 2), nn.ReLU(), nn.Sequential())]",
}
SETTINGS = [
    (
        "nn.Conv2d(2, 2, 3, 2, 1)",
        "layer.stride = (1, 1)\nlayer.dilation = (2, 2)\nlayer.padding = (2, 1)",
        "1, 2, 6, 6",
    ),
    ("nn.Conv1d(2, 2, 3)", "layer.padding = (2,)", "1, 2, 6"),
    ("nn.Conv2d(2, 2, 1, bias=False)", "layer.bias = nn.Parameter(torch.ones(2))", "1, 2, 3, 3"),
    ("nn.Linear(2, 2)", "layer.bias = None", "3, 2"),
    (
        "nn.Linear(2, 2)",
        "layer.weight = nn.Parameter(torch.ones(3, 2))\nlayer.bias = None\nlayer.out_features = 3",
        "3, 2",
    ),
    ("nn.BatchNorm2d(2)", "layer.eps = 0.1\nlayer.momentum = 0.5", "2, 2, 3, 3"),
    ("nn.BatchNorm3d(2)", "layer.momentum = 0.5", "2, 2, 2, 3, 3"),
    ("nn.BatchNorm1d(2).eval()", "layer.running_mean = torch.ones(2)", "3, 2"),
    ("nn.LayerNorm(2)", "layer.eps = 0.1", "3, 2"),
    ("nn.GroupNorm(1, 2)", "layer.eps = 0.1", "3, 2, 2"),
    ("nn.Dropout(0.5)", "layer.p = 0", "3, 2"),
    ("nn.LeakyReLU()", "layer.negative_slope = 0.3", "3, 2"),
    ("nn.MaxPool2d(2)", "layer.ceil_mode = True", "1, 1, 5, 5"),
]


@pytest.mark.parametrize("snippet", CASES.values(), ids=CASES)
def test_plumbing(snippet):
    agree(snippet)


@pytest.mark.parametrize("hide", ["", "opaque"])
@pytest.mark.parametrize(("layer", "change", "shape"), SETTINGS)
def test_a_changed_setting_takes_effect(layer, change, shape, hide):
    state = "{k: v for k, v in layer.state_dict().items() if 'tracked' not in k}"
    agree(f"layer = {hide}(same({layer}))\n{change}\nlayer(x({shape})).detach(), {state}")


def test_a_setting_that_cannot_change_is_refused():
    with pytest.raises(Exception, match="TM103.*`padding_mode`"):
        agree("layer = nn.ConvTranspose2d(1, 1, 3)\nopaque(layer).padding_mode = 'reflect'\n0")


@pytest.mark.parametrize("layer", ["nn.Linear(2, 2)", "nn.LayerNorm(2)"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("del state['bias']", 'Missing key(s) in state_dict: "bias"'),
        ("state['more'] = torch.ones(1)", 'Unexpected key(s) in state_dict: "more"'),
        ("state['bias'] = torch.ones(3)", "size mismatch for bias"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(layer, change, message):
    agree(
        f"net = {layer}\nstate = net.state_dict()\n{change}\nerror = ''\n"
        "try:\n    net.load_state_dict(state)\nexcept RuntimeError as caught:\n    error = str(caught)\n"
        f"assert {message!r} in error\nTrue"
    )


def test_a_saved_state_loads_in_pytorch(tmp_path):
    path = tmp_path / "net.pth"
    agree(
        CASES["slicing inside forward"].rpartition("\n")[0]
        + f"\nnet(x(3, 2))\ntorch.save(net.state_dict(), {str(path)!r})\n0"
    )
    state = torch.load(path)  # the port ran last
    assert list(state) == [f"layers.{index}.{name}" for index in range(3) for name in ("weight", "bias")]
    assert {type(tensor) for tensor in state.values()} == {torch.Tensor}


@pytest.mark.parametrize(
    ("snippet", "native"),
    [
        ("nn.Sequential(nn.ReLU()).eval()", "nn.SequentialCell(nn.ReLU()).set_train(False)"),
        ("nn.ModuleList([nn.ReLU()])", "nn.CellList([nn.ReLU()])"),
        ("nn.Parameter(2 * torch.ones(3))", "ms.Parameter(2 * "),
        ("print(nn.Linear(2, 2).named_parameters())\n0", ".parameters_and_names()"),
        ("print(nn.BatchNorm2d(2).parameters())\n0", ".trainable_params()"),
        ("bn = nn.BatchNorm2d(2)\nnn.init.zeros_(bn.bias)", "bn.beta.set_data(ops.zeros_like(bn.beta))"),
        ("print(nn.Embedding(2, 2), nn.LSTM(2, 3, batch_first=True))\n0", "nn.LSTM(2, 3, batch_first=True)"),
    ],
)
def test_everyday_code_is_native(snippet, native):
    port = port_of(snippet)
    assert native in port and "ms_support" not in port


def test_reserved_names_are_the_cells_and_not_the_modules():
    assert RESERVED_NAMES - set(dir(nn.Cell())) == {"bprop"}
    assert not RESERVED_NAMES & set(dir(torch.nn.Module()))
