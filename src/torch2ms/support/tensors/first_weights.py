"""Keep new layers out of NumPy's global stream, for a program that seeds it and draws from it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from mindspore import nn

from ..data.draws import layer_draws
from ..internals import _seed_initializers_by


def seed_numpy(seed: Any = None) -> None:
    """`np.random.seed`, after which NumPy gives the numbers that it gave beside PyTorch."""
    _seed_initializers_by(lambda: layer_draws.new_seed() or 1)
    np.random.seed(seed)


def apart_from_numpy(layer: type[nn.Cell]) -> Callable[..., nn.Cell]:
    """For the recurrent layers, which call NumPy themselves."""

    def build(*args: Any, **kwargs: Any) -> nn.Cell:
        state = np.random.get_state()
        np.random.seed(layer_draws.words(1))
        try:
            return layer(*args, **kwargs)
        finally:
            np.random.set_state(state)

    return build
