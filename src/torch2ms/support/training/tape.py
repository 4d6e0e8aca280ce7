"""`backward()` and `.grad` on MindSpore's eager tape. Importing this module turns the tape on."""

from __future__ import annotations

import contextlib
import inspect
import re
import weakref
from collections.abc import Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..features import _SECOND_DERIVATIVES
from ..hardware import _on_cpu
from ..internals import (
    _allow_recording,
    _gradient_of,
    _has_history,
    _is_leaf,
    _is_tape_on,
    _may_record,
    _node_id,
    _node_of,
    _Operation,
    _place_of,
    _result_shape,
    _run_backward,
    _set_gradient,
    _turn_tape_on,
)
from ..memory import _store, owns_memory, snapshot
from ..mends.view_gradients import _ViewGradients
from ..omitted import _left_out
from .second_order import keep_history

_turn_tape_on()


def start_tape() -> None:
    """Record operations in this thread. `ms.grad` and `ms.value_and_grad` stop that when they return."""
    _turn_tape_on()


def is_grad_enabled() -> bool:
    return _may_record()


def switch_grad(enabled: bool) -> None:
    _allow_recording(bool(enabled))


#: The leaves whose gradient the program has read or set, so that it may have another name.
_shown: weakref.WeakValueDictionary = weakref.WeakValueDictionary()


def grad(tensor: Any) -> Any:
    """`tensor.grad`: None until a backward pass reaches the tensor."""
    if not isinstance(tensor, ms.Tensor):
        return tensor.grad
    _shown[id(tensor)] = tensor
    return _gradient_of(tensor)


def set_grad(tensor: Any, value: Any) -> None:
    if isinstance(tensor, ms.Tensor):
        _shown[id(tensor)] = tensor
        _set_gradient(tensor, value)
    else:
        tensor.grad = value


def overwrite_grad(tensor: ms.Tensor, value: ms.Tensor) -> None:
    """Change the gradient's values, for every name that is bound to it."""
    gradient = _gradient_of(tensor)
    if _has_history(gradient):
        _set_gradient(tensor, value)
    elif value is not gradient:
        _store(gradient, value)


def requires_grad(tensor: Any) -> bool:
    if not isinstance(tensor, ms.Tensor):
        return tensor.requires_grad
    # MindSpore also records masks and indices.
    return _has_history(tensor) and (tensor.is_floating_point() or tensor.is_complex())


def requires_grad_(tensor: ms.Tensor, requires_grad: bool = True) -> ms.Tensor:
    """MindSpore's method of this name returns None."""
    if not _is_leaf(tensor) and "Like" in _node_of(tensor).name():  # MindSpore records even `zeros_like`
        tensor.assign_value(ops.stop_gradient(tensor))
    if requires_grad and not _has_history(tensor) and not owns_memory(tensor):  # writes to its `.data` would be lost
        tensor.assign_value(snapshot(tensor))
    tensor.requires_grad_(bool(requires_grad))
    return tensor


def is_leaf(tensor: ms.Tensor) -> bool:
    return _is_leaf(tensor) or not requires_grad(tensor)


def grad_fn(tensor: ms.Tensor) -> Any:
    return None if is_leaf(tensor) else _node_of(tensor)


def detach_(tensor: ms.Tensor) -> ms.Tensor:
    if not _is_leaf(tensor):
        tensor.assign_value(ops.stop_gradient(tensor))
    return requires_grad_(tensor, False)


def retain_grad(tensor: ms.Tensor) -> None:
    """Keep the gradient of an intermediate result. MindSpore's own way has no CPU kernel."""
    if _is_leaf(tensor) or hasattr(tensor, "retains_grad"):
        return
    tensor.retains_grad = True
    reference = weakref.ref(tensor)

    def keep(gradients: tuple) -> None:
        if (target := reference()) is not None and (gradient := gradients[_place_of(target)]) is not None:
            _set_gradient(target, gradient * 1 if grad(target) is None else grad(target) + gradient)

    _node_of(tensor).register_prehook(keep)


def backward(
    tensors: Any, gradient: Any = None, retain_graph: bool | None = None, create_graph: bool = False, inputs: Any = None
) -> None:
    """Add the gradient of `tensors` to `grad(leaf)` for each leaf that they were computed from."""
    outputs = _as_tuple(tensors)
    seeds = _seeds(outputs, gradient)
    earlier = [] if create_graph else [(leaf, _gradient_of(leaf)) for leaf in _shown.values() if _is_leaf(leaf)]
    _run(outputs, seeds, retain_graph, create_graph, () if inputs is None else _as_tuple(inputs), accumulate=True)
    for leaf, before in earlier:  # MindSpore makes a new sum, where PyTorch adds in place
        if before is not None and (total := _gradient_of(leaf)) is not before and total is not None:
            _set_gradient(leaf, before)
            overwrite_grad(leaf, total)


