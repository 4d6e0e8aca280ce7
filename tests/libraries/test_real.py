"""Real libraries and pretrained models. `make test-libraries` installs them, and runs these."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from libraries.environments import run, without_pytorch
from project.projects import make

from torch2ms import api

pytestmark = pytest.mark.libraries

PROGRAMS = Path(__file__).with_name("programs")
NAMES = sorted(path.stem for path in PROGRAMS.glob("*.py") if path.stem != "common")
ORIGINALS = ("timm", "transformers", "peft", "accelerate", "pytorch_lightning", "diffusers", "torchaudio")
VERSION_4 = Path(sys.prefix, "transformers-4")
#: What PyTorch prints of the models that a program has saved.
RELOADS = {
    "own_model": "from transformers import BertModel as M\nmodel = M.from_pretrained('saved', add_pooling_layer=False)",
    "tied_weights": "from peft import PeftModel\nfrom transformers import AutoModelForCausalLM as Model\n"
    "model = PeftModel.from_pretrained(Model.from_pretrained('saved'), 'adapter')",
    "trainer_resumed": "from transformers import AutoModel\nmodel = AutoModel.from_pretrained('run/checkpoint-4')",
    "diffusion": "from diffusers import DDIMPipeline\nmodel = DDIMPipeline.from_pretrained('saved').unet",
    "sentences": "from sentence_transformers import SentenceTransformer\nmodel = SentenceTransformer('saved')",
}
SHOW_WEIGHTS = "\nfrom common import show\nfor name, value in model.state_dict().items():\n    show(name, value.norm())"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return without_pytorch(tmp_path_factory.mktemp("environment") / "site", ORIGINALS)


def project(name, folder):
    """The program as a project, and the libraries that it asks for."""
    folder.mkdir()
    for file in (f"{name}.py", "common.py"):
        shutil.copy(PROGRAMS / file, folder)
    return folder, re.findall(r"--with (\w+)", (folder / f"{name}.py").read_text())


def results(done):
    assert done.returncode == 0, done.stderr[-3000:]
    return [json.loads(line[2:]) for line in done.stdout.splitlines() if line.startswith("= ")]


def assert_same(wanted, gotten):
    assert wanted
    for want, got in zip(wanted, gotten, strict=True):
        assert got[:3] == want[:3]
        close = [pytest.approx(each, rel=1e-3, abs=1e-4) if isinstance(each, float) else each for each in want[3]]
        assert got[3] == close, want[0]


def compare(name, tmp_path, site, more=()):
    source, libraries = project(name, tmp_path / "source")
    wanted = results(run([source / f"{name}.py"], tmp_path / "original", more))
    assert api.convert(source, tmp_path / "port", libraries=libraries).left == []
    assert "TM109" not in (tmp_path / "port/ms_libraries/README.md").read_text()
    assert_same(
        wanted, results(run([tmp_path / f"port/{name}.py"], tmp_path / "ported", [*more, site], has_site=False))
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_port_prints_the_same_with_no_pytorch_and_no_original_library(name, tmp_path, site):
    compare(name, tmp_path, site)
    if name in RELOADS:
        program = ["-c", RELOADS[name] + SHOW_WEIGHTS]
        assert_same(*(results(run(program, tmp_path / side, [PROGRAMS])) for side in ("original", "ported")))


@pytest.mark.parametrize("name", ["generation", "own_model"])
def test_transformers_4(name, tmp_path, site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(VERSION_4))
    compare(name, tmp_path, site, [VERSION_4])


@pytest.mark.parametrize("name", ["trainer_resumed", "tied_weights", "lightning_resumed", "timm_training"])
def test_migrate_finds_them_equal(name, tmp_path):
    source, libraries = project(name, tmp_path / "source")
    verification = api.migrate(source, tmp_path / "port", [f"{name}.py"], libraries=libraries).verification
    assert verification.verdict == "equal", verification.first or verification.failure
    assert verification.compared["outputs"] > 20


def test_their_models_export(tmp_path):
    models = """import timm
from transformers import BertConfig, BertModel, LlamaConfig, LlamaForCausalLM

small = dict(vocab_size=50, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32)
"""
    source = make(tmp_path / "source", {"models.py": models})
    api.convert(source, tmp_path / "port", libraries=["timm", "transformers"])
    for expression, inputs, file, left_out in (
        ("timm.create_model('test_convnext')", ["2x3x32x32"], "a.mindir", ()),
        ("BertModel(BertConfig(**small))", ["2x6:int64:50", "2x6:int64:2"], "b.onnx", ()),
        ("BertModel(BertConfig(**small))", ["2x6:int64:50", "2x6:int64:2"], "b.mindir", ()),
        ("LlamaForCausalLM(LlamaConfig(**small))", ["2x6:int64:50"], "c.onnx", ("cache",)),
    ):
        result = api.export(f"{tmp_path}/port/models.py:{expression}", tmp_path / file, inputs)
        assert (result.difference < 1e-4, result.left_out) == (True, left_out)
