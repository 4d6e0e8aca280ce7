"""Published weights, loaded into plain PyTorch definitions and into their ports."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from torch2ms.cli import main

DEFINITIONS = Path(__file__).parent / "published"
WITHOUT_TORCH = (
    "import runpy, sys; sys.modules.update(torch=None, torch2ms=None); del sys.argv[0];"
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "repository"), [("resnet.py", "timm/resnet18.a1_in1k"), ("gpt2.py", "distilbert/distilgpt2")]
)
def test_the_port_gives_the_same_logits_and_choices(script, repository, tmp_path):
    weights = pytest.importorskip("huggingface_hub").hf_hub_download(repository, "model.safetensors")
    port = tmp_path / "port"
    assert main(["convert", str(DEFINITIONS), "-o", str(port)]) == 0
    subprocess.run([sys.executable, DEFINITIONS / script, weights, tmp_path / "want.npz"], check=True)
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, script, weights, tmp_path / "got.npz"], check=True, cwd=port)
    want, got = np.load(tmp_path / "want.npz"), np.load(tmp_path / "got.npz")
    error = np.abs(got["logits"] - want["logits"]).max() / np.abs(want["logits"]).max()
    print(f"{repository}: logits differ by {error:.1e} of their scale; choices {got['choices'].tolist()}")
    assert error < 1e-4
    assert got["choices"].tolist() == want["choices"].tolist()
