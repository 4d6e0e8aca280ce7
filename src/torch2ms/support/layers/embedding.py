"""Lookup tables."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops
from mindspore.common.initializer import Normal

from ..layer_names import _native_names
from ..memory import _store
from .base import Layer, blank_parameter, refill
from .distance import vector_length


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    return ops.one_hot(tensor, int(tensor.max()) + 1 if num_classes == -1 else int(num_classes))


def _times_used(indices: Tensor, rows: int) -> Tensor:
    indices = indices.reshape(-1)
    return ops.unsorted_segment_sum(ops.ones(indices.shape), indices, rows)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """Rows of `weight`. The padding row gets no gradient, and gradients are always dense."""
    rows = weight.shape[0]
    if max_norm is not None:
        lengths = vector_length(ops.stop_gradient(weight), norm_type, 1)
        too_long = ops.logical_and(lengths > max_norm, _times_used(input, rows).unsqueeze(1) > 0)
        _store(weight, ops.where(too_long, weight * (max_norm / (lengths + 1e-7)), weight))
    found = ops.gather(weight, input, 0)
    if scale_grad_by_freq:
        fixed = ops.stop_gradient(found)
        found = fixed + (found - fixed) / ops.gather(_times_used(input, rows), input, 0).unsqueeze(-1)
    if padding_idx is None:
        return found
    return ops.where((input == int(padding_idx) % rows).unsqueeze(-1), ops.stop_gradient(found), found)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    if ops.is_floating_point(input):  # PyTorch still takes the order of its first releases
        input, weight = weight, input
    places = ops.arange(input.size)
    if input.ndim == 2:
        count, bags = input.shape[0], places // input.shape[1]
    else:
        assert offsets is not None, "offsets are needed for a 1-D input"
        count = offsets.shape[0] - int(include_last_offset)
        bags = ops.searchsorted(offsets.long(), places, right=True) - 1
    input = input.reshape(-1)
    if padding_idx is not None:  # padding goes to one more bag, which is dropped
        bags = bags.masked_fill(input == padding_idx % weight.shape[0], count)
    found = embedding(input, weight, None, max_norm, norm_type, scale_grad_by_freq)
    if per_sample_weights is not None:
        found = found * per_sample_weights.reshape(-1, 1)
    sizes = _times_used(bags, count + 1)[:count].unsqueeze(1).to(found.dtype)
    if mode == "max":
        return ops.unsorted_segment_max(found, bags, count + 1)[:count].masked_fill(sizes == 0, 0.0)
    total = ops.unsorted_segment_sum(found, bags, count + 1)[:count]
    return total if mode == "sum" else total / sizes.clamp(min=1.0)


class _Table(Layer):
    def _set_table(self, weight: Tensor | None, dtype: Any, frozen: bool = False) -> None:
        if self.padding_idx is not None and self.padding_idx < 0:
            self.padding_idx: int | None = self.padding_idx + self.num_embeddings
        if weight is None:
            self.weight = blank_parameter((self.num_embeddings, self.embedding_dim), dtype, trainable=not frozen)
            self.reset_parameters()
        else:
            self.weight = ms.Parameter(ops.stop_gradient(weight), requires_grad=not frozen)

    def reset_parameters(self) -> None:
        refill(self.weight, Normal(1.0))
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            is_padding = ops.arange(self.weight.shape[0]).unsqueeze(1) == int(self.padding_idx)
            _store(self.weight, self.weight.masked_fill(is_padding, 0.0))


class Embedding(_Table, nn.Embedding):
    native_names = _native_names("Embedding")

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_embeddings=num_embeddings, embedding_dim=embedding_dim, padding_idx=padding_idx)
        self.vocab_size, self.embedding_size = num_embeddings, embedding_dim
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self._set_table(_weight, dtype, _freeze)

    @classmethod
    def from_pretrained(cls, embeddings: Tensor, freeze: bool = True, *args: Any, **kwargs: Any) -> Embedding:
        return cls(*embeddings.shape, *args, **{**kwargs, "_weight": embeddings, "_freeze": freeze})

    def construct(self, input: Tensor) -> Tensor:
        table = self.weight
        return embedding(input, table, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq)


class EmbeddingBag(_Table):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_embeddings=num_embeddings, embedding_dim=embedding_dim, mode=mode, padding_idx=padding_idx)
        self.max_norm, self.norm_type, self.include_last_offset = max_norm, norm_type, include_last_offset
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self._set_table(_weight, dtype)

    @classmethod
    def from_pretrained(cls, embeddings: Tensor, freeze: bool = True, **kwargs: Any) -> EmbeddingBag:
        bag = cls(embeddings.shape[0], embeddings.shape[1], _weight=embeddings, **kwargs)
        bag.weight.requires_grad = not freeze
        return bag

    def construct(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        lookup = (self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse)
        return embedding_bag(
            input, self.weight, offsets, *lookup, per_sample_weights, self.include_last_offset, self.padding_idx
        )
