"""A whole model that PyTorch pickled, read as data."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .inert import Pickled, _small
from .stored import CheckpointError
from .values import PickledValues

_MOST_MODULES = 100_000


def is_pickled_module(value: Any) -> bool:
    return isinstance(value, Pickled) and isinstance(value.state, dict) and "_modules" in value.state


def pickled_members(module: Pickled, kind: str) -> list[tuple[str, Any]]:
    """The entries of `_parameters`, `_buffers` or `_modules`, still as records."""
    members = module.state.get(kind) or {}
    if isinstance(members, dict):
        return list(members.items())
    return [(_small(key), value) for key, value in (*(members.args[0] if members.args else ()), *members.items)]


def _hidden_buffers(module: Pickled) -> set[str]:
    names = module.state.get("_non_persistent_buffers_set", ())
    return {name for name in (names.args[0] if isinstance(names, Pickled) else names) if isinstance(name, str)}


def pickled_modules(module: Pickled, prefix: str = "") -> Iterator[tuple[str, Pickled]]:
    """The module and those inside it, each with the prefix of its keys."""

    def walk(module: Pickled, prefix: str) -> Iterator[tuple[str, Pickled]]:
        yield prefix, module
        for name, child in pickled_members(module, "_modules"):
            if is_pickled_module(child):
                yield from walk(child, prefix + name + ".")

    found = walk(module, prefix)
    yield from islice(found, _MOST_MODULES)
    if next(found, None):
        raise CheckpointError(f"a model in the file has more than {_MOST_MODULES:,} modules")


def pickled_state_dict(model: Pickled, values: PickledValues) -> dict[str, Any]:
    """What `model.state_dict()` gave in PyTorch."""
    state = OrderedDict()
    for prefix, module in pickled_modules(model):
        hidden = _hidden_buffers(module)
        for name, tensor in pickled_members(module, "_parameters") + pickled_members(module, "_buffers"):
            if tensor is not None and name not in hidden:
                state[prefix + name] = values.build(tensor)
    return state
