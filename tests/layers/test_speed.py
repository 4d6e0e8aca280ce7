"""The faster CPU kernels of `support/speed` give PyTorch's values and gradients."""

import importlib
import subprocess
import sys

import mindspore as ms
import numpy as np
import pytest
from mindspore import nn, ops
from rules import harness
from rules.harness import agree

from torch2ms.probe.port_side import undo_mends
from torch2ms.rewrite import Source, convert_sources
from torch2ms.support.mends import patching
from torch2ms.support.training import tape

SPEEDUPS = {
    "reuse_kernels": "kernel_cache",
    "speed_up_arithmetic": "arithmetic",
    "speed_up_class_losses": "labels",
    "speed_up_matmul": "products",
    "speed_up_max_pooling": "max_pooling",
    "speed_up_padded_pooling": "padded_pooling",
    "speed_up_tanh_gelu": "gelu",
}


def module(name):
    return importlib.import_module(f"torch2ms.support.speed.{name}")


def start():
    """As in a port, the corrections come afterwards."""
    undo_mends()
    for function, name in SPEEDUPS.items():
        getattr(module(name), function)()


@pytest.fixture(autouse=True)
def speedups(monkeypatch):
    monkeypatch.setattr(harness, "undo_mends", start)
    start()
    tape.start_tape()
    yield
    undo_mends()


ODD = "torch.tensor([0.0, -0.0, math.inf, -math.inf, math.nan, 1e-30, 3.0, -1e18])"
IMAGE = "x(4, 8, 32, 32)"
CASES = [
    "x(8, 32, 128) * x(128)",
    "x(8, 32, 1) * x(8, 32, 128)",
    f"{IMAGE} + x(8, 1, 1)",
    f"x(4, 1, 32, 1) - {IMAGE}",
    f"{IMAGE}.transpose(1, 3) * x(32, 2, 8)[:, :1]",
    "x(1, 32, 1024) * x(2, 1, 1024)",
    "x(2, 2, 8, 32, 32) * x(2, 1, 8, 1, 32)",
    "x(256, 128) * mask(128) + ints(3, 256, 1) - x(128).double()",
    f"x(4096, 8).detach() * {ODD}",
    "x(256, 128) / 3, x(256, 128) / pos(256, 128), x(256, 128) / pos(256, 1), x(256, 128) / pos(3).sum()",
    "x(256, 128) / (ints(3, 128) + 1), x(256, 128) / pos(128).double(), x(256, 128) / pos(2, 1, 1)",
    "torch.div(x(256, 128), 0.7), torch.div(x(256, 128), 0.7, rounding_mode='floor').sum()",
    f"a = {ODD}.repeat(4096, 1)\na / 3, a / {ODD}[2:].repeat(2)[:8]",
    f"a = {ODD}.repeat(4096, 1)\na.nan_to_num() / 0, a.nan_to_num() / a.abs().flip(1)",
    "a = x(3, 4)\na**2, a.pow(2.0), a.pow(exponent=2), a**3, a[0, 0] ** 2, a[:0] ** 2, ints(5, 3) ** 2",
    f"{ODD} ** 2",
    "x(2, 3, 4, 5) @ x(2, 3, 5, 6), x(2, 3, 4, 5) @ x(2, 3, 6, 5).transpose(-1, -2)",
    "torch.matmul(x(2, 4, 3, 5).transpose(1, 2), x(2, 6, 3, 5).permute(0, 2, 3, 1))",
    "x(1, 1, 5) @ x(1, 5, 1), x(1, 2, 1, 5) @ x(1, 2, 5, 3), x(2, 3, 1) @ x(2, 1, 4), x(1, 1, 1) @ x(1, 1, 1)",
    "x(2, 3, 5) @ x(1, 5, 4).expand(2, 5, 4), x(2, 2, 2, 3, 5) @ x(2, 2, 2, 5, 4)",
    "x(2, 3, 5) @ x(5, 4), x(2, 3, 5) @ x(5), x(2, 3, 5) @ x(1, 5, 4), x(2, 0, 5) @ x(2, 5, 4)",
    "F.cross_entropy(x(6, 4), ints(4, 6, 2)[:, 1], ignore_index=2), F.nll_loss(x(1, 4), ints(4, 1), reduction='sum')",
    "F.cross_entropy(x(3, 4), torch.tensor([1, -100, 3])), F.nll_loss(x(2, 4), torch.tensor([0, 1]) * 3)",
    "F.scaled_dot_product_attention(x(2, 4, 64, 8), x(2, 4, 72, 8), x(2, 4, 72, 8), is_causal=True)",
    "F.gelu(x(256, 128) * 4), F.gelu(x(256, 128) * 4, approximate='tanh'), nn.GELU('tanh')(x(256, 128) * 50)",
    f"F.gelu({ODD}.repeat(4096), approximate='tanh')",
    f"F.max_pool2d({IMAGE}, 2), nn.MaxPool2d((4, 2))({IMAGE}), F.max_pool2d({IMAGE}, 3), F.max_pool2d({IMAGE}, 2, 1)",
    "F.max_pool2d(x(2, 2, 90, 147), (3, 7)), F.max_pool2d(x(32, 32, 32), 2)",
    f"F.max_pool2d({IMAGE}.relu() + 1, 2), F.max_pool2d(({IMAGE} * 0 + ints(2, 32, 32)).transpose(2, 3), 2)",
    f"F.max_pool2d({ODD}.repeat(4, 8, 32, 4), 2), F.max_pool2d(torch.full((4, 8, 32, 32), -math.inf), 2)",
    f"nn.MaxPool2d(3, 2, 1)({IMAGE}), nn.MaxPool2d(3, 2, 1)({IMAGE} * 0 + ints(2, 32, 32))",
    f"nn.MaxPool2d(3, 2, 1, ceil_mode=True, return_indices=True)({IMAGE}), nn.MaxPool1d(3, 2, 1)(x(4, 8, 1024))",
    f"F.max_pool3d(x(2, 4, 16, 16, 16), 3, 2, 1), nn.MaxPool2d(3, 2, 1)({IMAGE} + {ODD}.repeat(4)).detach()",
]


