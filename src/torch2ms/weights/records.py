"""What the parts of `weights` hand to one another."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ..diagnostics import Code
from ..support.checkpoint.stored import StoredTensor

COUNTER = "num_batches_tracked"


class Target(NamedTuple):
    """A tensor's name and shape in the other framework."""

    name: str
    shape: tuple[int, ...]


class Finding(NamedTuple):
    code: Code
    message: str
    remedy: str = ""


class Slot(NamedTuple):
    """One entry of a MindSpore model's state."""

    key: str  # in PyTorch's state dict
    torch_shape: tuple[int, ...]
    path: str  # of attributes in the Cell
    name: str | None  # the Parameter's own name, by which MindSpore loads; None for a buffer
    shape: tuple[int, ...]
    tie: int  # the same for the slots of one tensor


@dataclass
class StateDict:
    """A PyTorch model's tensors, as found in a file."""

    tensors: dict[str, StoredTensor]
    #: MindSpore's class of the layer at each prefix, where the file says so; "" for one that renames nothing.
    kinds: dict[str, str] = field(default_factory=dict)
    #: The tensors are in the order of the model's layers.
    is_ordered: bool = True
    findings: list[Finding] = field(default_factory=list)
