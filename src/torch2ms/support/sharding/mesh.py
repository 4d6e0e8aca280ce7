"""Workers laid out on a grid. A tensor that PyTorch spreads over them is whole on each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..internals import _unrecorded
from ..memory import snapshot
from ..training.collectives import broadcast_from_rank
from ..training.process_group import (
    ProcessGroup,
    get_rank,
    get_world_size,
    init_process_group,
    is_distributed,
    new_group,
)


class DeviceMesh:
    def __init__(self, device_type: str, mesh: Any, *, mesh_dim_names: Sequence[str] | None = None) -> None:
        if not is_distributed():
            init_process_group()
        self.device_type, self.mesh_dim_names = device_type, tuple(mesh_dim_names) if mesh_dim_names else None
        self._ranks = np.array(mesh.asnumpy() if isinstance(mesh, ms.Tensor) else mesh, np.int32)
        self.ndim, self.shape = self._ranks.ndim, self._ranks.shape
        if self._ranks.size > get_world_size():
            raise RuntimeError(f"the mesh has {self._ranks.size} ranks, and the job only {get_world_size()}")

    @property
    def mesh(self) -> ms.Tensor:
        return ms.Tensor(self._ranks)

    def _axis(self, mesh_dim: int | str | None) -> int:
        if mesh_dim is None and self.ndim > 1:
            raise RuntimeError(f"the mesh has {self.ndim} dimensions, so name one")
        if isinstance(mesh_dim, str):
            if mesh_dim not in (self.mesh_dim_names or ()):
                raise KeyError(f"the mesh has no dimension {mesh_dim!r}")
            return (self.mesh_dim_names or ()).index(mesh_dim)
        return (mesh_dim or 0) % self.ndim

    def _through_this_worker(self, axes: list[int]) -> np.ndarray:
        places = self.get_coordinate() or ()
        return self._ranks[tuple(slice(None) if axis in axes else place for axis, place in enumerate(places))]

    def __getitem__(self, names: str | Sequence[str]) -> DeviceMesh:
        names = (names,) if isinstance(names, str) else names
        ranks = self._through_this_worker([self._axis(name) for name in names])
        return DeviceMesh(self.device_type, ranks, mesh_dim_names=names)

    def size(self, mesh_dim: int | None = None) -> int:
        return self._ranks.size if mesh_dim is None else self.shape[mesh_dim]

    def get_rank(self) -> int:
        return get_rank()

    def get_coordinate(self) -> tuple[int, ...] | None:
        return next((tuple(place) for place in np.argwhere(self._ranks == get_rank()).tolist()), None)

    def get_local_rank(self, mesh_dim: int | str | None = None) -> int:
        return self.get_group(mesh_dim).rank()

    def get_group(self, mesh_dim: int | str | None = None) -> ProcessGroup:
        return new_group(self._through_this_worker([self._axis(mesh_dim)]).tolist())

    def get_all_groups(self) -> list[ProcessGroup]:
        return [self.get_group(axis) for axis in range(self.ndim)]


def init_device_mesh(
    device_type: str, mesh_shape: Sequence[int], *, mesh_dim_names: Sequence[str] | None = None
) -> DeviceMesh:
    ranks = np.arange(int(np.prod(mesh_shape))).reshape(mesh_shape)
    return DeviceMesh(device_type, ranks, mesh_dim_names=mesh_dim_names)


def _group_of(mesh: DeviceMesh | None) -> ProcessGroup:
    """All the workers of a mesh, and by default of the job."""
    if not is_distributed():
        init_process_group()
    return new_group(None if mesh is None else mesh._ranks.ravel().tolist())


class DistributedTensor:
    """No value of a port is one, so code that asks takes its path for whole tensors."""


def distribute_tensor(
    tensor: ms.Tensor, device_mesh: DeviceMesh | None = None, placements: Any = None, *, src_data_rank: int | None = 0
) -> ms.Tensor:
    """A copy of one worker's tensor, whatever the placements."""
    with _unrecorded():
        whole = snapshot(ops.stop_gradient(tensor))
    if src_data_rank is not None:
        group = _group_of(device_mesh)
        broadcast_from_rank(whole, group.ranks[src_data_rank], group)
    if isinstance(tensor, ms.Parameter) and tensor.requires_grad:
        whole.requires_grad_(True)
    return whole


def _own_part(length: int, group: ProcessGroup) -> tuple[int, int]:
    """Where this worker's chunk of an axis starts and stops."""
    chunk = -(-length // group.size())
    return min(length, chunk * group.rank()), min(length, chunk * (group.rank() + 1))
