"""`getattr`, `setattr` and `hasattr` by PyTorch's names, for objects whose class is known only at run time."""

from __future__ import annotations

from functools import partial
from typing import Any

import mindspore as ms
from mindspore import mint, nn

from ..internals import _cells_in, _parameters_in
from ..layer_names import CLASS_NAMES
from .members import (
    _inner_cells,
    children,
    modules,
    named_children,
    named_modules,
    named_parameters,
    own_buffers,
    parameters,
    renamed_parameters,
    set_train,
    shape_in_torch,
)
from .registry import add_module, locate_member, refresh_sequence, register_buffer, register_parameter, replace_buffer
from .resetting import has_reset, reset_parameters
from .settings import change_setting, layer_settings

_METHODS: dict[str, Any] = {
    "children": children,
    "eval": partial(set_train, mode=False),
    "modules": modules,
    "named_children": named_children,
    "named_modules": named_modules,
    "named_parameters": named_parameters,
    "parameters": parameters,
    "train": set_train,
}


def class_name(cls: Any) -> str:
    """`cls.__name__`, with PyTorch's name for one of MindSpore's layers."""
    name = vars(cls).get("torch_class_name", cls.__name__) if isinstance(cls, type) else cls.__name__
    is_native = str(getattr(cls, "__module__", "")).startswith("mindspore.nn")
    return CLASS_NAMES.get(name, name.removesuffix("Ext")) if is_native else name


def _as_tested(classes: Any) -> Any:
    """MindSpore's layers for each that this package puts in its place."""
    if isinstance(classes, tuple):
        return tuple(map(_as_tested, classes))
    if not (isinstance(classes, type) and classes.__module__.startswith(__name__.rsplit(".", 2)[0] + ".")):
        return classes
    natives = (base for base in classes.__mro__ if base.__module__.startswith("mindspore.nn"))
    native = next((base for base in natives if class_name(base) == classes.__name__), classes)
    return native, getattr(mint.nn, classes.__name__, native)


def is_instance(value: Any, classes: Any) -> bool:
    """`isinstance`, for classes of layers that were passed around."""
    return isinstance(value, _as_tested(classes))


def _is_native_layer(cell: nn.Cell) -> bool:
    return type(cell).__module__.startswith("mindspore.") or "torch_class_name" in vars(type(cell))


def _cell_attribute(cell: nn.Cell, name: str) -> Any:
    if _is_native_layer(cell):
        settings = layer_settings(cell)
        if name in settings:
            return settings[name]
        if name == "num_batches_tracked" and name in own_buffers(cell):
            return cell.num_batches_tracked
        if name == "reset_parameters" and has_reset(cell):
            return partial(reset_parameters, cell)
        if name in renamed_parameters(cell) or (name in ("in_channels", "out_channels") and type(cell) is nn.Dense):
            raise AttributeError(f"{class_name(type(cell))!r} object has no attribute {name!r}")
    if name in _METHODS and not hasattr(cell, name):
        return partial(_METHODS[name], cell)
    if name == "forward" and not hasattr(cell, name):
        return cell.construct
    value = getattr(*locate_member(cell, name))
    if isinstance(value, ms.Tensor) and shape_in_torch(cell, name, value) != value.shape:
        return value.reshape(shape_in_torch(cell, name, value))
    return value


def get_torch_attribute(obj: Any, name: str, *default: Any) -> Any:
    """MindSpore's layers keep `in_features`, `padding` and the like under other names or in other forms.

    This is `getattr` by PyTorch's name.
    """
    if not isinstance(obj, nn.Cell):
        return getattr(obj, name, *default)
    try:
        return _cell_attribute(obj, name)
    except AttributeError:
        if default:
            return default[0]
        raise


def get_torch_method(forms: dict, obj: Any, name: str, *default: Any) -> Any:
    """A method whose name is known only at run time may be one that takes other arguments in MindSpore.

    `forms` has those methods of a tensor. Anything else is left to `get_torch_attribute`.
    """
    is_ours = isinstance(obj, ms.Tensor) and name in forms
    return partial(forms[name], obj) if is_ours else get_torch_attribute(obj, name, *default)


def has_torch_attribute(obj: Any, name: str) -> bool:
    """`hasattr` would miss the attributes that MindSpore's layers keep under other names."""
    missing = object()
    return get_torch_attribute(obj, name, missing) is not missing


def set_torch_attribute(obj: Any, name: str, value: Any) -> None:
    """Plain assignment does not replace a buffer, a child of a SequentialCell, or a setting of a layer."""
    if name == "forward" and issubclass(obj if isinstance(obj, type) else type(obj), nn.Cell):
        if isinstance(obj, type) and hasattr(obj, name):
            setattr(obj, name, value)
        name = "construct"
    if not isinstance(obj, nn.Cell) or name == "construct":
        return setattr(obj, name, value)
    for inner in _inner_cells(obj) if name == "training" else ():
        getattr(obj, inner).set_train(bool(value))
    owner, kept_as = locate_member(obj, name)
    if isinstance(getattr(type(owner), kept_as, None), property):
        setattr(owner, kept_as, value)
    elif isinstance(value, nn.Cell) or (value is None and kept_as in _cells_in(obj)):
        add_module(obj, name, value)
    elif isinstance(value, ms.Tensor) and "is_persistent" in vars(value):
        register_buffer(obj, name, value, vars(value)["is_persistent"])
    elif name in own_buffers(obj) and not isinstance(value, ms.Parameter):
        replace_buffer(obj, name, value)
    elif isinstance(value, ms.Parameter) or (value is None and kept_as in _parameters_in(owner)):
        register_parameter(obj, name, value)
    elif name in layer_settings(obj):
        change_setting(obj, name, value)
    elif kept_as in _parameters_in(owner) or kept_as in _cells_in(owner):
        raise TypeError(f"cannot assign a {type(value).__name__} to {name!r}, which is a parameter or a module")
    elif isinstance(value, (ms.Tensor, list, tuple)):  # a Cell would register another's buffer, or refuse like names
        object.__setattr__(owner, kept_as, value)
    else:
        setattr(owner, kept_as, value)


def delete_torch_attribute(obj: Any, name: str) -> None:
    """`del` would miss a renamed parameter, and leave a child in the order that a SequentialCell runs."""
    delattr(*(locate_member(obj, name) if isinstance(obj, nn.Cell) else (obj, name)))
    if isinstance(obj, nn.SequentialCell):
        refresh_sequence(obj)
