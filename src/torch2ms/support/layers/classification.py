"""Losses for classes and for probabilities."""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
from mindspore import Tensor, mint, nn, ops

from ..widening import _rounded_once
from .activation import _log_softmax
from .loss import Loss, WeightedLoss, reduce_loss, reduction_name


def _label_loss(
    scores: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str, smoothing: float,
    fused: bool,
) -> Tensor:  # fmt: skip
    """The negative log-likelihood of labels. MindSpore's is NaN as soon as any class has the score -inf."""
    is_plain = scores.ndim == 2 and scores.dtype == ms.float32 and scores.size > 0 and reduction != "none"
    if fused and is_plain and weight is None and not smoothing:
        return mint.nn.functional.nll_loss(scores, target.long(), ignore_index=int(ignore_index), reduction=reduction)
    if target.size == 0:
        return reduce_loss(scores.reshape(target.shape), reduction)
    axis = min(scores.ndim - 1, 1)
    ignored = target == int(ignore_index)
    labels = target.long().masked_fill(ignored, 0)
    if weight is not None:
        scores = scores * weight.reshape((-1,) + (1,) * (scores.ndim - 2))
    if fused:
        loss = -ops.gather_elements(scores, axis, labels.unsqueeze(axis)).squeeze(axis)
    else:
        loss = -scores.masked_fill(ops.one_hot(labels, scores.shape[axis], axis=axis) == 0, 0.0).sum(axis)
    if smoothing:
        loss = loss * (1 - smoothing) - scores.mean(axis) * smoothing
    loss = loss.masked_fill(ignored, 0.0)
    if reduction != "mean":
        return reduce_loss(loss, reduction)
    shares = ops.ones_like(loss) if weight is None else ops.gather(weight, labels, 0)
    total = shares.masked_fill(ignored, 0.0).sum()
    return loss.sum() / total


@_rounded_once("loss")
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    *,
    fused: bool = True,
) -> Tensor:
    return _label_loss(input, target, weight, ignore_index, reduction_name(size_average, reduce, reduction), 0, fused)


@_rounded_once("loss")
def cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None,
    ignore_index: int = -100, reduce: bool | None = None, reduction: str = "mean", label_smoothing: float = 0.0, *,
    fused: bool = True,
) -> Tensor:  # fmt: skip
    reduction = reduction_name(size_average, reduce, reduction)
    axis = min(input.ndim - 1, 1)
    scores = _log_softmax(input, axis, fused)
    if input.shape != target.shape:
        return _label_loss(scores, target, weight, ignore_index, reduction, label_smoothing, fused)
    if label_smoothing:
        target = target * (1 - label_smoothing) + label_smoothing / input.shape[axis]
    if weight is not None:
        target = target * weight.reshape((-1,) + (1,) * (input.ndim - 2))
    return reduce_loss(-(scores * target).sum(axis), reduction)


