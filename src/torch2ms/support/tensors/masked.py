"""The reductions of `torch.masked`. True marks the elements that count."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import ops

from ..widening import _rounded_once
from .creation import as_shape
from .dtypes import cast, is_integral


def _total(input: ms.Tensor, dim: Any, keepdim: bool, mask: ms.Tensor | None) -> ms.Tensor:
    kept = input if mask is None else ops.where(mask.to(ms.bool_), input, ops.zeros_like(input))
    return kept.sum(None if dim is None else as_shape(dim) or None, bool(keepdim))


@_rounded_once()
def masked_mean(
    input: ms.Tensor, dim: Any = None, *, keepdim: bool = False, dtype: Any = None, mask: Any = None
) -> ms.Tensor:
    input = cast(input, dtype)
    if is_integral(input.dtype):
        raise ValueError(f"mean needs a floating-point dtype, not {input.dtype}")
    return _total(input, dim, keepdim, mask) / _total(ops.ones_like(input), dim, keepdim, mask)


@_rounded_once()
def masked_var(
    input: ms.Tensor,
    dim: Any = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: Any = None,
    mask: Any = None,
) -> ms.Tensor:
    input = cast(input, dtype or (ms.float32 if is_integral(input.dtype) else None))
    lost = float(unbiased is None or unbiased) if correction is None else correction
    count = _total(ops.ones_like(input), dim, keepdim, mask)
    deviation = input - masked_mean(input, dim, keepdim=True, mask=mask)
    return _total(deviation * deviation, dim, keepdim, mask) / (count - lost).clamp(min=0)
