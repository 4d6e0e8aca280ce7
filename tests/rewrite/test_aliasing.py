"""Writes reach every name of a tensor, its views and its base, with PyTorch's gradients."""

import os
from collections import Counter

import pytest
from rewrite import aliases
from rules.harness import agree, convert, port_of

from torch2ms.rewrite import Source, convert_sources

WRITES = [
    "a = x(3) * 1\nb = a\nb += 1\na",
    "a = x(3) * 1\nb = a\nb += b\na",
    "a = x(3) * 1\nkept = [a]\na -= x(3)\nkept",
    "def halve(t):\n    t /= 2\na = x(3) * 1\nhalve(a)\na",
    "def halve(t):\n    t /= 2\na = x(3) * 1\nhalve(opaque(a))\na",
    "def clear(t):\n    t.zero_()\na = x(2, 3) * 1\nclear(a.t()[1])\na",
    "a = x(2, 3) * 1\nflat = a.view(-1)\nflat[0] = 9\na",
    "a = x(2, 3) * 1\nflat = a.view(-1)\na[0] = 9\nflat",
    "a = x(2, 3) * 1\nflat = a.view(-1)\nflat.mul_(3)\na",
    "a = x(4, 3) * 1\ntop, bottom = a.chunk(2)\ntop = top * 1\nb = a.narrow(0, 1, 2)\nb += 1\na, top",
    "a = x(3, 3) * 1\na.view(-1)[::4] = 0\na",
    "a = x(3, 3) * 1\na.diagonal().zero_()\na",
    "a = x(2, 3) * 1\nfor row in a.detach():\n    row += 1\na",
    "a = x(2, 3) * 1\ncolumn = a[:, 0]\na[:, 0] = 5\ncolumn",
    "a = x(2, 3) * 1\ncopied = a.t().contiguous()\ncopied[0] = 5\na, copied",
    "a = x(4, 3) * 1\npicked = a[ints(4, 2)]\npicked[0] = 5\na, picked",
    "a = x(4, 3) * 1\npicked = a[a[:, 0] > 0]\npicked[:, 1] = 5\na, picked",
    "a = x(3) * 1\nb = a\nb.unsqueeze_(0)\na",
    "a = x(3).detach()\nb = a\nb.gt_(0)\na",
    "a = x(3) * 1\na.mul_(2).add_(1).clamp_(min=0)\na",
    "a = x(3) * 1\na.mul_(2).add_(a)\na",
    "a = x(3) * 1\na += x(3).double()\na",
    "a = x(3) * 1\nF.relu(a, inplace=True)\na",
    "a = x(3) * 1\nF.leaky_relu(a, 0.3, True) + a",
    "a = x(3) * 1\nblock = nn.Sequential(nn.ELU(inplace=True), nn.Tanh())\na + block(a)",
    "a = x(3) * 1\nlayers = []\nlayers.append(nn.ReLU(True))\nlayers.append(nn.Tanh())\nnn.Sequential(*layers)(a) + a",
    "m = same(nn.Linear(2, 2))\nwith torch.no_grad():\n    for p in m.parameters():\n        p -= 0.5\nm(x(3, 2))",
    "m = same(nn.Linear(2, 2))\nw = m.weight.data\nw[0] = 3\nm(x(3, 2))",
    "m, n = same(nn.Linear(2, 2)), same(nn.Linear(2, 2))\nfor a, b in zip(m.parameters(), n.parameters()):\n"
    "    a.data.mul_(0.9).add_(b.data, alpha=0.1)\nm(x(3, 2))",
    "m = same(nn.Linear(2, 4))\nm.bias.data[2:4].fill_(1)\nm.weight.data.copy_(x(6, 2).detach()[1:5])\nm(x(3, 2))",
    "a = x(2, 3)[:, 1:] * 1\nb = a.t()\nb.data.clamp_(0, 1)\nb",
    "class Average(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
    "        self.register_buffer('total', torch.zeros(2))\n    def forward(self, t):\n"
    "        self.total += t.detach()\n        self.total = self.total * 2\n        return t + self.total\n"
    "m = Average()\nm(x(2)), m(x(2)), m.state_dict()",
    "a = x(4, 2).detach() * 1\nfor part in a.chunk(2):\n    part[0] = 1\n    part.mul_(2)\na",
    "state = opaque({'m': x(2) * 1})\nm = state['m']\nm *= 0.9\nm += opaque(x(2))\nm * 2, state['m']",
    "kept = copy.deepcopy([x(2).detach(), x(2).detach()])\nfor g in kept:\n    g -= 0.5\nkept",
    "losses = {'a': x(2).sum(), 'b': x(2).sum()}\nfor name, value in losses.items():\n    value *= 2.0\nlosses",
    "kept = [(x(2) * 1, 0)]\nfirst, second = kept[0]\nfirst += 1\nkept",
    "kept = [x(2) * 1, x(2) * 1]\nfirst, _ = kept\nfirst.mul_(2)\nt = next(reversed(kept))\nt.add_(1)\nkept",
    "saved = opaque({'bias': x(2).detach()})\nbias = saved['bias']\nbias *= 3\nbias, saved",
    "import types\nstate = types.SimpleNamespace(m=torch.ones(2))\nstate.m.mul_(2)\nstate.m",
    "a = torch.ones(4, 2)\nfor part, factor in zip(a.chunk(2), (2, 3)):\n    part *= factor\na",
    "class Store:\n    def __init__(self):\n        self.t = {'a': torch.zeros(2)}\n    def get(self, key):\n"
    "        return self.t[key]\n    def new(self, key):\n        t = torch.zeros(2)\n        self.t[key] = t\n"
    "        return t\nstore = Store()\na = store.get('a')\na.add_(1)\nb = store.new('b')\nb.add_(2)\nstore.t",
    "def shift(boxes):\n    boxes[:, [0, 2]] -= 1\n    boxes[:, :2] /= 2\na = x(3, 6).detach()\nshift(a[:, 2:])\na",
    "z = x(4, 3).detach()[1:3].requires_grad_()\nz.data.add_(1)\nz.data -= 3\nz.detach()",
    "def lift(t):\n    t.data += 1\na = torch.zeros(4)\nlift(a[1:3])\na",
    "w = nn.Parameter(torch.ones(2))\nw.grad = torch.ones(4)[1:3]\nw.grad.data.mul_(0.5)\nw.grad",
    "m, kept = same(nn.Sequential(nn.Linear(3, 5), nn.ReLU(inplace=True))), []\n"
    "m[0].register_forward_hook(lambda layer, inputs, output: kept.append(output))\nm(x(2, 3)), kept",
    "total = 0\nfor _ in range(3):\n    total += x(2).sum()\ntotal",
]


