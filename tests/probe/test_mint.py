"""The `mint` forms. Those with a CPU kernel run against PyTorch; of the others, all is checked but the kernel."""

import ast
import inspect
import json
import runpy
from pathlib import Path

import mindspore as ms
import pytest
import torch
from mindspore import mint
from project.projects import make
from rules.harness import agree, convert, port_of

from torch2ms import api, rules
from torch2ms.analysis.machine import Machine
from torch2ms.api import Torch2msError
from torch2ms.probe import target_file
from torch2ms.rules.mint.calls import counterparts

ROOT = Path(__file__).parents[2]
PROBED_HERE = ROOT / "tests/data/formats/target-1.json"
CPU = target_file.load(PROBED_HERE)
ALL = Machine("2.10.0", "Ascend", apis={"*": {"mint": "agrees"}})
NET = """\
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.conv, self.slope = nn.Embedding(5, 4), nn.Conv1d(4, 4, 3), nn.PReLU()
        self.norms = nn.Sequential(nn.BatchNorm1d(4), nn.LayerNorm(4), nn.GroupNorm(2, 4), nn.BatchNorm3d(4))
"""


def test_the_table_of_signatures_is_current():
    tool = runpy.run_path(str(ROOT / "tools/mindspore_signatures.py"))
    assert tool["MINT_TABLE"].read_text("utf-8") == tool["mint_table"]()


@pytest.mark.parametrize("name", [name for name in CPU.apis if CPU.outcome(name, "mint") == "agrees"])
def test_a_form_that_runs_here(name):
    assert any(["mint." in agree(sample, CPU).text for sample in rules.by_name()[name].samples])  # noqa: C419


