"""The modules, parameters and buffers of the running PyTorch program, each under a number."""

from __future__ import annotations

import hashlib
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ..compare import fingerprint
from ..recording import Record, key_of
from ..tracing import Place, Program, leaves, settings_of
from .tensors import to_array

_LARGEST_CONSTANT = 2**23


def is_builtin(kind: type) -> bool:
    return kind.__module__.startswith("torch.")


def _random_state() -> bytes:
    state: Any = np.random.get_state()
    return hashlib.sha256(torch.get_rng_state().numpy().tobytes() + state[1].tobytes() + b"%d" % state[2]).digest()


def _own_tensors(module: Any) -> dict[str, Any]:
    members = {**module._parameters, **module._buffers}
    return {
        name: tensor
        for name, tensor in members.items()
        if tensor is not None and name != "num_batches_tracked"
        if not torch.nn.parameter.is_lazy(tensor) and not tensor.is_meta
    }


class Inventory:
    def __init__(self, program: Program) -> None:
        self.layers: list[Record] = []
        self.tensors: list[Record] = []
        self._program = program
        self._born: dict[int, tuple[weakref.ref, Place | None, bytes]] = {}
        self._layer_numbers: dict[int, int] = {}
        self._modules: list[weakref.ref] = []
        self._pinned: list[Any] = []
        #: Parameters of optimizers that belong to no module, by tensor number.
        self._loose: dict[int, Any] = {}
        #: For values that are not random, by the tensor's id: where they came from, and their key at that time.
        self._origins: dict[int, tuple[str, str]] = {}
        self._numbers: dict[int, int] = {}
        self._has_news = False
        self._from_files: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.has_saved = False

    def born(self, module: Any) -> None:
        self._layer_numbers.pop(id(module), None)
        self._born.pop(id(module), None)
        self._born[id(module)] = weakref.ref(module), self._program.maker(module), _random_state()
        self._has_news = True

    def pin(self) -> None:
        """Keep the modules that are in training alive, so that the last update can be seen after the program's end."""
        self._pinned = []
        self._pinned = [reference() for reference in self._modules]

    def registered(self, module: Any, name: str, tensor: Any) -> None:
        """A value that was made without a random draw must be the same in the port."""
        self._has_news = True
        if tensor is None or is_builtin(type(module)) or torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
            return
        if id(module) in self._born and tensor.numel() <= _LARGEST_CONSTANT:
            is_empty = name in ("weight", "bias") and any(map(is_builtin, type(module).__mro__[:-2]))
            if not is_empty and self._born[id(module)][2] == _random_state():
                self._origins[id(tensor)] = "computed", key_of(to_array(tensor))

    def read(self, content: Any) -> None:
        """So must a value from a checkpoint, unless this run may have written that."""
        if not self.has_saved:
            self._from_files.update({id(tensor): tensor for tensor in leaves(content, torch.Tensor)})

    def loaded(self, module: Any, state: Any) -> None:
        if self._from_files and id(module) not in self._layer_numbers:
            for name, tensor in module.state_dict(keep_vars=True).items():
                if id(state.get(name)) in self._from_files and isinstance(tensor, torch.Tensor) and not tensor.is_meta:
                    self._origins[id(tensor)] = "loaded", key_of(to_array(tensor))

    def marks(self) -> set[tuple]:
        """They stay the same while no weight changes, and no module is made that has weights or holds some."""
        alive: list[Any] = [module for entry in self._born.values() if hasattr(module := entry[0](), "_modules")]
        holders = {(id(module),) for module in alive if any(True for _ in module.parameters())}
        return holders | {
            (id(module), name, fingerprint(to_array(tensor)))
            for module in alive
            for name, tensor in _own_tensors(module).items()
        }

    def number_of(self, module: Any) -> int:
        if id(module) not in self._born or self._born[id(module)][0]() is not module:
            self.born(module)
        if id(module) not in self._layer_numbers:
            self.survey()
        return self._layer_numbers[id(module)]

    def survey(self) -> None:
        """Give a number and a name to whatever is new."""
        if not self._has_news:
            return
        self._has_news = False
        self._born = {key: entry for key, entry in self._born.items() if entry[0]() is not None}
        alive: list[Any] = [module for entry in self._born.values() if hasattr(module := entry[0](), "_modules")]
        children = {id(child) for module in alive for child in module._modules.values()}
        variables = self._program.variables()
        for root in alive:
            if id(root) not in children:
                self._add_tree(root, variables.get(id(root), type(root).__name__))

    def _add_tree(self, root: Any, label: str) -> None:
        model = self._layer_numbers.get(id(root), len(self.layers))
        for path, module in root.named_modules():
            if id(module) not in self._born:
                self._born[id(module)] = weakref.ref(module), None, b""
            if id(module) not in self._layer_numbers:
                self._layer_numbers[id(module)] = len(self.layers)
                self._modules.append(weakref.ref(module))
                self.layers.append(self._describe(module, path, label, model))
            number = self._layer_numbers[id(module)]
            for name, tensor in _own_tensors(module).items():
                if name not in self.layers[number]["tensors"]:
                    full_name = f"{path}.{name}" if path else name
                    is_parameter = name in module._parameters
                    found = self.tensor_number(tensor) if is_parameter else None
                    added = self._add_tensor(tensor, full_name, number, is_parameter) if found is None else found
                    self.layers[number]["tensors"][name] = added

    def _describe(self, module: Any, path: str, label: str, model: int) -> Record:
        kind = type(module)
        return {
            "path": path,
            "label": label,
            "model": model,
            "kind": kind.__name__,
            "api": "torch.nn." + next(base for base in kind.__mro__ if is_builtin(base)).__name__,
            "builtin": is_builtin(kind),
            "leaf": not module._modules,
            "made": self._born[id(module)][1],
            "body": self._program.body(kind.forward),
            "settings": settings_of(vars(module)),
            "tensors": {},
        }

    def _add_tensor(self, tensor: Any, name: str, layer: int | None, is_parameter: bool) -> int:
        origin, key = self._origins.pop(id(tensor), ("", ""))
        self._numbers[id(tensor)] = len(self.tensors)
        self.tensors.append(
            {
                "name": name,
                "layer": layer,
                "shape": list(tensor.shape),
                "parameter": is_parameter,
                "trainable": tensor.requires_grad,
                "origin": origin if origin and key == key_of(to_array(tensor)) else "",
            }
        )
        return len(self.tensors) - 1

    def tensor_number(self, tensor: Any) -> int | None:
        number = self._numbers.get(id(tensor))
        return number if number is not None and self._tensor(number) is tensor else None

    def adopt(self, tensor: Any) -> int:
        """The number of an optimizer's parameter, which need not belong to a module."""
        self.survey()
        if (number := self.tensor_number(tensor)) is None:
            name = self._program.variables().get(id(tensor), f"parameter {len(self._loose)}")
            number = self._add_tensor(tensor, name, None, True)
            self._loose[number] = tensor
        return number

    def _tensor(self, number: int) -> Any:
        record = self.tensors[number]
        if record["layer"] is None:
            return self._loose[number]
        module = self._modules[record["layer"]]()
        name = record["name"].rpartition(".")[2]
        return None if module is None else module._parameters.get(name, module._buffers.get(name))

    def live(self, parameters_only: bool = False) -> Iterator[tuple[int, Any]]:
        for number, record in enumerate(self.tensors):
            if (record["parameter"] or not parameters_only) and (tensor := self._tensor(number)) is not None:
                self._numbers[id(tensor)] = number
                yield number, tensor

    def buffers(self, layer: int) -> dict[int, Any]:
        numbers = [number for number in self.layers[layer]["tensors"].values() if not self.tensors[number]["parameter"]]
        return {number: tensor for number in numbers if (tensor := self._tensor(number)) is not None}
