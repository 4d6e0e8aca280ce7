"""What all of the support layers share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import mindspore as ms
from mindspore import nn
from mindspore.common import initializer

from ..defaults import _replaced_initialiser, default_float, is_meta
from ..features import _RENAMED_TENSORS, _if_used
from ..internals import _buffers_in


def _alias_of(name: str) -> property:
    def read(self: nn.Cell) -> Any:
        return getattr(self, name)

    return property(read)


class Layer(nn.Cell):
    """A layer with PyTorch's arguments and attributes, which starts in training mode.

    It comes before the native class among the bases, whose constructor is not run: `construct` reads the
    attributes at each call, so a subclass may change them.
    """

    torch_attributes = True
    #: The attribute that holds a tensor, by PyTorch's name for it.
    native_names: ClassVar[dict[str, str]] = {}
    fused = True

    if _RENAMED_TENSORS:

        def __init_subclass__(cls, **options: Any) -> None:
            super().__init_subclass__(**options)
            for theirs, ours in vars(cls).get("native_names", {}).items():
                setattr(cls, theirs, _alias_of(ours))

        def __delattr__(self, name: str) -> None:
            super().__delattr__(self.native_names.get(name, name))

    def __init__(self, **settings: Any) -> None:
        nn.Cell.__init__(self)
        nn.Cell.set_train(self)
        self._setting_names = tuple(settings)
        for name, value in settings.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        name = self.native_names.get(name, name)
        buffers = _buffers_in(self)
        if name in buffers and isinstance(value, ms.Tensor):
            buffers[name] = value
        else:
            super().__setattr__(name, value)

    @_if_used
    def unfused(self) -> Layer:
        """Compute with elementary operations, because MindSpore's fused kernels have no second derivative."""
        self.fused = False
        return self

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in getattr(self, "_setting_names", ()))

    def extend_repr(self) -> str:
        return self.extra_repr()


def blank_parameter(shape: Iterable[int], dtype: Any = None, value: float = 0, trainable: bool = True) -> ms.Parameter:
    shape = tuple(int(size) for size in shape)
    values = ms.ops.full(shape, value, dtype=dtype or default_float())
    return ms.Parameter(values, requires_grad=trainable)


def refill(parameter: ms.Parameter | None, init: Any) -> None:
    """Give a parameter, if there is one, the values of a MindSpore initializer."""
    if parameter is None or not parameter.size or is_meta(parameter):
        return
    if isinstance(init, initializer.Uniform):
        name, *arguments = "uniform_", -init.scale, init.scale
    else:
        name, *arguments = ("constant_", init) if isinstance(init, float) else (f"{init}_",)
    if replaced := _replaced_initialiser("normal_" if isinstance(init, initializer.Normal) else name):
        replaced(parameter, *arguments)
    else:
        parameter.data.copy_(initializer.initializer(init, parameter.shape, parameter.dtype).init_data())


def per_axis(value: Any, rank: int) -> tuple[int, ...]:
    """One Python int for each axis, from a number or a sequence."""
    if isinstance(value, (tuple, list)) or (hasattr(value, "ndim") and value.ndim > 0):
        sizes = tuple([int(size) for size in value])
        return sizes * rank if len(sizes) == 1 else sizes
    return (int(value),) * rank


def as_tuple_of(length: int, name: str = "parse") -> Callable[[Any], tuple]:
    """A function that repeats a number `length` times, and makes a tuple of a sequence."""
    return lambda value: _repeated(value, length)


def _repeated(value: Any, length: int) -> tuple:
    return tuple(value) if isinstance(value, Iterable) else (value,) * length


def as_single(x: Any) -> tuple:
    return _repeated(x, 1)


def as_pair(x: Any) -> tuple:
    return _repeated(x, 2)


def as_triple(x: Any) -> tuple:
    return _repeated(x, 3)


def as_quadruple(x: Any) -> tuple:
    return _repeated(x, 4)


def each_repeated(sizes: tuple[int, ...], times: int) -> tuple[int, ...]:
    return tuple([sizes[i // times] for i in range(len(sizes) * times)])


def reverse_repeat(t: Iterable[int], n: int) -> tuple[int, ...]:
    """The members of `t` backwards, each `n` times: a layer's padding in the order that `pad` takes."""
    return each_repeated(tuple(t)[::-1], n)
