"""`torch.load`. Objects are rebuilt from their attributes: no constructor or function named by the file is called."""

from __future__ import annotations

import collections
import enum
import functools
import os
import types
from contextlib import nullcontext
from typing import IO, Any, NoReturn

import mindspore as ms
from mindspore import nn, ops

from .allowed import _is_allowed, _is_weights_only
from .errors import _Refusal, checkpoint_errors, checkpoint_format
from .inert import Pickled, _parts, _small, is_pickled_name
from .lookup import find_definition, is_support_code
from .reading import read_torch_file
from .safetensors_format import read_safetensors_file
from .stored import STORED_TYPES, CheckpointError, StoredTensor
from .tensors import tensor_from_stored
from .torch_modules import is_pickled_module, pickled_state_dict
from .values import PickledValues


class _NotLoaded:
    """Stands for a part of a checkpoint that only running its code could rebuild. Any use of it raises."""

    def __init__(self, message: str) -> None:
        self._message = message

    def __repr__(self) -> str:
        return f"<not loaded: {self._message}>"

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise CheckpointError(self._message)

    __call__ = __getitem__ = __iter__ = __len__ = __bool__ = __float__ = __int__ = __eq__ = __reduce_ex__ = _refuse
    __hash__ = object.__hash__


class _NotAllowed(Exception):
    """The file names `args[0]`, which `weights_only` excludes."""


class PortValues(PickledValues):
    def __init__(self, encoding: str, weights_only: bool = False) -> None:
        super().__init__(encoding)
        self.weights_only, self.file_name = weights_only, "the checkpoint"
        self.tensors: dict[object, ms.Tensor] = {}

    def build(self, source: Any) -> Any:
        is_named = isinstance(source, Pickled) or is_pickled_name(source)
        if self.weights_only and is_named and not _is_allowed(source.module, source.name):
            raise _NotAllowed(f"{source.module}.{source.name}")
        return super().build(source)

    def is_data(self, value: Any) -> bool:
        """MindSpore's tensors and dtypes count too."""
        is_plain = super().is_data
        return all(type(part) is ms.Tensor or isinstance(part, ms.Type) or is_plain(part) for part in _parts(value))

    def stand_in(self, name: str, remedy: str = "Save it as plain data (dicts, lists, numbers, tensors).") -> Any:
        return _NotLoaded(f"TM310 {self.file_name} holds a {name}, which a port cannot rebuild. {remedy}")

    def tensor(self, stored: StoredTensor) -> ms.Tensor:
        key = (stored.identity or stored, stored.is_parameter, stored.requires_grad)
        if key not in self.tensors:
            tensor = tensor_from_stored(stored)
            if stored.is_parameter:
                tensor = ms.Parameter(tensor, requires_grad=stored.requires_grad)
            elif stored.requires_grad:
                tensor.requires_grad_(True)
            self.tensors[key] = tensor
        return self.tensors[key]

    def named(self, module: str, name: str) -> Any:
        if module == "torch" and name in STORED_TYPES and STORED_TYPES[name].mindspore:
            return ms.bool_ if name == "bool" else getattr(ms, name)
        found = find_definition(module, name)
        return self.stand_in(f"reference to {module}.{name}") if found is None else found

    def other(self, record: Pickled) -> Any:
        name = f"{record.module}.{record.name}"
        if is_pickled_module(record):
            return self.torch_model(record)
        if name == "torch.device":
            return ":".join(str(part) for part in _small(record.args))
        if name == "mindspore.Parameter":
            arguments, marks = self.build(record.args), self.build(record.state or {})
            if not self.is_data((arguments, marks)):
                return self.stand_in(name)
            parameter = ms.Parameter(*arguments)
            vars(parameter).update(marks)
            return parameter
        if name == "mindspore.Primitive":
            return self._primitive(*self.build(record.args))
        if name == "functools.partial":
            function, args, keywords, _ = record.state
            keywords = self.fill({}, (keywords or {}).items())
            return functools.partial(self.build(function), *map(self.build, args), **keywords)
        if name == "builtins.getattr":
            return self._method(*self.build(record.args))
        kind = find_definition(record.module, record.name)
        return self._instance(kind, record) if isinstance(kind, type) else self.stand_in(name)

    def torch_model(self, record: Pickled, detail: str = "") -> Any:
        remedy = "Build the model, and load the `state_dict()` of this object into it."
        model = self.stand_in(f"whole PyTorch model ({record.name}{detail})", remedy)
        state = {
            key: ops.stop_gradient(value) if isinstance(value, ms.Tensor) else value
            for key, value in pickled_state_dict(record, self).items()
        }
        vars(model)["state_dict"] = lambda: collections.OrderedDict(state)
        return model

    def _primitive(self, kind: Any, arguments: dict[str, Any], attributes: dict[str, Any]) -> Any:
        is_operator = isinstance(kind, type) and issubclass(kind, ops.Primitive)
        if not (is_operator and kind.__module__.startswith("mindspore.") and self.is_data((arguments, attributes))):
            return self.stand_in("custom operator")
        primitive = kind(**arguments)
        for key, value in attributes.items():
            if key not in primitive.attrs or primitive.attrs[key] != value:
                primitive.add_prim_attr(key, value)
        return primitive

    def _method(self, owner: Any, name: str) -> Any:
        function = getattr(owner if isinstance(owner, type) else type(owner), name, None)
        if isinstance(function, types.FunctionType) and find_definition(function.__module__, function.__qualname__):
            return function if isinstance(owner, type) else types.MethodType(function, owner)
        return self.stand_in(f"reference to the method {name}")

    def _instance(self, kind: Any, record: Pickled) -> Any:
        if issubclass(kind, enum.Enum):
            return kind._value2member_map_[_small(self.build(record.args[0]))]
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return tuple.__new__(kind, self.build(record.args))
        for fixed in (tuple, str):
            if issubclass(kind, fixed) and [type(argument) for argument in record.args] == [fixed]:
                return fixed.__new__(kind, self.build(record.args[0]))
        if issubclass(kind, nn.Cell):
            cell = self.keep(record, nn.Cell.__new__(kind))
            nn.Cell.__init__(cell)
            self.fill(vars(cell), (record.state or {}).items())
            return cell
        restore = getattr(kind, "__setstate__", None)  # the support code's only store the state, as is done here
        if record.args or hasattr(kind, "__del__") or (restore and not is_support_code(restore.__module__ or "")):
            return self.stand_in(f"{record.module}.{record.name}")
        base: Any = next(base for base in (collections.OrderedDict, dict, list, object) if issubclass(kind, base))
        value = self.keep(record, base.__new__(kind))
        for key, member in record.items:
            base.__setitem__(value, self.build(key), self.build(member))
        for member in record.appended:
            base.append(value, self.build(member))
        attributes, slots = record.state if isinstance(record.state, tuple) else (record.state, {})
        if attributes:
            vars(value).update(dict.items(self.build(attributes)))
        for key, member in slots.items():
            types.MemberDescriptorType.__set__(getattr(kind, key), value, self.build(member))  # never a property
        return value


