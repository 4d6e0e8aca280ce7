"""Methods that are taken as values, and assignments to names that PyTorch does not have."""

import importlib

import pytest
import torch
from rules.harness import agree, convert

from torch2ms import rules
from torch2ms.rules.torch_names import PACKAGES, is_unknown_to_torch

NET = "net = same(nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3)))\n"


def test_every_method_of_a_module_is_a_value():
    found = {api: rule for api, rule in rules.by_name().items() if api.startswith("Module.")}
    names = [api.partition(".")[2] for api, rule in found.items() if rule.signature and rule.converts]
    names = [name for name in names if hasattr(torch.nn.Module, name)]
    assert len(names) > 30
    agree(NET + f"[callable(each) for each in ({', '.join(f'net.{name}' for name in names)})]")


@pytest.mark.parametrize(
    "snippet",
    [
        "def count(modules):\n    return len(list(modules()))\nclass Net(nn.Module):\n    def __init__(self):\n"
        "        super().__init__()\n        self.fc = nn.Linear(1, 1)\n        self.n = count(self.modules)\nNet().n",
        NET + "switch = net.train if opaque(False) else net.eval\nswitch()\nnet(x(4, 2))",
        NET + "[list(dict(f())) for f in (net.state_dict, net.named_buffers, opaque(net).named_parameters)]",
        NET + "cast, clear = net.double, opaque(net).zero_grad\nclear()\ncast()[0].weight.dtype == torch.float64",
        "class Net(nn.Dropout):\n    def train(self, mode=True):\n        return super().train(False)\n"
        "net = Net()\nswitch = net.train\nswitch(True).training",
        "a = x(2, 3) if opaque(True) else None\nsize, top = a.size, a.max\nsize(1), top(1)[1]",
        "make = opaque(x(2)).new_full\nmake((2,), 3)",
        "[a.size if isinstance(a, np.ndarray) else 0 for a in (np.ones(3), x(2))]",
        NET + "net.type = 'small'\nnet.type",
    ],
)
def test_a_method_that_is_passed_around_is_pytorchs(snippet):
    agree(snippet)


def test_data_with_the_name_of_a_method_stays_plain():
    assert "ms_support" not in convert("args = opaque(1)\nargs.cuda, args.train, args.size, args.type").text
    assert "ms_support" not in convert("tree = opaque(1)\n[a for a in tree.children], tree.modules['a'].name").text


def test_a_name_that_pytorch_lacks_is_set_with_no_effect(monkeypatch):
    for owner, name in ((torch.cuda, "cudnn_enabled"), (torch.backends.cudnn, "determinstic"), (torch, "benchmark")):
        monkeypatch.setattr(owner, name, None, raising=False)  # so that they are removed afterwards
    agree(
        "seen = []\ntorch.cuda.cudnn_enabled = False\nif seen == []:\n    torch.backends.cudnn.determinstic = True\n"
        "torch.benchmark = seen.append(1)\nseen"
    )


@pytest.mark.parametrize(
    "snippet",
    [
        "torch.manual_seed = 1",
        "torch.cuda.CUDAPluggableAllocator = None",
        "torch.cuda.flag = True\ngetattr(torch.cuda, 'flag', False)",
        "torch.cuda.flag = True\ntorch.cuda.flag",
    ],
)
def test_an_assignment_that_may_be_read_is_reported(snippet):
    assert "not_converted" in convert(f"{snippet}\nNone").text


@pytest.mark.parametrize("package", PACKAGES)
def test_the_list_has_all_of_pytorchs_names(package):
    module = importlib.import_module(package)
    names = [*dir(module), *dir(type(module))]
    assert [name for name in names if is_unknown_to_torch(f"{package}.{name}")] == []
