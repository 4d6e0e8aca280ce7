"""State dictionaries with PyTorch's keys and shapes."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import mindspore as ms
from mindspore import nn, ops

from ..defaults import _unmark
from ..features import _ASSIGNS, _STATE_HOOKS, _WIDER_WEIGHTS, _used
from ..internals import _loading_hooks, _saving_hooks, _unsaved_buffers
from ..layer_names import WIDER_WEIGHTS
from ..memory import _copy_into
from ..omitted import _left_out
from .members import (
    native_class_name,
    overridden,
    own_buffers,
    own_children,
    own_parameters,
    shape_in_torch,
    torch_name,
)


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if self.missing_keys or self.unexpected_keys:
            return f"_IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"
        return "<All keys matched successfully>"


def _own_state(cell: nn.Cell) -> dict[str, ms.Tensor]:
    tensors = {**own_parameters(cell), **own_buffers(cell)}
    left_out = set(map(torch_name, _unsaved_buffers(cell)))
    return {name: tensor for name, tensor in tensors.items() if tensor is not None and name not in left_out}


def state_dict(cell: nn.Cell, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> Any:
    """Parameters and buffers by their paths. The tensors share memory with the network's."""
    state = OrderedDict() if destination is None else destination
    if _STATE_HOOKS:
        for hook in _saving_hooks(cell, after=False):
            hook(cell, prefix, keep_vars)
    for name, tensor in _own_state(cell).items():
        state[prefix + name] = tensor if keep_vars else tensor.data
        if _WIDER_WEIGHTS and (shape := shape_in_torch(cell, name, tensor)) != tensor.shape:
            state[prefix + name] = state[prefix + name].reshape(shape)
    if _used("get_extra_state") and overridden(cell, "get_extra_state"):
        state[prefix + "_extra_state"] = cell.get_extra_state()
    for name, child in own_children(cell).items():
        if child is not None:
            save = overridden(child, "state_dict") or partial(state_dict, child)
            save(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
    if _STATE_HOOKS:
        for hook in _saving_hooks(cell, after=True):
            hook(cell, state, prefix, {})
    return state


def load_own_state(
    cell: nn.Cell, state_dict: dict[str, Any], prefix: str, local_metadata: dict, strict: bool,
    missing_keys: list[str], unexpected_keys: list[str], error_msgs: list[str],
) -> None:  # fmt: skip
    """Load one Cell without its children, and add what is amiss to the three lists."""
    if _STATE_HOOKS:
        for hook in _loading_hooks(cell, after=False):
            hook(cell, state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs)
    tensors = _own_state(cell)
    for name, tensor in tensors.items():
        if prefix + name in state_dict:
            error_msgs += _load_tensor(cell, name, tensor, prefix + name, state_dict[prefix + name])
        elif name != "num_batches_tracked":  # old checkpoints have no counter
            missing_keys.append(prefix + name)
    known = set(tensors)
    if _used("set_extra_state") and overridden(cell, "set_extra_state"):
        known.add("_extra_state")
        if prefix + "_extra_state" in state_dict:
            cell.set_extra_state(state_dict[prefix + "_extra_state"])
        else:
            missing_keys.append(prefix + "_extra_state")
    children = own_children(cell)
    for key in state_dict:
        name, dot, _ = key[len(prefix) :].partition(".")
        if key.startswith(prefix) and name not in (children if dot else known):
            unexpected_keys.append(key)


def _load_tensor(cell: nn.Cell, name: str, tensor: ms.Tensor, key: str, value: Any) -> list[str]:
    if not hasattr(value, "shape"):
        return [f'While copying the parameter named "{key}", expected a tensor but received {type(value)}.']
    given, wanted = tuple(value.shape), shape_in_torch(cell, name, tensor) if _WIDER_WEIGHTS else tensor.shape
    if _WIDER_WEIGHTS and native_class_name(cell) in WIDER_WEIGHTS and len(given) == 4 and given[2] == 1:
        given = given[:2] + given[3:]
    if given != wanted and (given, wanted) != ((1,), ()):
        return [f"size mismatch for {key}: the checkpoint has shape {given}, the model has {wanted}."]
    value = ops.stop_gradient(value) if isinstance(value, ms.Tensor) else ms.Tensor(value)
    _copy_into(tensor, value.to(tensor.dtype).reshape(tensor.shape))
    return []


def load_state_dict(cell: nn.Cell, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
    """Copy a state dictionary into the network. With `assign`, parameters also take the checkpoint's dtypes."""
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"Expected state_dict to be dict-like, got {type(state_dict)}.")
    if not _ASSIGNS and assign:
        _left_out("assign")
    result = IncompatibleKeys([], [])
    errors: list[str] = []

    def load(module: nn.Cell, state: dict[str, Any], prefix: str) -> None:
        if _ASSIGNS and assign:
            for name, tensor in _own_state(module).items():
                if isinstance(state.get(prefix + name), ms.Tensor):
                    tensor.data = tensor.data.to(state[prefix + name].dtype)
                    _unmark(tensor)
        load_own = overridden(module, "_load_from_state_dict") or partial(load_own_state, module)
        load_own(state, prefix, {}, True, *result, errors)
        for name, child in own_children(module).items():
            if child is not None:
                inner = f"{prefix}{name}."
                load(child, {key: value for key, value in state.items() if key.startswith(inner)}, inner)
        if _STATE_HOOKS:
            for hook in _loading_hooks(module, after=True):
                hook(module, result)

    load(cell, dict(state_dict), "")
    for kind, keys in (("Unexpected", result.unexpected_keys), ("Missing", result.missing_keys)):
        if strict and keys:
            errors.insert(0, f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in keys) + ".")
    if errors:
        heading = f"Error(s) in loading state_dict for {type(cell).__name__}:"
        raise RuntimeError("\n\t".join([heading, *errors]))
    return result


def strip_key_prefix(state_dict: dict[str, Any], prefix: str) -> None:
    """Remove a prefix such as `module.` from the keys that have it."""
    for key in [key for key in state_dict if key.startswith(prefix)]:
        state_dict[key[len(prefix) :]] = state_dict.pop(key)
