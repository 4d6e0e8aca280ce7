"""The helpers that the owner's own code and checkpoints use. They stay, even if no converted line needs them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..project import walk
from ..project.atomic import DRAFT_PREFIX
from ..project.documents import read_sources
from .port import Port

_ALIAS = re.compile(r"\bms_support as (\w+)")
_LISTED = re.compile(r'^    "(\w+)",$', re.MULTILINE)
_FROM_IMPORT = re.compile(r"\bms_support[\w.]* import (\([^)]*\)|.*)")


def helpers_used(port: Port, edited: set[str], is_lone: bool) -> set[str]:
    """A file that does not parse counts too, since its owner may be in the middle of an edit."""
    if port.manifest.support_home is None:
        return set()
    added = [name for name in _code_files(port.root, is_lone) if name not in port.manifest.files]
    names = _saved_classes(port)
    for name in (*edited, *added):
        text = "" if "ms_support/" in name else read_sources(port.root, [name]).get(name, "")
        for package in ("ms_support", *_ALIAS.findall(text)):
            names.update(re.findall(rf"\b{package}\.(\w+)", text))
        names.update(word for listed in _FROM_IMPORT.findall(text) for word in re.findall(r"\w+", listed))
    return names


def _saved_classes(port: Port) -> set[str]:
    """A whole model that the port has saved names the classes of its layers."""
    name = f"{port.manifest.support_home}ms_support/__init__.py"
    listed = _LISTED.findall(read_sources(port.root, [name]).get(name, ""))
    return {each for each in listed if each[0].isupper()} if "save" in listed else set()


def _code_files(root: Path, is_lone: bool) -> Iterator[str]:
    """A lone file's port may lie among other work, so only its own folder is searched."""
    for folder, inner, files in os.walk(root):
        inner[:] = [name for name in inner if not is_lone and not walk.is_skipped(Path(folder, name))]
        code = (name for name in files if name.endswith((".py", ".ipynb")) and not name.startswith(DRAFT_PREFIX))
        paths = (Path(folder, name) for name in code)
        yield from (path.relative_to(root).as_posix() for path in paths if path.is_file())
