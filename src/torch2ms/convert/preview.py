"""Show what a run would change in a port."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..project.documents import is_data
from ..project.notebook import cell_path
from .merging import content, git
from .merging.cells import pair
from .merging.content import Cell, Unmergeable
from .port import Step


def port_diffs(root: Path, steps: Iterable[Step]) -> list[tuple[str, bytes]]:
    """For each file that changes: a diff to read, and one to apply inside the port."""
    changing = [step for step in steps if step.write or step.is_removal]
    return [_diff(root, step) for step in sorted(changing, key=lambda step: step.name)]


def _diff(root: Path, step: Step) -> tuple[str, bytes]:
    name, path, file = step.name, root / step.name, step.write
    copied = file.original if file and file.data is None else None
    names = (name if path.is_file() else None, name if file else None)
    text, patch = "", b""
    if not ((names[0] and is_data(path)) or (copied and is_data(copied))):
        old = path.read_bytes() if names[0] else b""
        new = copied.read_bytes() if copied else (file and file.data) or b""
        text = _readable(name, old, new, names)
        patch = _unified(old, new, *names)
        text = text or patch.decode("utf-8", "replace") * (not name.lower().endswith(".ipynb"))
    remark = (
        f"# {name!r} would be {'removed' if not file else 'changed' if names[0] else 'added'}; no lines are shown\n"
    )
    return text or remark, patch or remark.encode("utf-8", "backslashreplace")


def _readable(name: str, old: bytes, new: bytes, names: tuple[str | None, str | None]) -> str:
    with suppress(Unmergeable):
        sides = [content.read(name, data, name.endswith(".py")) if data else None for data in (old, new)]
        if not name.lower().endswith(".ipynb"):
            before, after = (side.file.text if side else "" for side in sides)
            return _text_diff(before, after, *names)
        cells, new_cells = (side.cells if side else [] for side in sides)
        pairs = pair(cells, new_cells)
        sources = {new: old for old, new in pairs.items()}
        changes: list[tuple[Cell | None, Cell | None]] = [(c, None) for i, c in enumerate(cells) if i not in pairs]
        changes += [(cells[sources[i]] if i in sources else None, cell) for i, cell in enumerate(new_cells)]
        return "".join(_cell_diff(name, *change) for change in changes)
    return ""


def _cell_diff(name: str, old: Cell | None, new: Cell | None) -> str:
    before, after = ("".join(f"{line}\n" for line in (cell.lines if cell else ())) for cell in (old, new))
    return _text_diff(
        before, after, *(cell_path(name, (cell.number or 0) + 1) if cell else None for cell in (old, new))
    )


def _text_diff(old: str, new: str, old_name: str | None, new_name: str | None) -> str:
    sides = old.encode("utf-8", "backslashreplace"), new.encode("utf-8", "backslashreplace")
    return _unified(*sides, old_name, new_name).decode("utf-8", "replace")


def _unified(old: bytes, new: bytes, old_name: str | None, new_name: str | None) -> bytes:
    """A file that is added has no old name, and one that is removed no new one."""
    labels = (f"a/{old_name}" if old_name else "/dev/null", f"b/{new_name}" if new_name else "/dev/null")
    header = "--- {}\n+++ {}\n".format(*(label + "\t" * (" " in label) for label in labels))
    hunks = git.hunks(old, new)
    return os.fsencode(header) + hunks if hunks else b""
