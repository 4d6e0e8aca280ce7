"""Every use that `verify` makes of MindSpore's private API."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import _c_expression, context
from mindspore.common import initializer
from mindspore.dataset import dataloader
from mindspore.dataset.engine import datasets, datasets_user_defined, iterators
from mindspore.dataset.transforms import py_transforms_util
from mindspore.ops.composite import base
from mindspore.train import serialization

from ...support.internals import _executor as _pynative_executor
from ..tracing import Patches

#: Functions to wrap, each as its owner and its name: the two halves of `ms.grad`, and the tape's backward pass.
GRAD_FORWARD = base, "_pynative_func_grad_forward"
GRAD_BACKWARD = base, "_pynative_func_grad_backward"
TAPE_BACKWARD = _c_expression, "run_backward"
#: Where initializers get their seeds.
INITIALIZER_SEED = initializer, "_numpy_seed"
#: Where every form of `save_checkpoint` writes its file.
SAVE_CHECKPOINT = serialization, "_exec_save"
#: Where the threads of a dataset pipeline call the program: generators of rows, and the functions of `map`.
ROW_GENERATORS = [(datasets_user_defined, name) for name in ("_iter_fn", "_generator_fn", "_cpp_sampler_fn")]
MAP_FUNCTION = py_transforms_util.FuncWrapper, "__call__"

#: The base classes of dataset pipelines, and the iterators of pipelines and of loaders.
Dataset, MappableDataset, SourceDataset = datasets.Dataset, datasets.MappableDataset, datasets.SourceDataset
PipelineIterator, LoaderIterator = iterators.Iterator, dataloader.dataloader._Iterator


def no_grad() -> contextlib.AbstractContextManager:
    return ms._no_grad()


def is_grad_enabled() -> bool:
    return bool(_pynative_executor.enable_grad())


def is_differentiating() -> bool:
    return bool(_pynative_executor.grad_flag()) and is_grad_enabled()


def start_tape() -> None:
    _pynative_executor.set_grad_flag(True)


def leave_tape() -> None:
    """Go back to the state in which a process starts."""
    _pynative_executor.set_enable_grad(True)
    if is_differentiating():
        _pynative_executor.set_grad_flag(False)
        _pynative_executor.clear_res()


def gradient_of(tensor: Any) -> Any:
    return tensor._grad


def set_gradient(tensor: Any, gradient: Any) -> None:
    tensor._grad = gradient


def differentiated(function: Any) -> Any:
    """The user's function, which MindSpore wraps if it has extra outputs."""
    if getattr(function, "__name__", "") == "aux_fn":
        return function.__closure__[function.__code__.co_freevars.index("fn")].cell_contents
    return function


def checkpoint_content(ckpt_file_name: str, data_list: dict[str, Any], *_: Any, **__: Any) -> tuple[str, Any]:
    """Of the arguments of `SAVE_CHECKPOINT`. A tensor is listed after its shape and its dtype."""
    return ckpt_file_name, {name: parts[-1] for name, parts in data_list.items() if isinstance(parts, list) and parts}


def is_built(cell: Any) -> bool:
    return "_cells" in getattr(cell, "__dict__", ())


def cells_of(cell: Any) -> dict[str, Any]:
    return cell._cells


def parameters_of(cell: Any) -> dict[str, Any]:
    return cell._params


def buffers_of(cell: Any) -> dict[str, Any]:
    return getattr(cell, "_buffers", {})


def wrap_set_mode(patches: Patches, wrapper: Callable[..., Any]) -> None:
    """`set_context` finds the function in a table."""
    patches.wrap(context._Context, "set_mode", wrapper)
    patches.set(context._Context, "setters", {**context._Context.setters, "mode": context._Context.set_mode})
