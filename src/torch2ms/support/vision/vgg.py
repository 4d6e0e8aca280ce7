"""VGG and AlexNet, under the attribute names of the published weights."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..inplace import copy_into
from ..layers.batch_norm import BatchNorm2d
from ..layers.convolution import Conv2d
from ..layers.dropout import Dropout
from ..layers.linear import Linear
from ..layers.pooling import MaxPool2d
from ..layers.pooling_variants import AdaptiveAvgPool2d
from ..modules.containers import Sequential
from .blocks import initialise_network
from .published import (
    AlexNet_Weights,
    VGG11_BN_Weights,
    VGG11_Weights,
    VGG13_BN_Weights,
    VGG13_Weights,
    VGG16_BN_Weights,
    VGG16_Weights,
    VGG19_BN_Weights,
    VGG19_Weights,
    build_published,
)


class ReLUInPlace(nn.ReLU):
    """Overwrites its input, as in torchvision: a feature kept from the convolution before it is rectified too."""

    inplace = True
    torch_class_name = "ReLU"

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return copy_into(x, ops.relu(x), record=True) if self.inplace else ops.relu(x)


class VGG(nn.Cell):
    def __init__(
        self, features: nn.Cell, num_classes: int = 1000, init_weights: bool = True, dropout: float = 0.5
    ) -> None:
        super().__init__()
        self.features = features
        self.avgpool = AdaptiveAvgPool2d((7, 7))
        self.classifier = Sequential(
            *(Linear(512 * 7 * 7, 4096), nn.ReLU(), Dropout(dropout)),
            *(Linear(4096, 4096), nn.ReLU(), Dropout(dropout)),
            Linear(4096, num_classes),
        )
        if init_weights:
            initialise_network(self)
        self.training = True

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(start_dim=1))


def vgg_layers(cfg: Sequence[Any], batch_norm: bool = False) -> Sequential:
    """A number is a convolution of that width, and "M" a pooling."""
    layers: list[nn.Cell] = []
    channels = 3
    for entry in cfg:
        if entry == "M":
            layers.append(MaxPool2d(2, 2))
            continue
        norm = [BatchNorm2d(entry)] if batch_norm else []
        layers += [Conv2d(channels, entry, 3, padding=1), *norm, ReLUInPlace()]
        channels = entry
    return Sequential(*layers)


def _vgg(depths: Sequence[int], batch_norm: bool, **options: Any) -> VGG:
    plan = [entry for width, depth in zip((64, 128, 256, 512, 512), depths) for entry in [*[width] * depth, "M"]]
    return VGG(vgg_layers(plan, batch_norm), **options)


class AlexNet(nn.Cell):
    def __init__(self, num_classes: int = 1000, dropout: float = 0.5) -> None:
        super().__init__()
        self.features = Sequential(
            *(Conv2d(3, 64, 11, stride=4, padding=2), ReLUInPlace(), MaxPool2d(3, 2)),
            *(Conv2d(64, 192, 5, padding=2), ReLUInPlace(), MaxPool2d(3, 2)),
            *(Conv2d(192, 384, 3, padding=1), ReLUInPlace()),
            *(Conv2d(384, 256, 3, padding=1), ReLUInPlace()),
            *(Conv2d(256, 256, 3, padding=1), ReLUInPlace(), MaxPool2d(3, 2)),
        )
        self.avgpool = AdaptiveAvgPool2d((6, 6))
        self.classifier = Sequential(
            *(Dropout(dropout), Linear(256 * 6 * 6, 4096), nn.ReLU()),
            *(Dropout(dropout), Linear(4096, 4096), nn.ReLU()),
            Linear(4096, num_classes),
        )
        self.training = True

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(start_dim=1))


def vgg11(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(_vgg, (1, 1, 2, 2, 2), False), VGG11_Weights, weights, progress, kwargs)


def vgg11_bn(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(_vgg, (1, 1, 2, 2, 2), True), VGG11_BN_Weights, weights, progress, kwargs)


def vgg13(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(_vgg, (2, 2, 2, 2, 2), False), VGG13_Weights, weights, progress, kwargs)


def vgg13_bn(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(_vgg, (2, 2, 2, 2, 2), True), VGG13_BN_Weights, weights, progress, kwargs)


def vgg16(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(_vgg, (2, 2, 3, 3, 3), False), VGG16_Weights, weights, progress, kwargs)


def vgg16_bn(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(_vgg, (2, 2, 3, 3, 3), True), VGG16_BN_Weights, weights, progress, kwargs)


def vgg19(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(_vgg, (2, 2, 4, 4, 4), False), VGG19_Weights, weights, progress, kwargs)


def vgg19_bn(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(_vgg, (2, 2, 4, 4, 4), True), VGG19_BN_Weights, weights, progress, kwargs)


def alexnet(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(AlexNet, AlexNet_Weights, weights, progress, kwargs)
