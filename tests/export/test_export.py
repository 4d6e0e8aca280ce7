"""Ports are exported, and the files are judged against the PyTorch original."""

import json
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
import onnxruntime
import pytest
import torch
from mindspore import nn
from rules.harness import load_support

from torch2ms.cli import main
from torch2ms.diagnostics import Torch2msError
from torch2ms.export import export_model, mindir, worker
from torch2ms.rewrite import Source, convert_sources
from torch2ms.specs import ModelSpec, build_model, make_inputs
from torch2ms.support.export import onnx_file
from torch2ms.support.export.tracing import ExportError, output_tensors
from torch2ms.support.tuning import tune_cpu

ROOT = Path(__file__).parents[2]
both_formats = pytest.mark.parametrize("kind", ["mindir", "onnx"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    tune_cpu()  # as the worker does: an operator then fails where it is called
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def twins(source, expression):
    """The PyTorch model in evaluation mode, and its port with the same weights."""
    (converted,) = convert_sources([Source("model.py", source)])
    Path("original.py").write_text(source)
    Path("port.py").write_text(converted.text)
    torch.manual_seed(0)
    original = build_model(ModelSpec(Path("original.py").absolute(), expression)).eval()
    for name, buffer in original.named_buffers():
        if "running" in name:
            buffer.uniform_(0.5, 1.5)
    torch.save(original.state_dict(), "weights.pth")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "ms_support", load_support(converted.support))
        port = build_model(ModelSpec(Path("port.py").absolute(), expression))
    if original.state_dict():
        worker.load_weights(port, Path("weights.pth"))
    return original, port


def run_file(path, inputs):
    if path.endswith(".onnx"):
        session = onnxruntime.InferenceSession(path)
        return session.run(None, {entry.name: array for entry, array in zip(session.get_inputs(), inputs)})
    return [tensor.asnumpy() for tensor in output_tensors(nn.GraphCell(ms.load(path))(*map(ms.Tensor, inputs)))]


def assert_file_matches(path, original, inputs):
    with torch.no_grad():
        wanted = original(*map(torch.from_numpy, inputs))
    wanted = [tensor.numpy() for tensor in (wanted if isinstance(wanted, tuple | list) else [wanted])]
    for want, got in zip(wanted, run_file(path, inputs), strict=True):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4 * np.abs(want).max())


def assert_exports(source, expression, shapes, kind):
    original, port = twins(source, expression)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mindir, "_write_source", lambda *args: pytest.fail(f"the trace failed: {args[0]}"))
        worker.export_cell(port, make_inputs([f"2x{shape}" for shape in shapes]), kind, Path.cwd(), dynamic_batch=True)
    assert_file_matches(f"model.{kind}", original, make_inputs([f"4x{shape}" for shape in shapes], seed=1))


EXAMPLES = {
    "mlp": ("mnist/models.py", "MLP()", ["1x28x28"]),
    "cnn": ("mnist/models.py", "CNN()", ["1x28x28"]),
    "malconv": ("malconv/model.py", "MalConv()", ["256:int64:257"]),
    "arcface": ("arcface/model.py", "FaceNet()", ["3x16x16"]),
    "margin": ("arcface/model.py", "MarginHead(8, 5)", ["8", "1:int64:5"]),
    "retinaface": ("retinaface/model.py", "RetinaFace()", ["3x32x32"]),
    "stereo": ("stereo_depth/model.py", "StereoNet()", ["2x3x8x8", "2x3x4:float32:2", "4:float32:2"]),
}


@both_formats
@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_export_with_a_dynamic_batch(name, kind):
    file, expression, shapes = EXAMPLES[name]
    assert_exports((ROOT / "examples" / file).read_text(), expression, shapes, kind)


def model_of(body, layers="pass"):
    """The source of a model whose `forward` is `body`, which sets `y`."""
    head = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n\nclass Net(nn.Module):\n"
    init = f"    def __init__(self):\n        super().__init__()\n        {layers}\n"
    return head + init + "    def forward(self, x):\n" + "".join(f"        {line}\n" for line in [*body, "return y"])


def layers_of(*layers):
    return model_of(["y = [layer(x) for layer in self.layers]"], f"self.layers = nn.ModuleList([{', '.join(layers)}])")


def values_of(expressions):
    return model_of([f"y = [{expressions}]"])


