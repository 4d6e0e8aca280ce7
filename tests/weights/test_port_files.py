"""`ms_support.load` and `ms_support.save` against PyTorch's own."""

import argparse
import collections
import dataclasses
import datetime
import enum
import fractions
import functools
import io
import os
import pathlib
import pickle
import struct
import tarfile
import zipfile

import mindspore as ms
import numpy as np
import pytest
import safetensors.torch
import torch
from mindspore import nn, ops
from weights.checkpoints import Bomb, all_bits, bits, odd_tensors, plain_model

from torch2ms.support.checkpoint import stored
from torch2ms.support.checkpoint.hub import download_url_to_file, load_state_dict_from_url
from torch2ms.support.checkpoint.loading import load
from torch2ms.support.checkpoint.safetensors_io import load_safetensors, save_safetensors
from torch2ms.support.checkpoint.saving import save
from torch2ms.support.checkpoint.stored import CheckpointError

both_formats = pytest.mark.parametrize("is_zip", [True, False], ids=["zip", "legacy"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my 模型.pt"


@both_formats
def test_every_dtype_and_layout_goes_there_and_back(path, is_zip):
    tensors = {**odd_tensors(), "complex": torch.randn(3, dtype=torch.complex64)}
    torch.save(tensors, path, _use_new_zipfile_serialization=is_zip)
    loaded = load(path, map_location="cpu")
    assert all_bits(loaded) == all_bits(tensors)
    assert loaded["tied"] is loaded["base"]
    save(loaded, path)
    assert all_bits(torch.load(path, weights_only=True)) == all_bits(tensors)
    assert all_bits(torch.load(path, mmap=True)) == all_bits(tensors)


def test_views_are_gathered_in_blocks_and_saved_by_value(path, monkeypatch):
    monkeypatch.setattr(stored, "_BLOCK", 16)
    base = torch.arange(120.0).reshape(4, 5, 6)
    views = {"turned": base.permute(2, 0, 1)[1:, :, ::2], "conjugate": torch.randn(2, dtype=torch.complex64).conj()}
    torch.save(views, path)
    assert all_bits(load(path)) == all_bits(views)
    save(ms.Tensor(base.numpy()).swapaxes(0, 2)[1], path)
    assert torch.equal(torch.load(path), base.swapaxes(0, 2)[1])


@dataclasses.dataclass
class Config:
    rate: float
    shape: tuple


class Stage(enum.Enum):
    TRAIN = "train"


Pair = collections.namedtuple("Pair", "left right")


@both_formats
@pytest.mark.parametrize("protocol", [2, 5])
def test_plain_values_keep_their_types(path, is_zip, protocol):
    values = [
        argparse.Namespace(lr=0.1, out=pathlib.Path("runs/a")), {1, 2}, b"\xff\x00", 1j, None, range(3), 2**70,
        collections.Counter("aab"), collections.defaultdict(list, a=[1]), collections.deque([1], 3), np.float32(0.5),
        np.int64(3), np.str_("é"), np.bool_(True), Config(0.1, (2, 3)), Stage.TRAIN, Pair(1, "b"), np.dtype("<i2"),
        fractions.Fraction(1, 3), datetime.datetime(2020, 1, 2, tzinfo=datetime.timezone.utc), frozenset({(1, "a")}),
    ]  # fmt: skip
    arrays = [
        np.arange(6.0).reshape(2, 3).T,
        np.array(["a", "bc"]),
        np.array([{"a": 1}, None]),
        np.zeros((0, 2), ">i4"),
    ]
    torch.save([values, arrays], path, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    loaded = load(path, weights_only=False)
    save(loaded, path)
    for got_values, got_arrays in (loaded, load(path, weights_only=False), torch.load(path, weights_only=False)):
        assert [(type(value), value) for value in got_values] == [(type(value), value) for value in values]
        assert [(got.shape, got.tolist()) for got in got_arrays] == [(want.shape, want.tolist()) for want in arrays]


def test_pytorch_resumes_from_optimizer_state_that_passed_through_a_port(path):
    model = torch.nn.Linear(2, 2)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(2)).sum().backward()
    optimizer.step()
    facts = {"dtype": torch.float16, "size": torch.Size([2]), "device": torch.device("cpu"), "weight": model.weight}
    torch.save({"optimizer": optimizer.state_dict(), **facts}, path)
    loaded = load(path)
    assert (loaded["dtype"], loaded["size"], loaded["device"]) == (ms.float16, (2,), "cpu")
    assert isinstance(loaded["weight"], ms.Parameter) and loaded["weight"].requires_grad
    save(loaded, path)
    back = torch.load(path, weights_only=True)
    fresh = torch.optim.Adam(model.parameters())
    fresh.load_state_dict(back["optimizer"])
    assert all_bits(fresh.state[model.weight]) == all_bits(optimizer.state[model.weight])
    assert back["dtype"] is torch.float16 and isinstance(back["weight"], torch.nn.Parameter)


def test_file_objects(path):
    with path.open("wb") as file:
        for number in (1, 2):
            torch.save(torch.full((2,), number), file, _use_new_zipfile_serialization=False)
    with path.open("rb") as file:
        assert [load(file).tolist(), load(file).tolist()] == [[1, 1], [2, 2]]
    buffer = io.BytesIO()
    save({"a": ms.Tensor([1.0])}, buffer)
    buffer.seek(0)
    assert torch.load(buffer)["a"].tolist() == [1.0]


def test_a_repacked_archive_and_one_without_checksums(path, tmp_path):
    with torch.utils.serialization.config.patch("save.compute_crc32", False):
        torch.save(odd_tensors(), path)
    assert all_bits(load(path)) == all_bits(odd_tensors())
    torch.save(odd_tensors(), path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "packed.pt", "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
    assert all_bits(load(tmp_path / "packed.pt")) == all_bits(odd_tensors())


def early_tar_file(path):
    dump = functools.partial(pickle.dumps, protocol=2)
    members = {
        "storages": dump(1) + dump((10, "cpu", torch.FloatStorage)) + struct.pack("<q6f", 6, *range(6)) + dump([]),
        "tensors": dump(1) + dump((20, 10, None)) + struct.pack("<i4x5q", 2, 2, 2, 1, 2, 1),
        "pickle": b"\x80\x02}U\x01wctorch.nn.parameter\nParameter\nU\x0220Q\x85Rs.",
    }
    with tarfile.open(path, "w") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))


def test_the_tar_format_of_early_pytorch(path):
    early_tar_file(path)
    assert all_bits(load(path)) == all_bits(torch.load(path, weights_only=False))


@both_formats
def test_nothing_in_a_pickle_runs(path, tmp_path, is_zip):
    content = {"bomb": Bomb(tmp_path / "ran"), "function": functools.partial(os.mkdir, tmp_path / "ran")}
    torch.save({**content, "w": torch.ones(1)}, path, _use_new_zipfile_serialization=is_zip)
    loaded = load(path, weights_only=False)
    assert loaded["w"].tolist() == [1.0]
    for use in (lambda: loaded["bomb"].name, loaded["function"], lambda: bool(loaded["bomb"])):
        with pytest.raises(CheckpointError, match="^TM310"):
            use()
    torch.save(Bomb(tmp_path / "ran"), path)
    with pytest.raises(CheckpointError, match="^TM310 .*模型.pt"):
        load(path, weights_only=False)
    assert not (tmp_path / "ran").exists()


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.embed, self.rnn = nn.Embedding(9, 4), nn.LSTM(4, 4, batch_first=True)
        self.blocks = nn.CellList([nn.SequentialCell(nn.Conv1d(5, 5, 3), nn.BatchNorm1d(5), nn.Dropout(p=0.5))])
        self.head = nn.Dense(4, 9)
        self.head.weight = self.embed.embedding_table
        self.activation, self.step, self.config = ops.relu, self.scaled, Config(2.0, ())
        self.register_buffer("offset", ms.Tensor([1.0]))

    def scaled(self, x):
        return x * self.config.rate + self.offset

    def construct(self, ids):
        return self.head(self.step(self.activation(self.blocks[0](self.rnn(self.embed(ids))[0]))))


def test_a_whole_model_comes_back_and_pytorch_sees_its_state_dict(path):
    model, ids = Net(), ms.Tensor([[1, 2, 3, 4, 5]])
    wanted = model(ids)
    save({"model": model, "epoch": 3}, path)
    loaded = load(path, weights_only=False)["model"]
    assert type(loaded) is Net and bits(loaded(ids)) == bits(wanted)
    assert loaded.head.weight is loaded.embed.embedding_table
    assert [p.name for p in loaded.trainable_params()] == [p.name for p in model.trainable_params()]
    gradients = ms.grad(lambda: loaded(ids).sum(), None, loaded.trainable_params())()
    assert all(np.isfinite(gradient.asnumpy()).all() for gradient in gradients) and gradients[0].abs().sum() > 0
    assert bits(loaded.set_train()(ids)) != bits(wanted)
    assert torch.load(path, weights_only=True)["model"]["blocks.0.0.weight"].shape == (5, 5, 3)


def test_a_model_is_loaded_by_a_script_that_never_imports_its_class(path, tmp_path, monkeypatch):
    import sys

    (tmp_path / "only_model.py").write_text("from mindspore import nn\nclass Small(nn.Dense):\n    pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    save(__import__("only_model").Small(2, 3), path)
    del sys.modules["only_model"]
    assert load(path, weights_only=False)(ops.ones((1, 2))).shape == (1, 3)


@both_formats
def test_a_whole_pytorch_model_gives_its_state_dict(path, is_zip):
    torch.save(plain_model(), path, _use_new_zipfile_serialization=is_zip)
    assert all_bits(load(path, weights_only=False).state_dict()) == all_bits(plain_model().state_dict())


@both_formats
def test_truncated_and_damaged_files_are_named(path, is_zip):
    torch.save({"w": torch.ones(100)}, path, _use_new_zipfile_serialization=is_zip)
    whole = path.read_bytes()
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(CheckpointError, match="模型.pt: .*truncated"):
            load(path)
    if is_zip:
        path.write_bytes(whole.replace(b"\x00\x00\x80\x3f", b"\x00\x00\x80\x40", 1))
        with pytest.raises(CheckpointError, match="checksum"):
            load(path)


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    save([1], path)
    monkeypatch.setattr(stored.StoredTensor, "raw", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        save(ms.Tensor([1.0]), path)
    assert load(path) == [1] and list(path.parent.iterdir()) == [path]


def test_safetensors(path):
    tensors = {name: tensor.clone().contiguous() for name, tensor in odd_tensors().items()}
    safetensors.torch.save_file(tensors, path)
    loaded = load_safetensors(path)
    assert all_bits(loaded) == all_bits(tensors)
    save_safetensors(loaded, path)
    assert all_bits(safetensors.torch.load_file(path)) == all_bits(tensors)


def test_downloads_share_pytorchs_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(torch.hub, "_hub_dir", None)
    monkeypatch.setattr("torch2ms.support.checkpoint.hub._settings", {})
    source = tmp_path / "net-00000000.pth"
    torch.save({"w": torch.ones(2)}, source)
    with pytest.raises(RuntimeError, match="SHA-256"):
        load_state_dict_from_url(source.as_uri(), check_hash=True)
    assert not list((tmp_path / "home/hub/checkpoints").iterdir())
    download_url_to_file(source.as_uri(), tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == source.read_bytes()
    assert load_state_dict_from_url(source.as_uri())["w"].tolist() == [1, 1]
    source.unlink()
    assert torch.hub.load_state_dict_from_url(source.as_uri())["w"].tolist() == [1, 1]
