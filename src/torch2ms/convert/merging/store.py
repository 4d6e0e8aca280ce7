"""The file in which a port keeps the bases of later merges. It holds fingerprints of lines, and no text."""

from __future__ import annotations

import base64
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...diagnostics import Torch2msError
from ...project import atomic
from ...project.walk import BASES_NAME
from .content import Base, Cell

#: Of the copied files that are not code. A data set may have a text file for each of its samples.
MAX_COPIES = 1_000
MAX_COPIED_BYTES = 10 * 2**20

_FORMAT, _VERSION = "torch2ms merge bases", 1
_MAX_UNPACKED = 2**22


class Store:
    """Each base is filed under the SHA-256 that the manifest has for its file, so it can never be a stale one."""

    def __init__(self, root: Path, *, force: bool) -> None:
        self.path = root / BASES_NAME
        self.is_damaged = False
        self._packed: dict[str, str] = {}
        self._saved: dict[str, str] | None = {}
        if self.path.is_file():
            self._load(force)

    def _load(self, force: bool) -> None:
        self._saved = None
        try:
            value = json.loads(self.path.read_bytes())
            if value["version"] <= _VERSION:
                self._packed = dict(value["bases"].items())
                self._saved = dict(self._packed)
            elif not force:
                raise Torch2msError(f"{self.path}: was written by a newer torch2ms; upgrade, or delete this file")
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            self.is_damaged = True

    def __contains__(self, digest: str) -> bool:
        return digest in self._packed

    def digests(self) -> set[str]:
        return set(self._packed)

    def get(self, digest: str) -> Base | None:
        if digest not in self._packed:
            return None
        try:
            return _unpack(self._packed[digest])
        except (ValueError, TypeError, zlib.error, RecursionError):
            self.is_damaged = True
            del self._packed[digest]
            return None

    def put(self, digest: str, base: Base) -> None:
        self._packed[digest] = _pack(base)

    def keep_only(self, digests: Iterable[str]) -> None:
        self._packed = {digest: self._packed[digest] for digest in digests if digest in self._packed}

    def save(self) -> None:
        if self._packed != self._saved:
            value = {"format": _FORMAT, "version": _VERSION, "bases": dict(sorted(self._packed.items()))}
            atomic.write_text(self.path, json.dumps(value, indent=1) + "\n")
            self._saved = dict(self._packed)


def within_budget(copies: dict[str, Path]) -> Iterator[str]:
    """The copies that may get a base. Those in the smallest top folders come first, which puts data sets last."""
    tops = {name: name.partition("/")[0] for name in copies}
    crowds, total = Counter(tops.values()), 0
    for name in sorted(copies, key=lambda name: (crowds[tops[name]], name.count("/"), name))[:MAX_COPIES]:
        size = copies[name].stat().st_size
        if size <= 2**20 and total + size <= MAX_COPIED_BYTES:
            total += size
            yield name


def _pack(base: Base) -> str:
    """zlib's checksum tells a damaged base from a sound one."""
    value = [base.key, [[cell.kind, cell.id, " ".join(cell.keys)] for cell in base.cells]]
    return base64.b64encode(zlib.compress(json.dumps(value).encode(), 1)).decode()


def _unpack(packed: str) -> Base:
    unpacker = zlib.decompressobj()
    key, cells = json.loads(unpacker.decompress(base64.b64decode(packed), _MAX_UNPACKED))
    if not unpacker.eof:
        raise ValueError("cut short")
    return Base(key, [Cell(kind, id, tuple(str(keys).split())) for kind, id, keys in cells])
