"""The attention of xformers and its masks, computed in full. The heads come after the positions."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import mindspore as ms
from mindspore import ops

from ..errors import unsupported
from .attention import scaled_dot_product_attention


class LowerTriangularMask:
    """Query i sees the keys up to i."""

    def __init__(self, device: Any = None) -> None:
        pass

    def to(self, device: Any) -> LowerTriangularMask:
        return self


def _runs(input: ms.Tensor, lengths: Sequence[int]) -> list[ms.Tensor]:
    if input.shape[:2] != (1, sum(lengths)):
        raise ValueError(f"a block-diagonal mask needs one batch of {sum(lengths)} positions, not {input.shape}")
    return [input[:, end - length : end] for length, end in zip(lengths, itertools.accumulate(lengths))]


class BlockDiagonalMask:
    """Sequences lie end to end, and each sees only its own keys."""

    def __init__(self, *, _queries: Sequence[int], _keys: Sequence[int], _is_causal: bool = False) -> None:
        self._queries, self._keys, self._is_causal = [int(n) for n in _queries], [int(n) for n in _keys], _is_causal
        self._batch_sizes: Sequence[int] | None = None
        if len(self._queries) != len(self._keys):
            raise ValueError("q_seqlen and kv_seqlen must have the same length")

    @classmethod
    def from_seqlens(cls, q_seqlen: Sequence[int], kv_seqlen: Any = None, *, device: Any = None) -> BlockDiagonalMask:
        return cls(_queries=q_seqlen, _keys=q_seqlen if kv_seqlen is None else kv_seqlen)

    @classmethod
    def from_tensor_list(cls, tensors: Sequence[ms.Tensor]) -> tuple[BlockDiagonalMask, ms.Tensor]:
        mask = cls.from_seqlens([tensor.shape[1] for tensor in tensors for _ in range(tensor.shape[0])])
        mask._batch_sizes = [tensor.shape[0] for tensor in tensors]
        return mask, ops.cat([tensor.reshape(1, -1, *tensor.shape[2:]) for tensor in tensors], 1)

    def split(self, tensor: ms.Tensor) -> list[ms.Tensor]:
        """The inverse of `from_tensor_list`."""
        sizes, lengths = self._batch_sizes or [1] * len(self._queries), iter(self._queries)
        runs = _runs(tensor, [sum(itertools.islice(lengths, size)) for size in sizes])
        return [run.reshape(size, -1, *tensor.shape[2:]) for run, size in zip(runs, sizes)]

    def make_causal(self) -> BlockDiagonalMask:
        mask = BlockDiagonalMask(_queries=self._queries, _keys=self._keys, _is_causal=True)
        mask._batch_sizes = self._batch_sizes
        return mask

    def to(self, device: Any) -> BlockDiagonalMask:
        return self


def memory_efficient_attention(
    query: ms.Tensor,
    key: ms.Tensor,
    value: ms.Tensor,
    attn_bias: Any = None,
    p: float = 0.0,
    scale: float | None = None,
    *,
    op: Any = None,
    output_dtype: Any = None,
) -> ms.Tensor:
    """The inputs have axes for the batch, the positions, up to two for the heads, and the features."""
    if isinstance(attn_bias, BlockDiagonalMask):
        inner = LowerTriangularMask() if attn_bias._is_causal else None
        blocks = zip(_runs(query, attn_bias._queries), _runs(key, attn_bias._keys), _runs(value, attn_bias._keys))
        result = ops.cat([memory_efficient_attention(q, k, v, inner, p, scale) for q, k, v in blocks if q.size], 1)
    elif not key.shape[1]:
        result = ops.zeros((*query.shape[:-1], value.shape[-1]), query.dtype)
    else:
        is_causal = isinstance(attn_bias, LowerTriangularMask)
        if not (is_causal or attn_bias is None or (isinstance(attn_bias, ms.Tensor) and attn_bias.is_floating_point())):
            unsupported("TM103", "attn_bias must be a tensor of floats, a LowerTriangularMask or a BlockDiagonalMask")
        heads = range(2, query.ndim - 1)
        q, k, v = (ops.permute(each, (0, *heads, 1, query.ndim - 1)) for each in (query, key, value))
        result = scaled_dot_product_attention(q, k, v, None if is_causal else attn_bias, p, is_causal, scale)
        result = ops.permute(result, (0, query.ndim - 2, *(axis - 1 for axis in heads), query.ndim - 1)).contiguous()
    return result if output_dtype is None else result.to(output_dtype)
