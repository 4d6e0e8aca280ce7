"""The saved form of a generator's state."""

from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
import torch

from torch2ms.support.tensors.sampling import randperm
from torch2ms.support.tensors.seeding import Generator

SAVED = Path(__file__).parents[1] / "data" / "formats" / "random-state-1.json"


def test_a_state_of_version_1_still_loads():
    generator = Generator().set_state(ms.Tensor(np.fromfile(SAVED, np.uint8)))
    assert generator.initial_seed() == 7
    wanted = torch.randperm(12, generator=torch.Generator().manual_seed(7))
    assert randperm(12, generator=generator).tolist() == wanted.tolist()


def test_a_state_saved_by_pytorch_is_refused():
    with pytest.raises(RuntimeError, match="not saved by a port"):
        Generator().set_state(ms.Tensor(torch.get_rng_state().numpy()))
