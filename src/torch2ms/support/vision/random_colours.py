"""Random flips, colour changes and choices. From a fresh seed, each makes the choices that torchvision makes."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from mindspore import nn

from ..data.draws import global_draws
from .colours import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    adjust_sharpness,
    gaussian_blur,
    image_autocontrast,
    image_equalize,
    image_invert,
    image_posterize,
    image_solarize,
    image_to_grayscale,
)
from .cropping import height_and_width, image_hflip, image_vflip
from .images import image_channels


class _Sometimes(nn.Cell):
    """Changes an image with the probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = p

    def change(self, img: Any) -> Any:
        raise NotImplementedError

    def construct(self, img: Any) -> Any:
        return self.change(img) if global_draws.uniform() < self.p else img


class RandomHorizontalFlip(_Sometimes):
    def change(self, img: Any) -> Any:
        return image_hflip(img)


class RandomVerticalFlip(_Sometimes):
    def change(self, img: Any) -> Any:
        return image_vflip(img)


class RandomInvert(_Sometimes):
    def change(self, img: Any) -> Any:
        return image_invert(img)


class RandomAutocontrast(_Sometimes):
    def change(self, img: Any) -> Any:
        return image_autocontrast(img)


class RandomEqualize(_Sometimes):
    def change(self, img: Any) -> Any:
        return image_equalize(img)


class RandomGrayscale(_Sometimes):
    def __init__(self, p: float = 0.1) -> None:
        super().__init__(p)

    def change(self, img: Any) -> Any:
        return image_to_grayscale(img, image_channels(img))


class RandomPosterize(_Sometimes):
    def __init__(self, bits: int, p: float = 0.5) -> None:
        super().__init__(p)
        self.bits = bits

    def change(self, img: Any) -> Any:
        return image_posterize(img, self.bits)


class RandomSolarize(_Sometimes):
    def __init__(self, threshold: float, p: float = 0.5) -> None:
        super().__init__(p)
        self.threshold = threshold

    def change(self, img: Any) -> Any:
        return image_solarize(img, self.threshold)


class RandomAdjustSharpness(_Sometimes):
    def __init__(self, sharpness_factor: float, p: float = 0.5) -> None:
        super().__init__(p)
        self.sharpness_factor = sharpness_factor

    def change(self, img: Any) -> Any:
        return adjust_sharpness(img, self.sharpness_factor)


class RandomApply(_Sometimes):
    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__(p)
        self.transforms = transforms

    def change(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img


class RandomChoice:
    """Like torchvision's, it draws from Python's `random`."""

    def __init__(self, transforms: Sequence[Any], p: Sequence[float] | None = None) -> None:
        self.transforms, self.p = transforms, p

    def __call__(self, *args: Any) -> Any:
        return random.choices(self.transforms, self.p)[0](*args)


class RandomOrder:
    """Like torchvision's, it draws from Python's `random`."""

    def __init__(self, transforms: Sequence[Any]) -> None:
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        shuffled = list(self.transforms)
        random.shuffle(shuffled)
        for transform in shuffled:
            img = transform(img)
        return img


def _jitter_range(value: Any, neutral: float, least: float, most: float) -> tuple[float, float] | None:
    low, high = value if np.ndim(value) else (neutral - value if neutral == 0 else max(1 - value, 0), neutral + value)
    if not least <= low <= high <= most:
        raise ValueError(f"{value} does not give a range between {least} and {most}")
    return None if low == high == neutral else (float(low), float(high))


class ColorJitter(nn.Cell):
    def __init__(self, brightness: Any = 0, contrast: Any = 0, saturation: Any = 0, hue: Any = 0) -> None:
        super().__init__()
        self.brightness = _jitter_range(brightness, 1, 0, np.inf)
        self.contrast = _jitter_range(contrast, 1, 0, np.inf)
        self.saturation = _jitter_range(saturation, 1, 0, np.inf)
        self.hue = _jitter_range(hue, 0, -0.5, 0.5)

    @staticmethod
    def get_params(brightness: Any, contrast: Any, saturation: Any, hue: Any) -> tuple[Any, ...]:
        """The order of the four changes, then the factor of each, or None."""
        order = global_draws.permutation(4)
        return (order, *(span and global_draws.uniform(*span) for span in (brightness, contrast, saturation, hue)))

    def construct(self, img: Any) -> Any:
        order, *factors = self.get_params(self.brightness, self.contrast, self.saturation, self.hue)
        changes: Any = (adjust_brightness, adjust_contrast, adjust_saturation, adjust_hue)
        for which in order:
            if factors[which] is not None:
                img = changes[which](img, factors[which])
        return img


class GaussianBlur(nn.Cell):
    def __init__(self, kernel_size: Any, sigma: Any = (0.1, 2.0)) -> None:
        super().__init__()
        self.kernel_size = height_and_width(kernel_size)
        self.sigma = sigma if np.ndim(sigma) else (sigma, sigma)

    @staticmethod
    def get_params(sigma_min: float, sigma_max: float) -> float:
        return global_draws.uniform(sigma_min, sigma_max)

    def construct(self, img: Any) -> Any:
        return gaussian_blur(img, self.kernel_size, self.get_params(*self.sigma))
