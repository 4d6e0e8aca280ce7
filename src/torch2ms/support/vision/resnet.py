"""ResNet, ResNeXt and Wide ResNet, under the attribute names of the published weights."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import mindspore as ms
from mindspore import nn

from ..inplace import copy_into
from ..internals import _has_forward_hook
from ..layers.batch_norm import BatchNorm2d
from ..layers.convolution import Conv2d
from ..layers.linear import Linear
from ..layers.pooling import MaxPool2d
from ..layers.pooling_variants import AdaptiveAvgPool2d
from ..modules.attributes import get_torch_attribute
from ..modules.containers import Sequential
from ..modules.init import init_kaiming_normal, init_zeros
from ..modules.members import modules
from .published import (
    ResNet18_Weights,
    ResNet34_Weights,
    ResNet50_Weights,
    ResNet101_Weights,
    ResNet152_Weights,
    ResNeXt50_32X4D_Weights,
    ResNeXt101_32X8D_Weights,
    ResNeXt101_64X4D_Weights,
    Wide_ResNet50_2_Weights,
    Wide_ResNet101_2_Weights,
    build_published,
)


def conv3x3(in_planes: int, out_planes: int, stride: int = 1, groups: int = 1, dilation: int = 1) -> Conv2d:
    return Conv2d(in_planes, out_planes, 3, stride, padding=dilation, dilation=dilation, groups=groups, bias=False)


def conv1x1(in_planes: int, out_planes: int, stride: int = 1) -> Conv2d:
    return Conv2d(in_planes, out_planes, 1, stride, bias=False)


def _rectified(relu: nn.Cell, norm: nn.Cell, output: ms.Tensor, shortcut: ms.Tensor | None = None) -> ms.Tensor:
    """torchvision adds and rectifies in place, which shows in the `output` of `norm` if a hook has kept it."""
    result = relu(output if shortcut is None else output + shortcut)
    return copy_into(output, result, record=True) if _has_forward_hook(norm) else result


class BasicBlock(nn.Cell):
    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Cell | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Any = None,
    ) -> None:
        super().__init__()
        norm = norm_layer or BatchNorm2d
        if (groups, base_width, dilation) != (1, 64, 1):
            raise (NotImplementedError if dilation > 1 else ValueError)("BasicBlock has no groups, width or dilation")
        self.conv1, self.bn1 = conv3x3(inplanes, planes, stride), norm(planes)
        self.relu = nn.ReLU()
        self.conv2, self.bn2 = conv3x3(planes, planes), norm(planes)
        self.downsample, self.stride = downsample, stride
        self.training = True

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        residual = self.bn2(self.conv2(_rectified(self.relu, self.bn1, self.bn1(self.conv1(x)))))
        return _rectified(self.relu, self.bn2, residual, x if self.downsample is None else self.downsample(x))


class Bottleneck(nn.Cell):
    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Cell | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Any = None,
    ) -> None:
        super().__init__()
        norm = norm_layer or BatchNorm2d
        width, outputs = planes * base_width // 64 * groups, planes * self.expansion
        self.conv1, self.bn1 = conv1x1(inplanes, width), norm(width)
        self.conv2, self.bn2 = conv3x3(width, width, stride, groups, dilation), norm(width)
        self.conv3, self.bn3 = conv1x1(width, outputs), norm(outputs)
        self.relu = nn.ReLU()
        self.downsample, self.stride = downsample, stride
        self.training = True

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        residual = _rectified(self.relu, self.bn1, self.bn1(self.conv1(x)))
        residual = self.bn3(self.conv3(_rectified(self.relu, self.bn2, self.bn2(self.conv2(residual)))))
        return _rectified(self.relu, self.bn3, residual, x if self.downsample is None else self.downsample(x))


class ResNet(nn.Cell):
    def __init__(
        self,
        block: Any,
        layers: Sequence[int],
        num_classes: int = 1000,
        zero_init_residual: bool = False,
        groups: int = 1,
        width_per_group: int = 64,
        replace_stride_with_dilation: Sequence[bool] | None = None,
        norm_layer: Any = None,
    ) -> None:
        super().__init__()
        self._norm_layer = norm_layer or BatchNorm2d
        self.inplanes, self.dilation, self.groups, self.base_width = 64, 1, groups, width_per_group
        dilate2, dilate3, dilate4 = replace_stride_with_dilation or (False, False, False)
        self.conv1, self.bn1 = Conv2d(3, 64, 7, stride=2, padding=3, bias=False), self._norm_layer(64)
        self.relu = nn.ReLU()
        self.maxpool = MaxPool2d(3, stride=2, padding=1)
        self.layer1 = self._make_layer(block, 64, layers[0])
        self.layer2 = self._make_layer(block, 128, layers[1], stride=2, dilate=dilate2)
        self.layer3 = self._make_layer(block, 256, layers[2], stride=2, dilate=dilate3)
        self.layer4 = self._make_layer(block, 512, layers[3], stride=2, dilate=dilate4)
        self.avgpool = AdaptiveAvgPool2d((1, 1))
        self.fc = Linear(512 * block.expansion, num_classes)
        for cell in modules(self):
            if isinstance(cell, nn.Conv2d):
                init_kaiming_normal(cell.weight, mode="fan_out", nonlinearity="relu")
            elif zero_init_residual and isinstance(cell, (BasicBlock, Bottleneck)):
                scale = get_torch_attribute(cell.bn3 if isinstance(cell, Bottleneck) else cell.bn2, "weight")
                if scale is not None:
                    init_zeros(scale)
        self.training = True

    def _make_layer(self, block: Any, planes: int, blocks: int, stride: int = 1, dilate: bool = False) -> Sequential:
        inputs, outputs, first_dilation = self.inplanes, planes * block.expansion, self.dilation
        if dilate:
            self.dilation, stride = self.dilation * stride, 1
        shortcut = None
        if stride != 1 or inputs != outputs:
            shortcut = Sequential(conv1x1(inputs, outputs, stride), self._norm_layer(outputs))
        self.inplanes = outputs
        first = block(inputs, planes, stride, shortcut, self.groups, self.base_width, first_dilation, self._norm_layer)
        shared = {"groups": self.groups, "base_width": self.base_width, "norm_layer": self._norm_layer}
        return Sequential(first, *(block(outputs, planes, dilation=self.dilation, **shared) for _ in range(blocks - 1)))

    def _forward_impl(self, x: ms.Tensor) -> ms.Tensor:
        x = self.maxpool(_rectified(self.relu, self.bn1, self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(self.avgpool(x).flatten(start_dim=1))

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return self._forward_impl(x)


def resnet18(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(ResNet, BasicBlock, [2, 2, 2, 2]), ResNet18_Weights, weights, progress, kwargs)


def resnet34(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(ResNet, BasicBlock, [3, 4, 6, 3]), ResNet34_Weights, weights, progress, kwargs)


def resnet50(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(ResNet, Bottleneck, [3, 4, 6, 3]), ResNet50_Weights, weights, progress, kwargs)


def resnet101(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(ResNet, Bottleneck, [3, 4, 23, 3]), ResNet101_Weights, weights, progress, kwargs)


def resnet152(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(partial(ResNet, Bottleneck, [3, 8, 36, 3]), ResNet152_Weights, weights, progress, kwargs)


def resnext50_32x4d(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(
        partial(ResNet, Bottleneck, [3, 4, 6, 3], groups=32, width_per_group=4),
        ResNeXt50_32X4D_Weights,
        weights,
        progress,
        kwargs,
    )


def resnext101_32x8d(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(
        partial(ResNet, Bottleneck, [3, 4, 23, 3], groups=32, width_per_group=8),
        ResNeXt101_32X8D_Weights,
        weights,
        progress,
        kwargs,
    )


def resnext101_64x4d(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(
        partial(ResNet, Bottleneck, [3, 4, 23, 3], groups=64, width_per_group=4),
        ResNeXt101_64X4D_Weights,
        weights,
        progress,
        kwargs,
    )


def wide_resnet50_2(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(
        partial(ResNet, Bottleneck, [3, 4, 6, 3], width_per_group=128),
        Wide_ResNet50_2_Weights,
        weights,
        progress,
        kwargs,
    )


def wide_resnet101_2(weights: Any = None, progress: bool = True, **kwargs: Any) -> nn.Cell:
    return build_published(
        partial(ResNet, Bottleneck, [3, 4, 23, 3], width_per_group=128),
        Wide_ResNet101_2_Weights,
        weights,
        progress,
        kwargs,
    )
