"""Read a pickle as data: nothing that it names is imported or called."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import IO, Any

_PYTHON_2_MODULES = {"__builtin__": "builtins", "copy_reg": "copyreg"}


class Pickled:
    """What a pickle asked for: a call of `module.name`, then items and a state for the result.

    Each name in a pickle becomes a subclass, so calling it only makes such a record.
    """

    module = name = ""
    args: tuple[Any, ...]
    items: list[tuple[Any, Any]]
    appended: list[Any]
    state: Any

    def __new__(cls, *args: Any, **kwargs: Any) -> Pickled:
        record = super().__new__(cls)
        record.args, record.items, record.appended, record.state = args, [], [], None
        return record

    def __call__(self, *args: Any) -> Pickled:
        return Pickled(self, *args)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items.append((key, value))

    def append(self, value: Any) -> None:
        self.appended.append(value)


def is_pickled_name(value: Any) -> bool:
    """The value stands for a class, function or constant, not for a call of one."""
    return isinstance(value, type) and issubclass(value, Pickled)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[Pickled]:
        return type("Pickled", (Pickled,), {"module": _PYTHON_2_MODULES.get(module, module), "name": name})


def read_pickle(file: IO[bytes], persistent_load: Callable[[Any], Any] | None = None, encoding: str = "utf-8") -> Any:
    """The next pickle in `file`, as plain values and `Pickled` records. `encoding` is for Python 2's strings."""
    hooks = {"persistent_load": staticmethod(persistent_load)} if persistent_load else {}
    return type("Unpickler", (_Unpickler,), hooks)(file, encoding=encoding, errors="surrogateescape").load()
