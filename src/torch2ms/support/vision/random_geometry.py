"""Random crops, warps and erasing. From a fresh seed, each makes the choices that torchvision makes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn

from ..data.draws import global_draws, normal_draws
from .cropping import height_and_width, image_crop, image_erase, image_pad, image_resized_crop
from .images import image_dimensions
from .resizing import InterpolationMode
from .warping import image_affine, image_perspective, image_rotate


def _angles(degrees: Any) -> list[float]:
    if np.ndim(degrees):
        return [float(angle) for angle in degrees]
    if degrees < 0:
        raise ValueError(f"a single angle must not be negative, but is {degrees}")
    return [-float(degrees), float(degrees)]


def _draw_sides(area: int, scale: Sequence[float], ratio: Sequence[float]) -> tuple[int, int]:
    """The sides of a rectangle; the first over the second lies in `ratio`."""
    part = area * global_draws.uniform(*scale)
    aspect = math.exp(global_draws.uniform(math.log(ratio[0]), math.log(ratio[1])))
    return round(math.sqrt(part * aspect)), round(math.sqrt(part / aspect))


def _draw_place(full_height: int, full_width: int, height: int, width: int) -> tuple[int, int, int, int]:
    top = global_draws.integer(0, full_height - height + 1)
    return top, global_draws.integer(0, full_width - width + 1), height, width


class RandomCrop(nn.Cell):
    def __init__(
        self, size: Any, padding: Any = None, pad_if_needed: bool = False, fill: Any = 0, padding_mode: str = "constant"
    ) -> None:
        super().__init__()
        self.size, self.padding, self.pad_if_needed = height_and_width(size), padding, pad_if_needed
        self.fill, self.padding_mode = fill, padding_mode

    @staticmethod
    def get_params(img: Any, output_size: Sequence[int]) -> tuple[int, int, int, int]:
        _, height, width = image_dimensions(img)
        if height < output_size[0] or width < output_size[1]:
            raise ValueError(f"the crop {output_size} is larger than the image, {(height, width)}")
        if (height, width) == tuple(output_size):
            return 0, 0, height, width
        return _draw_place(height, width, *output_size)

    def construct(self, img: Any) -> Any:
        if self.padding is not None:
            img = image_pad(img, self.padding, self.fill, self.padding_mode)
        _, height, width = image_dimensions(img)
        missing = max(self.size[1] - width, 0), max(self.size[0] - height, 0)
        if self.pad_if_needed and any(missing):
            img = image_pad(img, missing, self.fill, self.padding_mode)
        return image_crop(img, *self.get_params(img, self.size))


class RandomResizedCrop(nn.Cell):
    def __init__(
        self,
        size: Any,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.size, self.scale, self.ratio = height_and_width(size), scale, ratio
        self.interpolation, self.antialias = interpolation, antialias

    @staticmethod
    def get_params(img: Any, scale: Sequence[float], ratio: Sequence[float]) -> tuple[int, int, int, int]:
        _, full_height, full_width = image_dimensions(img)
        for _ in range(10):
            width, height = _draw_sides(full_height * full_width, scale, ratio)
            if 0 < width <= full_width and 0 < height <= full_height:
                return _draw_place(full_height, full_width, height, width)
        height = min(full_height, round(full_width / min(ratio)))
        width = min(full_width, round(full_height * max(ratio)))
        return (full_height - height) // 2, (full_width - width) // 2, height, width

    def construct(self, img: Any) -> Any:
        place = self.get_params(img, self.scale, self.ratio)
        return image_resized_crop(img, *place, self.size, self.interpolation, self.antialias)


class RandomRotation(nn.Cell):
    def __init__(
        self,
        degrees: Any,
        interpolation: Any = InterpolationMode.NEAREST,
        expand: bool = False,
        center: Any = None,
        fill: Any = 0,
    ) -> None:
        super().__init__()
        self.degrees, self.interpolation = _angles(degrees), interpolation
        self.expand, self.center, self.fill = expand, center, fill or 0

    @staticmethod
    def get_params(degrees: Sequence[float]) -> float:
        return global_draws.uniform(*degrees)

    def construct(self, img: Any) -> Any:
        return image_rotate(img, self.get_params(self.degrees), self.interpolation, self.expand, self.center, self.fill)


class RandomAffine(nn.Cell):
    def __init__(
        self,
        degrees: Any,
        translate: Any = None,
        scale: Any = None,
        shear: Any = None,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: Any = 0,
        center: Any = None,
    ) -> None:
        super().__init__()
        self.degrees, self.translate, self.scale = _angles(degrees), translate, scale
        self.shear = None if shear is None else _angles(shear)
        self.interpolation, self.fill, self.center = interpolation, fill or 0, center

    @staticmethod
    def get_params(degrees: Any, translate: Any, scale_ranges: Any, shears: Any, img_size: Any) -> tuple[Any, ...]:
        uniform = global_draws.uniform
        angle = uniform(*degrees)
        shift = [round(uniform(-part * side, part * side)) for part, side in zip(translate or (), img_size)]
        scale = uniform(*scale_ranges) if scale_ranges else 1.0
        shear_x = uniform(*shears[:2]) if shears else 0.0
        shear_y = uniform(*shears[2:]) if shears and len(shears) == 4 else 0.0
        return angle, tuple(shift or (0, 0)), scale, (shear_x, shear_y)

    def construct(self, img: Any) -> Any:
        _, height, width = image_dimensions(img)
        angle, shift, scale, shear = self.get_params(
            self.degrees, self.translate, self.scale, self.shear, [width, height]
        )
        return image_affine(img, angle, shift, scale, shear, self.interpolation, self.fill, self.center)


class RandomPerspective(nn.Cell):
    def __init__(
        self,
        distortion_scale: float = 0.5,
        p: float = 0.5,
        interpolation: Any = InterpolationMode.BILINEAR,
        fill: Any = 0,
    ) -> None:
        super().__init__()
        self.distortion_scale, self.p, self.interpolation, self.fill = distortion_scale, p, interpolation, fill or 0

    @staticmethod
    def get_params(width: int, height: int, distortion_scale: float) -> tuple[list[list[int]], list[list[int]]]:
        def moved(edge: int, side: int) -> int:
            reach = int(distortion_scale * (side // 2))
            return max(edge - reach, 0) + global_draws.integer(0, reach + 1)

        corners = [[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]]
        return corners, [[moved(x, width), moved(y, height)] for x, y in corners]

    def construct(self, img: Any) -> Any:
        _, height, width = image_dimensions(img)
        if global_draws.uniform() >= self.p:
            return img
        return image_perspective(
            img, *self.get_params(width, height, self.distortion_scale), self.interpolation, self.fill
        )


class RandomErasing(nn.Cell):
    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
    ) -> None:
        super().__init__()
        self.p, self.scale, self.ratio, self.value, self.inplace = p, scale, ratio, value, inplace

    def construct(self, img: ms.Tensor) -> ms.Tensor:
        if global_draws.uniform() >= self.p:
            return img
        channels, full_height, full_width = image_dimensions(img)
        for _ in range(10):
            height, width = _draw_sides(full_height * full_width, self.scale, self.ratio)
            if height < full_height and width < full_width:
                is_noise = isinstance(self.value, str)
                patch = (
                    normal_draws(global_draws, (channels, height, width))
                    if is_noise
                    else np.reshape(self.value, (-1, 1, 1))
                )
                return image_erase(img, *_draw_place(full_height, full_width, height, width), patch, self.inplace)
        return img
