"""What the analysis is told about PyTorch's APIs."""

from __future__ import annotations

import ast
import enum
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import Any, NamedTuple, Protocol

from .binding import Argument
from .member_names import SHARED_NAMES, TENSOR_ONLY_NAMES
from .values import Kind, Value

_OWN_PACKAGES = ("torch.", "torchvision.", "torch_npu.")
#: Of these libraries, only the names that have a record count as PyTorch's.
_COVERED_PACKAGES = ("safetensors.torch.", "safetensors.safe_open.", "einops.", "torchdata.")
#: Of these, not even the packages around such names do: a port cannot import them for the rest.
_COVERED_KERNELS = ("flash_attn.", "xformers.")
_NO_LAYERS = ("Parameter", "Buffer", "_Weights", "_Reduction", "Keys", "SUFFIX")


class Api(Protocol):
    """The part of an API's record that the analysis reads."""

    @property
    def api(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def signature(self) -> str | None: ...
    @property
    def returns(self) -> object: ...
    @property
    def writes(self) -> bool: ...
    @property
    def converts(self) -> bool: ...
    @property
    def is_class(self) -> bool: ...

    def result(self, arguments: dict[str, Argument], program: Any, scope: Any, node: ast.Call) -> Value:
        """What a call with these arguments gives."""

    def needs_a_tensor(self, arguments: dict[str, Argument], program: Any, scope: Any, node: ast.Call) -> bool:
        """Arrays or strings have a method of this name, but none that takes these arguments."""


class Receiver(enum.Enum):
    NONE = "a function or class, called by its imported name"
    KNOWN = "a tensor, module or other PyTorch object"
    UNSURE = "something that only the run can tell"


class Target(NamedTuple):
    """A use of PyTorch. `rule` is None if it has none."""

    api: str
    rule: Api | None
    receiver: Receiver
    #: For an in-place method such as `add_`, `rule` is the out-of-place one and gives the new value.
    writes: bool = False


class Catalogue:
    """Questions about dotted names, answered from the records that `find` gives and `names` lists."""

    def __init__(self, find: Callable[[str], Api | None], names: Callable[[], Iterable[str]]) -> None:
        self.find, self._names = find, names
        self.is_torch, self.is_layer = cache(self._is_torch), cache(self._is_layer)
        self.tensor_member = cache(self._tensor_member)

    def _is_torch(self, api: str) -> bool:
        """The name belongs to PyTorch, or to a library that the records cover."""
        dotted = f"{api}."
        if dotted.startswith(_COVERED_KERNELS):
            return self.find(api) is not None
        if dotted.startswith(_COVERED_PACKAGES):
            return any(f"{name}.".startswith(dotted) for name in self._names())
        return dotted.startswith(_OWN_PACKAGES)

    def is_package(self, api: str) -> bool:
        """Some record lies below the name, and the name itself has none."""
        return api in self._packages and self.find(api) is None

    @cached_property
    def _packages(self) -> frozenset[str]:
        return frozenset(
            name.rsplit(".", depth)[0] for name in self._names() for depth in range(1, name.count(".") + 1)
        )

    def _is_layer(self, api: str) -> bool:
        """The name is a subclass of `torch.nn.Module`."""
        rule = self.find(api)
        name = rule.api if rule else api
        if rule and isinstance(rule.returns, Value) and rule.returns.kinds == Kind.MODULE:
            return rule.is_class
        package, _, last = name.rpartition(".")
        if not last.lstrip("_")[:1].isupper() or last.endswith(_NO_LAYERS):
            return False
        in_layers = package == "torch.nn" or package.startswith(("torch.nn.modules", "torchvision.models"))
        return in_layers or name == "torch.jit.ScriptModule"

    def _tensor_member(self, name: str) -> tuple[Api | None, bool]:
        """The record of a tensor's method or attribute, and whether it writes to the tensor."""
        if rule := self.find(f"Tensor.{name}"):
            return rule, rule.writes
        if name.endswith("_") and not name.endswith("__"):
            rule = self.find(f"Tensor.{name[:-1]}")
            if rule and rule.signature is not None:
                return rule, True
        return None, False

    @cached_property
    def member_names(self) -> frozenset[str]:
        """Every name that may be a method or an attribute of something of PyTorch's."""
        return frozenset(name.rpartition(".")[2] for name in self._names()) | SHARED_NAMES | TENSOR_ONLY_NAMES


def is_initialiser(api: str) -> bool:
    """The function fills its first argument."""
    return api.startswith("torch.nn.init.") and "calculate" not in api
