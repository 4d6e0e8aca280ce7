"""The commands as a user starts them, and what they refuse."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from torch2ms.cli import main
from torch2ms.diagnostics import Torch2msError
from torch2ms.verify import job
from torch2ms.verify.recording import Recording

ROOT = Path(__file__).parents[2]
PROGRAMS, FORMATS = ROOT / "tests/verify/programs", ROOT / "tests/data/formats"


def test_migrate_converts_moves_verifies_and_leaves_a_port_that_runs_alone(tmp_path, capsys):
    script = ["train.py", "--model", "mlp", "--epochs", "1", "--batch-size", "250"]
    port = tmp_path / "port"
    words = ["migrate", str(ROOT / "examples/mnist"), "-o", str(port), "--steps", "2", "--format", "json"]
    assert main([*words, "--torch-python", sys.executable, "--", *script]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["verdict"], answer["first"], answer["compared"]["steps"]) == ("equal", None, 3)
    assert answer["compared"]["evaluation outputs"] and (port / "checkpoints/cnn.ckpt").is_file()
    assert not (port / "runs").exists() and not (ROOT / "examples/mnist/runs").exists()
    manifest = json.loads((port / "torch2ms-report/manifest.json").read_text())
    assert manifest.keys() == json.loads((FORMATS / "verify-manifest-1.json").read_text()).keys()
    assert manifest["command"]["script"] == script and "models.py" in manifest["hashes"]["code"]["port"]
    alone = "import runpy, sys; sys.modules.update(torch=None); runpy.run_path('train.py', None, '__main__')"
    run = subprocess.run([sys.executable, "-c", alone, *script[1:]], cwd=port, capture_output=True, text=True)
    assert "accuracy" in run.stdout, run.stderr


def test_a_difference_is_printed_with_both_lines_and_its_batch(forked, recording_of, tmp_path, capsys, monkeypatch):
    port = shutil.copytree(PROGRAMS / "image/port", tmp_path / "port")
    (port / "train.py").write_text((port / "train.py").read_text().replace("LeakyReLU(0.01)", "LeakyReLU()"))
    monkeypatch.chdir(tmp_path)
    assert main(["verify", str(recording_of("image")), "port"]) == 1
    printed = capsys.readouterr().out
    for part in ("TM403 stem.1", "nn.LeakyReLU(), nn.MaxPool2d(2))", "self.act = nn.LeakyReLU()", "float32's rounding"):
        assert part in printed
    with np.load("torch2ms-report/batch.npz") as batch:
        assert [batch[name].shape for name in batch.files] == [(16, 3, 8, 8), (16,)]


def test_files_of_the_first_format_versions_still_serve(forked):
    result = job.verify(
        FORMATS / "verify-recording-1.zip", PROGRAMS / "gan/port", mapping=FORMATS / "verify-map-1.json"
    )
    assert result.verdict == "equal", (result.first, result.failure)


def test_a_recording_of_version_2_still_serves(forked):
    result = job.verify(FORMATS / "verify-recording-2.zip", PROGRAMS / "reader/port")
    assert result.verdict == "equal", (result.first, result.failure)
    assert result.compared["printed"] and result.compared["saved"]


def test_a_recording_with_malformed_results_is_refused(tmp_path):
    with zipfile.ZipFile(FORMATS / "verify-recording-2.zip") as archive:
        index = json.loads(archive.read("recording.json"))
    index["outputs"]["messages"][0]["text"] = None
    with zipfile.ZipFile(tmp_path / "run", "w") as archive:
        archive.writestr("recording.json", json.dumps(index))
    with pytest.raises(Torch2msError, match="run: .*damaged in its `outputs`"):
        Recording(tmp_path / "run")


def test_a_recording_stays_under_its_cap(forked, tmp_path):
    (tmp_path / "train.py").write_text(
        "import sys, torch\nnet = torch.nn.Linear(200, 200)\noptimizer = torch.optim.SGD(net.parameters(), 0.1)\n"
        "while True:\n    net(torch.randn(int(sys.argv[1]), 200)).mean().backward()\n    optimizer.step()\n"
    )
    recorded = job.record(tmp_path, tmp_path / "run", ["train.py", "8"], max_size=1)
    assert recorded.steps == 2 and recorded.size < 10**6 and "size cap" in recorded.notes[0]
    with pytest.raises(Torch2msError, match="--max-size"):
        job.record(tmp_path, tmp_path / "run", ["train.py", "800"], max_size=1)
    assert (tmp_path / "run").stat().st_size == recorded.size


def damaged(data):
    return data[:100] + bytes([data[100] ^ 1]) + data[101:]


@pytest.mark.parametrize("spoil", [lambda data: data[: len(data) // 2], lambda data: b"", damaged])
def test_a_damaged_recording_is_refused(tmp_path, spoil):
    (tmp_path / "run").write_bytes(spoil((FORMATS / "verify-recording-1.zip").read_bytes()))
    with pytest.raises(Torch2msError, match="run: .*(truncated|damaged)"):
        job.verify(tmp_path / "run", PROGRAMS / "gan/port")


def test_a_recording_of_a_later_version_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "run", "w") as archive:
        archive.writestr("recording.json", '{"format": "torch2ms-recording", "version": 3}')
    with pytest.raises(Torch2msError, match="newer torch2ms"):
        Recording(tmp_path / "run")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("verify original port", "name the script"),
        ("verify original port -- other.py", "no script other.py"),
        ("verify original port -- ../port/train.py", "no script"),
        ("verify original nowhere -- train.py", "nowhere does not exist"),
        ("verify original port --steps 0 -- train.py", "above zero"),
        ("verify original port --model train.py:Net", "--input"),
        ("verify original port --stress -- train.py", "need --model"),
        ("verify original port --map port/train.py -- train.py", "train.py:1:3: not valid JSON"),
        ("verify original port --torch-python nowhere -- train.py", "no such Python"),
        ("verify original port --report port/train.py -- train.py", "names a folder"),
        ("verify original port --report mine -- train.py", "not part of a torch2ms report"),
        ("record original -o port/train.py -- train.py", "is not a recording"),
        ("migrate original -o out -- other.py", "no script other.py"),
    ],
)
def test_bad_input_gets_a_message(tmp_path, monkeypatch, capsys, words, message):
    shutil.copytree(PROGRAMS / "gan", tmp_path, dirs_exist_ok=True)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/manifest.json").write_text("{}")
    monkeypatch.chdir(tmp_path)
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "original", "port"]
