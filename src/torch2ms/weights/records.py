"""What the parts of `weights` hand to one another."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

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
    #: The keys under which the file had each model, by the prefix that its tensors have here. Empty for a bare one.
    wrappers: dict[str, list[str]] = field(default_factory=dict)
    #: The tensors are from a safetensors file that MindSpore saved, and have its names.
    is_mindspore: bool = False

    def wrapped(self) -> dict[str, object]:
        """The tensors, inside the dictionaries that they came in."""
        root: dict[str, Any] = {}
        prefixes = sorted(self.wrappers, key=len, reverse=True)
        for name, tensor in self.tensors.items():
            prefix, entry = next((prefix for prefix in prefixes if name.startswith(prefix)), ""), root
            for key in self.wrappers.get(prefix, ()):
                entry = entry.setdefault(key, {})
            entry[name[len(prefix) :]] = tensor
        return root
