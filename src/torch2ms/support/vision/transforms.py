"""The transforms that draw no random numbers. All take PIL images and tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import mindspore as ms
from mindspore import nn

from .colours import image_to_grayscale
from .cropping import height_and_width, image_center_crop, image_five_crop, image_pad, image_ten_crop
from .images import convert_image_dtype, image_normalize, image_to_tensor, pil_to_tensor, to_pil_image
from .resizing import InterpolationMode, image_resize


class Compose:
    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img

    def __repr__(self) -> str:
        return f"Compose({', '.join(type(transform).__name__ for transform in self.transforms)})"


class Lambda:
    def __init__(self, lambd: Callable[[Any], Any]) -> None:
        self.lambd = lambd

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)


class ToTensor:
    def __call__(self, pic: Any) -> ms.Tensor:
        return image_to_tensor(pic)


class PILToTensor:
    def __call__(self, pic: Any) -> ms.Tensor:
        return pil_to_tensor(pic)


class ToPILImage:
    def __init__(self, mode: str | None = None) -> None:
        self.mode = mode

    def __call__(self, pic: Any) -> Any:
        return to_pil_image(pic, self.mode)


class ConvertImageDtype(nn.Cell):
    def __init__(self, dtype: Any) -> None:
        super().__init__()
        self.dtype = dtype

    def construct(self, image: ms.Tensor) -> ms.Tensor:
        return convert_image_dtype(image, self.dtype)


class Normalize(nn.Cell):
    def __init__(self, mean: Any, std: Any, inplace: bool = False) -> None:
        super().__init__()
        self.mean, self.std, self.inplace = mean, std, inplace

    def construct(self, tensor: ms.Tensor) -> ms.Tensor:
        return image_normalize(tensor, self.mean, self.std, self.inplace)


class Resize(nn.Cell):
    def __init__(
        self,
        size: Any,
        interpolation: Any = InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.size, self.interpolation, self.max_size, self.antialias = size, interpolation, max_size, antialias

    def construct(self, img: Any) -> Any:
        return image_resize(img, self.size, self.interpolation, self.max_size, self.antialias)


class CenterCrop(nn.Cell):
    def __init__(self, size: Any) -> None:
        super().__init__()
        self.size = height_and_width(size)

    def construct(self, img: Any) -> Any:
        return image_center_crop(img, self.size)


class FiveCrop(nn.Cell):
    def __init__(self, size: Any) -> None:
        super().__init__()
        self.size = height_and_width(size)

    def construct(self, img: Any) -> tuple[Any, ...]:
        return image_five_crop(img, self.size)


class TenCrop(nn.Cell):
    def __init__(self, size: Any, vertical_flip: bool = False) -> None:
        super().__init__()
        self.size, self.vertical_flip = height_and_width(size), vertical_flip

    def construct(self, img: Any) -> tuple[Any, ...]:
        return image_ten_crop(img, self.size, self.vertical_flip)


class Pad(nn.Cell):
    def __init__(self, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> None:
        super().__init__()
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def construct(self, img: Any) -> Any:
        return image_pad(img, self.padding, self.fill, self.padding_mode)


class Grayscale(nn.Cell):
    def __init__(self, num_output_channels: int = 1) -> None:
        super().__init__()
        self.num_output_channels = num_output_channels

    def construct(self, img: Any) -> Any:
        return image_to_grayscale(img, self.num_output_channels)
