"""Collectives that write to their arguments.

On CPU, MindSpore can sum only float32, so the rest is built on its all-gather, which serves on every device.
Tensors stay on the device, but for the dtypes that the CPU's all-gather would spoil.
"""

from __future__ import annotations

import enum
import functools
import pickle
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..hardware import _on_cpu
from ..internals import _unrecorded
from ..memory import _store
from .process_group import ProcessGroup, get_rank, group_or_world


class _OwnClass:
    def __get__(self, instance: Any, owner: type) -> type:
        return owner


class ReduceOp(enum.Enum):
    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)
    RedOpType = _OwnClass()  # a descriptor, so no member


class FinishedWork:
    """What `async_op=True` gives. The operation has ended by then."""

    def wait(self, timeout: Any = None) -> bool:
        return True

    def is_completed(self) -> bool:
        return True


def _done(async_op: bool) -> FinishedWork | None:
    return FinishedWork() if async_op else None


def _write(targets: Any, values: Any) -> None:
    for target, value in zip(targets, values):
        _store(target, value.reshape(target.shape))


def _is_member(group: ProcessGroup | None) -> bool:
    return group_or_world(group).rank() >= 0


def _leaves_the_device(tensor: ms.Tensor) -> bool:
    return _on_cpu() and tensor.dtype not in (ms.float32, ms.float16, ms.bfloat16, ms.int32)


def _gathered(tensor: ms.Tensor, group: ProcessGroup | None) -> list:
    """Each member's `tensor`, in the order of their ranks."""
    group, tensor = group_or_world(group), ops.stop_gradient(tensor)
    if group.size() == 1 or tensor.size == 0:
        return [tensor.copy()] * group.size()
    if not _leaves_the_device(tensor):
        is_widened = tensor.dtype in (ms.float16, ms.bfloat16) and _on_cpu()
        rows = ops.AllGather(group.name)((tensor.float() if is_widened else tensor).reshape(1, -1)).to(tensor.dtype)
        return [row.reshape(tensor.shape) for row in ops.unbind(rows)]
    # On CPU the kernel narrows 64-bit numbers without a word, so other dtypes travel as bytes.
    array = tensor.asnumpy()
    parts = _gathered_bytes(array.tobytes(), array.nbytes, group)
    return [ms.Tensor(np.frombuffer(part, array.dtype, array.size).reshape(array.shape).copy()) for part in parts]


def _gathered_bytes(data: bytes, longest: int, group: ProcessGroup) -> list:
    """Each member's `data`, padded to one length."""
    if group.size() == 1:
        return [data]
    words = np.frombuffer(data.ljust(longest + -longest % 4, b"\0"), np.int32)
    return [row.tobytes() for row in ops.AllGather(group.name)(ms.Tensor(words[None].copy())).asnumpy()]


def _larger(first: ms.Tensor, second: ms.Tensor) -> ms.Tensor:
    """`ops.maximum` may drop NaN."""
    return ops.where(ops.logical_or(first > second, ops.ne(first, first)), first, second)


def _smaller(first: ms.Tensor, second: ms.Tensor) -> ms.Tensor:
    return ops.where(ops.logical_or(first < second, ops.ne(first, first)), first, second)


#: For each reduction: how to combine two tensors, and two arrays.
_COMBINING: dict[str, tuple[Any, Any]] = {
    "SUM": (ops.add, np.add), "PRODUCT": (ops.mul, np.multiply), "MIN": (_smaller, np.minimum),
    "MAX": (_larger, np.maximum), "BAND": (ops.bitwise_and, np.bitwise_and), "BOR": (ops.bitwise_or, np.bitwise_or),
    "BXOR": (ops.bitwise_xor, np.bitwise_xor),
}  # fmt: skip


def reduced_over_workers(tensor: ms.Tensor, op: ReduceOp, group: ProcessGroup | None) -> ms.Tensor:
    group, tensor = group_or_world(group), ops.stop_gradient(tensor)
    if group.size() == 1 or not tensor.size:
        return tensor.copy()
    if tensor.dtype == ms.bfloat16 or (tensor.dtype == ms.float16 and _on_cpu()):
        return reduced_over_workers(tensor.float(), op, group).to(tensor.dtype)
    if op is ReduceOp.AVG:
        return (reduced_over_workers(tensor, ReduceOp.SUM, group) / group.size()).to(tensor.dtype)
    if op is ReduceOp.SUM and tensor.dtype in (ms.float32, ms.float16):
        return ops.AllReduce(group=group.name)(tensor)
    of_tensors, of_arrays = _COMBINING[op.name]
    parts = _gathered(tensor, group)
    if _leaves_the_device(tensor):
        return ms.Tensor(np.asarray(functools.reduce(of_arrays, [part.asnumpy() for part in parts])), tensor.dtype)
    return functools.reduce(of_tensors, parts)


def _summed_together(tensors: list, group: ProcessGroup, factor: float = 1.0) -> list:
    """The sum of each tensor over the workers, times `factor`, with one all-reduce for each dtype."""
    sums = list(tensors)
    with _unrecorded():
        for dtype in dict.fromkeys(tensor.dtype for tensor in tensors):
            places = [place for place, tensor in enumerate(tensors) if tensor.dtype == dtype and tensor.size]
            if not places:
                continue
            total = reduced_over_workers(ops.cat([tensors[at].reshape(-1) for at in places]), ReduceOp.SUM, group)
            start, scale = 0, ms.Tensor(factor, dtype)
            for place in places:
                size = tensors[place].size
                sums[place] = total[start : start + size].reshape(tensors[place].shape) * scale
                start += size
    return sums


