"""Networks in safetensors files, which hold tied weights under one of their names."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import mindspore as ms
from mindspore import nn

from ..modules.members import overridden
from ..modules.state import load_state_dict, state_dict
from ..tensors.storage import data_ptr, storage_ptr, storage_size
from .safetensors_io import load_safetensors, save_safetensors


def find_shared_tensors(state_dict: Mapping[str, ms.Tensor]) -> list[set[str]]:
    """The names of the tensors that have elements, in groups whose spans of memory overlap."""
    by_storage: dict[int, list[tuple[int, int, str]]] = {}
    for name, tensor in state_dict.items():
        if tensor.size:
            start, last = data_ptr(tensor), sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride()))
            by_storage.setdefault(storage_ptr(tensor), []).append((start, start + (last + 1) * tensor.itemsize, name))
    groups: list[set[str]] = []
    for spans in by_storage.values():
        reach = 0
        for start, end, name in sorted(spans):
            if start >= reach:
                groups.append(set())
            groups[-1].add(name)
            reach = max(reach, end)
    return groups


def _twins(state: Mapping[str, ms.Tensor], preferred: Collection[str] = ()) -> dict[str, str]:
    """For each name that a file leaves out, the name under which it holds that memory."""
    twins: dict[str, str] = {}
    for names in find_shared_tensors(state):
        whole = [name for name in names if state[name].nbytes == storage_size(state[name])]
        if len(names) > 1 and not whole:
            raise RuntimeError(f"{sorted(names)} share memory, and none of them covers all of it")
        kept = min(whole or names, key=lambda name: (name not in preferred, name))
        twins |= dict.fromkeys(sorted(names - {kept}), kept)
    return twins


def _state_of(model: nn.Cell) -> dict[str, ms.Tensor]:
    return (overridden(model, "state_dict") or partial(state_dict, model))()


def save_safetensors_model(
    model: nn.Cell, filename: str, metadata: Mapping[str, str] | None = None, force_contiguous: bool = True
) -> None:
    state = _state_of(model)
    twins = _twins(state)
    save_safetensors(
        {name: state[name] for name in state if name not in twins}, filename, {**twins, **(metadata or {})}
    )


def load_safetensors_model(
    model: nn.Cell, filename: str | os.PathLike[str], strict: bool = True, device: Any = "cpu", *, backend: str = "mmap"
) -> tuple[set[str], list[str]]:
    """Gives the missing and the unexpected names."""
    saved = load_safetensors(filename)
    twins = _twins(_state_of(model), saved)
    absent, extra = (overridden(model, "load_state_dict") or partial(load_state_dict, model))(saved, strict=False)
    missing, unexpected = set(absent) - set(twins), [*extra, *(name for name in twins if name not in absent)]
    if strict and (missing or unexpected):
        found = (("Missing", missing), ("Unexpected", unexpected))
        lines = [f"{kind} key(s) in state_dict: {sorted(names)}" for kind, names in found if names]
        raise RuntimeError("\n    ".join([f"Error(s) in loading state_dict for {type(model).__name__}:", *lines]))
    return missing, unexpected
