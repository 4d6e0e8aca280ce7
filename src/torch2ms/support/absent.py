"""Objects that libraries make in advance, for features that a port lacks."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple


class _Placement:
    """How a distributed tensor would lie on its devices."""

    def is_shard(self, dim: int | None = None) -> bool:
        return isinstance(self, ShardPlacement) and dim in (None, self.dim)

    def is_replicate(self) -> bool:
        return isinstance(self, ReplicatePlacement)

    def is_partial(self, reduce_op: str | None = None) -> bool:
        return isinstance(self, PartialPlacement) and reduce_op in (None, self.reduce_op)


@dataclass(frozen=True)
class ShardPlacement(_Placement):
    dim: int

    def __repr__(self) -> str:
        return f"Shard(dim={self.dim})"


@dataclass(frozen=True)
class ReplicatePlacement(_Placement):
    def __repr__(self) -> str:
        return "Replicate()"


@dataclass(frozen=True)
class PartialPlacement(_Placement):
    reduce_op: str = "sum"

    def __repr__(self) -> str:
        return f"Partial({self.reduce_op})"


class FlopCounterMode:
    """It counts nothing. Libraries enter one for a summary, which must not stop the run."""

    def __init__(self, mods: Any = None, depth: int = 2, display: bool = True, custom_mapping: Any = None) -> None:
        self.depth, self.display = depth, display

    def __enter__(self) -> Any:
        warnings.warn("TM102 the port cannot count FLOPs, so the counts are missing and read as 0", stacklevel=2)
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def get_total_flops(self) -> int:
        return 0

    def get_flop_counts(self) -> dict:
        return {}


class UnpackedDualTensor(NamedTuple):
    primal: Any
    tangent: None


def unpack_dual(tensor: Any, *, level: int | None = None) -> UnpackedDualTensor:
    """No tensor has a tangent, since `make_dual` does not convert."""
    return UnpackedDualTensor(tensor, None)
