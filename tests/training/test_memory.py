"""Memory over a long run. Run with `-s` to see the figures."""

import subprocess
import sys

import pytest

from torch2ms.project.convert import convert

PROGRAM = """\
import torch
from torch import nn

model = nn.Sequential(nn.Linear(512, 4), nn.ReLU())
optimizer = torch.optim.Adam(model.parameters())
pixels, classes = torch.ones(128, 512), torch.zeros(128, dtype=torch.long)
for step in range(5001):
    images, labels = pixels * (step % 7), classes
{}
    if step in (500, 5000):
        with open("/proc/self/statm") as file:
            print("pages", file.read().split()[1], loss.item())
"""
STEP = """\
    optimizer.zero_grad()
    loss = model(images).mean()
    loss.backward()
    optimizer.step()
"""
LOOPS = {
    "value_and_grad": STEP,
    "tape": STEP + "    last = model[0].weight.grad\n",
    "evaluation": """\
    if step == 0:
        correct, predictions = 0, []
        model(images).sum().backward()
    output = model(images)
    loss = output.mean()
    correct += (output.argmax(1) == labels).sum()
    _, predicted = output[:1].max(1)
    predictions.append(predicted)
""",
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("loop", LOOPS)
def test_memory_is_flat(loop, tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM.format(LOOPS[loop]))
    convert(tmp_path / "train.py", tmp_path / "port")
    script = tmp_path / "port" / "train.py"
    assert ("value_and_grad" in script.read_text()) == (loop == "value_and_grad")
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    early, late = (int(line.split()[1]) * 4096 / 1e6 for line in printed.splitlines() if line.startswith("pages"))
    print(f"{loop}: {early:.1f} MB at step 500, {late:.1f} MB at step 5000")
    assert (late - early) / 4500 < 0.026, "each step keeps more than a tenth of its 0.26 MB of activations"
    if late - early >= 15:
        pytest.xfail("MindSpore 2.10 on CPU leaks 0.5 to 3 kB in each call of some operations, such as ones_like")
