"""Feed our readers seeded mutations of files, under a cap on memory and time: `python fuzzing.py COUNT [SEED]`.

A mutation passes if it gives the values of the intact file, or an error that names the file. Where a format has no
checksum, a mutation can be another valid file: then it must give what the format's own reader gives.
"""

import io
import json
import pickle
import random
import resource
import signal
import sys
import tempfile
import types
import warnings
import zipfile
from collections import Counter, OrderedDict
from contextlib import ExitStack
from pathlib import Path

import mindspore as ms
import numpy as np
import safetensors.torch
import torch
from mindspore.train.checkpoint_pb2 import Checkpoint

from torch2ms.diagnostics import Torch2msError
from torch2ms.support.checkpoint.errors import checkpoint_errors
from torch2ms.support.checkpoint.loading import load
from torch2ms.support.checkpoint.safetensors_io import load_safetensors
from torch2ms.support.checkpoint.stored import CheckpointError
from torch2ms.support.checkpoint.weights_reader import load_weights
from torch2ms.verify.recording import Recording, Writer
from torch2ms.weights import convert_weights
from torch2ms.weights.convert import read_checkpoint

MEMORY, SECONDS = 2**30, 5
RECORDING = Path(__file__).parents[1] / "data" / "formats" / "verify-recording-1.zip"


class TooSlow(BaseException):
    """No handler of a reader catches this."""


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice((1, 1, 1, 2, 4))):
        at, size = chance.randrange(len(data) or 1), chance.choice((1, 1, 2, 4, 8, 32))
        kind = chance.choice(("bit", "bit", "bit", "bytes", "extreme", "insert", "delete", "copy", "cut"))
        if kind == "bit" and data:
            data[at] ^= 1 << chance.randrange(8)
        elif kind in ("bytes", "insert"):
            data[at : at + size * (kind == "bytes")] = chance.randbytes(size)
        elif kind == "extreme":
            data[at : at + size] = chance.choice((b"\0", b"\xff", b"\x7f", b"9")) * size
        elif kind == "copy":
            data[at : at + size] = data[(start := chance.randrange(len(data) or 1)) : start + size]
        else:
            del data[at : at + size if kind == "delete" else None]
    return bytes(data)


def repacked(name):
    """Mutate one member and give it a right checksum, so that the damage reaches the parser behind the archive."""

    def mutate(data, chance):
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
            for member in old.namelist():
                new.writestr(member, mutated(old.read(member), chance) if member.endswith(name) else old.read(member))
        return file.getvalue()

    return mutate


def described(value):
    """A value in a form that is the same for both frameworks."""
    if isinstance(value, torch.Tensor | ms.Tensor):
        array = value.detach().numpy() if isinstance(value, torch.Tensor) else value.asnumpy()
        return array.dtype.name, array.shape, array.tobytes()
    if isinstance(value, dict):
        return {described(key): described(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return tuple(map(described, value))
    return bool(value), repr(value)  # the first raises for a stand-in


def by_torch(path):
    """With the unpickler written in Python, since a damaged index makes the other one run out of memory."""
    unpickling = types.SimpleNamespace(__name__="pickle", Unpickler=pickle._Unpickler, load=pickle._load)
    return torch.load(path, "cpu", unpickling, weights_only=False)


def by_weights(path):
    convert_weights(path, output := path.with_name("out.safetensors"))
    return safetensors.torch.load(output.read_bytes())


def ckpt_records(path):
    with ExitStack() as files:
        ckpt = read_checkpoint(path, files)
        with checkpoint_errors(path):
            return {name: (tensor.shape, bytes(tensor.raw())) for name, tensor in ckpt.tensors.items()}


def by_protobuf(path):
    values = Checkpoint.FromString(path.read_bytes()).value
    tensors = {value.tag: value.tensor for value in values if value.tensor.tensor_type not in ("", "str")}
    return {tag: (tuple(tensor.dims), tensor.tensor_content) for tag, tensor in tensors.items()}


def by_recording(path):
    recording = Recording(path)
    recording.check()
    return json.dumps(recording.index), [recording.array(key).tobytes() for key in recording.index["arrays"]]


def by_zipfile(path):
    with zipfile.ZipFile(path) as archive:
        index = json.loads(archive.read("recording.json"))
        arrays = [archive.read(f"arrays/{key}") for key in index["arrays"]]
    return json.dumps({name: index[name] for name in Recording(RECORDING).index}), arrays


def legacy_file(training):
    """The same bytes in every run, though this format names and orders its storages by their addresses."""
    spare = sorted((torch.empty(12) for _ in range(4)), key=lambda tensor: str(tensor.untyped_storage()._cdata))
    weight, bias, count, view = (tensor.normal_() for tensor in spare)
    state = OrderedDict(weight=weight.view(3, 4), bias=bias[:3], count=count.view(torch.int64))
    file = io.BytesIO()
    saved = {**({**training, "state_dict": state} if training else state), "view": view.view(3, 4).T[1:]}
    torch.save(saved, file, _use_new_zipfile_serialization=False)
    data = file.getvalue()
    for number, tensor in enumerate(spare):
        address = b"%d" % tensor.untyped_storage()._cdata
        data = data.replace(len(address).to_bytes(4, "little") + address, b"\1\0\0\0%d" % number)
    return data


def make_files(folder):
    torch.manual_seed(0)
    state = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3)).state_dict()
    training = {"state_dict": state, "view": torch.randn(3, 4).T[1:], "epoch": 3, "rates": [0.1, None], "tag": "a"}
    torch.save(training, folder / "zip.pth")
    (folder / "legacy.pth").write_bytes(legacy_file(training))
    torch.save(state, folder / "state.pth")
    (folder / "legacy-state.pth").write_bytes(legacy_file(None))
    safetensors.torch.save_file(state, folder / "a.safetensors", {"format": "pt"})
    convert_weights(folder / "zip.pth", folder / "ours.ckpt")
    native = ms.load_checkpoint(str(folder / "ours.ckpt"))
    ms.save_checkpoint(native, str(folder / "plain.ckpt"))
    ms.save_checkpoint(native, str(folder / "checked.ckpt"), crc_check=True)
    writer = Writer(str(folder / "run.t2m"), 2**20)
    keys = {str(number): writer.add(np.asarray(tensor)) for number, tensor in enumerate(state.values())}
    index = Recording(RECORDING).index
    writer.close({**index, "layers": index["layers"][:2], "tensors": [], "states": [keys], "steps": [], "sources": {}})


