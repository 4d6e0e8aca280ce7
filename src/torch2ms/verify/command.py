"""What to run on each side, checked and made relative to its project."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .. import specs
from ..diagnostics import Torch2msError
from ..report.terminal import printable

MAPPING_VERSION = 1
_PYTHON = re.compile(r"python[\d.]*")


@dataclass(frozen=True)
class Command:
    """A script with its arguments and the folder it starts in, or else a model."""

    script: list[str] = field(default_factory=list)
    cwd: str = "."
    model: str | None = None


def root_of(path: Path) -> Path:
    if not path.exists():
        raise Torch2msError(f"{path} does not exist")
    return (path if path.is_dir() else path.parent).resolve()


def checked(project: Path, script: Sequence[str], cwd: str = ".", model: str | None = None) -> Command:
    """A lone file is its own script. Files may be named from `cwd`, from the project, or from the current folder."""
    root = root_of(project)
    if model and script:
        raise Torch2msError("give a script after --, or --model, but not both")
    if model:
        return Command(model=_model(root, model))
    folder = Path(os.path.normpath(root / cwd))
    if not folder.is_dir() or not folder.is_relative_to(root):
        raise Torch2msError(f"--cwd {cwd}: {project} has no such folder")
    words = list(script[1:] if script and _PYTHON.fullmatch(Path(script[0]).name) else script)
    words = words or [project.name] * project.is_file()
    if not words or words == ["-m"]:
        raise Torch2msError("name the script after --, as in `-- train.py --epochs 1`, or a model with --model")
    if words[0] != "-m":
        words[0] = _script(project, [folder / words[0], root / words[0], Path(words[0])], words[0])
    return Command(words, folder.relative_to(root).as_posix())


def for_port(original: Command, port: Path, script: Sequence[str], model: str | None) -> Command:
    """The port runs what the original ran, unless the user names something else, or the port is a lone file."""
    if original.model:
        renamed = f"{port.name}:{original.model.partition('.py:')[2]}" if port.is_file() else original.model
        return checked(port, (), model=model or renamed)
    if script:
        return checked(port, script, original.cwd)
    words = [port.name, *original.script[1:]] if port.is_file() else original.script
    if not (root_of(port) / original.cwd).is_dir():
        raise Torch2msError(f"{port} has no folder {original.cwd}")
    try:
        return replace(checked(port, words), cwd=original.cwd)
    except Torch2msError as error:
        raise Torch2msError(f"{error}; if the port's has another name, give it with --port-script") from error


def _script(project: Path, candidates: list[Path], word: str) -> str:
    root = root_of(project)
    for file in candidates:
        inside = file.parent.resolve() / file.name
        if file.is_file() and inside.is_relative_to(root):
            if file.suffix not in (".py", ".ipynb", ""):
                raise Torch2msError(f"{word} is not a Python script; name the script that it starts")
            return inside.relative_to(root).as_posix()
    raise Torch2msError(f"{project} has no script {word}")


def _model(root: Path, model: str) -> str:
    is_from_here = not (root / f"{model.partition('.py:')[0]}.py").is_file() and Path(model.partition(":")[0]).is_file()
    spec = specs.parse_model(model, None if is_from_here else root)
    file = spec.file.parent.resolve() / spec.file.name
    if not file.is_relative_to(root):
        raise Torch2msError(f"--model: {spec.file} is not inside {root}")
    return f"{file.relative_to(root).as_posix()}:{spec.expression}"


def _json_fault(error: json.JSONDecodeError) -> str:
    """The place, the cause and the line. Python before 3.13 blames what follows a trailing comma."""
    before = error.doc[: error.pos].rstrip()
    if before.endswith(",") and error.doc[error.pos :].startswith(("}", "]")):
        error = json.JSONDecodeError("JSON allows no comma after the last member", error.doc, len(before) - 1)
    line = error.doc.split("\n")[error.lineno - 1].strip()[:160]
    return f"{error.lineno}:{error.colno}: not valid JSON: {error.msg}\n    | {printable(line)}"


def read_mapping(path: Path | None) -> dict[str, list[str]]:
    if path is None:
        return {}
    example = '{"version": 1, "pairs": {"encoder.conv": "stem.0"}}'
    try:
        content = json.loads(path.read_bytes())
        pairs = {name: [ours] if isinstance(ours, str) else list(ours) for name, ours in content["pairs"].items()}
        if not all(ours and all(isinstance(name, str) for name in ours) for ours in pairs.values()):
            raise TypeError
    except OSError as error:
        raise Torch2msError(f"{path}: {error.strerror}") from error
    except json.JSONDecodeError as error:
        raise Torch2msError(f"{path}:{_json_fault(error)}") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Torch2msError(f"{path}: a mapping file is JSON such as {example}") from error
    if content.get("version", MAPPING_VERSION) != MAPPING_VERSION:
        raise Torch2msError(f"{path}: a mapping of version {content['version']} needs a newer torch2ms")
    return pairs
