"""The functions of `torchvision.transforms.v2.functional` that differ from those of the first version."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops
from PIL import Image

from .colours import image_to_grayscale
from .cropping import image_pad
from .images import _channels_first, convert_image_dtype, image_dimensions
from .resizing import _resampling_weights, _target_size, filter_axes, image_resize, interpolation_name


def _resized_bytes(pixels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Along the last axis, in the fixed point of PyTorch's kernel: as many bits as let each weight fit in 16."""
    bits = next((n for n in range(22) if int(weights.max() * 2 ** (n + 1) + 0.5) >= 2**15), 22)
    whole = np.trunc(weights * 2**bits + np.copysign(0.5, weights))
    return np.floor(pixels @ whole.T / 2**bits + 0.5).clip(0, 255)


def resize_v2(
    inpt: Any, size: Any, interpolation: Any = "bilinear", max_size: int | None = None, antialias: bool | None = True
) -> Any:
    """Bytes are rounded after each axis, as torchvision does on a CPU with AVX2 or NEON."""
    _, height, width = image_dimensions(inpt)
    if size is None:
        if max_size is None:
            raise ValueError("max_size must be an integer when size is None")
        short = int(max_size * min(height, width) / max(height, width))
        size, max_size = (max_size, short) if width <= height else (short, max_size), None
    size, mode = _target_size(height, width, size, max_size), interpolation_name(interpolation)
    if isinstance(inpt, Image.Image) or mode not in ("bilinear", "bicubic", "lanczos") or size == (height, width):
        return image_resize(inpt, size, interpolation, None, antialias)
    if mode == "lanczos" and not antialias:
        raise ValueError("InterpolationMode.LANCZOS requires antialias=True")
    down, across = (_resampling_weights(old, new, mode, bool(antialias)) for old, new in zip((height, width), size))
    if inpt.dtype != ms.uint8:
        return filter_axes(inpt, down, across)
    pixels = _resized_bytes(_resized_bytes(inpt.asnumpy(), across).swapaxes(-1, -2), down)
    return ms.Tensor(np.ascontiguousarray(pixels.swapaxes(-1, -2), np.uint8))


def pad_v2(inpt: Any, padding: Any, fill: Any = None, padding_mode: str = "constant") -> Any:
    """`fill` may have a value for each channel."""
    if isinstance(inpt, Image.Image):
        return image_pad(inpt, padding, fill, padding_mode)
    fills = np.ravel(0 if fill is None else fill).tolist()
    if len(fills) == 1:
        return image_pad(inpt, padding, fills[0], padding_mode)
    if padding_mode != "constant" or len(fills) != inpt.shape[-3]:
        raise ValueError("several values of fill need the constant mode, and a channel each")
    planes = [image_pad(inpt[..., n : n + 1, :, :], padding, value) for n, value in enumerate(fills)]
    return ops.cat(planes, inpt.ndim - 3)


def image_to_dtype(inpt: ms.Tensor, dtype: Any = ms.float32, scale: bool = False) -> ms.Tensor:
    if inpt.dtype == dtype:
        return inpt
    if scale:
        return convert_image_dtype(inpt, dtype)
    return (inpt if dtype.is_floating_point else ops.stop_gradient(inpt)).to(dtype)


def to_image(inpt: Any) -> ms.Tensor:
    """A plain tensor, channels first."""
    if isinstance(inpt, ms.Tensor):
        return inpt[None] if inpt.ndim == 2 else inpt
    return ms.Tensor(_channels_first(inpt))


def grayscale_to_rgb(inpt: Any) -> Any:
    if isinstance(inpt, Image.Image):
        return inpt.convert("RGB")
    return inpt if inpt.shape[-3] >= 3 else image_to_grayscale(inpt, 3)


def rgb_to_grayscale_v2(inpt: Any, num_output_channels: int = 1) -> Any:
    """Each step is a fused multiply and add, whose rounding decides where an integer is cut off."""
    if isinstance(inpt, Image.Image) or inpt.is_floating_point() or inpt.shape[-3] != 3:
        return image_to_grayscale(inpt, num_output_channels)
    pixels, grey = inpt.asnumpy(), np.zeros((), np.float32)
    for plane, weight in zip(np.split(pixels, 3, -3), (0.2989, 0.587, 0.114)):
        grey = (grey + plane.astype(np.float64) * float(np.float32(weight))).astype(np.float32)
    return image_to_grayscale(ms.Tensor(grey.astype(pixels.dtype)), num_output_channels)
