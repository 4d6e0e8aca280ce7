"""Reductions that are right for empty tensors, booleans, and points where a plain formula has no gradient."""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
from mindspore import ops

from ..hardware import _on_cpu
from .dtypes import _widened, as_float, cast, is_integral
from .elementwise import logaddexp, real_part
from .shapes import cat


def reduced_axes(input: ms.Tensor, dim: Any) -> tuple:
    """The axes that `dim` names, counted from the front. None and an empty list name all."""
    dims = dim if isinstance(dim, (tuple, list)) else () if dim is None else (dim,)
    every = tuple(range(input.ndim))
    return tuple([every[axis] for axis in dims]) if dims and every else every


def _of_nothing(input: ms.Tensor, dim: Any, keepdim: bool, value: Any, dtype: Any) -> ms.Tensor:
    """The reduction of a tensor without elements. MindSpore's kernels leave theirs uninitialised."""
    axes = reduced_axes(input, dim)
    shape = [1 if axis in axes else size for axis, size in enumerate(input.shape) if keepdim or axis not in axes]
    return ops.full(shape, value, dtype=dtype)


def _with_history(result: ms.Tensor) -> ms.Tensor:
    """The result for an input without elements, such that a backward pass can start from it.

    No gradient goes back to the input: through empty tensors MindSpore's are garbage, or kill the process.
    """
    if is_integral(result.dtype):
        return result
    result.requires_grad_(True)
    return result + 0


