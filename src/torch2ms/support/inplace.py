"""Writes to tensors that every name of the tensor sees, and its views and its base too."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn, ops

from .runtime import operate
from .subscripts import indexed, positions_of, with_elements


def assign(tensor: Any, value: Any, record: bool = False) -> Any:
    """`tensor.copy_(value)`. With `record`, gradients flow to `value` where PyTorch lets them."""
    if not isinstance(tensor, ms.Tensor):
        return tensor.copy_(value)
    value = value if isinstance(value, ms.Tensor) else ms.Tensor(np.asarray(value))
    value = value if value.dtype == tensor.dtype else value.astype(tensor.dtype)
    value = value if value.shape == tensor.shape else ops.broadcast_to(value, tensor.shape)
    if tensor.size:
        _write(tensor, value, record)
        _pass_on(tensor, record)
    return tensor


def owns_memory(tensor: ms.Tensor) -> bool:
    """It is not one of MindSpore's own views of a part of another tensor."""
    return tensor.is_contiguous() and tensor.untyped_storage().nbytes() == tensor.nbytes


def _write(tensor: ms.Tensor, value: ms.Tensor, record: bool) -> None:
    if record and tensor._requires_grad and not tensor._is_leaf and (old := snapshot(tensor))._requires_grad:
        # New memory: writing the old would change what earlier operations saved for their gradients.
        tensor.assign_value(snapshot(value) if value._requires_grad else ops.where(ms.Tensor(True), value, old))
    elif not owns_memory(tensor):
        # On one of MindSpore's own views, `copy_` does nothing or raises.
        if not tensor._requires_grad:
            tensor.assign_value(snapshot(value if record else ops.stop_gradient(value)))
        elif tensor._is_leaf:
            tensor.data = snapshot(ops.stop_gradient(value))
        else:
            tensor.assign_value(ops.stop_gradient(value) + (tensor - ops.stop_gradient(tensor)))
    elif record and not tensor._requires_grad and not isinstance(tensor, ms.Parameter):
        tensor.copy_(snapshot(value))
    else:
        # After a write to a leaf itself, its views would pass it gradients of zero.
        with ms._no_grad():
            (tensor.data if tensor._requires_grad and tensor._is_leaf else tensor).copy_(snapshot(value))


def _pass_on(tensor: ms.Tensor, record: bool) -> None:
    """Carry a write to the tensor's base, or else to its views."""
    if hasattr(tensor, "_view_of"):
        base, positions = tensor._view_of
        assign(base, with_elements(base, positions, tensor), record and tensor._follows_gradients)
    elif (base := tensor.parent_tensor_) is not None and _is_basic(tensor.index_of_parent_):
        assign(base, with_elements(base, positions_of(base.shape, tensor.index_of_parent_), tensor), record)
    else:
        _refresh_views(tensor)


def _refresh_views(base: ms.Tensor) -> None:
    for reference in getattr(base, "_views", ()):
        if (view := reference()) is not None and view.size:
            fresh = ops.gather(base.reshape(-1), ms.Tensor(view._view_of[1].reshape(-1)), 0).reshape(view.shape)
            view.assign_value(fresh if view._follows_gradients else ops.stop_gradient(fresh))
            _refresh_views(view)


def _is_basic(index: Any) -> bool:
    """Indexing with lists, masks and tensors copies."""
    parts = index if isinstance(index, tuple) else (index,)
    return all(
        part is None or part is ... or isinstance(part, (int, np.integer, slice)) or getattr(part, "ndim", 1) == 0
        for part in parts
    )


def snapshot(tensor: ms.Tensor) -> ms.Tensor:
    """A copy through which gradients flow."""
    if not tensor.size:
        return tensor
    return ops.logical_and(tensor, tensor) if tensor.dtype == ms.bool_ else tensor * 1


def overwrite(tensor: ms.Tensor, compute: Callable[[ms.Tensor], ms.Tensor], inplace: bool = True) -> ms.Tensor:
    """An in-place operation: the tensor becomes `compute` of what it was."""
    if not inplace:
        return compute(tensor)
    return assign(tensor, compute(snapshot(tensor)), record=True) if tensor.size else tensor


def reshape_in_place(tensor: ms.Tensor, compute: Callable[[ms.Tensor], ms.Tensor]) -> ms.Tensor:
    """`unsqueeze_`, `resize_` and the like."""
    tensor.assign_value(compute(snapshot(tensor)))
    tensor.parent_tensor_ = None
    return tensor