def autograd_grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple:
    """The gradients of `outputs` for `inputs`. No `.grad` changes."""
    outputs, inputs = _as_tuple(outputs), _as_tuple(inputs)
    if is_grads_batched:
        rows = [
            autograd_grad(outputs, inputs, row, True, create_graph, True, allow_unused, False, materialize_grads)
            for row in zip(*_as_tuple(grad_outputs))
        ]
        return tuple(None if column[0] is None else ops.stack(column) for column in zip(*rows))
    if not all(requires_grad(tensor) for tensor in inputs):
        raise RuntimeError("One of the differentiated Tensors does not require grad")
    distinct = {id(tensor): tensor for tensor in inputs}
    seeds = _seeds(outputs, grad_outputs)
    found = _run(outputs, seeds, retain_graph, create_graph, tuple(distinct.values()), accumulate=False)
    by_input = dict(zip(distinct, found))
    gradients = [by_input[id(tensor)] for tensor in inputs]
    if materialize_grads:
        return tuple(ops.zeros_like(ops.stop_gradient(x)) if g is None else g for x, g in zip(inputs, gradients))
    if not allow_unused and any(gradient is None for gradient in gradients):
        raise RuntimeError("One of the differentiated Tensors was not used in the graph; pass allow_unused=True")
    return tuple(gradients)


def after_backward(callback: Any) -> None:
    """From inside a gradient hook: run `callback` when this backward pass has ended."""
    _after_this_pass.setdefault(callback)


_after_this_pass: dict = {}


def _as_tuple(tensors: Any) -> tuple:
    return (tensors,) if isinstance(tensors, ms.Tensor) else tuple(tensors)


def _seeds(outputs: tuple, given: Any) -> tuple:
    gradients = (None,) * len(outputs) if given is None else _as_tuple(given)
    if len(gradients) != len(outputs):
        raise RuntimeError(f"got {len(outputs)} tensors and {len(gradients)} gradients")
    seeds = []
    for output, gradient in zip(outputs, gradients):
        if gradient is None:
            if output.size != 1:
                raise RuntimeError("grad can be implicitly created only for scalar outputs")
            gradient = ms.Tensor(np.ones(output.shape, np.float32), output.dtype)
        elif gradient.shape != output.shape:
            raise RuntimeError(f"a gradient of shape {gradient.shape} was given for an output of shape {output.shape}")
        seeds.append(gradient if gradient.dtype == output.dtype else gradient.to(output.dtype))
    return tuple(seeds)


def _run(outputs: tuple, seeds: tuple, keep: bool | None, create: bool, inputs: tuple, accumulate: bool) -> Any:
    if not _is_tape_on():
        raise RuntimeError(
            "TM602 the tape is off, so these gradients would be incomplete. It is off in a new thread and after "
            "ms.grad or ms.value_and_grad; call start_tape() of ms_support.training.tape before the forward pass"
        )
    if not _SECOND_DERIVATIVES and create:
        _left_out("create_graph")
    keep = create if keep is None else keep
    waiting = dict(_after_this_pass)  # of an outer pass, if this one runs inside a custom backward
    _after_this_pass.clear()
    lossy: set = set()
    menders: list = []
    crosses_a_write = False
    for node in _nodes(outputs):
        crosses_a_write = crosses_a_write or node.name() in ("AsStrided", "CopySlice")
        if _SECOND_DERIVATIVES and create:
            menders += keep_history(node, lossy)
        if node.is_leaf():
            menders += [node.register_prehook(_own_copy)] if accumulate else ()
        elif not isinstance(node, _Operation) and _may_be_empty(node):
            menders.append(node.register_hook(_zeros_if_empty))
    try:
        with _ViewGradients() if crosses_a_write else contextlib.nullcontext():
            result = _run_backward(
                outputs, seeds, bool(keep), bool(create), inputs, allow_unreachable=True, accumulate_grad=accumulate
            )
        for callback in list(_after_this_pass) if accumulate else ():
            callback()
    except RuntimeError as error:
        if missing := re.search(r"(\w+?)(?:Grad\w*)?'s bprop not defined", str(error)):
            raise RuntimeError(f"TM607 MindSpore lacks a derivative of {missing[1]} of this order") from error
        raise
    finally:
        start_tape()
        _after_this_pass.clear()
        _after_this_pass.update(waiting)
        for mender in menders:
            mender.remove()
    if lossy:
        raise RuntimeError(f"TM607 MindSpore's second derivative of {', '.join(sorted(lossy))} would be wrong")
    return result