def reduce_sum(input: ms.Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> ms.Tensor:
    """A sum that is 0 for an empty tensor."""
    if input.size:
        return input.sum(dim, bool(keepdim), dtype=dtype)
    dtype = dtype or (ms.int64 if is_integral(input.dtype) else input.dtype)
    return _with_history(_of_nothing(input, dim, keepdim, 0, dtype))


def reduce_mean(input: ms.Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> ms.Tensor:
    """A mean that is NaN for an empty tensor."""
    if input.size:
        return input.mean(dim, bool(keepdim), dtype=dtype)
    return reduce_sum(input, dim, keepdim, dtype=dtype) + math.nan


def reduce_prod(input: ms.Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> ms.Tensor:
    if input.size:
        return cast(ops.prod(cast(input, dtype), dim, bool(keepdim)), dtype)
    return reduce_sum(input, dim, keepdim, dtype=dtype) + 1


def reduce_any(input: ms.Tensor, dim: Any = None, keepdim: bool = False) -> ms.Tensor:
    """MindSpore's `any` is right only for booleans, and only if there are some."""
    return (count_nonzero(input, dim, keepdim) > 0).to(ms.uint8 if input.dtype == ms.uint8 else ms.bool_)


def reduce_all(input: ms.Tensor, dim: Any = None, keepdim: bool = False) -> ms.Tensor:
    return (reduce_sum(input == 0, dim, keepdim) == 0).to(ms.uint8 if input.dtype == ms.uint8 else ms.bool_)


def count_nonzero(input: ms.Tensor, dim: Any = None, keepdim: bool = False) -> ms.Tensor:
    return reduce_sum(input != 0, dim, keepdim)


def _extreme(name: str, pairwise: Any, input: ms.Tensor, dim: Any, keepdim: bool, other: Any) -> Any:
    if other is not None or isinstance(dim, ms.Tensor):
        other = dim if other is None else other
        return pairwise(input, other) if input.size and other.size else input + other  # no kernel broadcasts nothing
    if not input.size:
        if dim is None or not input.shape[dim]:
            raise RuntimeError(f"{name}() of no elements has no value")
        return reduce_sum(input, dim, keepdim, dtype=input.dtype), _of_nothing(input, dim, keepdim, 0, ms.int64)
    reduce = getattr(input.int() if input.dtype == ms.bool_ else input, name)
    if dim is None:
        return reduce().to(input.dtype)
    values, indices = reduce(dim, bool(keepdim))
    return values.to(input.dtype), ops.stop_gradient(indices)


def reduce_max(input: ms.Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The largest element, the largest along `dim` with their indices, or the larger of two tensors."""
    return _extreme("max", ops.maximum, input, dim, keepdim, other)


def reduce_min(input: ms.Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The smallest element, the smallest along `dim` with their indices, or the smaller of two tensors."""
    return _extreme("min", ops.minimum, input, dim, keepdim, other)


def _root(power: ms.Tensor, p: float) -> ms.Tensor:
    """The p-th root, with a gradient of 0 at 0."""
    is_zero = power == 0
    safe = power.masked_fill(is_zero, 1.0)
    return (safe.sqrt() if p == 2 else safe ** (1 / p)).masked_fill(is_zero, 0.0)


def var(
    input: ms.Tensor, dim: Any = None, unbiased: Any = True, keepdim: bool = False, *, correction: Any = None
) -> Any:
    """Divides by n - 1 unless told otherwise. MindSpore divides by n."""
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    input, axes, dtype = _widened(input), reduced_axes(input, dim), input.dtype
    count = math.prod(input.shape[axis] for axis in axes) - (bool(unbiased) if correction is None else correction)
    # Taken from the first element, the deviations of equal values are exactly 0.
    first = ops.stop_gradient(input)[tuple(slice(1 if axis in axes else None) for axis in range(input.ndim))]
    shifted = input - first if input.size else input
    squares = reduce_sum((shifted - reduce_mean(shifted, axes, True)).square(), axes, keepdim)
    return cast(squares / max(count, 0), dtype)


def std(input: ms.Tensor, *args: Any, **kwargs: Any) -> ms.Tensor:
    """The root of `var`. Where all values are equal the gradient is 0; MindSpore's is NaN."""
    return cast(_root(var(_widened(input), *args, **kwargs), 2), input.dtype)


def var_mean(input: ms.Tensor, dim: Any = None, unbiased: Any = True, keepdim: bool = False, **kwargs: Any) -> tuple:
    mean = reduce_mean(input, None if isinstance(dim, bool) else dim, keepdim)
    return var(input, dim, unbiased, keepdim, **kwargs), mean


def std_mean(input: ms.Tensor, *args: Any, **kwargs: Any) -> tuple:
    variance, mean = var_mean(_widened(input), *args, **kwargs)
    return cast(_root(variance, 2), input.dtype), cast(mean, input.dtype)


def vector_norm(x: ms.Tensor, ord: Any = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> ms.Tensor:
    """The norm of zeros is 0, with a gradient of 0. `ops.norm` gives 1e-12, or a gradient of NaN."""
    x, axes, p = cast(x, dtype), reduced_axes(x, dim), float(ord)
    if x.is_complex():
        x = real_part(x.abs())
    return cast(_p_norm(_widened(x), p, axes, keepdim), x.dtype)


def _p_norm(x: ms.Tensor, p: float, axes: tuple, keepdim: bool) -> ms.Tensor:
    if p == 2:
        return _root(reduce_sum(x.square(), axes, keepdim), 2)
    if p == 0:
        return count_nonzero(x, axes, keepdim).to(x.dtype)
    if math.isinf(p):
        return (ops.amax if p > 0 else ops.amin)(x.abs(), axes, keepdim)
    if p == 1:
        return reduce_sum(x.abs(), axes, keepdim)
    norms = _root(reduce_sum(_root(x.abs(), 1 / p), axes, keepdim), p)
    return norms if p > 0 else norms.masked_fill(count_nonzero(x == 0, axes, keepdim) > 0, 0.0)


def norm(input: ms.Tensor, p: Any = "fro", dim: Any = None, keepdim: bool = False, dtype: Any = None) -> ms.Tensor:
    """`torch.norm` takes several axes as one vector, where `ops.norm` takes two as a matrix."""
    if p == "nuc":
        return matrix_norm(input, p, dim or (0, 1), keepdim, dtype=dtype)
    return vector_norm(input, 2 if p in ("fro", None) else p, dim, keepdim, dtype=dtype)


def matrix_norm(
    A: ms.Tensor, ord: Any = "fro", dim: Any = (-2, -1), keepdim: bool = False, *, dtype: Any = None
) -> Any:
    A, (rows, columns) = cast(A, dtype), reduced_axes(A, dim)
    if ord == "fro":
        return vector_norm(A, 2, dim, keepdim)
    pick = ops.sum if ord == "nuc" else ops.amax if ord > 0 else ops.amin
    matrices = A.movedim((rows, columns), (-2, -1))
    if ord in ("nuc", 2, -2):
        result = pick(ops.svd(matrices, full_matrices=False)[0], -1)
    else:
        result = pick(matrices.abs().sum(-1 if math.isinf(ord) else -2), -1)
    return (
        result.reshape([1 if axis in (rows, columns) else n for axis, n in enumerate(A.shape)]) if keepdim else result
    )


def linalg_norm(A: ms.Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    if ord is not None and len(reduced_axes(A, dim)) == 2:
        return matrix_norm(A, ord, dim or (0, 1), keepdim, dtype=dtype)
    return vector_norm(A, 2 if ord is None else ord, dim, keepdim, dtype=dtype)


def renorm(input: ms.Tensor, p: float, dim: int, maxnorm: float) -> ms.Tensor:
    norms = vector_norm(input, p, [axis for axis in range(input.ndim) if axis != dim % input.ndim], True)
    return input * ops.where(norms > maxnorm, maxnorm / (norms + 1e-7), ops.ones_like(norms))


def logsumexp(input: ms.Tensor, dim: Any, keepdim: bool = False) -> ms.Tensor:
    """A row of -inf gives -inf, where MindSpore gives NaN."""
    input, axes = as_float(input), reduced_axes(input, dim)
    if not input.size:
        return reduce_sum(input, axes, keepdim) - math.inf
    shift = ops.stop_gradient(input).amax(axes, True)
    shift = shift.masked_fill(shift.isinf(), 0.0)
    total = (input - shift).exp().sum(axes, bool(keepdim))
    return total.log() + shift.reshape(total.shape)


def nansum(input: ms.Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> ms.Tensor:
    return reduce_sum(input.masked_fill(input.isnan(), 0.0), dim, keepdim, dtype=dtype)


def nanmean(input: ms.Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> ms.Tensor:
    """As in PyTorch, a row of nothing but NaN has a gradient of NaN."""
    input = cast(input, dtype)
    counts = reduce_sum(~input.isnan(), dim, True)
    totals = reduce_sum(_widened(input).masked_fill(input.isnan() & (counts > 0), 0.0), dim, keepdim)
    divisors = counts.to(totals.dtype).masked_fill(counts == 0, math.nan)
    return cast(totals / divisors.reshape(totals.shape), input.dtype)


def _accumulated(input: ms.Tensor, dtype: Any) -> ms.Tensor:
    return cast(input, dtype or (ms.int64 if is_integral(input.dtype) else None))


@ops.constexpr  # Compiled code cannot ask for the device, so this runs while it is compiled.
def _total_dtype(dtype: Any) -> Any:
    """The dtype in which PyTorch keeps a running total."""
    if dtype == ms.float32 and _on_cpu():
        return ms.float64
    return ms.float32 if dtype in (ms.float16, ms.bfloat16) else dtype


def cumsum(input: ms.Tensor, dim: int, *, dtype: Any = None) -> ms.Tensor:
    """Integers and booleans add up in int64, and floats in a wider dtype than their own."""
    input = _accumulated(input, dtype)
    if input.size <= 1:
        return ops.deepcopy(input)
    return cast(cast(input, _total_dtype(input.dtype)).cumsum(int(dim)), input.dtype)


def _scan(combine: Any, input: ms.Tensor, dim: int) -> ms.Tensor:
    """Combines each element with all before it, by ever longer shifts."""
    result, shift = ops.deepcopy(_widened(input)), 1
    length = input.shape[dim] if input.ndim and input.size else 0
    while shift < length:
        combined = combine(result.narrow(dim, shift, length - shift), result.narrow(dim, 0, length - shift))
        result = ops.cat([result.narrow(dim, 0, shift), combined], dim)
        shift *= 2
    return cast(result, input.dtype)


def cumprod(input: ms.Tensor, dim: int, *, dtype: Any = None) -> ms.Tensor:
    """MindSpore's own gradient divides by the input, and is NaN at a zero."""
    return _scan(ops.mul, _accumulated(input, dtype), dim)


def logcumsumexp(input: ms.Tensor, dim: int) -> ms.Tensor:
    """MindSpore's own passes over NaN, and gives NaN for infinities."""
    return _scan(logaddexp, input, dim)


def cumulative_extreme(function: Any, input: ms.Tensor, dim: int) -> tuple:
    """`ops.cummax` or `ops.cummin`, with a gradient."""
    if input.size <= 1:
        return ops.deepcopy(input), ops.full(input.shape, 0, dtype=ms.int64)
    indices = function(ops.stop_gradient(input.int() if input.dtype == ms.bool_ else input), dim)[1].long()
    return input.gather(dim, indices), indices


def differences(input: ms.Tensor, n: int = 1, dim: int = -1, prepend: Any = None, append: Any = None) -> ms.Tensor:
    """`torch.diff`. `ops.diff` takes only first differences."""
    result = cat([part for part in (prepend, input, append) if part is not None], dim) if n else ops.deepcopy(input)
    for _ in range(min(n, result.shape[dim])):
        before = (slice(None),) * (dim % result.ndim)
        later, earlier = result[(*before, slice(1, None))], result[(*before, slice(-1))]
        result = later != earlier if result.dtype == ms.bool_ else later - earlier
    return result if result.size else _with_history(ops.zeros(result.shape, result.dtype))


def covariance(input: ms.Tensor, *, correction: int = 1, fweights: Any = None, aweights: Any = None) -> ms.Tensor:
    """`ops.cov` widens float16, and refuses integers."""
    rows = ops.atleast_2d(_widened(as_float(input)))
    weights = math.prod((each for each in (fweights, aweights) if each is not None), start=rows.new_ones(rows.shape[1]))
    total = weights.sum()
    centred = rows - (rows * weights).sum(1, True) / total
    count = total - correction * (1 if aweights is None else (weights * aweights).sum() / total)
    return cast((centred * weights) @ centred.T / count.clamp(min=0), as_float(input).dtype).squeeze()


def corrcoef(input: ms.Tensor) -> ms.Tensor:
    products = ops.atleast_2d(covariance(_widened(input)))
    spread = products.diagonal().sqrt()
    return cast((products / spread / spread.unsqueeze(1)).clamp(-1, 1), as_float(input).dtype).squeeze()


def trapezoid(y: ms.Tensor, x: ms.Tensor | None = None, *, dx: Any = 1, dim: int = -1) -> ms.Tensor:
    y = as_float(y).movedim(dim, -1)
    widths = dx if x is None else differences(x if x.ndim == 1 else x.movedim(dim, -1))
    return ((y[..., 1:] + y[..., :-1]) * widths).sum(-1) / 2
