"""Write files into a port, and never over a person's edits unless forced."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ..diagnostics import Diagnostic, Torch2msError, files
from ..project import atomic
from ..project.documents import is_data
from ..project.problems import report
from . import manifest
from .manifest import Entry

_MOST_NAMED = 20
_GENERATED = re.compile(r"(?:^|/)(?:ms_libraries/|ms_support(?:/|\.py$))|(?:^PORT_NOTES|\.notes)\.md$")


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
        return _digest(self.original) if self.data is None else hashlib.sha256(self.data or b"").hexdigest()

    @property
    def entry(self) -> Entry:
        return Entry(self.digest, self.support, self.requires, self.lone)


class Port:
    def __init__(self, root: Path, source_root: Path, *, force: bool) -> None:
        self.root, self.source_root, self.force = root, source_root, force
        self.manifest = manifest.load(root, force=force)
        #: What `write` took away that another run would not bring back.
        self.replaced: list[str] = []
        self.removed: list[str] = []

    def is_edited(self, name: str) -> bool:
        """`convert` wrote the file, and it has changed since."""
        entry, path = self.manifest.files.get(name), self.root / name
        return entry is not None and path.is_file() and _digest(path) != entry.sha256

    def is_foreign(self, name: str) -> bool:
        return name not in self.manifest.files and os.path.lexists(self.root / name)

    def _is_last_copy(self, name: str) -> bool:
        """The file holds weights or other data that the source does not have."""
        path = self.root / name
        is_only_here = self.is_edited(name) or not os.path.lexists(self.source_root / name)
        return is_only_here and path.is_file() and is_data(path)

    def write(
        self, planned: list[Planned], links: dict[str, str], folders: Iterable[str], is_leftover: Callable[[str], bool]
    ) -> list[Diagnostic]:
        """Write everything, or refuse before the first write. Gives a diagnostic for each file that it kept."""
        self._refuse_obstacles(planned, links)
        wanted = {file.name for file in planned}
        kept = []
        self.root.mkdir(parents=True, exist_ok=True)
        # New files are listed before they are written, so that a run that is killed leaves none that seems foreign.
        self.manifest.files |= {file.name: file.entry for file in planned if not os.path.lexists(self.root / file.name)}
        try:
            self.manifest.save(self.root)
            for name in [name for name in self.manifest.files if name not in wanted and is_leftover(name)]:
                kept += self._remove(name)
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
        return _by_folder(kept)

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
            if not (self.force or is_ours or (path.is_file() and _digest(path) == file.digest)):
                remedy = "--force keeps it" if path.is_file() and is_data(path) else "--force overwrites it"
                raise Torch2msError(f"{path}: exists, and torch2ms did not write it; {remedy}")
        for name in links:
            path = self.root / name
            if path.exists() and not path.is_symlink():
                held = [path] if path.is_file() else [found for found in path.rglob("*") if not found.is_dir()]
                names = [found.relative_to(self.root).as_posix() for found in held]
                edited = [] if self.force else filter(self.is_edited, names)
                if any(edited) or any(self.is_foreign(name) or self._is_last_copy(name) for name in names):
                    raise Torch2msError(f"{path}: holds work of the port's own, so it cannot become a link; move it")

    def _link_above(self, name: str) -> str:
        """The folder of `name`, if any, that is a link. A write through it could reach the source."""
        parts = name.split("/")
        folders = ("/".join(parts[:count]) for count in range(1, len(parts)))
        return next((folder for folder in folders if os.path.islink(f"{self.root}/{folder}")), "")

    def _put(self, file: Planned) -> list[Diagnostic]:
        path, digest, entry = self.root / file.name, file.digest, self.manifest.files.get(file.name)
        present = _digest(path) if path.is_file() else None
        is_ports_own = present not in (None, digest, entry and entry.sha256)
        if is_ports_own and self.force and is_data(path):
            self.manifest.files[file.name] = file.entry
            return [report(files.DATA_KEPT, file.name, "differs in the port, and is kept in spite of --force")]
        if is_ports_own and entry and not self.force:
            if digest == entry.sha256:
                return [report(files.EDIT_KEPT, file.name, "changed in the port, and kept")]
            return [report(files.EDIT_CONFLICT, file.name, "edited in the port, and kept, but it is out of date")]
        if present != digest:
            if is_ports_own or (present and is_data(path)):
                self.replaced.append(file.name)
            mode = file.original.stat().st_mode & 0o777 | stat.S_IWUSR if file.original else None
            with atomic.replacing(path, mode) as draft:
                if file.data is None and file.original:
                    shutil.copyfile(file.original, draft)
                else:
                    draft.write_bytes(file.data or b"")
        self.manifest.files[file.name] = file.entry
        return []

    def _remove(self, name: str) -> list[Diagnostic]:
        """Drop a file that an earlier run wrote and this one does not."""
        path = self.root / name
        if not self._link_above(name) and path.is_file():
            is_edited = self.is_edited(name)
            if self._is_last_copy(name):
                return [report(files.DATA_KEPT, name, "is no longer copied from the source, and is kept in the port")]
            if is_edited and not self.force:
                return []
            if is_edited or not (_GENERATED.search(name) or os.path.lexists(self.source_root / name)):
                self.removed.append(name)
            path.unlink()
            with suppress(OSError):
                for folder in Path(name).parents[:-1]:
                    _remove_if_empty(self.root / folder)
        del self.manifest.files[name]
        return []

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


def _by_folder(kept: list[Diagnostic]) -> list[Diagnostic]:
    """A data set that has left the source gets one note, not one for each of its files."""
    groups = defaultdict(list)
    for found in kept:
        groups[found.path.partition("/")[0] if found.code == files.DATA_KEPT.code else found.path].append(found)
    notes = []
    for group in groups.values():
        if len(group) > _MOST_NAMED:
            group = [replace(group[0], message=f"{group[0].message}, with {len(group) - 1:,} more of its top folder")]
        notes += group
    return notes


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
