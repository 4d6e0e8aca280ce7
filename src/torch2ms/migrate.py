"""The `migrate` command: convert a project, move its weights, verify the port, and report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from .convert.job import convert
from .diagnostics import Diagnostic, Torch2msError
from .diagnostics.conversion import LEFT_OUT
from .diagnostics.files import CHANGE_LEFT_OUT, IN_PORT
from .project.documents import read_document
from .project.notebook import split_path
from .report.files import check_folder, write_report
from .report.outcomes.conversion import Conversion
from .report.outcomes.verification import Verification
from .verify import job
from .verify.command import checked
from .weights import WeightsResult, convert_weights, is_checkpoint

REPORT_FOLDER = "torch2ms-report"


@dataclass
class Migration:
    conversion: Conversion
    #: The checkpoints that got a native `.ckpt` beside them, and a sentence on each that did not.
    weights: list[WeightsResult] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    #: None if no script was named.
    verification: Verification | None = None
    report: Path | None = None
    #: Those of the places left to do that the script runs in PyTorch. None if it was not run to a recording.
    reached: list[Diagnostic] | None = None

    @property
    def left(self) -> list[Diagnostic]:
        """What the script reaches comes first."""
        reached = set(self.reached or ())
        return sorted(self.conversion.left, key=lambda found: found not in reached)

    @property
    def status(self) -> int:
        """The exit status. A port that stops at a line left for a person has not failed: the line is to do."""
        result = self.verification
        if self.left:
            return 2 if result and result.failure and result.failure.side == "original" else 1
        return result.status if result else 0


def migrate(
    source: Path,
    output: Path,
    script: Sequence[str] = (),
    *,
    jit: bool = False,
    force: bool = False,
    data: Sequence[Path] = (),
    libraries: Sequence[str] = (),
    target: Path | None = None,
    keep_mine: Sequence[Path] = (),
    cwd: str = ".",
    steps: int = job.STEPS,
    max_size: int = job.MAX_SIZE,
    timeout: float = job.TIMEOUT,
    torch_python: str | None = None,
    mindspore_python: str | None = None,
    report: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    announce: Callable[[Migration], None] | None = None,
) -> Migration:
    """`script` is the command that starts the project. `announce` is called before the two programs are run."""
    if report is not None:
        check_folder(report)
    command = checked(source, script, cwd) if script else None
    converted = partial(
        convert,
        source,
        output,
        jit=jit,
        data=data,
        libraries=libraries,
        torch_python=torch_python,
        script=script,
        target_file=target,
    )
    migration = Migration(converted(force=force, keep_mine=keep_mine, progress=progress))
    port = migration.conversion.port_root
    assert port is not None
    report = report or port / REPORT_FOLDER
    _move_weights(migration, port)
    if announce:
        announce(migration)
    if command:
        renamed = migration.conversion.changed.get(command.script[0], command.script[0])
        verified = partial(
            job.verify,
            source,
            port,
            script,
            port_script=[renamed, *command.script[1:]] if renamed != command.script[0] else (),
            graph=jit,
            cwd=cwd,
            steps=steps,
            max_size=max_size,
            timeout=timeout,
            torch_python=torch_python,
            mindspore_python=mindspore_python,
            report=report,
        )
        migration.verification = verified()
        if (failure := migration.verification.failure) and LEFT_OUT.code in failure.message + failure.output:
            # The run has shown which parts of its libraries the program picks.
            first, again = migration.conversion, converted(imported=migration.verification.modules)
            left_out = [found for found in first.diagnostics if found.code == CHANGE_LEFT_OUT.code]
            merged = sorted({*first.merged, *again.merged})
            migration.conversion = replace(again, merged=merged, diagnostics=again.diagnostics + left_out)
            migration.verification = verified()
        migration.reached = _reached(migration.conversion, migration.verification.reached)
    migration.report = write_report(
        report, migration.verification, (), migration.conversion, migration.left, migration.reached
    )
    return migration


def _reached(conversion: Conversion, lines: dict[str, list[int]] | None) -> list[Diagnostic] | None:
    if lines is None:
        return None
    places: set[tuple[str, int]] = set()
    for path, numbers in lines.items():
        ran = [Diagnostic("", path, number, 1, "") for number in numbers]
        if path.endswith(".ipynb"):  # its diagnostics count lines by cell
            ran = list(map(read_document(conversion.source_root / path).place, ran))
        places.update((found.path, found.line) for found in ran)
    in_port = {conversion.changed.get(path, path) for path, numbers in lines.items() if numbers}

    def is_reached(found: Diagnostic) -> bool:
        """A file that was not merged is out of date as a whole."""
        return split_path(found.path)[0] in in_port if found.code in IN_PORT else (found.path, found.line) in places

    return list(filter(is_reached, conversion.left))


def _move_weights(migration: Migration, port: Path) -> None:
    """The port reads PyTorch's files itself, so a checkpoint that does not move is no fault of the migration."""
    for name in migration.conversion.copied:
        file = port / name
        target = file.with_suffix(".ckpt")
        if file.suffix == ".ckpt" or not is_checkpoint(file):
            continue
        if migration.conversion.libraries and file.with_name("config.json").exists():
            continue  # `from_pretrained` reads it, into layers that have PyTorch's names
        if target.exists():  # it may be the user's, or the port may have trained it since
            migration.skipped.append(f"{name}: {target.name} is there already, and was kept")
            continue
        try:
            moved = convert_weights(file, target)
        except Torch2msError as error:
            migration.skipped.append(str(error).replace(f"{port}/", ""))
        else:
            migration.weights.append(replace(moved, source=Path(name), output=target.relative_to(port)))
