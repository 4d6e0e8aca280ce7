"""Which lints run where: `[tool.torch2ms.check]` in pyproject.toml, and comments in the code."""

from __future__ import annotations

import io
import re
import sys
import tokenize
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ..diagnostics import Torch2msError, catalogue, lints
from ..project.text import decode

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

#: Lints that flag a legal default, and run only if they are selected.
OPT_IN = frozenset({lints.CONVOLUTION_DEFAULTS.code, lints.OTHER_DEFAULTS.code})

_KEYS = ("select", "ignore", "exclude", "per-file-ignores")
_COMMENT = re.compile(r"torch2ms:\s*ignore(-file)?(?:\[([^\]]*)\])?|noqa:\s*([\w, ]+)", re.IGNORECASE)
_EVERY_CODE = "*"


@dataclass(frozen=True)
class Settings:
    root: Path = Path()
    select: frozenset[str] = frozenset()
    ignore: frozenset[str] = frozenset()
    exclude: tuple[str, ...] = ()
    per_file: dict[str, frozenset[str]] = field(default_factory=dict)

    def excludes(self, path: Path) -> bool:
        return any(self._matches(path, pattern) for pattern in self.exclude)

    def silenced(self, path: Path) -> frozenset[str]:
        here = [found for pattern, found in self.per_file.items() if self._matches(path, pattern)]
        return (OPT_IN - self.select).union(self.ignore, *here)

    def _matches(self, path: Path, pattern: str) -> bool:
        """A pattern fits the path from the root, or a folder above it. One with no slash fits any name in it."""
        relative, pattern = path.relative_to(self.root), pattern.removeprefix("./").rstrip("/")
        names = [relative.as_posix(), *(folder.as_posix() for folder in relative.parents[:-1]), *relative.parts]
        return any(fnmatchcase(name, pattern) for name in names)


def settings_for(folder: Path, known: dict[Path, Settings]) -> Settings:
    """Those of the nearest pyproject.toml that has the table. `known` keeps the answers."""
    if folder not in known:
        own = _read(folder / "pyproject.toml")
        known[folder] = own or (settings_for(folder.parent, known) if folder.parent != folder else Settings())
    return known[folder]


def codes(names: Iterable[str], where: str) -> frozenset[str]:
    """Codes as a person lists them; a wrong one is refused, since it would silence nothing."""
    found = frozenset(word.upper() for name in names for word in re.split(r"[,\s]+", name) if word)
    if unknown := sorted(found - set(catalogue())):
        raise Torch2msError(f"{where}: {unknown[0]} is not a code of torch2ms")
    return found


def _read(path: Path) -> Settings | None:
    if not path.is_file():
        return None
    try:
        text = decode(path.read_bytes()).text
        table = tomllib.loads(text).get("tool", {}).get("torch2ms", {}).get("check") if "torch2ms" in text else None
    except (ValueError, AttributeError, RecursionError) as error:
        raise Torch2msError(f"{path}: cannot be read as settings: {error}") from error
    if table is None:
        return None
    where = f"{path}: [tool.torch2ms.check]"
    if not isinstance(table, dict) or set(table) - set(_KEYS) or not isinstance(table.get(_KEYS[3], {}), dict):
        raise Torch2msError(f"{where} takes the lists select, ignore and exclude, and the table per-file-ignores")
    select, ignore, exclude = (_strings(table.get(key, []), f"{where} {key}") for key in _KEYS[:3])
    per_file = {
        name: codes(_strings(found, f"{where} {name}"), where) for name, found in table.get(_KEYS[3], {}).items()
    }
    return Settings(path.parent, codes(select, where), codes(ignore, where), tuple(exclude), per_file)


def _strings(value: Any, where: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(member, str) for member in value):
        raise Torch2msError(f"{where} must be a list of strings")
    return value


class Comments:
    """`# torch2ms: ignore[TM501]` or `# noqa: TM501` on a line, and `# torch2ms: ignore-file[TM501]` anywhere."""

    def __init__(self, text: str) -> None:
        #: The codes of each line; line 0 is the whole file.
        self._codes: dict[int, set[str]] = {}
        if _COMMENT.search(text):
            with suppress(tokenize.TokenError, SyntaxError):
                for token in tokenize.generate_tokens(io.StringIO(text).readline):
                    if token.type == tokenize.COMMENT:
                        self._add(token.start[0], token.string)

    def _add(self, line: int, comment: str) -> None:
        for match in _COMMENT.finditer(comment):
            listed = match[2] if match[2] is not None else match[3]
            found = [_EVERY_CODE] if listed is None else re.findall(r"TM\d{3}", listed.upper())
            self._codes.setdefault(0 if match[1] else line, set()).update(found)

    def silence(self, code: str, lines: Iterable[int]) -> bool:
        return any(self._codes.get(line, set()) & {code, _EVERY_CODE} for line in (0, *lines))
