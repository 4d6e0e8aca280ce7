"""A file that a run means to put into a port."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .manifest import Entry


@dataclass
class Planned:
    """A file of the port: `data`, or else a copy of `original`, whose permissions it takes either way."""

    name: str
    data: bytes | None = None
    original: Path | None = None
    support: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    lone: bool = False

    @cached_property
    def digest(self) -> str:
        return digest_of(self.original) if self.data is None else hashlib.sha256(self.data or b"").hexdigest()

    @property
    def entry(self) -> Entry:
        return Entry(self.digest, self.support, self.requires, self.lone)


def digest_of(path: Path | None) -> str:
    digest = hashlib.sha256()
    with open(path or os.devnull, "rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
