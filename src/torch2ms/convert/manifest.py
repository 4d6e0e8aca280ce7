"""The record, kept in a port, of what `convert` wrote there. It tells a later run what has been edited."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from ..analysis.machine import PORTABLE, Machine
from ..diagnostics import Torch2msError
from ..probe import target_file
from ..project import atomic
from ..project.walk import MANIFEST_NAME

_FORMAT, _VERSION = "torch2ms port", 1
_SUPPORT = "ms_support/__init__.py"


@dataclass
class Entry:
    sha256: str
    #: The names of `ms_support`, and the other packages, that the file needs.
    support: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    #: The file was converted on its own, so no later run takes it for a leftover.
    lone: bool = False


@dataclass
class Manifest:
    files: dict[str, Entry] = field(default_factory=dict)
    #: Each link, and what it points to: an absolute path for `--data`, else a path within the port.
    links: dict[str, str] = field(default_factory=dict)
    machine: Machine = PORTABLE
    #: With a target: whose names the port's layers give their weights, "mindspore" or "pytorch". `weights` reads it.
    weight_names: list[str] = field(default_factory=list)

    @property
    def support_home(self) -> str | None:
        """The folder that holds `ms_support`, as a prefix of names."""
        homes = [name.removesuffix(_SUPPORT) for name in self.files if f"/{name}".endswith(f"/{_SUPPORT}")]
        return min(homes, key=len, default=None)

    def save(self, root: Path) -> None:
        files = {name: {k: v for k, v in vars(self.files[name]).items() if v} for name in sorted(self.files)}
        value = {"format": _FORMAT, "version": _VERSION, "files": files, "links": self.links}
        if self.machine:
            value |= {"weight_names": self.weight_names, "target": target_file.as_json(self.machine)}
        atomic.write_text(root / MANIFEST_NAME, json.dumps(value, indent=1) + "\n")


def load(root: Path, *, force: bool = False) -> Manifest:
    """The manifest of the port at `root`; an empty one if there is none or, with `force`, if it is of no use."""
    path = root / MANIFEST_NAME
    if not path.is_file():
        return Manifest()
    try:
        value = json.loads(path.read_bytes())
        if value["version"] <= _VERSION:
            return _parse(value, path)
        cause = "was written by a newer torch2ms"
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, Torch2msError):
        cause = "is damaged"
    if force:
        return Manifest()
    raise Torch2msError(f"{path}: {cause}, so edits to the port cannot be told; --force overwrites them")


def _parse(value: Any, path: Path) -> Manifest:
    manifest = Manifest({name: Entry(**entry) for name, entry in value["files"].items()}, dict(value["links"]))
    for name in (*manifest.files, *manifest.links):
        if not name or PureWindowsPath(name).root or ".." in PureWindowsPath(name).parts:
            raise ValueError(name)
    if "target" in value:
        manifest.machine = target_file.from_json(value["target"], path)
        manifest.weight_names = list(map(str, value["weight_names"]))
    words = [word for entry in manifest.files.values() for word in entry.support + entry.requires]
    if not all(isinstance(word, str) for word in (*words, *manifest.links.values())):
        raise TypeError(words)
    return manifest
