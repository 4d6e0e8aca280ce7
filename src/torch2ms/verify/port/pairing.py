"""Find the cell that stands for each module, and the tensor that stands for each weight.

In order: the mapping file; equal paths, where a parent has the same children on both sides; then shape, name and order.
A pair of the last kind is a guess, which its first call confirms or corrects.
"""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Callable
from typing import Any

from ..recording import Recording
from . import cells as view
from .cells import Cells
from .links import Link, fits, fits_transposed
from .private import buffers_of, parameters_of

_FILLER = re.compile(r"\d|^(fc|to|w|linear|dense|conv)_|^w(?=[qkvo]$)|_?(proj|layer|linear|dense|conv)$")


def similarity(first: str, second: str) -> float:
    """How alike two paths are, from 0 to 2. Numbers in the last part say little: they shift when layers regroup."""
    one, other = (_FILLER.sub("", path.rpartition(".")[2].lower()) for path in (first, second))
    ratio = difflib.SequenceMatcher(None, one, other).ratio() if one and other else 0.0
    is_short_for = one[:1] == other[:1] != ""  # q and query, mu and mean
    return (ratio if ratio > 0.6 else 0.5 * is_short_for) + second.endswith("." + first)


def _branches(paths: list[str]) -> dict[str, set[str]]:
    """For each path, its children that lead to one of these paths."""
    found: dict[str, set[str]] = {}
    for path in paths:
        while path:
            path, _, name = path.rpartition(".")
            found.setdefault(path, set()).add(name)
    return found


