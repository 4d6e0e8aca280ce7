"""`torch.load` for a program that loads whole models, which PyTorch itself may have saved."""

from __future__ import annotations

import inspect
from collections import OrderedDict
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..modules.attributes import set_torch_attribute
from ..modules.members import cell_name, own_parameters
from ..modules.state import load_state_dict
from .allowed import _is_weights_only
from .inert import Pickled
from .loading import PortValues, load_with
from .lookup import find_definition, is_support_code
from .torch_modules import _hidden_buffers, is_pickled_module, pickled_members, pickled_state_dict

_NO_SETTINGS = ("self", "device", "dtype", "_weight", "_freeze", "init", "inplace")
_BOOKKEEPING = ("training", "_parameters", "_buffers", "_modules", "_non_persistent_buffers_set", "_backend")


class _NoEqual(Exception):
    """The port has no class for a module, or the file does not show how it was built."""


def _setting_names(kind: Any) -> list[str]:
    """The parameters of a constructor, and of those that it passes `*args` on to."""
    parameters = inspect.signature(kind.__init__).parameters.values()
    names = [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    if len(names) < len(parameters) and is_support_code(kind.__mro__[1].__module__):
        names += [name for name in _setting_names(kind.__mro__[1]) if name not in (*names, "mode")]
    return [name for name in names if name not in _NO_SETTINGS]


class _ModelValues(PortValues):
    """Builds PyTorch's layers anew from their settings, and the project's modules from their attributes."""

    def __init__(self, encoding: str, weights_only: bool, layers: Any) -> None:
        super().__init__(encoding, weights_only)
        self.layers, self.depth = layers, 0
        self.parameters: dict[int, Any] = {}

    def named(self, module: str, name: str) -> Any:
        is_activation = module.startswith("torch") and name in ("relu", "gelu")
        return getattr(ops, name) if is_activation else super().named(module, name)

    def torch_model(self, record: Pickled, detail: str = "") -> Any:
        self.depth += 1
        try:
            cell = self._cell(record)
        except _NoEqual as error:
            if self.depth > 1:
                raise
            return super().torch_model(record, f", whose {error} has no equivalent here")
        finally:
            self.depth -= 1
        if not self.depth:
            cell.update_parameters_name()
        return cell

    def _cell(self, record: Pickled) -> nn.Cell:
        if any(key.endswith("_hooks") and pickled_members(record, key) for key in record.state if "forward" in key):
            raise _NoEqual(f"hook on {record.name}")
        self._check_members(record)
        is_layer = record.module.startswith("torch.nn.")
        name = "Linear" if record.name == "NonDynamicallyQuantizableLinear" else record.name
        kind = self._layer(name) if is_layer else find_definition(record.module, name)
        if not (isinstance(kind, type) and issubclass(kind, nn.Cell)):
            raise _NoEqual(name)
        base = next(
            cls for cls in kind.__mro__ if is_support_code(cls.__module__) or cls.__module__[:10] == "mindspore."
        )
        cell = nn.Cell.__new__(kind)
        children = OrderedDict((key, self.build(child)) for key, child in pickled_members(record, "_modules"))
        if base.__name__ in ("Sequential", "SequentialCell", "ModuleDict", "CellDict"):
            base.__init__(cell, children)  # type: ignore[misc]
        elif base.__name__ in ("ModuleList", "CellList"):
            base.__init__(cell, list(children.values()))  # type: ignore[misc]
        elif base is nn.Cell or base.__name__.startswith("Transformer"):
            nn.Cell.__init__(cell)
            self._adopt(cell, record, children)
        elif is_layer or is_support_code(base.__module__):
            base.__init__(cell, **self._settings(base, record))  # type: ignore[misc]
            self._fill_layer(cell, record)
        else:
            raise _NoEqual(name)
        if not is_layer or base.__name__.startswith("Transformer"):
            for key, value in record.state.items():
                if key not in _BOOKKEEPING and "_hook" not in key and cell_name(key) not in vars(cell):
                    vars(cell)[cell_name(key)] = self.build(value)
        modes = [
            (child, child.training)
            for inner in children.values()
            if inner is not None
            for _, child in inner.cells_and_names()
        ]
        for part, mode in [(cell, bool(record.state.get("training"))), *modes]:
            nn.Cell.set_train(part, mode)
        return cell

    def _check_members(self, record: Pickled) -> None:
        """MindSpore calls the methods of a Cell and of its members, so the file may not put anything in their place."""
        tensors = [*pickled_members(record, "_parameters"), *pickled_members(record, "_buffers")]
        for key, source in tensors:
            if source is not None and not isinstance(self.build(source), ms.Tensor):
                raise _NoEqual(key)
        for key, source in pickled_members(record, "_modules"):
            if source is not None and not is_pickled_module(source):
                raise _NoEqual(key)
        for key, source in record.state.items():
            if callable(getattr(nn.Cell, cell_name(key), None)) and callable(self.build(source)):
                raise _NoEqual(key)

    def _layer(self, name: str) -> Any:
        try:
            return nn.Cell if name == "Module" else getattr(self.layers, name)
        except (AttributeError, NotImplementedError):
            raise _NoEqual(name) from None

    def _settings(self, kind: type, record: Pickled) -> dict[str, Any]:
        """The constructor's arguments, which PyTorch's layers keep as attributes."""
        tensors = {key for key, value in pickled_members(record, "_parameters") if value is not None}
        implied = {"bias": bool(tensors & {"bias", "in_proj_bias"}), "add_bias_kv": "bias_k" in tensors}
        if kind.__module__.startswith("mindspore."):  # it takes PyTorch's arguments only where there are none
            names = [name for name in record.state if name[0] != "_" and name not in ("training", "inplace")]
        else:
            names = _setting_names(kind)
        if not all(name in record.state or name in implied for name in names):
            raise _NoEqual(record.name)
        settings = {name: self.build(record.state[name]) if name in record.state else implied[name] for name in names}
        if not self.is_data(settings):
            raise _NoEqual(record.name)
        return settings

    def _fill_layer(self, cell: nn.Cell, record: Pickled) -> None:
        try:
            load_state_dict(cell, pickled_state_dict(record, self))
        except RuntimeError:
            raise _NoEqual(record.name) from None
        for key, source in pickled_members(record, "_parameters"):
            if source is not None:
                saved, own = self.build(source), own_parameters(cell)[key]
                assert own is not None
                own.requires_grad = saved.requires_grad
                if self.parameters.setdefault(id(saved), own) is not own:
                    set_torch_attribute(cell, key, self.parameters[id(saved)])

    def _adopt(self, cell: nn.Cell, record: Pickled, children: dict[str, Any]) -> None:
        hidden = _hidden_buffers(record)
        for key, source in pickled_members(record, "_parameters"):
            saved = self.build(source)
            setattr(cell, cell_name(key), self.parameters.setdefault(id(saved), saved))
        for key, source in pickled_members(record, "_buffers"):
            cell.register_buffer(cell_name(key), self.build(source), key not in hidden)
        for key, child in children.items():
            setattr(cell, cell_name(key), child)


def load_model(f: Any, layers: Any, *, weights_only: bool | None = False, encoding: str = "utf-8") -> Any:
    """`load`, which also rebuilds PyTorch's modules. `layers` has the port's classes under PyTorch's names."""
    return load_with(f, _ModelValues(encoding, _is_weights_only(weights_only), layers))
