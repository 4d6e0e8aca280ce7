"""Programs written for torch_npu. It needs the device, so each is held to the same program as written for CUDA."""

import pickle
import re
import sys
import types

import mindspore as ms
import pytest
import torch
from portable.devices import on_ascend
from project.projects import make, printed_by
from rules.harness import agree, convert, load_support
from weights.checkpoints import bits

from torch2ms import api
from torch2ms.cli import main
from torch2ms.rewrite import Source, convert_sources
from torch2ms.support.checkpoint.loading import load

TRAINING = """import torch
import torch_npu
from torch import nn
from torch.npu.amp import GradScaler
from torch_npu.contrib import transfer_to_npu
from torch_npu.npu import amp

device = torch.device("npu:0" if torch.npu.is_available() else "cpu")
if torch_npu.npu.device_count() > 0:
    torch.npu.set_device(device)
    torch.npu.synchronize()
torch.npu.manual_seed_all(0)
net = nn.Linear(2, 1).to(device)
nn.init.constant_(net.weight, 0.5)
nn.init.zeros_(net.bias)
optimizer, scaler = torch.optim.SGD(net.parameters(), lr=0.1), GradScaler()
batch = torch.tensor([[1.0, 2.0]])
if torch.npu.is_available():
    net, batch = net.npu(), batch.npu(non_blocking=True)
for _ in range(2):
    optimizer.zero_grad()
    with amp.autocast():
        loss = net(batch).square().sum()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
torch.npu.empty_cache()
print(round(loss.item(), 4), batch.is_npu)
"""


def for_cuda(text):
    text = re.sub(r"import torch_npu\n|from torch_npu.contrib .*\n", "", text)
    return re.sub(r"(?<![a-z])npu", "cuda", text.replace("torch_npu.", "torch."))


def converted(text):
    (result,) = convert_sources([Source("main.py", text)])
    assert result.fault is None
    return result


def test_a_project_trains_as_its_twin_does_on_pytorch(tmp_path, capsys):
    exec(for_cuda(TRAINING), {})
    wanted = capsys.readouterr().out.strip()
    make(tmp_path / "source", {"train.py": TRAINING, "requirements.txt": "torch==2.1.0\ntorch_npu==2.1.0.post3\n"})
    assert main(["convert", str(tmp_path / "source"), "-o", str(tmp_path / "port")]) == 0
    assert "torch" not in (tmp_path / "port/requirements.txt").read_text().replace("torch2ms", "")
    assert printed_by(tmp_path, [("port", "script", "train.py")]) == [wanted]


@pytest.mark.parametrize(
    "line",
    [
        "x = torch.ones(2, device='npu:0').npu().to('npu').type('torch.npu.FloatTensor')",
        "x = torch.npu.LongTensor([1]), torch.npu.max_memory_allocated(), torch_npu.npu.current_device()",
        "def move(batch):\n    return batch.npu(), batch.to('npu:1')",
        "net = torch.nn.Linear(2, 2)\nnet.npu(0)\nnet.to(f'npu:{0}')",
        "with torch.autocast('npu'), torch.npu.amp.autocast(dtype=torch.float16), torch.npu.stream(None):\n    pass",
        "import torch_npu.npu.amp as amp\nscaler = amp.GradScaler(init_scale=4.0)",
        "print(hasattr(torch.npu, 'is_available'), hasattr(torch.npu, 'absent'), torch_npu.__version__)",
        "torch_npu.profiler.profile(activities=[torch_npu.profiler.ProfilerActivity.NPU])",
    ],
)
def test_the_port_is_that_of_the_twin(line):
    text = f"import torch\nimport torch_npu\n{line}\n"
    ours, twin = converted(text), converted(for_cuda(text).replace(".NPU", ".CUDA"))
    assert ours.diagnostics == twin.diagnostics == []
    assert for_cuda(ours.text) == twin.text


def test_fused_activations():
    agree("import torch_npu\ntorch_npu.npu_silu(x(3)), torch_npu.npu_mish(x(3))")


def test_tuning_is_dropped_with_a_note(tmp_path):
    text = (
        "import torch, torch_npu\ntorch.npu.set_compile_mode(jit_compile=False)\n"
        "torch.npu.config.allow_internal_format = False\ntorch.distributed.init_process_group('hccl')\n"
    )
    found = api.convert(make(tmp_path / "source", {"main.py": text}), tmp_path / "port").diagnostics
    assert "npu" not in (tmp_path / "port/main.py").read_text() and all(each.is_note for each in found)
    assert 2 in [each.line for each in found if each.code == "TM160"]