_AUGMENTED = {
    "+=": operator.iadd, "-=": operator.isub, "*=": operator.imul, "/=": operator.itruediv, "//=": operator.ifloordiv,
    "%=": operator.imod, "**=": operator.ipow, "@=": operator.imatmul, "&=": operator.iand, "|=": operator.ior,
    "^=": operator.ixor, "<<=": operator.ilshift, ">>=": operator.irshift,
}  # fmt: skip


def update(target: Any, symbol: str, value: Any) -> Any:
    """`target += value` and the like. MindSpore's own only rebinds the name."""
    if not isinstance(target, ms.Tensor):
        return _AUGMENTED[symbol](target, value)
    if symbol == "@=":
        return target @ value
    return overwrite(target, lambda old: operate(old, symbol[:-1], old if value is target else value))


def view_of(base: Any, take: Callable[[Any], Any]) -> Any:
    """`take(base)`, a view or several, tied to `base` so that `assign` to either is seen in the other."""
    views = take(base)
    if not isinstance(base, ms.Tensor) or views is base or not base.size:
        return views
    places = take(ms.Tensor(np.arange(base.size, dtype=np.float64).reshape(base.shape)))
    is_several = isinstance(views, (tuple, list))
    tied = [_tie(base, *pair) for pair in (zip(views, places) if is_several else [(views, places)])]
    return type(views)(tied) if is_several else tied[0]


def _tie(base: ms.Tensor, view: ms.Tensor, places: ms.Tensor) -> ms.Tensor:
    if view.dtype != base.dtype or not view.size:
        return view
    positions = places.asnumpy().astype(np.int64)
    if hasattr(base, "_view_of") and not _is_grid(base._view_of[1].reshape(-1)[positions]):
        return snapshot(view)  # no strides reach these elements, so PyTorch has copied them
    view = snapshot(view)
    view._view_of = base, positions
    view._follows_gradients = view._requires_grad or not base._requires_grad
    base._views = [
        *(reference for reference in getattr(base, "_views", ()) if reference() is not None),
        weakref.ref(view),
    ]
    return view


def _is_grid(positions: np.ndarray) -> bool:
    return all(np.unique(np.diff(positions, axis=axis)).size <= 1 for axis in range(positions.ndim))


def write_out(out: ms.Tensor, value: ms.Tensor) -> ms.Tensor:
    """The `out=` argument, which takes the result's shape if it has another."""
    if out is None:
        return value
    if out.shape == value.shape:
        return assign(out, value)
    return reshape_in_place(out, lambda _: snapshot(value).astype(out.dtype))


class writable(indexed):
    """`writable(tensor)[index] = value` is PyTorch's item assignment, made with `assign`."""

    def __setitem__(self, index: Any, value: Any) -> None:
        tensor = self.value
        if isinstance(tensor, ms.Tensor):
            assign(tensor, with_elements(tensor, positions_of(tensor.shape, index), value), record=True)
        else:
            tensor[index] = value


def in_place(layer: nn.Cell, inplace: bool = True) -> nn.Cell:
    """A layer with `inplace=True` whose input is used again afterwards."""
    if inplace:
        layer.register_forward_pre_hook(_work_on_a_copy)
        layer.register_forward_hook(_write_back)
    return layer


def _work_on_a_copy(layer: nn.Cell, inputs: tuple) -> tuple:
    copy = snapshot(inputs[0])
    copy._original = inputs[0]
    return (copy,)


def _write_back(layer: nn.Cell, inputs: tuple, output: ms.Tensor) -> ms.Tensor:
    return assign(vars(inputs[0]).pop("_original"), output, record=True)


def resized(tensor: ms.Tensor, *shape: Any) -> ms.Tensor:
    """The value after `resize_`: the first elements stay, and new ones are zero."""
    shape = tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], (tuple, list)) else shape
    shape = tuple(map(int, shape))
    count = int(np.prod(shape))
    if count > tensor.size:
        zeros = ops.zeros(count - tensor.size, tensor.dtype)
        return (ops.cat([tensor.reshape(-1), zeros]) if tensor.size else zeros).reshape(shape)
    return tensor.reshape(-1)[:count].reshape(shape)
