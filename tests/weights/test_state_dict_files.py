"""The small reader and writer that a port gets for a file that holds only a state dict."""

import io
import pickle
import zipfile

import pytest
import safetensors.torch
import torch
from rules.harness import port_of
from weights.checkpoints import Bomb, all_bits, odd_tensors, plain_model
from weights.test_crafted import BOMBS, CALLS, CRAFTED, write
from weights.test_port_files import early_tar_file

from torch2ms.support.checkpoint.stored import CheckpointError
from torch2ms.support.checkpoint.weights_reader import load_weights
from torch2ms.support.checkpoint.weights_writer import save_weights


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.pth"


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_every_dtype_and_layout_goes_there_and_back(path, is_zip, protocol):
    tensors = {name: tensor for name, tensor in odd_tensors().items() if is_zip or "uint" not in name}
    torch.save(tensors, path, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    loaded = load_weights(path)
    assert all_bits(loaded) == all_bits(tensors)
    save_weights(loaded, path)
    assert all_bits(torch.load(path, mmap=True)) == all_bits(tensors)


def test_parameters_attributes_and_conjugates(path):
    marked = torch.nn.Parameter(torch.ones(2))
    marked.tag = (plain := torch.ones(3)).tag = "mine"
    state = {**plain_model().state_dict(keep_vars=True), "a": marked, "b": plain, "c": torch.tensor([1 + 2j]).conj()}
    torch.save(state, path)
    assert all_bits(load_weights(path)) == all_bits(state)


def test_file_objects():
    torch.save(state := plain_model().state_dict(), source := io.BytesIO())
    source.seek(0)
    save_weights(load_weights(source), copy := io.BytesIO())
    copy.seek(0)
    assert all_bits(torch.load(copy)) == all_bits(state)


def test_other_containers(path, tmp_path):
    with torch.utils.serialization.config.patch("save.compute_crc32", False):
        torch.save(state := plain_model().state_dict(), path)
    assert all_bits(load_weights(path)) == all_bits(state)
    torch.save(state, path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "packed.pt", "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
    assert all_bits(load_weights(tmp_path / "packed.pt")) == all_bits(state)
    safetensors.torch.save_file(state, path)
    assert all_bits(load_weights(path)) == all_bits(state)
    early_tar_file(path)
    assert all_bits(load_weights(path)) == all_bits(torch.load(path, weights_only=False))


def test_objects_are_refused_as_pytorch_refuses_them(path, tmp_path):
    torch.save({"w": Bomb(tmp_path / "made")}, path)
    with pytest.raises(pickle.UnpicklingError, match="a.pth: TM310"):
        load_weights(path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("value", [*BOMBS.values(), *CRAFTED.values()], ids=[*BOMBS, *CRAFTED])
def test_a_crafted_file_is_refused_and_calls_nothing(path, value):
    write(path, value)
    CALLS.clear()
    with pytest.raises(CheckpointError, match="a.pth"):
        load_weights(path)
    assert not CALLS


NET = "net = torch.nn.Sequential(torch.nn.BatchNorm1d(2))\n"
EXTRA = "class Own(torch.nn.Module):\n    def get_extra_state(self):\n        return {1}\n"


@pytest.mark.parametrize(
    ("code", "is_small"),
    [
        ("net.load_state_dict(torch.load('a', map_location='cpu'), strict=False)", True),
        ("net.load_state_dict(torch.load('a', weights_only=True))", True),
        ("torch.save(net.state_dict(), 'a')", True),
        ("net.load_state_dict(torch.load('a', weights_only=False))", False),
        ("net.load_state_dict(torch.load('a'), assign=True)", False),
        ("net.load_state_dict(torch.load('a')['model'])", False),
        ("torch.optim.SGD(net.parameters()).load_state_dict(torch.load('a'))", False),
        ("torch.save(torch.optim.SGD(net.parameters()).state_dict(), 'a')", False),
        ("torch.save(net.state_dict(keep_vars=True), 'a')", False),
        (EXTRA + "torch.save(net.state_dict(), 'a')", False),
    ],
)
def test_they_serve_only_files_of_plain_weights(code, is_small):
    assert ("_weights(" in port_of(NET + code)) == is_small
