"""How far the original's values move under rounding errors of its own, as measured by `original.shaking`."""

from __future__ import annotations

from .recording import Record

#: The port may be this many times as far from the original as the original is from itself.
MARGIN = 3.0


def joined(runs: list[Record]) -> Record:
    """The measurements of several shaken runs as one."""
    moved: Record = {}
    for run in runs:
        for key, entry in run["moved"].items():
            moved[key] = max(moved.get(key, entry), entry)
    forks = sorted({step for run in runs for step in run["forks"]})
    return {"moved": moved, "forks": forks, "outputs": [run["outputs"] for run in runs]}


class Stability:
    def __init__(self, record: Record | None) -> None:
        record = record or joined([])
        #: By the key of a value: how far it moved, and what to call it.
        self._moved: dict[str, tuple[float, str]] = record["moved"]
        #: The steps in which the original took another course, such as another number of passes.
        self._forks = set(record["forks"])
        #: What each shaken run printed and saved.
        self.outputs: list[Record] = record["outputs"]

    def excuse(self, key: str, distance: float) -> str | None:
        """The name of a value that moves about this far by itself."""
        moved, name = self._moved.get(key, (-1.0, ""))
        return name if distance <= MARGIN * moved else None

    def is_fork(self, step: int) -> bool:
        """Another course may show in the next step only."""
        return step in self._forks or step - 1 in self._forks
