"""The base of the losses, and those for regression."""

from __future__ import annotations

import math

import mindspore as ms
from mindspore import Tensor, nn, ops

from ..tensors.dtypes import as_float
from ..widening import _rounded_once
from .base import Layer


def reduction_name(size_average: bool | None, reduce: bool | None, reduction: str = "mean") -> str:
    """The reduction that PyTorch's two older arguments ask for, if either is given."""
    if size_average is None and reduce is None:
        return "mean" if reduction == "elementwise_mean" else reduction
    if reduce is not None and not reduce:
        return "none"
    return "mean" if size_average is None or size_average else "sum"


def reduce_loss(loss: Tensor, reduction: str) -> Tensor:
    """The mean of no elements is NaN, and their sum 0. MindSpore leaves both unwritten."""
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"{reduction} is not a valid value for reduction")
    if reduction == "none":
        return loss
    if loss.size == 0:
        zero = ops.cat([loss.reshape(-1), ops.zeros(1, loss.dtype)]).sum()
        return zero if reduction == "sum" else zero + math.nan
    return loss.mean() if reduction == "mean" else loss.sum()


class Reduction:
    """The names and numbers of the reductions."""

    @staticmethod
    def get_enum(reduction: str) -> int:
        return ("none", "mean", "sum").index(reduction_name(None, None, reduction))

    @staticmethod
    def legacy_get_string(size_average: bool | None, reduce: bool | None, emit_warning: bool = True) -> str:
        return reduction_name(size_average, reduce)

    @staticmethod
    def legacy_get_enum(size_average: bool | None, reduce: bool | None, emit_warning: bool = True) -> int:
        return Reduction.get_enum(reduction_name(size_average, reduce))


class Loss(Layer, nn.LossBase):
    def __init__(self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction_name(size_average, reduce, reduction))


class WeightedLoss(Loss):
    def __init__(
        self, weight: Tensor | None = None, size_average: bool | None = None, reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:  # fmt: skip
        super().__init__(size_average, reduce, reduction)
        self.register_buffer("weight", None if weight is None else ops.stop_gradient(weight))


def _weighted(loss: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    if weight is None:
        return reduce_loss(loss, reduction)
    return (loss * weight).sum() / weight.sum() if reduction == "mean" else reduce_loss(loss * weight, reduction)


@_rounded_once("loss")
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    return _weighted(ops.square(input - target), weight, reduction_name(size_average, reduce, reduction))


@_rounded_once("loss")
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    return _weighted(ops.abs(input - target), weight, reduction_name(size_average, reduce, reduction))


@_rounded_once("loss")
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    loss = ops.abs(input - target)
    if beta:
        loss = ops.select(loss < beta, loss * loss * (0.5 / beta), loss - 0.5 * beta)
    return reduce_loss(loss, reduction_name(size_average, reduce, reduction))


@_rounded_once("loss")
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    loss = smooth_l1_loss(input, target, reduction="none", beta=delta) * delta
    return reduce_loss(loss if weight is None else loss * weight, reduction)


@_rounded_once("loss")
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    input = as_float(input)
    loss = ops.exp(input) - target * input if log_input else input - target * ops.log(input + eps)
    if full:  # Stirling's approximation of log(target!)
        count = target.to(input.dtype).masked_fill(target <= 1, 1.0)
        stirling = count * ops.log(count) - count + 0.5 * ops.log(2 * math.pi * count)
        loss = loss + stirling.masked_fill(target <= 1, 0.0)
    return reduce_loss(loss, reduction_name(size_average, reduce, reduction))


def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Tensor | float, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    variance = var if isinstance(var, ms.Tensor) else ops.ones_like(input) * var
    if variance.shape == input.shape[:-1]:
        variance = variance.unsqueeze(-1)
    variance = variance + ops.stop_gradient(variance.clamp(min=eps) - variance)
    loss = 0.5 * (ops.log(variance) + (input - target) ** 2 / variance)
    return reduce_loss(loss + 0.5 * math.log(2 * math.pi) if full else loss, reduction)


class MSELoss(Loss, nn.MSELoss):
    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return mse_loss(input, target, reduction=self.reduction)


class L1Loss(Loss, nn.L1Loss):
    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return l1_loss(input, target, reduction=self.reduction)


class SmoothL1Loss(Loss, nn.SmoothL1Loss):
    def __init__(
        self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean", beta: float = 1.0
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.beta = beta

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


class HuberLoss(Loss, nn.HuberLoss):
    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        self.delta = delta

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return huber_loss(input, target, self.reduction, self.delta)


class PoissonNLLLoss(Loss):
    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        size_average: bool | None = None,
        eps: float = 1e-8,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.log_input, self.full, self.eps = log_input, full, eps

    def construct(self, log_input: Tensor, target: Tensor) -> Tensor:
        return poisson_nll_loss(log_input, target, self.log_input, self.full, eps=self.eps, reduction=self.reduction)


class GaussianNLLLoss(Loss):
    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.full, self.eps = full, eps

    def construct(self, input: Tensor, target: Tensor, var: Tensor | float) -> Tensor:
        return gaussian_nll_loss(input, target, var, self.full, self.eps, self.reduction)
