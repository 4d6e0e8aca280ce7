"""A port loads the whole model that the original saved, and the one that it saves itself."""

import importlib
import runpy
import subprocess
import sys

import numpy as np
import pytest
import torch
from rules.harness import load_support

from torch2ms.convert.job import convert
from torch2ms.rewrite import Source, convert_sources

MODEL = """\
import torch
import torch.nn.functional as F
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.rnn = nn.Embedding(9, 4, padding_idx=0), nn.LSTM(4, 4, 2, dropout=0.5, batch_first=True)
        self.body = nn.Sequential(nn.Conv1d(5, 5, 3, padding=1, bias=False), nn.BatchNorm1d(5), nn.ReLU(), nn.Dropout())
        self.cells = nn.ModuleList([nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), nn.LeakyReLU(0.3)])
        self.head = nn.Linear(4, 9)
        self.head.weight = self.embed.weight
        self.gain, self.rate = nn.Parameter(torch.rand(4)), 2.0
        self.register_buffer("offset", torch.rand(4))

    def forward(self, ids):
        x = self.body(self.rnn(self.embed(ids))[0])
        for cell in self.cells:
            x = cell(x)
        return self.head(x * self.gain * self.rate + self.offset)
"""
SCRIPT = """\
import torch
import saved_net
with open("model.pt", "rb") as file:
    model = torch.load(file, map_location="cpu", weights_only=False)
model.eval()
ids = torch.tensor([[1, 2, 3, 0, 5]])
result = model(ids).detach().numpy()
count = len(list(model.parameters()))
torch.save(model, "again.pt")
again = torch.load("again.pt", weights_only=False)
second = again(ids).detach().numpy()
"""


def run_port(tmp_path, monkeypatch, change=lambda model: None):
    monkeypatch.chdir(tmp_path)
    for folder in ("original", "port"):
        (tmp_path / folder).mkdir()
    (tmp_path / "original/saved_net.py").write_text(MODEL)
    (tmp_path / "original/use.py").write_text(SCRIPT)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path / "original")
        model = importlib.import_module("saved_net").Net()
        change(model)
        torch.save(model, "model.pt")
        wanted = runpy.run_path("original/use.py")
    del sys.modules["saved_net"]
    support = set()
    for converted in convert_sources([Source("saved_net.py", MODEL), Source("use.py", SCRIPT)]):
        (tmp_path / "port" / converted.path).write_text(converted.text)
        support |= converted.support
    monkeypatch.setitem(sys.modules, "ms_support", load_support(support))
    monkeypatch.syspath_prepend(tmp_path / "port")
    try:
        return wanted, runpy.run_path("port/use.py")
    finally:
        sys.modules.pop("saved_net", None)


def test_pytorchs_model_is_rebuilt(tmp_path, monkeypatch):
    wanted, got = run_port(tmp_path, monkeypatch)
    assert got["count"] == wanted["count"]
    np.testing.assert_allclose(got["result"], wanted["result"], rtol=1e-4, atol=1e-4)
    np.testing.assert_array_equal(got["second"], got["result"])


def test_a_layer_that_the_port_lacks_is_named(tmp_path, monkeypatch):
    with pytest.raises(RuntimeError, match="TM310.*Softsign"):
        run_port(tmp_path, monkeypatch, lambda model: model.cells.append(torch.nn.Softsign()))


def test_a_model_of_the_script_itself_is_saved_whole(tmp_path):
    checks = (
        "model = Net().eval()\ntorch.save(model, 'model.pt')\nids = torch.tensor([[1, 2, 3, 0, 5]])\n"
        "print(torch.equal(model(ids), torch.load('model.pt', weights_only=False)(ids)))\n"
    )
    (tmp_path / "train.py").write_text(MODEL + checks)
    convert(tmp_path / "train.py", tmp_path / "port")
    assert subprocess.check_output([sys.executable, "train.py"], cwd=tmp_path / "port", text=True) == "True\n"