@pytest.mark.parametrize("snippet", CASES)
def test_results_are_pytorchs(snippet):
    agree(snippet)


@pytest.mark.parametrize(
    "function",
    [
        "a * x(32) + x(8, 1, 1)",
        "a * a.mean(-1, keepdim=True)",
        "a / (a**2 + 1) / 3",
        "a @ a.transpose(2, 3) / 32",
        "F.gelu(a)",
        "nn.MaxPool2d(3, 2, 1)(F.max_pool2d(a, 2))",
    ],
)
def test_gradient_of_a_gradient(function):
    agree(f"a = {IMAGE}\ntorch.autograd.grad((({function}) ** 3).mean() * 100, a, create_graph=True)[0]")


@pytest.mark.parametrize(
    ("layer", "input"),
    [
        ("same(nn.Linear(4, 3))", "x(n, 4)"),
        ("same(nn.Conv1d(4, 3, 3, padding=1))", "x(2, n, 4).transpose(1, 2)"),
        ("same(nn.Conv2d(4, 6, 3, 2, 1, groups=2))", "x(n, 4, n + 2, 5)"),
        ("same(nn.Conv2d(4, 3, 2, padding='same'))", "x(n, 4, n + 2, 5)"),
        ("same(nn.Conv3d(2, 3, 2, 2, 1))", "x(n, 2, 3, n + 2, 4)"),
        ("same(nn.ConvTranspose2d(4, 3, 3, 2, 1))", "x(n, 4, n + 1, 3)"),
        ("same(nn.LayerNorm(4))", "x(2, n, 4)"),
        ("same(nn.BatchNorm2d(4))", "x(n, 4, n + 1, 3)"),
        ("same(nn.BatchNorm1d(4)).eval()", "x(n, 4)"),
        ("lambda a, rnn=same(nn.LSTM(4, 3)): rnn(a)[0]", "x(n, n + 1, 4)"),
        ("same(nn.Embedding(5, 3))", "ints(5, 2, n)"),
        ("lambda a: F.max_pool2d(a, 3, 2)", "x(n, 2, n + 3, 5)"),
        ("nn.AdaptiveMaxPool2d(2)", "x(n, 2, n + 3, 5)"),
        ("nn.Flatten()", "x(n, 2, n)"),
        ("lambda a: torch.stack([a, a * 2], -1)", "x(n, n + 1)"),
        ("lambda a: a.scatter_add(1, ints(2, *a.shape), a * x(1))", "x(n, n + 1)"),
        ("lambda a: a / pos(1).sum()", "x(n, 1 << 15)"),
        ("lambda a: F.mse_loss(a, x(*a.shape))", "x(n, n + 1)"),
    ],
)
def test_one_kernel_serves_changing_shapes(layer, input, monkeypatch):
    monkeypatch.setattr(module("kernel_cache"), "_shapes", {})
    monkeypatch.setattr(module("kernel_cache"), "_MOST_SHAPES", 0)
    batches = f"[{input} for n in (3, 1, 6, 2)]"
    agree(f"f = {layer}\n[f(a) for a in {batches}], [f(torch.tensor(a.tolist())) for a in {batches}]")


