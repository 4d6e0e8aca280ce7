"""Rotations, affine maps and perspective for PIL images and tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops
from PIL import Image

from .images import image_dimensions, in_floats, pil_fill, rounded_like
from .resizing import InterpolationMode, interpolation_name, pil_filter


def _inverse_affine(
    center: Sequence[float], angle: float, translate: Sequence[float], scale: float, shear: Sequence[float]
) -> list[float]:
    """The two rows of the map from a point of the result to its source."""
    turn, shear_x, shear_y = (math.radians(degrees) for degrees in (angle, *shear))
    a, c = math.cos(turn - shear_y) / math.cos(shear_y), math.sin(turn - shear_y) / math.cos(shear_y)
    b, d = -a * math.tan(shear_x) - math.sin(turn), -c * math.tan(shear_x) + math.cos(turn)
    x, y = -center[0] - translate[0], -center[1] - translate[1]
    rows = ((d / scale, -b / scale, center[0]), (-c / scale, a / scale, center[1]))
    return [value for p, q, origin in rows for value in (p, q, p * x + q * y + origin)]


def _pixel_centres(height: int, width: int, left: float = 0, top: float = 0) -> np.ndarray:
    """(x, y, 1) of each pixel."""
    x, y = np.meshgrid(np.arange(width) + 0.5 + left, np.arange(height) + 0.5 + top)
    return np.stack([x, y, np.ones_like(x)], -1).astype(np.float32)


def _sample_nearest(img: ms.Tensor, grid: np.ndarray, fill: Any) -> ms.Tensor:
    """A point between two pixels takes the even one, which `ops.grid_sample` does not."""
    height, width = img.shape[-2:]
    x, y = np.rint(((grid + 1) * (width / 2, height / 2) - 0.5).astype(np.float32)).astype(np.int64).transpose(2, 0, 1)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    sources = ms.Tensor(np.where(inside, y * width + x, 0))
    picked = ops.gather(img.reshape(*img.shape[:-2], -1), sources, img.ndim - 2)
    background = np.reshape(0 if fill is None else fill, (-1, 1, 1)[-img.ndim :])
    return ops.where(ms.Tensor(inside), picked, ms.Tensor(background, img.dtype))


def _sample(img: ms.Tensor, grid: np.ndarray, interpolation: Any, fill: Any) -> ms.Tensor:
    mode = interpolation_name(interpolation)
    if mode == "nearest":
        return _sample_nearest(img, grid, fill)
    if mode != "bilinear":
        raise ValueError(f"{mode} interpolation takes a PIL image, not a tensor")
    batch = in_floats(img).reshape(-1, *image_dimensions(img))
    points = ms.Tensor(np.repeat(grid[None], batch.shape[0], 0), batch.dtype)
    result = ops.grid_sample(batch, points, mode)
    if fill is not None:
        inside = ops.grid_sample(ops.ones_like(batch[:, :1]), points, mode)
        result = result * inside + (1 - inside) * ms.Tensor(np.reshape(fill, (1, -1, 1, 1)), batch.dtype)
    return rounded_like(result.reshape(*img.shape[:-2], *grid.shape[:2]), img)


def _affine_grid(matrix: list[float], height: int, width: int, new_height: int, new_width: int) -> np.ndarray:
    rows = np.array(matrix, np.float32).reshape(2, 3).T / np.array([width / 2, height / 2], np.float32)
    return _pixel_centres(new_height, new_width, -new_width / 2, -new_height / 2) @ rows


def _from_middle(center: Sequence[float] | None, height: int, width: int) -> tuple[float, float]:
    return (0, 0) if center is None else (center[0] - width / 2, center[1] - height / 2)


def image_affine(
    img: Any,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: Any,
    interpolation: Any = InterpolationMode.NEAREST,
    fill: Any = None,
    center: Sequence[float] | None = None,
) -> Any:
    if scale <= 0:
        raise ValueError(f"scale must be positive, but is {scale}")
    shear = (shear[0], shear[-1]) if isinstance(shear, (tuple, list)) else (shear, 0)
    _, height, width = image_dimensions(img)
    if isinstance(img, Image.Image):
        matrix = _inverse_affine(center or (width / 2, height / 2), angle, translate, scale, shear)
        colour = pil_fill(img, fill)
        return img.transform(img.size, Image.Transform.AFFINE, matrix, pil_filter(interpolation), fillcolor=colour)
    matrix = _inverse_affine(_from_middle(center, height, width), angle, translate, scale, shear)
    return _sample(img, _affine_grid(matrix, height, width, height, width), interpolation, fill)


def image_rotate(
    img: Any,
    angle: float,
    interpolation: Any = InterpolationMode.NEAREST,
    expand: bool = False,
    center: Any = None,
    fill: Any = None,
) -> Any:
    """Anticlockwise, in degrees."""
    _, height, width = image_dimensions(img)
    if isinstance(img, Image.Image):
        return img.rotate(angle, pil_filter(interpolation), expand, center, fillcolor=pil_fill(img, fill))
    matrix = _inverse_affine(_from_middle(center, height, width), -angle, (0, 0), 1, (0, 0))
    new_width, new_height = width, height
    if expand:
        corners = np.array([(x * width / 2, y * height / 2, 1) for x in (-1, 1) for y in (-1, 1)])
        moved = np.trunc((corners @ np.reshape(matrix, (2, 3)).T + (width / 2, height / 2)).round(8) * 1e4) / 1e4
        new_width, new_height = (np.ceil(moved.max(0)) - np.floor(moved.min(0))).astype(int)
    return _sample(img, _affine_grid(matrix, height, width, new_height, new_width), interpolation, fill)


def image_perspective(
    img: Any, startpoints: Any, endpoints: Any, interpolation: Any = InterpolationMode.BILINEAR, fill: Any = None
) -> Any:
    """Move four points, and the image with them."""
    equations = []
    for (u, v), (x, y) in zip(startpoints, endpoints):
        equations += [(x, y, 1, 0, 0, 0, -u * x, -u * y), (0, 0, 0, x, y, 1, -v * x, -v * y)]
    terms = np.linalg.solve(np.array(equations, float), np.ravel(startpoints)).astype(np.float32)
    _, height, width = image_dimensions(img)
    if isinstance(img, Image.Image):
        kind, colour = Image.Transform.PERSPECTIVE, pil_fill(img, fill)
        return img.transform(img.size, kind, terms.tolist(), pil_filter(interpolation), fillcolor=colour)
    points = _pixel_centres(height, width) @ np.append(terms, 1).reshape(3, 3).T
    return _sample(img, points[..., :2] / points[..., 2:] / (width / 2, height / 2) - 1, interpolation, fill)
