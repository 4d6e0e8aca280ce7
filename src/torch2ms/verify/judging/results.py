"""The outcome of comparing what the two programs printed and saved."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field

from ..compare import ROUNDING, tolerance
from ..recording import Record, Recording

#: After steps that were not followed, what a port computes from its own weights is this far off.
_DRIFT = 2e-2


@dataclass
class Results:
    #: How many printed values, and how many saved arrays, agree.
    counts: dict[str, int] = field(default_factory=lambda: {"printed": 0, "saved": 0})
    #: Differences, in the form that the worker gives its own.
    differences: list[Record] = field(default_factory=list)
    uncompared: dict[str, None] = field(default_factory=dict)
    unstable: dict[str, None] = field(default_factory=dict)
    #: The port's messages and files that nothing was compared with.
    unchecked: list[Record] = field(default_factory=list)

    def differ(self, name: str, message: str, records: tuple[Record, Record], error: float, allowed: float) -> Record:
        """`records` are the original's message or file, and the port's."""
        theirs, ours = ({"path": record["path"], "line": record["line"]} for record in records)
        sizes = {"error": error, "tolerance": allowed, "times_rounding": error / ROUNDING}
        found: Record = {
            **{
                "stage": "forward",
                "name": name,
                "message": message,
                "original": theirs,
                "port": None,
                "is_result": True,
                "is_finite": not re.search(r"\b(nan|inf)\b", message),
            },
            **(sizes if math.isfinite(error) else dict.fromkeys(sizes)),
            **{"step": max(records[1]["step"], 0) + 1, "phase": "results", "at": records[1]["at"], "shown_at": ours},
            **{"related": [], "causes": [], "topics": [], "batch": [], "layer": None, "optimizer": "", "weight": None},
        }
        self.differences.append(found)
        return found


class Trust:
    """How closely the results of each moment can be compared."""

    def __init__(self, recording: Recording, answer: Record) -> None:
        self._precision = recording.run["precision"]
        self._drifted, self._lost = (math.inf if answer[name] is None else answer[name] for name in ("drifted", "lost"))
        self.last = min(answer["last_moment"], len(recording.steps) - 1)
        #: Both programs ran to their ends, and all that they wrote was kept.
        is_kept = answer["outputs"]["whole"] and (recording.outputs or {}).get("whole")
        self.is_whole = bool(is_kept and not recording.run["cut"] and self.last == len(recording.steps) - 1)
        self._is_kept = bool(is_kept)

    def allowed(self, kind: str, moment: int) -> float:
        return max(tolerance(kind, self._precision), _DRIFT * (moment > self._drifted))

    def is_judged(self, moment: int) -> bool:
        """Before any model has run, programs tell about themselves and the machine."""
        return 0 <= moment <= min(self.last, self._lost)

    def is_complete(self, moment: int) -> bool:
        return self.is_whole or (self._is_kept and moment < self.last)

    def is_exact(self, moment: int) -> bool:
        return moment <= self._drifted