def test_running_statistics_still_move():
    agree("f = same(nn.BatchNorm2d(2))\nf(torch.arange(24.0).view(3, 2, 2, 2)), f.running_mean, f.running_var")


def operations(function, *shapes):
    leaves = [ms.Parameter(np.ones(shape, "float32")) for shape in shapes]
    return set(tape.recorded_operations([function(*leaves)], []))


FASTER = [
    ("Tile", lambda a, b: a * b, [(256, 128), (128,)]),
    ("RealDiv", ops.gelu, [(256, 128)]),
    ("Sigmoid", lambda a: ops.gelu(a, "tanh"), [(256, 128)]),
    ("BatchMatMul", lambda a, b: a @ b, [(2, 3, 4), (2, 4, 5)]),
    ("AdaptiveMaxPool2D", nn.MaxPool2d(2, 2), [(4, 8, 32, 32)]),
    ("Gather", nn.MaxPool2d(3, 2, "pad", 1), [(4, 8, 32, 32)]),
]


@pytest.mark.parametrize(("name", "function", "shapes"), FASTER, ids=[row[0] for row in FASTER])
def test_the_faster_kernel_runs_on_a_cpu_only(name, function, shapes, monkeypatch):
    assert name in operations(function, *shapes)
    monkeypatch.setattr(patching, "_on_cpu", lambda: False)
    assert name not in operations(function, *shapes)


def test_new_batches_add_nothing_to_the_kernel_cache(tmp_path):
    """MindSpore logs each kernel that it builds. Without `reuse_kernels`, these steps build 60."""
    (tmp_path / "steps.py").write_text("""\
import sys
import mindspore as ms
import numpy as np
from torch2ms.support.speed import kernel_cache
from torch2ms.support.training.tape import backward

kernel_cache._MOST_SHAPES = 1
layer = ms.nn.Conv2d(1, 2, 3, has_bias=True)
for rows in range(2, 24):
    if rows == 4:
        print("warm", file=sys.stderr, flush=True)
    backward(layer(ms.Tensor(np.ones((rows, 1, 4, 4), "float32") * rows)).sum())
""")
    command = ["env", "GLOG_v=1", sys.executable, tmp_path / "steps.py"]
    before, after = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split("warm\n")
    assert "Run Op cache miss" in before and "Run Op cache miss" not in after


def speedups_of(text):
    (converted,) = convert_sources([Source("main.py", f"import torch\nfrom torch import nn\n{text}\n")])
    return set(SPEEDUPS) & set(converted.support)


def test_a_script_gets_those_for_its_operators():
    script = "if __name__ == '__main__':\n    print(nn.{}(torch.ones(1, 1, 4, 4)))"
    assert speedups_of(script.format("Linear(4, 4)")) == {"reuse_kernels"}
    assert speedups_of(script.format("MaxPool2d(2)")) == {"reuse_kernels", "speed_up_max_pooling"}
    assert "speed_up_padded_pooling" in speedups_of(script.format("MaxPool2d(3, 2, 1)"))
    assert speedups_of(script.format("GELU()")) == {"reuse_kernels", "speed_up_arithmetic"}
    assert "speed_up_tanh_gelu" in speedups_of(script.format("GELU('tanh')"))
    assert not speedups_of("def build():\n    return nn.Sequential(nn.Linear(4, 4), nn.GELU(), nn.MaxPool2d(2))")


def test_a_native_step_over_a_plain_loader_needs_none():
    script = """\
model = nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for batch in torch.utils.data.DataLoader(torch.ones(8, 4), 2{}):
    optimizer.zero_grad()
    loss = model(batch).sum()
    loss.backward()
    optimizer.step()
"""
    assert not speedups_of(script.format(""))
    assert speedups_of(script.format(", collate_fn=torch.stack")) == {"reuse_kernels"}
    assert speedups_of(script.format("") + "print(model.weight.grad)") == {"reuse_kernels"}


def test_a_view_whose_base_was_written_to_keeps_its_gradient():
    agree(
        "base = torch.tensor(np.zeros((2, 3, 4), 'float32'))\nrow = base[1]\nbase += x(2, 3, 4)\n"
        "same(nn.LayerNorm(4))(row), same(nn.Conv1d(3, 2, 2))(row)"
    )
