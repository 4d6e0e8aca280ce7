"""Bounding boxes. A box is (x1, y1, x2, y2) unless a format says otherwise."""

from __future__ import annotations

import math
from collections.abc import Sequence

import mindspore as ms
import numpy as np
from mindspore import ops


def _indices(values: Sequence[int] | np.ndarray) -> ms.Tensor:
    return ms.from_numpy(np.array(values, np.int64))


def _suppress(boxes: np.ndarray, order: np.ndarray, iou_threshold: float) -> list[int]:
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    kept = []
    while order.size:
        best, order = order[0], order[1:]
        kept.append(best)
        sides = np.minimum(boxes[best, 2:], boxes[order, 2:]) - np.maximum(boxes[best, :2], boxes[order, :2])
        common = sides.clip(0).prod(1)
        with np.errstate(invalid="ignore", divide="ignore"):
            overlaps = common / (areas[best] + areas[order] - common)
        order = order[~(overlaps.astype(np.float64) > float(iou_threshold))]
    return kept


def nms(boxes: ms.Tensor, scores: ms.Tensor, iou_threshold: float) -> ms.Tensor:
    """The indices of the boxes that no better kept box overlaps by more than the threshold, best first."""
    if boxes.ndim != 2 or boxes.shape[1] != 4 or scores.shape != boxes.shape[:1]:
        raise RuntimeError(f"nms takes boxes (N, 4) and scores (N,), not {boxes.shape} and {scores.shape}")
    return _indices(_suppress(boxes.asnumpy(), np.argsort(-scores.asnumpy(), kind="stable"), iou_threshold))


def batched_nms(boxes: ms.Tensor, scores: ms.Tensor, idxs: ms.Tensor, iou_threshold: float) -> ms.Tensor:
    """`nms` within each category."""
    corners, categories = boxes.asnumpy(), idxs.asnumpy()
    order = np.argsort(-scores.asnumpy(), kind="stable")
    kept = []
    for category in np.unique(categories):
        kept += _suppress(corners, order[categories[order] == category], iou_threshold)
    return _indices(order[np.isin(order, kept)])


def box_convert(boxes: ms.Tensor, in_fmt: str, out_fmt: str) -> ms.Tensor:
    if not {in_fmt, out_fmt} <= {"xyxy", "xywh", "cxcywh"}:
        raise ValueError(f"the formats are xyxy, xywh and cxcywh, not {in_fmt} and {out_fmt}")
    first, second = boxes[..., :2], boxes[..., 2:]
    if in_fmt != out_fmt:
        if in_fmt != "xyxy":
            first, second = (
                (first, first + second) if in_fmt == "xywh" else (first - 0.5 * second, first + 0.5 * second)
            )
        if out_fmt != "xyxy":
            first, second = (first if out_fmt == "xywh" else (first + second) / 2), second - first
    return ops.cat([first, second.to(first.dtype)], -1)


def _widened(boxes: ms.Tensor) -> ms.Tensor:
    """In a dtype that can hold an area."""
    if boxes.dtype in (ms.float32, ms.float64, ms.int32, ms.int64):
        return boxes
    return boxes.to(ms.float32 if boxes.is_floating_point() else ms.int32)


def _larger(a: ms.Tensor, b: ms.Tensor) -> ms.Tensor:
    """MindSpore's `maximum` refuses an empty tensor, and an image may well have no boxes."""
    return ops.maximum(a, b) if a.size and b.size else a + b


def _smaller(a: ms.Tensor, b: ms.Tensor) -> ms.Tensor:
    return ops.minimum(a, b) if a.size and b.size else a + b


def _area(low: ms.Tensor, high: ms.Tensor) -> ms.Tensor:
    sides = (high - low).clamp(min=0)
    return sides[..., 0] * sides[..., 1]


def box_area(boxes: ms.Tensor, fmt: str = "xyxy") -> ms.Tensor:
    boxes = _widened(boxes)
    sides = boxes[..., 2:] - boxes[..., :2] if fmt == "xyxy" else box_convert(boxes, fmt, fmt)[..., 2:]
    return sides[..., 0] * sides[..., 1]


def _overlap(a: ms.Tensor, b: ms.Tensor) -> tuple[ms.Tensor, ms.Tensor]:
    """Intersection and union."""
    common = _area(_larger(a[..., :2], b[..., :2]), _smaller(a[..., 2:], b[..., 2:]))
    return common, box_area(a) + box_area(b) - common


def _hull(a: ms.Tensor, b: ms.Tensor) -> tuple[ms.Tensor, ms.Tensor]:
    return _smaller(a[..., :2], b[..., :2]), _larger(a[..., 2:], b[..., 2:])


def _pairs(boxes1: ms.Tensor, boxes2: ms.Tensor) -> tuple[ms.Tensor, ms.Tensor]:
    return _widened(boxes1).unsqueeze(-2), _widened(boxes2).unsqueeze(-3)


