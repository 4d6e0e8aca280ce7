"""The `weights` job."""

from __future__ import annotations

import filecmp
import json
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from ..diagnostics import Diagnostic, Torch2msError
from ..diagnostics.weights import LEFT_OUT, MINDSPORE_SAFETENSORS, NOT_LOADABLE, OUTPUT_KEPT
from ..project.atomic import replacing, set_aside
from ..specs import parse_model
from ..support.checkpoint.errors import checkpoint_errors, checkpoint_format
from ..support.checkpoint.safetensors_format import read_safetensors_file, write_safetensors_file
from ..support.checkpoint.stored import CheckpointError, StoredTensor
from ..support.checkpoint.writing import CheckpointPickler, write_torch_file
from . import matching, metadata, naming
from .ckpt import Ckpt, is_ckpt, is_loadable, is_our_ckpt, read_ckpt, write_ckpt
from .ports import weight_names
from .records import COUNTER, Finding, Slot, StateDict
from .sources import read_state_dict
from .worker import run_worker

_TORCH_SUFFIXES = (".pth", ".pt", ".bin", ".safetensors")
#: What marks our PyTorch files: an empty member of the zip archive, or a key of the safetensors metadata.
_MARK = "torch2ms"


@dataclass(frozen=True)
class WeightsResult:
    source: Path
    output: Path
    #: How many tensors the output holds, and how many of them changed their name.
    tensors: int
    renamed: int
    diagnostics: list[Diagnostic]
    #: Where the file that was at `output` is now, if `weights` had not written it.
    kept: Path | None = None

    @property
    def ok(self) -> bool:
        """Nothing is left for a person."""
        return all(found.is_note for found in self.diagnostics)


class _Plan(NamedTuple):
    write: Callable[[IO[bytes]], None]
    tensors: int
    renamed: int
    findings: list[Finding]


def is_checkpoint(path: Path) -> bool:
    """The file looks like weights in one of PyTorch's formats, or like a failed download of them."""
    if path.suffix.lower() not in (*_TORCH_SUFFIXES, ".ckpt", ".tar") or not path.is_file():
        return False
    with path.open("rb") as file:
        try:
            kind = checkpoint_format(file)
        except CheckpointError:
            return path.suffix.lower() not in (".bin", ".tar")
    return kind is not None and (kind, path.suffix.lower()) != ("tar", ".tar")


def convert_weights(source: Path, output: Path, *, model: str | None = None, key: str | None = None) -> WeightsResult:
    """Convert a checkpoint to the format that the suffix of `output` names. The source's is told by its content.

    `model` is `FILE.py:EXPR` for the MindSpore model, which then settles every name; only then is any code run.
    `key` picks one entry of a checkpoint that holds several models.
    """
    source, output = source_file(Path(source)), Path(output)
    suffix = output.suffix.lower()
    if suffix not in (*_TORCH_SUFFIXES, ".ckpt"):
        raise Torch2msError(f"{output}: the output must end in .ckpt, {', '.join(_TORCH_SUFFIXES)}")
    if output.exists() and output.samefile(source):
        raise Torch2msError(f"{output}: the output would overwrite the source")
    if model is not None:
        parse_model(model)
    try:
        with ExitStack() as files:
            content = read_checkpoint(source, files, key)
            if output.exists() and any(output.samefile(path) for path in _shards_of(source)):
                raise Torch2msError(f"{output}: the output would overwrite a shard of the source")
            with checkpoint_errors(source):
                names = weight_names(output, source)
                plan = _plan_ckpt(content, model, names) if suffix == ".ckpt" else _plan_torch(content, suffix, model)
                kept = _write(output, plan)
    except CheckpointError as error:
        raise Torch2msError(str(error)) from error
    except OSError as error:
        raise Torch2msError(f"{error.filename or source}: {error.strerror or error}") from error
    findings = plan.findings
    if isinstance(content, Ckpt) and content.is_safetensors:
        findings.insert(0, Finding(MINDSPORE_SAFETENSORS, "MindSpore saved this file, so its names are MindSpore's"))
    if kept:
        findings.append(Finding(OUTPUT_KEPT, f"torch2ms did not write the earlier {output}, so it is kept as {kept}"))
    diagnostics = [
        Diagnostic(code.code, str(source), 0, 0, message, remedy or code.remedy, is_note=code.is_note)
        for code, message, remedy in findings
    ]
    return WeightsResult(source, output, plan.tensors, plan.renamed, diagnostics, kept)


def _write(output: Path, plan: _Plan) -> Path | None:
    """Another's file may hold more than weights, so it is set aside, once the new one is whole. Gives its place."""
    with replacing(output, output.stat().st_mode if output.exists() else None) as draft:
        with draft.open("wb") as file:
            plan.write(file)
        if output.is_file() and output.stat().st_size and not _is_ours(output):
            return None if filecmp.cmp(output, draft, shallow=False) else set_aside(output)
    return None


def _is_ours(path: Path) -> bool:
    try:
        with path.open("rb") as file, checkpoint_errors(path):
            kind = checkpoint_format(file)
            if kind == "zip":
                return f"archive/{_MARK}" in zipfile.ZipFile(file).namelist()
            return _MARK in read_safetensors_file(file)[1] if kind == "safetensors" else not kind and is_our_ckpt(file)
    except (CheckpointError, OSError):
        return False


