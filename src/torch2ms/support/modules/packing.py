"""Batches of sequences of different lengths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import mindspore as ms
import numpy as np
from mindspore import ops

from ..errors import unsupported
from ..tensors.ties import _places_of_sort


class _PackedFields(NamedTuple):
    data: ms.Tensor
    batch_sizes: ms.Tensor
    sorted_indices: Any
    unsorted_indices: Any


class PackedSequence(_PackedFields):
    """The steps of all sequences in one tensor: first every step 0, longest sequence first, then every step 1."""

    def __new__(
        cls, data: ms.Tensor, batch_sizes: Any = None, sorted_indices: Any = None, unsorted_indices: Any = None
    ) -> Any:
        if unsorted_indices is None and sorted_indices is not None:
            unsorted_indices = ms.Tensor(np.argsort(sorted_indices.asnumpy()))
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        dtypes = [value for value in (*args, *kwargs.values()) if isinstance(value, ms.Type)]
        return self._replace(data=self.data.to(dtypes[0])) if dtypes else self

    cuda = npu = cpu = pin_memory = to

    def float(self) -> PackedSequence:
        return self.to(ms.float32)


def _packed_positions(packed: PackedSequence) -> np.ndarray:
    """For each step and each sequence, in the caller's order, its row of `data`; -1 past the end."""
    sizes = packed.batch_sizes.asnumpy()
    present = np.arange(sizes[0]) < sizes[:, None]
    positions = np.where(present, present.cumsum().reshape(present.shape) - 1, -1)
    return positions if packed.unsorted_indices is None else positions[:, packed.unsorted_indices.asnumpy()]


def pack_like(padded: ms.Tensor, packed: PackedSequence) -> PackedSequence:
    """Pack a tensor of shape (steps, batch, ...) the way that another sequence is packed."""
    positions = _packed_positions(packed).ravel()
    rows = np.argsort(positions)[(positions < 0).sum() :]
    flat = padded[: len(packed.batch_sizes)].reshape((-1, *padded.shape[2:]))
    return packed._replace(data=ops.gather(flat, ms.Tensor(rows), 0))


def pack_padded_sequence(
    input: ms.Tensor, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    lengths = lengths.asnumpy() if isinstance(lengths, ms.Tensor) else [int(length) for length in lengths]
    lengths = np.asarray(lengths, np.int64)
    input = input.swapaxes(0, 1) if batch_first else input
    if lengths.shape != input.shape[1:2] or lengths.min() <= 0:
        raise RuntimeError(f"Expected {input.shape[1]} lengths, each greater than 0, got {lengths.tolist()}")
    if lengths.max() > input.shape[0]:
        unsupported("TM103", f"a length of {lengths.max()} is given for sequences of {input.shape[0]} steps")
    if enforce_sorted and (np.diff(lengths) > 0).any():
        raise RuntimeError("`lengths` must be sorted in decreasing order when `enforce_sorted` is True")
    sizes = (lengths > np.arange(lengths.max())[:, None]).sum(1)
    order = None if enforce_sorted else ms.Tensor(_places_of_sort(lengths, descending=True))
    return pack_like(input, PackedSequence(input, ms.Tensor(sizes), order))


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[ms.Tensor, ms.Tensor]:
    positions, data = _packed_positions(sequence), sequence.data
    lengths = (positions >= 0).sum(0)
    if total_length is not None:
        if total_length < len(positions):
            raise ValueError(f"total_length is {total_length}, but the longest sequence has {len(positions)} steps")
        positions = np.pad(positions, ((0, int(total_length) - len(positions)), (0, 0)), constant_values=-1)
    table = ops.cat([_filler((1, *data.shape[1:]), padding_value, data.dtype), data])
    rows = np.ascontiguousarray(positions.T if batch_first else positions) + 1
    return ops.gather(table, ms.Tensor(rows), 0), ms.Tensor(lengths)


def _filler(shape: tuple[int, ...], value: float, dtype: Any) -> ms.Tensor:
    return ms.Tensor(np.full(shape, value)).to(dtype)


def pad_sequence(
    sequences: Sequence[ms.Tensor], batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> ms.Tensor:
    sequences = list(sequences)
    longest, dtype = max(sequence.shape[0] for sequence in sequences), sequences[0].dtype
    padded = []
    for sequence in sequences:
        filler = _filler((longest - sequence.shape[0], *sequence.shape[1:]), padding_value, dtype)
        parts = [part for part in (sequence.to(dtype), filler) if part.shape[0]] or [filler]
        padded.append(ops.cat(parts[::-1] if padding_side == "left" else parts))
    return ops.stack(padded, 0 if batch_first else 1)


def pack_sequence(sequences: Sequence[ms.Tensor], enforce_sorted: bool = True) -> PackedSequence:
    lengths = [sequence.shape[0] for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpad_sequence(padded_sequences: ms.Tensor, lengths: ms.Tensor, batch_first: bool = False) -> list[ms.Tensor]:
    batch = padded_sequences if batch_first else padded_sequences.swapaxes(0, 1)
    return [batch[index, : int(length)] for index, length in enumerate(lengths)]


def unpack_sequence(packed_sequences: PackedSequence) -> list[ms.Tensor]:
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
