"""Random tensors."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..data.draws import draws_of
from ..hardware import _on_cpu
from .creation import as_shape
from .dtypes import as_dtype, iinfo, is_integral
from .seeding import drawing_from


def _draw(function: Any, shape: tuple, dtype: Any, scale_of_parts: float) -> ms.Tensor:
    """MindSpore draws no complex numbers."""
    if dtype is None or not dtype.is_complex:
        return function(shape, dtype=dtype)
    parts = function((*shape, 2)).asnumpy() * scale_of_parts
    return ms.Tensor(np.asarray(parts[..., 0] + 1j * parts[..., 1]), dtype)


def rand(*sizes: Any, size: Any = None, generator: Any = None, dtype: Any = None, device: Any = None) -> ms.Tensor:
    with drawing_from(generator):
        return _draw(ops.rand, as_shape(*sizes or [size]), as_dtype(dtype), 1.0)


def randn(*sizes: Any, size: Any = None, generator: Any = None, dtype: Any = None, device: Any = None) -> ms.Tensor:
    with drawing_from(generator):
        return _draw(ops.randn, as_shape(*sizes or [size]), as_dtype(dtype), 0.5**0.5)


def randint(*args: Any, generator: Any = None, dtype: Any = None, device: Any = None, **named: Any) -> ms.Tensor:
    """Takes `high, size` or `low, high, size`."""
    rest = list(args)
    size = as_shape(named["size"] if "size" in named else rest.pop())
    high = int(named["high"] if "high" in named else rest.pop())
    low = int(rest.pop() if rest else named.get("low", 0))
    with drawing_from(generator):
        if low >= -(2**31) and high < 2**31:
            values = ops.randint(low, high, size)
        else:  # MindSpore draws 32-bit integers.
            upper, lower = (ops.randint(0, 2**31 - 1, size).asnumpy() for _ in range(2))
            values = ms.Tensor(np.asarray(low + (upper * (2**31 - 1) + lower) % min(high - low, 2**62)))
    return values.to(as_dtype(dtype) or ms.int64)


def randint_like(input: ms.Tensor, *args: Any, dtype: Any = None, **named: Any) -> ms.Tensor:
    return randint(*args, size=input.shape, dtype=dtype or input.dtype, **named)


def random_like(input: ms.Tensor, *bounds: Any, to: Any = None, generator: Any = None, **named: Any) -> ms.Tensor:
    """What `Tensor.random_` writes: without an upper bound, any integer that the dtype holds exactly."""
    rest = list(bounds)
    high = rest.pop() if to is None and rest else to
    if high is None and is_integral(input.dtype):
        high = 2 if input.dtype == ms.bool_ else iinfo(input.dtype).max + 1
    elif high is None:
        high = 2 ** {ms.float64: 53, ms.float32: 24, ms.float16: 11}.get(input.dtype, 8) + 1
    return randint_like(input, rest.pop() if rest else named.get("from", 0), high, generator=generator)


def randperm(n: Any, *, generator: Any = None, dtype: Any = None, device: Any = None) -> ms.Tensor:
    """`ops.randperm` gives the same order on every call. This takes the stream that shuffles data."""
    return ms.Tensor(np.array(draws_of(generator).permutation(int(n)), np.int64), as_dtype(dtype))


def normal(mean: Any = 0.0, std: Any = 1.0, size: Any = None, **options: Any) -> ms.Tensor:
    tensors = [value for value in (mean, std) if isinstance(value, ms.Tensor)]
    if tensors:
        size, options["dtype"] = np.broadcast_shapes(*(tensor.shape for tensor in tensors)), tensors[0].dtype
    return ops.stop_gradient(randn(size, **options) * std + mean)


def normal_like(input: ms.Tensor, mean: Any = 0.0, std: Any = 1.0, *, generator: Any = None) -> ms.Tensor:
    return randn(input.shape, generator=generator, dtype=input.dtype) * float(std) + float(mean)


def uniform_like(input: ms.Tensor, low: Any = 0.0, to: Any = 1.0, *, generator: Any = None) -> ms.Tensor:
    return rand(input.shape, generator=generator, dtype=input.dtype) * float(to - low) + float(low)


def exponential_like(input: ms.Tensor, lambd: float = 1.0, *, generator: Any = None) -> ms.Tensor:
    # ops.rand can give exactly 0 and exactly 1.
    survival = (1 - rand(input.shape, generator=generator)).clamp(2.0**-24, 1 - 2.0**-24)
    survival = survival.double() if _on_cpu() else survival  # the CPU's float32 `log` rounds by the address
    return (-survival.log() / lambd).to(input.dtype)


def bernoulli(input: ms.Tensor, p: Any = None, *, generator: Any = None) -> ms.Tensor:
    """Ones with probability `p`, or without it with the probabilities in `input`. `ops.bernoulli` ignores the seed."""
    p = input if p is None else p
    draws = rand(input.shape, generator=generator).clamp(max=1 - 2.0**-24)
    return (draws < (p if isinstance(p, ms.Tensor) else float(p))).to(input.dtype)


def multinomial(input: ms.Tensor, num_samples: Any, replacement: bool = False, *, generator: Any = None) -> ms.Tensor:
    weights, count = ops.stop_gradient(input).float(), int(num_samples)
    if not ops.stack([weights.min() >= 0, weights.sum(-1).min() > 0, weights.isfinite().all()]).all():  # one read
        raise RuntimeError("multinomial needs finite weights, none below zero and some above")
    with drawing_from(generator):
        if replacement or count == 1:
            return ops.multinomial(weights, count, True).long()
        # Without replacement MindSpore adds 1e-6 to each weight. At this scale a weight of zero stays negligible.
        return ops.multinomial(weights / weights.amax(-1, True) * 1e24, count, False).long()


def poisson(input: ms.Tensor, generator: Any = None) -> ms.Tensor:
    with drawing_from(generator):
        return ops.random_poisson(ms.Tensor([], ms.int32), ops.stop_gradient(input)).to(input.dtype)
