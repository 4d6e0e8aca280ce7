"""The commands as functions. They print nothing, and raise `Torch2msError` where a command exits with 2.

Importing this module is quick, and no function imports a framework into the caller's process.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .diagnostics import Diagnostic, Torch2msError

if TYPE_CHECKING:
    from .check.job import Findings
    from .project.result import Conversion
    from .weights import WeightsResult

__all__ = ["Diagnostic", "Torch2msError", "check", "convert", "explain", "weights"]

_Path = str | os.PathLike[str]


def convert(
    source: _Path,
    output: _Path | None = None,
    *,
    diff: bool = False,
    jit: bool = False,
    force: bool = False,
    data: Sequence[_Path] = (),
) -> Conversion:
    """Rewrite a PyTorch folder, file or notebook for MindSpore. With no `output`, nothing is written."""
    from .project.convert import convert as job

    return job(Path(source), _optional(output), diff=diff, jit=jit, force=force, data=_paths(data))


def weights(source: _Path, output: _Path, *, model: str | None = None, key: str | None = None) -> WeightsResult:
    """Move a checkpoint between PyTorch and MindSpore; the suffixes give the direction."""
    from .weights import convert_weights as job

    return job(Path(source), Path(output), model=model, key=key)


def check(*paths: _Path, fix: bool = False, select: Sequence[str] = (), ignore: Sequence[str] = ()) -> Findings:
    """Lint MindSpore code for porting faults."""
    from .check.job import check as job

    return job(_paths(paths), fix=fix, select=_words(select), ignore=_words(ignore))


def explain(name: str) -> str:
    """The text about an API or a diagnostic code."""
    from .explain import explain as job

    return job(name)


def _optional(path: _Path | None) -> Path | None:
    return None if path is None else Path(path)


def _paths(paths: Sequence[_Path]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def _words(words: Sequence[str]) -> list[str]:
    """A lone string is one word, not its letters."""
    return [words] if isinstance(words, str) else list(words)
