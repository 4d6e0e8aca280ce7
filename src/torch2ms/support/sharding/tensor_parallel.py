"""Linear layers whose work is divided among workers. Each worker keeps the whole weight, and multiplies by its part."""

from __future__ import annotations

import fnmatch
import functools
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..absent import ReplicatePlacement, ShardPlacement
from ..errors import unsupported
from ..internals import _Operation
from ..modules.members import named_modules, parameters
from ..training.collectives import ReduceOp, broadcast_from_rank, reduced_over_workers
from ..training.process_group import ProcessGroup
from .mesh import DeviceMesh, _group_of, _own_part


class _SumOfParts(_Operation):
    @staticmethod
    def forward(ctx: Any, part: ms.Tensor, group: ProcessGroup) -> ms.Tensor:
        return reduced_over_workers(part, ReduceOp.SUM, group)

    @staticmethod
    def backward(ctx: Any, gradient: ms.Tensor) -> tuple:
        return gradient, None


class _UsedInParts(_Operation):
    """The same tensor on every worker, of which each uses a part. So its gradient is the sum of theirs."""

    @staticmethod
    def forward(ctx: Any, whole: ms.Tensor, group: ProcessGroup) -> ms.Tensor:
        ctx.group = group
        return whole * 1

    @staticmethod
    def backward(ctx: Any, gradient: ms.Tensor) -> tuple:
        return reduced_over_workers(gradient, ReduceOp.SUM, ctx.group), None


def _part_of(whole: ms.Tensor, axis: int, group: ProcessGroup) -> ms.Tensor:
    start, stop = _own_part(whole.shape[axis], group)
    return ops.narrow(_UsedInParts.apply(whole, group), axis % whole.ndim, start, stop - start)


def _product(input: ms.Tensor, weight: ms.Tensor) -> ms.Tensor:
    rows = ops.matmul(input.reshape(-1, input.shape[-1]), weight.swapaxes(0, 1))
    return rows.reshape((*input.shape[:-1], weight.shape[0]))


def _by_columns(layer: nn.Cell, group: ProcessGroup, input: ms.Tensor) -> ms.Tensor:
    output = _product(_UsedInParts.apply(input, group), _part_of(layer.weight, 0, group))
    return output if layer.bias is None else output + _part_of(layer.bias, 0, group)


def _by_rows(layer: nn.Cell, group: ProcessGroup, input: ms.Tensor) -> ms.Tensor:
    output = _SumOfParts.apply(_product(input, _part_of(layer.weight, 1, group)), group)
    return output if layer.bias is None else output + layer.bias


class _Style:
    _takes: Any = ReplicatePlacement()
    _gives: Any = ReplicatePlacement()

    def __init__(self, *, input_layouts: Any = None, output_layouts: Any = None, use_local_output: bool = True) -> None:
        self._takes, self._gives = input_layouts or self._takes, output_layouts or self._gives
        if not use_local_output or not {self._takes, self._gives} <= {ReplicatePlacement(), ShardPlacement(-1)}:
            unsupported("TM613", "a parallel layer takes and gives plain tensors, whole or cut along their last axis")

    def _divide(self, layer: nn.Cell, group: ProcessGroup) -> None:
        takes_part, gives_part = (isinstance(each, ShardPlacement) for each in (self._takes, self._gives))
        is_linear = isinstance(layer, nn.Dense)
        if takes_part and not is_linear:
            unsupported("TM613", f"only a linear layer takes a part of its input, and this is a {type(layer).__name__}")
        if is_linear and (takes_part or gives_part):
            vars(layer)["construct"] = functools.partial(_by_rows if takes_part else _by_columns, layer, group)
        if gives_part and (takes_part or not is_linear):
            layer.register_forward_hook(lambda cell, args, output: _part_of(output, -1, group))


class ColwiseParallel(_Style):
    _gives = ShardPlacement(-1)


class RowwiseParallel(_Style):
    _takes = ShardPlacement(-1)


def parallelize_module(
    module: nn.Cell, device_mesh: DeviceMesh | None = None, parallelize_plan: Any = None, *,
    src_data_rank: int | None = 0,
) -> nn.Cell:  # fmt: skip
    group = _group_of(device_mesh)
    plan = {"": parallelize_plan} if isinstance(parallelize_plan, _Style) else parallelize_plan or {}
    for pattern, style in plan.items():
        for name, layer in named_modules(module):
            if (
                fnmatch.fnmatchcase(name, pattern)
                and name.count(".") == pattern.count(".")
                and bool(name or not pattern)
            ):
                for weight in parameters(layer) if src_data_rank is not None else ():
                    broadcast_from_rank(weight, group.ranks[src_data_rank or 0], group)
                style._divide(layer, group)
    return module