class Pairing:
    def __init__(self, recording: Recording, cells: Cells) -> None:
        self.layers, self.tensors, self.cells = recording.layers, recording.tensors, cells
        self.cell_of: dict[int, Any] = {}
        self.layer_of: dict[int, int] = {}
        self.links: dict[int, Link] = {}
        #: Layers that are paired by a guess, and by their paths.
        self.guessed: set[int] = set()
        self.by_path: set[int] = set()
        #: The tensors whose links were made since the last look.
        self.fresh: set[int] = set()
        self.known: list[Any] = []
        #: The tensors that the mapping file pairs one by one.
        self.mapped: set[int] = set()
        #: Layers that had the same input and shape as another, and were told apart only by name or order.
        self.ambiguous: set[int] = set()
        self._containers: tuple[int, ...] = ()

    def weights(self, number: int) -> dict[str, int]:
        return {name: t for name, t in self.layers[number]["tensors"].items() if self.tensors[t]["parameter"]}

    def survey(self) -> None:
        self.known = self.cells.survey()

    def update(self, alive: set[int]) -> None:
        """Pair what can be paired. `alive` are the tensors that the original had at this point."""
        newest = max((self.tensors[number]["layer"] or 0 for number in alive), default=-1)
        models = {layer["model"] for layer in self.layers[: newest + 1]}
        wanted = [number for number, layer in enumerate(self.layers) if layer["model"] in models]
        wanted = [n for n in wanted if all(t in alive for t in list(self.layers[n]["tensors"].values())[:1])]
        for model in sorted(models):
            self._pair_paths(model, [number for number in wanted if self.layers[number]["model"] == model])
        self._guess([number for number in wanted if self.layers[number]["tensors"]])
        for number in wanted:  # tensors that were added to a layer later
            if number in self.cell_of:
                self._link(number)
        self._link_leftovers(alive)
        self._pair_containers(wanted)

    def pair(self, number: int, cell: Any) -> None:
        self.cell_of[number], self.layer_of[id(cell)] = cell, number
        self._link(number)

    def _is_free(self, cell: Any) -> bool:
        return id(cell) not in self.layer_of

    def _link(self, number: int) -> None:
        theirs = {name: t for name, t in self.layers[number]["tensors"].items() if t not in self.links}
        taken = self.taken() if theirs else set()
        ours = view.own_tensors(self.cell_of[number])
        for by_name in (True, False):
            for name, tensor in theirs.items():
                shape = self.tensors[tensor]["shape"]
                for other, candidate in ours.items():
                    is_named = name == other if by_name else other not in self.layers[number]["tensors"]
                    is_open = tensor not in self.links and id(candidate) not in taken
                    if (
                        is_named
                        and is_open
                        and (fits(shape, candidate.shape) or fits_transposed(shape, candidate.shape))
                    ):
                        buffers = buffers_of(self.cell_of[number])
                        find = functools.partial(buffers.get, other) if other in buffers else None
                        self.tie(tensor, [candidate], find)
                        taken.add(id(candidate))

    def tie(self, number: int, parts: list[Any], find: Callable[[], Any] | None = None) -> None:
        self.links[number] = Link(self.tensors[number]["shape"], parts, find)
        self.fresh.add(number)

    def taken(self) -> set[int]:
        return {id(part) for link in self.links.values() for part in link.parts}

    def _outline(self, number: int) -> tuple[int, ...] | None:
        """The shape of the layer's main weight."""
        numbers = list(self.weights(number).values() or self.layers[number]["tensors"].values())
        numbers = [self.layers[number]["tensors"].get("weight", numbers[0])] if numbers else []
        return tuple(self.tensors[numbers[0]]["shape"]) if numbers else None

    def suits(self, number: int, cell: Any) -> bool:
        outline, ours = self._outline(number), view.own_tensors(cell)
        main = [ours["weight"]] if "weight" in ours and "weight" in self.layers[number]["tensors"] else ours.values()
        return outline is not None and any(fits(outline, tensor.shape) for tensor in main)

    def _pair_paths(self, model: int, numbers: list[int]) -> None:
        theirs = {self.layers[number]["path"]: number for number in numbers}
        owners = [path for path, number in theirs.items() if self.layers[number]["tensors"]]
        if not owners or all(number in self.cell_of for number in numbers):
            return

        def score(cell: Any) -> tuple[int, bool, bool]:
            ours = dict(view.descendants(cell))
            count = sum(
                path in ours and self._is_free(ours[path]) and self.suits(theirs[path], ours[path]) for path in owners
            )
            is_named = self.cells.variables.get(id(cell)) == self.layers[model]["label"]
            return (
                count if owners != [""] or is_named else 0,
                is_named,
                view.kind_of(cell) == self.layers[model]["kind"],
            )

        root = self.cell_of.get(model)
        if root is None:
            root = max(filter(self._is_free, self.known), key=score, default=None)
            if root is None or 2 * score(root)[0] < len(owners):
                return
        ours = dict(view.descendants(root))
        our_branches = _branches([path for path, cell in ours.items() if view.own_tensors(cell)])
        their_branches = _branches(owners)
        trusted = {path for path, names in their_branches.items() if our_branches.get(path) == names}
        for path, number in theirs.items():
            parent, _, name = path.rpartition(".")
            cell, is_owner = ours.get(path), path in owners
            if cell is None or number in self.cell_of or not self._is_free(cell):
                continue
            is_alike = view.kind_of(cell) == self.layers[number]["kind"]
            if is_owner:
                is_sure = (not path or parent in trusted) and (is_alike or self.suits(number, cell))
            else:
                is_sure = (
                    not view.own_tensors(cell) and (not name.isdigit() or is_alike) and self.layers[number]["leaf"]
                )
                is_plain_block = is_alike and not self.layers[number]["builtin"] and path not in their_branches
                is_sure = is_sure or ((path in trusted or is_plain_block) and not view.own_tensors(cell))
            if is_sure:
                self.pair(number, cell)
                self.by_path.add(number)

    def _guess(self, numbers: list[int]) -> None:
        numbers = [number for number in numbers if number not in self.cell_of and not self._is_mapped(number)]
        taken = self.taken()
        free = [cell for cell in self.known if numbers and self._is_free(cell)]
        free = [cell for cell in free if any(id(tensor) not in taken for tensor in view.own_tensors(cell).values())]
        ranked = [
            (-self._likeness(number, cell), number, place)
            for number in numbers
            for place, cell in enumerate(free)
            if self.suits(number, cell)
        ]
        for _, number, place in sorted(ranked):
            if number not in self.cell_of and self._is_free(free[place]):
                self.pair(number, free[place])
                if any((other == number) != (rival == place) for _, other, rival in ranked):
                    self.guessed.add(number)

    def _likeness(self, number: int, cell: Any) -> float:
        layer = self.layers[number]
        is_alike = view.kind_of(cell) == layer["kind"]
        return 4 * is_alike + similarity(layer["path"] or layer["label"], "." + self.cells.name(cell))

    def _is_mapped(self, number: int) -> bool:
        return all(tensor in self.mapped for tensor in self.layers[number]["tensors"].values())

    def correct(self, cell: Any, is_next: Callable[[int], float | None]) -> None:
        """At a guessed cell's first call, take the layer that had the same input. `is_next` ranks those that had."""
        guess = self.layer_of[id(cell)]
        rivals = [n for n in self.guessed if self.suits(n, cell) and self.suits(guess, self.cell_of[n])]
        ranked = [(-self._likeness(n, cell), rank, n) for n in rivals if (rank := is_next(n)) is not None]
        self.ambiguous.update(number for _, _, number in ranked if len(ranked) > 1)
        if ranked and (best := min(ranked)[2]) != guess:
            other = self.cell_of[best]
            for number in (best, guess):
                for tensor in self.layers[number]["tensors"].values():
                    self.links.pop(tensor, None)
            self.pair(best, cell)
            self.pair(guess, other)
            self._pair_containers(list(self._containers))
        self.guessed.discard(self.layer_of[id(cell)])

    def _pair_containers(self, numbers: list[int]) -> None:
        """A renamed container is the one that holds the same weights."""
        for number in self._containers:
            del self.layer_of[id(self.cell_of.pop(number))]
        open_numbers = [n for n in numbers if n not in self.cell_of and not self.layers[n]["leaf"]]
        held: dict[frozenset[int], list[Any]] = {}
        for cell in reversed(self.known) if open_numbers else ():
            if self._is_free(cell) and not view.own_tensors(cell):
                inside = (self.layer_of.get(id(member)) for _, member in view.descendants(cell))
                owners = frozenset(n for n in inside if n is not None and self.layers[n]["tensors"])
                held.setdefault(owners, []).append(cell)
        paired = []
        for number in sorted(open_numbers, reverse=True):
            owners = frozenset(n for n in self.cell_of if self.layers[n]["tensors"] and self.holds(number, n))
            if owners and (candidates := held.get(owners)):
                cell = max(candidates, key=lambda cell: self._likeness(number, cell))
                candidates.remove(cell)
                self.pair(number, cell)
                paired.append(number)
        self._containers = tuple(paired)

    def holds(self, outer: int, inner: int) -> bool:
        first, second = self.layers[outer], self.layers[inner]
        return first["model"] == second["model"] and (
            not first["path"] or second["path"].startswith(first["path"] + ".")
        )

    def _link_leftovers(self, alive: set[int]) -> None:
        """A parameter that the port keeps in another cell than the original did."""
        missing = [n for n in sorted(alive) if n not in self.links and self.tensors[n]["layer"] is not None]
        missing = [n for n in missing if not self.layers[self.tensors[n]["layer"]]["builtin"]]
        taken = self.taken() if missing else set()
        for number in missing:
            record = self.tensors[number]
            for name, tensor in self.named_tensors().items():
                is_alike = record["parameter"] or name.rpartition(".")[2] == record["name"].rpartition(".")[2]
                is_fit = fits(record["shape"], tensor.shape) and record["trainable"] == view.is_trainable(tensor)
                if is_alike and is_fit and id(tensor) not in taken and number not in self.links:
                    self.tie(number, [tensor])
                    taken.add(id(tensor))

    def adopt(self, tensors: list[Any]) -> None:
        """Pair an optimizer's parameters that belong to no module, by order and shape."""
        loose = [n for n, record in enumerate(self.tensors) if record["layer"] is None and n not in self.links]
        taken = self.taken() if loose else set()
        for tensor in tensors:
            number = next((n for n in loose if fits(self.tensors[n]["shape"], tensor.shape)), None)
            if number is not None and id(tensor) not in taken:
                self.tie(number, [tensor])
                loose.remove(number)

    def named_tensors(self) -> dict[str, Any]:
        found = {}
        for cell in self.known:
            found.update({f"{self.cells.name(cell)}.{name}": t for name, t in view.own_tensors(cell).items()})
            found.update(
                {f"{self.cells.name(cell)}.{name}": t for name, t in parameters_of(cell).items() if t is not None}
            )
        return found
