"""float16, bfloat16 and `autocast` on a CPU: compute in float32, and round where PyTorch does."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..internals import _node_id, _node_of, _parameters_in, _storage_of
from ..widening import _blocks, _changed, _is_narrow, _tensors, _widely
from .cells import _patch_layers, _shadowed
from .kernels import _patch_all
from .patching import _patch

_LAYERS = {
    "product": "Dense Conv1d Conv2d Conv3d Conv1dTranspose Conv2dTranspose Conv3dTranspose PReLU LSTM RNN",
    "loss": "MSELoss L1Loss BCEWithLogitsLoss MaxPool3d AvgPool3d AdaptiveAvgPool3d ReflectionPad1d ReflectionPad2d "
    "ReplicationPad1d ReplicationPad2d ReplicationPad3d",
    "norm": "LayerNorm GroupNorm GELU GLU AdaptiveAvgPool1d AdaptiveMaxPool1d Upsample",
}
_PRODUCTS = "__matmul__ matmul mm bmm addmm addbmm baddbmm MatMul MatMulExt BatchMatMul Dense PReLU"
#: These have the other mend, write to an operand, cast it, or do not compute with it.
_LEFT_ALONE = re.compile(
    r"(?!__)(_.*|.*_)|__(?!r?(add|sub|mul|truediv|floordiv|mod|pow)__|(eq|ne|[lg][te]|abs|getitem)__).*|"
    r"to|astype|float|dim|numel|is_.*|.*numpy|item|.*_data|assign.*|register.*|.*(Inplace|Assign|BatchNorm|Cast).*|"
    + _PRODUCTS.replace(" ", "|")
)


def _whole_layer(role: str, layer: nn.Cell, construct: Callable, /, *args: Any, **kwargs: Any) -> Any:
    def run(*args: Any, weights: list, **kwargs: Any) -> Any:
        with _shadowed(layer, **dict(zip(_parameters_in(layer), weights))):
            return construct(*args, **kwargs)

    return _widely(role, run, *args, **kwargs, weights=[getattr(layer, name) for name in _parameters_in(layer)])


def mend_narrow_layers() -> None:
    for role, names in _LAYERS.items():
        mended = functools.wraps(_whole_layer)(functools.partial(_whole_layer, role))
        _patch_layers(names, lambda _, input: any(_blocks[-1:]) or _is_narrow(input.dtype), mended)
    _patch_all(_PRODUCTS, _widely, "product")


def _bfloat16(native: Callable, /, *args: Any, **kwargs: Any) -> Any:
    if not any(tensor.dtype is ms.bfloat16 for tensor in _tensors((*args, *kwargs.values()))):
        return native(*args, **kwargs)
    is_view = False

    def run(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_view
        result = native(*args, **kwargs)
        memory = {_storage_of(tensor).data_ptr() for tensor in _tensors((*args, *kwargs.values()))}
        is_view = all(_storage_of(tensor).data_ptr() in memory for tensor in _tensors([result]))
        return result

    result = _widely("", run, *args, **kwargs)
    if is_view:  # It must share the operand's memory. Only its gradient lacks a kernel.
        result = native(*args, **kwargs)
        for view in _tensors([result]):
            _widen_gradients(_node_of(view), _node_of(_tensors(args)[0]))
    return result


def _primitive(native: Callable, primitive: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not _computes(primitive.__class__):
        return native(primitive, *args, **kwargs)
    return _bfloat16(functools.partial(native, primitive), *args, **kwargs)


def _widen_gradients(node: Any, base: Any) -> None:
    """Each step from a view back to its base takes its gradient in a dtype that has a kernel.

    The backward pass of a slice is cached under that dtype, with a result of bfloat16. So it must be one in which
    no model trains, or an equal slice in float32 would get a rounded gradient.
    """
    while node is not None and not node.is_leaf() and (base is None or _node_id(node) != _node_id(base)):
        wide = ms.complex128 if "Slice" in node.name() else ms.float32
        node.register_prehook(functools.partial(_changed, lambda each, wide=wide: each.float().to(wide)))
        node.register_hook(lambda found, _: _changed(lambda each: each.to(ms.bfloat16), found))
        node = node.next_functions[0][0]


@functools.cache
def _computes(owner: type) -> bool:
    writes = any("WRITE" in str(getattr(each, "rw", "")) for each in getattr(owner, "__mindspore_signature__", ()))
    return not writes and not _LEFT_ALONE.fullmatch(re.sub("^_Pyboost|Prim$", "", owner.__name__))


def mend_bfloat16() -> None:
    mend_narrow_layers()
    for name in dir(ms.Tensor):
        if not _LEFT_ALONE.fullmatch(name) and inspect.isroutine(inspect.getattr_static(ms.Tensor, name)):
            _patch(ms.Tensor, name, _bfloat16)
    classes = [ops.Primitive]
    for owner in classes:
        classes += [found for found in owner.__subclasses__() if found not in classes]
    classes += [each for each in vars(ops.auto_generate.pyboost_inner_prim).values() if isinstance(each, type)]
    for owner in classes:
        if "__call__" in vars(owner):
            _patch(owner, "__call__", _primitive)
