"""The networks by name."""

from __future__ import annotations

from typing import Any

from mindspore import nn

from ..errors import unsupported
from .mobilenet import mobilenet_v2, mobilenet_v3_large, mobilenet_v3_small
from .resnet import (
    resnet18,
    resnet34,
    resnet50,
    resnet101,
    resnet152,
    resnext50_32x4d,
    resnext101_32x8d,
    resnext101_64x4d,
    wide_resnet50_2,
    wide_resnet101_2,
)
from .vgg import alexnet, vgg11, vgg11_bn, vgg13, vgg13_bn, vgg16, vgg16_bn, vgg19, vgg19_bn


class _Networks(dict):
    def __missing__(self, name: str) -> Any:
        unsupported("TM102", f"A port has no network {name!r}. It has {', '.join(sorted(self))}.")


VISION_MODELS = _Networks(
    alexnet=alexnet,
    mobilenet_v2=mobilenet_v2,
    mobilenet_v3_large=mobilenet_v3_large,
    mobilenet_v3_small=mobilenet_v3_small,
    resnet101=resnet101,
    resnet152=resnet152,
    resnet18=resnet18,
    resnet34=resnet34,
    resnet50=resnet50,
    resnext101_32x8d=resnext101_32x8d,
    resnext101_64x4d=resnext101_64x4d,
    resnext50_32x4d=resnext50_32x4d,
    vgg11=vgg11,
    vgg11_bn=vgg11_bn,
    vgg13=vgg13,
    vgg13_bn=vgg13_bn,
    vgg16=vgg16,
    vgg16_bn=vgg16_bn,
    vgg19=vgg19,
    vgg19_bn=vgg19_bn,
    wide_resnet101_2=wide_resnet101_2,
    wide_resnet50_2=wide_resnet50_2,
)


def get_vision_model(name: str, **config: Any) -> nn.Cell:
    return VISION_MODELS[name.lower()](**config)
