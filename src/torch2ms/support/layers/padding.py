"""Padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops

from ..widening import _blocks
from .base import Layer, per_axis


def _cropped(input: Tensor, sides: tuple[int, ...]) -> Tensor:
    for i in range(len(sides) // 2):
        before, after = max(-sides[2 * i], 0), max(-sides[2 * i + 1], 0)
        axis = input.ndim - 1 - i
        if before + after == input.shape[axis]:
            input = ops.zeros(input.shape[:axis] + (0,) + input.shape[axis + 1 :], input.dtype)
        elif before or after:
            input = input.narrow(axis, before, input.shape[axis] - before - after)
    return input


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: Any = None, *, fused: bool = True) -> Tensor:
    """`ops.pad` with sizes of any integer type, negative ones too, and with reflection in three axes."""
    sides = tuple([int(size) for size in pad])
    if mode == "constant":
        if sides and min(sides) < 0:  # the kernel crops correctly only the first time that it runs
            input, sides = _cropped(input, sides), tuple([max(size, 0) for size in sides])
        return ops.pad(input, sides, mode, value if value is None or isinstance(value, int) else float(value))
    if _blocks and _blocks[-1] is not None and (mode == "replicate" or (mode == "reflect" and len(sides) < 6)):
        input = input if input.dtype == ms.float64 or not ops.is_floating_point(input) else input.float()  # autocast
    if fused and (mode != "reflect" or len(sides) < 6):
        return ops.pad(input, sides, mode)
    for i in range(len(sides) // 2):  # padding the positions along an axis gives the positions to read
        positions = ops.arange(input.shape[-1 - i]).reshape(1, 1, -1)
        input = ops.gather(input, ops.pad(positions, sides[2 * i : 2 * i + 2], mode).reshape(-1), input.ndim - 1 - i)
    return input


class _Padding(Layer):
    _sides: int
    _mode = "constant"
    value: Any = None

    def __init__(self, padding: Any) -> None:
        super().__init__(padding=per_axis(padding, self._sides))

    def construct(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, self._mode, self.value, fused=self.fused)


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
