"""Read a pickle as data: nothing that it names is imported or called."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from typing import IO, Any, ClassVar

from .stored import CheckpointError

_PYTHON_2_MODULES = {"__builtin__": "builtins", "copy_reg": "copyreg"}
_CONTAINERS = (tuple, list, set, frozenset, dict)
_MOST_PARTS, _DEEPEST = 10_000, 100


class Pickled:
    """What a pickle asked for: a call of `module.name`, then items and a state for the result.

    Each name in a pickle becomes a subclass, so calling it only makes such a record.
    """

    module = name = ""
    args: tuple[Any, ...]
    items: list[tuple[Any, Any]]
    appended: list[Any]
    state: Any

    def __new__(cls, *args: Any, **kwargs: Any) -> Pickled:  # noqa: PYI034
        record = super().__new__(cls)
        record.args, record.items, record.appended, record.state = args, [], [], None
        return record

    def __call__(self, *args: Any) -> Pickled:
        self._refuse_if_known()
        return Pickled(self, *args)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items.append((key, value))

    def append(self, value: Any) -> None:
        self._refuse_if_known()
        self.appended.append(value)

    def _refuse_if_known(self) -> None:
        """Only in a damaged file is a tensor or a dictionary called or appended to, and what it got would be lost."""
        if self.name == "OrderedDict" or self.name.startswith(("_rebuild_tensor", "_rebuild_npu_tensor")):
            raise pickle.UnpicklingError(f"{self.name} is misused")


def is_pickled_name(value: Any) -> bool:
    """The value stands for a class, function or constant, not for a call of one."""
    return isinstance(value, type) and issubclass(value, Pickled)


def _parts(value: Any) -> Iterator[Any]:
    """All that a key or a setting holds. A few bytes can share members so that hashing or printing it never ends."""
    level, count = [value], 0
    for _ in range(_DEEPEST):
        inner: list[Any] = []
        for part in level:
            if type(part) not in _CONTAINERS:
                yield part
                continue
            count += len(part)
            if count > _MOST_PARTS:
                raise CheckpointError(f"a key or a setting in the file has more than {_MOST_PARTS:,} parts")
            inner += [*part, *part.values()] if type(part) is dict else part
        if not inner:
            return
        level = inner
    raise RecursionError


def _small(value: Any) -> Any:
    if type(value) in _CONTAINERS:
        list(_parts(value))
    return value


def _with_small_keys(opcode: bytes, keys: slice) -> Callable[[Any], None]:
    """An instruction that hashes these entries of the stack."""

    def load(self: Any) -> None:
        for key in self.stack[keys]:
            _small(key)
        pickle._Unpickler.dispatch[opcode[0]](self)

    return load


class _Unpickler(pickle._Unpickler):
    """Derives from the unpickler written in Python. The faster one allocates whatever a damaged index asks for."""

    def __init__(self, file: IO[bytes], persistent_load: Callable[[Any], Any] | None, encoding: str) -> None:
        super().__init__(file, encoding=encoding, errors="surrogateescape")
        self._names: dict[tuple[str, str], type[Pickled]] = {}
        self._persistent_load = persistent_load

    def find_class(self, module: str, name: str) -> type[Pickled]:
        if (module, name) not in self._names:
            members = {"module": _PYTHON_2_MODULES.get(module, module), "name": name}
            self._names[module, name] = type("Pickled", (Pickled,), members)
        return self._names[module, name]

    def persistent_load(self, saved: Any) -> Any:
        if self._persistent_load is None:
            raise pickle.UnpicklingError("a storage is out of place")
        return self._persistent_load(_small(saved))

    def get_extension(self, code: int) -> None:
        raise pickle.UnpicklingError("a name is given by its number")  # the process's cache would give the real thing

    def _load_state(self: Any) -> None:
        if not isinstance(self.stack[-2], Pickled):
            raise pickle.UnpicklingError("a plain value is given attributes")
        self.stack[-2].state = self.stack[-1]
        self.stack.pop()

    def _load_bytearray(self: Any) -> None:
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    dispatch: ClassVar[Any] = {
        **pickle._Unpickler.dispatch,
        pickle.BUILD[0]: _load_state,
        pickle.BYTEARRAY8[0]: _load_bytearray,
        pickle.SETITEM[0]: _with_small_keys(pickle.SETITEM, slice(-2, -1)),
        **{code[0]: _with_small_keys(code, slice(0, None, 2)) for code in (pickle.SETITEMS, pickle.DICT)},
        **{code[0]: _with_small_keys(code, slice(None)) for code in (pickle.ADDITEMS, pickle.FROZENSET)},
    }


def read_pickle(file: IO[bytes], persistent_load: Callable[[Any], Any] | None = None, encoding: str = "utf-8") -> Any:
    """The next pickle in `file`, as plain values and `Pickled` records. `encoding` is for Python 2's strings."""
    unpickler: Any = _Unpickler(file, persistent_load, encoding)
    value = unpickler.load()
    if unpickler.stack or unpickler.metastack:
        raise pickle.UnpicklingError("it stops half-way")
    return value
