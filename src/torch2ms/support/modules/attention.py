"""Scaled dot-product and multi-head attention."""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..defaults import default_float
from ..layers.dropout import dropout
from ..layers.linear import Linear
from ..tensors.products import matmul
from ..widening import _rounded_once
from .init import _reset, init_constant, init_xavier_normal, init_xavier_uniform


def _additive(mask: ms.Tensor, dtype: Any) -> ms.Tensor:
    """A mask as a term of the scores. True forbids a position, and so does 1 in the byte masks of older programs."""
    if ops.is_floating_point(mask):
        return mask.to(dtype)
    return ops.zeros(mask.shape, dtype).masked_fill(mask.to(ms.bool_), -math.inf)


def causal_mask(sz: int, device: Any = None, dtype: Any = None) -> ms.Tensor:
    """Minus infinity above the diagonal, and zero elsewhere."""
    return _additive(_later(sz, sz), dtype or ms.float32)


def _later(queries: int, keys: int) -> ms.Tensor:
    return ops.arange(keys)[None] > ops.arange(queries)[:, None]


def _attention_weights(scores: ms.Tensor, mask: ms.Tensor | None, rate: float, nan_if_blind: bool) -> ms.Tensor:
    """A query that may see no key gets zeros, or NaN with `nan_if_blind`."""
    if mask is None:
        weights = ops.softmax(scores, -1)
    else:
        blind = (mask == -math.inf).all(-1, True)
        weights = ops.softmax(scores + ops.where(blind, ops.zeros_like(mask), mask), -1)
        weights = weights * ops.ones(blind.shape, weights.dtype).masked_fill(blind, math.nan if nan_if_blind else 0.0)
    return dropout(weights, rate)