FAMILIES = {
    "arithmetic": values_of(
        "2 - x / 3, torch.add(x, x, alpha=2), x.abs().sqrt().log1p(), (x * x + 1).rsqrt(), x.exp() ** 0.5, -x.sin(),"
        "x.cos().tanh(), x.erf(), x.sign(), (x * 3).floor(), x % 0.7, x // 0.7, torch.maximum(x, x * 2), x.square(),"
        "x.clamp(-0.5, 0.5), torch.where((x > 0) & ~(x >= 1) | (x < -1), x, 0.0), x.masked_fill(x <= 0, -9.0),"
        "(x != 0).long() + (x == 0), x @ x.transpose(2, 3), torch.einsum('bchw,bdhw->bcd', x, x), x.data * 2"
    ),
    "reductions": values_of(
        "x.sum(), x.mean((2, 3), keepdim=True), x.amax(1), x.min(), *x.max(2), *x.min(1, keepdim=True), x.argmax(1),"
        "x.std(1), x.norm(dim=1), x.cumsum(2), *x.topk(2, dim=2), *x.sort(1), x.prod(1), (x > 0).any(1),"
        "x.logsumexp(1), x.sum(0) / x.size(0)"
    ),
    "shapes": values_of(
        "x.flatten(1), x.view(x.size(0) * 4, -1), x.permute(0, 2, 3, 1).contiguous(), x[:, :1].squeeze(1),"
        "x[:, :1].expand(-1, 3, -1, -1), x.repeat(1, 2, 1, 1), torch.cat([x, x.new_zeros(x.size(0), 1, 6, 6)], 1),"
        "torch.stack(x.unbind(1), -1), *x.chunk(2, 1), *x.split([1, 3], 1), x.narrow(2, 1, 2), x.flip(2), x.triu(1),"
        "x.tril(), torch.ones_like(x), x.roll(1, 2), F.pixel_shuffle(x, 2)"
    ),
    "indexing": model_of(
        [
            "z = torch.zeros(x.size(0), 4, 6, 6)",
            "z[:, 1:3] = x[:, :2]",
            "z[z < 0] = 0.5",
            "y = [z, x[..., -1], x[:, None, 1, 2:], x[:, [2, 0]], x.gather(1, x.argmax(1, keepdim=True))]",
            "y += [x[torch.tensor([[0], [-1]]), torch.tensor([1, 3, 0])]]",
        ]
    ),
    "sums by index": model_of(
        [
            "z = torch.zeros_like(x).scatter_add(1, (x > 0).long(), x)",
            "y = [z, x.index_add(1, torch.tensor([0, 0]), x[:, 2:])]",
        ]
    ),
    "convolutions": layers_of(
        "nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), groups=2)", "nn.Conv2d(4, 2, 3, padding='same', dilation=2)",
        "nn.Conv2d(4, 2, 3, padding=1, padding_mode='reflect')", "nn.ConvTranspose2d(4, 2, 4, 2, 1)",
        "nn.ConvTranspose2d(4, 2, 3, 2, 1, output_padding=1)", "nn.Linear(6, 3)", "nn.GroupNorm(2, 4)",
        "nn.LayerNorm(6)", "nn.InstanceNorm2d(4)", "nn.Dropout()",
    ),
    "pooling": layers_of(
        "nn.MaxPool2d(2)", "nn.MaxPool2d(3, 2, 1)", "nn.MaxPool2d(3, 2, ceil_mode=True)", "nn.AvgPool2d(2)",
        "nn.AvgPool2d(3, 2, 1)", "nn.AdaptiveAvgPool2d(1)", "nn.AdaptiveAvgPool2d((4, 2))", "nn.AdaptiveMaxPool2d(1)",
        "nn.Upsample(scale_factor=2)", "nn.Upsample((9, 8), mode='bilinear')", "nn.ZeroPad2d((1, 0, 2, 1))",
        "nn.Upsample(scale_factor=2, mode='bilinear', align_corners=True)", "nn.ReplicationPad2d(1)",
        "nn.ReflectionPad2d(2)", "nn.MaxPool3d(3, 1, 1)",
    ),
    "activations": layers_of(
        "nn.ReLU6()", "nn.LeakyReLU()", "nn.ELU()", "nn.SELU()", "nn.GELU()", "nn.GELU('tanh')", "nn.SiLU()",
        "nn.Mish()", "nn.Hardswish()", "nn.Hardsigmoid()", "nn.Softplus()", "nn.Softmax(1)", "nn.LogSoftmax(-1)",
    ),
    "attention": model_of(
        ["y = self.block(x.flatten(2))"], "self.block = nn.TransformerEncoderLayer(36, 2, 8, batch_first=True)"
    ),
    "recurrent": model_of(
        ["y = [self.lstm(x.flatten(2))[0][:, -1], self.gru(x.flatten(2))[0]]"],
        "self.lstm = nn.LSTM(36, 3, 2, batch_first=True, bidirectional=True); self.gru = nn.GRU(36, 3, 1, True, True)",
    ),
}  # fmt: skip


@pytest.mark.parametrize("kind", [pytest.param("mindir", marks=pytest.mark.slow), "onnx"])
@pytest.mark.parametrize("family", FAMILIES)
def test_operators(family, kind):
    assert_exports(FAMILIES[family], "Net()", ["4x6x6"], kind)


