"""The commands as functions. They print nothing, and raise `Torch2msError` where a command exits with 2.

An option left at None has the command's default. Importing this module is quick,
and no function imports a framework into the caller's process.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .diagnostics import Diagnostic, Torch2msError

if TYPE_CHECKING:
    from .check.job import Findings
    from .export import ExportResult
    from .migrate import Migration
    from .probe.job import Probe
    from .report.outcomes.conversion import Conversion
    from .report.outcomes.verification import Recorded, Verification
    from .weights import WeightsResult

__all__ = [
    "Diagnostic",
    "Torch2msError",
    "check",
    "convert",
    "explain",
    "export",
    "migrate",
    "probe",
    "record",
    "verify",
    "weights",
]

_Path = str | os.PathLike[str]


def migrate(
    source: _Path,
    output: _Path,
    script: Sequence[str] = (),
    *,
    jit: bool = False,
    force: bool = False,
    data: Sequence[_Path] = (),
    libraries: Sequence[str] = (),
    target: _Path | None = None,
    cwd: _Path = ".",
    steps: int | None = None,
    max_size: int | None = None,
    timeout: float | None = None,
    torch_python: str | None = None,
    mindspore_python: str | None = None,
    report: _Path | None = None,
    keep_mine: Sequence[_Path] = (),
) -> Migration:
    """Convert a project, move its weights, verify the port with `script` and its arguments, and write a report."""
    from .migrate import migrate as job

    options = _given(cwd=str(cwd), steps=steps, max_size=max_size, timeout=timeout, torch_python=torch_python)
    options |= _given(jit=jit, force=force, mindspore_python=mindspore_python, report=_optional(report))
    options |= _given(target=_optional(target), keep_mine=_paths(keep_mine))
    return job(Path(source), Path(output), _words(script), data=_paths(data), libraries=_words(libraries), **options)


def convert(
    source: _Path,
    output: _Path | None = None,
    *,
    diff: bool = False,
    jit: bool = False,
    force: bool = False,
    data: Sequence[_Path] = (),
    libraries: Sequence[str] = (),
    target: _Path | None = None,
    torch_python: str | None = None,
    keep_mine: Sequence[_Path] = (),
) -> Conversion:
    """Rewrite a PyTorch folder, file or notebook for MindSpore, and merge the result with the edits to its port.

    Nothing is written with no `output`, or with `diff` where `output` is a port already.
    """
    from .convert.job import convert as job

    options = _given(diff=diff, jit=jit, force=force, libraries=_words(libraries), torch_python=torch_python)
    options |= _given(keep_mine=_paths(keep_mine))
    return job(Path(source), _optional(output), data=_paths(data), target_file=_optional(target), **options)


def weights(source: _Path, output: _Path, *, model: str | None = None, key: str | None = None) -> WeightsResult:
    """Move a checkpoint between PyTorch and MindSpore; the suffixes give the direction."""
    from .weights import convert_weights as job

    return job(Path(source), Path(output), model=model, key=key)


def verify(
    source: _Path,
    port: _Path,
    script: Sequence[str] = (),
    *,
    model: str | None = None,
    inputs: Sequence[str] = (),
    stress: bool = False,
    graph: bool = False,
    port_script: Sequence[str] = (),
    port_model: str | None = None,
    mapping: _Path | None = None,
    cwd: _Path = ".",
    steps: int | None = None,
    max_size: int | None = None,
    timeout: float | None = None,
    torch_python: str | None = None,
    mindspore_python: str | None = None,
    report: _Path | None = None,
) -> Verification:
    """Find the first difference between a port and its source, or a recording. A report is written only if named."""
    from .verify.job import verify as job

    options = _given(cwd=str(cwd), steps=steps, max_size=max_size, timeout=timeout, torch_python=torch_python)
    options |= _given(model=model, inputs=_words(inputs), stress=stress, graph=graph, mapping=_optional(mapping))
    options |= _given(port_script=_words(port_script), port_model=port_model, mindspore_python=mindspore_python)
    return job(Path(source), Path(port), _words(script), report=_optional(report), **options)


def record(
    source: _Path,
    output: _Path,
    script: Sequence[str] = (),
    *,
    model: str | None = None,
    inputs: Sequence[str] = (),
    stress: bool = False,
    cwd: _Path = ".",
    steps: int | None = None,
    max_size: int | None = None,
    timeout: float | None = None,
    torch_python: str | None = None,
) -> Recorded:
    """Record the first steps of a PyTorch program, for `verify` on another machine."""
    from .verify.job import record as job

    options = _given(cwd=str(cwd), steps=steps, max_size=max_size, timeout=timeout, torch_python=torch_python)
    return job(Path(source), Path(output), _words(script), model=model, inputs=_words(inputs), stress=stress, **options)


def check(*paths: _Path, fix: bool = False, select: Sequence[str] = (), ignore: Sequence[str] = ()) -> Findings:
    """Lint MindSpore code for porting faults."""
    from .check.job import check as job

    return job(_paths(paths), fix=fix, select=_words(select), ignore=_words(ignore))


def explain(name: str) -> str:
    """The text about an API or a diagnostic code."""
    from .explain import explain as job

    return job(name)


def export(
    model: str, output: _Path, inputs: Sequence[str], *, weights: _Path | None = None, dynamic_batch: bool = False
) -> ExportResult:
    """Export a MindSpore model to MindIR or ONNX, and replay the file before keeping it."""
    from .export import export_model as job

    return job(model, Path(output), _words(inputs), weights=_optional(weights), dynamic_batch=dynamic_batch)


def probe(output: _Path, *, mindspore_python: str | None = None) -> Probe:
    """Measure what MindSpore gets right on this machine, and write the file that `convert` takes as `target`."""
    from .probe.job import probe as job

    return job(Path(output), mindspore_python)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _optional(path: _Path | None) -> Path | None:
    return None if path is None else Path(path)


def _paths(paths: Sequence[_Path]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def _words(words: Sequence[str]) -> list[str]:
    """A lone string is one word, not its letters."""
    return [words] if isinstance(words, str) else list(words)