@_rounded_once("product")
def scaled_dot_product_attention(
    query: ms.Tensor,
    key: ms.Tensor,
    value: ms.Tensor,
    attn_mask: ms.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> ms.Tensor:
    """In a boolean mask, True marks the positions that take part."""
    if enable_gqa:
        key = ops.repeat_interleave(key, query.shape[-3] // key.shape[-3], key.ndim - 3)
        value = ops.repeat_interleave(value, query.shape[-3] // value.shape[-3], value.ndim - 3)
    mask = None
    if attn_mask is not None:
        mask = _additive(attn_mask if ops.is_floating_point(attn_mask) else attn_mask == 0, query.dtype)
    if is_causal:
        causal = _additive(_later(query.shape[-2], key.shape[-2]), query.dtype)
        mask = causal if mask is None else mask + causal
    scores = matmul(query, key.swapaxes(-1, -2)) * (query.shape[-1] ** -0.5 if scale is None else scale)
    if attn_mask is None and mask is not None:  # every query sees the first key
        scores, mask = scores + mask, None
    return matmul(_attention_weights(scores, mask, dropout_p, False), value)


def _merged_mask(attn_mask: Any, padding: Any, shape: tuple[int, ...], added: int, dtype: Any) -> ms.Tensor | None:
    """One term for scores of shape (batch, heads, queries, keys). The last `added` keys are never masked."""
    batch, heads, queries, keys = shape[0], shape[1], shape[2], shape[3] - added
    mask = None
    if attn_mask is not None:
        if attn_mask.shape not in ((queries, keys), (batch * heads, queries, keys)):
            raise RuntimeError(f"attn_mask has shape {attn_mask.shape}, for {queries} queries and {keys} keys")
        mask = _additive(attn_mask, dtype).reshape((-1, heads if attn_mask.ndim == 3 else 1, queries, keys))
    if padding is not None:
        if padding.shape not in ((batch, keys), (keys,)):
            raise RuntimeError(f"key_padding_mask has shape {padding.shape}, expected {(batch, keys)}")
        padding = _additive(padding, dtype).reshape((batch, 1, 1, keys))
        mask = padding if mask is None else mask + padding
    if mask is not None and added:
        mask = ops.cat([mask, ops.zeros((*mask.shape[:3], added), dtype)], -1)
    return mask


def multi_head_attention_forward(
    query: ms.Tensor,
    key: ms.Tensor,
    value: ms.Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Any,
    in_proj_bias: Any,
    bias_k: Any,
    bias_v: Any,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: ms.Tensor,
    out_proj_bias: Any,
    training: bool = True,
    key_padding_mask: Any = None,
    need_weights: bool = True,
    attn_mask: Any = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Any = None,
    k_proj_weight: Any = None,
    v_proj_weight: Any = None,
    static_k: Any = None,
    static_v: Any = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[ms.Tensor, ms.Tensor | None]:
    """Attention over inputs of shape (steps, batch, features) or (steps, features)."""
    unbatched = query.ndim == 2
    if unbatched:
        query, key, value = query.unsqueeze(1), key.unsqueeze(1), value.unsqueeze(1)
    steps, batch, width = query.shape
    if width != embed_dim_to_check:
        raise AssertionError(f"was expecting embedding dimension of {embed_dim_to_check}, but got {width}")
    if is_causal and attn_mask is None:
        raise RuntimeError("Need attn_mask if specifying the is_causal hint.")
    if is_causal and key_padding_mask is None and not need_weights:  # PyTorch then trusts the hint
        attn_mask = _later(steps, key.shape[0])
    head = width // num_heads
    matrices = (q_proj_weight, k_proj_weight, v_proj_weight)
    matrices = matrices if use_separate_proj_weight else ops.chunk(in_proj_weight, 3)
    biases = (None, None, None) if in_proj_bias is None else ops.chunk(in_proj_bias, 3)

    def project(x: ms.Tensor, index: int, extra: Any, static: Any, zero: bool) -> ms.Tensor:
        x = ops.dense(x, matrices[index], biases[index])
        if extra is not None:
            x = ops.cat([x, extra.tile((1, batch, 1))])
        x = x.reshape((-1, batch, num_heads, head)).permute(1, 2, 0, 3)
        x = x if static is None else static.reshape((batch, num_heads, -1, head))
        return ops.cat([x, ops.zeros((batch, num_heads, 1, head), x.dtype)], 2) if zero else x

    keys = project(key, 1, bias_k, static_k, add_zero_attn)
    values = project(value, 2, bias_v, static_v, add_zero_attn)
    queries = project(query, 0, None, None, False)
    added, rate = int(bias_k is not None) + int(bool(add_zero_attn)), dropout_p if training else 0.0
    mask = _merged_mask(attn_mask, key_padding_mask, (batch, num_heads, steps, keys.shape[2]), added, queries.dtype)
    if need_weights:
        weights = _attention_weights(ops.matmul(queries * head**-0.5, keys.swapaxes(-1, -2)), mask, rate, True)
        mixed = ops.matmul(weights, values)
    else:
        mixed = scaled_dot_product_attention(queries, keys, values, mask, rate)
    mixed = mixed.permute(2, 0, 1, 3).reshape((steps, batch, width))
    output = ops.dense(mixed, out_proj_weight, out_proj_bias)
    output = output.squeeze(1) if unbatched else output
    if not need_weights:
        return output, None
    weights = weights.mean(1) if average_attn_weights else weights
    return output, weights.squeeze(0) if unbatched else weights


class MultiheadAttention(nn.MultiheadAttention):
    """Always gives a pair, and takes every kind of mask that PyTorch takes."""

    torch_attributes = True

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        nn.Cell.__init__(self)
        if embed_dim % num_heads:
            raise AssertionError("embed_dim must be divisible by num_heads")
        self.embed_dim, self.num_heads, self.head_dim = int(embed_dim), int(num_heads), int(embed_dim // num_heads)
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        self._qkv_same_embed_dim = joint = self.kdim == self.vdim == embed_dim
        dtype = dtype or default_float()

        def weights(wanted: bool, *shape: int) -> ms.Parameter | None:
            return ms.Parameter(ops.zeros(tuple(int(size) for size in shape), dtype)) if wanted else None

        self.q_proj_weight = weights(not joint, embed_dim, embed_dim)
        self.k_proj_weight = weights(not joint, embed_dim, self.kdim)
        self.v_proj_weight = weights(not joint, embed_dim, self.vdim)
        self.in_proj_weight = weights(joint, 3 * embed_dim, embed_dim)
        self.in_proj_bias = weights(bias, 3 * embed_dim)
        self.out_proj = Linear(embed_dim, embed_dim, bias, dtype=dtype)
        self.bias_k = weights(add_bias_kv, 1, 1, embed_dim)
        self.bias_v = weights(add_bias_kv, 1, 1, embed_dim)
        self._reset_parameters()
        nn.Cell.set_train(self)

    def _reset_parameters(self) -> None:
        for initialise, tensors in (
            (init_xavier_uniform, (self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)),
            (init_xavier_normal, (self.bias_k, self.bias_v)),
        ):
            for tensor in tensors:
                if tensor is not None:
                    _reset(initialise, tensor)
        if self.in_proj_bias is not None:
            _reset(init_constant, self.in_proj_bias, 0.0)
            _reset(init_constant, self.out_proj.bias, 0.0)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The native layer looks into the arguments here, and fails if some are given by keyword."""
        return nn.Cell.__call__(self, *args, **kwargs)

    def construct(
        self,
        query: ms.Tensor,
        key: ms.Tensor,
        value: ms.Tensor,
        key_padding_mask: Any = None,
        need_weights: bool = True,
        attn_mask: Any = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[ms.Tensor, ms.Tensor | None]:
        swap = self.batch_first and query.ndim == 3
        if swap:
            query, key, value = query.swapaxes(0, 1), key.swapaxes(0, 1), value.swapaxes(0, 1)
        output, weights = multi_head_attention_forward(
            query, key, value, self.embed_dim, self.num_heads, self.in_proj_weight, self.in_proj_bias,
            self.bias_k, self.bias_v, self.add_zero_attn, self.dropout, self.out_proj.weight, self.out_proj.bias,
            self.training, key_padding_mask, need_weights, attn_mask, not self._qkv_same_embed_dim,
            self.q_proj_weight, self.k_proj_weight, self.v_proj_weight, None, None, average_attn_weights, is_causal,
        )  # fmt: skip
        return output.swapaxes(0, 1) if swap else output, weights
