"""The published weight files of torchvision's networks."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import nn

from ..checkpoint.hub import load_state_dict_from_url
from ..errors import unsupported
from ..modules.state import load_state_dict
from .images import convert_image_dtype, pil_to_tensor
from .transforms import CenterCrop, Compose, Normalize, Resize


def _as_floats(img: Any) -> ms.Tensor:
    return convert_image_dtype(img if isinstance(img, ms.Tensor) else pil_to_tensor(img))


class PublishedWeights(enum.Enum):
    """A file, and the size to which images were scaled before their centre was cropped."""

    def __init__(self, file: str, resize_size: int) -> None:
        self.url = f"https://download.pytorch.org/models/{file}"
        self.resize_size = resize_size

    @property
    def meta(self) -> Any:
        unsupported("TM102", "A port has no `meta` for published weights. Save what you need from PyTorch as JSON.")

    def get_state_dict(self, progress: bool = True, check_hash: bool = False) -> dict[str, ms.Tensor]:
        return load_state_dict_from_url(self.url, progress=progress, check_hash=check_hash)

    def transforms(self, antialias: bool | None = True) -> Compose:
        normalize = Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        return Compose([Resize(self.resize_size, antialias=antialias), CenterCrop(224), _as_floats, normalize])


def build_published(
    build: Callable[..., nn.Cell], choices: Any, weights: Any, progress: bool, options: dict[str, Any]
) -> nn.Cell:
    """Build a network and load `weights`: a member of `choices`, its name, or None."""
    if options.pop("pretrained", False) or weights is True:
        weights = choices.IMAGENET1K_V1
    if not weights:
        return build(**options)
    if isinstance(weights, str):
        weights = choices[weights.rpartition(".")[2]]
    if not isinstance(weights, choices) or options.get("num_classes", 1000) != 1000:
        raise ValueError(f"{weights} does not fit: this network takes {choices.__name__}, with 1000 classes")
    network = build(**options)
    load_state_dict(network, weights.get_state_dict(progress, check_hash=True))
    return network


class AlexNet_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "alexnet-owt-7be5be79.pth", 256


class MobileNet_V2_Weights(PublishedWeights):
    IMAGENET1K_V1 = "mobilenet_v2-b0353104.pth", 256
    IMAGENET1K_V2 = DEFAULT = "mobilenet_v2-7ebf99e0.pth", 232


class MobileNet_V3_Large_Weights(PublishedWeights):
    IMAGENET1K_V1 = "mobilenet_v3_large-8738ca79.pth", 256
    IMAGENET1K_V2 = DEFAULT = "mobilenet_v3_large-5c1a4163.pth", 232


class MobileNet_V3_Small_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "mobilenet_v3_small-047dcff4.pth", 256


class ResNet18_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "resnet18-f37072fd.pth", 256


class ResNet34_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "resnet34-b627a593.pth", 256


class ResNet50_Weights(PublishedWeights):
    IMAGENET1K_V1 = "resnet50-0676ba61.pth", 256
    IMAGENET1K_V2 = DEFAULT = "resnet50-11ad3fa6.pth", 232


class ResNet101_Weights(PublishedWeights):
    IMAGENET1K_V1 = "resnet101-63fe2227.pth", 256
    IMAGENET1K_V2 = DEFAULT = "resnet101-cd907fc2.pth", 232


class ResNet152_Weights(PublishedWeights):
    IMAGENET1K_V1 = "resnet152-394f9c45.pth", 256
    IMAGENET1K_V2 = DEFAULT = "resnet152-f82ba261.pth", 232


class ResNeXt50_32X4D_Weights(PublishedWeights):
    IMAGENET1K_V1 = "resnext50_32x4d-7cdf4587.pth", 256
    IMAGENET1K_V2 = DEFAULT = "resnext50_32x4d-1a0047aa.pth", 232


class ResNeXt101_32X8D_Weights(PublishedWeights):
    IMAGENET1K_V1 = "resnext101_32x8d-8ba56ff5.pth", 256
    IMAGENET1K_V2 = DEFAULT = "resnext101_32x8d-110c445d.pth", 232


class ResNeXt101_64X4D_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "resnext101_64x4d-173b62eb.pth", 232


class Wide_ResNet50_2_Weights(PublishedWeights):
    IMAGENET1K_V1 = "wide_resnet50_2-95faca4d.pth", 256
    IMAGENET1K_V2 = DEFAULT = "wide_resnet50_2-9ba9bcbe.pth", 232


class Wide_ResNet101_2_Weights(PublishedWeights):
    IMAGENET1K_V1 = "wide_resnet101_2-32ee1156.pth", 256
    IMAGENET1K_V2 = DEFAULT = "wide_resnet101_2-d733dc28.pth", 232


class VGG11_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "vgg11-8a719046.pth", 256


class VGG11_BN_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "vgg11_bn-6002323d.pth", 256


class VGG13_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "vgg13-19584684.pth", 256


class VGG13_BN_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "vgg13_bn-abd245e5.pth", 256


class VGG16_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "vgg16-397923af.pth", 256


class VGG16_BN_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "vgg16_bn-6c64b313.pth", 256


class VGG19_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "vgg19-dcbb9e9d.pth", 256


class VGG19_BN_Weights(PublishedWeights):
    IMAGENET1K_V1 = DEFAULT = "vgg19_bn-c79401a0.pth", 256