@pytest.mark.parametrize("snippet", WRITES)
def test_write(snippet):
    agree(snippet)


@pytest.mark.parametrize(
    ("snippet", "line"),
    [
        ("out = torch.tanh(x(3))\nout += x(3)\nout", "out += x(3)"),
        ("n = opaque({'n': 1})['n']\nn += 1\ntorch.ones(n)", "n += 1"),
        ("out = torch.tanh(x(3)) * 2\nout.clamp_(min=0)\nout", "out = out.clamp(min=0)"),
        ("nn.Sequential(nn.Linear(2, 2), nn.ReLU(inplace=True))(x(1, 2))", "nn.ReLU())"),
        ("F.relu(x(3) * 2, inplace=True)", "ops.relu(x(3) * 2)"),
    ],
)
def test_a_write_that_nothing_can_see_needs_no_helper(snippet, line):
    port = port_of(snippet)
    assert line in port
    assert "ms_support" not in port


def test_a_kept_view_follows_its_base():
    agree(
        "class Grid(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.grid = torch.zeros(2, 2)\n        self.flat = self.grid.view(-1)\n"
        "    def forward(self):\n        self.flat[0] = 1\n        return self.grid\nGrid()()"
    )


@pytest.mark.parametrize(
    "snippet",
    [
        "a = x(4, 4) * 1\nflat = a[:, 1].ravel()\nflat.zero_()\na, flat",
        "a = x(4, 4) * 1\nflat = torch.ravel(a[1])\nflat.zero_()\na",
        "import operator\na = torch.ones(4, 2)[1:]\noperator.iadd(torch.from_numpy(a.numpy()), 1)\na",
        "a = torch.ones(4, 2)\na[1].numpy().fill(3)\na",
        "import types\na = types.SimpleNamespace(t=torch.ones(2)).t\nb = copy.deepcopy(a.detach())\na.zero_()\nb",
    ],
)
def test_memory_is_shared_where_pytorch_shares_it(snippet):
    agree(snippet)


@pytest.mark.parametrize(("view", "is_told"), [("a.t()", True), ("a[...]", True), ("flat(a)", True), ("a[:]", False)])
def test_a_change_of_shape_that_may_reach_another_name_is_told(view, is_told):
    found = convert(f"from torch import flatten as flat\na = torch.ones(3)\nb = {view}\nb.unsqueeze_(0)\na").differences
    assert ("idle-view-is-its-input" in found) == is_told


def test_a_strided_array_is_shared_for_callers_that_are_out_of_sight():
    library = Source("lib.py", "import torch\ndef wrap(array):\n    return torch.from_numpy(array)\n", is_shipped=True)
    assert "mend_strided_arrays" in next(convert_sources([library])).support


@pytest.mark.parametrize("seed", range(200))
def test_a_write_reaches_every_name(seed):
    agree(aliases.generate(seed))


@pytest.mark.slow
def test_two_thousand_alias_programs():
    """None is wrong, and at most 2% are flagged or raise. `make test-aliases SEED=N` starts at another seed."""
    first, verdicts = int(os.environ.get("SEED", 10_000)), Counter()
    for seed in range(first, first + 2000):
        snippet = aliases.generate(seed)
        try:
            agree(snippet)
            verdicts["match"] += 1
        except AssertionError:
            verdicts["wrong" if all(found.is_note for found in convert(snippet).diagnostics) else "flagged"] += 1
        except Exception:
            verdicts["raises"] += 1
    print(dict(verdicts))
    assert verdicts["wrong"] == 0 and verdicts["match"] >= 1960
