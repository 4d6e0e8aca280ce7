"""The `probe` job: set up a worker, measure, and write the target file."""

from __future__ import annotations

import json
import platform
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from .. import __version__, quirks
from ..analysis.machine import ABSENT, AGREES, HELPER, MINT, OTHERS, OUTCOMES, STATES, UNMENDED, UNTRIED, USUAL, Machine
from ..bundle.package import START, helper_names, support_package
from ..diagnostics import Torch2msError
from ..project import atomic
from ..rules.mint.calls import counterparts
from . import target_file
from .measuring import Measurement
from .running import Worker
from .samples import portable_port, probed, stored_results

_MOST_NAMED = 12
_WITHOUT_MENDS = Machine("any", "device", {OTHERS: ABSENT})


@dataclass(frozen=True)
class Probe:
    path: Path
    mindspore: str
    device: str
    #: A few lines for a person.
    summary: list[str]


def probe(
    output: Path, mindspore_python: str | None = None, progress: Callable[[int, int], None] | None = None
) -> Probe:
    _require_place(output)
    samples = probed()
    done, total = count(1), len(quirks.by_name()) + len(samples) + len(samples.keys() & counterparts())
    with tempfile.TemporaryDirectory(prefix="torch2ms-probe-") as name, Worker(mindspore_python, Path(name)) as worker:
        _write_support(Path(name, "ms_support"), samples)
        worker.start()
        step = (lambda: progress(next(done), total)) if progress else (lambda: None)
        measurement = Measurement(worker, samples, stored_results(), step)
        machine = measurement.measure()
    summary = _summary(machine, sum(map(len, samples.values())))
    # What a portable port does, and works, needs no entry.
    apis = {api: forms for api, forms in machine.apis.items() if forms != {USUAL: AGREES}}
    value = {"summary": summary, **target_file.as_json(machine), "apis": apis, "failures": measurement.failures}
    atomic.write_text(output, json.dumps(value, indent=1) + "\n")
    return Probe(output, machine.mindspore, machine.device, summary)


def _write_support(folder: Path, samples: dict[str, list[str]]) -> None:
    """One package for all ports. It calls no mend: the worker does, for each task."""
    names = {name for each in samples.values() for sample in each for name in portable_port(sample).support}
    for path, text in support_package(names | (helper_names() - {START}), _WITHOUT_MENDS).items():
        atomic.write_text(folder / path, text)


def _require_place(output: Path) -> None:
    """Before minutes of work."""
    if output.is_dir():
        raise Torch2msError(f"{output}: is a folder; name a file, such as {output / 'target.json'}")
    if output.exists() and output.stat().st_size and b'"torch2ms target"' not in output.read_bytes():
        raise Torch2msError(f"{output}: is there already, and is no target file; name another output")
    output.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=output.parent).close()


def _summary(machine: Machine, samples: int) -> list[str]:
    def counted(words: list[str], order: tuple[str, ...]) -> str:
        counts = Counter(words)
        return ", ".join(f"{word} {counts[word]:,}" for word in order if counts[word])

    def named(lead: str, names: list[str]) -> list[str]:
        more = f", and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        return [f"{lead}: {', '.join(names[:_MOST_NAMED])}{more}."] * bool(names)

    failing = [api for api in machine.apis if machine.outcome(api, USUAL) not in (AGREES, UNTRIED)]
    has_other = [api for api in failing if AGREES in (machine.outcome(api, MINT), machine.outcome(api, HELPER))]
    lines = [
        f"{machine} ({platform.system()} {platform.machine()}), by torch2ms {__version__} with {samples:,} samples.",
        f"Known defects: {counted(list(machine.quirks.values()), STATES)}.",
    ]
    for form, label in ((USUAL, "APIs in their usual form"), (MINT, "APIs in their mint form")):
        lines.append(
            f"{label}: {counted([forms[form] for forms in machine.apis.values() if form in forms], OUTCOMES)}."
        )
    lines += named("Not corrected", [name for name, state in machine.quirks.items() if state == UNMENDED])
    lines += named("Given another form", has_other)
    return lines + named("Reported when converting", [api for api in failing if api not in has_other])
