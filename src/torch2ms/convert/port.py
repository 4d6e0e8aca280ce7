"""Write files into a port, and never over a person's edits unless forced."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..diagnostics import Diagnostic, Torch2msError, files
from ..diagnostics.model import Conflict
from ..project import atomic
from ..project.documents import is_data
from ..project.problems import report
from ..project.walk import BASES_NAME
from . import manifest
from .edits import Edits
from .manifest import Entry
from .planned import Planned, digest_of

_MOST_NAMED = 20
_GENERATED = re.compile(r"(?:^|/)(?:ms_libraries/|ms_support(?:/|\.py$))|(?:^PORT_NOTES|\.notes)\.md$")


@dataclass
class Step:
    """What a run does about one file."""

    name: str
    #: What the manifest has for it afterwards. None drops it.
    entry: Entry | None
    write: Planned | None = None
    is_removal: bool = False
    diagnostics: list[Diagnostic] = field(default_factory=list)


class Port:
    def __init__(self, root: Path, source_root: Path, *, force: bool, keep_mine: Sequence[Path] = ()) -> None:
        self.root, self.source_root, self.force = root, source_root, force
        self.manifest = manifest.load(root, force=force)
        self.edits = Edits(root, self.manifest, force=force, keep_mine=keep_mine)
        self.is_edited = self.edits.is_edited
        #: What the steps take away that another run would not bring back.
        self.replaced: list[str] = []
        self.removed: list[str] = []
        #: The edited files that take their new conversion, and the missing ones that are written again.
        self.merged: list[str] = []
        self.restored: list[str] = []

    def is_foreign(self, name: str) -> bool:
        return name not in self.manifest.files and os.path.lexists(self.root / name)

    def _is_last_copy(self, name: str) -> bool:
        """The file holds weights or other data that the source does not have."""
        path = self.root / name
        is_only_here = self.is_edited(name) or not os.path.lexists(self.source_root / name)
        return is_only_here and path.is_file() and is_data(path)

    def follow_renames(self, planned: list[Planned], gone: list[str]) -> None:
        if not self.force:
            own = [file for file in planned if not _GENERATED.search(file.name)]
            self.edits.follow_renames(own, [name for name in gone if not _GENERATED.search(name)])

    def plan(self, planned: list[Planned], links: dict[str, str], is_leftover: Callable[[str], bool]) -> list[Step]:
        """Decide about every file, or refuse. Nothing is written."""
        self._refuse_obstacles(planned, links)
        self.edits.remember(planned)
        staying = {file.name for file in planned} | set(self.edits.renamed.values())
        steps = [self._removal(name) for name in self.manifest.files if name not in staying and is_leftover(name)]
        # What is in a file's place may go first: a link, or its namesake on a file system that ignores case.
        going = {step.name.casefold() for step in steps if step.is_removal}
        for file in planned:
            if file.name in self.manifest.links or self._link_above(file.name):
                steps.append(Step(file.name, file.entry, file))
            else:
                steps += self._merge(file) or [self._update(file, file.name.casefold() in going)]
        return steps

    def notes(self, steps: list[Step]) -> list[Diagnostic]:
        """A diagnostic for each file that the steps keep, and for each conflict."""
        found = [found for step in steps for found in step.diagnostics]
        if self.edits.store.is_damaged:
            found.append(report(files.BASES_DAMAGED, BASES_NAME, "is damaged, and is made again as far as it can be"))
        return _by_folder(found)

    def write(
        self, steps: list[Step], links: dict[str, str], folders: Iterable[str], is_leftover: Callable[[str], bool]
    ) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        # New files are listed before they are written, so that a run that is killed leaves none that seems foreign.
        new = [step for step in steps if step.write and not os.path.lexists(self.root / step.name)]
        self.manifest.files |= {s.name: s.entry for s in new if s.entry and s.name not in self.edits.renamed}
        try:
            self.manifest.save(self.root)
            self.edits.store.save()  # with the old bases and the new, so that it fits wherever the run ends
            for step in (step for step in steps if step.is_removal):
                self._take(step)
            for name in [name for name in self.manifest.links if name not in links and is_leftover(name)]:
                self._unlink(name)
            for step in (step for step in steps if not step.is_removal):
                self._take(step)
            for name, target in links.items():
                self._link(name, target)
            for name in folders:
                if not self._link_above(f"{name}/."):
                    with suppress(FileExistsError):
                        (self.root / name).mkdir(parents=True)
        finally:
            self.manifest.save(self.root)
        self.edits.store.keep_only(entry.sha256 for entry in self.manifest.files.values())
        self.edits.store.save()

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
            if not (self.force or is_ours or (path.is_file() and digest_of(path) == file.digest)):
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

    def _merge(self, file: Planned) -> list[Step]:
        """No steps unless both the port's file and its conversion have changed."""
        merge = None if self.force else self.edits.merged(file)
        if merge is None:
            return []
        name = self.edits.renamed.get(file.name, file.name)
        old, path = self.manifest.files[name], self.root / name
        if not merge.is_done:
            return [Step(name, old, diagnostics=[self._advised(found, name, file.name) for found in merge.diagnostics])]
        entry, data, notes = file.entry, merge.data, merge.diagnostics
        if name != file.name and data is None:
            data = path.read_bytes()
        if self.is_edited(name):  # the owner's lines may need what the old conversion brought
            entry.support = sorted({*entry.support, *old.support})
            entry.requires = sorted({*entry.requires, *old.requires})
            self.merged += [file.name] * (data is not None)
            if data is None and not notes:
                notes = [report(files.EDIT_KEPT, name, "changed in the port, and kept")]
        steps = [Step(file.name, entry, None if data is None else Planned(file.name, data, path), diagnostics=notes)]
        if name != file.name:
            message = f"is now {file.name}, which has your edits; this file is no longer used by torch2ms"
            steps.append(Step(name, None, diagnostics=[report(files.SOURCE_GONE, name, message)]))
        return steps

    def _advised(self, found: Diagnostic, name: str, new_name: str) -> Diagnostic:
        if name != new_name:
            found = replace(found, message=f"{found.message}; the source has renamed this file to {new_name}")
        if found.code != files.EDIT_CONFLICT.code:
            return found
        option = f"--keep-mine{'=' if name.startswith('-') else ' '}{shlex.quote(name)}"
        if isinstance(found, Conflict):
            remedy = f"Take the new lines and convert again. Or keep or adapt yours, and convert once with {option}"
        else:
            remedy = f"{files.COMPARE} Carry the change over by hand, and convert once with {option}"
        return replace(found, remedy=remedy)

    def _update(self, file: Planned, may_go: bool) -> Step:
        path, entry = self.root / file.name, self.manifest.files.get(file.name)
        present = digest_of(path) if path.is_file() else None
        if present == file.digest:
            return Step(file.name, file.entry, file if may_go else None)
        is_ports_own = present not in (None, entry and entry.sha256)
        if is_ports_own and self.force and is_data(path):
            message = "differs in the port, and is kept in spite of --force"
            return Step(file.name, file.entry, diagnostics=[report(files.DATA_KEPT, file.name, message)])
        is_edited = is_ports_own and (not entry or self.is_edited(file.name))
        if is_ports_own and entry and not self.force:
            note = report(files.EDIT_KEPT, file.name, "changed in the port, and kept")
            return Step(file.name, entry if is_edited else file.entry, diagnostics=[note] * is_edited)
        if is_edited or (present and is_data(path)):
            self.replaced.append(file.name)
        elif entry and not present and not _GENERATED.search(file.name):
            self.restored.append(file.name)
        return Step(file.name, file.entry, file)

    def _removal(self, name: str) -> Step:
        """For a file that an earlier run wrote and this one does not."""
        entry = self.manifest.files[name]
        if self._link_above(name) or not (self.root / name).is_file():
            return Step(name, None)
        is_edited = self.is_edited(name)
        if self._is_last_copy(name):
            message = "is no longer copied from the source, and is kept in the port"
            return Step(name, entry, diagnostics=[report(files.DATA_KEPT, name, message)])
        if is_edited and not self.force:
            message = "is no longer part of the conversion, and is kept for its edits"
            return Step(name, entry, diagnostics=[report(files.SOURCE_GONE, name, message)])
        if is_edited or not (_GENERATED.search(name) or os.path.lexists(self.source_root / name)):
            self.removed.append(name)
        return Step(name, None, is_removal=True)

    def _take(self, step: Step) -> None:
        path, file = self.root / step.name, step.write
        if step.is_removal:
            path.unlink()
            with suppress(OSError):
                for folder in Path(step.name).parents[:-1]:
                    _remove_if_empty(self.root / folder)
        elif file:
            mode = file.original.stat().st_mode & 0o777 | stat.S_IWUSR if file.original else None
            with atomic.replacing(path, mode) as draft:
                if file.data is None and file.original:
                    shutil.copyfile(file.original, draft)
                else:
                    draft.write_bytes(file.data or b"")
        if step.entry:
            self.manifest.files[step.name] = step.entry
        else:
            del self.manifest.files[step.name]
        if step.name in self.merged:  # a run that is killed later must not merge it again
            self.manifest.save(self.root)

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
        top = found.path.partition("/")[0] if found.code == files.DATA_KEPT.code else found.path
        groups[top, found.code].append(found)
    notes = []
    for group in groups.values():
        if len(group) > _MOST_NAMED and group[0].code == files.DATA_KEPT.code:
            group = [replace(group[0], message=f"{group[0].message}, with {len(group) - 1:,} more of its top folder")]
        notes += group
    return notes


def _remove_if_empty(folder: Path) -> None:
    """Bytecode alone does not keep a folder: Python would take it for a package."""
    if os.listdir(folder) == ["__pycache__"]:
        shutil.rmtree(folder / "__pycache__")
    folder.rmdir()
