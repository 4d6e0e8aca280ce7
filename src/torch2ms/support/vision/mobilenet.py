"""MobileNet V2 and V3, under the attribute names of the published weights."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import mindspore as ms
from mindspore import nn

from ..layers.batch_norm import BatchNorm2d
from ..layers.convolution import Conv2d
from ..layers.dropout import Dropout
from ..layers.linear import Linear
from ..layers.pooling_variants import AdaptiveAvgPool2d
from ..modules.containers import Sequential
from .blocks import Conv2dNormActivation, SqueezeExcitation, initialise_network
from .published import MobileNet_V2_Weights, MobileNet_V3_Large_Weights, MobileNet_V3_Small_Weights, build_published

#: Expansion, channels, blocks and stride of each stage.
_STAGES = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))

#: Kernel, expanded channels, channels, squeeze-and-excitation, hard swish and stride of each block.
_LARGE = (
    (3, 16, 16, 0, 0, 1), (3, 64, 24, 0, 0, 2), (3, 72, 24, 0, 0, 1), (5, 72, 40, 1, 0, 2), (5, 120, 40, 1, 0, 1),
    (5, 120, 40, 1, 0, 1), (3, 240, 80, 0, 1, 2), (3, 200, 80, 0, 1, 1), (3, 184, 80, 0, 1, 1), (3, 184, 80, 0, 1, 1),
    (3, 480, 112, 1, 1, 1), (3, 672, 112, 1, 1, 1), (5, 672, 160, 1, 1, 2), (5, 960, 160, 1, 1, 1),
    (5, 960, 160, 1, 1, 1),
)  # fmt: skip
_SMALL = (
    (3, 16, 16, 1, 0, 2), (3, 72, 24, 0, 0, 2), (3, 88, 24, 0, 0, 1), (5, 96, 40, 1, 1, 2), (5, 240, 40, 1, 1, 1),
    (5, 240, 40, 1, 1, 1), (5, 120, 48, 1, 1, 1), (5, 144, 48, 1, 1, 1), (5, 288, 96, 1, 1, 2), (5, 576, 96, 1, 1, 1),
    (5, 576, 96, 1, 1, 1),
)  # fmt: skip


def _rounded_width(channels: float, step: int = 8) -> int:
    """The nearest multiple of `step` that loses at most a tenth."""
    nearest = max(step, int(channels + step / 2) // step * step)
    return nearest if nearest >= 0.9 * channels else nearest + step


class InvertedResidual(nn.Cell):
    def __init__(self, inp: int, oup: int, stride: int, expand_ratio: float, norm_layer: Any = None) -> None:
        super().__init__()
        norm, hidden = norm_layer or BatchNorm2d, round(inp * expand_ratio)
        unit = partial(Conv2dNormActivation, norm_layer=norm, activation_layer=nn.ReLU6)
        self.conv = Sequential(
            *([] if expand_ratio == 1 else [unit(inp, hidden, 1)]),
            unit(hidden, hidden, stride=stride, groups=hidden),
            Conv2d(hidden, oup, 1, bias=False),
            norm(oup),
        )
        self.stride, self.out_channels, self.use_res_connect = stride, oup, stride == 1 and inp == oup
        self.training = True

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(nn.Cell):
    def __init__(
        self,
        num_classes: int = 1000,
        width_mult: float = 1.0,
        inverted_residual_setting: Any = None,
        round_nearest: int = 8,
        block: Any = None,
        norm_layer: Any = None,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        block, norm = block or InvertedResidual, norm_layer or BatchNorm2d
        unit = partial(Conv2dNormActivation, norm_layer=norm, activation_layer=nn.ReLU6)
        inputs = _rounded_width(32 * width_mult, round_nearest)
        layers = [unit(3, inputs, stride=2)]
        for expansion, channels, count, stride in inverted_residual_setting or _STAGES:
            outputs = _rounded_width(channels * width_mult, round_nearest)
            for step in [stride] + [1] * (count - 1):
                layers.append(block(inputs, outputs, step, expand_ratio=expansion, norm_layer=norm))
                inputs = outputs
        self.last_channel = _rounded_width(1280 * max(1.0, width_mult), round_nearest)
        self.features = Sequential(*layers, unit(inputs, self.last_channel, 1))
        self.classifier = Sequential(Dropout(dropout), Linear(self.last_channel, num_classes))
        initialise_network(self)
        self.training = True

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return self.classifier(self.features(x).mean((2, 3)))


class _ExcitedResidual(nn.Cell):
    def __init__(self, inputs: int, plan: Sequence[int], width_mult: float, norm: Any) -> None:
        super().__init__()
        kernel, hidden, outputs, is_excited, is_hard, stride = plan
        hidden, outputs = _rounded_width(hidden * width_mult), _rounded_width(outputs * width_mult)
        unit = partial(Conv2dNormActivation, norm_layer=norm, activation_layer=nn.HSwish if is_hard else nn.ReLU)
        layers = [] if hidden == inputs else [unit(inputs, hidden, 1)]
        layers.append(unit(hidden, hidden, kernel, stride, groups=hidden))
        if is_excited:
            layers.append(SqueezeExcitation(hidden, _rounded_width(hidden // 4), scale_activation=nn.HSigmoid))
        self.block = Sequential(*layers, unit(hidden, outputs, 1, activation_layer=None))
        self.out_channels, self.use_res_connect = outputs, stride == 1 and inputs == outputs
        self.training = True

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return x + self.block(x) if self.use_res_connect else self.block(x)


class MobileNetV3(nn.Cell):
    def __init__(
        self,
        plans: Sequence[Sequence[int]],
        last_channel: int,
        num_classes: int = 1000,
        width_mult: float = 1.0,
        norm_layer: Any = None,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        norm = norm_layer or partial(BatchNorm2d, eps=0.001, momentum=0.01)
        unit = partial(Conv2dNormActivation, norm_layer=norm, activation_layer=nn.HSwish)
        layers: list[Any] = [unit(3, _rounded_width(16 * width_mult), stride=2)]
        for plan in plans:
            layers.append(_ExcitedResidual(layers[-1].out_channels, plan, width_mult, norm))
        channels, hidden = layers[-1].out_channels, _rounded_width(last_channel * width_mult)
        self.features = Sequential(*layers, unit(channels, 6 * channels, 1))
        self.avgpool = AdaptiveAvgPool2d(1)
        self.classifier = Sequential(
            Linear(6 * channels, hidden), nn.HSwish(), Dropout(dropout), Linear(hidden, num_classes)
        )
        initialise_network(self)
        self.training = True

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(start_dim=1))


def mobilenet_v2(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(MobileNetV2, MobileNet_V2_Weights, weights, progress, kwargs)


def mobilenet_v3_large(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(MobileNetV3, _LARGE, 1280), MobileNet_V3_Large_Weights, weights, progress, kwargs)


def mobilenet_v3_small(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(MobileNetV3, _SMALL, 1024), MobileNet_V3_Small_Weights, weights, progress, kwargs)