@pytest.mark.parametrize(
    "use",
    ["npu_fusion_attention(1, 2, 3)", "optim.NpuFusedAdam([])", "npu_iou(1, 2)", "npu.utils.npu_check_overflow(1)"],
)
def test_the_rest_is_flagged(use):
    (found,) = converted(f"import torch_npu\ntorch_npu.{use}\n").diagnostics
    assert (found.code, found.line) == ("TM102", 2) and found.remedy


def test_the_module_is_there_only_after_the_import():
    assert "False" in converted("import torch\nprint(hasattr(torch, 'npu'))\n").text
    assert "True" in converted("import torch, torch_npu\nprint(hasattr(torch, 'npu'))\n").text


def run(snippet, monkeypatch):
    result, names = convert(snippet), {}
    monkeypatch.setitem(sys.modules, "ms_support", load_support(result.support))
    exec(result.text.replace("from sample_inputs", "#"), names)
    return names["result"]


@pytest.mark.parametrize(("handler", "on_cpu"), [("found = False", False), ("raise SystemExit(1)", True)])
def test_an_optional_import_follows_the_machine(handler, on_cpu, monkeypatch):
    snippet = f"try:\n    import torch_npu\n    found = True\nexcept ImportError:\n    {handler}\nfound"
    assert run(snippet, monkeypatch) is on_cpu
    with on_ascend(snippet):
        assert run(snippet, monkeypatch) is True


def test_the_accelerator_has_the_programs_name_for_it(monkeypatch):
    monkeypatch.setattr(ms.Tensor, "device", "Ascend:0")
    snippet = "def kind(batch):\n    return batch.device.type\na = torch.ones(1)\n"
    snippet += "kind(globals()['a']), a.device == torch.device('npu:0'), torch.device('cuda').type"
    assert run(snippet, monkeypatch) == ("npu", True, "cuda")


def test_reduced_precision_is_switched_on_ascend_only(monkeypatch):
    asked, snippet = [], "torch.npu.conv.allow_hf32 = False\n0"
    monkeypatch.setattr(ms.device_context.ascend.op_precision, "conv_allow_hf32", asked.append)
    run(snippet, monkeypatch)
    assert asked == []
    with on_ascend(snippet):
        run(snippet, monkeypatch)
    assert asked == [False]


@pytest.fixture(params=[True, 29], ids=["flag", "format"])
def checkpoint(request, tmp_path):
    """A file as torch_npu writes it: PyTorch's, with another function to rebuild each tensor."""
    storage = types.ModuleType("torch_npu.utils.storage")
    exec("def _rebuild_npu_tensor(*args): raise AssertionError", vars(storage))
    state = {"weight": torch.arange(6.0).reshape(2, 3).t(), "count": torch.arange(4)[1:]}
    state["bias"] = torch.nn.Parameter(torch.ones(2).half())

    def reduce(tensor, protocol):
        return storage._rebuild_npu_tensor, (*tensor._reduce_ex_internal(pickle.DEFAULT_PROTOCOL)[1], request.param)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("torch_npu", "torch_npu.utils", storage.__name__):
            patch.setitem(sys.modules, name, storage)
        patch.setattr(torch.Tensor, "__reduce_ex__", reduce)
        torch.save(state, tmp_path / "npu.pth")
    assert b"_rebuild_npu_tensor" in (tmp_path / "npu.pth").read_bytes()
    return tmp_path / "npu.pth", {name: bits(tensor) for name, tensor in state.items()}


def test_a_port_loads_its_checkpoint(checkpoint):
    path, wanted = checkpoint
    loaded = load(path, map_location="npu:0", weights_only=True)
    assert {name: bits(tensor) for name, tensor in loaded.items()} == wanted
    assert isinstance(loaded["bias"], ms.Parameter)


def test_weights_reads_its_checkpoint(checkpoint):
    path, wanted = checkpoint
    assert main(["weights", str(path), "-o", str(path.with_name("plain.pth"))]) == 0
    assert {name: bits(tensor) for name, tensor in torch.load(path.with_name("plain.pth")).items()} == wanted
