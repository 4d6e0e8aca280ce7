"""Resizing of PIL images and tensors."""

from __future__ import annotations

import enum
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops
from PIL import Image

from .images import image_dimensions, in_floats, rounded_like


class InterpolationMode(enum.Enum):
    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


def interpolation_name(mode: Any) -> str:
    """Of an InterpolationMode, or of one of PIL's constants."""
    return Image.Resampling(mode).name.lower() if isinstance(mode, int) else InterpolationMode(mode).value


def pil_filter(mode: Any) -> Image.Resampling:
    return Image.Resampling[interpolation_name(mode).upper().removesuffix("-EXACT")]


def _cubic(distance: np.ndarray, a: float) -> np.ndarray:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


def _resampling_weights(old: int, new: int, mode: str, antialias: bool) -> np.ndarray:
    """The (new, old) matrix that resizes one axis."""
    scale = old / new
    margin = 0 if antialias else 2  # without antialiasing, the edge pixels repeat
    sources = np.arange(-margin, old + margin)
    distance = np.abs(sources + 0.5 - (np.arange(new)[:, None] + 0.5) * scale) / (max(scale, 1) if antialias else 1)
    if mode == "lanczos":
        taps = np.sinc(distance) * np.sinc(distance / 3) * (distance < 3)
    else:
        taps = np.maximum(1 - distance, 0) if mode == "bilinear" else _cubic(distance, -0.5 if antialias else -0.75)
    weights = np.zeros((old, new))
    np.add.at(weights, sources.clip(0, old - 1), taps.T)
    return (weights / weights.sum(0)).T


def filter_axes(img: ms.Tensor, down: np.ndarray, across: np.ndarray) -> ms.Tensor:
    """`down @ img @ across.T` for each channel."""
    pixels = in_floats(img)
    for weights in (across, down):
        rows = pixels.reshape(-1, pixels.shape[-1]) @ ms.Tensor(weights.T.copy(), pixels.dtype)
        pixels = rows.reshape(*pixels.shape[:-1], -1).swapaxes(-1, -2)
    return rounded_like(pixels, img).contiguous()


def _target_size(height: int, width: int, size: Any, max_size: int | None) -> tuple[int, int]:
    sizes = [int(side) for side in np.ravel(size)]
    if len(sizes) == 2 and max_size is None:
        return sizes[0], sizes[1]
    if len(sizes) != 1 or (max_size is not None and max_size <= sizes[0]):
        raise ValueError("size is the height and width, or the shorter side; then max_size may be a greater number")
    short, long = sizes[0], int(sizes[0] * max(height, width) / min(height, width))
    if max_size is not None and long > max_size:
        short, long = int(max_size * short / long), max_size
    return (long, short) if width <= height else (short, long)


def image_resize(
    img: Any,
    size: Any,
    interpolation: Any = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Any:
    _, height, width = image_dimensions(img)
    new_height, new_width = _target_size(height, width, size, max_size)
    if (new_height, new_width) == (height, width):
        return img
    if isinstance(img, Image.Image):
        return img.resize((new_width, new_height), pil_filter(interpolation))
    mode = interpolation_name(interpolation)
    if mode in ("nearest", "nearest-exact"):
        for axis, old, new in ((img.ndim - 2, height, new_height), (img.ndim - 1, width, new_width)):
            centres = np.arange(new, dtype=np.float32) + np.float32(0.5 if mode == "nearest-exact" else 0)
            sources = (centres * (np.float32(old) / np.float32(new))).astype(np.int64).clip(0, old - 1)
            img = ops.gather(img, ms.Tensor(sources), axis)
        return img
    if mode not in ("bilinear", "bicubic"):
        raise NotImplementedError(f"{mode} interpolation takes a PIL image, not a tensor")
    down = _resampling_weights(height, new_height, mode, bool(antialias))
    return filter_axes(img, down, _resampling_weights(width, new_width, mode, bool(antialias)))
