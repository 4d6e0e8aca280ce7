"""Augmentation that picks its own operations."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from mindspore import nn

from ..data.draws import global_draws
from .colours import (
    adjust_brightness,
    adjust_contrast,
    adjust_saturation,
    adjust_sharpness,
    image_autocontrast,
    image_equalize,
    image_posterize,
    image_solarize,
)
from .images import image_dimensions
from .resizing import InterpolationMode
from .warping import image_affine, image_rotate


def _strength(weakest: float, strongest: float, level: int, bins: int) -> float:
    """Even steps in float32, counted from the nearer end."""
    first, last = np.float32(weakest), np.float32(strongest)
    step = float((last - first) / np.float32(bins - 1))
    return float(
        np.float32(float(first) + step * level if level < bins // 2 else float(last) - step * (bins - 1 - level))
    )


class _Policy(nn.Cell):
    """Fourteen operations, each at `num_magnitude_bins` strengths."""

    def __init__(self, num_magnitude_bins: int, interpolation: Any, fill: Any) -> None:
        super().__init__()
        self.num_magnitude_bins, self.interpolation, self.fill = num_magnitude_bins, interpolation, fill

    def operate(self, img: Any, level: int | None, limits: tuple[float, float, float, float, float, int]) -> Any:
        """Apply one operation. `limits` are the strongest shear, shifts, angle, enhancement and loss of bits."""
        which = global_draws.integer(0, 14)
        if which in (0, 12, 13):
            return {12: image_autocontrast, 13: image_equalize}[which](img) if which else img
        bins = self.num_magnitude_bins
        level = global_draws.integer(0, bins) if level is None else level
        shear, across, down, angle, enhancement, bits = limits
        if which == 10:
            return image_posterize(img, 8 - round(level / ((bins - 1) / bits)))
        if which == 11:
            return image_solarize(img, _strength(255, 0, level, bins))
        limit = (shear, shear, across, down, angle, *[enhancement] * 4)[which - 1]
        amount = _strength(0, limit, level, bins) * (-1 if global_draws.integer(0, 2) else 1)
        if which <= 2:
            slant = math.degrees(math.atan(amount))
            slants = (slant, 0) if which == 1 else (0, slant)
            return image_affine(img, 0, (0, 0), 1, slants, self.interpolation, self.fill, (0, 0))
        if which <= 4:
            shift = (int(amount), 0) if which == 3 else (0, int(amount))
            return image_affine(img, 0, shift, 1, 0, self.interpolation, self.fill)
        if which == 5:
            return image_rotate(img, amount, self.interpolation, fill=self.fill)
        changes: Any = (adjust_brightness, adjust_saturation, adjust_contrast, adjust_sharpness)
        return changes[which - 6](img, 1 + amount)


class RandAugment(_Policy):
    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: Any = None,
    ) -> None:
        super().__init__(num_magnitude_bins, interpolation, fill)
        self.num_ops, self.magnitude = num_ops, magnitude

    def construct(self, img: Any) -> Any:
        _, height, width = image_dimensions(img)
        for _ in range(self.num_ops):
            img = self.operate(img, self.magnitude, (0.3, 150 / 331 * width, 150 / 331 * height, 30, 0.9, 4))
        return img


class TrivialAugmentWide(_Policy):
    def __init__(
        self, num_magnitude_bins: int = 31, interpolation: Any = InterpolationMode.NEAREST, fill: Any = None
    ) -> None:
        super().__init__(num_magnitude_bins, interpolation, fill)

    def construct(self, img: Any) -> Any:
        return self.operate(img, None, (0.99, 32, 32, 135, 0.99, 6))