def recorded_operations(outputs: Sequence[ms.Tensor], inputs: Sequence[ms.Tensor]) -> list[str]:
    """The name of each operation that leads from `inputs` to `outputs`."""
    return [node.name() for node in _nodes(outputs, inputs)]


def _nodes(outputs: Sequence[ms.Tensor], stops: Sequence[ms.Tensor] = ()) -> list:
    found = []
    seen = {_node_id(_node_of(stop)) for stop in stops if _node_of(stop) is not None}
    pending = [_node_of(output) for output in outputs]
    while pending:
        node = pending.pop()
        if node is None or _node_id(node) in seen:
            continue
        seen.add(_node_id(node))
        found.append(node)
        pending += [below for below, _ in node.next_functions]
    return found


def _may_be_empty(node: Any) -> bool:
    return (shape := _result_shape(node, 0)) is None or 0 in shape


def _zeros_if_empty(results: tuple, given: tuple) -> tuple:
    """The weights of a layer that got no rows have a sum of nothing as gradient, which MindSpore leaves unwritten."""
    if any(gradient is not None and gradient.size for gradient in given):
        return results
    return tuple(ops.zeros(g.shape, g.dtype) if g is not None and g.size else g for g in results)


def _own_copy(gradients: tuple) -> tuple:
    """MindSpore may give two leaves the same memory, or try to clone it with a kernel that CPU lacks."""
    return tuple(None if gradient is None else _copy(gradient) for gradient in gradients)


def _copy(gradient: ms.Tensor) -> ms.Tensor:
    is_plain = gradient.dtype is ms.float32 and gradient.size and not _has_history(gradient) and _on_cpu()
    return ops.deepcopy(gradient) if is_plain else gradient * 1  # the first takes half the time


class Function(_Operation):
    """An operation with a hand-written `backward`. It serves the tape and `ms.value_and_grad` alike."""

    _input_shapes: Sequence = ()

    def __init_subclass__(cls) -> None:
        if (method := vars(cls).get("backward", vars(cls).get("vjp"))) is not None:
            cls.backward = staticmethod(_one_gradient_per_input(method.__get__(None, cls)))

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        if kwargs and cls.setup_context is _Operation.setup_context:
            bound = inspect.signature(cls.forward).bind(None, *args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args[1:], bound.kwargs
        result = super().apply(*args, **kwargs)
        for output in result if isinstance(result, tuple) else (result,):
            if isinstance(output, ms.Tensor) and isinstance(node := _node_of(output), cls):
                node._input_shapes = [getattr(each, "shape", None) for each in args]
        return result

    @property
    def saved_variables(self) -> tuple:
        return self.saved_tensors


def _one_gradient_per_input(method: Any) -> Any:
    """PyTorch ignores a spare None at the end, and a gradient for an input that needs none."""

    def backward(ctx: Any, *gradients: Any) -> Any:
        result = method(ctx, *gradients)
        if not isinstance(ctx, Function) or type(ctx).backward is not backward:
            return result  # called by another function's backward
        result = tuple(result) if isinstance(result, (tuple, list)) else (result,)
        needs = ctx.needs_input_grad
        if len(result) < len(needs):
            raise RuntimeError(f"{type(ctx).__name__}.backward gave {len(result)} gradients for {len(needs)} inputs")
        shapes = ctx._input_shapes or [node and _result_shape(node, index) for node, index in ctx.next_functions]
        return tuple(
            _summed_to(gradient, shape) if needed and gradient is not None else None
            for gradient, needed, shape in zip(result, needs, shapes)
        )

    return backward


def _summed_to(gradient: ms.Tensor, shape: Sequence[int]) -> ms.Tensor:
    """Undo broadcasting. MindSpore would do that too, but drops the axes of length 1."""
    extra = gradient.ndim - len(shape)
    if gradient.shape == tuple(shape) or extra < 0:
        return gradient
    axes = tuple(axis for axis in range(gradient.ndim) if axis < extra or shape[axis - extra] == 1)
    return gradient.sum(axes).reshape(tuple(shape)) if axes else gradient
