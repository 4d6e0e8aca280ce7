"""What the owner has changed in a port, and how each changed file takes its new conversion."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..diagnostics import Torch2msError, files
from ..project.documents import MAX_NOTEBOOK_BYTES, MAX_SCRIPT_BYTES, is_code, is_data
from ..project.problems import report
from .manifest import Manifest
from .merging import content
from .merging.cells import ALIKE, filled, likeness
from .merging.content import Base, Content, Unmergeable
from .merging.outcome import Merge, merge
from .merging.store import Store, within_budget
from .planned import Planned, digest_of


class Edits:
    def __init__(self, root: Path, manifest: Manifest, *, force: bool, keep_mine: Iterable[str | Path] = ()) -> None:
        self.root, self.manifest = root, manifest
        self.store = Store(root, force=force)
        self.keep_mine = {self._listed(Path(path)) for path in keep_mine}
        #: For each new file that is an edited one under another name: the old name.
        self.renamed: dict[str, str] = {}
        self._merges: dict[str, Merge] = {}
        self._catch_up()

    def _catch_up(self) -> None:
        """A run that was killed has stored the bases of the files that it wrote, but not listed them."""
        unlisted = self.store.digests() - {entry.sha256 for entry in self.manifest.files.values()}
        for name, entry in self.manifest.files.items() if unlisted else ():
            path = self.root / name
            if entry.sha256 in self.store and path.is_file() and (digest := digest_of(path)) in unlisted:
                entry.sha256 = digest

    def _listed(self, path: Path) -> str:
        """The file may be given from the port, or from the working folder."""
        places = (self.root / path, path.parent.resolve() / path.name)
        for name in (place.relative_to(self.root).as_posix() for place in places if place.is_relative_to(self.root)):
            if name in self.manifest.files:
                return name
        raise Torch2msError(f"--keep-mine {path}: is no file that torch2ms has written in {self.root}")

    def is_edited(self, name: str) -> bool:
        """`convert` wrote the file, and more than its encoding or line ends has changed since."""
        entry, path = self.manifest.files.get(name), self.root / name
        if entry is None or not path.is_file() or digest_of(path) == entry.sha256:
            return False
        with suppress(Unmergeable):
            if base := self.store.get(entry.sha256):
                return self.read(name).base.key != base.key
        return True

    def read(self, name: str) -> Content:
        """The port's file. Raises Unmergeable."""
        return _read(name, self.root / name)

    def remember(self, planned: list[Planned]) -> None:
        """Store the bases that this run can know: of what it converts, and of other code that is not edited."""
        copies = {file.name: file.original for file in planned if file.data is None and file.original}
        copies = {name: path for name, path in copies.items() if not is_code(path)}
        chosen = set(within_budget(copies))
        for file in planned:
            if file.digest not in self.store and (file.name in chosen or file.name not in copies):
                with suppress(Unmergeable):
                    self.store.put(file.digest, read_planned(file).base)
        for name in self.manifest.files.keys() - {file.name for file in planned}:
            digest, path = self.manifest.files[name].sha256, self.root / name
            if digest not in self.store and is_code(path) and path.is_file() and digest_of(path) == digest:
                with suppress(Unmergeable):
                    self.store.put(digest, self.read(name).base)

    def follow_renames(self, planned: list[Planned], gone: Iterable[str]) -> None:
        """Pair each edited file that has left the source with the new file that is most like it."""
        bases = {name: self.store.get(self.manifest.files[name].sha256) for name in gone if self.is_edited(name)}
        old = {name: filled(base.cells) for name, base in bases.items() if base}
        scores = []
        suffixes = {Path(name).suffix for name in old}
        for file in (file for file in planned if old and Path(file.name).suffix in suffixes):
            if file.name not in self.manifest.files and not os.path.lexists(self.root / file.name):
                with suppress(Unmergeable):
                    lines, new = filled(read_planned(file).cells), Path(file.name)
                    for name in (name for name in old if Path(name).suffix == new.suffix):
                        scores.append((likeness(old[name], lines), Path(name).name == new.name, file.name, name))
        for score, _, new_name, name in sorted(scores, reverse=True):
            if score >= ALIKE and new_name not in self.renamed and name not in self.renamed.values():
                self.renamed[new_name] = name

    def merged(self, file: Planned) -> Merge | None:
        """None unless the port's file and its conversion have both changed, and now differ."""
        name = self.renamed.get(file.name, file.name)
        entry, path = self.manifest.files.get(name), self.root / name
        if file.name not in self._merges:
            if not entry or not path.is_file() or (name == file.name and file.digest == entry.sha256):
                return None
            if name == file.name and digest_of(path) in (entry.sha256, file.digest):
                return None
            self._merges[file.name] = self._merge(name, self.store.get(entry.sha256), file)
        return self._merges[file.name]

    def _merge(self, name: str, base: Base | None, file: Planned) -> Merge:
        keep_mine = name in self.keep_mine
        try:
            ours, theirs = self.read(name), read_planned(file)
            if ours.base.key == theirs.base.key:
                return Merge(True)
            if base is None:
                raise Unmergeable("the port has no record of its last conversion")
            return merge(name, base, ours, theirs, keep_mine=keep_mine)
        except Unmergeable as cause:
            if keep_mine:
                message = "the port's file is kept as it is, and now counts as up to date"
                return Merge(True, diagnostics=[report(files.CHANGE_LEFT_OUT, name, message)])
            message = f"edited in the port, and kept, but it is out of date; not merged, since {cause}"
            return Merge(diagnostics=[report(files.EDIT_CONFLICT, name, message)])


def read_planned(file: Planned) -> Content:
    """Raises Unmergeable."""
    if file.data is None:
        assert file.original
        return _read(file.name, file.original)
    return content.read(file.name, file.data, is_code(file.original or Path(file.name)))


def _read(name: str, path: Path) -> Content:
    if is_data(path):
        raise Unmergeable("it is data, binary or larger than 1 MB")
    limit = MAX_NOTEBOOK_BYTES if name.lower().endswith(".ipynb") else MAX_SCRIPT_BYTES
    if path.stat().st_size > limit:
        raise Unmergeable(f"it is larger than {limit // 2**20} MB")
    return content.read(name, path.read_bytes(), is_code(path))
