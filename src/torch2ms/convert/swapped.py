"""Tell that the input is a port. The arguments are then the wrong way round, and the output is the true source."""

from __future__ import annotations

from pathlib import Path

from ..diagnostics import Torch2msError
from ..project.documents import read_sources
from . import manifest
from .imports import imported_names
from .sources import Project
from .target import Target

_PYTORCH, _MINDSPORE = {"torch", "torchvision"}, {"mindspore", "ms_support"}


def refuse_port_folder(source: Path, target: Target) -> None:
    """By its manifest. One that lists only lone files and their helpers may lie among sources."""
    entries = {} if target.lone else manifest.load(target.source_root, force=True).files
    if any(not entry.lone and not name.startswith("ms_support/") for name, entry in entries.items()):
        raise _refusal(source)


def refuse_port_files(source: Path, target: Target, project: Project) -> None:
    """A part of a port, or one without its manifest, by what its code imports and by what it would overwrite."""
    imports = {name: imported_names(document.text) for name, document in project.documents.items()}
    if not any(names & _MINDSPORE for names in imports.values()):
        return
    ported = [name for name, names in imports.items() if not names & _PYTORCH]
    if len(ported) == len(imports):
        for folder in (project.root, *project.root.parents):
            listed = manifest.load(folder, force=True).files
            if any((project.root / name).relative_to(folder).as_posix() in listed for name in ported):
                raise _refusal(source)
    if root := target.port_root:
        overwritten = [name for name in map(target.port_name, ported) if (root / name).is_file()]
        if any(imported_names(text) & _PYTORCH for text in read_sources(root, overwritten).values()):
            raise _refusal(source)


def _refusal(source: Path) -> Torch2msError:
    return Torch2msError(
        f"{source}: this is a MindSpore port, not its PyTorch source, so nothing was written. "
        "Are the arguments swapped? The source comes first, and the port after -o"
    )
