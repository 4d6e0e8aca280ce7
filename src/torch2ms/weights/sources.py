"""Find a model's tensors in any of PyTorch's files: pickles, safetensors, and indexes of shards."""

from __future__ import annotations

import dataclasses
import itertools
import json
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..diagnostics.weights import LEFT_OUT
from ..support.checkpoint.errors import checkpoint_errors, checkpoint_format
from ..support.checkpoint.inert import Pickled
from ..support.checkpoint.reading import read_torch_file
from ..support.checkpoint.safetensors_format import read_safetensors_file
from ..support.checkpoint.stored import CheckpointError, StoredTensor
from ..support.checkpoint.torch_modules import is_pickled_module, pickled_modules, pickled_state_dict
from ..support.checkpoint.values import PickledValues
from ..support.layer_names import CLASS_NAMES, PARAMETER_NAMES, WIDER_WEIGHTS, _native_names
from .records import Finding, StateDict

#: Where training scripts put the model, in order of preference.
_MODEL_KEYS = (
    "state_dict", "model_state_dict", "model_state", "model", "net", "network", "module", "params", "weights",
)  # fmt: skip
_LARGEST_INDEX = 100_000_000
#: How many entries are searched for a model. A small file can name the same dictionary over and over.
_MOST_ENTRIES = 5_000_000
#: Names that give away a file of MindSpore's, whose early releases wrote no metadata.
_MINDSPORE_NAMES = (_native_names("BatchNorm2d")["running_var"], *PARAMETER_NAMES["Embedding"])

#: Attributes that give away the base class of a user's subclass, which a pickle does not name.
_TELLTALES = {
    "BatchNorm2d": {"track_running_stats", "num_features"},
    "LayerNorm": {"normalized_shape", "elementwise_affine"},
    "GroupNorm": {"num_groups", "num_channels", "affine"},
    "Embedding": {"num_embeddings", "scale_grad_by_freq"},
    "PReLU": {"num_parameters", "init"},
}


class _Values(PickledValues):
    def other(self, record: Pickled) -> Any:
        """Dictionaries of other classes count as dictionaries."""
        return self.fill(self.keep(record, {}), record.items) if record.items else record


def read_state_dict(path: Path, files: ExitStack, key: str | None = None) -> StateDict:
    """`files` keeps the files open. `key` picks an entry of a checkpoint that holds several."""
    file = files.enter_context(path.open("rb"))
    with checkpoint_errors(path):
        kind = checkpoint_format(file)
        if kind == "safetensors":
            return _with_prefix(_safetensors(*read_safetensors_file(file)), key)
        if kind or path.suffix.lower() != ".json":
            return _choose(_Values().build(read_torch_file(file)), key)
        shards = _shards(path, file.read(_LARGEST_INDEX))
    parts = {name: read_state_dict(path.parent / name, files) for name in dict.fromkeys(shards.values())}
    state = StateDict({}, is_ordered=False, is_mindspore=any(part.is_mindspore for part in parts.values()))
    for name, shard in shards.items():
        if name not in parts[shard].tensors:
            raise CheckpointError(f"{path.parent / shard}: the index lists {name}, which this shard lacks")
        state.tensors[name] = parts[shard].tensors[name]
    with checkpoint_errors(path):
        return _with_prefix(state, key)


def _safetensors(tensors: dict[str, StoredTensor], metadata: dict[str, str]) -> StateDict:
    """Either framework's. MindSpore marks its own, and with `crc_check` adds a checksum of names and values."""
    if packed := [name for name in tensors if metadata.get(name) == "Int4"]:
        raise CheckpointError(f"{packed[0]} is of type Int4, which PyTorch lacks")
    if "crc_num" in metadata:
        crc = 0
        for name in sorted(tensors):
            crc = zlib.crc32(tensors[name].raw(), zlib.crc32(name.encode(), crc))
        if str(crc) != metadata["crc_num"]:
            raise CheckpointError("the file is damaged: a checksum does not match")
    has_names = any(name.rpartition(".")[2] in _MINDSPORE_NAMES for name in tensors)
    is_mindspore = metadata.get("format") == "ms" or (has_names and metadata.get("format") != "pt")
    return StateDict(tensors, is_ordered=False, is_mindspore=is_mindspore)


def _shards(index: Path, text: bytes) -> dict[str, str]:
    content = json.loads(text)
    if not isinstance(content, dict) or not isinstance(content.get("weight_map"), dict):
        raise CheckpointError("this is not an index of shards: it has no weight_map")
    for shard in set(content["weight_map"].values()):
        if Path(shard).is_absolute() or ".." in Path(shard).parts or shard.lower().endswith(".json"):
            raise CheckpointError(f"the shard {shard} is not a checkpoint in the index's folder")
        if not (index.parent / shard).is_file():
            raise CheckpointError(f"the shard {shard} is missing")
    return dict(content["weight_map"])