@_rounded_once("loss")
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Logarithms stop at -100, so a saturated probability has a finite loss and gradient."""
    fixed = ops.stop_gradient(input)
    spread = fixed * (1 - fixed)
    is_saturated = spread < 1e-12
    live = ops.select(is_saturated, fixed, input)
    ones = ops.log(live.masked_fill(fixed == 0, 1.0)).masked_fill(fixed == 0, -100.0)
    zeros = ops.log1p(-live.masked_fill(fixed == 1, 0.0)).masked_fill(fixed == 1, -100.0)
    slope = ops.stop_gradient((fixed - target) * 1e12).masked_fill(~is_saturated, 0.0)
    loss = (input - fixed) * slope - target * ones - (1 - target) * zeros
    return reduce_loss(loss if weight is None else loss * weight, reduction_name(size_average, reduce, reduction))


@_rounded_once("loss")
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    if input.shape != target.shape:
        raise ValueError(f"the target's shape {target.shape} must be the input's, {input.shape}")
    target = target.to(input.dtype) if not ops.is_floating_point(target) else target
    positive = target if pos_weight is None else target * pos_weight
    loss = positive * ops.softplus(-input) + (1 - target) * ops.softplus(input)
    return reduce_loss(loss if weight is None else loss * weight, reduction_name(size_average, reduce, reduction))


@_rounded_once("loss")
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """`ops.kl_div` gives the target no gradient."""
    reduction = reduction_name(size_average, reduce, reduction)
    if log_target:
        loss = ops.exp(target) * (target - input)
    else:
        loss = target * (ops.log(target.masked_fill(target == 0, 1.0)) - input)
    if reduction == "batchmean":
        return reduce_loss(loss, "sum") / (input.shape[0] if input.ndim else 1)
    return reduce_loss(loss, reduction)


def _lengths(lengths: Any) -> Tensor:
    return (lengths.long() if isinstance(lengths, Tensor) else Tensor([int(size) for size in lengths])).reshape(-1)


@_rounded_once("loss")
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    input_lengths, target_lengths = _lengths(input_lengths), _lengths(target_lengths)
    if targets.ndim == 1:  # all targets in a row, where MindSpore needs a row for each
        starts = ops.cumsum(target_lengths, 0) - target_lengths
        places = starts.unsqueeze(1) + ops.arange(int(target_lengths.max()))
        targets = ops.gather(targets, places.clamp(max=targets.shape[0] - 1), 0)
    batch = log_probs if log_probs.ndim == 3 else log_probs.unsqueeze(1)
    # A blank must part equal labels. MindSpore's kernel fails on a target that the input is too short for.
    is_used = ops.arange(targets.shape[1]) < target_lengths.unsqueeze(1)
    previous = ops.pad(targets.long(), (1, 0), value=-1)[:, :-1]
    too_short = input_lengths < target_lengths + ops.logical_and(targets == previous, is_used).sum(1)
    loss = ops.ctc_loss(batch, targets.long(), input_lengths, target_lengths.masked_fill(too_short, 0), blank, "none")[
        0
    ]
    loss = loss.masked_fill(too_short, 0.0 if zero_infinity else math.inf)
    if reduction == "mean":
        loss = loss / target_lengths.clamp(min=1).to(loss.dtype)
    return reduce_loss(loss if log_probs.ndim == 3 else loss.reshape(()), reduction)


class NLLLoss(WeightedLoss, nn.NLLLoss):
    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index = ignore_index

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return nll_loss(input, target, self.weight, None, self.ignore_index, None, self.reduction, fused=self.fused)


class CrossEntropyLoss(WeightedLoss, nn.CrossEntropyLoss):
    """MindSpore's class refuses labels of dtype int64."""

    def __init__(
        self, weight: Tensor | None = None, size_average: bool | None = None, ignore_index: int = -100,
        reduce: bool | None = None, reduction: str = "mean", label_smoothing: float = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        options = self.weight, None, self.ignore_index, None, self.reduction, self.label_smoothing
        return cross_entropy(input, target, *options, fused=self.fused)


class BCELoss(WeightedLoss, nn.BCELoss):
    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(WeightedLoss, nn.BCEWithLogitsLoss):
    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.register_buffer("pos_weight", None if pos_weight is None else ops.stop_gradient(pos_weight))

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


class KLDivLoss(Loss, nn.KLDivLoss):
    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        log_target: bool = False,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.log_target = log_target

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return kl_div(input, target, reduction=self.reduction, log_target=self.log_target)


class CTCLoss(Loss, nn.CTCLoss):
    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        super().__init__(reduction=reduction)
        self.blank, self.zero_infinity = blank, zero_infinity

    def construct(self, log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any) -> Tensor:
        return ctc_loss(
            log_probs, targets, input_lengths, target_lengths, self.blank, self.reduction, self.zero_infinity
        )


class NLLLoss2d(NLLLoss):
    """The old name of `NLLLoss` on images."""