#: The file, how it is mutated, our reader, and the format's own if a mutation can be a valid file.
CASES = {
    "zip, in a port": ("zip.pth", mutated, load, None),
    "zip, by weights": ("zip.pth", mutated, by_weights, None),
    "zip's pickle": ("zip.pth", repacked("data.pkl"), load, by_torch),
    "legacy": ("legacy.pth", mutated, lambda path: load(path, weights_only=False), by_torch),
    "legacy, by weights": ("legacy.pth", mutated, by_weights, lambda path: next(iter(by_torch(path).values()))),
    "safetensors": ("a.safetensors", mutated, load_safetensors, lambda path: safetensors.torch.load(path.read_bytes())),
    "state dict": ("state.pth", mutated, load_weights, None),
    "state dict's pickle": ("state.pth", repacked("data.pkl"), load_weights, by_torch),
    "legacy state dict": ("legacy-state.pth", mutated, load_weights, by_torch),
    "safetensors state dict": ("a.safetensors", mutated, load_weights, safetensors.torch.load_file),
    "our .ckpt": ("ours.ckpt", mutated, by_weights, None),
    ".ckpt with crc_check": ("checked.ckpt", mutated, ckpt_records, by_protobuf),
    "plain .ckpt": ("plain.ckpt", mutated, ckpt_records, by_protobuf),
    "recording": ("run.t2m", mutated, by_recording, None),
    "recording's index": ("run.t2m", repacked("recording.json"), by_recording, by_zipfile),
}


def outcome(path, read, reference, intact):
    try:
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        value = described(read(path))
    except (CheckpointError, Torch2msError) as error:
        return "refused" if path.name in str(error) else f"FAULT: the message names no file: {error}"
    except (Exception, TooSlow) as error:
        return f"FAULT: {error!r}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    if value == intact:
        return "intact"
    try:
        return "as its own reader" if reference and value == described(reference(path)) else "FAULT: wrong values"
    except Exception as error:
        return f"FAULT: other values, from a file that its own reader refuses: {error!r}"


def too_slow(*_):
    raise TooSlow


def main(count, seed=0):
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGPROF, too_slow)
    outcomes = {name: Counter() for name in CASES}
    with tempfile.TemporaryDirectory() as scratch:
        make_files(folder := Path(scratch))
        intact = {name: described(read(folder / file)) for name, (file, _, read, _) in CASES.items()}
        if (sizes := Path("/proc/self/statm")).exists():
            used = int(sizes.read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + MEMORY, resource.getrlimit(resource.RLIMIT_AS)[1]))
        for number in range(count):
            name, (file, mutate, read, reference) = list(CASES.items())[number % len(CASES)]
            path = folder / f"mutated-{file}"
            path.write_bytes(mutate((folder / file).read_bytes(), random.Random(f"{seed} {number}")))
            result = outcome(path, read, reference, intact[name])
            outcomes[name][result.partition(":")[0]] += 1
            if result.startswith("FAULT"):
                print(f"{number}, {name}: {result[:300]}")
    for name, counts in {**outcomes, "all": sum(outcomes.values(), Counter())}.items():
        print(f"{name}: {counts.total()} mutations;", ", ".join(f"{n} {kind}" for kind, n in sorted(counts.items())))
    return any(counts["FAULT"] for counts in outcomes.values())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
