"""Operations that MindSpore lacks or gets wrong for some dtypes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..tensors.dtypes import is_integral, promote
from .kernels import _patch_all


def _of_floats(native: Callable, input: Any, *args: Any, **kwargs: Any) -> ms.Tensor:
    is_whole = isinstance(input, ms.Tensor) and is_integral(input.dtype)
    return native(input.float() if is_whole else input, *args, **kwargs)


def mend_functions_of_integers() -> None:
    names = "exp expm1 log log2 log10 log1p rsqrt sigmoid erf erfc sinc sin cos tan sinh cosh tanh asin acos atan "
    names += "asinh acosh atanh isinf isneginf"
    primitives = [name.capitalize() for name in names.split()]
    primitives += [f"{kind}FFT{axes}" for kind in ("", "I", "R", "IR") for axes in ("", "2", "N")]
    for each in (names, *primitives, "IsInf ACos Erfinv BesselI0 Lgamma Digamma Softsign"):
        _patch_all(each, _of_floats, cpu_only=False)


def _rounded(native: Callable, input: Any, *args: Any, **kwargs: Any) -> ms.Tensor:
    is_whole = isinstance(input, ms.Tensor) and is_integral(input.dtype)
    return ops.deepcopy(input) if is_whole else native(input, *args, **kwargs)


def mend_rounding_of_integers() -> None:
    _patch_all("floor ceil round Floor Ceil Round", _rounded, cpu_only=False)


def _of_booleans(count: int, native: Callable, *args: Any, **kwargs: Any) -> Any:
    if not all(isinstance(x, ms.Tensor) and x.dtype is ms.bool_ for x in args[:count]):
        return native(*args, **kwargs)
    found = native(*(x.int() for x in args[:count]), *args[count:], **kwargs)
    return (found[0].bool(), *found[1:]) if isinstance(found, tuple) else found.bool()


def _padded(native: Any, *args: Any) -> ms.Tensor:
    return native(*args) if native.args[0].mode == "constant" else _of_booleans(1, native, *args)


def mend_booleans() -> None:
    _patch_all("max min repeat_interleave ReduceMax ReduceMin Sort Sign MirrorPad", _of_booleans, 1)
    _patch_all("PadV3", _padded)
    _patch_all("minimum Minimum Add", _of_booleans, 2)


def _nonzero(native: Callable, input: ms.Tensor, *args: Any, **kwargs: Any) -> Any:
    if input.size and input.ndim:
        return native(input if input.dtype is ms.bool_ else input != 0, *args, **kwargs)
    return ms.Tensor(np.argwhere(input.asnumpy()))


def mend_nonzero() -> None:
    _patch_all("nonzero NonZero", _nonzero)


def _stack(native: Callable, tensors: Any) -> ms.Tensor:
    is_plain = all(getattr(tensor, "dtype", None) is getattr(tensors[0], "dtype", None) for tensor in tensors)
    return native(tensors if is_plain else promote(tensors))


def mend_stack() -> None:
    _patch_all("Stack", _stack, cpu_only=False)


def _truth(native: Callable, input: ms.Tensor, *args: Any, **kwargs: Any) -> ms.Tensor:
    result = native(input if input.dtype is ms.bool_ else input != 0, *args, **kwargs)
    return result.to(ms.uint8) if input.dtype is ms.uint8 else result


def mend_any() -> None:
    _patch_all("any all ReduceAny ReduceAll", _truth, cpu_only=False)


def _magnitude(native: Callable, input: Any) -> ms.Tensor:
    result = native(input)
    return result.real() if result.dtype.is_complex else result


def mend_abs() -> None:
    _patch_all("abs __abs__ Abs", _magnitude, cpu_only=False)
