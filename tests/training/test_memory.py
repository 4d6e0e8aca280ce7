"""Memory over a long run. Run with `-s` to see the figures."""

import subprocess
import sys

import pytest

from torch2ms.convert.job import convert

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
#: The same work in MindSpore alone, as a person would write it.
BY_HAND = """\
import mindspore as ms
from mindspore import nn, ops

ms.runtime.launch_blocking()
model = nn.SequentialCell(nn.Dense(512, 4), nn.ReLU())
optimizer = nn.Adam(model.trainable_params())
grad_fn = ms.value_and_grad(lambda images: model(images).mean(), None, optimizer.parameters)
pixels, classes, correct, predictions = ops.ones((128, 512)), ops.zeros(128, ms.int64), 0, []
""" + PROGRAM[PROGRAM.index("for step") :]
HAND_STEP = "    loss, grads = grad_fn(images)\n    optimizer(grads)\n"
HAND_EVALUATION = LOOPS["evaluation"][LOOPS["evaluation"].index("    output =") :]

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]


def growth(script, label, steps=(500, 5000)):
    """Megabytes from the first of these steps to the second."""
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    early, late = (int(line.split()[1]) * 4096 / 1e6 for line in printed.splitlines() if line.startswith("pages"))
    print(f"{label}: {early:.1f} MB at step {steps[0]}, {late:.1f} MB at step {steps[1]}")
    return late - early


def port_of(loop, folder, jit=False):
    (folder / "train.py").write_text(PROGRAM.format(LOOPS[loop]))
    convert(folder / "train.py", folder / "port", jit=jit)
    script = folder / "port" / "train.py"
    assert ("value_and_grad" in script.read_text()) == (loop == "value_and_grad")
    return script


@pytest.mark.parametrize("loop", LOOPS)
def test_memory_is_flat(loop, tmp_path):
    grown = growth(port_of(loop, tmp_path), loop)
    assert grown / 4500 < 0.026, "each step keeps more than a tenth of its 0.26 MB of activations"
    (tmp_path / "hand.py").write_text(BY_HAND.format(HAND_EVALUATION if loop == "evaluation" else HAND_STEP))
    assert grown < growth(tmp_path / "hand.py", f"{loop} by hand") + 15
    if grown >= 15:
        pytest.xfail("MindSpore 2.10 on CPU never frees the memory of an eager operation's scalar arguments")


def test_memory_of_a_compiled_step_is_flat(tmp_path):
    assert growth(port_of("value_and_grad", tmp_path, jit=True), "value_and_grad with --jit") < 15


CHANGING = """\
import torch
from torch import nn

model = nn.Sequential({layers})
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range({last} + 1):
    rows = {rows}
    optimizer.zero_grad()
    loss = model(torch.tensor(torch.rand(rows, {row}).numpy())).mean()
    loss.backward()
    optimizer.step()
    {tape}
    if step in (10, {last}):
        with open("/proc/self/statm") as file:
            print("pages", file.read().split()[1], loss.item())
"""
#: Each with its last step, and the most megabytes that it may grow by.
BATCHES = {
    "100 to 500 rows": (
        {"layers": "nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10)", "rows": "100 + step * 173 % 401", "row": "64"},
        1500,
        75,
    ),
    "new images on the tape": (
        {"layers": "nn.Conv2d(3, 2, 3)", "rows": "16", "row": "3, 32, 32", "tape": "last = model[0].weight.grad"},
        200,
        15,
    ),
}


@pytest.mark.parametrize("batches", BATCHES)
def test_new_batches_are_not_kept(batches, tmp_path):
    """The second figure is that of the same port without `reuse_kernels`."""
    parts, last, most = BATCHES[batches]
    (tmp_path / "train.py").write_text(CHANGING.format(**{"tape": "", "last": last, **parts}))
    convert(tmp_path / "train.py", tmp_path / "port")
    assert growth(tmp_path / "port" / "train.py", batches, (10, last)) < most
    for helper in (tmp_path / "port" / "ms_support").rglob("*.py"):
        helper.write_text(helper.read_text().replace("\nreuse_kernels()\n", "\n"))
    assert growth(tmp_path / "port" / "train.py", f"{batches}, without the helper", (10, last)) > most
