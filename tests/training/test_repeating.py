"""A seeded port repeats its run to the bit.

MindSpore shares a kernel's work among threads from its sixth call on, so each test makes more calls than that.
"""

import subprocess
import sys

import pytest
from rules.harness import agree

from torch2ms.convert.job import convert

PROGRAM = """\
import hashlib
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.PReLU(), nn.Dropout(0.2))
        self.head = nn.Linear(8 * 30 * 30, 3)

    def forward(self, images):
        return self.head(F.dropout(self.features(images).flatten(1), 0.1, self.training))


torch.manual_seed(3)
loader = DataLoader(TensorDataset(torch.randn(96, 1, 32, 32), torch.randint(3, (96,))), 16, shuffle=True)
model = Net()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for epoch in range(2):
    for images, labels in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        print("loss", loss.item())
print("weights", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest())
"""


def test_two_runs_are_the_same(tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)
    convert(tmp_path / "train.py", tmp_path / "port")
    runs = [
        subprocess.run([sys.executable, tmp_path / "port" / "train.py"], capture_output=True, text=True, check=True)
        for _ in range(2)
    ]
    assert len(set(runs[0].stdout.splitlines())) == 13
    assert runs[0].stdout == runs[1].stdout


@pytest.mark.parametrize(
    "addition",
    [
        "torch.zeros(3, 4).scatter_add(0, places, ones)",
        "torch.zeros(3, 4).scatter_(0, places, ones, reduce='add')",
        "torch.zeros(3, 4).index_add(0, places[:, 0], ones)",
        "torch.zeros(4, 3).index_add_(1, places[:, 0], ones.t())",
        "torch.zeros(3).index_put((places,), ones, accumulate=True)",
    ],
)
def test_no_addition_to_one_place_is_lost(addition):
    agree(f"places, ones = ints(3, 20000, 4), torch.ones(20000, 4)\n[{addition} for _ in range(12)]")


def test_prelu_repeats_its_gradient():
    agree(
        "torch.manual_seed(0)\nvalues, layer, seen = x(300, 300).detach(), nn.PReLU(), set()\n"
        "for _ in range(20):\n"
        "    result = layer(values) + F.prelu(values, layer.weight)\n"
        "    seen.add(torch.autograd.grad((result * values).sum(), layer.weight)[0].item())\n"
        "len(seen), F.prelu(x(2, 3, 4), x(3)), F.prelu(x(), x(1))"
    )
