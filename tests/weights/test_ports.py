"""The names that `weights` gives are those of the converter's ports."""

import sys
from pathlib import Path

import mindspore as ms
import pytest
import torch
from rules.harness import load_support
from weights.checkpoints import all_bits

from torch2ms.rewrite import Source, convert_sources
from torch2ms.specs import ModelSpec, build_model
from torch2ms.support.modules.state import state_dict
from torch2ms.weights import convert, convert_weights
from torch2ms.weights.layout import slots_of

TOLD = [
    "Conv1d(2, 3, 2)", "ConvTranspose1d(2, 3, 2)",
    "ConvTranspose2d(2, 3, 3, 2, output_padding=1)", "BatchNorm1d(3)",
    "BatchNorm2d(3, momentum=None)", "SyncBatchNorm(3)", "LayerNorm((2, 3))", "GroupNorm(1, 2)", "GRU(2, 3, 2)",
    "LSTMCell(2, 3)", "MultiheadAttention(4, 2)", "TransformerDecoderLayer(4, 2, 8)", "Linear(2, 3)",
    "Sequential(nn.Conv3d(2, 5, 1), nn.BatchNorm3d(5))",
]  # fmt: skip
UNTOLD = [
    "Embedding(3, 2)", "Embedding(3, 2, padding_idx=0)", "EmbeddingBag(3, 2)", "PReLU()", "RMSNorm(2)",
    "LayerNorm(2, bias=False)", "Bilinear(2, 3, 4)", "InstanceNorm2d(2, affine=True)", "BatchNorm2d(2, affine=False)",
    "InstanceNorm1d(2, affine=True, track_running_stats=True)", "BatchNorm1d(2, track_running_stats=False)",
]  # fmt: skip
#: The port's own classes for these keep PyTorch's three axes.
NOT_NATIVE = ["Conv1d(2, 4, 3, padding=1, padding_mode='reflect')", "ConvTranspose1d(2, 3, 3, 2, output_padding=1)"]


@pytest.mark.parametrize("way", ["state dict", "whole model", "--model"])
def test_the_port_loads_the_ckpt_with_nothing_missing(way, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    layers = {"state dict": TOLD, "whole model": TOLD + UNTOLD, "--model": TOLD + UNTOLD + NOT_NATIVE}[way]
    source = f"from torch import nn\nmodel = nn.Sequential({', '.join(f'nn.{layer}' for layer in layers)})\n"
    (converted,) = convert_sources([Source("model.py", source)])
    Path("original.py").write_text(source)
    Path("port.py").write_text(converted.text)
    monkeypatch.setitem(sys.modules, "ms_support", load_support(converted.support))
    original, port = (build_model(ModelSpec(tmp_path / name, "model")) for name in ("original.py", "port.py"))
    for tensor in original.state_dict().values():
        tensor.copy_(torch.rand(tensor.shape))
    torch.save(original if way == "whole model" else original.state_dict(), "in.pth")
    monkeypatch.setattr(convert, "_slots", lambda model: [slot for slot, _ in slots_of(port)])
    assert convert_weights("in.pth", "out.ckpt", model="port.py:model" if way == "--model" else None).diagnostics == []
    assert ms.load_param_into_net(port, ms.load_checkpoint("out.ckpt"), strict_load=True) == ([], [])
    assert all_bits(state_dict(port)) == all_bits(original.state_dict())
