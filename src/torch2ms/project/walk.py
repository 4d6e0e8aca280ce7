"""List a project's files, without version control, virtual environments and caches."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..diagnostics import Diagnostic, Torch2msError, files
from .problems import report

MANIFEST_NAME = ".torch2ms.json"
BASES_NAME = ".torch2ms.base.json"
#: The folders of a port that hold none of its owner's code.
GENERATED = ("ms_support", "ms_libraries")
MAX_BYTES = 2**30
MAX_FILES = 100_000
MAX_DEPTH = 100

_SKIPPED = frozenset(
    {
        ".git", ".hg", ".svn", ".bzr", "CVS", "_darcs", ".jj", ".venv", ".tox", ".nox", ".eggs", ".pixi",
        "site-packages", "__pycache__", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache",
        ".hypothesis", "__MACOSX", "torch2ms-report",
    }
)  # fmt: skip
_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta", "bin/activate", "Scripts/activate.bat")


def is_skipped(folder: Path) -> bool:
    if folder.name in _SKIPPED or folder.name.endswith(".egg-info"):
        return True
    return any(os.path.exists(folder / sign) for sign in _ENVIRONMENT_SIGNS)


@dataclass
class Tree:
    """What a folder holds. Names are relative to it, with forward slashes."""

    files: list[str] = field(default_factory=list)
    empty_folders: list[str] = field(default_factory=list)
    #: The links that the port gets, and what each points to.
    links: dict[str, str] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)


def scan(root: Path, data: Iterable[str] = ()) -> Tree:
    """List `root`, a resolved path. What `data` names becomes a link. Too much to copy is refused at once."""
    tree = Tree(links={name: str((root / name).resolve()) for name in data})
    sizes: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    total, pending = 0, [""]
    while pending:
        prefix = pending.pop()
        for entry in _entries(root, prefix, tree):
            name = prefix + entry.name
            if name in tree.links or entry.name in (".git", MANIFEST_NAME, BASES_NAME):
                continue
            if os.path.isdir(entry):
                if is_skipped(Path(entry)):
                    continue
                if entry.is_symlink():
                    _add_link(root, name, tree)
                else:
                    pending.append(f"{name}/")
            elif os.path.isfile(entry):
                tree.files.append(name)
                size, top = entry.stat().st_size, name.partition("/")[0]
                total += size
                sizes[top] += size
                counts[top] += 1
                if total > MAX_BYTES:
                    raise _too_much(root, f"{MAX_BYTES // 2**30} GB", sizes)
                if len(tree.files) > MAX_FILES:
                    raise _too_much(root, f"{MAX_FILES:,} files", counts)
            else:
                kind = "a link that leads nowhere" if entry.is_symlink() else "not a plain file"
                tree.diagnostics.append(report(files.NOT_COPIED, name, f"left out: it is {kind}"))
    tree.files.sort()
    return tree


def _entries(root: Path, prefix: str, tree: Tree) -> list[os.DirEntry[str]]:
    if prefix.count("/") > MAX_DEPTH:
        raise Torch2msError(f"{root / prefix.partition('/')[0]}: folders are nested more than {MAX_DEPTH} deep")
    try:
        with os.scandir(root / prefix) as found:
            entries = sorted(found, key=lambda entry: entry.name)
    except OSError as error:
        if not prefix:
            raise Torch2msError(f"{root}: cannot be read: {error.strerror}") from error
        tree.diagnostics.append(report(files.UNREADABLE, prefix[:-1], f"cannot be read: {error.strerror}"))
        return []
    if prefix and not entries:
        tree.empty_folders.append(prefix[:-1])
    return entries


def _add_link(root: Path, name: str, tree: Tree) -> None:
    """A link within the project points to the port's own copy."""
    target = (root / name).resolve()
    if target.is_relative_to(root):
        tree.links[name] = os.path.relpath(target, (root / name).parent)
    else:
        tree.diagnostics.append(report(files.OUTSIDE_LINK, name, f"left out: it links to the folder {target}"))


def _too_much(root: Path, limit: str, shares: Counter[str]) -> Torch2msError:
    largest = shlex.quote(shares.most_common(1)[0][0])
    return Torch2msError(f"{root}: more than {limit} to copy. Link the data instead, for example with --data {largest}")
