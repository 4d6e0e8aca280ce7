"""A port gets the features of a helper that it can reach, and no others."""

import importlib
import subprocess
import sys

import mindspore as ms
import pytest
from bundle.fitted import agree_when_fitted
from project.projects import make

from torch2ms import quirks
from torch2ms.bundle.index import FEATURES, support_index
from torch2ms.bundle.joining import Layout
from torch2ms.bundle.package import helper_names
from torch2ms.bundle.selection import Selection
from torch2ms.probe.port_side import undo_mends
from torch2ms.support.mends import patching

DATA = "data = [(x(2).detach(), n) for n in range(6)]\ntorch.manual_seed(1)\n"
LOADER = "torch.utils.data.DataLoader"
STATE = "net.load_state_dict(net.state_dict())\ndict(net.state_dict())"
NET = "net = same(nn.Sequential(nn.BatchNorm1d(2), {}))\n"
PLAIN = NET.format("nn.Linear(2, 2)")


def own_module(body):
    return f"class Net(nn.Module):\n    def __init__(self):\n        super().__init__()\n{body}\nnet = same(Net())\n"


#: For a word of the feature's code: a program that cannot reach it, and some that can.
CASES = {
    "_WorkerStart": (
        f"{DATA}[list({LOADER}(data, 2, shuffle=True)) for _ in range(2)]  # no num_workers",
        f"{DATA}list({LOADER}(data, 2, True, num_workers=0))",
        f"{DATA}list({LOADER}(data, 2, True, None, None, 0))",
        f"{DATA}list({LOADER}(data, **opaque({{'batch_size': 2}})))",
        f"{DATA}make = opaque({LOADER})\nlist(make(data))",
    ),
    "_ByIndex": (
        f"{DATA}len({LOADER}(data, 4, drop_last=True))",
        f"{DATA}import numpy\nlist({LOADER}(x(4, 2).detach(), 2, sampler=numpy.arange(4)))",
    ),
    "_widely": ("F.cross_entropy(x(3, 4), ints(4, 3))", "F.cross_entropy(x(3, 4).detach().half(), ints(4, 3))"),
    "_saving_hooks": (
        PLAIN + STATE,
        PLAIN + "net.register_state_dict_post_hook(lambda m, s, p, d: s.update(more=1))\nlist(net.state_dict())",
    ),
    "RESERVED_NAMES": (
        PLAIN + STATE,
        own_module("        self.cells = nn.BatchNorm1d(2)") + STATE,
        "net = same(nn.ModuleDict({opaque('cel') + 'ls': nn.BatchNorm1d(2)}))\n" + STATE,
    ),
    "INNER_CELLS": (PLAIN + STATE, NET.format("nn.BatchNorm3d(2)") + STATE, NET.format("nn.LSTM(2, 2, 2)") + STATE),
    "WIDER_WEIGHTS": (PLAIN + STATE, NET.format("nn.Conv1d(2, 2, 2), nn.ConvTranspose1d(2, 2, 2)") + STATE),
    "keep_history": (
        "v = x(3)\n(v * v).sum().backward()\nv.grad",
        "v = x(3)\ntorch.autograd.grad((v * v * v).sum(), v, None, True, True)[0].sum().backward()\nv.grad",
        "torch.autograd.functional.hessian(lambda v: (v * v * v).sum(), x(2).detach())",
    ),
    "_update_parts": (
        "w = nn.Parameter(x(2).detach())\nstep = torch.optim.Adam([w])\nw.grad = w.detach()\nstep.step()\nw.detach()",
        "w = nn.Parameter(torch.tensor([1 + 2j]))\nstep = torch.optim.Adam([w])\nw.grad = w.detach() * 1\n"
        "step.step()\nw.detach()",
    ),
    "_STATE_BYTES": (
        "torch.manual_seed(1).initial_seed()",
        "torch.manual_seed(1)\ntorch.set_rng_state(torch.get_rng_state())\n1",
    ),
}


@pytest.mark.parametrize(
    ("word", "snippet", "is_reached"),
    [(word, snippet, bool(number)) for word, snippets in CASES.items() for number, snippet in enumerate(snippets)],
)
def test_a_feature_is_there_if_it_can_be_reached(word, snippet, is_reached, tmp_path):
    assert (word in agree_when_fitted(snippet, tmp_path)) == is_reached


def test_an_option_that_was_left_out_raises(tmp_path):
    agree_when_fitted(CASES["_WorkerStart"][0] + "\n" + PLAIN + STATE, tmp_path)
    support = sys.modules[next(tmp_path.iterdir()).name]
    with pytest.raises(NotImplementedError, match="`num_workers`; convert again"):
        iter(support.DataLoader([1], num_workers=1))
    with pytest.raises(NotImplementedError, match="`assign`; convert again"):
        support.load_state_dict(None, {}, assign=True)


def test_half_precision_that_the_code_never_names_raises_if_it_was_left_out(tmp_path):
    agree_when_fitted(CASES["_widely"][0], tmp_path)
    support = sys.modules[next(tmp_path.iterdir()).name]
    with pytest.raises(NotImplementedError, match="`float16`; convert again"):
        support.cross_entropy(ms.Tensor([[1.0, 2.0]], ms.float16), ms.Tensor([0]))


@pytest.mark.parametrize("is_on", [True, False])
def test_no_switch_and_no_undefined_name_is_left(is_on, tmp_path):
    selection = Selection(helper_names(), lambda question: is_on)
    assert FEATURES not in selection.modules
    layout = Layout(selection, helper_names(), (), may_pickle=False)
    make(tmp_path, {f"{file}.py": layout.text(file) for file in layout.files})
    check = [
        sys.executable,
        "-m",
        "ruff",
        "check",
        "--isolated",
        "--no-cache",
        "--select",
        "F,E9",
        "--ignore",
        "F402",
        tmp_path,
    ]
    run = subprocess.run(check, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


def test_no_correction_is_taken_for_another(monkeypatch):
    """They are told apart by the names of their functions, since several modules may share a file."""
    modules, patch = {}, patching._patch

    def note(owner, name, mended, **options):
        modules.setdefault((owner, name, mended.__qualname__), set()).add(mended.__module__)
        patch(owner, name, mended, **options)

    mends = {quirk.mend for quirk in quirks.by_name().values()} - {""}
    homes = {mend: importlib.import_module(f"torch2ms.support.{support_index()[mend]}") for mend in mends}
    for module in [module for name, module in sys.modules.items() if name.startswith("torch2ms.support.")]:
        if getattr(module, "_patch", None) is patch:
            monkeypatch.setattr(module, "_patch", note)
    for mend, module in homes.items():
        getattr(module, mend)()
    undo_mends()
    assert len(modules) > 100 and [key for key, found in modules.items() if len(found) > 1] == []
