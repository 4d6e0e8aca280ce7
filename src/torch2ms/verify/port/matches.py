"""Which of a step's recorded calls the port has made, and the calls of the port that are under way."""

from __future__ import annotations

from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

from ..compare import Gap
from ..recording import Record
from ..tracing import Place


@dataclass(eq=False)
class Frame:
    """A call of the port that has not returned."""

    cell: Any
    place: Place | None
    inputs: list[Any] = field(default_factory=list)
    #: The recorded call that it stands for, and how the first inputs compare.
    call: int | None = None
    gap: Gap | None = None
    is_repeat: bool = False
    #: The inputs that agree, by id.
    gaps: dict[int, Gap] = field(default_factory=dict)
    #: The rates of dropout inside a recurrent layer.
    rates: list[float] = field(default_factory=list)

    @property
    def inputs_agree(self) -> bool:
        return self.gap is None or self.gap.agrees


class Matches:
    def __init__(self, layers: list[Record]) -> None:
        self._layers = layers
        self.stack: list[Frame] = []
        #: Something in this pass agreed.
        self.is_on_track = False

    def start_step(self, step: Record) -> None:
        self.recorded: list[Record] = step["calls"]
        #: By layer, the calls that the port has not made, and those that it has.
        self.open: dict[int, dict[int, None]] = defaultdict(dict)
        self.done: dict[int, list[int]] = defaultdict(list)
        for number, call in enumerate(self.recorded):
            self.open[call["layer"]][number] = None
        self.used: set[int] = set()
        #: The recorded calls that agreed, each with the line of the port that made it.
        self.verified: dict[int, Place | None] = {}
        self.cursor = -1
        self.dropouts_used: set[int] = set()
        self.guides: deque[Record] = deque(step["guides"] or ())
        #: Some pass that is trained on was not compared layer by layer.
        self.is_shallow = any(call.get("shallow") and call["grad"] for call in self.recorded)

    def use(self, number: int) -> None:
        if number not in self.used:
            layer = self.recorded[number]["layer"]
            self.used.add(number)
            del self.open[layer][number]
            self.done[layer].append(number)

    def is_weighted(self, layer: int) -> bool:
        return bool(self._layers[layer]["tensors"])

    def is_weighted_model(self, layer: int) -> bool:
        return self.is_weighted(layer) or not self._layers[layer]["leaf"]

    def has_weights(self, call: Record) -> bool:
        """A shallow call stands for all the layers inside it."""
        return (self.is_weighted_model if call.get("shallow") else self.is_weighted)(call["layer"])

    def waiting(self) -> list[int]:
        """The recorded calls of weighted layers that the port has not made."""
        return sorted(n for numbers in self.open.values() for n in numbers if self.has_weights(self.recorded[n]))

    def ancestors(self, number: int) -> set[int]:
        """The recorded calls that this one's inputs were made from."""
        found, pending = set(), list(self.recorded[number]["sources"])
        while pending:
            if (source := pending.pop()) not in found:
                found.add(source)
                pending += self.recorded[source]["sources"] + self.recorded[source]["inner"]
        return found


def is_training(call: Record) -> bool:
    return bool(call["grad"] and call["training"])
