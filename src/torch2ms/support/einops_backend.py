"""einops on MindSpore's tensors. Importing this module is enough: einops finds every subclass of its backend."""

from __future__ import annotations

import importlib.util
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from .tensors.einsum import einsum

# A library may use einops only in a part that the program never reaches.
_is_installed = importlib.util.find_spec("einops") is not None
_Backend: Any = importlib.import_module("einops._backends").AbstractBackend if _is_installed else object


class _MindSporeBackend(_Backend):
    framework_name = "mindspore"

    def is_appropriate_type(self, tensor: Any) -> bool:
        return isinstance(tensor, ms.Tensor)

    def is_float_type(self, x: ms.Tensor) -> bool:
        return x.is_floating_point()

    def reshape(self, x: ms.Tensor, shape: Any) -> ms.Tensor:
        return x.reshape(tuple(map(int, shape)))

    def transpose(self, x: ms.Tensor, axes: Any) -> ms.Tensor:
        return x.permute(tuple(axes))

    def reduce(self, x: ms.Tensor, operation: str, axes: Any) -> ms.Tensor:
        return getattr(x, {"max": "amax", "min": "amin"}.get(operation, operation))(tuple(axes))

    def stack_on_zeroth_dimension(self, tensors: list) -> ms.Tensor:
        return ops.stack(tensors)

    def add_axis(self, x: ms.Tensor, new_position: int) -> ms.Tensor:
        return x.unsqueeze(new_position)

    def tile(self, x: ms.Tensor, repeats: Any) -> ms.Tensor:
        return x.tile(tuple(map(int, repeats)))

    def concat(self, tensors: Any, axis: int) -> ms.Tensor:
        return ops.cat(tensors, axis)

    def einsum(self, pattern: str, *tensors: ms.Tensor) -> ms.Tensor:
        return einsum(pattern, *tensors)

    def to_numpy(self, x: ms.Tensor) -> Any:
        return x.asnumpy()


def _with_backend(name: str) -> Any:
    if _MindSporeBackend.__base__ is object:
        return lambda *args, **kwargs: importlib.import_module("einops")
    return getattr(importlib.import_module("einops"), name)


rearrange = _with_backend("rearrange")
repeat_axes = _with_backend("repeat")
reduce_axes = _with_backend("reduce")
pack_axes = _with_backend("pack")
unpack_axes = _with_backend("unpack")
einsum_axes = _with_backend("einsum")
parse_shape = _with_backend("parse_shape")


class Rearrange(nn.Cell):
    def __init__(self, pattern: str, **axes_lengths: int) -> None:
        super().__init__()
        self.pattern, self.axes_lengths = pattern, axes_lengths

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return rearrange(x, self.pattern, **self.axes_lengths)


class Reduce(nn.Cell):
    def __init__(self, pattern: str, reduction: str, **axes_lengths: int) -> None:
        super().__init__()
        self.pattern, self.reduction, self.axes_lengths = pattern, reduction, axes_lengths

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return reduce_axes(x, self.pattern, self.reduction, **self.axes_lengths)
