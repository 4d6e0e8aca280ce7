"""Features of regions of an image."""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn, ops

from .cropping import height_and_width
from .images import pixel_dtype

_BOXES_AT_ONCE = 32


def _bin_weights(start: float, extent: float, bins: int, length: int, sampling_ratio: int) -> np.ndarray:
    """The (bins, length) matrix that averages bilinear samples along one axis of a box."""
    count = sampling_ratio if sampling_ratio > 0 else max(math.ceil(np.float32(extent) / np.float32(bins)), 0)
    points = start + (np.arange(bins)[:, None] + (np.arange(count) + 0.5) / max(count, 1)) * extent / bins
    taps = np.maximum(1 - np.abs(points.clip(0, length - 1)[..., None] - np.arange(length)), 0)
    return (taps * ((points >= -1) & (points <= length))[..., None]).sum(1) / max(count, 1)


def roi_align(
    input: ms.Tensor,
    boxes: Any,
    output_size: Any,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> ms.Tensor:
    """`boxes` has rows (image, x1, y1, x2, y2), or is a list with the boxes of each image."""
    if isinstance(boxes, (list, tuple)):
        rows = np.concatenate([np.insert(each.asnumpy(), 0, image, 1) for image, each in enumerate(boxes)])
    else:
        rows = boxes.asnumpy()
    (_, channels, height, width), (down, across) = input.shape, height_and_width(output_size)
    if not len(rows):
        return ms.from_numpy(np.zeros((0, channels, down, across), pixel_dtype(input.dtype)))
    corners = rows[:, 1:] * spatial_scale - (0.5 if aligned else 0)
    extents = (corners[:, 2:] - corners[:, :2]).clip(-np.inf if aligned else 1)

    def weights(chosen: np.ndarray, axis: int, bins: int, length: int) -> ms.Tensor:
        each = [_bin_weights(corners[box, axis], extents[box, axis], bins, length, sampling_ratio) for box in chosen]
        return ms.Tensor(np.stack(each), input.dtype)

    parts, order = [], []
    for image in np.unique(rows[:, 0]):
        plane = input[int(image)].swapaxes(0, 1).reshape(height, -1)
        own = np.flatnonzero(rows[:, 0] == image)
        for chosen in np.array_split(own, math.ceil(len(own) / _BOXES_AT_ONCE)):
            strips = (weights(chosen, 1, down, height).reshape(-1, height) @ plane).reshape(len(chosen), -1, width)
            cells = ops.bmm(strips, weights(chosen, 0, across, width).swapaxes(1, 2))
            parts.append(cells.reshape(-1, down, channels, across).swapaxes(1, 2))
            order += chosen.tolist()
    return ops.gather(ops.cat(parts), ms.Tensor(np.argsort(order)), 0)


class RoIAlign(nn.Cell):
    def __init__(self, output_size: Any, spatial_scale: float, sampling_ratio: int, aligned: bool = False) -> None:
        super().__init__()
        self.output_size, self.spatial_scale = output_size, spatial_scale
        self.sampling_ratio, self.aligned = sampling_ratio, aligned

    def construct(self, input: ms.Tensor, rois: Any) -> ms.Tensor:
        return roi_align(input, rois, self.output_size, self.spatial_scale, self.sampling_ratio, self.aligned)