def all_reduce(tensor: ms.Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False) -> Any:
    if _is_member(group):
        _write([tensor], [reduced_over_workers(tensor, op, group)])
    return _done(async_op)


def reduce_to_rank(
    tensor: ms.Tensor, dst: int, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> Any:
    if _is_member(group):
        _write([tensor] * (get_rank() == dst), [reduced_over_workers(tensor, op, group)])
    return _done(async_op)


def broadcast_from_rank(tensor: ms.Tensor, src: int, group: Any = None, async_op: bool = False) -> Any:
    group = group_or_world(group)
    if group.size() > 1 and tensor.size:
        source = group.ranks.index(src)
        if tensor.dtype == ms.float32:
            _write([tensor], ops.Broadcast(source, group.name)((ops.stop_gradient(tensor).reshape(-1),)))
        else:
            _write([tensor], [_gathered(tensor, group)[source]])
    return _done(async_op)


def all_gather(tensor_list: list, tensor: ms.Tensor, group: Any = None, async_op: bool = False) -> Any:
    if _is_member(group):
        _write(tensor_list, _gathered(tensor, group))
    return _done(async_op)


def all_gather_into_tensor(
    output_tensor: ms.Tensor, input_tensor: ms.Tensor, group: Any = None, async_op: bool = False
) -> Any:
    if _is_member(group):
        _write([output_tensor], [ops.stack(_gathered(input_tensor, group))])
    return _done(async_op)


def gather_to_rank(
    tensor: ms.Tensor, gather_list: list | None = None, dst: int = 0, group: Any = None, async_op: bool = False
) -> Any:
    return all_gather(gather_list or [], tensor, group, async_op)


def scatter_from_rank(
    tensor: ms.Tensor, scatter_list: list | None = None, src: int = 0, group: Any = None, async_op: bool = False
) -> Any:
    group = group_or_world(group)
    if _is_member(group):
        parts = ops.stack(scatter_list or [tensor] * group.size())
        _write([tensor], [_gathered(parts, group)[group.ranks.index(src)][group.rank()]])
    return _done(async_op)


def reduce_scatter_tensor(
    output: ms.Tensor, input: ms.Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> Any:
    group = group_or_world(group)
    if _is_member(group):
        _write([output], [reduced_over_workers(input, op, group).reshape(group.size(), -1)[group.rank()]])
    return _done(async_op)


def reduce_scatter(
    output: ms.Tensor, input_list: list, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> Any:
    return reduce_scatter_tensor(output, ops.stack(input_list), op, group, async_op)


def all_to_all(output_tensor_list: list, input_tensor_list: list, group: Any = None, async_op: bool = False) -> Any:
    if _is_member(group):
        everyone = _gathered_objects([part.asnumpy() for part in input_tensor_list], group)
        _write(output_tensor_list, [ms.Tensor(parts[get_rank(group)]) for parts in everyone])
    return _done(async_op)


def all_to_all_single(
    output: ms.Tensor, input: ms.Tensor, output_split_sizes: Any = None, input_split_sizes: Any = None,
    group: Any = None, async_op: bool = False,
) -> Any:  # fmt: skip
    if _is_member(group):
        cuts = np.cumsum(input_split_sizes)[:-1] if input_split_sizes else group_or_world(group).size()
        everyone = _gathered_objects(np.split(input.asnumpy(), cuts), group)
        _write([output], [ms.Tensor(np.concatenate([parts[get_rank(group)] for parts in everyone]))])
    return _done(async_op)


def barrier(group: Any = None, async_op: bool = False, device_ids: Any = None) -> Any:
    if _is_member(group):
        reduced_over_workers(ops.zeros(1), ReduceOp.SUM, group).asnumpy()
    return _done(async_op)


def _gathered_objects(value: Any, group: ProcessGroup | None) -> list:
    """Objects travel as pickles, as in PyTorch, so the workers must trust one another."""
    data = pickle.dumps(value)
    longest = max(size.item() for size in _gathered(ms.Tensor(len(data)), group))
    return [pickle.loads(part) for part in _gathered_bytes(data, longest, group_or_world(group))]


def all_gather_object(object_list: list, obj: Any, group: Any = None) -> None:
    if _is_member(group):
        object_list[:] = _gathered_objects(obj, group)


def gather_object(obj: Any, object_gather_list: list | None = None, dst: int = 0, group: Any = None) -> None:
    all_gather_object([] if object_gather_list is None or get_rank() != dst else object_gather_list, obj, group)


def broadcast_object_list(object_list: list, src: int = 0, group: Any = None, device: Any = None) -> None:
    if _is_member(group):
        everyone = _gathered_objects(object_list if get_rank() == src else None, group)
        if get_rank() != src:
            object_list[:] = everyone[group_or_world(group).ranks.index(src)]


def scatter_object_list(
    scatter_object_output_list: list, scatter_object_input_list: list | None = None, src: int = 0, group: Any = None
) -> None:
    if _is_member(group):
        message = [scatter_object_input_list]
        broadcast_object_list(message, src, group)
        scatter_object_output_list[0] = (message[0] or [])[get_rank(group)]