def test_each_call_binds_to_mindspores_signature():
    texts = (convert(sample, ALL).text for name in counterparts() for sample in rules.by_name()[name].samples)
    calls = [node for text in texts for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
    calls = [call for call in calls if ast.unparse(call.func).replace(".", "_").isidentifier()]
    calls = [call for call in calls if ast.unparse(call.func).startswith("mint.")]
    assert len(calls) > 1000
    for call in calls:
        callee = eval(ast.unparse(call.func), {"mint": mint})
        function, own = (callee.__init__, [None]) if isinstance(callee, type) else (callee, [])
        inspect.signature(function).bind(*own, *call.args, **{keyword.arg: None for keyword in call.keywords})


@pytest.mark.parametrize(
    "layer",
    [
        "Linear(3, 4, bias=None)", "Conv1d(2, 4, 3)", "Conv2d(2, 4, [3, 1], groups=2)", "Conv3d(2, 2, 1)", "PReLU(3)",
        "ConvTranspose2d(2, 4, 3, 2, 1, 1)", "BatchNorm1d(3, 1, 1)", "BatchNorm2d(3, affine=False)", "BatchNorm3d(2)",
        "LayerNorm([2, 3])", "GroupNorm(2, 4)", "Embedding(4, 3, 1)", "Dropout(0)", "Dropout2d()", "Softmax(1)",
    ],
)  # fmt: skip
def test_code_sees_a_layer_as_in_pytorch(layer):
    kind = layer.partition("(")[0]
    sample = f"""\
net = same(nn.Sequential(nn.{layer}))
other, made = opaque(net[0]), nn.{kind}
copied = copy.deepcopy(net).double()
(
    dict(net.state_dict()), dict(copied.state_dict()), [name for name, _ in net.named_parameters()],
    [name for name, _ in net.named_buffers()], other.training, getattr(other, "weight", None), type(other).__name__,
    isinstance(other, nn.{kind}), isinstance(other, opaque(made)), type(other) == nn.{kind},
)"""
    assert f"mint.nn.{kind}(" in agree(sample, ALL).text


def test_attributes_are_plain_where_every_such_layer_is_mints():
    sample = "norm = same(nn.BatchNorm2d(2, momentum=0.3))\nnorm.weight, norm.running_var, norm.momentum"
    assert "ms_support" not in port_of(sample, ALL)
    mixed = f"other = nn.BatchNorm2d(*[2])\n{sample}, other.weight.detach()"
    assert 'ms_support.get_torch_attribute(norm, "weight")' in port_of(mixed, ALL)
    for each in (
        sample,
        mixed,
        sample.replace("\n", "\nnorm.momentum = 0.5\nnorm.weight = nn.Parameter(x(2).detach())\n"),
    ):
        agree(each.replace("norm.weight, ", "norm.weight.detach(), "), ALL)


@pytest.mark.parametrize(
    "sample",
    [
        "torch.zeros(2, dtype=float)",
        "opaque(torch.topk(x(4), 2))",
        "torch.rand(2, generator=torch.Generator())",
        "nn.GroupNorm(2, 4, affine=False)",
        "nn.CrossEntropyLoss(pos(3))",
        "nn.utils.weight_norm(nn.Linear(2, 2))",
        "nn.Conv2d(np.prod([1, 2]), 2, np.array([1, 1]))",
    ],
)
def test_what_mint_would_do_otherwise_keeps_the_usual_form(sample):
    assert "mint." not in port_of(sample, ALL)


def test_a_limit_of_the_usual_kernel_is_not_told_of_mints():
    sample = "nn.Conv2d(4, 8, 1, groups=2)"
    assert (len(convert(sample).differences), convert(sample, ALL).differences) == (1, {})


def all_of_mint(folder):
    (folder / "target.json").write_text(json.dumps(target_file.as_json(ALL)))
    return folder / "target.json"


@pytest.mark.parametrize("model", [None, "Net()"])
def test_weights_fit_its_layers(tmp_path, model):
    source, port = make(tmp_path / "source", {"net.py": NET}), tmp_path / "port"
    state = runpy.run_path(str(source / "net.py"))["Net"]().state_dict()
    torch.save(state, source / "net.pth")
    api.convert(source, port, target=all_of_mint(tmp_path))
    assert api.weights(port / "net.pth", port / "net.ckpt", model=model and f"{port}/net.py:{model}").ok
    built = {}
    exec((port / "net.py").read_text().replace("import ms_support", "pass"), built)
    net = built["Net"]()
    assert ms.load_param_into_net(net, ms.load_checkpoint(str(port / "net.ckpt"))) == ([], [])
    assert net.conv.weight.tolist() == state["conv.weight"].tolist()
    assert api.check(port).diagnostics == []


def test_weights_asks_for_the_model_if_both_kinds_of_layer_are_there(tmp_path):
    source = make(tmp_path / "source", {"net.py": f"{NET}        self.last = nn.LayerNorm(*[4])\n"})
    torch.save(runpy.run_path(str(source / "net.py"))["Net"]().state_dict(), source / "net.pth")
    api.convert(source, tmp_path / "port", target=all_of_mint(tmp_path))
    with pytest.raises(Torch2msError, match="give --model"):
        api.weights(tmp_path / "port/net.pth", tmp_path / "port/net.ckpt")


def test_verify_follows_its_layers_and_its_dropout(tmp_path):
    script = """\
import torch
from torch import nn

net = nn.Sequential(nn.Linear(4, 8), nn.SiLU(), nn.Dropout(0.3), nn.Linear(8, 3), nn.Softmax(1))
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(3):
    loss = torch.sum(torch.exp(net(torch.randn(5, 4))))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
"""
    value = json.loads(PROBED_HERE.read_text())
    value["apis"]["torch.nn.Dropout"]["mint"] = "agrees"  # `verify` draws the mask itself, so it needs no kernel
    make(tmp_path, {"source/train.py": script, "target.json": json.dumps(value)})
    source, port = tmp_path / "source", tmp_path / "port"
    assert api.migrate(source, port, ["train.py"], target=tmp_path / "target.json").verification.verdict == "equal"
    text = (port / "train.py").read_text()
    assert "mint.nn.Dropout(0.3).set_train(), mint.nn.Linear(8, 3)" in " ".join(text.split())
    (port / "train.py").write_text(text.replace("Softmax(1)", "Softmax(0)"))
    assert api.verify(source, port, ["train.py"]).first.name == "4"
