"""`torch2ms weights`, judged by PyTorch's and MindSpore's own loaders."""

import json
import subprocess
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
import safetensors.torch
import torch
from weights.checkpoints import NATIVE, Bomb, all_bits, ambiguous_model, bits, odd_tensors, plain_model

from torch2ms.cli import main
from torch2ms.diagnostics import Torch2msError
from torch2ms.support.checkpoint.safetensors_io import save_safetensors
from torch2ms.support.checkpoint.saving import save
from torch2ms.weights import ckpt, convert, convert_weights, is_checkpoint
from torch2ms.weights.layout import build_cell, slots_of

FORMATS = Path(__file__).parents[1] / "data" / "formats"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("native.py").write_text(NATIVE)


@pytest.fixture
def without_worker(monkeypatch):
    """Build `--model` in this process, which has MindSpore already."""
    monkeypatch.setattr(convert, "_slots", lambda model: [slot for slot, _ in slots_of(build_cell(model))])


def weights(source, output, *options):
    return main(["weights", source, "-o", output, *options])


def load_natively(expression, path="out.ckpt"):
    net = build_cell(f"native.py:{expression}")
    assert ms.load_param_into_net(net, ms.load_checkpoint(path), strict_load=True)[0] == []
    return net


def assert_holds(net, model):
    """The network has the values of the PyTorch model."""
    wanted = {key: bits(value)[2] for key, value in model.state_dict().items() if "batches" not in key}
    assert {slot.key: bits(tensor)[2] for slot, tensor in slots_of(net) if slot.name} == wanted


def save_sharded(state, suffix, save):
    names = {key: f"part-{index % 2}{suffix}" for index, key in enumerate(state)}
    for shard in set(names.values()):
        save({key: state[key] for key in state if names[key] == shard}, shard)
    Path("model.index.json").write_text("\ufeff" + json.dumps({"weight_map": names}), encoding="utf-8")
    return "model.index.json"


SAVERS = {
    "zip": lambda model: torch.save(model.state_dict(), "in.pth"),
    "legacy": lambda model: torch.save(model.state_dict(), "in.pth", _use_new_zipfile_serialization=False),
    "whole": lambda model: torch.save(model, "in.pth"),
    "whole legacy": lambda model: torch.save({"net": model}, "in.pth", _use_new_zipfile_serialization=False),
    "safetensors": lambda model: safetensors.torch.save_file(model.state_dict(), "in.pth"),
    "shards": lambda model: save_sharded(model.state_dict(), ".bin", torch.save),
    "safetensors shards": lambda model: save_sharded(model.state_dict(), ".safetensors", safetensors.torch.save_file),
    "wrapped": lambda model: torch.save(
        {"state_dict": model.state_dict(), "best": torch.tensor(0.5), "ema": {"a.b": torch.ones(1)}}, "in.pth"
    ),
}


@pytest.mark.parametrize("saver", SAVERS)
def test_each_kind_of_file_loads_natively_and_comes_back(saver):
    model = plain_model()
    assert weights(SAVERS[saver](model) or "in.pth", "out.ckpt") == 0
    assert_holds(load_natively("plain"), model)
    assert ms.load_param_into_net(build_cell("native.py:plain"), ms.load_checkpoint("out.ckpt")) == ([], [])
    assert weights("out.ckpt", "back.pt") == weights("out.ckpt", "back.safetensors") == 0
    back, wrapper = (
        torch.load("back.pt", weights_only=True),
        {"whole legacy": "net", "wrapped": "state_dict"}.get(saver),
    )
    assert all_bits(back[wrapper] if wrapper else back) == all_bits(model.state_dict())
    assert all_bits(safetensors.torch.load_file("back.safetensors")) == all_bits(model.state_dict())


def test_a_wrappers_prefix_goes_and_comes_back(capsys):
    state = torch.nn.DataParallel(plain_model()).state_dict()
    optimizer = {"state": {0: {"exp_avg": torch.ones(1)}}, "param_groups": []}
    torch.save({"anything": state, "optimizer": optimizer, "epoch": 3}, "lightning.ckpt")
    assert weights("lightning.ckpt", "out.ckpt") == 0
    assert "left out: optimizer, epoch" in capsys.readouterr().out
    assert_holds(load_natively("plain"), plain_model())
    weights("out.ckpt", "back.bin")
    assert list(all_bits(torch.load("back.bin")["anything"]).items()) == list(all_bits(state).items())


