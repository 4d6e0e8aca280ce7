"""What stands in a converted library for a part that did not convert. It raises when used, but never on import."""

from __future__ import annotations

import sys
import warnings
from pathlib import Path
from typing import Any, NoReturn

from ..errors import NotConvertedError

_FOLDER = Path(__file__).resolve().parents[2] / "ms_libraries"
_OPERATORS = "add sub mul truediv floordiv mod pow matmul and"


def _is_importing() -> bool:
    """The innermost module whose body is running is a library's."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return bool(frame and frame.f_code.co_filename.startswith(str(_FOLDER)))


class _Gap:
    """It may be imported, held, subclassed and named in an annotation. Nothing is an instance of it."""

    _reason: str
    _has_effect: bool

    def __init__(self, reason: str, has_effect: bool = False) -> None:
        vars(self).update(_reason=reason, _has_effect=has_effect, __name__="Gap", __qualname__="Gap")

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotConvertedError(f"{self._reason}; a converted library needs it here")

    def __call__(self, *args: Any, **kwargs: Any) -> _Gap:
        if not _is_importing():
            self._refuse()
        if self._has_effect:
            warnings.warn(f"{self._reason}; the library is imported without this statement", stacklevel=2)
        return self

    def __getattr__(self, name: str) -> _Gap:
        if name.startswith("__") or name == "_reason":
            raise AttributeError(name)
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        self()

    def __bool__(self) -> bool:
        return not self()._reason

    def __iter__(self) -> Any:
        _Gap(self._reason, has_effect=True)()
        return iter(())

    def __eq__(self, other: object) -> bool:
        return bool(self) if isinstance(other, (int, float)) else other is self

    def __hash__(self) -> int:
        return id(self)

    def __or__(self, other: Any) -> Any:
        return other | self.__mro_entries__(())[0] if isinstance(other, type) or other is None else other

    def __getitem__(self, index: Any) -> _Gap:
        return self()

    def __instancecheck__(self, value: Any) -> bool:
        return False

    def __mro_entries__(self, bases: tuple) -> tuple[type]:
        members = {"__new__": self._refuse, "__init_subclass__": classmethod(lambda cls, **options: None)}
        return (type("Gap", (), members),)

    def __deepcopy__(self, memo: dict) -> _Gap:
        return self

    def __repr__(self) -> str:
        return f"<{self._reason}>"

    __ror__, __subclasscheck__ = __or__, __instancecheck__
    __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __enter__ = __exit__ = __call__
    __int__ = __float__ = __index__ = __len__ = __fspath__ = lambda self: self._refuse()
    locals().update(dict.fromkeys((f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r")), __call__))


class LeftOutError(BaseException):
    """No `Exception`, or a library might catch it and go on in silence with some other class."""


class _LeftOut(_Gap):
    """A class or function in a part of a library that the port does not have. Libraries list more than they use."""

    def __init__(self, part: str, name: str) -> None:
        super().__init__(f"TM110 the port has no {part}; convert it again with: --with {part}")
        vars(self).update(__name__=name, __qualname__=name)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise LeftOutError(self._reason)


def gap(code: str, message: str) -> Any:
    return _Gap(f"{code} {message}")


def gap_with_effect(code: str, message: str) -> Any:
    """For a statement that runs for its effect. No later use would raise, so on import it warns."""
    return _Gap(f"{code} {message}", has_effect=True)
