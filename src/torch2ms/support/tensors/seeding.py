"""Seeds, generators and their state."""

from __future__ import annotations

import json
import random
import secrets
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mindspore as ms
import numpy as np

from ..data.draws import Draws, global_draws, layer_draws
from ..features import _if_used, _used_by_port
from ..kernel_seeds import kernel_seeds, set_kernel_seeds

_PYTORCH_STATE_BYTES = 5056
#: States are padded to one length, so that workers can gather them and a checkpoint can be loaded into one.
_STATE_BYTES = 2**14


class Generator:
    """A stream of random numbers of its own, to pass as `generator=`."""

    device = "cpu"

    def __init__(self, device: Any = "cpu") -> None:
        self.draws = Draws()
        self.manual_seed(67280421310721)

    def manual_seed(self, seed: int) -> Generator:
        self._seed = int(seed) % 2**64
        self.draws.seed(self._seed)
        return self

    def seed(self) -> int:
        return self.manual_seed(secrets.randbits(63)).initial_seed()

    def initial_seed(self) -> int:
        return self._seed

    @_if_used
    def get_state(self) -> ms.Tensor:
        data = json.dumps(self._state(), default=lambda tensor: tensor.asnumpy().tolist()).encode()
        return ms.Tensor(np.frombuffer(data.ljust(_STATE_BYTES), np.uint8).copy())

    @_if_used
    def set_state(self, new_state: ms.Tensor) -> Generator:
        data = new_state.asnumpy().tobytes()
        if len(data) == _PYTORCH_STATE_BYTES and not data.startswith(b"{"):  # as in a checkpoint of Trainer's
            warnings.warn("a random state of PyTorch's only seeds the port, which draws other numbers", stacklevel=2)
            return self.manual_seed(zlib.crc32(data))
        if not data.startswith(b'{"version": 1,'):
            raise RuntimeError("this random state was not saved by a port")
        self._restore(json.loads(data))
        return self

    @_if_used
    def _state(self) -> dict:
        name, words, *rest = self.draws.state.get_state()
        return {"version": 1, "seed": self.initial_seed(), "draws": [name, np.asarray(words).tolist(), *rest]}

    @_if_used
    def _restore(self, state: dict) -> None:
        self._seed = state["seed"]
        self.draws.state.set_state(tuple(state["draws"]))


class _GlobalGenerator(Generator):
    """Stands for the stream that serves every draw without a generator."""

    def __init__(self) -> None:
        self.draws = global_draws

    def manual_seed(self, seed: int) -> Generator:
        python_state = random.getstate()
        ms.set_seed(int(seed) % 2**32)
        random.setstate(python_state)  # MindSpore seeds that too
        ms.manual_seed(int(seed) % 2**63)
        set_kernel_seeds(ms.get_seed())
        if _used_by_port("layer_draws"):
            layer_draws.seed(~int(seed))
        return super().manual_seed(seed)

    def initial_seed(self) -> int:
        return int(ms.initial_seed())

    @_if_used
    def _state(self) -> dict:
        global_seed, counters = kernel_seeds()
        global_seed = secrets.randbits(31) if global_seed is None else global_seed
        set_kernel_seeds(global_seed, counters)
        return {**super()._state(), "global_seed": global_seed, "counters": counters, "mint": ms.get_rng_state()}

    @_if_used
    def _restore(self, state: dict) -> None:
        super()._restore(state)
        ms.manual_seed(state["seed"])
        if (drawn := state.get("mint")) is not None:  # how far the functions of `mint` have drawn
            ms.set_rng_state(ms.Tensor(drawn, ms.uint8) if isinstance(drawn, list) else drawn)
        set_kernel_seeds(state["global_seed"], state["counters"])


default_generator = _GlobalGenerator()


def manual_seed(seed: int, keep_numpy: bool = False) -> Generator:
    """Seed random tensors, dropout, shuffling and new layers.

    New layers draw from NumPy's stream, so that is seeded too. A program that seeds NumPy itself passes `keep_numpy`.
    """
    numpy_state = np.random.get_state()
    default_generator.manual_seed(seed)
    if keep_numpy:
        np.random.set_state(numpy_state)
    return default_generator


@contextmanager
def fork_rng(devices: Any = None, enabled: bool = True, device_type: Any = None) -> Iterator[None]:
    """Undo the block's draws and seeding when it ends."""
    state, numpy_state = default_generator._state(), np.random.get_state()
    try:
        yield
    finally:
        if enabled:
            reseeded = state["seed"] != default_generator.initial_seed()
            default_generator._restore(state)
            if reseeded:
                np.random.set_state(numpy_state)


@contextmanager
def drawing_from(generator: Generator | None) -> Iterator[None]:
    """Inside the block, MindSpore's random functions follow the generator and leave the global stream alone."""
    if generator is None or generator.draws is global_draws:
        yield
        return
    before = kernel_seeds()
    set_kernel_seeds(generator.draws.integer(1, 2**31 - 1))
    try:
        yield
    finally:
        set_kernel_seeds(*before)
