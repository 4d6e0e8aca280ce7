"""Build values from the inert records of a pickle. Only the types named here are ever made.

A built value may hold a function, so it is only ever stored. What is unpacked, iterated or handed to a constructor is
either still inert or has passed `is_data`: `dict(value)` alone would call an attribute named `keys`.
"""

from __future__ import annotations

import argparse
import collections
import dataclasses
import datetime
import decimal
import fractions
import pathlib
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from .inert import Pickled, _parts, _small, is_pickled_name
from .stored import STORED_TYPES, CheckpointError, StoredTensor, stored_view

_MAPPINGS = {
    "builtins.dict": dict,
    "collections.OrderedDict": collections.OrderedDict,
    "collections.Counter": collections.Counter,
}
_SETS = {"builtins.set": set, "builtins.frozenset": frozenset}
_SEQUENCES = {"builtins.list": list, "torch.Size": tuple}
_TENSOR_MODULES = ("torch._utils", "torch._tensor", "torch.tensor", "torch.nn.parameter", "torch.autograd.variable")
_SCALARS = (type(None), bool, int, float, complex, str, bytes, bytearray, datetime.timedelta, datetime.timezone)
_TYPES = {kind.__name__: kind for kind in (bool, int, float, complex, str, list, tuple, dict, set, frozenset, object)}


def _as_bytes(text: str | bytes = b"", encoding: str = "latin1") -> bytes:
    """Protocol 2 stores bytes as text."""
    if isinstance(text, str):
        return text.encode("utf-8" if encoding == "utf-8" else "latin1", "surrogateescape")
    return bytes(memoryview(text))


def _fraction(*parts: int | str) -> fractions.Fraction:
    """From whole numbers only: `Fraction("1e999999999")` would be computed."""
    return fractions.Fraction(*map(int, "/".join(map(str, parts)).split("/")))


#: Those that take only data.
_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    **{f"builtins.{kind.__name__}": kind for kind in (complex, range, slice)},
    **{f"datetime.{name}": getattr(datetime, name) for name in ("date", "time", "datetime", "timedelta", "timezone")},
    **{f"pathlib{sub}.{name}Path": pathlib.Path for name in ("", "Posix", "Windows") for sub in ("", "._local")},
    "_codecs.encode": _as_bytes,
    "builtins.bytes": _as_bytes,
    "builtins.bytearray": lambda *args: bytearray(_as_bytes(*args)),
    "builtins.xrange": range,
    "argparse.Namespace": argparse.Namespace,
    "types.SimpleNamespace": types.SimpleNamespace,
    "decimal.Decimal": decimal.Decimal,
    "fractions.Fraction": _fraction,
    "torch.torch_version.TorchVersion": str,
}


