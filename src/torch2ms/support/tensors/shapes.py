"""Joining, cutting and rearranging tensors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..errors import unsupported
from .creation import as_shape
from .dtypes import promote


def cat(tensors: Sequence[ms.Tensor], dim: int = 0) -> ms.Tensor:
    """Joins tensors of different dtypes too, and passes over empty ones, as `ops.cat` does not."""
    tensors = promote(tensors)
    shaped = [tensor for tensor in tensors if tensor.shape != (0,)] or tensors
    return ops.cat([tensor for tensor in shaped if tensor.size] or shaped, int(dim))


def stack(tensors: Sequence[ms.Tensor], dim: int = 0) -> ms.Tensor:
    """Stacks tensors of different dtypes too, and parameters beside plain tensors, as `ops.stack` does not."""
    return cat([tensor.unsqueeze(dim) for tensor in tensors], dim)


def split(tensor: ms.Tensor, split_size_or_sections: Any, dim: int = 0) -> tuple:
    """Takes NumPy's integers and tensors as sizes too."""
    sizes = np.asarray(split_size_or_sections)
    return tensor.split([int(size) for size in sizes.ravel()] if sizes.ndim else int(sizes), int(dim))


def tensor_split(input: ms.Tensor, indices_or_sections: Any, dim: int = 0) -> tuple:
    """`ops.tensor_split` gives too few pieces of an axis of length 0."""
    places = np.array_split(np.arange(input.shape[dim]), np.asarray(indices_or_sections).tolist())
    spans = [slice(int(each[0]), int(each[-1]) + 1) if each.size else slice(0) for each in places]
    return tuple(input[(slice(None),) * (dim % input.ndim) + (span,)] for span in spans)


def flip(input: ms.Tensor, *dims: Any) -> ms.Tensor:
    axes = as_shape(*dims)
    return input.flip(axes) if axes and input.size > 1 else ops.deepcopy(input)


def roll(input: ms.Tensor, shifts: Any, dims: Any = None) -> ms.Tensor:
    """`ops.roll` has no CPU kernel."""
    is_flat = dims is None or dims == ()
    result = ops.deepcopy(input.flatten() if is_flat else input)
    for shift, dim in zip(as_shape(shifts), as_shape(0 if is_flat else dims)):
        length = result.shape[dim]
        if input.size and shift % length:
            head, tail = ops.split(result, [length - shift % length, shift % length], dim)
            result = ops.cat([tail, head], dim)
    return result.reshape(input.shape)


def tile(input: ms.Tensor, *repeats: Any) -> ms.Tensor:
    """MindSpore's raises for a tensor of no elements."""
    counts = as_shape(*repeats)
    if input.size and all(counts):
        return input.tile(counts)
    return ops.zeros(np.tile(np.empty(input.shape, bool), counts).shape, input.dtype)


def repeat_interleave(input: ms.Tensor, repeats: Any = None, dim: Any = None, *, output_size: Any = None) -> ms.Tensor:
    if repeats is None:
        input, repeats = ops.arange(len(input), dtype=input.dtype), input
    if dim is None:
        input, dim = input.flatten(), 0
    return input.index_select(dim, ms.Tensor(np.arange(input.shape[dim]).repeat(np.asarray(repeats))))


def unflatten(input: ms.Tensor, dim: int, sizes: Sequence[int]) -> ms.Tensor:
    dim %= input.ndim
    sizes = [input.shape[dim] // -math.prod(sizes) if size == -1 else size for size in sizes]
    return input.reshape(*input.shape[:dim], *sizes, *input.shape[dim + 1 :])


def sliding_windows(input: ms.Tensor, dimension: int, size: int, step: int) -> ms.Tensor:
    """`Tensor.unfold`. MindSpore's method of that name cuts image patches."""
    if not input.ndim:
        return input.reshape(1)[:size]
    dimension %= input.ndim
    if size > input.shape[dimension]:
        raise RuntimeError(f"a window of {size} does not fit an axis of {input.shape[dimension]}")
    places = np.arange(0, input.shape[dimension] - size + 1, step)[:, None] + np.arange(size)
    return ops.gather(input, ms.Tensor(places), dimension).movedim(dimension + 1, -1)


def as_strided(input: ms.Tensor, size: Any, stride: Any, storage_offset: int | None = None) -> ms.Tensor:
    """A copy of the elements that the strides name, for a tensor that is a permutation of its whole storage."""
    in_storage_order = input.permute(sorted(range(input.ndim), key=lambda axis: -input.stride(axis)))
    places = np.full(as_shape(size), (input.storage_offset() if storage_offset is None else storage_offset))
    for positions, step in zip(np.indices(places.shape, sparse=True), stride):
        places = places + positions * int(step)
    places = places - input.storage_offset()
    if not in_storage_order.is_contiguous() or (places < 0).any() or (places >= input.size).any():
        unsupported("TM103", "as_strided reads storage outside this view: call it on the tensor that was sliced")
    return ops.gather(in_storage_order.reshape(-1), ms.Tensor(places), 0)


def broadcast_tensors(*tensors: ms.Tensor) -> tuple:
    shape = np.broadcast_shapes(*(tensor.shape for tensor in tensors))
    return tuple(tensor if tensor.shape == shape else tensor.broadcast_to(shape) for tensor in tensors)


def diag(input: ms.Tensor, diagonal: int = 0) -> ms.Tensor:
    """The diagonal of a matrix, or the matrix with a given diagonal. `ops.diag` only does the second."""
    return ops.diag_embed(input, diagonal) if input.ndim == 1 else ops.deepcopy(input.diagonal(diagonal))


def block_diag(*tensors: ms.Tensor) -> ms.Tensor:
    blocks = promote([ops.atleast_2d(tensor) for tensor in tensors])
    rows = [
        [
            block if other == row else block.new_zeros((len(block), blocks[other].shape[1]))
            for other in range(len(blocks))
        ]
        for row, block in enumerate(blocks)
    ]
    return ops.cat([ops.cat(row, 1) for row in rows])


def cartesian_prod(*tensors: ms.Tensor) -> ms.Tensor:
    if len(tensors) == 1:
        return tensors[0]
    return ops.stack([grid.flatten() for grid in ops.meshgrid(*tensors, indexing="ij")], 1)


def combinations(input: ms.Tensor, r: int = 2, with_replacement: bool = False) -> ms.Tensor:
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    return ops.gather(input, ms.Tensor(np.array(list(choose(range(len(input)), r)), np.int64).reshape(-1, r)), 0)


def split_like(flat: ms.Tensor, tensors: Sequence[ms.Tensor]) -> tuple:
    """A vector cut into pieces with the shapes of these tensors."""
    pieces = ops.split(flat, [tensor.size for tensor in tensors])
    return tuple(piece.reshape(tensor.shape) for piece, tensor in zip(pieces, tensors))


def count_elements(value: Any, *args: Any, **kwargs: Any) -> Any:
    """`value.numel()`, where the value may be a shape, which is a plain tuple here."""
    return math.prod(value) if type(value) is tuple else value.numel(*args, **kwargs)
