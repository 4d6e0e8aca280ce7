"""Tell each tensor's layer from names and shapes alone, and so its name and shape in the other framework."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ..diagnostics.weights import UNTOLD_NAME
from ..support.checkpoint.stored import StoredTensor
from ..support.layer_names import _STATISTICS, PARAMETER_NAMES, RESERVED_NAMES, WIDER_WEIGHTS, _native_names
from .records import COUNTER, Finding, StateDict, Target

Shapes = dict[str, tuple[int, ...]]

#: What DataParallel and torch.compile put before every key.
_WRAPPERS = ("module.", "_orig_mod.")


class _Untold(Exception):
    """The tensor `args[0]` may belong to any of the layers in `args[1]`."""


def wrapper_prefix(keys: list[str]) -> str:
    prefix = ""
    while found := [name for name in _WRAPPERS if all(key.startswith(prefix + name) for key in keys)]:
        prefix += found[0]
    return prefix


def _layers(tensors: Mapping[str, StoredTensor]) -> dict[str, Shapes]:
    """The shapes of each layer's tensors, by the prefix of their keys."""
    layers: dict[str, Shapes] = defaultdict(dict)
    for key, tensor in tensors.items():
        leaf = key.rpartition(".")[2]
        layers[key.removesuffix(leaf)][leaf] = tensor.shape
    return dict(layers)


def _untold(prefix: str, shapes: Shapes, error: _Untold) -> Finding:
    leaf, choices = error.args
    return Finding(UNTOLD_NAME, f"{prefix}{leaf} {shapes[leaf]} is kept as it is: {choices}?")


def to_mindspore(state: StateDict, keeps_names: bool = False) -> tuple[dict[str, Target], list[Finding]]:
    """The target of each of PyTorch's keys but the counters. Layers of `mint.nn` keep all names and shapes."""
    targets, findings = {}, []
    layers, wrapper = _layers(state.tensors), wrapper_prefix(list(state.tensors))
    for prefix, shapes in layers.items():
        try:
            kind = "" if keeps_names else state.kinds.get(prefix)
            kind = _torch_layer(prefix, layers, state.is_ordered) if kind is None else kind
        except _Untold as error:
            kind = ""
            findings.append(_untold(prefix, shapes, error))
        names = {theirs: ours for ours, theirs in PARAMETER_NAMES.get(kind, {}).items()}
        for leaf, shape in shapes.items():
            if leaf == COUNTER and "running_mean" in names:
                continue
            if kind in WIDER_WEIGHTS and leaf == "weight" and len(shape) == 3:
                shape = (*shape[:2], 1, shape[2])
            parts = (prefix[len(wrapper) :] + names.get(leaf, leaf)).split(".")
            targets[prefix + leaf] = Target(".".join(p + "_" if p in RESERVED_NAMES else p for p in parts), shape)
    return targets, findings


def _torch_layer(prefix: str, layers: dict[str, Shapes], is_ordered: bool) -> str:
    """MindSpore's class for the layer, or "" if the layer keeps its names and shapes."""
    shapes = layers[prefix]
    weight, bias = shapes.get("weight"), shapes.get("bias")
    if {"running_mean", "running_var"} <= shapes.keys() and len(shapes["running_mean"]) == 1:
        return "BatchNorm3d" if _is_volumetric(prefix, layers, is_ordered) else "BatchNorm2d"
    if not weight or shapes.keys() - {"weight", "bias"}:
        return ""
    if weight == bias:
        return "LayerNorm"
    if len(weight) == 1 and bias is None:
        raise _Untold("weight", "a PReLU, an RMSNorm or a LayerNorm")
    if len(weight) == 2 and bias is None:
        raise _Untold("weight", "an Embedding or a Linear")
    return "Conv1d" if len(weight) == 3 else ""


def _is_volumetric(prefix: str, layers: dict[str, Shapes], is_ordered: bool) -> bool:
    """Whether a BatchNorm follows 3-D convolutions, judged by the weights that have as many channels."""
    (channels,) = layers[prefix]["running_mean"]
    weights = {name: shapes["weight"] for name, shapes in layers.items() if len(shapes.get("weight", ())) > 1}
    if all(len(shape) != 5 for shape in weights.values()):
        return False
    fitting = {name: len(shape) == 5 for name, shape in weights.items() if channels in shape[:2]}
    scope = prefix
    while scope:  # the nearest enclosing module that has such a weight decides
        scope = scope[: scope.rfind(".", 0, -1) + 1]
        near = {name: is_3d for name, is_3d in fitting.items() if name.startswith(scope)}
        if len(set(near.values())) == 1:
            return next(iter(near.values()))
        if near:
            order = list(layers)
            before = order[order.index(prefix) - 1] if order[0] != prefix else None
            if is_ordered and before in near:
                return near[before]
            break
    raise _Untold("running_mean", "a BatchNorm3d or another BatchNorm")


def to_torch(tensors: Mapping[str, StoredTensor]) -> tuple[dict[str, Target], list[Finding]]:
    """The target of each name in a checkpoint that MindSpore saved."""
    targets, findings = {}, []
    layers = _layers(tensors)
    has_images = any(len(tensor.shape) == 4 and tensor.shape[2] > 1 for tensor in tensors.values())
    for prefix, shapes in layers.items():
        try:
            kind = _mindspore_layer(shapes, has_images)
        except _Untold as error:
            kind = ""
            findings.append(_untold(prefix, shapes, error))
        is_inner = kind == "BatchNorm2d" and f".{prefix}".endswith(".bn2d.") and prefix[:-5] not in layers
        for leaf, shape in shapes.items():
            parts = ((prefix[:-5] if is_inner else prefix) + PARAMETER_NAMES.get(kind, {}).get(leaf, leaf)).split(".")
            name = ".".join(p[:-1] if p.endswith("_") and p[:-1] in RESERVED_NAMES else p for p in parts)
            targets[prefix + leaf] = Target(name, shape)
    return targets, findings


def _mindspore_layer(shapes: Shapes, has_images: bool) -> str:
    if all(_native_names("BatchNorm2d")[name] in shapes for name in _STATISTICS):
        return "BatchNorm2d"
    if shapes.keys() == PARAMETER_NAMES["LayerNorm"].keys() and len(set(shapes.values())) == 1:
        return "LayerNorm"
    if PARAMETER_NAMES["Embedding"].keys() <= shapes.keys():
        return "Embedding"
    if shapes.keys() == PARAMETER_NAMES["PReLU"].keys() and all(len(shape) == 1 for shape in shapes.values()):
        return "PReLU"
    weight = shapes.get("weight", ())
    if len(weight) == 4 and weight[2] == 1 and not (has_images and weight[3] == 1):
        raise _Untold("weight", "a Conv1d or a Conv2d")
    return ""