def _with_prefix(state: StateDict, key: str | None) -> StateDict:
    """In a flat file, `key` picks the tensors under one prefix."""
    if key is not None:
        start = f"{key}."
        state.tensors = {name[len(start) :]: value for name, value in state.tensors.items() if name.startswith(start)}
    if not state.tensors:
        raise CheckpointError("the file holds no tensors" + (f" under {key}" if key else ""))
    return state


def _choose(root: Any, key: str | None) -> StateDict:
    """The model's entry. Several models, with no sign of which is the main one, are kept under their keys."""
    found = dict(_candidates(root, (), itertools.count()))
    names = {".".join(path): path for path in found}
    if key is not None and key not in names:
        if set(found) == {()}:
            return _with_prefix(_state_dict(found[()]), key)
        raise CheckpointError(f"there is no entry {key}; the entries with weights are: {', '.join(names) or 'none'}")
    if not found:
        raise CheckpointError("the file holds no state dict and no model")
    usual = [path for path in found if path and all(part.lower() in _MODEL_KEYS for part in path)]
    usual.sort(key=lambda path: [_MODEL_KEYS.index(part.lower()) for part in path])
    paths = [names[key]] if key is not None else usual[:1] or list(found)
    if len(paths) == 1:
        state = _state_dict(found[paths[0]])
    else:
        state = StateDict({})
        for path in paths:
            part, prefix = _state_dict(found[path]), "".join(f"{name}." for name in path)
            state.tensors.update({prefix + name: tensor for name, tensor in part.tensors.items()})
            state.kinds.update({prefix + name: kind for name, kind in part.kinds.items()})
        message = (
            f"the file holds several models, and each name starts with its entry: {_some(list(filter(None, names)))}"
        )
        state.findings.append(Finding(LEFT_OUT, message, "Take one alone with --key."))
    if key is None and all(_is_keyed(root, path) for path in paths):
        prefixes = ["".join(f"{name}." for name in path) for path in paths] if len(paths) > 1 else [""]
        state.wrappers = {prefix: list(path) for prefix, path in zip(prefixes, paths) if path}
    taken = {path[0] for path in paths if path}
    entries = root.items() if isinstance(root, dict) else ()
    left = [str(name) for name, value in entries if str(name) not in taken and not (() in paths and _is_tensor(value))]
    if left:
        state.findings.append(Finding(LEFT_OUT, f"left out: {_some(left)}"))
    return state


def _is_keyed(value: Any, path: tuple[str, ...]) -> bool:
    """The path leads through dictionaries whose keys are strings."""
    return not path or (isinstance(value, dict) and path[0] in value and _is_keyed(value[path[0]], path[1:]))


def _some(names: list[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")


def _is_tensor(value: Any) -> bool:
    return isinstance(value, StoredTensor)


def _candidates(value: Any, path: tuple[str, ...], seen: Iterator[int]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each model or state dict in a checkpoint, with the keys that lead to it."""
    if next(seen) > _MOST_ENTRIES:
        raise CheckpointError(f"the file has more than {_MOST_ENTRIES:,} entries")
    if is_pickled_module(value):
        yield path, value
    elif len(path) < 4 and isinstance(value, list | tuple) and len(value) < 16:
        for index, member in enumerate(value):
            yield from _candidates(member, (*path, str(index)), seen)
    elif len(path) < 4 and isinstance(value, dict) and "param_groups" not in value:
        tensors = [name for name, member in value.items() if isinstance(name, str) and _is_tensor(member)]
        inner = [found for name, member in value.items() for found in _candidates(member, (*path, str(name)), seen)]
        if any("." in name for name in tensors) or (tensors and not inner):
            yield path, value
        yield from (found for found in inner if not any(part.endswith("_extra_state") for part in found[0]))


def _state_dict(entry: Any) -> StateDict:
    kinds = {}
    if is_pickled_module(entry):
        kinds = {prefix: _layer_kind(module) for prefix, module in pickled_modules(entry)}
        entry = pickled_state_dict(entry, _Values())
    tensors = {
        name: dataclasses.replace(value, requires_grad=False, is_parameter=False, identity=value.identity or value)
        for name, value in entry.items()
        if isinstance(name, str) and _is_tensor(value)
    }
    for name, value in entry.items():
        if isinstance(value, Pickled) and value.name.startswith("_rebuild"):
            raise CheckpointError(f"{name} is a sparse, quantized or meta tensor; save it as a dense one")
    if not tensors:
        raise CheckpointError("the model has no weights")
    return StateDict(tensors, kinds)


def _layer_kind(module: Pickled) -> str:
    if module.module.startswith("torch.nn.modules."):
        name = {theirs: ours for ours, theirs in CLASS_NAMES.items()}.get(module.name, module.name)
        if name in PARAMETER_NAMES or name in WIDER_WEIGHTS:
            return name
        if not name.startswith(("SyncBatchNorm", "InstanceNorm")):
            return ""
    return next((kind for kind, marks in _TELLTALES.items() if marks <= module.state.keys()), "")