def source_file(source: Path) -> Path:
    """A folder stands for its index of shards, or for its only checkpoint."""
    if not source.is_dir():
        if not source.is_file():
            raise Torch2msError(f"{source}: {'not a plain file' if source.exists() else 'no such file'}")
        return source
    for pattern in ("*.safetensors.index.json", "*.index.json", "*.safetensors", "pytorch_model.bin"):
        if len(found := list(source.glob(pattern))) == 1:
            return found[0]
    raise Torch2msError(f"{source}: this is a folder with no one index of shards; name the checkpoint in it")


def _shards_of(source: Path) -> set[Path]:
    if source.suffix.lower() != ".json":
        return set()
    return {source.parent / name for name in json.loads(source.read_bytes())["weight_map"].values()}


def read_checkpoint(source: Path, files: ExitStack, key: str | None = None) -> StateDict | Ckpt:
    """Open a checkpoint of either framework. PyTorch Lightning's files end in `.ckpt` too."""
    file = files.enter_context(source.open("rb"))
    with checkpoint_errors(source):
        if checkpoint_format(file) is None and source.suffix.lower() != ".json" and is_ckpt(file.read(4)):
            ckpt = read_ckpt(file)
            if key is not None:
                raise CheckpointError("--key picks an entry of a PyTorch file, and this is MindSpore's")
            if not ckpt.tensors and not ckpt.metadata:
                raise CheckpointError("the file holds no tensors")
            return ckpt
    state = read_state_dict(source, files, key)
    return Ckpt(state.tensors, is_safetensors=True) if state.is_mindspore else state


def _slots(model: str) -> list[Slot]:
    rows = run_worker(f"{__package__}.layout", model=model)
    return [Slot(*(tuple(cell) if isinstance(cell, list) else cell for cell in row)) for row in rows]  # type: ignore


def _plan_ckpt(state: StateDict | Ckpt, model: str | None, names: list[str]) -> _Plan:
    if isinstance(state, Ckpt):
        if not state.is_safetensors:
            raise CheckpointError(f"this is already MindSpore's format; end the output in {', '.join(_TORCH_SUFFIXES)}")
        return _Plan(lambda file: write_ckpt(file, state), len(state.tensors), 0, [])
    if model:
        targets, findings = matching.to_mindspore(state.tensors, _slots(model))
    elif "pytorch" in names and "mindspore" in names:
        raise CheckpointError("the port has layers of `nn` and of `mint.nn`, whose names differ; give --model")
    else:
        targets, findings = naming.to_mindspore(state, keeps_names="pytorch" in names)
    for key, tensor in state.tensors.items():
        if not is_loadable(tensor) and tensor.nbytes:
            findings.append(Finding(NOT_LOADABLE, f"{key} is {tensor.dtype}, so it is kept only for the way back"))
    ckpt = metadata.pack(state, targets)
    renamed = ckpt.tensors.keys() - state.tensors.keys()
    return _Plan(lambda file: write_ckpt(file, ckpt), len(ckpt.tensors), len(renamed), state.findings + findings)


def _plan_torch(content: StateDict | Ckpt, suffix: str, model: str | None) -> _Plan:
    """Only the way back restores wrappers: from one PyTorch file to another, the job is to take the model out."""
    if isinstance(content, StateDict):
        state = content
    else:
        state = state_dict_of(content, _slots(model) if model and not content.metadata else None)

    def write(file: IO[bytes]) -> None:
        if suffix == ".safetensors":
            write_safetensors_file(file, state.tensors, {"format": "pt", _MARK: "weights"})
        else:
            storages: dict[object, tuple[str, StoredTensor]] = {}
            pickle = CheckpointPickler(storages).dumps(state.tensors if state is content else state.wrapped())
            write_torch_file(file, {"data.pkl": pickle, _MARK: b""}, storages)

    renamed = [name for name in state.tensors.keys() - content.tensors.keys() if not name.endswith(COUNTER)]
    return _Plan(write, len(state.tensors), len(renamed), state.findings)


def state_dict_of(ckpt: Ckpt, slots: list[Slot] | None) -> StateDict:
    """PyTorch's view of a `.ckpt`: by its metadata if we wrote it, or else by the model, or else by its names."""
    if ckpt.metadata:
        return metadata.unpack(ckpt)
    state = StateDict({})
    if slots is None:
        targets, state.findings = naming.to_torch(ckpt.tensors)
        moves = [(target.name, metadata.reshaped(ckpt.tensors[name], target.shape)) for name, target in targets.items()]
    else:
        pairs = matching.pair_names(ckpt.tensors, slots)
        state.findings = matching.unpaired(ckpt.tensors, pairs, slots)
        tied = {slot.tie: metadata.reshaped(ckpt.tensors[name], slot.torch_shape) for name, slot in pairs.items()}
        moves = [(slot.key, tied[slot.tie]) for slot in slots if slot.tie in tied]
        moves += [(name, tensor) for name, tensor in ckpt.tensors.items() if name not in pairs]
    for key, tensor in moves:
        state.tensors[key] = tensor
        if f".{key}".endswith(".running_var") and key not in ckpt.tensors:  # MindSpore does not count batches
            counter = StoredTensor("int64", (), lambda: np.zeros((), np.int64))
            state.tensors.setdefault(key.removesuffix("running_var") + COUNTER, counter)
    if ckpt.others:
        message = f"left out, since they are not tensors: {', '.join(ckpt.others)}"
        state.findings.append(Finding(LEFT_OUT, message, "Read them with `ms.load_checkpoint`."))
    return state