def test_every_dtype_and_layout_bit_for_bit(monkeypatch):
    monkeypatch.setattr(ckpt, "_SLICE", 16)
    tensors = odd_tensors()
    torch.save(tensors, "in.pth")
    assert weights("in.pth", "out.ckpt") == weights("out.ckpt", "back.pth") == 0
    assert all_bits(ms.load_checkpoint("out.ckpt")) == all_bits({k: v for k, v in tensors.items() if k != "nothing"})
    back = torch.load("back.pth")
    assert all_bits(back) == all_bits(tensors) and back["tied"].data_ptr() == back["base"].data_ptr()


def test_types_that_mindspore_cannot_load_are_named_and_come_back():
    tensors = {"a": torch.ones(1), "z": torch.randn(2, dtype=torch.complex64), "q": torch.ones(2).to(torch.float8_e5m2)}
    torch.save(tensors, "in.pth")
    assert [found.code for found in convert_weights("in.pth", "out.ckpt").diagnostics] == ["TM304", "TM304"]
    assert list(ms.load_checkpoint("out.ckpt")) == ["a"]
    weights("out.ckpt", "back.pth")
    assert all_bits(torch.load("back.pth")) == all_bits(tensors)


def test_a_name_that_cannot_be_told_is_kept_until_the_model_settles_it(capsys):
    torch.save(ambiguous_model().state_dict(), "in.pth")
    assert weights("in.pth", "out.ckpt") == 1
    message = capsys.readouterr().out
    assert "TM301 embed.weight (7, 4) is kept as it is: an Embedding or a Linear?" in message and "--model" in message
    assert {"embed.weight", "act.weight"} <= ms.load_checkpoint("out.ckpt").keys()
    assert weights("in.pth", "out.ckpt", "--model", "native.py:Ambiguous()") == 0
    assert_holds(load_natively("Ambiguous()"), ambiguous_model())
    weights("out.ckpt", "back.pth")
    assert all_bits(torch.load("back.pth")) == all_bits(ambiguous_model().state_dict())


class Table(torch.nn.Embedding):
    pass


def test_a_whole_model_names_its_own_layers():
    own = torch.nn.Module()
    own.weight, own.bias = torch.nn.Parameter(torch.ones(2)), torch.nn.Parameter(torch.ones(2))
    own.register_buffer("scratch", torch.ones(1), persistent=False)
    layers = [Table(3, 2), torch.nn.Linear(2, 3, bias=False), torch.nn.PReLU(), torch.nn.Bilinear(2, 2, 2, False), own]
    torch.save(torch.nn.ModuleDict({"cells": torch.nn.Sequential(*layers)}), "in.pth")
    assert weights("in.pth", "out.ckpt") == 0
    assert {name.removeprefix("cells_."): value.ndim for name, value in ms.load_checkpoint("out.ckpt").items()} == {
        "0.embedding_table": 2, "1.weight": 2, "2.w": 1, "3.weight": 3, "4.weight": 1, "4.bias": 1,
    }  # fmt: skip


def test_a_checkpoint_that_mindspore_saved(without_worker, capsys):
    model = plain_model()
    torch.save(model.state_dict(), "in.pth")
    weights("in.pth", "out.ckpt")
    ms.save_checkpoint(load_natively("plain"), "trained.ckpt", append_dict={"note": "text"}, crc_check=True)
    wanted = {key: value * 0 if "batches" in key else value for key, value in model.state_dict().items()}
    assert weights("trained.ckpt", "guessed.pth") == 1
    assert "line.weight (4, 3, 1, 2) is kept as it is: a Conv1d or a Conv2d?" in capsys.readouterr().out
    assert all_bits(torch.load("guessed.pth")) == all_bits({**wanted, "line.weight": wanted["line.weight"][:, :, None]})
    assert weights("trained.ckpt", "back.pth", "--model", "native.py:plain()") == 0
    assert list(all_bits(torch.load("back.pth")).items()) == list(all_bits(wanted).items())


@pytest.mark.parametrize("name", ["trained.ckpt", "trained.safetensors"])
def test_mindspores_checksum_is_checked(name):
    ms.save_checkpoint({"fc.bias": ms.Parameter(ms.ops.ones(9))}, name, crc_check=True, format=name.partition(".")[2])
    assert weights(name, "good.pth") == 0
    whole = Path(name).read_bytes()
    for old, new in ((b"\x80\x3f", b"\x81\x3f"), (b"fc.bias", b"gc.bias")):
        Path(name).write_bytes(whole.replace(old, new, 1))
        with pytest.raises(Torch2msError, match=f"{name}: .*checksum"):
            convert_weights(name, "bad.pth")


