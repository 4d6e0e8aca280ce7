"""Write files into a port, and never over a person's edits unless forced."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..diagnostics import Diagnostic, Torch2msError, files
from ..project import atomic
from ..project.problems import report
from . import manifest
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

    def digest(self) -> str:
        return _digest(self.original) if self.data is None else hashlib.sha256(self.data or b"").hexdigest()


class Port:
    def __init__(self, root: Path, *, force: bool) -> None:
        self.root, self.force = root, force
        self.manifest = manifest.load(root, force=force)

    def is_edited(self, name: str) -> bool:
        """`convert` wrote the file, and it has changed since."""
        entry, path = self.manifest.files.get(name), self.root / name
        return entry is not None and path.is_file() and _digest(path) != entry.sha256

    def is_foreign(self, name: str) -> bool:
        return name not in self.manifest.files and os.path.lexists(self.root / name)

    def write(
        self, planned: list[Planned], links: dict[str, str], folders: Iterable[str], is_leftover: Callable[[str], bool]
    ) -> list[Diagnostic]:
        """Write everything, or refuse before the first write. Gives a diagnostic for each edited file it kept."""
        self._refuse_obstacles(planned, links)
        wanted = {file.name for file in planned}
        kept = []
        self.root.mkdir(parents=True, exist_ok=True)
        try:
            for name in [name for name in self.manifest.files if name not in wanted and is_leftover(name)]:
                self._remove(name)
            for name in [name for name in self.manifest.links if name not in links and is_leftover(name)]:
                self._unlink(name)
            for file in planned:
                kept += self._put(file)
            for name, target in links.items():
                self._link(name, target)
            for name in folders:
                if not self._link_above(f"{name}/."):
                    with suppress(FileExistsError):
                        (self.root / name).mkdir(parents=True)
        finally:
            self.manifest.save(self.root)
        return kept

    def _refuse_obstacles(self, planned: list[Planned], links: dict[str, str]) -> None:
        for name in (*(file.name for file in planned), *links):
            if (link := self._link_above(name)) and (link in links or link not in self.manifest.links):
                raise Torch2msError(f"{self.root / link}: is a link, and nothing is written through one; remove it")
        for file in planned:
            path = self.root / file.name
            if self._link_above(file.name) or not os.path.lexists(path):
                continue
            if path.is_dir() and file.name not in self.manifest.links:
                raise Torch2msError(f"{path}: a folder is in the way of this file; remove it")
            is_ours = file.name in self.manifest.files or file.name in self.manifest.links
            if not (self.force or is_ours or (path.is_file() and _digest(path) == file.digest())):
                raise Torch2msError(f"{path}: exists, and torch2ms did not write it; --force overwrites it")
        for name in links:
            path = self.root / name
            if path.exists() and not path.is_symlink():
                held = [path] if path.is_file() else [found for found in path.rglob("*") if not found.is_dir()]
                names = [found.relative_to(self.root).as_posix() for found in held]
                if any(self.is_foreign(name) or (self.is_edited(name) and not self.force) for name in names):
                    raise Torch2msError(f"{path}: holds work of the port's own, so it cannot become a link; move it")

    def _link_above(self, name: str) -> str:
        """The folder of `name`, if any, that is a link. A write through it could reach the source."""
        parts = name.split("/")
        folders = ("/".join(parts[:count]) for count in range(1, len(parts)))
        return next((folder for folder in folders if os.path.islink(f"{self.root}/{folder}")), "")

    def _put(self, file: Planned) -> list[Diagnostic]:
        path, digest, entry = self.root / file.name, file.digest(), self.manifest.files.get(file.name)
        present = _digest(path) if path.is_file() else None
        if entry and present not in (None, digest, entry.sha256) and not self.force:
            if digest == entry.sha256:
                return [report(files.EDIT_KEPT, file.name, "edited in the port, and kept; --force overwrites it")]
            return [report(files.EDIT_CONFLICT, file.name, "edited in the port, and kept, but it is out of date")]
        if present != digest:
            mode = file.original.stat().st_mode & 0o777 | stat.S_IWUSR if file.original else None
            with atomic.replacing(path, mode) as draft:
                if file.data is None and file.original:
                    shutil.copyfile(file.original, draft)
                else:
                    draft.write_bytes(file.data or b"")
        self.manifest.files[file.name] = Entry(digest, file.support, file.requires, file.lone)
        return []

    def _remove(self, name: str) -> None:
        """Drop a file that an earlier run wrote and this one does not."""
        path = self.root / name
        if not self._link_above(name) and path.is_file():
            if self.is_edited(name) and not self.force:
                return
            path.unlink()
            with suppress(OSError):
                for folder in Path(name).parents[:-1]:
                    _remove_if_empty(self.root / folder)
        del self.manifest.files[name]

    def _unlink(self, name: str) -> None:
        if not self._link_above(name) and (self.root / name).is_symlink():
            (self.root / name).unlink()
        del self.manifest.links[name]

    def _link(self, name: str, target: str) -> None:
        path = self.root / name
        if path.is_symlink():
            if os.readlink(path) != target and self.manifest.links.get(name) != os.readlink(path) and not self.force:
                return
            path.unlink()
        elif path.is_dir():
            for folder, _, _ in os.walk(path, topdown=False):
                os.rmdir(folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target, target_is_directory=(path.parent / target).is_dir())
        self.manifest.links[name] = target


def _remove_if_empty(folder: Path) -> None:
    """Bytecode alone does not keep a folder: Python would take it for a package."""
    if os.listdir(folder) == ["__pycache__"]:
        shutil.rmtree(folder / "__pycache__")
    folder.rmdir()


def _digest(path: Path | None) -> str:
    digest = hashlib.sha256()
    with open(path or os.devnull, "rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
