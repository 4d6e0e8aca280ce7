"""The worker behind `weights --model`: builds the user's MindSpore model and lists its state."""

from __future__ import annotations

from typing import Any

from mindspore import nn

from ..diagnostics import Torch2msError
from ..specs import build_model, parse_model
from ..support.modules.members import native_class_name, own_buffers, own_children, own_parameters, shape_in_torch
from .records import Slot
from .worker import serve

#: MindSpore's own Transformer layers name two children otherwise than PyTorch's.
_TRANSFORMER_CHILDREN = {"dense1": "linear1", "dense2": "linear2"}


def build_cell(model: str) -> nn.Cell:
    cell = build_model(parse_model(model))
    if not isinstance(cell, nn.Cell):
        kind = f"{type(cell).__module__}.{type(cell).__name__}"
        raise Torch2msError(f"--model {model}: expected the MindSpore model (an nn.Cell), and got a {kind}")
    return cell


def slots_of(cell: nn.Cell, prefix: str = "", path: str = "") -> list[tuple[Slot, Any]]:
    """Each entry of the model's state with its tensor, in PyTorch's order."""
    found = []
    parameters = {id(parameter): name for name, parameter in reversed(list(cell.parameters_and_names()))}
    for key, tensor in {**own_parameters(cell), **own_buffers(cell)}.items():
        if tensor is None or key in cell._non_persistent_buffers_set:
            continue
        own = key if cell._params.get(key) is tensor else parameters.get(id(tensor), key)
        name = tensor.name if id(tensor) in parameters else None
        slot = Slot(prefix + key, shape_in_torch(cell, key, tensor), path + own, name, tensor.shape, id(tensor))
        found.append((slot, tensor))
    renamed = _TRANSFORMER_CHILDREN if native_class_name(cell).startswith("Transformer") else {}
    for key, child in own_children(cell).items():
        if child is not None:
            attribute = key if key in cell._cells else f"{key}_"
            found += slots_of(child, f"{prefix}{renamed.get(key, key)}.", f"{path}{attribute}.")
    return found


if __name__ == "__main__":
    serve(lambda model: [slot for slot, _ in slots_of(build_cell(model))])