@pytest.mark.parametrize("kind", ["marked", "without metadata", "shards"])
def test_a_safetensors_file_that_mindspore_saved(kind, without_worker, capsys):
    model, source = plain_model(), "trained.safetensors"
    torch.save(model.state_dict(), "in.pth")
    weights("in.pth", "out.ckpt")
    ms.save_checkpoint(load_natively("plain"), source, format="safetensors")
    if kind == "without metadata":
        safetensors.torch.save_file(safetensors.torch.load_file(source), source)
    elif kind == "shards":
        source = save_sharded(safetensors.torch.load_file(source), ".safetensors", safetensors.torch.save_file)
    assert weights(source, "guessed.pth") == 1 and "TM361" in capsys.readouterr().out
    assert torch.load("guessed.pth").keys() == model.state_dict().keys()
    assert weights(source, "back.pth", "--model", "native.py:plain()") == 0
    wanted = {key: value * 0 if "batches" in key else value for key, value in model.state_dict().items()}
    assert all_bits(torch.load("back.pth")) == all_bits(wanted)
    assert weights(source, "native.ckpt") == 0
    assert_holds(load_natively("plain", "native.ckpt"), model)


def test_a_round_trip_keeps_the_training_checkpoint_and_restores_its_wrapper(capsys):
    state = plain_model().state_dict()
    torch.save({"state_dict": state, "optimizer": {"state": {}, "param_groups": []}, "epoch": 3}, "best.pth")
    original = Path("best.pth").read_bytes()
    Path("best.pth.bak").write_text("an older one")
    assert weights("best.pth", "best.ckpt") == weights("best.ckpt", "best.pth") == 0
    assert (
        "TM360 torch2ms did not write the earlier best.pth, so it is kept as best.pth.bak2" in capsys.readouterr().out
    )
    assert Path("best.pth.bak2").read_bytes() == original and Path("best.pth.bak").read_text() == "an older one"
    back = torch.load("best.pth")
    assert list(back) == ["state_dict"] and all_bits(back["state_dict"]) == all_bits(state)


@pytest.mark.parametrize("name", ["out.pth", "out.safetensors", "out.ckpt"])
def test_only_what_weights_wrote_is_overwritten(name):
    for number in (1, 2):
        torch.save(torch.nn.Linear(1, number).state_dict(), f"{number}.pt")
    foreign = {"w": ms.Parameter(ms.ops.ones(2))}
    {"out.pth": save, "out.safetensors": save_safetensors, "out.ckpt": ms.save_checkpoint}[name](foreign, name)
    original = Path(name).read_bytes()
    Path("cut.pt").write_bytes(Path("1.pt").read_bytes()[:-9])
    assert weights("cut.pt", name) == 2 and Path(name).read_bytes() == original
    assert convert_weights("1.pt", name).kept.read_bytes() == original
    assert convert_weights("2.pt", name).kept is None
    assert sorted(path.name for path in Path().glob("out*")) == [name, f"{name}.bak"]


def test_nested_wrappers_and_several_models_come_back():
    first, second = torch.nn.Linear(1, 2).state_dict(), torch.nn.Linear(2, 1).state_dict()
    torch.save({"G": {"ema": first}, "D": second}, "in.pth")
    assert weights("in.pth", "out.ckpt") == weights("out.ckpt", "back.pth") == 0
    back = torch.load("back.pth")
    assert (all_bits(back["G"]["ema"]), all_bits(back["D"])) == (all_bits(first), all_bits(second))
    assert weights("in.pth", "out.ckpt", "--key", "D") == weights("out.ckpt", "back.pth") == 0
    assert all_bits(torch.load("back.pth")) == all_bits(second)


def test_a_tie_that_mindspore_saved_once_gets_both_keys(without_worker):
    ms.save_checkpoint(build_cell("native.py:Ambiguous()"), "trained.ckpt")
    assert weights("trained.ckpt", "back.pth", "--model", "native.py:Ambiguous()") == 0
    assert not any(ambiguous_model().load_state_dict(torch.load("back.pth")))


def test_a_model_that_does_not_fit(without_worker):
    state = plain_model().state_dict()
    state["other"] = state.pop("fc.bias")
    torch.save(state, "in.pth")
    result = convert_weights("in.pth", "out.ckpt", model="native.py:plain")
    assert [found.code for found in result.diagnostics] == ["TM302", "TM303"] and not result.ok
    torch.save({"fc.bias": torch.ones(9)}, "in.pth")
    for model, message in [
        ("plain", r"shape \(9,\)"),
        ("Ambiguous", "no name fits"),
        ("nope", "NameError"),
        ("1", "Cell"),
    ]:
        with pytest.raises(Torch2msError, match=message):
            convert_weights("in.pth", "bad.ckpt", model=f"native.py:{model}")
    assert not Path("bad.ckpt").exists()


