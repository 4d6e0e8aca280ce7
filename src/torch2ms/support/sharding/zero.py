"""An optimizer whose state is sharded: each worker updates some of the weights, and sends them to the others."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ..training.collectives import _gathered_objects, broadcast_from_rank
from ..training.optimizer import Optimizer
from ..training.process_group import group_or_world
from .named_state import _as_bytes, _from_bytes


def _copy_options(sources: list[dict], targets: list[dict]) -> None:
    for source, target in zip(sources, targets):
        target.update({name: value for name, value in source.items() if name not in ("params", "param_names")})


class ZeroRedundancyOptimizer(Optimizer):
    def __init__(
        self, params: Iterable, optimizer_class: Callable, process_group: Any = None,
        parameters_as_bucket_view: bool = False, **defaults: Any,
    ) -> None:  # fmt: skip
        defaults.pop("overlap_with_ddp", None)
        self.process_group = group_or_world(process_group)
        self.rank, self.world_size = self.process_group.rank(), self.process_group.size()
        #: The worker that updates each weight, and how many numbers each worker has.
        self._owners: dict[int, int] = {}
        self._loads = [0] * self.world_size
        self._consolidated: dict | None = None
        super().__init__(params, defaults)
        self.optim: Any = optimizer_class([self._own_part(group) for group in self.param_groups], **defaults)
        _copy_options(self.optim.param_groups, self.param_groups)

    def _own_part(self, group: dict) -> dict:
        """The largest weight goes first, each to the worker that has least."""
        own = []
        for weight in sorted(group["params"], key=lambda weight: -weight.size):
            owner = self._owners[id(weight)] = self._loads.index(min(self._loads))
            self._loads[owner] += weight.size
            own += [weight] * (owner == self.rank)
        return {**{name: value for name, value in group.items() if name != "param_names"}, "params": own}

    def add_param_group(self, param_group: dict) -> None:
        super().add_param_group(param_group)
        if "optim" in vars(self):
            self.optim.add_param_group(self._own_part(param_group))

    def step(self, closure: Callable | None = None, **options: Any) -> Any:
        _copy_options(self.param_groups, self.optim.param_groups)
        loss = self.optim.step(**options) if closure is None else self.optim.step(closure=closure, **options)
        for weight in _weights_of(self):
            broadcast_from_rank(weight, self.process_group.ranks[self._owners[id(weight)]], self.process_group)
        _copy_options(self.optim.param_groups, self.param_groups)
        return loss

    def _places(self) -> list[int]:
        """Where each of this worker's weights stands among all."""
        places = {id(weight): place for place, weight in enumerate(_weights_of(self))}
        return [places[id(weight)] for weight in _weights_of(self.optim)]

    def consolidate_state_dict(self, to: int = 0) -> None:
        places = self._places()
        own = {places[key]: entry for key, entry in self.optim.state_dict()["state"].items()}
        parts = _gathered_objects(_as_bytes(own), self.process_group)
        self._consolidated = None
        if self.rank == to:
            self._consolidated = dict(sorted(pair for part in parts for pair in _from_bytes(part).items()))

    def state_dict(self) -> dict:
        if self._consolidated is None:
            raise RuntimeError(
                f"Optimizer state has not been consolidated on this rank; call consolidate_state_dict(to={self.rank}) "
                "on all ranks first"
            )
        return {**super().state_dict(), "state": self._consolidated}

    def load_state_dict(self, state_dict: dict) -> None:
        super().load_state_dict({**state_dict, "state": {}})
        _copy_options(self.param_groups, self.optim.param_groups)
        saved = state_dict["state"]
        own = {key: saved[place] for key, place in enumerate(self._places()) if saved.get(place) is not None}
        self.optim.load_state_dict({"state": own, "param_groups": self.optim.state_dict()["param_groups"]})


def _weights_of(optimizer: Any) -> list:
    return [weight for group in optimizer.param_groups for weight in group["params"]]
