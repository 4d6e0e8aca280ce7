"""Images to and from files, and grids of images."""

from __future__ import annotations

import enum
import io
import math
from typing import Any

import mindspore as ms
import numpy as np
from PIL import Image, ImageOps

from .images import pil_to_tensor


def _stretched(pixels: np.ndarray, value_range: tuple[float, float] | None) -> np.ndarray:
    low, high = value_range or (float(pixels.min()), float(pixels.max()))
    return (pixels.clip(low, high) - low) / max(high - low, 1e-5)


def make_grid(
    tensor: Any,
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> ms.Tensor:
    """One picture of a batch or list of images, `nrow` to a row."""
    images = np.stack(tensor) if isinstance(tensor, list) else np.array(tensor)
    images = images.reshape((1,) * (4 - images.ndim) + images.shape)
    if images.shape[1] == 1:
        images = images.repeat(3, 1)
    if normalize and scale_each:
        images = np.stack([_stretched(image, value_range) for image in images])
    elif normalize:
        images = _stretched(images, value_range)
    count, channels, height, width = images.shape
    if count == 1:
        return ms.Tensor(images[0])
    columns, down, across = min(nrow, count), height + padding, width + padding
    shape = channels, math.ceil(count / columns) * down + padding, columns * across + padding
    grid = np.full(shape, pad_value, images.dtype)
    for number, image in enumerate(images):
        top, left = number // columns * down + padding, number % columns * across + padding
        grid[:, top : top + height, left : left + width] = image
    return ms.Tensor(grid)


def save_image(tensor: Any, fp: Any, format: str | None = None, **kwargs: Any) -> None:
    """Save floats from 0 to 1. Several images are laid out by `make_grid`, which takes `kwargs`."""
    grid = make_grid(tensor, **kwargs).asnumpy()
    if grid.dtype.kind != "f":
        raise RuntimeError(f"save_image takes floats from 0 to 1, not {grid.dtype}")
    Image.fromarray((grid * 255 + 0.5).clip(0, 255).astype(np.uint8).transpose(1, 2, 0)).save(fp, format=format)


class ImageReadMode(enum.Enum):
    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4


def read_image(path: Any, mode: Any = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False) -> ms.Tensor:
    """Bytes, channels first."""
    mode = ImageReadMode[mode.upper().replace("RGBA", "RGB_ALPHA")] if isinstance(mode, str) else mode
    with Image.open(path) as file:
        image: Any = ImageOps.exif_transpose(file) if apply_exif_orientation else file
        if mode is ImageReadMode.GRAY and file.format == "PNG":  # libpng's weights; it rounds down
            grey = np.asarray(image.convert("RGB")) @ np.array([9794, 19234, 3740]) >> 15
            return ms.Tensor(grey.astype(np.uint8)[None])
        if mode is not ImageReadMode.UNCHANGED:
            image = image.convert(("L", "LA", "RGB", "RGBA")[mode.value - 1])
        return pil_to_tensor(image.convert("L") if image.mode == "1" else image)


def decode_image(input: Any, mode: Any = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False) -> ms.Tensor:
    """From a path, or from a tensor of the file's bytes."""
    source = io.BytesIO(input.asnumpy().tobytes()) if isinstance(input, ms.Tensor) else input
    return read_image(source, mode, apply_exif_orientation)