class PickledValues:
    """Turns records into values, keeping shared objects shared. Subclasses say what tensors and the rest become."""

    def __init__(self, encoding: str = "utf-8") -> None:
        self.encoding = encoding
        self.built: dict[int, tuple[Any, Any]] = {}

    def tensor(self, stored: StoredTensor) -> Any:
        return stored

    def named(self, module: str, name: str) -> Any:
        """A class, function or constant that is not a built-in type."""
        return f"{module}.{name}"

    def other(self, record: Pickled) -> Any:
        """An object of no known type. An override calls `keep` before it builds the object's parts."""
        return record

    def keep(self, source: Any, value: Any) -> Any:
        self.built[id(source)] = (source, value)
        return value

    def build(self, source: Any) -> Any:
        if id(source) in self.built:
            return self.built[id(source)][1]
        if isinstance(source, dict):
            return self.fill(self.keep(source, {}), source.items())
        if isinstance(source, list):
            members = self.keep(source, [])
            members.extend([self.build(member) for member in source])
            return members
        if isinstance(source, (tuple, set, frozenset)):
            return self.keep(source, type(source)([self.build(member) for member in source]))
        if is_pickled_name(source):
            is_builtin = source.module == "builtins" and source.name in _TYPES
            return _TYPES[source.name] if is_builtin else self.named(source.module, source.name)
        if stored := _stored_tensor(source):
            return self.keep(source, self.tensor(stored))
        return self.keep(source, self._call(source)) if isinstance(source, Pickled) else source

    def fill(self, mapping: Any, items: Any) -> Any:
        for key, value in items:
            mapping[_small(self.build(key))] = self.build(value)
        return mapping

    def is_data(self, value: Any) -> bool:
        """A built value holds only numbers and text, in plain containers."""
        return all(type(part) in _SCALARS or issubclass(type(part), np.generic) for part in _parts(value))

    def _call(self, record: Pickled) -> Any:
        name, (first, *rest) = f"{record.module}.{record.name}", record.args or [()]
        if record.module.partition(".")[0] == "numpy":
            return self._numpy(record)
        if name == "collections.defaultdict":
            factory = self.build(first)
            value: Any = collections.defaultdict(factory if callable(factory) else None)
        elif name in _MAPPINGS:
            value = self.fill(_MAPPINGS[name](), first.items() if isinstance(first, dict) else first)
        elif name in _SETS:
            value = _SETS[name](_small(self.build(member)) for member in first)
        elif name in _SEQUENCES:
            value = _SEQUENCES[name](map(self.build, first))
        elif name == "collections.deque":
            value = collections.deque(map(self.build, first), *rest)
        elif name in _CONSTRUCTORS and self.is_data(arguments := self.build(record.args)):
            value = _CONSTRUCTORS[name](*arguments)
        else:
            return self.other(record)
        self.fill(self.keep(record, value), record.items)
        for member in record.appended:
            type(value).append(value, self.build(member))
        if isinstance(record.state, dict) and hasattr(value, "__dict__"):
            self.fill(vars(value), record.state.items())
        return value

    def _numpy(self, record: Pickled) -> Any:
        """NumPy's values, through constructors that check their input, where `__setstate__` would trust it."""
        if record.name == "dtype":
            _, order, _, fields, *_ = record.state
            if fields or record.args[0][0] in "VMm":
                return self.other(record)
            return np.dtype(str(_small(record.args[0]))).newbyteorder(order)
        if record.name == "scalar":
            (dtype, data), shape, order = self.build(record.args), (), "C"
        elif record.name == "_frombuffer":
            data, dtype, shape, order = self.build(record.args[:4])
        elif record.name == "_reconstruct" and record.args[0].name == "ndarray":
            shape, dtype, is_fortran, data = map(self.build, record.state[-4:])
            order = "F" if is_fortran is True else "C"
        else:
            return self.other(record)
        if not (isinstance(dtype, np.dtype) and self.is_data((shape, order))):
            return self.other(record)
        if type(data) not in ((list,) if dtype.hasobject else (str, bytes, bytearray)):
            return self.other(record)
        if dtype.hasobject:
            array = np.empty(len(data), object)
            for index, member in enumerate(data):
                array[index] = member
            return array.reshape(shape)
        if not dtype.itemsize:
            return dtype.type()
        array = np.frombuffer(_as_bytes(data, self.encoding), dtype).reshape(shape, order=order).copy("K")
        return array[()] if record.name == "scalar" else array


def _stored_tensor(source: Any) -> StoredTensor | None:
    """The dense tensor that a record describes, if it describes one."""
    if not isinstance(source, Pickled):
        return source if isinstance(source, StoredTensor) else None
    name, args = source.name, source.args
    if name == "_rebuild_npu_tensor" and source.module.partition(".")[0] == "torch_npu":
        name, args = "_rebuild_tensor_v2", args[:6]  # the rest names the layout to give it on the device
    elif source.module not in _TENSOR_MODULES:
        return None
    if name in ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3"):
        storage, offset, shape, strides, *rest = args
        dtype = rest[2].name if name.endswith("v3") else storage.dtype
        if dtype not in STORED_TYPES:
            raise CheckpointError(f"tensors of type {dtype} cannot be read; save them as float32")
        shape = tuple(shape.args[0] if isinstance(shape, Pickled) else shape)
        stored = stored_view(storage.data, dtype, shape, storage.offset + offset, tuple(strides))
        stored.requires_grad = bool(rest and rest[0])
        if stored.requires_grad and ("int" in dtype or dtype == "bool"):
            raise CheckpointError(f"the file is damaged: a tensor of type {dtype} requires a gradient")
        (flags,) = rest[3 if name.endswith("v3") else 2 :] or [None]
        return stored if flags is None else _resolved(stored, {**flags})
    if name == "_rebuild_from_type_v2":  # a subclass, or a tensor with attributes
        return _stored_tensor(args[0](*args[2]))
    if name in ("_rebuild_parameter", "_rebuild_parameter_with_state", "Parameter", "Variable"):
        data = _stored_tensor(args[0] if args else source.state[0])
        requires_grad = bool(args[1]) if len(args) > 1 else True
        return data and dataclasses.replace(data, requires_grad=requires_grad, is_parameter=name != "Variable")
    return None


def _resolved(stored: StoredTensor, flags: dict[str, bool]) -> StoredTensor:
    """Apply the conjugation or negation that PyTorch only marks on a view."""

    def read() -> np.ndarray:
        array = np.conj(stored.read()) if flags.get("conj") else stored.read()
        return np.asarray(-array if flags.get("neg") else array)

    return dataclasses.replace(stored, read=read, identity=None) if flags else stored
