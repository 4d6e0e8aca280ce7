"""Crops, padding and flips of PIL images and tensors."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops
from PIL import Image, ImageOps

from ..inplace import copy_into
from .images import image_dimensions, pil_fill, pixel_dtype
from .resizing import InterpolationMode, image_resize


def height_and_width(size: Any) -> tuple[int, int]:
    sides = [int(side) for side in np.ravel(size)]
    if len(sides) not in (1, 2):
        raise ValueError(f"a size is one number or a height and a width, not {size}")
    return sides[0], sides[-1]


def _pad_tensor(img: ms.Tensor, axis: int, before: int, after: int, fill: float, mode: str) -> ms.Tensor:
    if mode != "constant":
        sources = np.pad(np.arange(img.shape[axis]), (before, after), mode)  # type: ignore[call-overload]
        return ops.gather(img, ms.Tensor(sources), axis)

    def band(width: int) -> list[ms.Tensor]:
        shape = (*img.shape[:axis], width, *img.shape[axis + 1 :])
        return [ms.Tensor(np.full(shape, fill, pixel_dtype(img.dtype)))] if width else []

    return ops.cat([*band(before), img, *band(after)], axis)


def image_pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    """`padding` is one number, (left and right, top and bottom), or (left, top, right, bottom). Negative ones crop."""
    sides = [int(side) for side in np.ravel(padding)]
    if len(sides) not in (1, 2, 4) or padding_mode not in ("constant", "edge", "reflect", "symmetric"):
        raise ValueError(f"cannot pad by {padding} in the mode {padding_mode!r}")
    sides *= 4 // len(sides)
    _, height, width = image_dimensions(img)
    if min(sides) < 0:
        left, top, right, bottom = (max(-side, 0) for side in sides)
        img = image_crop(img, top, left, height - top - bottom, width - left - right)
    left, top, right, bottom = (max(side, 0) for side in sides)
    if isinstance(img, ms.Tensor):
        img = _pad_tensor(img, img.ndim - 2, top, bottom, fill or 0, padding_mode)
        return _pad_tensor(img, img.ndim - 1, left, right, fill or 0, padding_mode)
    if padding_mode == "constant":
        padded = ImageOps.expand(img, (left, top, right, bottom), pil_fill(img, fill))
    else:
        pixels = np.asarray(img)
        widths = ((top, bottom), (left, right), (0, 0))[: pixels.ndim]
        padded = Image.fromarray(np.pad(pixels, widths, padding_mode))  # type: ignore[call-overload]
    if img.mode == "P":
        padded.putpalette(img.getpalette())
    return padded


def image_crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """What lies outside the image is black."""
    _, full_height, full_width = image_dimensions(img)
    if isinstance(img, Image.Image):
        return img.crop((left, top, left + width, top + height))
    missing = [max(side, 0) for side in (-left, -top, left + width - full_width, top + height - full_height)]
    if any(missing):
        img, left, top = image_pad(img, missing), left + missing[0], top + missing[1]
    return img[..., top : top + height, left : left + width]


def image_center_crop(img: Any, output_size: Any) -> Any:
    def start(full: int, part: int) -> int:
        return round((full - part) / 2) if part <= full else -((part - full) // 2)

    height, width = height_and_width(output_size)
    _, full_height, full_width = image_dimensions(img)
    return image_crop(img, start(full_height, height), start(full_width, width), height, width)


def image_resized_crop(
    img: Any,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Any,
    interpolation: Any = InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> Any:
    return image_resize(image_crop(img, top, left, height, width), size, interpolation, antialias=antialias)


def image_hflip(img: Any) -> Any:
    return ImageOps.mirror(img) if isinstance(img, Image.Image) else ops.flip(img, (img.ndim - 1,))


def image_vflip(img: Any) -> Any:
    return ImageOps.flip(img) if isinstance(img, Image.Image) else ops.flip(img, (img.ndim - 2,))


def image_five_crop(img: Any, size: Any) -> tuple[Any, ...]:
    """The four corners and the centre."""
    height, width = height_and_width(size)
    _, full_height, full_width = image_dimensions(img)
    if height > full_height or width > full_width:
        raise ValueError(f"the crop {size} is larger than the image, {(full_height, full_width)}")
    corners = [(top, left) for top in (0, full_height - height) for left in (0, full_width - width)]
    return (*(image_crop(img, top, left, height, width) for top, left in corners), image_center_crop(img, size))


def image_ten_crop(img: Any, size: Any, vertical_flip: bool = False) -> tuple[Any, ...]:
    return image_five_crop(img, size) + image_five_crop(image_vflip(img) if vertical_flip else image_hflip(img), size)


def image_erase(img: ms.Tensor, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> ms.Tensor:
    if not isinstance(img, ms.Tensor):
        raise TypeError(f"erase takes a tensor, not {type(img)}")
    inside = np.zeros(img.shape[-2:], bool)
    inside[i : i + h, j : j + w] = True
    patch = np.zeros(img.shape, pixel_dtype(img.dtype))
    patch[..., i : i + h, j : j + w] = np.asarray(v)
    erased = ops.where(ms.Tensor(inside), ms.Tensor(patch), img)
    return copy_into(img, erased, record=True) if inplace else erased
