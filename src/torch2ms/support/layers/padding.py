"""Padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mindspore import Tensor, nn, ops

from .base import Layer, per_axis


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: Any = None) -> Tensor:
    """`ops.pad` with sizes of any integer type, and with reflection in three axes."""
    sides = tuple([int(size) for size in pad])
    if mode == "constant":
        return ops.pad(input, sides, mode, value if value is None or isinstance(value, int) else float(value))
    if mode != "reflect" or len(sides) < 6:
        return ops.pad(input, sides, mode)
    depth, height, width = input.shape[-3:]
    planes = ops.pad(input.reshape(-1, depth, height, width), sides[:4], mode)
    columns = ops.pad(planes.reshape(planes.shape[0], depth, -1), (0, 0) + sides[4:], mode)
    return columns.reshape(input.shape[:-3] + columns.shape[1:2] + planes.shape[2:])


class _Padding(Layer):
    _sides: int
    _mode = "constant"
    value: Any = None

    def __init__(self, padding: Any) -> None:
        super().__init__(padding=per_axis(padding, self._sides))

    def construct(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, self._mode, self.value)


class _ConstantPadding(_Padding):
    def __init__(self, padding: Any, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ConstantPad1d(_ConstantPadding, nn.ConstantPad1d):
    _sides = 2


class ConstantPad2d(_ConstantPadding, nn.ConstantPad2d):
    _sides = 4


class ConstantPad3d(_ConstantPadding, nn.ConstantPad3d):
    _sides = 6


class ZeroPad1d(_Padding):
    _sides, value = 2, 0.0


class ZeroPad2d(_Padding, nn.ZeroPad2d):
    _sides, value = 4, 0.0


class ZeroPad3d(_Padding):
    _sides, value = 6, 0.0


class ReflectionPad1d(_Padding, nn.ReflectionPad1d):
    _sides, _mode = 2, "reflect"


class ReflectionPad2d(_Padding, nn.ReflectionPad2d):
    _sides, _mode = 4, "reflect"


class ReflectionPad3d(_Padding, nn.ReflectionPad3d):
    _sides, _mode = 6, "reflect"


class ReplicationPad1d(_Padding, nn.ReplicationPad1d):
    _sides, _mode = 2, "replicate"


class ReplicationPad2d(_Padding, nn.ReplicationPad2d):
    _sides, _mode = 4, "replicate"


class ReplicationPad3d(_Padding, nn.ReplicationPad3d):
    _sides, _mode = 6, "replicate"


class CircularPad1d(_Padding):
    _sides, _mode = 2, "circular"


class CircularPad2d(_Padding):
    _sides, _mode = 4, "circular"


class CircularPad3d(_Padding):
    _sides, _mode = 6, "circular"
