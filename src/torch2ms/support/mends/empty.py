"""Tensors without elements. MindSpore's CPU kernels refuse them, or leave their result unwritten."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import mindspore as ms
from mindspore import ops

from ..tensors.dtypes import promote
from ..tensors.reductions import _with_history
from .kernels import _patch_all


def _of_nothing(value: float | None, native: Callable, *args: Any, **kwargs: Any) -> Any:
    """The kernel shows the shapes and dtypes on stand-ins. Any elements that the result has are `value`."""
    shapes = [x.shape for x in args if isinstance(x, ms.Tensor)]
    if all(map(all, shapes)):
        return native(*args, **kwargs)
    taken = {length for shape in shapes for length in shape} | {x for x in args if type(x) is int}
    mark = min(set(range(2, len(taken) + 3)) - taken)

    def stand_in(x: Any) -> Any:
        return ops.ones([n or mark for n in x.shape], x.dtype) if isinstance(x, ms.Tensor) and not x.size else x

    def filled(like: ms.Tensor) -> ms.Tensor:
        shape = [0 if n == mark else n for n in like.shape]
        if value is None and all(shape):
            raise RuntimeError("no elements have a largest or a smallest")
        return _with_history(ops.full(shape, value or 0, dtype=like.dtype))

    found = native(*map(stand_in, args), **kwargs)
    return tuple(map(filled, found)) if isinstance(found, tuple) else filled(found)


def mend_empty_reductions() -> None:
    _patch_all("sum SumExt any ReduceAny", _of_nothing, 0)
    _patch_all("prod ProdExt", _of_nothing, 1)
    _patch_all("mean ReduceMean var", _of_nothing, math.nan)


def mend_empty_operands() -> None:
    extremes = "max min argmax maximum minimum ReduceMax ReduceMin Argmax Argmin Maximum Minimum"
    _patch_all(f"{extremes} Sort TopK Softmax LogSoftmax tril triu Tril Triu", _of_nothing, None)


def _product(native: Callable, input: Any, other: Any, *given: Any) -> ms.Tensor:
    result = native(input, other, *given)
    return result if input.size or not result.size else _with_history(ops.zeros(result.shape, result.dtype))


def mend_empty_products() -> None:
    _patch_all("matmul mm MatMul MatMulExt BatchMatMul", _product)


def _cat(native: Callable, tensors: Sequence[ms.Tensor], *axis: Any) -> ms.Tensor:
    if all(tensor.size and tensor.dtype is tensors[0].dtype for tensor in tensors):
        return native(tensors, *axis)
    tensors = promote(tensors)
    shaped = [tensor for tensor in tensors if tensor.shape != (0,)] or tensors
    return native([tensor for tensor in shaped if tensor.size] or shaped, *axis)


def mend_cat() -> None:
    _patch_all("Concat", _cat, cpu_only=False)


def _chunk(native: Callable, input: ms.Tensor, chunks: int, *axis: Any, **named: Any) -> tuple:
    pieces = native(input, chunks, *axis, **named)
    return pieces if input.shape[(*axis, *named.values(), 0)[0]] else (input,) * chunks


def mend_chunk() -> None:
    _patch_all("chunk", _chunk, cpu_only=False)
