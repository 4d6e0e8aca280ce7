"""Checkpoints made to run code or to exhaust the machine."""

import argparse
import collections
import fractions
import functools
import io
import pickle
import sys
import types

import mindspore as ms
import numpy as np
import pytest
import torch
from rules.harness import agree

from torch2ms.diagnostics import Torch2msError
from torch2ms.support.checkpoint.allowed import safe_globals
from torch2ms.support.checkpoint.loading import load
from torch2ms.support.checkpoint.saving import save
from torch2ms.support.checkpoint.stored import CheckpointError
from torch2ms.support.checkpoint.whole_models import load_model
from torch2ms.support.checkpoint.writing import CheckpointPickler, PickledName, write_torch_file
from torch2ms.support.training.devices import Device
from torch2ms.support.training.optimizers import SGD
from torch2ms.weights import convert_weights

CALLS = []
LAYERS = types.SimpleNamespace(Sequential=ms.nn.SequentialCell, Linear=ms.nn.Dense)


def project_function(*arguments, **options):
    CALLS.append(arguments)
    return []


class Eager:
    """A class of the project, each of whose methods does something."""

    __iter__ = __len__ = __bool__ = __index__ = __complex__ = __str__ = __contains__ = keys = project_function
    rate = property(fset=project_function)


class Reduced:
    """Pickles as the call `function(*arguments)`, with a state."""

    def __init__(self, function, *arguments, state=None):
        self.parts = function, arguments, state

    def __reduce__(self):
        return self.parts


def duck(*names):
    return types.SimpleNamespace(**dict.fromkeys(names, functools.partial(project_function, "argument")))


def shadowed(*names):
    """A true dictionary, whose methods are hidden by attributes."""
    return Reduced(collections.OrderedDict, state=vars(duck(*names)))


def module(name="Sequential", **state):
    members = {"_modules": {}, "_parameters": {}, "_buffers": {}, **state}
    return Reduced(PickledName("torch.nn.modules.container", name), state=members)


NUMPY = "numpy.core.multiarray"
CRAFTED = {
    **{kind.__name__: Reduced(kind, duck("keys")) for kind in (dict, collections.OrderedDict, collections.Counter)},
    **{
        f"{kind.__name__} of an object": Reduced(kind, Eager())
        for kind in (list, set, frozenset, complex, range, collections.deque, fractions.Fraction, bytearray)
    },
    "shadowed method": Reduced(dict, shadowed("keys", "items")),
    "pairs": Reduced(dict, [Eager()]),
    "state": Reduced(Eager, state=shadowed("keys")),
    "slots": Reduced(Eager, state=(None, shadowed("items"))),
    "property": Reduced(Eager, state=(None, {"rate": 1})),
    "partial": Reduced(functools.partial, state=(project_function, Eager(), duck("keys"), None)),
    "tuple": Reduced(ms.ParameterTuple, Eager()),
    "operator": Reduced(PickledName("mindspore", "Primitive"), ms.ops.ReLU, duck("keys"), duck("items")),
    "parameter": Reduced(PickledName("mindspore", "Parameter"), Eager(), state=vars(duck("asnumpy"))),
    "optimizer": Reduced(SGD, state={"param_groups": [duck("update")], "defaults": duck("items")}),
    "array": Reduced(PickledName(NUMPY, "_reconstruct"), np.ndarray, state=(1, (Eager(),), np.dtype("O"), 0, Eager())),
    "child": module(_modules={"0": Reduced(ms.nn.ReLU, state=vars(duck("cells_and_names", "update_parameters_name")))}),
    "hidden buffers": module(_non_persistent_buffers_set=Eager(), _buffers={"b": 1}),
    "hooks": module(_forward_hooks=Eager()),
    "setting": module("Linear", in_channels=1, out_channels=1, weight_init=project_function, activation=Eager()),
}  # fmt: skip


def write(path, value):
    with path.open("wb") as file:
        write_torch_file(file, {"data.pkl": value if type(value) is bytes else CheckpointPickler({}).dumps(value)}, {})
    return path


@pytest.mark.parametrize("name", CRAFTED)
def test_no_function_of_the_project_is_called(name, tmp_path):
    path = write(tmp_path / "a.pth", CRAFTED[name])
    CALLS.clear()
    for options in ({}, {"weights_only": True}):
        with pytest.raises(CheckpointError, match="a.pth"):
            load(path, **options)
    for read in (load, functools.partial(load_model, layers=LAYERS)):
        try:
            read(path, weights_only=False)
        except CheckpointError as error:
            assert "a.pth" in str(error)
    with pytest.raises(Torch2msError, match="a.pth"):
        convert_weights(path, tmp_path / "a.ckpt")
    assert CALLS == []


