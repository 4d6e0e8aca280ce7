"""A max pool with padding finds the indices too, and the CPU kernel for its gradient is very slow."""

from __future__ import annotations

from collections.abc import Callable

import mindspore as ms
import numpy as np
from mindspore import ops

from ..internals import _has_history, _is_recording
from ..layers.pooling import picked
from ..mends.kernels import _patch_all
from .sizes import _suits


def _by_indices(native: Callable, input: ms.Tensor) -> tuple:
    if not (_suits(input) and _is_recording() and _has_history(input) and input.asnumpy().min() > -np.inf):
        return native(input)
    indices = native(ops.stop_gradient(input))[1]
    return picked(input, ops.stop_gradient(indices).long(), 3), indices


def speed_up_padded_pooling() -> None:
    """A large max pool with padding, as in ResNet, gets its gradient from `gather` in a tenth of the time."""
    _patch_all("MaxPool3DWithArgmax", _by_indices)


speed_up_padded_pooling()
