"""The `verify` and `record` commands."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from .. import specs
from ..diagnostics import Torch2msError
from ..project.atomic import replacing
from ..report.files import check_folder, write_report
from .process import run_worker
from .recording import Record, Recording
from .result import Recorded, Verification
from .verdict import failure_of, judge, read_sources

STEPS, TIMEOUT, MAX_SIZE = 10, 240.0, 3000
MAPPING_VERSION = 1
_PYTHON = re.compile(r"python[\d.]*")


def record(
    source: Path,
    output: Path,
    script: Sequence[str] = (),
    *,
    model: str | None = None,
    inputs: Sequence[str] = (),
    stress: bool = False,
    steps: int = STEPS,
    max_size: int = MAX_SIZE,
    timeout: float = TIMEOUT,
    torch_python: str | None = None,
) -> Recorded:
    """Run the PyTorch program in `source` and write its recording, of at most `max_size` MB, to `output`."""
    if output.is_dir() or (output.exists() and not _is_recording(output)):
        raise Torch2msError(f"{output} exists and is not a recording; name another file")
    with _scratch() as scratch:
        answer = _record(source, scratch, script, model, inputs, stress, steps, max_size, timeout, torch_python)
        if answer.get("failure"):
            return Recorded(None, failure=failure_of(answer["failure"]))
        recording = Recording(scratch / "recording")
        if not any(step["calls"] or step["losses"] for step in recording.steps):
            raise Torch2msError(f"{source}: the program called no module and made no backward pass; nothing to record")
        with replacing(output) as draft:
            shutil.move(recording.path, draft)
    detailed = sum(step["detailed"] for step in recording.steps)
    return Recorded(output, detailed, output.stat().st_size, recording.run["notes"])


def verify(
    source: Path,
    port: Path,
    script: Sequence[str] = (),
    *,
    model: str | None = None,
    inputs: Sequence[str] = (),
    stress: bool = False,
    graph: bool = False,
    port_script: Sequence[str] = (),
    port_model: str | None = None,
    mapping: Path | None = None,
    steps: int = STEPS,
    max_size: int = MAX_SIZE,
    timeout: float = TIMEOUT,
    torch_python: str | None = None,
    mindspore_python: str | None = None,
    report: Path | None = None,
) -> Verification:
    """Compare `port` with `source`, a PyTorch project or a recording of one. `report` is a folder for the page."""
    pairs, port_root = _read_mapping(mapping), _root(port)
    if report is not None:
        check_folder(report)
    if port.is_file() and not (port_script or port_model) and not model:
        port_script = [port.name, *_words(script)[1:]] if script or source.suffix == ".py" else ()
    with _scratch() as scratch:
        if source.is_file() and source.suffix not in (".py", ".ipynb"):
            if model or inputs or stress:
                raise Torch2msError(f"{source}: a recording holds its model and inputs; --port-model names the port's")
            recording = Recording(source)
            recording.check()
            port_script = port_script or script
        else:
            if model:
                specs.parse_model(port_model or _port_model(model, source, port), port_root)
            elif script or source.is_file():
                checked_script(port_root, port_script or checked_script(_root(source), script or [source.name]))
            answer = _record(source, scratch, script, model, inputs, stress, steps, max_size, timeout, torch_python)
            if answer.get("failure"):
                return _reported(_original_failed(answer, _root(source)), report, None, None)
            recording = Recording(scratch / "recording")
        run = recording.run
        job: Record = {"side": "port", "recording": str(recording.path.resolve()), "mapping": pairs, "graph": graph}
        if run["model"]:
            job["model"] = port_model or _port_model(run["model"], source, port)
            specs.parse_model(job["model"], port_root)
        else:
            named = [port.name, *run["script"][1:]] if port.is_file() else run["script"]
            job.update(model=None, script=checked_script(port_root, port_script or named))
        answer = run_worker(job, port_root, scratch / "port", mindspore_python, timeout)
        result = judge(recording, answer, port_root)
        result.manifest["command"].update(source=str(source), port=str(port), graph=graph, mapping=pairs)
        result.manifest["command"].update(port_script=job.get("script"), port_model=job["model"])
        return _reported(result, report, recording, answer.get("first"))


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="torch2ms-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


def _record(
    source: Path,
    scratch: Path,
    script: Sequence[str],
    model: str | None,
    inputs: Sequence[str],
    stress: bool,
    steps: int,
    max_size: int,
    timeout: float,
    python: str | None,
) -> Record:
    """Leave the recording in `scratch`, and nothing else that the original wrote."""
    root, own = _root(source), scratch / "original"
    if steps < 1 or max_size < 1 or not timeout > 0:
        raise Torch2msError("--steps, --max-size and --timeout must be above zero")
    if model and script:
        raise Torch2msError("give a script after --, or --model, but not both")
    if bool(model) != bool(inputs) or (stress and not model):
        raise Torch2msError("--model needs an --input for each argument, and --input and --stress need --model")
    if model:
        spec = _model_in(model, root)
        model, words = f"{spec.file.resolve().relative_to(root.resolve()).as_posix()}:{spec.expression}", []
        np.savez(scratch / "inputs.npz", *specs.make_inputs(inputs))
    else:
        words = checked_script(root, script or ([source.name] if source.is_file() else []))
    facts = {"script": words, "model": model, "inputs": list(inputs), "stress": stress, "steps": steps}
    job = {**facts, "facts": facts, "side": "original", "cap": max_size * 10**6, "recording": str(own / "recording")}
    answer = run_worker({**job, "inputs": str(scratch / "inputs.npz")}, root, own, python, timeout)
    if not answer.get("failure"):
        (own / "recording").rename(scratch / "recording")
    shutil.rmtree(own, ignore_errors=True)
    return answer


def _root(path: Path) -> Path:
    if not path.exists():
        raise Torch2msError(f"{path} does not exist")
    return path if path.is_dir() else path.parent


def _model_in(model: str, root: Path) -> specs.ModelSpec:
    """The file may be named from the project, or from the current folder."""
    try:
        spec = specs.parse_model(model, root)
    except Torch2msError:
        spec = specs.parse_model(model)
    if not spec.file.resolve().is_relative_to(root.resolve()):
        raise Torch2msError(f"--model: {spec.file} is not inside {root}")
    return spec


def _port_model(model: str, source: Path, port: Path) -> str:
    file, _, expression = model.partition(".py:")
    if source.is_dir() and not (source / f"{file}.py").is_file() or Path(file).is_absolute():
        file = _model_in(model, _root(source)).file.resolve().relative_to(_root(source).resolve()).as_posix()[:-3]
    return f"{port.name}:{expression}" if port.is_file() else f"{file}.py:{expression}"


def _words(script: Sequence[str]) -> list[str]:
    return list(script[1:] if script and _PYTHON.fullmatch(Path(script[0]).name) else script)


def checked_script(root: Path, script: Sequence[str]) -> list[str]:
    """The command, with the script's path relative to its project."""
    words = _words(script)
    if not words or words == ["-m"]:
        raise Torch2msError("name the script after --, as in `-- train.py --epochs 1`, or a model with --model")
    if words[0] == "-m":
        return words
    for file in (root / words[0], Path(words[0])):
        inside = file.parent.resolve() / file.name
        if file.is_file() and inside.is_relative_to(root.resolve()):
            if file.suffix not in (".py", ".ipynb", ""):
                raise Torch2msError(f"{file} is not a Python script; name the script that it starts")
            return [inside.relative_to(root.resolve()).as_posix(), *words[1:]]
    raise Torch2msError(f"{root} has no script {words[0]}; if the port's has another name, use --port-script")


def _is_recording(path: Path) -> bool:
    try:
        Recording(path)
    except Torch2msError:
        return path.stat().st_size == 0
    return True


def _read_mapping(path: Path | None) -> dict[str, list[str]]:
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
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Torch2msError(f"{path}: a mapping file is JSON such as {example}") from error
    if content.get("version", MAPPING_VERSION) != MAPPING_VERSION:
        raise Torch2msError(f"{path}: a mapping of version {content['version']} needs a newer torch2ms")
    return pairs


def _original_failed(answer: Record, root: Path) -> Verification:
    failure = failure_of(answer["failure"])
    sources = read_sources(root, [lines.path for lines in failure.trace])
    return Verification("failed", failure=failure, sources={"original": sources, "port": {}})


def _reported(
    result: Verification, report: Path | None, recording: Recording | None, first: Record | None
) -> Verification:
    if report is not None:
        batch = [recording.array(key) for key in first["batch"]] if recording and first else []
        write_report(report, result, batch)
    return result
