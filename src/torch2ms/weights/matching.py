"""Names and shapes settled by the MindSpore model itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ..diagnostics.weights import HAS_BUFFERS, NOT_IN_FILE, NOT_IN_MODEL, NOT_LOADABLE
from ..support.checkpoint.stored import CheckpointError, StoredTensor
from .naming import wrapper_prefix
from .records import COUNTER, Finding, Slot, Target


def pair_keys(tensors: Mapping[str, StoredTensor], slots: list[Slot]) -> dict[str, Slot]:
    """The slot of each of PyTorch's keys that has one. Wrappers on either side are looked through."""
    exact = {slot.key: slot for slot in slots}
    bare = {_without_wrappers(slot.key): slot for slot in slots}
    found = {key: exact.get(key) or bare.get(_without_wrappers(key)) for key in tensors}
    return _checked(tensors, {key: slot for key, slot in found.items() if slot}, slots)


def pair_names(tensors: Mapping[str, StoredTensor], slots: list[Slot]) -> dict[str, Slot]:
    """The slot of each of a `.ckpt`'s names that has one: a path if it was saved from a state dict, else a name."""
    clashes = _clashing_names(slots)
    known = {slot.name: slot for slot in slots if slot.name not in clashes} | {slot.path: slot for slot in slots}
    return _checked(tensors, {name: known[name] for name in tensors if name in known}, slots)


def _without_wrappers(key: str) -> str:
    return ".".join(part for part in key.split(".") if part not in ("module", "_orig_mod"))


def _checked(tensors: Mapping[str, StoredTensor], pairs: dict[str, Slot], slots: list[Slot]) -> dict[str, Slot]:
    if not pairs:
        example = f", and the model's with {slots[0].key}" if slots else ", and the model has no parameters"
        raise CheckpointError(f"no name fits the model: the file's start with {next(iter(tensors))}{example}")
    for key, slot in pairs.items():
        shape = tensors[key].shape
        if shape not in (slot.torch_shape, slot.shape) and {shape, slot.shape} != {(), (1,)}:
            raise CheckpointError(f"{key} has the shape {shape}, and the model's has {slot.torch_shape}")
    return pairs


def _clashing_names(slots: list[Slot]) -> set[str | None]:
    ties = defaultdict(set)
    for slot in slots:
        ties[slot.name].add(slot.tie)
    return {name for name, owners in ties.items() if len(owners) > 1}


def unpaired(tensors: Mapping[str, StoredTensor], pairs: dict[str, Slot], slots: list[Slot]) -> list[Finding]:
    filled = {slot.tie for slot in pairs.values()}
    missing = [slot.key for slot in slots if slot.tie not in filled and not slot.key.endswith(COUNTER)]
    extra = [key for key in tensors if key not in pairs and not key.endswith(COUNTER)]
    return [
        *(Finding(NOT_IN_FILE, f"the file has nothing for the model's {key}") for key in missing),
        *(Finding(NOT_IN_MODEL, f"the model has no {key}") for key in extra),
    ]


def to_mindspore(tensors: Mapping[str, StoredTensor], slots: list[Slot]) -> tuple[dict[str, Target], list[Finding]]:
    """The target of each of PyTorch's keys but the counters."""
    pairs, clashes, wrapper = pair_keys(tensors, slots), _clashing_names(slots), wrapper_prefix(list(tensors))
    targets, findings = {}, unpaired(tensors, pairs, slots)
    for key, tensor in tensors.items():
        slot = pairs.get(key)
        if key.endswith(COUNTER) and not (slot and slot.name):
            continue
        if slot is None:
            targets[key] = Target(key[len(wrapper) :], tensor.shape)
        else:
            targets[key] = Target(slot.name if slot.name and slot.name not in clashes else slot.path, slot.shape)
    if buffers := [slot.path for key, slot in pairs.items() if slot.name is None and key in targets]:
        message = f"ms.load_param_into_net skips buffers, such as {buffers[0]}"
        findings.append(Finding(HAS_BUFFERS, message))
    if names := sorted(name for name in clashes if name):
        message = f"several of the model's parameters are named {names[0]}, so they are saved under their paths"
        findings.append(Finding(NOT_LOADABLE, message, "Call `net.update_parameters_name()` before loading."))
    return targets, findings
