"""`fully_shard` as data parallelism: the module stays what it is, and its gradients are averaged."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from mindspore import nn

from ..modules.members import modules
from ..training.collectives import FinishedWork
from .mesh import DeviceMesh, _group_of
from .units import _in_dtype, _Unit

#: These say when PyTorch gathers and frees the weights, which changes no result.
_SCHEDULING = (
    "reshard", "set_is_last_backward", "set_reshard_after_forward", "set_reshard_after_backward",
    "set_modules_to_forward_prefetch", "set_modules_to_backward_prefetch", "set_post_optim_event",
    "set_unshard_in_backward", "set_force_sum_reduction_for_comms", "set_requires_all_reduce",
)  # fmt: skip


@dataclass(frozen=True)
class MixedPrecisionPolicy:
    param_dtype: Any = None
    reduce_dtype: Any = None
    output_dtype: Any = None
    cast_forward_inputs: bool = True


@dataclass
class OffloadPolicy:
    pass


@dataclass
class CPUOffloadPolicy(OffloadPolicy):
    pin_memory: bool = True


class _Sharded(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, nn.Cell) and "_sharding_unit" in vars(value)


class FSDPModule(metaclass=_Sharded):
    """Any module that `fully_shard` has been applied to."""


def _nothing_to_schedule(*args: Any, **kwargs: Any) -> None:
    """Every worker has all the weights all the time."""


def _unshard(async_op: bool = False) -> FinishedWork | None:
    return FinishedWork() if async_op else None


def _set_sync(module: nn.Cell, requires_gradient_sync: bool, *, recurse: bool = True) -> None:
    for each in modules(module) if recurse else [module]:
        if isinstance(each, FSDPModule):
            vars(each)["_sharding_unit"].syncs = requires_gradient_sync


def _set_divisor(unit: _Unit, factor: float) -> None:
    unit.divisor = factor


def _before_call(cell: nn.Cell, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
    policy = cell._precision_policy
    cell._sharding_unit.enter()
    return _in_dtype((args, kwargs), policy.param_dtype if policy.cast_forward_inputs else None)


def _after_call(cell: nn.Cell, args: tuple, output: Any) -> Any:
    cell._sharding_unit.leave()
    dtype = cell._precision_policy.output_dtype
    return None if dtype is None else _in_dtype(output, dtype)


def fully_shard(
    module: Any, *, mesh: DeviceMesh | None = None, reshard_after_forward: Any = None, shard_placement_fn: Any = None,
    mp_policy: MixedPrecisionPolicy | None = None, offload_policy: Any = None, ignored_params: Any = None,
) -> Any:  # fmt: skip
    cells, policy = [module] if isinstance(module, nn.Cell) else list(module), mp_policy or MixedPrecisionPolicy()
    unit = _Unit(cells, _group_of(mesh), ignored_params or (), is_flat=False)
    unit.compute_in(policy.param_dtype)
    unit.agree()
    for cell in cells:
        vars(cell).update(
            dict.fromkeys(_SCHEDULING, _nothing_to_schedule),
            _sharding_unit=unit,
            _precision_policy=policy,
            unshard=_unshard,
            set_requires_gradient_sync=functools.partial(_set_sync, cell),
            set_gradient_divide_factor=functools.partial(_set_divisor, unit),
            set_reduce_scatter_divide_factor=functools.partial(_set_divisor, unit),
        )
        cell.register_forward_pre_hook(_before_call, with_kwargs=True)
        cell.register_forward_hook(_after_call)
    return module


def register_fsdp_forward_method(module: nn.Cell, method_name: str) -> None:
    """The method computes in the module's precision, as a call does."""
    if not isinstance(module, FSDPModule):
        return
    method = getattr(module, method_name)

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = _before_call(module, args, kwargs)
        output = method(*args, **kwargs)
        cast = _after_call(module, args, output)
        return output if cast is None else cast

    vars(module)[method_name] = call
