"""Resizing. MindSpore takes the ratio of the sizes where PyTorch takes the scale, and has another cubic kernel."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

from ..widening import _rounded_once
from .base import Layer, per_axis
from .linear import mix_axis
from .pooling_variants import adaptive_avg_pool1d


def cubic_weight(distance: Any, a: float = -0.75) -> tuple[Any, Any]:
    """The cubic convolution kernel for distances up to 1, and for those from 1 to 2."""
    return ((a + 2) * distance - (a + 3)) * distance**2 + 1, a * (((distance - 5) * distance + 8) * distance - 4)


def _kernel(distance: np.ndarray, mode: str, a: float) -> np.ndarray:
    if mode != "bicubic":
        return np.maximum(1 - distance, 0)
    near, far = cubic_weight(distance, a)
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


@ms.constexpr
def _mixing(old: int, new: int, step: float, mode: str, align_corners: bool, antialias: bool) -> tuple:
    """For each new sample: the old ones that it is made from, and their shares."""
    if align_corners:
        step = (old - 1) / (new - 1) if new > 1 else 0
    places = np.arange(new) * step if align_corners and not antialias else (np.arange(new) + 0.5) * step - 0.5
    if antialias:
        matrix = _kernel(abs(places[:, None] - np.arange(old)) / max(step, 1), mode, -0.5)
        return (), matrix / matrix.sum(1, keepdims=True)
    if mode != "bicubic":
        places = np.arange(new) if old == new else np.maximum(places, 0)
    taps = np.floor(places).astype(np.int64) + (np.arange(-1, 3) if mode == "bicubic" else np.arange(2))[:, None]
    return tuple(taps.clip(0, old - 1)), tuple(_kernel(abs(places - taps), mode, -0.75))


@ms.constexpr
def _nearest_indices(old: int, new: int, step: float, mode: str) -> np.ndarray:
    places = np.arange(new, dtype=np.float32) + np.float32(0.5 if mode == "nearest-exact" else 0)
    return np.minimum((places * np.float32(step)).astype(np.int64), old - 1)


def _resize_axis(input: Tensor, axis: int, new: int, step: float, mode: str, align: bool, antialias: bool) -> Tensor:
    old = input.shape[axis]
    if mode in ("nearest", "nearest-exact"):
        return ops.gather(input, Tensor(_nearest_indices(old, new, step, mode)), axis)
    taps, shares = _mixing(old, new, step, mode, align, antialias)
    if antialias:
        return mix_axis(input, axis, Tensor(shares))
    output, shape = 0, (new,) + (1,) * (input.ndim - 1 - axis)
    for i in range(len(taps)):  # a matrix would spread one NaN over its whole row
        output = output + ops.gather(input, Tensor(taps[i]), axis) * Tensor(shares[i], input.dtype).reshape(shape)
    return output


@_rounded_once()
def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    *,
    fused: bool = True,
) -> Tensor:
    if (size is None) == (scale_factor is None):
        raise ValueError("give either size or scale_factor")
    if mode not in ("nearest", "nearest-exact", "area", "linear", "bilinear", "trilinear", "bicubic"):
        raise ValueError(f"unknown interpolation mode {mode!r}")
    old, rank = input.shape[2:], input.ndim - 2
    scales, is_whole = [], True
    if size is None:
        factors = scale_factor if isinstance(scale_factor, (tuple, list)) else (scale_factor,) * rank
        scales = [float(factor) for factor in factors]
        size = [int(old[i] * scales[i]) for i in range(rank)]
        is_whole = size == [old[i] * scales[i] for i in range(rank)]
    new = per_axis(size, rank)
    if mode == "area":
        return adaptive_avg_pool1d(input, new) if rank == 1 else ops.interpolate(input, new, mode=mode)
    by_sizes = is_whole or recompute_scale_factor or align_corners
    is_native = mode in ("nearest", "bilinear", "trilinear") and not antialias and input.dtype != ms.float64
    if fused and by_sizes and is_native:
        return ops.interpolate(input, new, mode=mode, align_corners=None if mode == "nearest" else bool(align_corners))
    for i in range(rank):
        # PyTorch's kernel for small images ignores a scale that keeps or doubles the size.
        ignores_scale = mode == "nearest" and rank == 2 and sum(new) <= 128 and new[i] in (old[i], 2 * old[i])
        step = old[i] / new[i] if by_sizes or ignores_scale else 1 / scales[i]
        input = _resize_axis(input, 2 + i, new[i], step, mode, bool(align_corners), antialias)
    return input


def upsample_bilinear(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    return interpolate(input, size, scale_factor, "bilinear", True)


class Upsample(Layer, nn.Upsample):
    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__(size=size, scale_factor=scale_factor or None, mode=mode, align_corners=align_corners)
        self.recompute_scale_factor = recompute_scale_factor

    def construct(self, input: Tensor) -> Tensor:
        options = self.mode, self.align_corners, self.recompute_scale_factor
        return interpolate(input, self.size, self.scale_factor, *options, fused=self.fused)


class UpsamplingNearest2d(Upsample):
    def __init__(self, size: Any = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor)


class UpsamplingBilinear2d(Upsample):
    def __init__(self, size: Any = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor, "bilinear", True)
