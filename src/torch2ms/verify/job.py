"""The `verify` and `record` commands."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from .. import specs
from ..diagnostics import Torch2msError
from ..project.atomic import replacing
from ..project.documents import read_sources
from ..report.files import check_folder, write_report
from ..report.outcomes.verification import Recorded, Verification
from .command import Command, checked, for_port, read_mapping, root_of
from .command_of_recording import check_recorded
from .judging.verdict import Judge, failure_of, stops
from .process import run_worker
from .recording import Record, Recording, add_stability
from .stability import Stability, joined

STEPS, TIMEOUT, MAX_SIZE = 10, 240.0, 3000


@dataclass
class _Plan:
    """How the original is recorded."""

    source: Path
    command: Command
    inputs: Sequence[str]
    stress: bool
    steps: int
    max_size: int
    timeout: float
    python: str | None
    #: The program is told that there is CUDA, because it will not run otherwise.
    claims_cuda: bool = False

    def __post_init__(self) -> None:
        if self.steps < 1 or self.max_size < 1 or not self.timeout > 0:
            raise Torch2msError("--steps, --max-size and --timeout must be above zero")

    def run(self, scratch: Path) -> Record:
        """Leave the recording in `scratch`, and nothing else that the original wrote."""
        np.savez(scratch / "inputs.npz", *specs.make_inputs(self.inputs))
        answer = self._run_once(scratch, None)
        if answer.get("was_denied_cuda"):
            self.claims_cuda = True
            again = self._run_once(scratch, None)
            return answer if again.get("failure") and again["failure"]["trace"] == answer["failure"]["trace"] else again
        return answer

    def measure_stability(self, scratch: Path) -> Recording:
        """Run the original twice more, with opposite rounding errors, and add to the recording how far it moves."""
        runs = [self._run_once(scratch, {"recording": str(scratch / "recording"), "sign": sign}) for sign in (1, -1)]
        add_stability(scratch / "recording", joined([run for run in runs if not run.get("failure")]))
        return Recording(scratch / "recording")

    def _run_once(self, scratch: Path, shake: Record | None) -> Record:
        own = scratch / "original"
        facts = {**asdict(self.command), "inputs": list(self.inputs), "stress": self.stress, "steps": self.steps}
        files = {"recording": str(own / "recording"), "inputs": str(scratch / "inputs.npz")}
        job = {**facts, **files, "facts": facts, "side": "original", "cap": self.max_size * 10**6}
        job.update(shake=shake, claims_cuda=self.claims_cuda)
        answer = run_worker(job, root_of(self.source), own, self.python, self.timeout)
        if not (answer.get("failure") or shake):
            (own / "recording").rename(scratch / "recording")
        shutil.rmtree(own, ignore_errors=True)
        return answer


def record(
    source: Path,
    output: Path,
    script: Sequence[str] = (),
    *,
    model: str | None = None,
    inputs: Sequence[str] = (),
    stress: bool = False,
    cwd: str = ".",
    steps: int = STEPS,
    max_size: int = MAX_SIZE,
    timeout: float = TIMEOUT,
    torch_python: str | None = None,
) -> Recorded:
    """Run the PyTorch program in `source` and write its recording, of at most `max_size` MB, to `output`."""
    if output.is_dir() or (output.exists() and not _is_recording(output)):
        raise Torch2msError(f"{output} exists and is not a recording; name another file")
    _check_model_options(model, inputs, stress)
    plan = _Plan(source, checked(source, script, cwd, model), inputs, stress, steps, max_size, timeout, torch_python)
    with _scratch() as scratch:
        if failure := plan.run(scratch).get("failure"):
            return Recorded(None, failure=failure_of(failure))
        recording = Recording(scratch / "recording")
        if not any(step["calls"] or step["losses"] for step in recording.steps):
            raise Torch2msError(f"{source}: the program called no module and made no backward pass; nothing to record")
        plan.measure_stability(scratch)
        with replacing(output) as draft:
            shutil.move(recording.path, draft)
    detailed = sum(step["detailed"] and bool(step["calls"] or step["losses"]) for step in recording.steps)
    return Recorded(
        output,
        detailed,
        output.stat().st_size,
        [*recording.run["notes"], *(f"Not recorded: {line}." for line in stops(recording))],
    )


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
    cwd: str = ".",
    steps: int = STEPS,
    max_size: int = MAX_SIZE,
    timeout: float = TIMEOUT,
    torch_python: str | None = None,
    mindspore_python: str | None = None,
    report: Path | None = None,
) -> Verification:
    """Compare `port` with `source`, a PyTorch project or a recording of one. `report` is a folder for the page."""
    pairs, port_root = read_mapping(mapping), root_of(port)
    if report is not None:
        check_folder(report)
    job: Record = {"side": "port", "mapping": pairs, "graph": graph}
    plan = None
    with _scratch() as scratch:
        if source.is_file() and source.suffix not in (".py", ".ipynb"):
            if model or inputs or stress:
                raise Torch2msError(f"{source}: a recording holds its model and inputs; --port-model names the port's")
            recording = Recording(source)
            recording.check()
            theirs = Command(*(recording.run[name] for name in ("script", "cwd", "model")))
            ours = for_port(theirs, port, port_script or script, port_model)
            if not (port_model if theirs.model else port_script or script):
                check_recorded(source, ours, port_root)
        else:
            _check_model_options(model, inputs, stress)
            theirs = checked(source, script, cwd, model)
            plan = _Plan(source, theirs, inputs, stress, steps, max_size, timeout, torch_python)
            ours, job["source"] = for_port(theirs, port, port_script, port_model), str(root_of(source))
            if failure := plan.run(scratch).get("failure"):
                return _reported(_original_failed(failure, root_of(source)), report, [])
            recording = Recording(scratch / "recording")
        job.update(asdict(ours), recording=str(recording.path.resolve()))

        def replay(name: str) -> Record:
            return run_worker(job, port_root, scratch / name, mindspore_python, timeout)

        judge = Judge(recording, answer := replay("port"), port.resolve())
        if plan and judge.first and judge.first["stage"] != "structure":
            recording = plan.measure_stability(scratch)
            answer = replay("again") if _may_be_rounding(answer, recording) else answer
            judge = Judge(recording, answer, port.resolve())
        result = judge.result()
        result.manifest["command"].update(source=str(source), port=str(port), graph=graph, mapping=pairs)
        result.manifest["command"].update(port_script=ours.script, port_model=ours.model)
        keys = judge.first["batch"] if judge.first and report else []
        return _reported(result, report, [recording.array(key) for key in keys])


def _may_be_rounding(answer: Record, recording: Recording) -> bool:
    stability, first = Stability(recording.stability), answer.get("first")
    return first is not None and (
        stability.is_fork(first["step"] - 1) or any(stability.excuse(*gap) for gap in answer["apart"].items())
    )


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="torch2ms-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


def _check_model_options(model: str | None, inputs: Sequence[str], stress: bool) -> None:
    if bool(model) != bool(inputs) or (stress and not model):
        raise Torch2msError("--model needs an --input for each argument, and --input and --stress need --model")


def _is_recording(path: Path) -> bool:
    try:
        Recording(path)
    except Torch2msError:
        return path.stat().st_size == 0
    return True


def _original_failed(record: Record, root: Path) -> Verification:
    failure = failure_of(record)
    sources = read_sources(root, [lines.path for lines in failure.trace])
    return Verification("failed", failure=failure, sources={"original": sources, "port": {}})


def _reported(result: Verification, report: Path | None, batch: list[np.ndarray]) -> Verification:
    if report is not None:
        write_report(report, result, batch)
    return result
