"""The state of a model and its optimizers under the names that the weights have without any wrapper."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..checkpoint.loading import load
from ..checkpoint.saving import save
from ..defaults import _unmark
from ..internals import _unrecorded
from ..memory import snapshot
from ..modules.members import buffers, named_parameters, overridden, own_children, parameters
from ..modules.state import load_state_dict, state_dict
from ..training.collectives import _gathered_objects
from ..training.data_parallel import DistributedDataParallel
from ..training.process_group import ProcessGroup, get_rank, is_distributed
from ..training.tape import grad, set_grad
from .wrapping import _Wrapper


@dataclass
class StateDictOptions:
    full_state_dict: bool = False
    cpu_offload: bool = False
    ignore_frozen_params: bool = False
    keep_submodule_prefixes: bool = True
    strict: bool = True
    broadcast_from_rank0: bool = False
    flatten_optimizer_state_dict: bool = False


def _as_bytes(value: Any) -> bytes:
    file = io.BytesIO()
    save(value, file)
    return file.getvalue()


def _from_bytes(data: bytes) -> Any:
    return load(io.BytesIO(data), weights_only=False)


def _of_first_worker(value: Any, group: ProcessGroup | None = None) -> Any:
    if not is_distributed():
        return value
    data = _gathered_objects(None if get_rank(group) else _as_bytes(value), group)[0]
    return _from_bytes(data) if get_rank(group) else value


def _copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copied(member) for key, member in value.items()}
    with _unrecorded():
        return snapshot(ops.stop_gradient(value)) if isinstance(value, ms.Tensor) else value


def _plain_name(model: nn.Cell, name: str) -> str:
    kept = []
    cell: Any = model
    for part in name.split("."):
        while isinstance(cell, _Wrapper) and part != cell._inner_name:
            cell = cell._inner()
        is_wrapping = isinstance(cell, _Wrapper) or (isinstance(cell, DistributedDataParallel) and part == "module")
        kept += [] if is_wrapping or part == "_orig_mod" else [part]
        cell = None if cell is None else own_children(cell).get(part)
    return ".".join(kept)


def _weight_names(model: nn.Cell) -> dict[int, str]:
    return {id(weight): _plain_name(model, name) for name, weight in named_parameters(model)}


def _names_by_group(model: nn.Cell, optimizer: Any) -> list[list[str]]:
    names = _weight_names(model)
    return [[names[id(weight)] for weight in group["params"]] for group in optimizer.param_groups]


def _rekeyed(state: dict, keys: Any) -> dict:
    groups = [{**group, "params": [keys[key] for key in group["params"]]} for group in state["param_groups"]]
    return {"state": {keys[key]: entry for key, entry in state["state"].items()}, "param_groups": groups}


def _by_name(model: nn.Cell, optimizer: Any, state: dict | None = None) -> dict:
    names = [name for group in _names_by_group(model, optimizer) for name in group]
    return _rekeyed(state or optimizer.state_dict(), names)


def _by_position(model: nn.Cell, optimizer: Any, state: dict) -> dict:
    """The part of a named state that is this optimizer's. Without an optimizer, weights come in the model's order."""
    saved = [set(group["params"]) for group in state["param_groups"]]
    if optimizer is None:
        wanted = [[name for name in _weight_names(model).values() if name in group] for group in saved]
    else:
        wanted = _names_by_group(model, optimizer)
    groups = []
    for number, names in enumerate(wanted):
        found = next((at for at, group in enumerate(saved) if not group.isdisjoint(names)), None if names else number)
        if found is None:
            raise ValueError(f"the optimizer's state has no group with {names[0]}")
        groups.append({**state["param_groups"][found], "params": names})
    places = {name: place for place, name in enumerate(name for names in wanted for name in names)}
    entries = {name: entry for name, entry in state.get("state", {}).items() if name in places}
    return _rekeyed({"state": entries, "param_groups": groups}, places)


def _as_asked(state: dict, options: StateDictOptions) -> dict:
    if options.full_state_dict and options.cpu_offload and is_distributed() and get_rank():
        return {}
    return _copied(state) if options.full_state_dict else state


def _whole_state(model: nn.Cell) -> dict:
    own = overridden(model, "state_dict")
    return own() if own else state_dict(model)


def get_model_state_dict(model: nn.Cell, *, options: StateDictOptions | None = None) -> dict:
    options = options or StateDictOptions()
    state = {_plain_name(model, key): value for key, value in _whole_state(model).items()}
    for name, weight in named_parameters(model, remove_duplicate=False) if options.ignore_frozen_params else ():
        if not weight.requires_grad:
            state.pop(_plain_name(model, name), None)
    return _as_asked(state, options)


def set_model_state_dict(model: nn.Cell, model_state_dict: dict, *, options: StateDictOptions | None = None) -> Any:
    options = options or StateDictOptions()
    if options.broadcast_from_rank0:
        model_state_dict = _of_first_worker(model_state_dict)
    keys = {_plain_name(model, key): key for key in _whole_state(model)}
    state = {keys.get(key, key): value for key, value in model_state_dict.items()}
    result = load_state_dict(model, state, options.strict)
    for tensor in () if result.missing_keys else (*parameters(model), *buffers(model)):
        _unmark(tensor)
    return result


def _listed(optimizers: Any) -> list:
    return list(optimizers) if isinstance(optimizers, Iterable) else [optimizers]


def _start_state(optimizer: Any) -> None:
    """A step of no length gives a new optimizer its entries, so that a checkpoint has something to be loaded into."""
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    if optimizer.state or any(grad(weight) is not None for weight in weights):
        return
    for weight in weights:
        if weight.requires_grad:
            set_grad(weight, ops.zeros(weight.shape, weight.dtype))
    rates = [(group, group["lr"]) for group in optimizer.param_groups if "lr" in group]
    for group, _ in rates:
        group["lr"] = 0.0
    optimizer.step(closure=None)
    for group, rate in rates:
        group["lr"] = rate
    optimizer.zero_grad(set_to_none=True)


def get_optimizer_state_dict(model: nn.Cell, optimizers: Any, *, options: StateDictOptions | None = None) -> dict:
    options = options or StateDictOptions()
    state: dict = {"state": {}, "param_groups": []}
    for optimizer in _listed(optimizers):
        _start_state(optimizer)
        named = _by_name(model, optimizer)
        state["state"].update(named["state"])
        state["param_groups"] += named["param_groups"]
    return _as_asked(_flat(state) if options.flatten_optimizer_state_dict else state, options)


def _flat(state: dict) -> dict:
    flat = {f"state.{name}.{key}": value for name, entry in state["state"].items() for key, value in entry.items()}
    for group in state["param_groups"]:
        settings = {key: value for key, value in group.items() if key != "params"}
        flat.update({f"param_groups.{name}.{key}": settings[key] for name in group["params"] for key in settings})
    return flat


def _nested(flat: dict, groups: list[list[str]]) -> dict:
    parts: dict = {"state": {}, "param_groups": {}}
    for path, value in flat.items():
        kind, _, rest = path.partition(".")
        name, _, key = rest.rpartition(".")
        parts[kind].setdefault(name, {})[key] = value
    settings = [{**parts["param_groups"][names[0]], "params": names} for names in groups]
    return {"state": parts["state"], "param_groups": settings}


def set_optimizer_state_dict(
    model: nn.Cell, optimizers: Any, optim_state_dict: dict, *, options: StateDictOptions | None = None
) -> None:
    if options and options.broadcast_from_rank0:
        optim_state_dict = _of_first_worker(optim_state_dict)
    for optimizer in _listed(optimizers) if optim_state_dict else ():
        state = optim_state_dict
        if "param_groups" not in state:
            state = _nested(state, _names_by_group(model, optimizer))
        is_named = all(isinstance(key, str) for group in state["param_groups"] for key in group["params"])
        optimizer.load_state_dict(_by_position(model, optimizer, state) if is_named else state)


def get_state_dict(model: nn.Cell, optimizers: Any, *, options: StateDictOptions | None = None) -> tuple[dict, dict]:
    return get_model_state_dict(model, options=options), get_optimizer_state_dict(model, optimizers, options=options)


def set_state_dict(
    model: nn.Cell, optimizers: Any, *, model_state_dict: dict, optim_state_dict: dict,
    options: StateDictOptions | None = None,
) -> Any:  # fmt: skip
    set_optimizer_state_dict(model, optimizers, optim_state_dict, options=options)
    return set_model_state_dict(model, model_state_dict, options=options)
