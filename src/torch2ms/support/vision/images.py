"""Between PIL images, arrays and tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mindspore as ms
import numpy as np
from PIL import Image

from ..data.collate import is_recorded
from ..inplace import copy_into

_MODES = {("uint8", 1): "L", ("int16", 1): "I;16", ("int32", 1): "I", ("float32", 1): "F"}


def image_dimensions(img: Any) -> list[int]:
    """Channels, height and width."""
    if isinstance(img, Image.Image):
        return [len(img.getbands()), img.height, img.width]
    if not isinstance(img, ms.Tensor) or img.ndim < 2:
        raise TypeError(f"img should be a PIL image or a tensor with at least two axes, but is {type(img)}")
    return [img.shape[-3] if img.ndim > 2 else 1, *img.shape[-2:]]


def image_size(img: Any) -> list[int]:
    """Width and height."""
    return image_dimensions(img)[:0:-1]


def image_channels(img: Any) -> int:
    return image_dimensions(img)[0]


def _channels_first(pic: Any) -> np.ndarray:
    if not isinstance(pic, (Image.Image, np.ndarray)):
        raise TypeError(f"pic should be a PIL image or an array, but is {type(pic)}")
    pixels = np.asarray(pic)
    if pixels.ndim not in (2, 3):
        raise ValueError(f"pic should have 2 or 3 axes, but has {pixels.ndim}")
    return np.array(np.atleast_3d(pixels).transpose(2, 0, 1), order="C")


def image_to_tensor(pic: Any) -> ms.Tensor:
    """Channels first; bytes become floats from 0 to 1."""
    pixels = _channels_first(pic)
    mode = getattr(pic, "mode", None)
    if pixels.dtype == np.uint8:
        pixels = pixels.astype(np.float32) / np.float32(255)
    elif mode in ("1", "I;16"):
        pixels = pixels.astype(np.float32 if mode == "1" else np.int16)
    return ms.from_numpy(pixels)


def pil_to_tensor(pic: Any) -> ms.Tensor:
    if not isinstance(pic, Image.Image):
        raise TypeError(f"pic should be a PIL image, but is {type(pic)}")
    return ms.from_numpy(_channels_first(pic))


def to_pil_image(pic: Any, mode: str | None = None) -> Image.Image:
    """From a tensor with channels first, or an array with channels last."""
    if not isinstance(pic, (ms.Tensor, np.ndarray)):
        raise TypeError(f"pic should be a tensor or an array, but is {type(pic)}")
    pixels = np.asarray(pic)
    if isinstance(pic, ms.Tensor) and pixels.ndim == 3:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] > 4:
        raise ValueError(f"pic should be one image of at most 4 channels, but has the shape {pic.shape}")
    if pixels.dtype.kind == "f" and mode != "F":
        pixels = (pixels * 255).astype(np.uint8)
    height, width, channels = np.atleast_3d(pixels).shape
    if channels > 1 and pixels.dtype == np.uint8:
        modes = {2: ["LA"], 3: ["RGB", "YCbCr", "HSV"], 4: ["RGBA", "CMYK", "RGBX"]}[channels]
    elif (pixels.dtype.name, channels) in _MODES:
        modes = [_MODES[pixels.dtype.name, channels]]
    else:
        raise TypeError(f"an image of {channels} channels cannot be made of {pixels.dtype}")
    if mode is not None and mode not in modes:
        raise ValueError(f"mode should be one of {modes} for this image, but is {mode}")
    return Image.frombytes(mode or modes[0], (width, height), pixels.tobytes())


def pixel_dtype(dtype: Any) -> np.dtype:
    return np.dtype(str(dtype).lower())


def white_level(dtype: Any) -> int:
    """The brightest value of a dtype."""
    bits = {ms.uint8: 8, ms.int8: 7, ms.int16: 15, ms.uint16: 16, ms.int32: 31, ms.int64: 63}
    return 2 ** bits.get(dtype, 1) - 1


def convert_image_dtype(image: ms.Tensor, dtype: Any = ms.float32) -> ms.Tensor:
    """Cast, and scale to the range of the new dtype."""
    old, new = white_level(image.dtype), white_level(dtype)
    if old == new:
        return image.to(dtype)
    if new == 1:
        return image.to(dtype) / old
    pixels, numpy_dtype = image.asnumpy(), pixel_dtype(dtype)
    if old == 1:
        if numpy_dtype.itemsize >= pixels.itemsize > 2:
            raise RuntimeError(f"the cast from {image.dtype} to {dtype} cannot be done safely")
        pixels = pixels * pixels.dtype.type(new + 1 - 1e-3)
    elif old > new:
        pixels = pixels // ((old + 1) // (new + 1))
    else:
        pixels = pixels.astype(numpy_dtype) * ((new + 1) // (old + 1))
    return ms.Tensor(pixels.astype(numpy_dtype))


def image_normalize(tensor: ms.Tensor, mean: Sequence[float], std: Sequence[float], inplace: bool = False) -> ms.Tensor:
    if not isinstance(tensor, ms.Tensor) or not tensor.is_floating_point():
        raise TypeError(f"normalize takes a tensor of floats, not {getattr(tensor, 'dtype', type(tensor))}")
    if tensor.ndim < 3:
        raise ValueError(f"normalize takes an image of shape (..., C, H, W), not {tensor.shape}")
    dtype = pixel_dtype(tensor.dtype)
    shift, scale = (np.asarray(values, dtype) for values in (mean, std))
    shift, scale = (values[:, None, None] if values.ndim == 1 else values for values in (shift, scale))
    if not scale.all():
        raise ValueError("std is zero, which would divide by zero")
    if tensor.ndim == 3 and not is_recorded(tensor):  # one sample in a loader, where NumPy is many times faster
        result = ms.from_numpy(np.ascontiguousarray((tensor.asnumpy() - shift) / scale))
    else:
        result = (tensor - ms.Tensor(shift)) / ms.Tensor(scale)
    if result.shape != tensor.shape:
        raise RuntimeError(f"mean and std do not fit an image of shape {tensor.shape}")
    return copy_into(tensor, result, record=True) if inplace else result


def in_floats(img: ms.Tensor) -> ms.Tensor:
    return img if img.dtype in (ms.float32, ms.float64) else img.to(ms.float32)


def rounded_like(result: ms.Tensor, img: ms.Tensor) -> ms.Tensor:
    """Back from `in_floats`."""
    if img.dtype == ms.uint8:
        result = result.clamp(0, 255)
    return (result if img.is_floating_point() else result.round()).to(img.dtype)


def pil_fill(img: Image.Image, fill: Any) -> Any:
    """A fill colour as PIL takes it for this image."""
    values = list(fill) if isinstance(fill, (tuple, list)) else [fill or 0]
    bands = len(img.getbands())
    if len(values) not in (1, bands):
        raise ValueError(f"fill has {len(values)} values, and the image has {bands} channels")
    values = [value if img.mode == "F" else int(value) for value in values] * (bands // len(values))
    return tuple(values) if bands > 1 else values[0]
