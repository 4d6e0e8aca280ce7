"""Colour changes and filters for PIL images and tensors."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops
from PIL import Image, ImageEnhance, ImageOps

from .images import (
    convert_image_dtype,
    image_channels,
    in_floats,
    pil_to_tensor,
    rounded_like,
    to_pil_image,
    white_level,
)
from .resizing import filter_axes


def _is_grey(img: ms.Tensor) -> bool:
    if img.ndim < 3 or img.shape[-3] not in (1, 3):
        raise TypeError(f"expected an image of 1 or 3 channels, but the shape is {img.shape}")
    return img.shape[-3] == 1


def _blend(img: ms.Tensor, other: ms.Tensor, factor: float) -> ms.Tensor:
    if factor < 0:
        raise ValueError(f"the factor must not be negative, but is {factor}")
    mixed = float(factor) * in_floats(img) + (1 - float(factor)) * in_floats(other)
    return mixed.clamp(0, white_level(img.dtype)).to(img.dtype)


def image_to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    if num_output_channels not in (1, 3):
        raise ValueError(f"num_output_channels should be 1 or 3, but is {num_output_channels}")
    if isinstance(img, Image.Image):
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    if not _is_grey(img):
        red, green, blue = ops.split(in_floats(img), 1, img.ndim - 3)
        img = (0.2989 * red + 0.587 * green + 0.114 * blue).to(img.dtype)
    return ops.cat([img] * num_output_channels, img.ndim - 3)


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    if isinstance(img, Image.Image):
        return ImageEnhance.Brightness(img).enhance(brightness_factor)
    return _blend(img, ms.Tensor(0.0), brightness_factor)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    if isinstance(img, Image.Image):
        return ImageEnhance.Contrast(img).enhance(contrast_factor)
    return _blend(img, in_floats(image_to_grayscale(img)).mean((-3, -2, -1), True), contrast_factor)


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    if isinstance(img, Image.Image):
        return ImageEnhance.Color(img).enhance(saturation_factor)
    return img if _is_grey(img) else _blend(img, image_to_grayscale(img), saturation_factor)


def adjust_hue(img: Any, hue_factor: float) -> Any:
    """Turn the colour wheel by this part of a circle."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"hue_factor should lie between -0.5 and 0.5, but is {hue_factor}")
    if isinstance(img, Image.Image):
        if img.mode in ("L", "1", "I", "F"):
            return img
        wheel, *others = img.convert("HSV").split()
        wheel = wheel.point([(level + int(hue_factor * 255)) % 256 for level in range(256)])
        return Image.merge("HSV", (wheel, *others)).convert(img.mode)
    if _is_grey(img):
        return img
    axis = img.ndim - 3
    red, green, blue = ops.split(convert_image_dtype(img), 1, axis)
    high = ops.maximum(ops.maximum(red, green), blue)
    chroma = high - ops.minimum(ops.minimum(red, green), blue)
    span = ops.where(chroma == 0, ops.ones_like(chroma), chroma)
    sixths = ops.where(green == high, (blue - red) / span + 2, (red - green) / span + 4)
    sixths = ops.where(red == high, (green - blue) / span, sixths) + 6 * float(hue_factor)
    turns = ops.cat([sixths + start for start in (5, 3, 1)], axis) % 6
    return convert_image_dtype(high - chroma * ops.minimum(turns, 4 - turns).clamp(0, 1), img.dtype)


def adjust_gamma(img: Any, gamma: float, gain: float = 1) -> Any:
    if gamma < 0:
        raise ValueError(f"gamma must not be negative, but is {gamma}")
    if isinstance(img, Image.Image):
        levels = [int((256 - 1e-3) * gain * (level / 255) ** gamma) for level in range(256)]
        return img.convert("RGB").point(levels * 3).convert(img.mode)
    floats = img if img.is_floating_point() else convert_image_dtype(img)
    return convert_image_dtype((gain * floats**gamma).clamp(0, 1), img.dtype)