VALUES = [
    collections.OrderedDict(a=1), collections.Counter("ab"), {1}, b"ab", bytearray(b"a"), 1j, torch.Size([1]),
    torch.device("cpu"), torch.int8, torch.nn.Parameter(torch.ones(1)), torch.ones(1, dtype=torch.bfloat16),
    argparse.Namespace(), np.float32(1), np.ones(1), collections.defaultdict(list), range(1), Eager, project_function,
    functools.partial(project_function), torch.nn.ReLU(), torch.__version__, slice(1), types.SimpleNamespace(),
]  # fmt: skip


@pytest.mark.parametrize("is_zip", [True, False], ids=["zip", "legacy"])
def test_weights_only_allows_what_pytorch_allows(is_zip, monkeypatch):
    def allows(read, value):
        file = io.BytesIO()
        torch.save({"value": value}, file, _use_new_zipfile_serialization=is_zip)
        try:
            return bool(read(io.BytesIO(file.getvalue())))
        except pickle.UnpicklingError:
            return False

    with torch.serialization.safe_globals([slice]), safe_globals([slice]):
        wanted = [allows(torch.load, value) for value in VALUES]
        assert [allows(load, value) for value in VALUES] == wanted and 0 < sum(wanted) < len(wanted)
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    assert allows(load, np.ones(1)) and not allows(functools.partial(load, weights_only=True), np.ones(1))


def test_weights_only_imports_no_file_of_the_project(tmp_path, monkeypatch):
    (tmp_path / "never_imported.py").write_text("class Model:\n    pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(CheckpointError, match="^TM310 .*a.pth.*never_imported.Model"):
        load(write(tmp_path / "a.pth", PickledName("never_imported", "Model")))
    assert "never_imported" not in sys.modules


def test_a_ports_own_devices_and_parameters_are_weights(tmp_path):
    save({"device": Device("cpu"), "w": ms.Parameter(ms.ops.ones(1), name="w")}, tmp_path / "a.pth")
    loaded = load(tmp_path / "a.pth")
    assert (loaded["device"].type, loaded["w"].name) == ("cpu", "w")


def test_declared_layers_load_and_a_refusal_can_be_caught():
    agree(
        "import io, pickle\nf = io.BytesIO()\ntorch.save(same(nn.Sequential(nn.Linear(2, 2), nn.ReLU())), f)\n"
        "try:\n    f.seek(0)\n    model = torch.load(f)\n    refused = False\n"
        "except pickle.UnpicklingError:\n    refused = True\n"
        "with torch.serialization.safe_globals([nn.Sequential, nn.Linear, nn.ReLU]):\n"
        "    f.seek(0)\n    model = torch.load(f, weights_only=True)\nrefused, model(x(1, 2)).detach()"
    )


def doubled(value, times, pair):
    for _ in range(times):
        value = pair(value)
    return value


BOMBS = {
    "memo": b"\x80\x02]r\xff\xff\xff\x7f0)R.",
    "bytearray": b"\x80\x05\x96\x00\x00\x00\x00\x10\x00\x00\x00.",
    "deep key": b"\x80\x02})" + b"\x85" * 300_000 + b"Ns.",
    "shared key": b"\x80\x02})" + b"2\x86" * 60 + b"Ns.",
    "shared storage key": b"\x80\x02(U\x07storagectorch\nFloatStorage\n)" + b"2\x86" * 60 + b"tQ.",
    "range": Reduced(list, range(10**12)),
    "fraction": Reduced(fractions.Fraction, "1e999999999"),
    "modules": doubled(module(), 60, lambda inner: module(_modules={"a": inner, "b": inner})),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_cannot_ask_for_endless_work(name, tmp_path):
    path = write(tmp_path / "a.pth", BOMBS[name])
    with pytest.raises(CheckpointError, match="a.pth"):
        load(path, weights_only=False)
    with pytest.raises(Torch2msError, match="a.pth"):
        convert_weights(path, tmp_path / "a.ckpt")


def test_a_tensor_expanded_past_the_limit_is_refused(tmp_path):
    torch.save({"w": torch.ones(1).expand(2**15, 2**15)}, tmp_path / "a.pth")
    with pytest.raises(CheckpointError, match="a.pth: .* more than 1 GB"):
        load(tmp_path / "a.pth")


def test_a_view_is_checked_against_the_checksum_of_its_whole_storage(tmp_path):
    path = tmp_path / "a.pth"
    torch.save({"w": torch.ones(4)[:2]}, path)
    path.write_bytes(path.read_bytes().replace(b"\0\0\x80\x3f", b"\0\0\x80\x40", 1))
    with pytest.raises(CheckpointError, match="checksum"):
        load(path)
