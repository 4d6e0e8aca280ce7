"""The attention of flash_attn 2, computed in full. The heads come after the positions."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..errors import unsupported
from ..tensors.products import matmul
from ..widening import _rounded_once
from .attention import _additive, _attention_weights


def _band(queries: int, keys: int, left: int, right: int) -> ms.Tensor | None:
    """What keeps each query to a window around its own key. The last query's is the last key."""
    if left < 0 and right < 0:
        return None
    ahead = _ahead(queries, keys)
    return ms.Tensor((left >= 0) & (ahead < -left) | (right >= 0) & (ahead > right))


def _ahead(queries: int, keys: int) -> np.ndarray:
    return np.arange(keys) - np.arange(keys - queries, keys)[:, None]


def _heads_first(input: ms.Tensor, heads: int) -> ms.Tensor:
    """Each head of the input serves a run of the query's heads."""
    if heads % input.shape[2]:
        raise RuntimeError(f"{input.shape[2]} heads of keys and values do not divide {heads} heads of queries")
    input = input.swapaxes(1, 2)
    return input if input.shape[1] == heads else ops.repeat_interleave(input, heads // input.shape[1], 1)


@_rounded_once()
def flash_attn_func(
    q: ms.Tensor,
    k: ms.Tensor,
    v: ms.Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: ms.Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> ms.Tensor:
    """A query that may see no key gives zeros."""
    if return_attn_probs:
        unsupported("TM103", "`return_attn_probs` gives the inner state of flash_attn's kernel, which a port lacks")
    if not isinstance(softcap, (int, float)):
        raise TypeError("softcap must be a number; since flash_attn 2.6 it comes before alibi_slopes")
    (_, queries, heads, width), keys = q.shape, k.shape[1]
    if not (q.size and keys):
        return ops.zeros((*q.shape[:3], v.shape[3]), q.dtype)
    scores = matmul(q.swapaxes(1, 2), _heads_first(k, heads).swapaxes(2, 3))
    scores = scores * (width**-0.5 if softmax_scale is None else float(softmax_scale))
    if softcap > 0:
        scores = (2 * ops.sigmoid(scores * (2 / softcap)) - 1) * softcap  # `ops.tanh` is 1e-4 off near 1
    if alibi_slopes is not None:
        distances = ms.Tensor(np.abs(_ahead(queries, keys)), scores.dtype)
        scores = scores - ops.stop_gradient(alibi_slopes).reshape(-1, heads, 1, 1) * distances
    hidden = _band(queries, keys, int(window_size[0]), 0 if causal else int(window_size[1]))
    weights = _attention_weights(scores, None if hidden is None else _additive(hidden, scores.dtype), dropout_p, False)
    return matmul(weights, _heads_first(v, heads)).swapaxes(1, 2).contiguous()


def flash_attn_kvpacked_func(q: ms.Tensor, kv: ms.Tensor, *args: Any, **options: Any) -> ms.Tensor:
    return flash_attn_func(q, kv[:, :, 0], kv[:, :, 1], *args, **options)


def flash_attn_qkvpacked_func(qkv: ms.Tensor, *args: Any, **options: Any) -> ms.Tensor:
    return flash_attn_func(qkv[:, :, 0], qkv[:, :, 1], qkv[:, :, 2], *args, **options)


def flash_attn_varlen_func(
    q: ms.Tensor,
    k: ms.Tensor,
    v: ms.Tensor,
    cu_seqlens_q: ms.Tensor,
    cu_seqlens_k: ms.Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: ms.Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Any = None,
) -> ms.Tensor:
    """The sequences lie end to end. Rows that belong to none, which the kernel leaves unset, are zeros."""
    if block_table is not None:
        unsupported("TM103", "flash_attn's paged cache (`block_table`) has no equivalent here")
    rows, columns = cu_seqlens_q.tolist(), cu_seqlens_k.tolist()
    if len(rows) != len(columns):
        raise RuntimeError("cu_seqlens_q and cu_seqlens_k must have the same length")
    options = dropout_p, softmax_scale, causal, window_size, softcap
    parts = [ops.zeros((rows[0], q.shape[1], v.shape[2]), q.dtype)]
    for number in range(len(rows) - 1):
        mine, seen = slice(*rows[number : number + 2]), slice(*columns[number : number + 2])
        slopes = alibi_slopes[number] if alibi_slopes is not None and alibi_slopes.ndim == 2 else alibi_slopes
        if mine.stop > mine.start:
            inputs = q[None, mine], k[None, seen], v[None, seen]
            parts.append(flash_attn_func(*inputs, *options, slopes, deterministic, return_attn_probs)[0])
    parts.append(ops.zeros((q.shape[0] - rows[-1], q.shape[1], v.shape[2]), q.dtype))
    return ops.cat([part for part in parts if part.size]) if q.size else parts[0]


def flash_attn_varlen_kvpacked_func(q: ms.Tensor, kv: ms.Tensor, *args: Any, **options: Any) -> ms.Tensor:
    return flash_attn_varlen_func(q, kv[:, 0], kv[:, 1], *args, **options)


def flash_attn_varlen_qkvpacked_func(
    qkv: ms.Tensor, cu_seqlens: ms.Tensor, max_seqlen: int, *args: Any, **options: Any
) -> ms.Tensor:
    lengths = cu_seqlens, cu_seqlens, max_seqlen, max_seqlen
    return flash_attn_varlen_func(qkv[:, 0], qkv[:, 1], qkv[:, 2], *lengths, *args, **options)


def index_first_axis(input: ms.Tensor, indices: ms.Tensor) -> ms.Tensor:
    return ops.gather(input, indices, 0)


def unpad_input(hidden_states: ms.Tensor, attention_mask: ms.Tensor, unused_mask: ms.Tensor | None = None) -> tuple:
    """The rows that a mask keeps, their places, where each sequence starts, the greatest length, and the used ones."""
    used = attention_mask.asnumpy()
    kept = used if unused_mask is None else used + unused_mask.asnumpy()
    indices, lengths = ms.Tensor(np.flatnonzero(kept)), kept.sum(-1, np.int32)
    rows = index_first_axis(hidden_states.reshape(-1, *hidden_states.shape[2:]), indices)
    starts = ms.Tensor(np.cumsum([0, *lengths], dtype=np.int32))
    return rows, indices, starts, int(lengths.max()), ms.Tensor(used.sum(-1, np.int32))


def pad_input(hidden_states: ms.Tensor, indices: ms.Tensor, batch: int, seqlen: int) -> ms.Tensor:
    """The inverse of `unpad_input`, with zeros for the padding."""
    count, *rest = hidden_states.shape
    sources = np.full((int(batch), int(seqlen)), count)
    sources.reshape(-1)[indices.asnumpy()] = np.arange(count)
    return ops.gather(ops.cat([hidden_states, ops.zeros((1, *rest), hidden_states.dtype)]), ms.Tensor(sources), 0)
