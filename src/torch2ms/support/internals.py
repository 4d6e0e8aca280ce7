"""MindSpore's private API. A new release may change any of it, so no other module of this package names it."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any
from unittest import mock

import mindspore as ms
from mindspore import nn

from .release import _RELEASE

_GRAPH = "graph" if _RELEASE >= (2, 9) else "common"


def _private(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(f"mindspore.{module}"), name)
    except (ImportError, AttributeError) as error:
        raise ImportError(f"TM601 this port uses {name}, which MindSpore {ms.__version__} lacks") from error


_executor = _private(f"{_GRAPH}.api", "_pynative_executor")
_jit_context = _private(f"{_GRAPH}.jit_context", "jit_context")
_JitContext = _private(f"{_GRAPH}.jit_context", "JitContext")
_set_jit_context = _private(f"{_GRAPH}.jit_context", "set_jit_context")
_run_backward = _private("_c_expression", "run_backward")
_TraceRecorder = _private("_c_expression", "TraceRecorder")
_collating = _private("dataset.dataloader._utils", "collate")
#: The base of an operation with a hand-written gradient.
_Operation = _private("common._grad_function", "_Function")
_unrecorded = ms._no_grad


def _is_recording() -> bool:
    """Operations now leave a history for gradients."""
    return _executor.requires_grad()


def _turn_tape_on() -> None:
    _executor.set_grad_flag(True)


def _is_tape_on() -> bool:
    return _executor.grad_flag()


def _allow_recording(allowed: bool) -> None:
    _executor.set_enable_grad(allowed)


def _may_record() -> bool:
    """No `no_grad` block is open."""
    return _executor.enable_grad()


def _keeping_the_tape() -> Any:
    """A block in which a failure to compile does not make MindSpore forget what it is recording."""
    return mock.patch.object(_executor, "clear_res")


def _is_traced() -> bool:
    """Operations are now being listed, as for an export."""
    return _jit_context() is not None


def _finish_operations() -> None:
    """Wait for those that were handed to other threads. `ms.runtime.synchronize` refuses the CPU."""
    _executor.sync()


def _build_for_any_shape(enabled: bool) -> None:
    """While this is on, an operator takes a kernel that serves all shapes, and caches none for its own."""
    _executor.set_cell_use_dynamic_shape_process(enabled)


def _has_history(tensor: ms.Tensor) -> bool:
    """The tensor is a leaf that wants a gradient, or was computed from one. MindSpore says so of masks too."""
    return tensor._requires_grad


def _is_leaf(tensor: ms.Tensor) -> bool:
    return tensor._is_leaf


def _node_of(tensor: ms.Tensor) -> Any:
    """The recorded operation that made the tensor, or None."""
    return tensor._grad_node


def _place_of(tensor: ms.Tensor) -> int:
    """Which of its node's results the tensor is."""
    return tensor._output_index


def _node_id(node: Any) -> Any:
    """One node may appear as several Python objects. Before 2.9, nothing tells two leaves apart."""
    if _RELEASE < (2, 9):
        return object() if node.is_leaf() else node._sequence_nr()
    return node._unique_id()


def _result_shape(node: Any, place: int) -> Any:
    """None before 2.9."""
    return node._input_metadata[place].shape if _RELEASE >= (2, 9) else None


def _gradient_of(tensor: ms.Tensor) -> Any:
    return tensor._grad


def _set_gradient(tensor: ms.Tensor, gradient: ms.Tensor | None) -> None:
    tensor._grad = gradient


def _storage_of(tensor: ms.Tensor) -> Any:
    """Before 2.10, a tensor that was given new memory goes on answering with the old."""
    return (tensor if _RELEASE >= (2, 10) else tensor.data).untyped_storage()


def _count_of_writes(tensor: ms.Tensor) -> int:
    return tensor._version


def _swap_contents(first: ms.Tensor, second: ms.Tensor) -> None:
    """With them goes what MindSpore has noted of each tensor's shape."""
    _private("common.tensor", "_swap_tensor_impl")(first, second)


def _cells_in(cell: nn.Cell) -> dict[str, Any]:
    """The Cell's own live table, as the next three are."""
    return cell._cells


def _parameters_in(cell: nn.Cell) -> dict[str, Any]:
    return cell._params


def _buffers_in(cell: nn.Cell) -> dict[str, Any]:
    """Empty until `Cell.__init__` has run."""
    return vars(cell).get("_buffers", {})


def _unsaved_buffers(cell: nn.Cell) -> set[str]:
    return cell._non_persistent_buffers_set


def _forward_pre_hooks(cell: nn.Cell) -> dict[int, Callable]:
    return cell._forward_pre_hook


def _has_forward_hook(cell: nn.Cell, or_pre_hook: bool = False) -> bool:
    return bool(cell._lazy_forward_hook or (or_pre_hook and cell._lazy_forward_pre_hook))


def _saving_hooks(cell: nn.Cell, after: bool) -> list[Callable]:
    return list((cell._state_dict_hooks if after else cell._state_dict_pre_hooks).values())


def _loading_hooks(cell: nn.Cell, after: bool) -> list[Callable]:
    return list((cell._load_state_dict_post_hooks if after else cell._load_state_dict_pre_hooks).values())


def _note_numbered_cells(sequence: nn.SequentialCell) -> None:
    """It renames those children when it is sliced."""
    sequence._is_dynamic_name = [name.isdigit() for name in sequence._cells]


def _replace_tensors(cell: nn.Cell, change: Callable[[ms.Tensor], ms.Tensor]) -> nn.Cell:
    """Each parameter and buffer, of the children too."""
    for _, each in cell.cells_and_names():
        with _unrecorded():
            for parameter in (parameter for parameter in each._params.values() if parameter is not None):
                parameter.data = change(parameter)
        each._buffers.update({name: change(buffer) for name, buffer in each._buffers.items() if buffer is not None})
    return cell


#: The attribute in which a Cell keeps its operators.
_OPERATORS = "_primitives"
#: What a Cell keeps about the running process, and makes again when it needs it.
_CELL_CACHES = (
    "_create_time", "_compile_cache", "_compile_phase", "_phase_cache", "_compiled", "arguments_key", "_exist_objs",
    "_exist_names", "_lazy_construct_sig", "_is_check_and_refresh", "_init_flag", "_dynamic_shape_inputs",
)  # fmt: skip
#: The owner and the name of the function by which `load_param_into_net` writes one parameter.
_PARAMETER_LOADER = ms.train.serialization, "_update_param"


def _has_live_workers(loader: Any) -> bool:
    return hasattr(loader, "_iterator")


_seeds: Any = importlib.import_module("mindspore.common.seed")


def _seed_state() -> tuple[int | None, dict]:
    """The global seed, and the counter of each random function."""
    return _seeds._GLOBAL_SEED, _seeds._KERNEL_SEED


def _set_seed_state(global_seed: int | None, counters: dict) -> None:
    _seeds._GLOBAL_SEED, _seeds._KERNEL_SEED = global_seed, counters


def _seed_initializers_by(new_seed: Callable[[], int]) -> None:
    """They would take their seeds from NumPy's global stream."""
    initializers: Any = importlib.import_module("mindspore.common.initializer")
    initializers._numpy_seed = new_seed
