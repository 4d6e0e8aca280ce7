"""What `verify` and `record` give back."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Lines:
    """Lines of a file, whose path is relative to its project."""

    path: str
    line: int
    end: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" + (f"-{self.end}" if self.end > self.line else "")


@dataclass
class Difference:
    #: `structure`, `data`, `forward`, `gradient` or `update`.
    stage: str
    #: The PyTorch path of the layer, parameter or buffer, inside `model`.
    name: str
    model: str
    code: str
    message: str
    step: int
    #: `training`, `evaluation` or `results`; with `--model`, the name of the case.
    phase: str
    original: Lines | None
    port: Lines | None
    #: Other lines of the port that may hold the fault.
    related: list[Lines]
    #: The relative error, what was allowed, and the error in units of float32's rounding.
    error: float | None
    tolerance: float | None
    times_rounding: float | None
    causes: list[str]
    #: The saved batch that shows the difference.
    batch: Path | None = None
    #: The operator that is likeliest to be wrong, and the name of its quirk in the register.
    operator: str | None = None
    quirk: str | None = None


@dataclass(frozen=True)
class Missed(Lines):
    """Lines of the port that did not run under comparison."""

    #: `file`, `function`, `branch` or `lines`.
    kind: str
    #: The function that they lie in, if any.
    function: str
    #: They ran, but what they give was not compared.
    ran: bool


@dataclass
class Coverage:
    """Of the lines of statements in the port's files that ran or that use MindSpore, without `ms_support`."""

    lines: int
    covered: int
    share: float
    missed: list[Missed]


@dataclass
class Failure:
    #: `original` or `port`; empty if both ran but nothing could be compared.
    side: str
    message: str
    #: The layer, or the part of the step, that the program had reached.
    reached: str = ""
    #: The program's own lines that were running, outermost first.
    trace: list[Lines] = field(default_factory=list)
    #: The end of what it printed.
    output: str = ""


@dataclass
class LayerError:
    name: str
    kind: str
    error: float
    tolerance: float


@dataclass
class Verification:
    verdict: Literal["equal", "differs", "failed"]
    first: Difference | None = None
    failure: Failure | None = None
    #: How many of each kind of thing were compared and agreed.
    compared: dict[str, int] = field(default_factory=dict)
    uncompared: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    layers: list[LayerError] = field(default_factory=list)
    #: The loss of each step, for `original` and `port`.
    losses: dict[str, list[float]] = field(default_factory=dict)
    #: What makes the run repeatable.
    manifest: dict[str, Any] = field(default_factory=dict)
    #: The text of each file that ran, for `original` and `port`.
    sources: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    report: Path | None = None
    #: The places that differ by no more than the original does from itself under rounding.
    unstable: list[str] = field(default_factory=list)
    #: What an `equal` speaks for.
    coverage: Coverage | None = None
    #: The lines of the original that ran, by file. None if that is not known.
    reached: dict[str, list[int]] | None = field(default=None, repr=False)
    #: The modules of libraries that the original imported.
    modules: list[str] = field(default_factory=list, repr=False)

    @property
    def status(self) -> int:
        """The exit status."""
        return {"equal": 0, "differs": 1, "failed": 2}[self.verdict]

    def as_json(self) -> dict[str, Any]:
        inner = ("sources", "manifest", "reached", "modules")
        return {name: value for name, value in asdict(self).items() if name not in inner}


@dataclass
class Recorded:
    #: None if the program failed.
    path: Path | None
    steps: int = 0
    size: int = 0
    notes: list[str] = field(default_factory=list)
    failure: Failure | None = None