def with_inner(line):
    inner = model_of([line]).replace("Net", "Inner")
    return inner + model_of(["y = self.body(x)"], "self.body = nn.Sequential(nn.Linear(3, 3), Inner())")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("y = x if x.sum() < 1000 else -x", "reads a tensor's value"),
        ("y = x[x > 0]", "shape depends on the input's values"),
        ("y = x + torch.randn_like(x)", "another result on each call"),
        ("y = torch.lgamma(x.abs())", "Lgamma, which has no ONNX form"),
        ("y = x.view(2, 3)", "fails on inputs of 1x3"),
        ("y = torch.stack([row * 2 for row in x])", "other operators for another input|changes with the input"),
    ],
)
def test_a_failure_names_the_layer(line, message):
    _, port = twins(with_inner(line), "Net()")
    with pytest.raises(ExportError, match=rf"layer body\.1 \(Inner\) at .*port.py:\d+ .*({message})"):
        worker.export_cell(port, make_inputs(["2x3"]), "onnx", Path.cwd(), dynamic_batch=True)
    assert not Path("model.onnx").exists()


def test_replay_catches_a_wrong_translation_and_finds_its_layer(monkeypatch):
    forms = {**onnx_file.onnx_layer_forms(), "ReLU": lambda graph, x: graph.node("Abs", x)}
    monkeypatch.setattr(onnx_file, "onnx_layer_forms", lambda: forms)
    port = nn.SequentialCell(nn.Dense(3, 8), nn.ReLU(), nn.Dense(8, 2))
    with pytest.raises(ExportError, match=r"layer 1 \(ReLU\).* is off by"):
        worker.export_cell(port, make_inputs(["4x3"]), "onnx", Path.cwd(), dynamic_batch=False)


def test_mindir_keeps_a_branch_on_values():
    original, port = twins(with_inner("y = x if x.sum() < 1000 else -x"), "Net()")
    worker.export_cell(port, make_inputs(["2x3"]), "mindir", Path.cwd(), dynamic_batch=False)
    for size in (1e5, -1e5):
        assert_file_matches("model.mindir", original, [np.full((2, 3), size, "float32")])


def test_the_command_writes_the_file_its_manifest_and_samples(capsys):
    original = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2), torch.nn.Dropout()).eval()
    torch.save(original.state_dict(), "weights.pth")
    assert main(["weights", "weights.pth", "-o", "weights.ckpt"]) == 0
    Path("net.py").write_text(
        "from mindspore import nn\nprint('noise')\n"
        "net = nn.SequentialCell(nn.Dense(3, 2), nn.BatchNorm1d(2), nn.Dropout(p=0.5)).set_train()\n"
    )
    capsys.readouterr()
    options = [
        "--model",
        "net.py:net",
        "--weights",
        "weights.ckpt",
        "--input",
        "2x3",
        "--dynamic-batch",
        "--format",
        "json",
    ]
    assert main(["export", *options, "-o", "out 目录/net.mindir"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert_file_matches(result["output"], original, make_inputs(["5x3"]))
    manifest, samples = json.loads(Path(result["manifest"]).read_text()), np.load(result["samples"])
    first_version = json.loads((ROOT / "tests/data/formats/export-manifest-v1.json").read_text())
    assert manifest.keys() >= first_version.keys()
    assert all(manifest[key] == first_version[key] for key in ("version", "inputs", "outputs", "sample_count"))
    np.testing.assert_allclose(
        run_file(result["output"], [samples["2/inputs/input_data"]])[0], samples["2/outputs/output"], atol=1e-6
    )


def test_a_failed_command_leaves_no_file(capsys):
    Path("net.py").write_text("from mindspore import nn\n")
    before = set(Path().iterdir())
    assert main(["export", "--model", "net.py:nn.Dense(3, 2)", "--input", "2x4", "-o", "net.onnx"]) == 2
    assert "Dense fails on inputs of 2x4" in capsys.readouterr().err
    for output, options, message in [
        ("net.pb", {}, "must end in"),
        ("net.onnx", {"weights": "no.pth"}, "no such file"),
    ]:
        with pytest.raises(Torch2msError, match=message):
            export_model("net.py:nn.Dense(3, 2)", output, ["2x3"], **options)
    assert set(Path().iterdir()) == before


def test_weights_that_leave_a_parameter_out_are_refused():
    torch.save({"weight": torch.ones(2, 3)}, "weights.pth")
    with pytest.raises(Torch2msError, match="nothing for the model's bias"):
        worker.load_weights(nn.Dense(3, 2), Path("weights.pth"))


def test_a_ports_own_export_with_several_dynamic_axes():
    layers = "self.conv = nn.Conv2d(3, 4, 3, 2, 1)"
    body = ["y = self.conv(x)", "y = F.interpolate(y, size=x.shape[2:]).view(x.size(0), 2, 2, x.size(2), x.size(3))"]
    original, port = twins(model_of(body, layers), "Net()")
    axes = {"image": {0: "batch", 2: "height", 3: "width"}}
    onnx_file.export_onnx(port, ms.ops.randn(1, 3, 8, 8), "net.onnx", input_names=["image"], dynamic_axes=axes)
    assert onnxruntime.InferenceSession("net.onnx").get_outputs()[0].shape == ["batch", 2, 2, "height", "width"]
    assert_file_matches("net.onnx", original, make_inputs(["3x3x10x14"]))