def load(
    f: str | os.PathLike[str] | IO[bytes],
    map_location: Any = None,
    pickle_module: Any = None,
    *args: Any,
    weights_only: bool | None = None,
    encoding: str = "utf-8",
    **options: Any,
) -> Any:
    """Read what `torch.save` or `save` wrote. As in PyTorch, other objects than weights need `weights_only=False`."""
    return load_with(f, PortValues(encoding, _is_weights_only(weights_only, pickle_module)))


def load_with(f: str | os.PathLike[str] | IO[bytes], values: PortValues) -> Any:
    is_path = isinstance(f, (str, os.PathLike))
    file: Any
    with open(f, "rb") if is_path else nullcontext(f) as file:  # type: ignore[arg-type]
        name = values.file_name = getattr(file, "name", values.file_name)
        try:
            with checkpoint_errors(name):
                if checkpoint_format(file) == "safetensors":
                    records = read_safetensors_file(file)[0]
                else:
                    records = read_torch_file(file, values.encoding, True)
                end = file.tell()
                value = values.build(records)
        except _NotAllowed as error:
            raise _Refusal(
                f"TM310 {name}: Weights only load failed, since the file names {error}. If you trust the file, "
                "pass weights_only=False or name the class to add_safe_globals."
            ) from None
        file.seek(end)
    if isinstance(value, _NotLoaded) and not is_pickled_module(records):
        value._refuse()
    return value