def _distance_penalty(a: ms.Tensor, b: ms.Tensor, eps: float) -> ms.Tensor:
    low, high = _hull(a, b)
    apart = (a[..., :2] + a[..., 2:]) / 2 - (b[..., :2] + b[..., 2:]) / 2
    return (apart**2).sum(-1) / (((high - low) ** 2).sum(-1) + eps)


def _shape_penalty(a: ms.Tensor, b: ms.Tensor, iou: ms.Tensor, eps: float) -> ms.Tensor:
    first, second = (ops.atan((box[..., 2] - box[..., 0]) / (box[..., 3] - box[..., 1])) for box in (a, b))
    mismatch = 4 / math.pi**2 * (first - second) ** 2
    return ops.stop_gradient(mismatch / (1 - iou + mismatch + eps)) * mismatch


def box_iou(boxes1: ms.Tensor, boxes2: ms.Tensor, fmt: str = "xyxy") -> ms.Tensor:
    if fmt != "xyxy":
        boxes1, boxes2 = box_convert(boxes1, fmt, "xyxy"), box_convert(boxes2, fmt, "xyxy")
    common, union = _overlap(*_pairs(boxes1, boxes2))
    return common / union


def generalized_box_iou(boxes1: ms.Tensor, boxes2: ms.Tensor) -> ms.Tensor:
    a, b = _pairs(boxes1, boxes2)
    (common, union), hull = _overlap(a, b), _area(*_hull(a, b))
    return common / union - (hull - union) / hull


def distance_box_iou(boxes1: ms.Tensor, boxes2: ms.Tensor, eps: float = 1e-7) -> ms.Tensor:
    return box_iou(boxes1, boxes2) - _distance_penalty(*_pairs(boxes1, boxes2), eps)


def complete_box_iou(boxes1: ms.Tensor, boxes2: ms.Tensor, eps: float = 1e-7) -> ms.Tensor:
    (a, b), iou = _pairs(boxes1, boxes2), box_iou(boxes1, boxes2)
    return iou - _distance_penalty(a, b, eps) - _shape_penalty(a, b, iou, eps)


def _reduced(loss: ms.Tensor, reduction: str) -> ms.Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction is none, mean or sum, not {reduction!r}")
    if reduction == "none":
        return loss
    if loss.size == 0:
        return ms.Tensor(0, loss.dtype)
    return loss.mean() if reduction == "mean" else loss.sum()


def generalized_box_iou_loss(
    boxes1: ms.Tensor, boxes2: ms.Tensor, reduction: str = "none", eps: float = 1e-7
) -> ms.Tensor:
    (common, union), hull = _overlap(boxes1, boxes2), _area(*_hull(boxes1, boxes2))
    return _reduced(1 - common / (union + eps) + (hull - union) / (hull + eps), reduction)


def distance_box_iou_loss(
    boxes1: ms.Tensor, boxes2: ms.Tensor, reduction: str = "none", eps: float = 1e-7
) -> ms.Tensor:
    common, union = _overlap(boxes1, boxes2)
    return _reduced(1 - common / (union + eps) + _distance_penalty(boxes1, boxes2, eps), reduction)


def complete_box_iou_loss(
    boxes1: ms.Tensor, boxes2: ms.Tensor, reduction: str = "none", eps: float = 1e-7
) -> ms.Tensor:
    common, union = _overlap(boxes1, boxes2)
    iou = common / (union + eps)
    return _reduced(
        1 - iou + _distance_penalty(boxes1, boxes2, eps) + _shape_penalty(boxes1, boxes2, iou, eps), reduction
    )


def sigmoid_focal_loss(
    inputs: ms.Tensor, targets: ms.Tensor, alpha: float = 0.25, gamma: float = 2, reduction: str = "none"
) -> ms.Tensor:
    chance = ops.sigmoid(inputs)
    missed = chance * (1 - targets) + (1 - chance) * targets
    loss = ops.binary_cross_entropy_with_logits(inputs, targets, reduction="none") * missed**gamma
    return _reduced(loss * (alpha * targets + (1 - alpha) * (1 - targets)) if alpha >= 0 else loss, reduction)


def clip_boxes_to_image(boxes: ms.Tensor, size: Sequence[int]) -> ms.Tensor:
    height, width = size
    limits = ms.Tensor([int(width), int(height)] * (boxes.shape[-1] // 2), boxes.dtype)
    return _smaller(boxes.clamp(min=0), limits)


def remove_small_boxes(boxes: ms.Tensor, min_size: float) -> ms.Tensor:
    corners = boxes.asnumpy()
    return _indices(np.flatnonzero((corners[:, 2:] - corners[:, :2] >= min_size).all(1)))


def masks_to_boxes(masks: ms.Tensor) -> ms.Tensor:
    boxes = np.zeros((masks.shape[0], 4), np.float32)
    for box, mask in zip(boxes, masks.asnumpy()):
        rows, columns = np.nonzero(mask)
        if rows.size:
            box[:] = columns.min(), rows.min(), columns.max(), rows.max()
    return ms.from_numpy(boxes)
