"""The parameters, buffers and children of a Cell, with PyTorch's names and in PyTorch's order."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import mindspore as ms
from mindspore import nn

from ..features import _INNER_CELLS, _RESERVED_NAMES, _WIDER_WEIGHTS
from ..internals import _buffers_in, _cells_in, _parameters_in
from ..layer_names import _STATISTICS, INNER_CELLS, PARAMETER_NAMES, RESERVED_NAMES, WIDER_WEIGHTS
from .batch_counter import _batch_counter


def torch_name(attribute: str) -> str:
    """An attribute's name without the underscore that keeps it clear of `nn.Cell`'s own."""
    if _RESERVED_NAMES and attribute.endswith("_") and attribute[:-1] in RESERVED_NAMES:
        return attribute[:-1]
    return attribute


def cell_name(attribute: str) -> str:
    """The name under which a Cell keeps one of the module's attributes."""
    return attribute + "_" if attribute in RESERVED_NAMES else attribute


def overridden(receiver: Any, method: str) -> Callable | None:
    """The receiver's method, if a class of the project defines it."""
    bound = getattr(receiver, method, None)
    return None if getattr(bound, "__func__", bound) is getattr(nn.Cell, method, None) else bound


def native_class_name(cell: nn.Cell) -> str:
    """The name of the nearest of MindSpore's own classes that the Cell derives from, or `mint.` and PyTorch's name."""
    cls = next(cls for cls in type(cell).__mro__ if cls.__module__.startswith("mindspore."))
    is_mint = cls.__module__.startswith("mindspore.mint") or cls.__name__.endswith("Ext")
    return f"mint.{cls.__name__.removesuffix('Ext')}" if is_mint else cls.__name__


def renamed_parameters(cell: nn.Cell) -> dict[str, str]:
    """PyTorch's name for each parameter that the layer keeps under another."""
    if hasattr(type(cell), "native_names"):
        return {ours: theirs for theirs, ours in cell.native_names.items()}
    return PARAMETER_NAMES.get(native_class_name(cell), {})


def shape_in_torch(cell: nn.Cell, name: str, tensor: ms.Tensor) -> tuple[int, ...]:
    """The shape of one of the Cell's tensors, without the axis that 1-D convolutions add."""
    if _WIDER_WEIGHTS and name == "weight" and tensor.ndim == 4 and native_class_name(cell) in WIDER_WEIGHTS:
        return tensor.shape[:2] + tensor.shape[3:]
    return tensor.shape


def _inner_cells(cell: nn.Cell) -> tuple[str, ...]:
    return INNER_CELLS.get(native_class_name(cell), ()) + getattr(type(cell), "inner_cells", ())


def _stored_parameters(cell: nn.Cell) -> Iterator[tuple[str, ms.Parameter, bool]]:
    """Each Parameter with PyTorch's name, and whether PyTorch keeps it as a buffer."""
    renamed = renamed_parameters(cell)
    stored = list(_parameters_in(cell).items())
    if _INNER_CELLS and native_class_name(cell) in ("LSTM", "GRU", "RNN") and "w_ih_list" in vars(cell):
        layers = [name.rpartition("_l")[2] for name, _ in stored]
        stored.sort(key=lambda item: layers.index(item[0].rpartition("_l")[2]))
    if _INNER_CELLS:
        for inner in _inner_cells(cell):
            if _cells_in(cell).get(inner) is not None:
                stored += _cells_in(cell)[inner].parameters_and_names(inner)
    buffers = (*_STATISTICS, "num_batches_tracked") if native_class_name(cell).startswith("mint.") else ()
    for path, parameter in stored:
        yield renamed.get(path, torch_name(path)), parameter, renamed.get(path) in _STATISTICS or path in buffers


def own_parameters(cell: nn.Cell) -> dict[str, ms.Parameter | None]:
    """The parameters of this Cell, without those of its children."""
    return {name: parameter for name, parameter, is_buffer in _stored_parameters(cell) if not is_buffer}


