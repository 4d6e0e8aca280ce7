"""`torch.save`."""

from __future__ import annotations

import copyreg
import dataclasses
import os
from collections import OrderedDict
from typing import IO, Any

import mindspore as ms
from mindspore import nn, ops

from ..internals import _CELL_CACHES
from ..modules.state import state_dict
from .reading import PORT_PICKLE
from .stored import STORED_TYPES, StoredTensor
from .tensors import stored_from_tensor
from .writing import CheckpointPickler, PickledName, replacing_file, write_torch_file

_SUPPORT = __name__.rsplit(".", 2)[0] + "."


class _TorchPickler(CheckpointPickler):
    """The object as PyTorch will see it. A model or an optimizer of the port becomes its state dict."""

    is_whole = True

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if isinstance(obj, ms.Type):
            names = [name for name, stored in STORED_TYPES.items() if stored.mindspore == str(obj)]
            obj = PickledName("torch", names[0]) if names else str(obj)
        super().save(obj, save_persistent_id)

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, ms.Tensor):
            return super().reducer_override(stored_from_tensor(obj))
        if type(obj) is OrderedDict and hasattr(obj, "_metadata"):  # `Cell.state_dict()` holds the Parameters
            items = ((key, value.data if isinstance(value, ms.Parameter) else value) for key, value in obj.items())
            return OrderedDict, (), None, None, items
        return super().reducer_override(obj) if isinstance(obj, StoredTensor) else self.reduce_object(obj)

    def reduce_object(self, obj: Any) -> Any:
        is_ours = type(obj).__module__.startswith((_SUPPORT, "mindspore."))
        if is_ours and isinstance(obj, str):
            self.is_whole = False
            if type(obj).__name__ == "ReleaseNumber":
                return PickledName("torch.torch_version", "TorchVersion"), (str(obj),)
            return PickledName("torch", "device"), (obj.lower(),)
        if isinstance(obj, nn.Cell) or (is_ours and hasattr(obj, "state_dict")):
            self.is_whole = False
            state = state_dict(obj) if isinstance(obj, nn.Cell) else obj.state_dict()
            return OrderedDict, (), None, None, iter(state.items())
        return NotImplemented


class _PortPickler(_TorchPickler):
    """The object as it is, in a form that `load` can rebuild without running anything."""

    def reducer_override(self, obj: Any) -> Any:
        if not isinstance(obj, ms.Parameter):
            return super().reducer_override(obj)
        data = dataclasses.replace(stored_from_tensor(obj), requires_grad=False, is_parameter=False)
        marks = {key: value for key, value in vars(obj).items() if key[0] != "_" and isinstance(value, (int, tuple))}
        return PickledName("mindspore", "Parameter"), (data, obj.name, obj.requires_grad), marks

    def reduce_object(self, obj: Any) -> Any:
        new = copyreg.__newobj__  # type: ignore[attr-defined]
        if isinstance(obj, nn.Cell):
            return new, (type(obj),), {key: value for key, value in vars(obj).items() if key not in _CELL_CACHES}
        if isinstance(obj, ops.Primitive):
            return PickledName("mindspore", "Primitive"), (type(obj), obj.init_attrs, obj.attrs)
        if isinstance(obj, ms.ParameterTuple):
            return new, (type(obj), tuple(obj))
        return NotImplemented


def save(obj: Any, f: str | os.PathLike[str] | IO[bytes], *args: Any, **options: Any) -> None:
    """Save in PyTorch's file format. `load` gives the object back; PyTorch sees a whole model as its state dict."""
    storages: dict[object, tuple[str, StoredTensor]] = {}
    pickler = _TorchPickler(storages)
    pickles = {"data.pkl": pickler.dumps(obj)}
    if not pickler.is_whole:
        pickles[PORT_PICKLE] = _PortPickler(storages).dumps(obj)
    if isinstance(f, (str, os.PathLike)):
        with replacing_file(f) as file:
            write_torch_file(file, pickles, storages)
    else:
        write_torch_file(f, pickles, storages)
        f.flush()
