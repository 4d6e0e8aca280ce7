"""Choose how much of each pass and each step is kept.

A step is kept at one of three depths. *Detailed*: every layer's output. *Followed*: the weights, the gradients and each
model's last output, which keeps the port exactly on the original's course. Otherwise *guided*: only those outputs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator

from ..recording import Record
from ..tracer import Arc
from .storing import Store

#: How many later steps each kind of news may put in detail.
_MOST_STEPS = {"line": 50, "mode": 24, "shape": 4, "epoch": 4}
#: In one step, the further passes of a model that are in detail for their new shape, such as a short last batch.
_SHAPES = 3
#: Bytes for all followed steps, and for the outputs of one guided step.
_FOLLOWED_BYTES, _GUIDE_BYTES = 2**29, 2**21


class Detail:
    def __init__(self, store: Store, states: list[dict[int, str]]) -> None:
        self._store, self._states = store, states
        #: Every arc that has run.
        self.arcs: set[Arc] = set()
        #: The steps that ran a new line, and for which there was no room.
        self.lost: list[int] = []
        self._modes: dict[Hashable, Hashable] = {}
        self._shapes: set[Hashable] = set()
        self._steps: Counter[str] = Counter()
        self._followed_bytes = 0
        self._is_following = True
        self.start_step()

    def start_step(self) -> None:
        self.news: set[str] = set()
        self._passes: Counter[Hashable] = Counter()
        self._step_shapes: set[Hashable] = set()
        self._is_line_due = False

    def ran(self, arcs: set[Arc], was_shallow: bool = False) -> None:
        """New lines inside a pass that was not in detail put the next one in detail."""
        if not arcs <= self.arcs:
            self.arcs |= arcs
            self.news.add("line")
            self._is_line_due |= was_shallow

    def is_deep(self, model: Hashable, mode: Hashable, shapes: Hashable, most: int) -> bool:
        """A model is called. Whether to record its layers, as in its first `most` passes of a step and a mode."""
        if self._modes.setdefault(model, mode) != mode:
            self._modes[model] = mode
            self.news.add("mode")
        if (model, shapes) not in self._shapes:
            self._shapes.add((model, shapes))
            self.news.add("shape")
        self._passes[model, mode] += 1
        is_new = (model, shapes) not in self._step_shapes and self._passes[model] < _SHAPES
        self._step_shapes.add((model, shapes))
        if self._passes[model, mode] <= most:
            return True
        self._passes[model] += is_new
        is_due, self._is_line_due = self._is_line_due, False
        return is_new or is_due

    def settle(self, step: Record, number: int, is_whole: bool) -> None:
        """Keep what a held step is worth and what fits. Of one that is not `is_whole`, only evaluations were held."""
        store, guides = self._store, step["guides"]
        reasons = [kind for kind, most in _MOST_STEPS.items() if kind in self.news and self._steps[kind] < most]
        reserve = store.cost(step["gradients"].values())  # for the weights after the step, which show its update
        limit = store.room - (reserve if "line" in reasons else max(reserve, store.writer.cap / 2))
        if reasons and store.keep(self._keys(step), limit):
            self._steps[reasons[0]] += 1
            self._is_following &= is_whole
            step.update(detailed=is_whole, followed=is_whole, guides=[] if is_whole else self._kept(guides))
            self.lost += [number] * ("line" in reasons and not is_whole and bool(step["updates"]))
            return
        self.lost += [number] * ("line" in self.news)
        step.update(calls=_roots(step["calls"]), dropouts=[], functions=[])
        limit, before = min(_FOLLOWED_BYTES - self._followed_bytes, store.room - store.writer.cap / 2), store.room
        self._is_following = self._is_following and is_whole and store.keep(self._keys(step), limit)
        self._followed_bytes += before - store.room
        if self._is_following:
            step.update(followed=True, guides=[])
        else:
            step.update(calls=[], gradients={}, slack={}, events=[], guides=self._kept(guides))

    def _kept(self, guides: list[Record]) -> list[Record] | None:
        keys = [key for guide in guides for key in guide["outputs"]]
        return guides if self._store.keep(keys, min(_GUIDE_BYTES, self._store.room / 2)) else None

    def _keys(self, step: Record) -> Iterator[str]:
        for call in (*step["calls"], *step["functions"]):
            yield from (*call["inputs"], *call["outputs"], *call.get("buffers", {}).values())
        yield from step["gradients"].values()
        updates = step["updates"] if step["gradients"] else []
        for state in {step["state"], *(part["state"] for part in (*step["calls"], *updates))} - {None, -1}:
            yield from self._states[state].values()


def _roots(calls: list[Record]) -> list[Record]:
    """The calls of whole models, without their layers."""
    roots = [call for call in calls if call["root"]]
    return [
        {**call, "shallow": True, "inner": [], "sources": [number - 1] if number and call["sources"] else []}
        for number, call in enumerate(roots)
    ]
