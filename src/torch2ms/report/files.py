"""Write a report's files: the page, the manifest, and the batch that shows a difference."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..diagnostics import Diagnostic, Torch2msError
from ..project.atomic import replacing, write_text
from .outcomes.conversion import Conversion
from .outcomes.verification import Verification
from .page import GENERATOR, render

PAGE, MANIFEST, BATCH = "report.html", "manifest.json", "batch.npz"


def check_folder(folder: Path) -> None:
    """Refuse to write over files that are not an earlier report."""
    if folder.exists() and not folder.is_dir():
        raise Torch2msError(f"{folder} is a file; --report names a folder")
    is_ours = (folder / PAGE).is_file() and GENERATOR.encode() in (folder / PAGE).read_bytes()[:1000]
    for name in (PAGE, MANIFEST, BATCH):
        if (folder / name).exists() and not is_ours:
            raise Torch2msError(f"{folder / name} is not part of a torch2ms report; name another folder with --report")


def write_report(
    folder: Path,
    result: Verification | None,
    batch: Sequence[np.ndarray] = (),
    conversion: Conversion | None = None,
    left: Sequence[Diagnostic] = (),
    reached: Sequence[Diagnostic] | None = None,
) -> Path:
    """Gives the page. `result` is None if there was no script to verify with; `reached` is what it runs of `left`."""
    check_folder(folder)
    if result and result.first and batch:
        result.first.batch = folder / BATCH
        with replacing(folder / BATCH) as draft:
            np.savez(draft, *batch)
    elif not (result and result.first and result.first.batch):
        (folder / BATCH).unlink(missing_ok=True)
    write_text(folder / PAGE, render(result, conversion, left, reached).encode(errors="replace").decode())
    manifest = {"format": "torch2ms-manifest", "version": 1, "verdict": result.verdict if result else None}
    write_text(folder / MANIFEST, json.dumps({**manifest, **(result.manifest if result else {})}, indent=2) + "\n")
    if result:
        result.report = folder / PAGE
    return folder / PAGE