def adjust_sharpness(img: Any, sharpness_factor: float) -> Any:
    if isinstance(img, Image.Image):
        return ImageEnhance.Sharpness(img).enhance(sharpness_factor)
    height, width = img.shape[-2:]
    if min(height, width) <= 2:
        return img
    pixels = in_floats(img)
    bands = [np.tri(side, k=1) - np.tri(side, k=-2) for side in (height, width)]
    smooth = rounded_like((filter_axes(pixels, *bands) + 4 * pixels) / 13, img)
    inner = np.pad(np.ones((height - 2, width - 2), bool), 1)
    return _blend(img, ops.where(ms.Tensor(inner), smooth, img), sharpness_factor)


def image_invert(img: Any) -> Any:
    if isinstance(img, Image.Image):
        return ImageOps.invert(img)
    return ms.Tensor(white_level(img.dtype), img.dtype) - img


def image_solarize(img: Any, threshold: float) -> Any:
    if isinstance(img, Image.Image):
        return ImageOps.solarize(img, threshold)  # type: ignore[arg-type]
    return ops.where(in_floats(img) >= threshold, image_invert(img), img)


def _bytes_of(img: ms.Tensor) -> np.ndarray:
    if img.dtype != ms.uint8:
        raise TypeError(f"expected an image of uint8, not {img.dtype}")
    return img.asnumpy()


def image_posterize(img: Any, bits: int) -> Any:
    if isinstance(img, Image.Image):
        return ImageOps.posterize(img, bits)
    return ms.Tensor(_bytes_of(img) & np.uint8(256 - 2 ** (8 - bits)))


def image_equalize(img: Any) -> Any:
    if isinstance(img, Image.Image):
        return ImageOps.equalize(img)
    planes = _bytes_of(img).reshape(-1, *img.shape[-2:])
    return ms.Tensor(np.array([ImageOps.equalize(Image.fromarray(plane)) for plane in planes]).reshape(img.shape))


def image_autocontrast(img: Any) -> Any:
    if isinstance(img, Image.Image):
        return ImageOps.autocontrast(img)
    pixels, white = in_floats(img), white_level(img.dtype)
    low, high = ops.amin(pixels, (-2, -1), True), ops.amax(pixels, (-2, -1), True)
    is_flat = (low == high).to(pixels.dtype)
    scale = ops.reciprocal(high - low + is_flat * white) * white
    return ((pixels - low * (1 - is_flat)) * scale).clamp(0, white).to(img.dtype)


def _blur_weights(length: int, size: int, sigma: float) -> np.ndarray:
    if size % 2 == 0 or size < 0 or sigma <= 0:
        raise ValueError(f"kernel_size must be odd and sigma positive, but they are {size} and {sigma}")
    taps = np.exp(-0.5 * ((np.arange(size) - size // 2) / sigma) ** 2)
    sources = np.lib.stride_tricks.sliding_window_view(np.pad(np.arange(length), size // 2, "reflect"), size)
    weights = np.zeros((length, length))
    np.add.at(weights, (np.arange(length)[:, None], sources), np.broadcast_to(taps / taps.sum(), sources.shape))
    return weights


def gaussian_blur(img: Any, kernel_size: Any, sigma: Any = None) -> Any:
    """Where `kernel_size` or `sigma` is a pair, it is (across, down)."""
    if isinstance(img, Image.Image):
        mode = img.mode if image_channels(img) > 1 else None
        return to_pil_image(gaussian_blur(pil_to_tensor(img), kernel_size, sigma), mode)
    sizes = np.broadcast_to(kernel_size, 2)
    sigmas = np.broadcast_to(sizes * 0.15 + 0.35 if sigma is None else sigma, 2)
    height, width = img.shape[-2:]
    return filter_axes(img, _blur_weights(height, sizes[1], sigmas[1]), _blur_weights(width, sizes[0], sigmas[0]))
