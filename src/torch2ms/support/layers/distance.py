"""Lengths of vectors and distances between them, with a finite gradient at zero."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from mindspore import Tensor, ops

from ..widening import _rounded_once
from .base import Layer


@_rounded_once()
def vector_length(input: Tensor, p: Any, dim: Any) -> Tensor:
    """The p-norm along `dim`, which is kept."""
    if p == 1:
        return input.abs().sum(dim, keepdims=True)
    if p == math.inf:
        return ops.amax(input.abs(), dim, True)
    if p == 0:
        return (input != 0).to(input.dtype).sum(dim, keepdims=True)
    is_euclidean = p in (2, "fro")
    total = (input * input if is_euclidean else input.abs() ** p).sum(dim, keepdims=True)
    is_zero = total == 0
    total = total.masked_fill(is_zero, 1.0)
    return (total.sqrt() if is_euclidean else total ** (1 / p)).masked_fill(is_zero, 0.0)


def lp_normalize(input: Tensor, p: float = 2.0, dim: Any = 1, eps: float = 1e-12) -> Tensor:
    """Scale each vector along `dim` to length 1."""
    length = vector_length(input, p, dim)
    return input / length.masked_fill(length < float(eps), float(eps))


def _direction(input: Tensor, dim: int, eps: float) -> Tensor:
    """Unlike `lp_normalize`, it lets the gradient through a length that was raised to `eps`."""
    length = vector_length(input, 2, dim)
    return input / ops.where(length < float(eps), length - ops.stop_gradient(length) + float(eps), length)


@_rounded_once()
def _total(input: Tensor, dim: int) -> Tensor:
    return input.sum(dim)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    if not x1.ndim and not x2.ndim:
        x1, x2 = x1.reshape(1), x2.reshape(1)
    if x1.ndim != x2.ndim or x1.shape[dim] != x2.shape[dim]:
        x1, x2 = x1 + ops.zeros_like(x2), x2 + ops.zeros_like(x1)
    return _total(_direction(x1, dim, eps) * _direction(x2, dim, eps), dim)


@_rounded_once()
def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> Tensor:
    distance = vector_length(x1 - x2 + eps, p, -1)
    return distance if keepdim else distance.squeeze(-1)


def pdist(input: Tensor, p: float = 2) -> Tensor:
    """The distance between each pair of rows."""
    if input.shape[0] < 2:
        return ops.zeros(0, input.dtype) + input.sum() * 0
    first, second = np.triu_indices(input.shape[0], 1)
    return pairwise_distance(ops.gather(input, Tensor(first), 0), ops.gather(input, Tensor(second), 0), p, 0.0)


class CosineSimilarity(Layer):
    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        super().__init__(dim=dim, eps=eps)

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return cosine_similarity(x1, x2, self.dim, self.eps)


class PairwiseDistance(Layer):
    def __init__(self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> None:
        super().__init__(norm=p, eps=eps, keepdim=keepdim)

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return pairwise_distance(x1, x2, self.norm, self.eps, self.keepdim)
