"""Hooks whose arguments differ from those of `nn.Cell`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mindspore import nn

from ..errors import unsupported
from .members import named_parameters


class _LastOperationGradients:
    """Stands for the gradients of the last operation inside a layer, which MindSpore does not show."""

    def __getitem__(self, index: Any = None) -> Any:
        unsupported("TM103", "`register_backward_hook` gives no `grad_input` here; use `register_full_backward_hook`")

    __iter__ = __len__ = __getitem__


def register_last_operation_hook(cell: nn.Cell, hook: Callable) -> Any:
    """PyTorch's old backward hook. Its `grad_input` is the layer's only where the layer is one operation."""
    if not cell.cells() and not list(named_parameters(cell)):
        return cell.register_backward_hook(hook)
    return cell.register_backward_hook(lambda layer, _, outputs: hook(layer, _LastOperationGradients(), outputs))


def register_loading_hook(cell: nn.Cell, hook: Callable, with_module: bool = False) -> Any:
    """A hook that runs before a state dictionary is loaded, and by default is not given the Cell."""
    return cell.register_load_state_dict_pre_hook(hook if with_module else _WithoutCell(hook))


class _WithoutCell:
    """Unlike a closure, it lets a deep copy of the network take a bound method along."""

    def __init__(self, hook: Callable) -> None:
        self.hook = hook

    def __call__(self, cell: nn.Cell, *arguments: Any) -> Any:
        return self.hook(*arguments)