def own_buffers(cell: nn.Cell) -> dict[str, ms.Tensor | None]:
    """The buffers of this Cell, without those of its children. Moving statistics are among them."""
    found = {name: parameter for name, parameter, is_buffer in _stored_parameters(cell) if is_buffer}
    counts = "num_batches_tracked" in found or hasattr(type(cell), "native_names")
    if found.get("running_mean") is not None and not counts:
        found["num_batches_tracked"] = _batch_counter(cell)
    return {**found, **{torch_name(name): buffer for name, buffer in _buffers_in(cell).items()}}


def own_children(cell: nn.Cell) -> dict[str, nn.Cell | None]:
    """The children of a Cell, with repeated ones and those set to None."""
    children = {torch_name(name): child for name, child in _cells_in(cell).items()}
    if _INNER_CELLS:
        for name in _inner_cells(cell):
            children.pop(name, None)
    return children


def named_children(cell: nn.Cell) -> Iterator[tuple[str, nn.Cell]]:
    seen = set()
    for name, child in own_children(cell).items():
        if child is not None and id(child) not in seen:
            seen.add(id(child))
            yield name, child


def children(cell: nn.Cell) -> Iterator[nn.Cell]:
    return (child for _, child in named_children(cell))


def named_modules(
    cell: nn.Cell, memo: set | None = None, prefix: str = "", remove_duplicate: bool = True
) -> Iterator[tuple[str, nn.Cell]]:
    memo = set() if memo is None else memo
    if cell in memo:
        return
    if remove_duplicate:
        memo.add(cell)
    yield prefix, cell
    for name, child in own_children(cell).items():
        if child is not None:
            yield from named_modules(child, memo, f"{prefix}.{name}" if prefix else name, remove_duplicate)


def modules(cell: nn.Cell) -> Iterator[nn.Cell]:
    return (module for _, module in named_modules(cell))


def _named_tensors(
    members: Callable, cell: nn.Cell, prefix: str, recurse: bool, remove_duplicate: bool
) -> Iterator[tuple[str, ms.Tensor]]:
    seen, shown = set(), cell._shown_name if hasattr(type(cell), "_shown_name") else str
    owners = named_modules(cell, None, prefix, remove_duplicate) if recurse else [(prefix, cell)]
    for path, owner in owners:
        for name, tensor in members(owner).items():
            if tensor is not None and id(tensor) not in seen:
                if remove_duplicate:
                    seen.add(id(tensor))
                yield shown(f"{path}.{name}" if path else name), tensor


def named_parameters(
    cell: nn.Cell, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
) -> Iterator[tuple[str, ms.Parameter]]:
    return _named_tensors(own_parameters, cell, prefix, recurse, remove_duplicate)


def parameters(cell: nn.Cell, recurse: bool = True) -> Iterator[ms.Parameter]:
    """Frozen parameters too, but no moving statistics."""
    return (parameter for _, parameter in named_parameters(cell, recurse=recurse))


def named_buffers(
    cell: nn.Cell, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
) -> Iterator[tuple[str, ms.Tensor]]:
    return _named_tensors(own_buffers, cell, prefix, recurse, remove_duplicate)


def buffers(cell: nn.Cell, recurse: bool = True) -> Iterator[ms.Tensor]:
    return (buffer for _, buffer in named_buffers(cell, recurse=recurse))


def apply_to_modules(cell: nn.Cell, fn: Callable[[nn.Cell], Any]) -> nn.Cell:
    """`Cell.apply`, without visiting the cells inside a layer."""
    for child in children(cell):
        apply_to_modules(child, fn)
    fn(cell)
    return cell


def set_train(cell: nn.Cell, mode: bool = True) -> nn.Cell:
    """`Cell.set_train`, but each child that overrides the method has its say."""
    override = overridden(cell, "set_train")
    return set_train_below(cell, mode) if override is None else override(mode)


def set_train_below(cell: nn.Cell, mode: bool = True) -> nn.Cell:
    """What `super().train(mode)` does: set the Cell's own flag, and tell its children."""
    cell.phase = "train" if mode else "predict"
    cell.add_flags(training=mode)
    for child in cell.cells():
        set_train(child, mode)
    return cell
