"""PyTorch's names for the parameters that MindSpore's layers call something else."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from mindspore import nn

from ..layer_names import PARAMETER_NAMES
from .patching import _is_called_by_mindspore, _patch


def mend_parameter_names() -> None:
    """Code that reads `weight` or `bias` of any layer must also find MindSpore's `gamma`, `beta` and so on."""
    for layer in (nn.BatchNorm2d.__base__, nn.BatchNorm3d, nn.LayerNorm, nn.GroupNorm, nn.Embedding, nn.PReLU):
        readers = {theirs: operator.attrgetter(ours) for ours, theirs in PARAMETER_NAMES[layer.__name__].items()}

        def find(native: Callable, cell: nn.Cell, name: str, readers: dict = readers) -> Any:
            try:
                return native(cell, name)
            except AttributeError:
                if name not in readers or _is_called_by_mindspore(1):
                    raise
            return readers[name](cell)

        _patch(layer, "__getattr__", find, cpu_only=False)
