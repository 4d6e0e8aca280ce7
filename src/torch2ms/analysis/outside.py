"""What the analysis is told about converted libraries. It never reads their bodies, only what they declare."""

from __future__ import annotations

from typing import NamedTuple, Protocol


class Declared(NamedTuple):
    """What a dotted name of a library stands for."""

    exists: bool = False
    #: PyTorch's name, if the library has merely imported it.
    torch_name: str = ""
    is_class: bool = False
    is_module: bool = False
    #: The nearest PyTorch class among the ancestors, but for `nn.Module`.
    api: str = ""
    has_unknown_base: bool = False


class Outside(Protocol):
    def covers(self, name: str) -> bool:
        """The dotted name lies in a library that is converted."""

    def lacks(self, name: str) -> bool:
        """The dotted name lies in a package that needs PyTorch and is not converted."""

    def declared(self, name: str) -> Declared: ...
