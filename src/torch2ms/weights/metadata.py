"""What a `.ckpt` of ours keeps for the way back: PyTorch's names, order, shapes and ties, and BatchNorm's counters.

Version 2 adds the wrappers, and the file must end in a checksum.
"""

from __future__ import annotations

import dataclasses
import json
import math

from ..support.checkpoint.stored import CheckpointError, StoredTensor
from .ckpt import Ckpt, is_loadable
from .records import StateDict, Target

VERSION = 2


def pack(state: StateDict, targets: dict[str, Target]) -> Ckpt:
    """Lay PyTorch's tensors out under their targets. One with no target is hidden from MindSpore."""
    ckpt, entries, tensors = Ckpt(), [], state.tensors
    owners = {target.name: key for key, target in targets.items()}  # as in PyTorch, the last of a tie wins
    firsts: dict[object, str] = {}
    for key, tensor in tensors.items():
        entry: dict[str, object] = {"name": key, "shape": tensor.shape}
        target, first = targets.get(key), firsts.setdefault(tensor.identity or tensor, key)
        owner = tensors[owners[target.name]] if target else None
        if target and owner and is_loadable(tensor) and (owner.identity or owner) == (tensor.identity or tensor):
            ckpt.tensors[target.name] = reshaped(tensor, target.shape)
            entry["tag"] = target.name
        else:
            ckpt.hidden[key] = tensor
        entries.append(entry if first == key else {**entry, "tied_to": first})
    metadata = {"format": "torch2ms", "version": VERSION, "tensors": entries, "wrappers": state.wrappers}
    ckpt.metadata = json.dumps(metadata).encode()
    return ckpt


def unpack(ckpt: Ckpt) -> StateDict:
    """What `pack` was given."""
    metadata = json.loads(ckpt.metadata or b"")
    if metadata["version"] not in (1, VERSION):
        raise CheckpointError(f"its metadata is of version {metadata['version']}; upgrade torch2ms to read it")
    if metadata["version"] > 1 and not ckpt.is_sealed:
        raise CheckpointError("the file is truncated")
    tensors: dict[str, StoredTensor] = {}
    for entry in metadata["tensors"]:
        name = entry["name"]
        tensor = ckpt.tensors.get(entry["tag"]) if "tag" in entry else ckpt.hidden.get(name)
        if tensor is None:
            raise CheckpointError(f"the file is truncated: {name} is missing")
        tensors[name] = tensors[entry["tied_to"]] if "tied_to" in entry else reshaped(tensor, tuple(entry["shape"]))
    return StateDict(tensors, wrappers=dict(metadata.get("wrappers", {})))


def reshaped(tensor: StoredTensor, shape: tuple[int, ...]) -> StoredTensor:
    if math.prod(shape) != math.prod(tensor.shape):
        raise CheckpointError(f"the file is damaged: a tensor of shape {tensor.shape} should have shape {shape}")
    return dataclasses.replace(tensor, shape=shape, read=lambda: tensor.read().reshape(shape))