def test_several_models(capsys):
    torch.save({"G": plain_model().state_dict(), "D": torch.nn.Linear(2, 1).state_dict()}, "in.pth")
    assert weights("in.pth", "out.ckpt") == 0
    assert {"G.norm.gamma", "D.bias"} <= ms.load_checkpoint("out.ckpt").keys()
    capsys.readouterr()
    assert weights("in.pth", "out.ckpt", "--key", "D", "--format", "json") == 0
    assert json.loads(capsys.readouterr().out)["tensors"] == 2
    assert weights("in.pth", "out.ckpt", "--key", "E") == 2
    assert "G, D" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["in.pth", "legacy.pth", "in.safetensors", "in.ckpt"])
def test_a_truncated_file_leaves_no_output(name):
    state = torch.nn.BatchNorm1d(2).state_dict()
    torch.save(state, "in.pth")
    torch.save(state, "legacy.pth", _use_new_zipfile_serialization=False)
    safetensors.torch.save_file(state, "in.safetensors")
    weights("in.pth", "in.ckpt")
    whole, before = Path(name).read_bytes(), set(Path().iterdir())
    for size in range(len(whole) - 1, -1, -1 if name == "in.ckpt" else -11):
        Path(name).write_bytes(whole[:size])
        with pytest.raises(Torch2msError, match=f"{name}: .*truncated"):
            convert_weights(name, "out.pt" if name == "in.ckpt" else "out.ckpt")
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\r\noid sha256:4d7a\r\nsize 12345\r\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "web page"),
        (b"some text", "not written by torch.save"),
    ],
)
@pytest.mark.parametrize("name", ["in.pth", "in.safetensors", "in.ckpt"])
def test_files_that_are_no_weights(name, content, message, capsys):
    Path(name).write_bytes(content)
    assert weights(name, "out.bin") == 2
    assert message in capsys.readouterr().err and not Path("out.bin").exists()


def test_refusals():
    index = save_sharded(plain_model().state_dict(), ".bin", torch.save)
    torch.save(torch.ones(2), "tensor.pt")
    torch.save({"a.w": torch.eye(2).to_sparse(), "a.b": torch.ones(1)}, "sparse.pt")
    torch.jit.save(torch.jit.trace(torch.nn.Linear(1, 1), torch.ones(1)), "script.pt")
    for source, output, message in [
        ("part-0.bin", "part-0.bin", "overwrite the source"),
        (index, "part-1.bin", "overwrite a shard"),
        (index, "out.h5", "must end in"),
        ("absent.pt", "out.ckpt", "no such file"),
        ("tensor.pt", "out.ckpt", "no state dict"),
        ("sparse.pt", "out.ckpt", "a.w is a sparse"),
        ("script.pt", "out.ckpt", "TorchScript"),
    ]:
        with pytest.raises(Torch2msError, match=message):
            convert_weights(source, output)
    Path("part-1.bin").unlink()
    with pytest.raises(Torch2msError, match="part-1.bin is missing"):
        convert_weights(".", "out.ckpt")
    assert is_checkpoint(Path("part-0.bin")) and not is_checkpoint(Path("native.py"))


def test_no_framework_is_imported_and_no_pickle_runs():
    torch.save({"state_dict": plain_model().state_dict(), "extra": Bomb("ran")}, "in.pth")
    program = (
        "import sys; sys.modules.update(torch=None, mindspore=None); from torch2ms.cli import main;"
        "sys.exit(main('weights in.pth -o out.ckpt'.split()) or main('weights out.ckpt -o back.pth'.split()))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
    assert Path("back.pth").exists() and not Path("ran").exists()


@pytest.mark.parametrize("version", [1, 2])
def test_metadata_of_each_version_is_still_read_and_a_later_one_is_refused(version):
    assert weights(str(FORMATS / f"weights-v{version}.ckpt"), "back.pth") == 0
    back = torch.load("back.pth") if version == 1 else torch.load("back.pth")["state_dict"]
    assert back["module.1.num_batches_tracked"] == 7
    np.testing.assert_array_equal(back["module.0.weight"], np.arange(4.0).reshape(2, 1, 2))
    Path("later.ckpt").write_bytes((FORMATS / "weights-v1.ckpt").read_bytes().replace(b'"version": 1', b'"version": 9'))
    with pytest.raises(Torch2msError, match="upgrade"):
        convert_weights("later.ckpt", "back.pth")
